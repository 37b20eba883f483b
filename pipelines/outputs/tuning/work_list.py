"""The top of `tune_next`, as a file for a tuner."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any

from ....transforms.gemm_tables import shape_key
from ....transforms.tuning import aiter_calls, blas_calls
from ....transforms.tuning.blas_calls import Call, Inexpressible
from ...base.errors import KernellakeError
from ...base.terminal import plural
from ...lake.query.snapshot import Snapshot
from ..table import format_table
from .request import TuningFile, WorkRequest
from .workloads import workloads_json

_Shape = Mapping[str, Any]
_PROBLEM = ["batch", "m", "n", "k", "dtype", "layout"]
_TABLE = ["device", *_PROBLEM, "bias", "time_us", "saving_us", "ranked_by"]
# The line for a call, and what may stop that line from winning anything.
_WRITERS: dict[str, tuple[Callable[[Call], str], Callable[[Call], str | None]]] = {
    "tunableop": (blas_calls.tunableop_line, blas_calls.tunableop_caveat),
    "hipblaslt": (blas_calls.hipblaslt_line, lambda _: None),
    **{
        name: (partial(aiter_calls.aiter_line, name), lambda _: None)
        for name in aiter_calls.HEADERS
    },
}


def describe(shape: _Shape) -> str:
    """As `--lookup` takes it, then what else is known of it."""
    sizes = [shape["batch"]] * (shape["batch"] > 1) + [shape["m"], shape["n"], shape["k"]]
    words = ["x".join(map(str, sizes)), shape.get("dtype"), shape.get("layout")]
    words += [shape.get("bias") and "with bias", shape.get("device") and f"on {shape['device']}"]
    return " ".join(filter(None, words))


def check_profiles(snapshot: Snapshot) -> None:
    """Filters that leave nothing must not look like a fleet with nothing to tune."""
    if not snapshot.has_profiles():
        raise KernellakeError("no profile matches.")


def _calls(shape: _Shape) -> Iterator[Call]:
    problem = {name: shape[name] for name in _PROBLEM}
    for form in shape["forms"]:
        for scaling in shape["scalings"] or [None]:
            yield Call(**problem, **form, scaling=scaling, arch=shape["arch"])


def _require_plain(shape: _Shape, call: Call) -> None:
    """A line names the type and sizes alone, and would have another GEMM tuned."""
    if call.compute_dtype in ("fp8", "fp4") and call.compute_dtype != call.dtype:
        raise Inexpressible(f"its kernel reads {call.compute_dtype} copies of the operands")
    # A packing is a part of the key, and leaves no layout.
    if call.layout is None and shape["shape_key"] != shape_key(*call[:6]):
        raise Inexpressible("its weights are packed, and only their own kernel reads them")


def _lines(shapes: Sequence[_Shape], form: str) -> TuningFile:
    write, caveat = _WRITERS[form]
    lines: dict[str, None] = {}
    notes: dict[str, None] = {}
    for shape in shapes:
        if shape["source"] == "tenstorrent":
            notes[f"Not written: {describe(shape)}: this tuner does not run on Tenstorrent."] = None
            continue
        for call in _calls(shape):
            try:
                _require_plain(shape, call)
                lines[write(call)] = None
            except Inexpressible as reason:
                notes[f"Not written: {describe(shape)}: {reason}."] = None
            else:
                if warning := caveat(call):
                    notes[f"Written, but: {describe(shape)}: {warning}."] = None
    summary = [f"Wrote {plural(len(lines), 'line')}."]
    if len(devices := {shape["device"] or "an unknown device" for shape in shapes}) > 1:
        summary.append(
            f"The shapes come from {', '.join(sorted(devices))}, and a result holds only for the "
            "device it was tuned on. Choose one with --device."
        )
    header = [aiter_calls.HEADERS[form]] if form in aiter_calls.HEADERS else []
    return TuningFile("".join(f"{line}\n" for line in [*header, *lines]), [*summary, *notes])


def _shapeless(snapshot: Snapshot) -> list[str]:
    (row,) = snapshot.rows(
        "SELECT coalesce(sum(calls), 0)::BIGINT AS calls FROM internal.gemm_rollups "
        "JOIN internal.live_profiles USING (attempt) WHERE shape_key IS NULL"
    )
    note = f"No shape is known for {plural(row['calls'], 'GEMM call')}, which cannot be listed."
    return [note] if row["calls"] else []


def work_list(snapshot: Snapshot, request: WorkRequest) -> TuningFile:
    check_profiles(snapshot)
    shapes = snapshot.rows(
        "FROM internal.tuning_work(?::BIGINT, ?::DOUBLE, ?::VARCHAR)",
        [request.most, request.share, request.dynamic],
    )
    if request.format == "table":
        rows = [[shape[name] for name in _TABLE] for shape in shapes]
        written = TuningFile(format_table(_TABLE, rows, "See the view tune_next.") + "\n", [])
    elif request.format == "json":
        written = TuningFile(workloads_json(shapes, request.split_k), [])
    else:
        written = _lines(shapes, request.format)
    summary = "There is nothing to tune: every shape runs at its roof or at its tuned speed."
    if shapes:
        taken, listed = len({shape["priority"] for shape in shapes}), shapes[0]["listed"]
        items = "families and single shapes" if request.dynamic else "shapes"
        summary = f"Took {taken:,} of the {listed:,} {items} that are worth tuning."
    elif not snapshot.rows("FROM fleet_gemms LIMIT 1"):
        summary = "There is nothing to tune: no GEMM with a known shape ran on a GPU."
    return TuningFile(written.text, [summary, *_shapeless(snapshot), *written.notes])
