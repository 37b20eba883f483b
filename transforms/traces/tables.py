"""Every table that a timeline of host and GPU events gives."""

import polars as pl

from ..gemm_tables import gemm_rollups, time_quantiles
from ..problems import Problem, counted
from .collectives import collectives
from .cpu import cpu_gemms, ran_on_cpu
from .gemms import trace_gemms
from .graphs import capture_evidence
from .linking.link import Linked, link
from .op_calls import OpCalls, with_ops
from .texts import Texts, distinct_codes
from .timing.gpu_time import GpuTime
from .timing.timeline import communication, steps, timeline
from .trace import Trace

Tables = dict[str, pl.DataFrame]

_LAUNCH = [
    "device_index", "kind", "name_key", "category", "grid_blocks", "block_threads", "registers",
    "shared_memory_bytes",
]  # fmt: skip
_KERNEL = [
    *_LAUNCH, "stream", "start_ns", "duration_ns", "op_stack_key", "op_id", "step", "bytes",
    "time_flag",
]  # fmt: skip
_OP = [
    "op_id", "op", "category", "device_index", "start_ns", "time_us", "activities", "flops",
    "bytes", "dtype", "inputs_key", "step",
]  # fmt: skip
_TIME = pl.col("time_us")
_KERNEL_GRAIN = [
    *map(pl.col, (*_LAUNCH, "work_key", "modelled")),
    pl.col("owner_op").alias("op"),
    pl.col("launch").is_not_null().alias("launched"),
]
_KERNEL_SUMS = time_quantiles()
_OP_GRAIN = ["device_index", "op", "category", "work_key", "inputs_key", "kernel_key"]
_OP_SUMS = [_TIME.sum(), pl.len().alias("calls"), _TIME.median().alias("median_us")]


def _no_shapes(trace: Trace) -> list[Problem]:
    # A collective's description, which opens with a brace, is there without record_shapes.
    recorded = any(trace.texts[code][0] == "[" for code in distinct_codes(trace.ops["inputs"]))
    return counted(
        "no_shapes",
        "The trace records no shapes, so its ops have no FLOPs or bytes. Set record_shapes=True in "
        "torch.profiler.profile.",
        int(trace.ops.height > 0 and not recorded),
    )


def _call_tables(linked: Linked, ops: OpCalls, texts: Texts) -> Tables:
    activities, spans = linked.activities, linked.spans
    numbered = ops.calls["numbered_span"]
    of_kernels = [
        (activities["start_ns"] - activities["launch_ns"]).alias("queued_ns"),
        texts.each(spans["name"][activities["op_span"]], str, pl.String).alias("op"),
        texts.each(spans["name"][activities["range_span"]], texts.store, pl.Int64).alias(
            "annotation_key"
        ),
    ]
    of_ops = [
        spans["sequence_number"][numbered],
        texts.each(spans["forward_name"][numbered], str, pl.String).alias("forward_op"),
    ]
    return {
        "kernels": activities[_KERNEL].hstack(of_kernels),
        "ops": ops.columns(_OP).hstack(of_ops),
    }


def _rollups(timed: pl.DataFrame, ops: OpCalls) -> Tables:
    kernels = timed.hstack([(timed["duration_ns"] / 1000).alias("time_us")])
    works = ops.works
    compared = (
        works["modelled"] & (works["category"] != "gemm") & (works["category"] != "communication")
    )
    calls = ops.columns([*_OP_GRAIN, "time_us"], ops.doing(compared))
    calls = calls.drop_nulls("time_us") if calls["time_us"].has_nulls() else calls
    return {
        "kernel_rollups": kernels.group_by(_KERNEL_GRAIN, maintain_order=True).agg(_KERNEL_SUMS),
        "op_rollups": calls.group_by(_OP_GRAIN, maintain_order=True).agg(_OP_SUMS),
    }


def _time_tables(timed: pl.DataFrame, linked: Linked, texts: Texts) -> Tables:
    several = timed["device_index"].n_unique() != 1
    gpus = [GpuTime(rows) for rows in (timed.partition_by("device_index") if several else [timed])]
    ranges = linked.steps.to_dicts()
    rows = {
        "timelines": [timeline(gpu) for gpu in gpus],
        "steps": [step for gpu in gpus for step in steps(gpu, ranges)],
    }
    tables = {
        name: pl.DataFrame(found, infer_schema_length=None) for name, found in rows.items() if found
    }
    kernels = [found for gpu in gpus if (found := communication(gpu)) is not None]
    if kernels:
        tables["collectives"] = pl.concat(collectives(k, linked.spans, texts) for k in kernels)
    return tables


def _gpu_tables(trace: Trace, texts: Texts) -> tuple[Tables, list[Problem]]:
    linked = link(trace, texts)
    trace.empty()
    evidence, lost = capture_evidence(linked, texts)
    linked, ops, problems = with_ops(linked._replace(calls=linked.calls[["name"]]), texts)
    linked = linked._replace(all_spans=linked.all_spans.clear())
    problems = linked.problems + problems + lost
    tables: Tables = {}
    timed = linked.activities
    if gemms := trace_gemms(linked, ops, texts):
        tables["gemms"], timed = gemms.calls, gemms.activities
        evidence = gemms.evidence if evidence is None else pl.concat([gemms.evidence, evidence])
        problems += gemms.problems
    if evidence is not None:
        tables["shape_evidence"] = evidence
    if timed["time_flag"].count():
        timed = timed.filter(pl.col("time_flag").is_null())
    tables |= _rollups(timed, ops) | _time_tables(timed, linked, texts)
    return tables | _call_tables(linked, ops, texts), problems


def trace_tables(trace: Trace) -> tuple[Tables, list[Problem]]:
    """May empty the trace, so that a long one's events are freed as soon as they are used."""
    texts, no_shapes = Texts(trace.texts), _no_shapes(trace)
    if ran_on_cpu(trace):
        gemms, problems = cpu_gemms(trace, texts)
        tables = {"gemms": gemms}
    else:
        tables, problems = _gpu_tables(trace, texts)
    if "gemms" in tables:
        tables["gemm_rollups"] = gemm_rollups(tables["gemms"])
    for rows in tables.values():
        if "start_ns" in rows:
            rows.replace_column(rows.get_column_index("start_ns"), rows["start_ns"] + trace.base_ns)
    return tables | {"names": texts.stored()}, problems + no_shapes
