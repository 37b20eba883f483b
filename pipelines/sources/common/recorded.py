"""From a recorded timeline to its profile, and the spellings that ROCm's and XLA's tools share."""

from collections.abc import Callable, Sequence

import polars as pl

from ....transforms.problems import Problem, merged
from ....transforms.traces.stated import with_marked_ops
from ....transforms.traces.tables import trace_tables
from ....transforms.traces.trace import Trace
from .devices_seen import inferred_device
from .profile import Output, Profile, ReadOptions
from .timelines import Timeline, as_trace

_WORDS = {"HOST": "H", "DEVICE": "D", "_": "", "TO": "to", "2": "to"}


def frame(rows: Sequence[Sequence[object]], numbers: str, texts: str = "name") -> pl.DataFrame:
    """Each row has the texts and then the numbers. A number that does not fit is null."""
    types = dict.fromkeys(texts.split(), pl.String) | dict.fromkeys(numbers.split(), pl.Int64)
    columns = zip(
        types.items(), zip(*rows, strict=True) if rows else [()] * len(types), strict=True
    )
    return pl.DataFrame([pl.Series(n, cells, kind, strict=False) for (n, kind), cells in columns])


def kernel_name(name: pl.Expr) -> pl.Expr:
    """Without the suffix of its descriptor's symbol."""
    return name.str.replace(r"( \[clone \.kd\]|\.kd)$", "")


def copy_name(name: pl.Expr) -> pl.Expr:
    """`MEMORY_COPY_HOST_TO_DEVICE`, `CopyHostToDevice` or `MemcpyH2D`, as PyTorch spells it."""
    way = name.str.to_uppercase().str.extract(
        r"((HOST|DEVICE|[HDP])(_TO_|TO|2)(HOST|DEVICE|[HDP]))"
    )
    return pl.format("Memcpy {}", way.str.replace_many(_WORDS)).fill_null("Memcpy")


def rocprof_activities(kernels: pl.DataFrame, copies: pl.DataFrame) -> list[pl.DataFrame]:
    """Kernels have a `queue`, and copies the GPUs `source` and `destination`."""
    # Without HIP tracing every stream is 0, and only the queue tells them apart.
    stream = pl.when((pl.col("stream") != 0).any()).then("stream").otherwise("queue")
    name, way = pl.col("name"), copy_name(pl.col("name"))
    gpu = pl.when(way == "Memcpy DtoH").then("source").otherwise("destination")
    copies = copies.with_columns(kind=pl.lit("memcpy"), name=way, device_index=gpu)
    return [
        kernels.with_columns(kind=pl.lit("kernel"), name=kernel_name(name), stream=stream),
        copies.filter(name != "Memcpy HtoH"),
    ]


def from_hip_calls(
    activities: pl.DataFrame, hsa: pl.DataFrame, hip: pl.DataFrame, counted_by: str = "thread"
) -> pl.DataFrame:
    """Where HSA is traced too, an activity has the id of the HSA call inside its HIP call."""
    key = [counted_by, "correlation"]
    outer = hip.select("thread", "start", until="end", outer="correlation").sort("start")
    inner = hsa.sort("start").join_asof(outer, on="start", by="thread", check_sortedness=False)
    inner = inner.filter(pl.col("end") <= pl.col("until")).select(*key, "outer")
    inner = inner.drop_nulls("correlation").unique(key)
    linked = activities.join(inner, key, how="left", nulls_equal=True, maintain_order="left")
    return linked.with_columns(correlation=pl.coalesce("outer", "correlation"))


def profile_of(
    timeline: Timeline,
    profile_id: str,
    options: ReadOptions,
    how_to_record: str,
    output: Output | None = None,
    with_ops: Callable[[Trace, Timeline], Trace] = lambda t, line: with_marked_ops(t, line.ranges),
) -> Profile:
    """A timeline with no GPU activity gives an empty profile."""
    if not any(rows.height for rows in timeline.activities):
        message = f"It holds no GPU activity. Record it with {how_to_record}."
        problems = [*timeline.problems, Problem("no_kernels", message)]
        return Profile(profile_id, timeline.facts, {}, merged(problems))
    trace = with_ops(as_trace(timeline, how_to_record), timeline)
    trace.base_ns = output.base_ns if output else 0
    tables, problems = trace_tables(trace)
    problems += timeline.problems + inferred_device(timeline.facts.device, options)
    return Profile(profile_id, timeline.facts, tables, merged(problems), output=output)
