"""The GEMMs of a trace with no GPU activity, timed on the host."""

import polars as pl

from ..op_models.gemm import SINGLE_GEMMS
from ..problems import Problem
from .gemms import OF_WORK
from .graphs import BEGINS_CAPTURE
from .linking.launches import LAUNCHES_KERNEL
from .linking.link import host_spans
from .linking.steps import find_steps, step_index_at
from .texts import Texts
from .timing.intervals import in_lane
from .trace import Trace
from .work import op_work, work_frame

_NO_GPU = Problem(
    "no_gpu_activity",
    "The trace has no GPU activity, so its GEMMs have the device cpu. If the job ran on a GPU, add "
    "ProfilerActivity.CUDA.",
)


def ran_on_cpu(trace: Trace) -> bool:
    """A trace with no GPU activity, unless it was cut short or captured a graph."""
    if trace.cut_short or trace.activities.height:
        return False
    return not Texts(trace.texts).codes(trace.calls["name"], BEGINS_CAPTURE)


def cpu_gemms(trace: Trace, texts: Texts) -> tuple[pl.DataFrame, list[Problem]]:
    spans, problems = host_spans(trace)
    steps = find_steps(spans, texts)
    start = in_lane(pl.col("thread"), pl.col("start_ns"))
    # Under autocast one aten::mm wraps another.
    wraps = start.shift(-1) < start + pl.col("duration_ns")
    ops = (
        spans.filter(texts.each(spans["name"], SINGLE_GEMMS.__contains__, pl.Boolean), "is_op")
        .sort("thread", "start_ns", -pl.col("duration_ns"), "external_id")
        .filter(~wraps.fill_null(False))
        .sort("start_ns", "duration_ns")
    )
    recorded = ops.select("name", "inputs").rows()
    works = [op_work(texts[op], texts.get(inputs), None, None) for op, inputs in recorded]
    # Where kernels were launched but not recorded, the host's time is not the GEMM's.
    timed = not texts.codes(trace.calls["name"], LAUNCHES_KERNEL)
    gemms = work_frame(works).select(
        *OF_WORK,
        start_ns=ops["start_ns"],
        time_us=pl.when(timed).then(ops["duration_ns"] / 1000),
        shape_origin=pl.when(pl.col("shape_key").is_not_null()).then(pl.lit("recorded")),
        step=pl.lit(steps["step"]).gather(step_index_at(pl.lit(ops["start_ns"]), steps)),
        valid=True,
    )
    return gemms, [_NO_GPU, *problems]
