"""The results of views that `maintain` has kept, topped up with what is newer or has changed.

A file is found by a hash of all that it was computed from, so a stale one is never found.
A view that is kept *whole* depends on the files of the tables that it reads. One that is kept *in
pieces* has a file for each few thousand profiles, which depends on their rows in `INPUTS`.
"""

import json
from collections.abc import Collection, Iterable
from functools import cache, cached_property
from itertools import count
from typing import Protocol

import duckdb
import xxhash

from ....schemas.declared import sql_columns
from ...base.devices import DeviceTable
from ...base.location import Location
from ...base.release import release
from ..duck import parquet_scan
from ..storage import damage
from ..storage.version import KEPT_FOLDER
from .definitions import Definitions, Given
from .profile_filter import ProfileFilter
from .views import PRELUDE, View, create_view, views, with_dependencies

INDEX_FILE = f"{KEPT_FOLDER}/index.json"
# The key of the file that says which piece each profile is in.
MEMBERS = "members"
# All that can change about a profile. These are worked out over the whole lake, never in a piece.
INPUTS = (
    "internal.all_profiles", "internal.profile_loans", "internal.inferred_shapes", "internal.teams"
)  # fmt: skip


def _hash(*parts: object) -> str:
    return xxhash.xxh3_128_hexdigest(ascii(parts).encode())


@cache
def _below(name: str) -> list[str]:
    return with_dependencies([name])


class _Snapshot(Protocol):
    location: Location
    only: ProfileFilter
    connection: duckdb.DuckDBPyConnection

    @cached_property
    def devices(self) -> DeviceTable: ...
    def define(self, names: Iterable[str]) -> None: ...
    def files(self, table: str) -> list[damage.File]: ...
    def stored(self, qualified: str) -> Given | None: ...


class _Piece(Definitions):
    def _is_table(self, view: View, few: bool) -> bool:
        return view.in_pieces or super()._is_table(view, few)


