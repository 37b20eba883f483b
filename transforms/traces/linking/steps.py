"""Finds a trace's steps, and the step of each launch."""

import re
from bisect import bisect_right
from typing import NamedTuple

import polars as pl

from ...step_figures import StepFigures, step_figures
from ..texts import Texts
from ..timing.intervals import holding

_PROFILER = re.compile(r"^ProfilerStep(#\d+)?$")
# The first of these that a trace has gives its steps: SGLang's, ATOM's, vLLM's, TensorRT-LLM's.
_ENGINES = [
    re.compile(r"^step\[.*\]$"),
    re.compile(r"^(prefill|decode)\[bs=.*\]$"),
    re.compile(r"^execute_((\d+_)?context_\d+.*_generation|new_\d+_cached)_\d+"),
    re.compile(r"^\[Executor\] _forward_step \d+: \d+ ctx reqs"),
]
STEP_NAME = re.compile("|".join(kind.pattern for kind in (_PROFILER, *_ENGINES)))
_UNKNOWN = StepFigures(None, None, None)
_TYPES = pl.Schema(
    {
        "step_index": pl.UInt32, "step": pl.String, "phase": pl.String,
        "host_start_ns": pl.Int64, "host_end_ns": pl.Int64,
        "tokens": pl.Int64, "requests": pl.Int64, "figures": pl.String,
    }
)  # fmt: skip


class _Range(NamedTuple):
    start: int
    end: int
    name: str


def _in_order(ranges: list[_Range]) -> list[_Range]:
    """Where several threads mark the same step, the first start and the last end count."""
    merged: list[_Range] = []
    for start, end, name in sorted(ranges):
        if merged and merged[-1].name == name and start < merged[-1].end - (end - start) // 2:
            merged[-1] = merged[-1]._replace(end=max(merged[-1].end, end))
        else:
            merged.append(_Range(start, end, name))
    following = [step.start for step in merged[1:]] + [2**63]
    return [step._replace(end=min(step.end, following[at])) for at, step in enumerate(merged)]


def _inside(outer: list[_Range], inner: list[_Range]) -> list[list[int]]:
    """For each outer range, the positions of the inner ones whose middle it holds."""
    starts, held = [one.start for one in outer], [list[int]() for _ in outer]
    for position, (start, end, _) in enumerate(inner):
        at = bisect_right(starts, (start + end) // 2) - 1
        if at >= 0 and (start + end) // 2 < outer[at].end:
            held[at].append(position)
    return held


def _twins(steps: list[_Range], others: list[_Range]) -> dict[int, str]:
    """The name of the range that marks a step again: one alone in it, or around it alone."""
    around = zip(others, _inside(others, steps), strict=True)
    within = enumerate(_inside(steps, others))
    twins = {held[0]: other.name for other, held in around if len(held) == 1}
    return twins | {at: others[held[0]].name for at, held in within if len(held) == 1}


def _figures(annotation: str | None) -> StepFigures:
    return step_figures(annotation) or _UNKNOWN


def find_steps(spans: pl.DataFrame, texts: Texts) -> pl.DataFrame:
    """The steps in order. None overlaps the next. `figures` is the engine's fullest annotation."""
    found = texts.matches(spans["name"], STEP_NAME).arg_true()
    columns = (spans[name][found].to_list() for name in ("start_ns", "duration_ns", "name"))
    ranges = [
        _Range(start, start + length, texts[name])
        for start, length, name in zip(*columns, strict=True)
        if length > 0
    ]
    steps, *engines = (
        _in_order([one for one in ranges if kind.search(one.name)])
        for kind in (_PROFILER, *_ENGINES)
    )
    served = next(filter(None, engines), [])
    # A profiler's step around many of an engine's is only the window of recording.
    several = sum(len(held) for held in _inside(steps, served) if len(held) > 1)
    if not steps or 2 * several > len(served):
        steps = served
    twins = [_twins(steps, others) for others in engines if others]
    rows = []
    for index, (start, end, name) in enumerate(steps):
        said = [of[index] for of in twins if index in of and _figures(of[index]).known]
        text = max(said, key=lambda text: _figures(text).known, default=None)
        phase, requests, tokens, *_ = _figures(text)
        rows.append((index, name, phase or "step", start, end, tokens, requests, text))
    return pl.DataFrame(rows, _TYPES, orient="row")


def step_index_at(moment: pl.Expr, steps: pl.DataFrame) -> pl.Expr:
    """The step whose range holds the moment, on whichever thread."""
    return holding(moment, steps.select(start_ns="host_start_ns", end_ns="host_end_ns"))
