"""Turns decoded events into the frames of a `Trace`."""

import re
from collections import defaultdict
from collections.abc import Callable, Hashable
from itertools import count
from math import prod
from typing import Any

import msgspec
import polars as pl

from ....transforms.traces.quickly import filled
from ....transforms.traces.trace import ACTIVITY_TYPES, CALL_TYPES, OP_TYPES, RANGE_TYPES, Trace
from ..limits import Limits
from .clock import nanoseconds
from .structs import KINDS, NULL, Args, Event, kind_of

_TYPES = {"activities": ACTIVITY_TYPES, "calls": CALL_TYPES, "ranges": RANGE_TYPES, "ops": OP_TYPES}
# Python lists take several times the memory of columns.
_ROWS_IN_LISTS = 100_000
_LAST_NUMBER = re.compile(r"(0x[0-9a-f]{1,16}|\d{1,20})$")
# The launch whose grid counts threads, not blocks.
_GRID_IN_THREADS = "hipExtModuleLaunchKernel"


class _Memo(dict):
    def __init__(self, compute: Callable[[Any], Any]) -> None:
        self._compute = compute

    def __missing__(self, key: Hashable) -> Any:
        self[key] = value = self._compute(key)
        return value


def _product(sizes: tuple[int, ...] | str) -> int | None:
    return prod(sizes) if isinstance(sizes, tuple) and 0 < len(sizes) <= 3 else None


def _row_number(row: int | str | None) -> int | None:
    """A GPU's or a stream's number from its row in the viewer, such as `stream 7`."""
    found = _LAST_NUMBER.search(str(row))
    return int(found[0], 16 if "x" in found[0] else 10) if found else None


