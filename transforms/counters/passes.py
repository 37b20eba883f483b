"""Joins the passes of an AMD counter run into one record per dispatch."""

from collections.abc import Sequence

import polars as pl

from ..problems import Problem, counted
from .run import LAUNCH_TYPES, LONGEST_NS, CounterRun, spread, with_launch_columns

# A clock that counts from 0 is believable only in a file whose times stay this close to it.
_NEAR_ZERO_NS = 1e9
_DURATION = pl.col("duration_ns")


def timed(rows: pl.DataFrame) -> pl.DataFrame:
    """Replaces `start` and `end` with `duration_ns`, and `impossible` where that is ruined."""
    if not {"start", "end"} <= set(rows.columns):
        rows = rows.with_columns(start=pl.lit(None, pl.Int64), end=pl.lit(None, pl.Int64))
    start, end = pl.col("start"), pl.col("end")
    # Subtracted exactly, because timestamps pass 2^53.
    took = (end.cast(pl.Decimal(30, 6)) - start.cast(pl.Decimal(30, 6))).cast(pl.Float64)
    rows = rows.with_columns(duration_ns=took, start=start.cast(pl.Float64))
    unset = (start <= 0) & (_DURATION > _NEAR_ZERO_NS)
    impossible = ((_DURATION <= 0) | (_DURATION > LONGEST_NS) | unset).fill_null(False)
    return rows.drop("end").with_columns(
        impossible=impossible, duration_ns=pl.when(~impossible).then(_DURATION)
    )


def _numbered(rows: pl.DataFrame, key: list[str], duration: pl.Expr) -> tuple[pl.DataFrame, ...]:
    """The dispatches in order of first appearance, and the rows with their dispatch's position."""
    described = [name for name in LAUNCH_TYPES if name not in (*key, "duration_ns")]
    dispatches = rows.group_by(key, maintain_order=True).agg(
        pl.col(described).first(ignore_nulls=True), duration, pl.col("impossible").any()
    )
    positions = dispatches.select(key).with_row_index("dispatch")
    return dispatches, rows.join(positions, on=key, nulls_equal=True, maintain_order="left")


def _finished(
    dispatches: pl.DataFrame, counters: dict[str, pl.Series]
) -> tuple[CounterRun, list[Problem]]:
    problems = counted(
        "impossible_times",
        "Dispatches have a zero timestamp, do not end after they start, or last over an hour. "
        "Those times are left out, and a kernel with an untimed dispatch has null time and rates.",
        int(dispatches["impossible"].sum()),
    )
    return CounterRun(dispatches.select(LAUNCH_TYPES.names()), counters), problems


def join_wide(passes: Sequence[CounterRun]) -> tuple[CounterRun, list[Problem]]:
    """Matches the n-th launch of a kernel and grid in each pass, and averages their times."""
    frames = [with_launch_columns(timed(each.dispatches)) for each in passes]
    if len(frames) == 1:
        return _finished(frames[0], passes[0].counters)
    launch = ["device_index", "kernel_name", "grid_threads"]
    # Spreadsheets sort rows, so the order of launches is taken from their ids.
    order = pl.col("dispatch_id").fill_null(0).rank("ordinal").over(launch)
    rows = pl.concat([frame.with_columns(order=order) for frame in frames], how="diagonal")
    dispatches, rows = _numbered(rows, [*launch, "order"], _DURATION.mean())
    counters: dict[str, pl.Series] = {}
    start = 0
    for each in passes:
        height = each.dispatches.height
        source = pl.Series(dtype=pl.UInt32).extend_constant(None, dispatches.height)
        source.scatter(rows["dispatch"].slice(start, height), pl.int_range(height, eager=True))
        start += height
        for name, values in each.counters.items():
            values = values.gather(source)
            counters[name] = counters[name].fill_null(values) if name in counters else values
    return _finished(dispatches, counters)


def _with_passes(launches: pl.DataFrame, readings: pl.DataFrame) -> pl.DataFrame:
    """Where no name tells the pass, processes that collected the same counters share one."""
    if not launches["pass"].has_nulls():
        return launches
    collected = pl.col("counter").unique().cast(pl.String).sort().str.join(",")
    sets = readings.group_by("process").agg(collected=collected)
    named = launches.join(sets, on="process", maintain_order="left")
    return named.with_columns(pl.coalesce("pass", "collected").rank("dense"))


def _without_conflicts(rows: pl.DataFrame) -> tuple[pl.DataFrame, list[Problem]]:
    """One launch cannot have two values of a counter; no rule says whether they add up."""
    reading = ["dispatch", "counter", "process", "start"]
    value = pl.col("value")
    conflict = (value.min().over(reading) != value.max().over(reading)) & pl.col("start").gt(0)
    wrong = rows.select(conflict.fill_null(False)).to_series()
    message = "Rows give one dispatch different values of one counter, so it is taken as unknown."
    return rows.filter(~wrong), counted("conflicting_counters", message, int(wrong.sum()))


def join_long(rows: pl.DataFrame) -> tuple[CounterRun, list[Problem]]:
    """From rows that have `counter`, `value`, `pass`, and `process`: a number for each process of
    each pass, in order of their ids. A dispatch's time is the median over its rows."""
    # A launch is described again beside each of its counters; the joins need it only once.
    described = pl.exclude("counter", "value")
    is_new = pl.any_horizontal(described.ne_missing(described.shift()))
    starts = rows.select(is_new).to_series()
    launch = starts.cum_sum() - 1
    launches = with_launch_columns(timed(rows.select(described).filter(starts)))
    readings = rows.select("counter", "value", "process")

    key = ["device_index", "dispatch_id", "kernel_name", "grid_threads"]
    if launches["process"].n_unique() > 1:
        rank = pl.col("process").rank("dense").over("pass", *key)
        launches = _with_passes(launches, readings).with_columns(rank=rank)
        key.append("rank")
    dispatches, launches = _numbered(launches, key, _DURATION.first())
    readings = readings.hstack(launches.select("dispatch", "start", _DURATION)[launch])
    medians = readings.group_by("dispatch").agg(_DURATION.median()).sort("dispatch")
    dispatches = dispatches.with_columns(medians["duration_ns"])

    counters, conflicts = spread(readings, dispatches.height), []
    if sum(values.count() for values in counters.values()) < readings["value"].count():
        readings, conflicts = _without_conflicts(readings)
        counters = spread(readings, dispatches.height) if conflicts else counters
    run, problems = _finished(dispatches, counters)
    return run, problems + conflicts
