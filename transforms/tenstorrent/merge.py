"""One row for an op that ran on several devices."""

from collections import defaultdict, deque

import polars as pl

from ..problems import Problem, counted
from .shapes import COLLECTIVE, on_device


def _rounds(codes: list[str], queues: list[deque[int]]) -> list[int | None]:
    """Each row's round. The first device with rows left names an op; all whose turn it is join."""
    rounds: list[int | None] = [None] * len(codes)
    waiting: dict[str, list[deque[int]]] = defaultdict(list)
    for queue in queues:
        waiting[codes[queue[0]]].append(queue)
    for leader in queues:
        while leader:
            name = leader[0]
            for queue in waiting.pop(codes[name]):
                rounds[queue.popleft()] = name
                if queue:
                    waiting[codes[queue[0]]].append(queue)
    return rounds


def with_merge(rows: pl.DataFrame) -> tuple[pl.DataFrame, list[Problem]]:
    """Sets `devices` and `merged_time_us` on the row that stands for each op.

    That is the slowest device's row. A collective's devices wait for each other, so it takes
    the first device's row and the mean time.
    """
    queues = (
        rows.filter(on_device)
        .group_by("device_index")
        .agg("position")
        .sort("device_index")["position"]
    )
    rounds = _rounds(rows["op_code"].to_list(), [deque(queue) for queue in queues.to_list()])
    time, collective = pl.col("device_time_us"), pl.col("op_code").str.contains(COLLECTIVE)
    merged = (
        rows.select(
            "position",
            "device_index",
            time,
            collective=collective,
            round=pl.lit(pl.Series(rounds, dtype=pl.Int64)).fill_null(pl.col("position")),
        )
        .sort(
            pl.when(~pl.col("collective")).then(-time),
            "device_index",
            nulls_last=True,
        )
        .group_by("round")
        .agg(
            pl.col("position").first(),
            devices=pl.len(),
            merged_time_us=pl.when(pl.col("collective").first())
            .then(time.mean())
            .otherwise(time.first()),
        )
        .drop("round")
    )
    rows = rows.join(merged, on="position", how="left", maintain_order="left")
    return rows, counted(
        "devices_differ",
        "Ops did not run on every device at the same point, and were merged over those that ran "
        "them. tt_ops.devices gives the number, and tt_device_ops each device's rows.",
        rows.select((on_device & (pl.col("devices") < len(queues))).sum()).item(),
    )
