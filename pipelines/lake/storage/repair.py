"""Makes a damaged lake answer again, and marks the profiles that lost rows for `redo`.

A profile is marked before its damage is cleared away, so a repair that is killed can be run again.
"""

import time
from collections.abc import Callable
from contextlib import suppress
from operator import or_

import polars as pl
from deltalake.transaction import AddAction

from ....schemas.registry import column_types, tables
from ...base.errors import DamagedLake
from ...base.location import Location
from . import attempts, damage, version
from .create import create_table, ensure_lake
from .damage import File
from .logs import DamagedLog, forget_version
from .markers import newest_markers
from .parquet import write_file
from .rewrite import delete_rows, stream
from .shared import DERIVED
from .store import Store
from .writer import records

# Below every reader's own, so that `redo` takes the profile.
_NO_READER = 0
# What these lose, the next ingest or `recost` finds again.
_FOUND_AGAIN = ("profiles", "files", *DERIVED)
_LOST = {
    "code": "rows_lost",
    "message": "A damaged table file may have held some of its rows, so its figures may be too "
    "low. `kernellake redo` reads it again.",
    "count": 1,
}


def _live(store: Store) -> pl.DataFrame:
    return newest_markers(store).filter(~pl.col("removed"))


def _mark(store: Store, hit: Callable[[int], bool]) -> None:
    markers = _live(store).filter(pl.col("reader_version") != _NO_READER).to_dicts()
    if markers := [marker for marker in markers if hit(marker["attempt"])]:
        keys = attempts.new_keys(len(markers), max(marker["revision"] for marker in markers))
        changes = ({"reader_version": _NO_READER, "revision": key} for key in keys)
        store.append("profiles", records("profiles", list(map(or_, markers, changes))))


def _drop_files(store: Store, name: str, faulty: list[File]) -> None:
    if name not in _FOUND_AGAIN:
        _mark(store, lambda attempt: any(file.may_hold(attempt) for file in faulty))
    store.change(name, lambda table: store.replace(name, table, faulty, iter(()), changed=True))


def _rebuild(store: Store, name: str) -> None:
    """A new log from the data files. Those that compaction replaced hold the same rows again."""
    location, folder = store.location, store.location.table_uri(name)
    disk = location.filesystem
    if location.local:
        disk.makedirs(folder, exist_ok=True)
    names = sorted(path.rpartition(f"/tables/{name}/")[2] for path in disk.find(folder))
    # Logs have Parquet files too.
    sizes = location.sizes(folder, [n for n in names if n.endswith(".parquet") and n[0] != "_"])
    found = [File(file, f"{folder}/{file}", size, 0) for file, size in sizes.items()]
    sound = [file for file in found if damage.is_sound(location, file.uri)]
    added: list[AddAction] = []
    incomplete = store.has(name) and (sound != found or not found)
    if name in _FOUND_AGAIN or "attempt" not in column_types(name):
        added = write_file(location, name, store.scan(name, sound).unique().collect())
        if incomplete and name not in _FOUND_AGAIN:
            _mark(store, lambda _: True)
    else:
        copies: dict[int, set[int]] = {}
        digest = pl.struct(pl.all()).hash().sum().alias("digest")
        for file in sound:
            held = dict(store.scan(name, [file]).group_by("attempt").agg(digest).collect().rows())
            if new := [attempt for attempt in held if attempt not in copies]:
                rows = stream(store, name, [file], pl.col("attempt").is_in(new))
                added += write_file(location, name, rows)
            for attempt, rows_digest in held.items():
                copies.setdefault(attempt, set()).add(rows_digest)
        # Copies that differ are parts of the profile, and only one was taken.
        _mark(store, lambda key: len(copies[key]) > 1 if key in copies else incomplete)
    with suppress(FileNotFoundError):
        disk.mv(f"{folder}/_delta_log", f"{folder}/_damaged_log_{time.time_ns()}", recursive=True)
    create_table(location, name, added)
    forget_version(location, name)


def _mark_swept(store: Store) -> None:
    """A lost marker brings back the one before it, whose rows a sweep may have taken."""
    with_rows = {
        attempt
        for name in tables()
        if name != "profiles" and "attempt" in column_types(name)
        for attempt in store.read(name, lambda rows: rows.select("attempt").unique())["attempt"]
    }
    _mark(store, lambda attempt: attempt not in with_rows)


def _settle(store: Store) -> None:
    """Squares the ledger and the warnings with the markers."""
    ever = store.read("profiles", lambda rows: rows.select("profile_id"))["profile_id"]
    unknown = ~pl.col("profile_id").is_in(ever.implode())
    if store.read("files", lambda rows: rows.filter(unknown).head(1)).height:
        delete_rows(store, "files", unknown)
    told = store.read("warnings", lambda rows: rows.filter(code=_LOST["code"]).select("attempt"))
    marked = _live(store).filter(reader_version=_NO_READER).join(told, "attempt", how="anti")
    if marked.height:
        rows = [_LOST | {"attempt": attempt} for attempt in marked["attempt"]]
        store.append("warnings", records("warnings", rows))


def repair(location: Location) -> tuple[list[str], int]:
    """Reads all of the lake. Returns what was damaged, and how many profiles await `redo`."""
    repaired = []
    try:
        version.require_lake(location)
    except DamagedLake:
        repaired.append(version.MARKER_FILE)
        version.write_format(location, version.FIRST_FORMAT)
    logs = Store(location)
    # `profiles` first, since the others are marked there.
    for name in sorted(tables(), key=lambda name: name != "profiles"):
        if not logs.has(name) and not location.filesystem.exists(location.table_uri(name)):
            continue
        store = Store(location)
        try:
            faulty = list(store.faults(name, store.named(name, store.load(name)), whole=True))
        except DamagedLog:
            _rebuild(store, name)
            repaired.append(name)
            continue
        if faulty:
            _drop_files(store, name, faulty)
            repaired.append(name)
    with suppress(FileNotFoundError):
        location.filesystem.rm(f"{location.root}/{version.KEPT_FOLDER}", recursive=True)
    ensure_lake(location)
    store = Store(location)
    if "profiles" in repaired:
        _mark_swept(store)
    _settle(store)
    return repaired, _live(store).filter(reader_version=_NO_READER).height
