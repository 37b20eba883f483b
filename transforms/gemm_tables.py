"""The cost of a GEMM, and the rows that GEMM calls from any source become."""

from typing import TypeVar

import polars as pl

from .dtypes import ELEMENT_BYTES
from .keys import names_table, text_key, text_keys

SHAPE_TYPES = pl.Schema(
    {
        "op": pl.String, "batch": pl.Int64, "m": pl.Int64, "n": pl.Int64, "k": pl.Int64,
        "dtype": pl.String, "layout": pl.String, "bias": pl.Boolean,
        "a_stride": pl.Int64, "b_stride": pl.Int64, "bias_dims": pl.Int64, "scaling": pl.String,
    }
)  # fmt: skip
SHAPE_COLUMNS = [*SHAPE_TYPES, "flops", "bytes", "shape_key"]
ROLLUP_GRAIN = [
    *SHAPE_COLUMNS, "device_index", "compute_dtype", "kernel_key", "grid_blocks",
    "tile_m", "tile_n", "shape_origin", "context_key", "graph_key", "valid",
]  # fmt: skip
# Narrow floats give a 2-byte output.
OUTPUT_BYTES = ELEMENT_BYTES | {"fp8": 2, "fp6": 2, "fp4": 2}
# The formulas serve one shape and columns of shapes alike.
_Real = TypeVar("_Real", float, pl.Expr)


def _real(column: str) -> pl.Expr:
    # Int64 products and sums wrap past 2^63.
    return pl.col(column).cast(pl.Float64)


def gemm_flops(batch: _Real, m: _Real, n: _Real, k: _Real, bias: _Real) -> _Real:
    """A multiply and an add per term, and one more add per output for a bias."""
    return batch * m * n * (2 * k + bias)


def gemm_bytes(
    batch: _Real, m: _Real, n: _Real, k: _Real, bias: _Real, size: _Real, output_size: _Real
) -> _Real:
    """Each operand moved once. The bias counts as one row."""
    return batch * (size * (m * k + k * n) + output_size * (m * n + bias * n))


def shape_key(batch: int, m: int, n: int, k: int, dtype: str | None, layout: str | None) -> int:
    """The key by which the same problem is matched across profiles."""
    return text_key(f"{batch},{m},{n},{k},{dtype or ''},{layout or ''}")


def with_shape_key(shapes: pl.DataFrame) -> pl.DataFrame:
    columns = ["batch", "m", "n", "k", "dtype", "layout"]
    distinct = shapes.select(columns).unique().drop_nulls(columns[:4])
    keys = pl.Series("shape_key", [shape_key(*row) for row in distinct.iter_rows()], pl.Int64)
    return shapes.drop("shape_key", strict=False).join(
        distinct.hstack([keys]), on=columns, how="left", nulls_equal=True, maintain_order="left"
    )


def time_quantiles() -> list[pl.Expr]:
    """What every rollup keeps of its calls' times."""
    time = pl.col("time_us")
    return [
        pl.len().alias("calls"),
        time.sum(),
        time.quantile(0.1, "linear").alias("p10_us"),
        time.median().alias("median_us"),
        time.quantile(0.9, "linear").alias("p90_us"),
    ]


_GEMM_SUMS = [*time_quantiles(), pl.col("time_us").min().alias("min_us")]


def gemm_rollups(gemms: pl.DataFrame) -> pl.DataFrame:
    present = set(gemms.columns)
    grain = [column for column in ROLLUP_GRAIN if column in present]
    timed = gemms.drop_nulls("time_us") if gemms["time_us"].has_nulls() else gemms
    return timed.group_by(grain, maintain_order=True).agg(_GEMM_SUMS)


def gemm_tables(calls: pl.DataFrame) -> dict[str, pl.DataFrame]:
    """`gemms`, `gemm_rollups` and `names`, from one row per call with a recorded shape.

    `calls` has op, batch, m, n, k, dtype, layout, bias, kernel_name and time_us. It may have any
    other column of `gemms`, which then replaces the default.
    """
    terms = _real("batch"), _real("m"), _real("n"), _real("k"), _real("bias").fill_null(0)
    sizes = (
        pl.col("dtype").replace_strict(table, default=None, return_dtype=pl.Float64)
        for table in (ELEMENT_BYTES, OUTPUT_BYTES)
    )
    defaults = {
        "flops": gemm_flops(*terms),
        "bytes": gemm_bytes(*terms, *sizes),
        "compute_dtype": pl.col("dtype"),
        "shape_origin": pl.lit("recorded"),
        "valid": pl.lit(True),
    }
    calls = calls.cast({name: kind for name, kind in SHAPE_TYPES.items() if name in calls.columns})
    kernels = calls["kernel_name"].cast(pl.String)
    gemms = with_shape_key(calls.drop("kernel_name")).with_columns(
        kernel_key=text_keys(kernels),
        **{name: value for name, value in defaults.items() if name not in calls.columns},
    )
    return {
        "gemms": gemms,
        "gemm_rollups": gemm_rollups(gemms),
        "names": names_table(kernels.unique(maintain_order=True)),
    }