class Kept:
    def __init__(self, snapshot: _Snapshot) -> None:
        self._snapshot, self._connection = snapshot, snapshot.connection
        try:
            listed = json.loads(snapshot.location.read(INDEX_FILE) or b"{}")
            self.index = {key: (str(name), int(size)) for key, (name, size) in listed.items()}
        except (ValueError, TypeError, AttributeError):
            self.index = {}
        self.states = cache(self._states)
        self._top_up, self._numbers = cache(self._rest), count()

    def _program(self, name: str) -> str:
        sql = [views()[below].body for below in _below(name) if below in views()]
        return _hash(
            release(), duckdb.__version__, name, sql, sql_columns(), self._snapshot.devices
        )

    @cached_property
    def _models(self) -> object:
        self._snapshot.define(["stored.costs"])
        keys = self._connection.execute("SELECT DISTINCT models_key FROM stored.costs").fetchall()
        # There are several only in the middle of a recost.
        return keys if len(keys) < 2 else [file.name for file in self._snapshot.files("costs")]

    def sound(self, keys: Collection[str]) -> dict[str, str]:
        """The URIs of those of the files that are as they were written."""
        location = self._snapshot.location
        folder = f"{location.root}/{KEPT_FOLDER}"
        named = {key: self.index[key] for key in keys if key in self.index}
        sizes = location.sizes(folder, [name for name, _ in named.values()])
        uris = {key: f"{folder}/{n}" for key, (n, size) in named.items() if sizes.get(n) == size}
        return {k: u for k, u in uris.items() if not location.local or damage.is_sound(location, u)}

    def whole_key(self, name: str) -> str:
        tables = [table for table in sql_columns() if f"stored.{table}" in _below(name)]
        files = [file.name for table in tables for file in self._snapshot.files(table)]
        return _hash(self._program(name), files)

    def members(self) -> str:
        files = list(self.sound([MEMBERS]).values())
        rows = f"AS {parquet_scan(files)}" if files else "(attempt BIGINT, piece BIGINT)"
        return f"CREATE TABLE internal.members {rows}"

    def _states(self, source: str) -> dict[int, int]:
        self._snapshot.define([source, "internal.members"])
        rows = f"{source} AS row JOIN internal.members USING (attempt)"
        sums = f"SELECT piece, sum(hash(row)) FROM {rows} GROUP BY piece"
        return dict(self._connection.execute(sums).fetchall())

    def piece_keys(self, name: str) -> dict[int, str]:
        states = [self.states(source) for source in INPUTS if source in _below(name)]
        program = self._program(name), self._models
        return {
            piece: _hash(program, own, [s.get(piece) for s in states])
            for piece, own in self.states(INPUTS[0]).items()
        }

    def compute(self, profiles: str) -> tuple[str, Definitions]:
        """A database that holds only the profiles whose attempts this query gives, and its name."""
        # A cursor, since pieces are computed on several threads.
        name, run = f"piece_{next(self._numbers)}", self._connection.cursor().execute
        run(f"ATTACH ':memory:' AS {name}; CREATE TABLE {name}.main.attempts AS {profiles}")
        bounds = f"SELECT min(#1), max(#1), count(*) / (SELECT count(*) FROM {INPUTS[0]})"
        ((first, last, share),) = run(f"{bounds} FROM {name}.main.attempts").fetchall()
        connection = self._connection.cursor()
        connection.execute(f"USE {name}; SET TimeZone = 'UTC'; {PRELUDE}")
        only = f"attempt BETWEEN {first} AND {last} AND attempt IN (FROM {name}.main.attempts)"

        def given(source: str) -> Given | None:
            table = source.removeprefix("stored.")
            if source in INPUTS:
                self._snapshot.define([source])
                run(f"CREATE TABLE {name}.{source} AS FROM {source} WHERE {only} ORDER BY attempt")
                return Given("SELECT 1", 0)
            if "attempt" not in sql_columns().get(table, ()) or table == source:
                return self._snapshot.stored(source)
            files = self._snapshot.files(table)
            scan = parquet_scan([f.uri for f in files if f.may_hold(first, last)], table)
            rows = share * sum(file.rows for file in files)
            return Given(create_view(source, f"{scan} WHERE {only}"), rows)

        return name, _Piece(connection, given)

    def _rest(self, profiles: str, pieces: tuple[int, ...]) -> tuple[str, Definitions] | None:
        kept = f"(FROM internal.members WHERE piece IN (SELECT unnest({list(pieces)}::BIGINT[])))"
        rest = f"SELECT attempt FROM {profiles} ANTI JOIN {kept} USING (attempt)"
        return (
            self.compute(rest) if self._connection.execute(rest + " LIMIT 1").fetchall() else None
        )

    def _from_pieces(self, name: str, narrowed: bool) -> str | None:
        keys = self.piece_keys(name)
        if not self.index.keys() & keys.values():
            return None
        profiles = "internal.live_profiles" if narrowed else INPUTS[0]
        if narrowed:
            cut = (
                f"SELECT DISTINCT piece FROM internal.members ANTI JOIN {profiles} USING (attempt)"
            )
            for (piece,) in self._connection.execute(cut).fetchall():
                keys.pop(piece, None)
        files = self.sound(keys.values())
        pieces = tuple(sorted(piece for piece, key in keys.items() if key in files))
        parts = [parquet_scan([files[keys[piece]] for piece in pieces])] if pieces else []
        if top_up := self._top_up(profiles, pieces):
            top_up[1].make(name)
            parts.append(f"FROM {top_up[0]}.{name}")
        return " UNION ALL ".join(parts) or None

    def rows_of(self, view: View) -> str | None:
        """SQL that gives the same rows as the view does, if any of them are kept."""
        if not self.index or not (view.in_pieces or view.whole):
            return None
        filtered = bool(self._snapshot.only.given())
        narrowed = filtered and "internal.live_profiles" in _below(view.name)
        if view.in_pieces:
            return self._from_pieces(view.name, narrowed)
        files = [] if narrowed else list(self.sound([self.whole_key(view.name)]).values())
        return parquet_scan(files) if files else None
