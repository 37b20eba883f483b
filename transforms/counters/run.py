"""A counter run, whichever profiler recorded it."""

from dataclasses import dataclass, field

import polars as pl

# What a dispatch says of itself. Readers leave out the columns that their file lacks.
LAUNCH_TYPES = pl.Schema(
    {
        "dispatch_id": pl.Int64,
        "kernel_name": pl.String,
        "device_index": pl.Int64,
        "grid_threads": pl.Int64,
        "block_threads": pl.Int64,
        "registers": pl.Int64,
        "shared_memory_bytes": pl.Int64,
        "scratch_bytes": pl.Int64,
        "duration_ns": pl.Float64,
    }
)
# No dispatch takes longer.
LONGEST_NS = 3_600e9


@dataclass
class CounterRun:
    # `LAUNCH_TYPES`, and `calls` where a row is the average of several dispatches.
    dispatches: pl.DataFrame
    # By name, each with a value for every row of `dispatches`.
    counters: dict[str, pl.Series] = field(default_factory=dict)
    units: dict[str, str] = field(default_factory=dict)


def with_launch_columns(rows: pl.DataFrame) -> pl.DataFrame:
    absent = {name: kind for name, kind in LAUNCH_TYPES.items() if name not in rows.columns}
    return rows.with_columns(pl.lit(None, kind).alias(name) for name, kind in absent.items())


def spread(readings: pl.DataFrame, dispatches: int) -> dict[str, pl.Series]:
    """Counters by name, from rows of dispatch, counter and value. The first of repeats is kept."""
    readings = readings.select("dispatch", "counter", "value").drop_nulls()
    names = readings["counter"].unique(maintain_order=True).cast(pl.String)
    number = pl.col("counter").cast(pl.Enum(names)).to_physical().cast(pl.Int64)
    cells = readings.select("value", cell=number * dispatches + pl.col("dispatch"))

    def filled(cells: pl.DataFrame) -> pl.Series:
        empty = pl.Series(dtype=pl.Float64).extend_constant(None, len(names) * dispatches)
        return empty.scatter(cells["cell"], cells["value"])

    if (flat := filled(cells)).count() < cells.height:
        flat = filled(cells.filter(pl.col("cell").is_first_distinct()))
    return {name: flat.slice(i * dispatches, dispatches) for i, name in enumerate(names)}
