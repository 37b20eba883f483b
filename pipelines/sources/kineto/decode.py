"""Decodes a trace a block of events at a time, so that memory does not grow with the file."""

import codecs
import json
import re
from collections import Counter
from collections.abc import Callable, Iterator
from itertools import chain

import msgspec

from ...base.errors import Refusal
from ...base.limits import Limits
from ..common.json_repair import Unfinished, Unrepairable, repair_value
from ..common.streams import CutShort
from .singly import GAP, REJECTED, decode_singly
from .structs import EVENTS, Event, Metadata

_METADATA = msgspec.json.Decoder(Metadata)

_EVENTS_KEY = re.compile(rb'"traceEvents"\s*:\s*\[')
_AFTER_ARRAY = re.compile(r"trailing characters \(byte (\d+)\)")
_GAP_SEARCH_BYTES = 1024


def _as_utf8(blocks: Iterator[bytes]) -> Iterator[bytes]:
    first = b""
    while len(first) < 4 and (block := next(blocks, b"")):
        first += block
    if (encoding := json.detect_encoding(first)).startswith("utf-8"):
        # Decoding it would only copy it twice.
        return filter(None, chain([first.removeprefix(codecs.BOM_UTF8)], blocks))
    return map(str.encode, codecs.iterdecode(chain([first], blocks), encoding, "replace"))


def _last_gap(data: bytes) -> re.Match[bytes] | None:
    """What looks like the last gap between two events. Only the decoder can prove it."""
    reach = _GAP_SEARCH_BYTES
    while True:
        if gaps := list(GAP.finditer(data, max(len(data) - reach, 0))):
            return gaps[-1]
        if reach >= len(data):
            return None
        reach *= 4


class TraceDecoder:
    """Call `events` to its end, and then `metadata`."""

    def __init__(self, blocks: Iterator[bytes], limits: Limits, salvage: bool) -> None:
        self.repairs = Counter[str]()
        self.cut_short = False
        self._source = blocks
        self._blocks: Iterator[bytes] | None = None
        self._limits = limits
        self._salvage = salvage
        self._data = b""
        self._size = 0
        self._ended = False
        self._before = b""

    def events(self, scan: Callable[[bytes], int]) -> Iterator[list[Event]]:
        """Each block is offered to `scan` first, which returns where the events it left begin."""
        self._find_events()
        while True:
            self._data = self._data[scan(self._data) :]
            events, closed = self._decode_block()
            yield events
            # Freed before the next block is decoded, so that its memory is still in the cache.
            events.clear()
            if closed:
                return
            if self._ended:
                self._cut("the list of events")
                self._data = b""
                return
            self._read_more("the size of one event in bytes")

    def metadata(self) -> Metadata:
        while not self._ended:
            self._read_more("the size in bytes of what follows the events")
        after = self._data.strip(b" \t\r\n\0")
        if not self._before:
            if after:
                raise self._invalid(0, "more follows the list of events")
            return Metadata()
        try:
            return self._decode_metadata(after)
        except Unfinished:
            self._cut("the trace")
            return self._decode_metadata(b"}")

    def _decode_metadata(self, after: bytes) -> Metadata:
        text = self._before + b"]" + after
        try:
            return _METADATA.decode(text)
        except REJECTED:
            pass
        try:
            sound, end, repairs = repair_value(text, 0, self._limits)
        except Unrepairable as error:
            near = text[error.position : error.position + 20].decode(errors="replace")
            raise self._invalid(None, f"its metadata makes no sense at {near!r}") from None
        if text[end:].strip():
            raise self._invalid(None, "more follows the end of the trace")
        self.repairs += repairs
        return _METADATA.decode(sound)

    def _read_more(self, what: str) -> None:
        """Doubles the data at least, so that a long event is not scanned again and again."""
        self._limits.check("event_bytes", len(self._data), what)
        pieces, wanted = [self._data], max(len(self._data), 1)
        try:
            self._blocks = self._blocks or _as_utf8(self._source)
            while wanted > 0 and (block := next(self._blocks, None)) is not None:
                pieces.append(block)
                wanted -= len(block)
                self._size += len(block)
        except CutShort as cut:
            if not self._salvage:
                raise _with_hint(cut) from None
            self.cut_short = True
        self._ended = wanted > 0
        self._data = b"".join(pieces)

    def _cut(self, what: str) -> None:
        if not self._salvage:
            raise _with_hint(CutShort(what, self._size))
        self.cut_short = True

    def _invalid(self, position: int | None, cause: str) -> Refusal:
        where = "" if position is None else f" at byte {self._size - len(self._data) + position:,}"
        return Refusal("invalid_json", f"it is not JSON and cannot be repaired{where}: {cause}.")

    def _find_events(self) -> None:
        while not self._ended:
            self._read_more("the size in bytes of what comes before the events")
            self._data = self._data.lstrip()
            if self._data.startswith(b"["):
                self._data = self._data[1:]
                return
            if self._data and not self._data.startswith(b"{"):
                raise self._invalid(0, "it does not begin with { or [")
            for key in _EVENTS_KEY.finditer(self._data):
                self._before = self._data[: key.end()]
                if self._is_at_top_level():
                    self._data = self._data[key.end() :]
                    return
        if self._data.rstrip().endswith(b"}") and not self.cut_short:
            raise Refusal("not_a_profile", "it has no traceEvents list.")
        raise CutShort("the trace", self._size)

    def _is_at_top_level(self) -> bool:
        try:
            self._decode_metadata(b"}")
        except Unfinished:
            return False
        self.repairs.clear()
        return True

    def _decode_block(self) -> tuple[list[Event], bool]:
        """Takes the whole events off the data, and says whether their list has closed."""
        data = self._data
        gap = None if self._ended else _last_gap(data)
        if not (gap or self._ended):
            return [], False
        view = memoryview(data)
        try:
            if gap:
                events = EVENTS.decode(b"".join((b"[", view[: gap.start() + 1], b"]")))
                self._data = data[gap.end() :]
                return events, False
            return self._decode_last(data.rindex(b"]") + 1)
        except (*REJECTED, ValueError) as error:
            after = _AFTER_ARRAY.search(str(error))
        # The decoder counts from 1, and counts the bracket that was put in front.
        if after and (end := data.rfind(b"]", 0, int(after[1]) - 1) + 1):
            try:
                return self._decode_last(end)
            except REJECTED:
                pass
        return self._decode_singly()

    def _decode_last(self, end: int) -> tuple[list[Event], bool]:
        events = EVENTS.decode(b"[" + self._data[:end])
        self._data = self._data[end:]
        return events, True

    def _decode_singly(self) -> tuple[list[Event], bool]:
        try:
            block = decode_singly(self._data, self._ended, self._limits)
        except Unrepairable as error:
            raise self._invalid(error.position, "an event is garbled") from None
        self.repairs += block.repairs
        self._data = self._data[block.end :]
        return block.events, block.closed


def _with_hint(cut: CutShort) -> Refusal:
    return Refusal(cut.code, f"{cut.message} Otherwise, --salvage keeps its whole events.")