class TraceColumns:
    def __init__(self, limits: Limits) -> None:
        self.rows = 0
        self.wrapped_ids = 0
        self._limits = limits
        # Names as text, and each op's inputs as the bytes between the brackets of a JSON list.
        self._codes = defaultdict[str | bytes, int](count().__next__)
        named_threads = _Memo(lambda _: len(named_threads))
        self._threads = _Memo(lambda ids: named_threads[tuple(map(str, ids))])
        self._products = _Memo(_product)
        self._lists: dict[str, dict[str, list]] = {table: {} for table in _TYPES}
        self._frames: dict[str, list[pl.DataFrame]] = {table: [] for table in _TYPES}

    def add(self, events: list[Event]) -> None:
        groups: dict[str, list[Event]] = {kind: [] for kind in KINDS.values()}
        # A plain dict, since this is the one loop over every event.
        by_category: dict[str | None, list[Event]] = {}
        for event in events:
            if event.ph == "X" or event.ph is None:
                try:
                    by_category[event.cat].append(event)
                except KeyError:
                    by_category[event.cat] = groups.get(kind_of(event.cat) or "", [])
                    by_category[event.cat].append(event)
        for kind, group in groups.items():
            if group:
                self.rows += len(group)
                self._extend(kind if kind in _TYPES else "activities", self._columns(kind, group))
        self._limits.check("rows", self.rows, "the number of its events")

    def trace(self) -> Trace:
        frames = {}
        for table, types in _TYPES.items():
            self._flush(table)
            pieces = self._frames.pop(table) or [types.to_frame()]
            # A column at a time, so that the pieces and the whole are not both held.
            frames[table] = (
                pieces[0]
                if len(pieces) == 1
                else pl.DataFrame(
                    [
                        pl.concat([piece.drop_in_place(name) for piece in pieces], rechunk=True)
                        for name in types
                    ]
                )
            )
        texts = [
            text if isinstance(text, str) else f"[{text.decode(errors='replace')}]"
            for text in self._codes
        ]
        trace = Trace(texts, **frames)
        if (launch := self._codes.get(_GRID_IN_THREADS)) is not None:
            _count_grids_in_blocks(trace, launch)
        return trace

    def _inputs(self, args: list[Args]) -> list[int | None]:
        codes, join = self._codes, b",".join
        return [
            codes[_collective(a)] if a.collective is not None
            else codes[join((a.dims, a.types, a.strides, a.values))] if a.dims is not NULL
            else codes[join((a.old_dims, a.types, NULL, NULL))] if a.old_dims is not NULL
            else None
            for a in args
        ]  # fmt: skip

    def _thread_numbers(self, events: list[Event]) -> list[int]:
        pids, tids = [event.pid for event in events], [event.tid for event in events]
        if pids.count(pids[0]) == tids.count(tids[0]) == len(events):
            return [self._threads[pids[0], tids[0]]] * len(events)
        return [self._threads[ids] for ids in zip(pids, tids, strict=True)]

    def _columns(self, kind: str, events: list[Event]) -> dict[str, list]:
        codes, products = self._codes, self._products
        args = [event.args for event in events]
        columns: dict[str, list] = {
            "name": [codes[event.name] for event in events],
            # Copied out, so that the block which the raw values point into can be freed.
            "start_ns": [b",".join([event.ts for event in events])],
            "duration_ns": [b",".join([event.dur for event in events])],
            "external_id": [a.external_id for a in args],
        }
        if kind in _TYPES:
            columns["thread"] = self._thread_numbers(events)
        if kind != "calls":
            columns["inputs"] = self._inputs(args)
        if kind == "ops":
            columns["sequence_number"] = [a.sequence_number for a in args]
            columns["forward_thread"] = [a.forward_thread for a in args]
        if kind in ("ops", "ranges"):
            return columns
        columns["correlation"] = [a.correlation for a in args]
        columns["grid_blocks"] = [products[a.grid] if a.grid else None for a in args]
        columns["block_threads"] = [products[a.block] if a.block else None for a in args]
        if kind == "calls":
            return columns | {"kernel": [codes[a.kernel] if a.kernel else None for a in args]}
        return columns | {
            "kind": [kind] * len(events),
            "device_index": [
                _row_number(e.pid) if e.args.device is None else e.args.device for e in events
            ],
            "stream": [
                stream if type(stream := e.args.stream) is int else _row_number(stream or e.tid)
                for e in events
            ],
            "registers": [a.registers for a in args],
            "shared_memory_bytes": [a.shared_memory for a in args],
            "bytes": [a.bytes for a in args],
        }

    def _extend(self, table: str, columns: dict[str, list]) -> None:
        lists = self._lists[table]
        for name, values in columns.items():
            lists.setdefault(name, []).extend(values)
        if len(lists["name"]) >= _ROWS_IN_LISTS:
            self._flush(table)

    def _flush(self, table: str) -> None:
        lists, self._lists[table] = self._lists[table], {}
        if not lists:
            return
        columns = [
            nanoseconds(name, b",".join(lists[name]))
            if name.endswith("_ns")
            else self._series(name, lists[name], type(kind))
            for name, kind in _TYPES[table].items()
        ]
        self._frames[table].append(pl.DataFrame(columns))

    def _series(self, name: str, values: list, kind: type[pl.DataType]) -> pl.Series:
        # polars would walk an empty column in Python, looking for its first value.
        if values[0] is None and values[-1] is None and values.count(None) == len(values):
            return filled(name, None, kind, len(values))
        try:
            return pl.Series(name, values, kind)
        except (OverflowError, TypeError):
            # Ids may be unsigned 64-bit handles, and the lake stores only signed integers.
            self.wrapped_ids += sum(v is not None and not -(2**63) <= v < 2**63 for v in values)
            is_id = name in ("stream", "correlation", "external_id")
            return pl.Series(name, [_signed(value, is_id) for value in values], kind)


def _signed(value: int | None, is_id: bool) -> int | None:
    if value is None or -(2**63) <= value < 2**63:
        return value
    return value - 2**64 if is_id and 0 < value < 2**64 else None


def _collective(a: Args) -> str:
    return msgspec.json.encode(
        {
            "name": a.collective, "elements_in": a.elements_in, "elements_out": a.elements_out,
            "dtype": a.dtype, "group_size": a.group_size, "group": a.group,
        }
    ).decode()  # fmt: skip


def _count_grids_in_blocks(trace: Trace, launch: int) -> None:
    blocks = -(-pl.col("grid_blocks") // pl.col("block_threads"))

    def converted(frame: pl.DataFrame, where: pl.Expr) -> pl.DataFrame:
        return frame.with_columns(grid_blocks=pl.when(where).then(blocks).otherwise("grid_blocks"))

    launched = trace.calls["correlation"].filter(trace.calls["name"] == launch)
    trace.calls = converted(trace.calls, pl.col("name") == launch)
    trace.activities = converted(trace.activities, pl.col("correlation").is_in(launched.implode()))
