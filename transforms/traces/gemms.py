"""A trace's GEMM calls: its GEMM ops, and the GEMM kernels that no such op owns."""

from typing import NamedTuple

import polars as pl

from ..gemm_tables import SHAPE_COLUMNS
from ..problems import Problem, counted
from .graphs import replay_keys
from .linking.link import Linked
from .lookups import positions_in, rows_at
from .op_calls import OpCalls, group_calls
from .quickly import collected, filled
from .shape_inference import contexts, settle
from .texts import Texts

OF_WORK = [*SHAPE_COLUMNS, "compute_dtype", "tile_m", "tile_n"]
_OF_CALL = ["device_index", "grid_blocks", "start_ns", "step", "time_us", "kernel_key"]
_INFERRED = [name for name in OF_WORK if name != "op"]
_HAS_SHAPE = pl.col("shape_key").is_not_null()

_IS_BARE = ~pl.col("is_whole")
_IS_BARE_GEMM = pl.col("is_gemm") & _IS_BARE


def _beside_bare_gemm(offset: int) -> pl.Expr:
    same = (pl.col(name).eq_missing(pl.col(name).shift(offset)) for name in ("stream", "owner"))
    return pl.all_horizontal(_IS_BARE, _IS_BARE_GEMM.shift(offset), *same)


_PLACE = ["device_index", "stream", "row", "owner", "kind", "is_whole", "is_gemm", "is_gemm_tail"]
# cuBLAS clears its counters just before the kernel, and sums a split K just after it.
_BARE_CALL = (
    pl.when(_IS_BARE_GEMM)
    .then("row")
    .when(pl.col("is_gemm_tail") & _beside_bare_gemm(1))
    .then(pl.col("row").shift(1))
    .when((pl.col("kind") == "memset") & _beside_bare_gemm(-1))
    .then(pl.col("row").shift(-1))
    .sort_by("row")
)


class TraceGemms(NamedTuple):
    calls: pl.DataFrame
    evidence: pl.DataFrame
    # With the FLOPs of the calls whose shape was inferred.
    activities: pl.DataFrame
    problems: list[Problem]


def _calls(activities: pl.DataFrame, ops: OpCalls) -> pl.DataFrame:
    shared = [*_OF_CALL, "main_row", "kind"]
    owned = ops.doing(ops.works["is_gemm_call"])
    calls = ops.columns([*shared, *OF_WORK], owned[ops.calls["main_row"][owned].arg_sort()])
    if not (activities["is_gemm"] & ~activities["is_whole"]).any():
        return calls
    by_stream = activities[_PLACE].lazy().sort("device_index", "stream", "row")
    bare = group_calls(activities, collected(by_stream.select(_BARE_CALL)).to_series())
    bare = bare.hstack(rows_at(activities, bare["main_row"], kernel_key="name_key", op="owner_op"))
    calls = pl.concat([calls, bare[[*shared, "op"]]], how="diagonal")
    order = calls["main_row"].arg_sort()
    # A column at a time, so that a long trace's calls are not held twice.
    return pl.DataFrame([calls.drop_in_place(name)[order] for name in calls.columns])


def _with_inferred(calls: pl.DataFrame, source: pl.Series) -> pl.DataFrame:
    """`source` is the position of the call whose shape each takes, or null."""
    donor = pl.lit(source)
    return calls.with_columns(
        pl.col(_INFERRED).gather(pl.coalesce(donor, pl.int_range(pl.len(), dtype=pl.UInt32))),
        op=pl.coalesce("op", pl.col("op").gather(donor)),
        shape_origin=pl.when(donor.is_not_null())
        .then(pl.lit("inferred"))
        .when(_HAS_SHAPE)
        .then(pl.lit("recorded")),
    )


def _with_inferred_work(activities: pl.DataFrame, inferred: pl.DataFrame) -> pl.DataFrame:
    at = positions_in(inferred["main_row"], activities["row"])
    return activities.with_columns(
        flops=pl.coalesce(inferred["flops"][at], "flops"),
        compute_dtype=pl.coalesce(inferred["compute_dtype"][at], "compute_dtype"),
        modelled=pl.col("modelled") | at.is_not_null(),
    )


def trace_gemms(linked: Linked, ops: OpCalls, texts: Texts) -> TraceGemms | None:
    activities = linked.activities
    calls = _calls(activities, ops)
    if calls.is_empty():
        return None
    rows, keys = calls["main_row"], calls["shape_key"].to_list()
    around = contexts(activities, rows)
    shapes = zip(around, keys, calls["bias"].to_list(), strict=True)
    known = {
        (context, (key, bias)): position
        for position, (context, key, bias) in enumerate(shapes)
        if context and key is not None
    }
    examples = pl.Series(list(known.values()), dtype=pl.UInt32)
    evidence = calls[[*SHAPE_COLUMNS, "compute_dtype"]][examples].hstack(
        [
            pl.Series("context_key", [texts.store(context) for context, _ in known], pl.Int64),
            filled("captured", False, pl.Boolean, len(known)),
        ]
    )
    # A call whose kernel is missing has only the time of its fill, which must never be a best.
    valid = (calls["kind"] == "kernel").alias("valid")
    calls = calls.hstack([valid, filled("shape_origin", "recorded", pl.String, calls.height)])
    stored = [*_OF_CALL, *OF_WORK, "valid", "shape_origin"]
    problems = counted(
        "gemm_without_kernel",
        "GEMM calls have only a fill or a copy in the trace, and not their kernel. They keep that "
        "time, and have no rate.",
        calls.height - int(valid.sum()),
    )
    if None not in keys:
        return TraceGemms(calls[stored], evidence, activities, problems)

    wanted = [context if key is None else None for context, key in zip(around, keys, strict=True)]
    settled = settle(set(filter(None, wanted)), ((*pair, at) for pair, at in known.items()))
    source = pl.Series([settled.get(context or "") for context in wanted], dtype=pl.UInt32)
    calls = _with_inferred(calls, source)
    if settled:
        activities = _with_inferred_work(activities, calls.filter(source.is_not_null()))
    unsettled = [None if context in settled else texts.store(context) for context in wanted]
    calls = calls[stored].with_columns(
        context_key=pl.Series(unsettled, dtype=pl.Int64),
        graph_key=pl.when(~_HAS_SHAPE).then(replay_keys(linked, rows, texts)),
    )
    problems += counted(
        "shapes_inferred",
        "GEMM calls have no recorded shape, and took the only one recorded in this trace for the "
        "same run of kernels. Their shape_origin is inferred.",
        source.count(),
    )
    return TraceGemms(calls, evidence, activities, problems)
