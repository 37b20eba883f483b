"""Describes where a GEMM ran, so that a call with no shape can be matched with one that has it.

A *context* is the text `kernel|before|after|grid`: the kernel, its neighbours on the stream with
the nearest first, and its grid. `sql/gemms/_inferred_shapes.sql` applies `fits` across profiles.
"""

import struct
from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from sys import intern

import polars as pl

from ..keys import text_key
from .lookups import positions_in

NEIGHBOURS = 4
_LEAST_NEIGHBOURS = 2
_TOKEN_CHARS = 8
_AT_ONCE = 100_000
# ROCm records no grid for a kernel whose launch it missed, so only CUDA's grids mark a kernel.
_GRID = pl.when(pl.col("registers").is_not_null()).then("grid_blocks").fill_null(0)
_TOKEN = (pl.col("name_key") // 2**32 + _GRID % 2**20 * 2_654_435_761) % 2**32
# A run ends with its stream or its graph.
_PLACE = [
    pl.col("row", "device_index", "stream", "grid_blocks"),
    pl.when("in_graph").then("launch").alias("graph"),
    _TOKEN.alias("token"),
]
_RUN = pl.struct("device_index", "stream", "graph").rle_id()


def _as_text(tokens: pl.Series) -> str:
    parts = (tokens.slice(start, _AT_ONCE).to_list() for start in range(0, len(tokens), _AT_ONCE))
    return "".join(struct.pack(f">{len(part)}I", *part).hex() for part in parts)


def _runs(activities: pl.DataFrame) -> pl.DataFrame:
    """The kernels, stream by stream."""
    kernels = activities.select(_PLACE).filter(activities["kind"] == "kernel")
    kernels = kernels.sort("device_index", "stream", maintain_order=True)
    return kernels.select("row", "token", "grid_blocks", run=_RUN)


def contexts(activities: pl.DataFrame, rows: pl.Series) -> list[str | None]:
    """The context of each of these activities."""
    kernels = _runs(activities)
    runs, tokens = kernels["run"].to_list(), kernels["token"]
    ahead, behind = _as_text(tokens), _as_text(tokens.reverse())
    size, count = _TOKEN_CHARS, len(tokens)

    def context(at: int, blocks: int | None) -> str:
        first = bisect_left(runs, runs[at], max(at - NEIGHBOURS, 0), at)
        past = bisect_right(runs, runs[at], at, min(at + 1 + NEIGHBOURS, count))
        own, later = ahead[at * size : (at + 1) * size], ahead[(at + 1) * size : past * size]
        return (
            f"{own}|{behind[(count - at) * size : (count - first) * size]}|{later}|{blocks or ''}"
        )

    places = positions_in(kernels["row"], rows)
    grids = kernels["grid_blocks"][places].to_list()
    return [
        None if at is None else intern(context(at, grid))
        for at, grid in zip(places.to_list(), grids, strict=True)
    ]


def fits(one: str, other: str) -> bool:
    """Whether two contexts agree wherever both are known, and on enough to mean something."""
    (kernel, *sides, grid), (other_kernel, *other_sides, other_grid) = (
        one.split("|"),
        other.split("|"),
    )
    pairs = list(zip(sides, other_sides, strict=True))
    return (
        kernel == other_kernel
        and (grid == other_grid or not grid or not other_grid)
        and all(a.startswith(b) or b.startswith(a) for a, b in pairs)
        and sum(min(len(a), len(b)) for a, b in pairs) >= _LEAST_NEIGHBOURS * _TOKEN_CHARS
    )


def settle(wanted: Iterable[str], evidence: Iterable[tuple[str, object, int]]) -> dict[str, int]:
    """For each context that one shape alone fits, the value given with that shape."""
    by_kernel = defaultdict(list)
    for known in evidence:
        by_kernel[known[0][:_TOKEN_CHARS]].append(known)
    settled = {}
    for context in wanted:
        candidates = by_kernel[context[:_TOKEN_CHARS]]
        shapes = {shape: value for known, shape, value in candidates if fits(context, known)}
        if len(shapes) == 1:
            (settled[context],) = shapes.values()
    return settled


def graph_keys(names: Sequence[str | None], is_gemm_work: Sequence[bool]) -> list[int | None]:
    """For each GEMM kernel of one graph, a key that its capture and its replays share.

    With names, which ROCm records at capture, it is the kernel's turn among those of its name.
    Without, it is its position in a graph with GEMM work at just the same positions.
    """
    if all(names):
        counts = Counter(name for name, gemm in zip(names, is_gemm_work, strict=True) if gemm)
        graph, turns = text_key(repr(sorted(counts.items()))), Counter[str | None]()
        places = []
        for name in names:
            places.append((name, turns[name]))
            turns[name] += 1
    else:
        graph, places = text_key(repr(list(is_gemm_work))), range(len(names))
    return [
        text_key(repr((graph, place))) if gemm else None
        for place, gemm in zip(places, is_gemm_work, strict=True)
    ]
