"""The order in which ops ran, and which of their times can be believed."""

import polars as pl

from ..problems import Problem, counted
from .shapes import on_device

# No kernel is called corrupt for its length unless it is both this long and this unusual.
_CORRUPT_NS, _CORRUPT_TIMES = 1e9, 1000
_STALE_NS = 1e6
_LONGEST_NS = 1e15


def _is_replay(rows: pl.DataFrame) -> bool:
    """Replayed ops carry the host time of their capture, so it repeats on a device."""
    placed = rows.filter(pl.col("device_index").is_not_null())
    repeats = placed.select("device_index", "host_start_ns").is_duplicated().any()
    return repeats or rows["trace_id"].count() > 0


def in_execution_order(rows: pl.DataFrame) -> pl.DataFrame:
    """By host time, unless that would misplace some rows: then the file's order is the true one."""
    rows = rows.with_columns(pl.col("host_start_ns").cast(pl.Float64))
    if (rows["host_start_ns"] > 0).all(ignore_nulls=False) and not _is_replay(rows):
        rows = rows.sort("host_start_ns", maintain_order=True)
    return rows.with_row_index("position")


def _time_flag() -> pl.Expr:
    time, gap = pl.col("kernel_ns"), pl.col("gap_ns")
    usual = time.filter(time >= 0).quantile(0.5, "lower").over("op_code")
    # A start cycle left from an earlier run lengthens the op by what it takes from the gap.
    stale = (gap < -_STALE_NS) & ((time + gap).abs() < time / 10)
    unusual = (time > _CORRUPT_NS) & (time > _CORRUPT_TIMES * usual)
    return (
        pl.when(time < 0)
        .then(pl.lit("negative_duration"))
        .when(stale)
        .then(pl.lit("stale_start"))
        .when((unusual & (pl.col("kind") != "collective")) | (time > _LONGEST_NS))
        .then(pl.lit("corrupt_duration"))
    )


def with_times(rows: pl.DataFrame) -> tuple[pl.DataFrame, list[Problem]]:
    sound = pl.col("time_flag").is_null()
    # The next op's gap is measured from the same broken cycle counts.
    after_stale = (pl.col("time_flag") == "stale_start").shift().over("device_index")
    gap_sound = sound & ~after_stale.fill_null(False) & (pl.col("gap_ns").abs() < _LONGEST_NS)
    rows = rows.with_columns(time_flag=pl.when(on_device).then(_time_flag())).with_columns(
        device_time_us=pl.when(on_device & sound).then(pl.col("kernel_ns") / 1000),
        gap_us=pl.when(gap_sound).then(pl.col("gap_ns") / 1000),
        host_time_us=pl.when(pl.col("host_ns").is_between(0, _LONGEST_NS)).then(
            pl.col("host_ns") / 1000
        ),
    )
    impossible, untimed = rows.select(
        impossible=(~sound | (pl.col("gap_ns").abs() >= _LONGEST_NS)).sum(),
        untimed=(on_device & pl.col("kernel_ns").is_null()).sum(),
    ).row(0)
    return rows, [
        *counted(
            "impossible_times",
            "Ops have impossible times, which were left null with the gaps that depend on them. "
            "tt_device_ops.time_flag says why.",
            impossible,
        ),
        *counted(
            "no_device_time",
            "Device ops have no kernel duration, so the totals leave them out. If the profiler's "
            "buffer filled up, call ttnn.ReadDeviceProfiler more often.",
            untimed,
        ),
    ]
