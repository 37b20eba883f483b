"""Interval arithmetic on frames with `start_ns` and `end_ns`, sorted by start."""

from typing import NamedTuple

import polars as pl

Period = tuple[int, int]
START, END = pl.col("start_ns"), pl.col("end_ns")
_LANE_SPAN = pl.lit(2**64, pl.Int128)


def reach(where: pl.Expr | None = None) -> pl.Expr:
    """The latest end so far among the chosen intervals; null before the first."""
    return END.cum_max() if where is None else pl.when(where).then(END).cum_max().forward_fill()


def covered(reached: pl.Expr) -> pl.Expr:
    """The length so far of the union whose `reach` is given."""
    return (reached - pl.max_horizontal(START, reached.shift())).clip(0).fill_null(0).cum_sum()


class Union(NamedTuple):
    """The union of some of a frame's intervals, as its `reach` and `covered` at each row."""

    reach: pl.Series
    covered: pl.Series

    @property
    def length(self) -> int:
        return self.covered[-1]

    def until(self, moments: list[int], last_started: pl.Series) -> list[int]:
        """Its length before each moment, given the last row that had started by then."""
        reached, covered = self.reach[last_started].to_list(), self.covered[last_started].to_list()
        return [
            0 if end is None else length - max(end - moment, 0)
            for moment, end, length in zip(moments, reached, covered, strict=True)
        ]


def last_started(starts: pl.Series, moments: list[int]) -> pl.Series:
    """For each moment, the last row that starts no later; null if there is none."""
    counts = starts.search_sorted(pl.Series(moments, dtype=pl.Int64), side="right").to_list()
    return pl.Series([count - 1 if count else None for count in counts], dtype=pl.UInt32)


def periods_frame(periods: list[Period]) -> pl.DataFrame:
    edges = {"start_ns": 0, "end_ns": 1}.items()
    return pl.DataFrame([pl.Series(n, [p[i] for p in sorted(periods)], pl.Int64) for n, i in edges])


def holding(moment: pl.Expr, intervals: pl.DataFrame) -> pl.Expr:
    """The last interval begun, if the moment lies in the intervals' union."""
    if intervals.is_empty():
        return pl.repeat(None, pl.len(), dtype=pl.UInt32)
    begun = pl.lit(intervals["start_ns"]).search_sorted(moment, side="right")
    last = pl.when(begun > 0).then(begun - 1)
    return pl.when(moment < pl.lit(intervals["end_ns"]).cum_max().gather(last)).then(last)


def in_lane(lane: pl.Expr, time: pl.Expr) -> pl.Expr:
    """Lays lanes end to end on one clock, so that one pass serves them all."""
    return lane.cast(pl.Int128) * _LANE_SPAN + time


def newly_covered_in_lane(lane: pl.Expr) -> pl.Expr:
    """What each interval adds to its lane's union, on a frame sorted by lane and start."""
    reached = in_lane(lane, END).cum_max()
    added = reached - pl.max_horizontal(in_lane(lane, START), reached.shift())
    return added.cast(pl.Int64, strict=False).clip(0)
