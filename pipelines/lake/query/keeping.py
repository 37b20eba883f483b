"""Writes the results that `kept.py` reads: only those that are missing or stale."""

import json
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import duckdb

from ...base import s3
from ...base.location import Location
from ..duck import literal, parquet_scan
from ..storage.damage import checksum
from ..storage.version import KEPT_FOLDER
from .kept import INDEX_FILE, INPUTS, MEMBERS
from .snapshot import Snapshot, stored_tables
from .views import create_view, views

# In rows of `kernel_rollups`. A smaller lake is as quickly computed, and has nothing kept.
LEAST_ROWS = 100_000
# The same for a piece. It bounds the memory, and what a change to one profile makes stale.
PIECE_ROWS = 800_000
# DuckDB plans on one core, so one piece runs while another is planned.
_AT_ONCE = 2
# Too large to hold for a whole lake, but not for a piece.
_READ_BY_MOST = ("internal.op_work", "internal.gemm_rollups")
_OTHERS_WRITING_S = 3600


def _whole_views(names: list[str], seen: set[str]) -> Iterator[str]:
    """Each after those that it reads. What only a piece reads is left out."""
    for name in names:
        if name not in seen and (view := views().get(name)) and not view.in_pieces:
            seen.add(name)
            yield from _whole_views(view.reads, seen)
            if view.whole:
                yield name


class _Keeper:
    def __init__(self, snapshot: Snapshot) -> None:
        self._snapshot, self._kept, self._run = snapshot, snapshot.kept, snapshot.connection.execute
        self.wanted = {MEMBERS}

    def _write(self, connection: duckdb.DuckDBPyConnection, key: str, name: str, rows: str) -> str:
        location, run = self._snapshot.location, connection.execute
        with tempfile.TemporaryDirectory() as folder:
            draft = Path(folder, "draft")
            run(f"COPY ({rows}) TO {literal(str(draft))} (FORMAT parquet, COMPRESSION lz4)")
            file = f"{int(time.time())}-{name.removeprefix('internal.')}{checksum(draft)}"
            location.write(f"{KEPT_FOLDER}/{file}", draft.read_bytes())
            self._kept.index[key] = file, draft.stat().st_size
        return f"{location.root}/{KEPT_FOLDER}/{file}"

    def _cut(self, stale: set[int], size: int) -> None:
        """Puts the profiles of these pieces, and those in none, into new ones. Teams stay whole."""
        self._snapshot.define(INPUTS)
        self._run(f"""
            DELETE FROM internal.members WHERE piece IN (SELECT unnest({list(stale)}::BIGINT[]));
            INSERT INTO internal.members
            SELECT attempt, (SELECT coalesce(max(piece), 0) + 1 FROM internal.members)
                + (rank() OVER (ORDER BY coalesce(team, attempt)) - 1) // {size}
            FROM internal.all_profiles
            ANTI JOIN internal.members USING (attempt)
            LEFT JOIN internal.teams USING (attempt)""")
        self._kept.states.cache_clear()
        members = "FROM internal.members ORDER BY attempt"
        self._write(self._snapshot.connection, MEMBERS, MEMBERS, members)

    def _keep_piece(self, piece: int, keys: dict[str, str]) -> None:
        chosen = f"SELECT attempt FROM internal.members WHERE piece = {piece}"
        database, definitions = self._kept.compute(chosen)
        with definitions.connection as connection:
            for name in _READ_BY_MOST:
                definitions.hold(name)
            for name, key in keys.items():
                definitions.make(name)
                self._write(connection, key, name, f"FROM {name}")
            connection.execute(f"USE memory; DETACH {database}")

    def pieces(self, rows: int) -> None:
        kept, names = self._kept, [view.name for view in views().values() if view.in_pieces]
        self._snapshot.define([INPUTS[0]])
        ((profiles,),) = self._run(f"SELECT count(*) FROM {INPUTS[0]}").fetchall()
        size = max(1, PIECE_ROWS * profiles // rows)
        keys = {name: kept.piece_keys(name) for name in names}
        files = kept.sound([key for own in keys.values() for key in own.values()])
        sizes = dict(
            self._run("SELECT piece, count(*) FROM internal.members GROUP BY 1").fetchall()
        )
        good = {p for p in sizes if all(own.get(p) in files for own in keys.values())}
        if good != sizes.keys() or sum(sizes.values()) != profiles:
            # Or each day would leave a small piece.
            good = {piece for piece in good if 2 * sizes[piece] >= size}
            self._cut(sizes.keys() - good, size)
            keys = {name: kept.piece_keys(name) for name in names}
            # Now, so that the threads list no table themselves.
            self._snapshot.define(stored_tables())
        missing = {
            piece: lacking
            for piece in sorted(keys[names[0]].keys() - good)
            if (lacking := {n: keys[n][piece] for n in names if keys[n][piece] not in files})
        }
        with ThreadPoolExecutor(_AT_ONCE) as threads:
            list(threads.map(self._keep_piece, missing, missing.values()))
        self.wanted.update(key for own in keys.values() for key in own.values())

    def wholes(self) -> None:
        for name in _whole_views([name for name, view in views().items() if view.public], set()):
            self.wanted.add(key := self._kept.whole_key(name))
            if not self._kept.sound([key]):
                self._snapshot.define([name])
                file = self._write(self._snapshot.connection, key, name, f"FROM {name}")
                if views()[name].public:
                    self._run(create_view(name, parquet_scan([file])))


def _delete_others(location: Location, named: set[str]) -> None:
    with s3.as_os_errors():
        for path in location.filesystem.ls(f"{location.root}/{KEPT_FOLDER}", detail=False):
            written = (name := path.rpartition("/")[2]).partition("-")[0]
            old = written.isdigit() and int(written) < time.time() - _OTHERS_WRITING_S
            if old and name not in named:
                location.filesystem.rm_file(path)


def keep_views(location: Location) -> None:
    with Snapshot(location) as snapshot:
        before, rows = (
            dict(snapshot.kept.index),
            sum(f.rows for f in snapshot.files("kernel_rollups")),
        )
        if rows < LEAST_ROWS and not before:
            return
        if location.local:
            Path(location.root, KEPT_FOLDER).mkdir(exist_ok=True)
        keeper = _Keeper(snapshot)
        keeper.pieces(max(1, rows))
        keeper.wholes()
        index = {key: file for key, file in snapshot.kept.index.items() if key in keeper.wanted}
    if index != before:
        location.write(INDEX_FILE, json.dumps(index).encode())
    # A running query may still read those of the last index.
    _delete_others(location, {name for name, _ in [*index.values(), *before.values()]})
