"""Groups GPU activities into the calls that own them, and gives each call its work."""

from typing import NamedTuple

import polars as pl

from ..problems import Problem
from .linking.link import Linked
from .lookups import positions_in, rows_at
from .quickly import collected
from .texts import Texts
from .timing.intervals import newly_covered_in_lane
from .transformer_engine import hidden_gemms
from .work import Work, op_work, work_frame

_IS_KERNEL = pl.col("kind") == "kernel"
# A GEMM kernel before any other kernel, and a kernel before a copy; then the longest.
_RANK = pl.col("is_gemm").cast(pl.Int64) + _IS_KERNEL
_WEIGHT = _RANK * 2**60 + pl.col("duration_ns").fill_null(0)
_COVERED = newly_covered_in_lane(pl.col("call"))
_SUMS = [
    pl.col("start_ns").min(),
    pl.col("covered").sum(),
    pl.col("time_flag").count().alias("flagged"),
    pl.len().alias("activities"),
    pl.col("row").max_by("weight").alias("main_row"),
]
_TIME = pl.when(pl.col("flagged") == 0).then(pl.col("covered") / 1000)
_OF_MAIN = {
    name: name
    for name in ("name", "kind", "device_index", "grid_blocks", "step", "numbered_span", "owner")
}

_BY_NAME = pl.col("name_category")
_IS_WHOLE, _IS_MAIN = pl.col("is_whole").fill_null(False), pl.col("main_row") == pl.col("row")
_FROM_OWNER = {
    "category": pl.when((pl.col("kind") == "memcpy") | pl.col("is_copy_engine"))
    .then(pl.lit("copy"))
    .when(pl.col("kind") == "memset")
    .then(pl.lit("fill"))
    .when(_BY_NAME == "communication")
    .then(_BY_NAME)
    .when(~_IS_WHOLE & _BY_NAME.is_in(["gemm", "attention", "convolution"]))
    .then(_BY_NAME)
    .otherwise(pl.coalesce("op_category", _BY_NAME)),
    "is_whole": _IS_WHOLE,
    "modelled": pl.col("modelled").fill_null(False),
    # Once for each call, so that sums over activities are right.
    "flops": pl.when(_IS_MAIN).then("flops"),
    # Summed over a step, with wrapping, these give a key of the step's work.
    "work_part": pl.coalesce(
        pl.col("work_key") * _IS_MAIN, pl.col("name_key") ^ pl.col("grid_blocks").fill_null(0)
    ),
    "work_known": pl.col("work_key").is_not_null() | pl.col("grid_blocks").is_not_null(),
}
_OF_WORK = {"owner_op": "op"} | {
    name: name
    for name in (
        "op_category", "work_key", "compute_dtype", "is_whole", "modelled", "flops"
    )
}  # fmt: skip


class OpCalls(NamedTuple):
    calls: pl.DataFrame
    # Each call's row of `works`, which are far fewer.
    work: pl.Series
    works: pl.DataFrame

    def doing(self, chosen_works: pl.Series) -> pl.Series:
        """The positions of the calls whose work is chosen."""
        return self.calls["op_id"].filter(chosen_works[self.work])

    def columns(self, names: list[str], at: pl.Series | None = None) -> pl.DataFrame:
        """Columns of either frame, for all the calls or for those at these positions."""
        own = set(self.calls.columns)
        calls, work = self.calls[[name for name in names if name in own]], self.work
        if at is not None:
            calls, work = calls[at], work[at]
        return calls.hstack(self.works[[name for name in names if name not in own]][work])


def group_calls(activities: pl.DataFrame, call: pl.Series) -> pl.DataFrame:
    """One row for each `call`, in order, with its time and the columns of its main kernel."""
    calls = collected(
        activities.lazy()
        .select("row", "start_ns", "end_ns", "time_flag", weight=_WEIGHT, call=call)
        .drop_nulls("call")
        .sort("call", maintain_order=True)
        .with_columns(covered=_COVERED)
        .group_by("call", maintain_order=True)
        .agg(_SUMS)
        .with_columns(time_us=_TIME)
    )
    return calls.hstack(rows_at(activities, calls["main_row"], **_OF_MAIN))


def _works(
    calls: pl.DataFrame, spans: pl.DataFrame, texts: Texts, given: dict[int, Work]
) -> tuple[pl.Series, list[Work]]:
    """The distinct works, and each call's position among them. `given` holds some calls' own."""
    owners = rows_at(spans, calls["owner"], op="name", inputs="inputs")
    columns = (column.to_list() for column in (*owners, calls["name"], calls["grid_blocks"]))
    own = map(given.get, calls["call"].to_list())
    distinct: dict[tuple, int] = {}
    positions = [distinct.setdefault(key, len(distinct)) for key in zip(own, *columns, strict=True)]
    works = [
        work or op_work(texts[op], texts.get(inputs), texts[kernel], blocks)
        for work, op, inputs, kernel, blocks in distinct
    ]
    return pl.Series(positions, dtype=pl.UInt32), works


def with_ops(linked: Linked, texts: Texts) -> tuple[Linked, OpCalls, list[Problem]]:
    """The activities with what their owners tell of them, and the calls of those owners."""
    activities = linked.activities
    call, given, problems = hidden_gemms(linked, texts)
    calls = group_calls(activities, call)
    positions, works = _works(calls, linked.spans, texts, given)
    texts.store_all(work.input_dims for work in works if work.input_dims)
    ops = OpCalls(calls.with_row_index("op_id"), positions, work_frame(works))
    op_id = positions_in(calls["call"], call).alias("op_id")
    of_owner = [calls["main_row"][op_id], *rows_at(ops.works, positions[op_id], **_OF_WORK)]
    activities = activities.hstack([op_id, *of_owner]).with_columns(**_FROM_OWNER)
    for spent in ("op_category", "name_category", "main_row"):
        activities.drop_in_place(spent)
    return linked._replace(activities=activities), ops, problems
