"""Graph captures, which have shapes and no GPU time, and graph replays, which have the reverse."""

import re
from functools import cache

import polars as pl

from ..gemm_tables import SHAPE_COLUMNS
from ..kernel_names import read_kernel_name
from ..problems import Problem, counted
from .linking.launches import LAUNCHES_KERNEL
from .linking.link import Linked
from .linking.nesting import spans_around
from .quickly import without_nulls
from .shape_inference import graph_keys
from .texts import Texts
from .work import op_work, work_frame

BEGINS_CAPTURE = re.compile(r"StreamBeginCapture")
_ENDS_CAPTURE = re.compile(r"StreamEndCapture")
_EVIDENCE = [*SHAPE_COLUMNS, "compute_dtype", "context_key"]


def capture_evidence(linked: Linked, texts: Texts) -> tuple[pl.DataFrame | None, list[Problem]]:
    """Sorts the launches that gave no kernel: shapes from those captured, a count of the rest."""
    calls = linked.calls
    idle = texts.matches(calls["name"], LAUNCHES_KERNEL)
    idle.scatter(without_nulls(linked.activities["launch"]), False)
    lost, evidence = int(idle.sum()), None
    if lost and texts.codes(calls["name"], BEGINS_CAPTURE):
        begun, ended = (
            pl.lit(
                calls["start_ns"].filter(texts.matches(calls["name"], marker)).sort()
            ).search_sorted(pl.col("start_ns"))
            for marker in (BEGINS_CAPTURE, _ENDS_CAPTURE)
        )
        captured = (
            calls.with_columns(capture=begun, launch_ns="start_ns")
            .filter(idle, begun > ended)
            .sort("start_ns", "correlation")
        )
        lost, evidence = lost - captured.height, _captured_shapes(captured, linked, texts)
    return evidence, counted(
        "no_kernel",
        "Kernel launches have no kernel in the trace, as when recording ended before it ran.",
        lost,
    )


def _captured_shapes(captured: pl.DataFrame, linked: Linked, texts: Texts) -> pl.DataFrame:
    """Rows of `shape_evidence`."""
    spans, around = spans_around(captured, linked.all_spans, texts)
    whole = pl.col("whole_span")
    launches = captured.join(around, on="launch", how="left", maintain_order="left").select(
        "capture", "kernel", "grid_blocks",
        op=pl.lit(spans["name"]).gather(whole), inputs=pl.lit(spans["inputs"]).gather(whole),
    )  # fmt: skip
    keys, works = [], []
    for graph in launches.partition_by("capture", include_key=False):
        names = [texts.get(kernel) for kernel in graph["kernel"]]
        graph_works = [
            None if op is None else op_work(texts[op], texts.get(inputs), texts.get(kernel), blocks)
            for kernel, blocks, op, inputs in graph.rows()
        ]
        is_gemm_work = [
            _is_gemm_work(name) if name else bool(work and work.is_gemm_call)
            for name, work in zip(names, graph_works, strict=True)
        ]
        for key, work in zip(graph_keys(names, is_gemm_work), graph_works, strict=True):
            if key is not None and work and work.cost and work.cost.shape:
                keys.append(key)
                works.append(work)
    evidence = work_frame(works).hstack([pl.Series("context_key", keys, pl.Int64)])
    return evidence.select(*_EVIDENCE, captured=True).unique(maintain_order=True)


def _is_gemm_work(kernel: str) -> bool:
    return read_kernel_name(kernel).name_category == "gemm"


def replay_keys(linked: Linked, rows: pl.Series, texts: Texts) -> pl.Series:
    """The `graph_key` of each of these activities; null outside a graph."""

    @cache
    def keys(codes: tuple[int, ...], call: int) -> list[int | None]:
        names = [texts[code] for code in codes]
        # CUDA's captures record no kernel names.
        recorded = names if texts[call].startswith("hip") else [None] * len(names)
        return graph_keys(recorded, [_is_gemm_work(name) for name in names])

    found: dict[int, int | None] = {}
    if linked.activities["in_graph"].any():
        replayed = linked.activities.filter("in_graph", pl.col("kind") == "kernel")
        for launch, graph_rows, codes in replayed.group_by("launch").agg("row", "name").iter_rows():
            call = linked.calls["name"][launch]
            found.update(zip(graph_rows, keys(tuple(codes), call), strict=True))
    return pl.Series("graph_key", [found.get(row) for row in rows.to_list()], pl.Int64)
