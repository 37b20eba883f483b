"""One rank's tile trace as rows: each tile's phases, and what they add up to."""

import polars as pl

from .problems import Problem, counted

PHASES = ("gemm", "poll", "op", "comm")
# Iris starts each begin at the largest integer and divides it by the clock rate.
_NEVER_US = 1e15
# A phase is corrupt if it takes both this long and this many times the phase's median.
_CORRUPT_US, _CORRUPT_TIMES = 1e6, 1000


def _recorded(phase: str) -> pl.Expr:
    begin, end = pl.col(f"{phase}_begin"), pl.col(f"{phase}_end")
    began = (begin < _NEVER_US).fill_null(end > 0)
    return (began & ((begin != 0) | (end != 0)).any()).fill_null(False)


def _possible(phase: str) -> pl.Expr:
    begin, end = pl.col(f"{phase}_begin"), pl.col(f"{phase}_end")
    took = end - begin
    usual = took.filter(_recorded(phase) & (took >= 0)).quantile(0.5, "lower")
    corrupt = (took > _CORRUPT_US) & (took > _CORRUPT_TIMES * usual)
    return ((begin >= 0) & (took >= 0) & (end < _NEVER_US) & ~corrupt).fill_null(False)


def tile_rows(trace: pl.DataFrame, gemm_sms: int | None) -> tuple[pl.DataFrame, list[Problem]]:
    """Times from the first recorded event. Iris's own origin is 0 if any phase is unrecorded."""
    impossible = trace.select(
        pl.sum_horizontal((_recorded(phase) & ~_possible(phase)).sum() for phase in PHASES)
    ).item()
    kept = trace.select(
        "tile_id",
        *(
            pl.when(_recorded(phase) & _possible(phase))
            .then(f"{phase}_{edge}")
            .alias(f"{phase}_{edge}_us")
            for phase in PHASES
            for edge in ("begin", "end")
        ),
    )
    workers = pl.lit(gemm_sms, pl.Int64)
    tiles = kept.with_columns(
        pl.col("^.*_us$") - pl.min_horizontal(pl.col("^.*_begin_us$").min()),
        wave=pl.col("tile_id") // workers,
        worker=pl.col("tile_id") % workers,
    )
    message = "Phases of tiles lack an edge, run backwards or last impossibly long. They are null."
    return tiles, counted("impossible_times", message, impossible)


def _union_us(*phases: str) -> pl.Expr:
    """Wall time in any of these phases; null unless each of them was recorded."""
    begin, end = (
        pl.concat([pl.col(f"{phase}_{edge}_us") for phase in phases]).drop_nulls()
        for edge in ("begin", "end")
    )
    # Sorted apart, begins and ends still cover the same time.
    begin, end = begin.sort(), end.sort()
    covered = (end - pl.max_horizontal(begin, end.shift())).sum()
    return pl.when(*(pl.col(f"{phase}_end_us").count() > 0 for phase in phases)).then(covered)


def rank_summary(tiles: pl.DataFrame, gemm_sms: int | None) -> pl.DataFrame:
    begin, end = pl.col("gemm_begin_us"), pl.col("gemm_end_us")
    gemm, op = _union_us("gemm"), _union_us("op")
    gemm_span = end.max() - begin.min()
    workers = pl.lit(gemm_sms, pl.Int64)
    return tiles.select(
        tiles=pl.len(),
        span_us=pl.max_horizontal(pl.col("^.*_end_us$").max()),
        **{f"{phase}_us": _union_us(phase) for phase in PHASES},
        hidden_comm_pct=pl.when(op > 0).then(
            (100 * (gemm + op - _union_us("gemm", "op")) / op).clip(0, 100)
        ),
        tail_us=pl.when(workers > 0).then(end.max() - end.max().over("worker").min()),
        comm_tail_us=(pl.col("op_end_us").max() - end.max()).clip(0),
        busy_pct=pl.when(gemm_span > 0).then(100 * (end - begin).sum() / (workers * gemm_span)),
    )
