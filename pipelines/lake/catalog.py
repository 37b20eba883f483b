"""`catalog.duckdb`: a disposable copy of the views, for a stock DuckDB client."""

import json
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import nullcontext, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import xxhash

from ..devices import USER_FILE
from ..errors import StorageError
from ..release import release
from .location import Location
from .store import Store

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

    from .snapshot import Snapshot

CATALOG_FILE = "catalog.duckdb"
# What the catalog was built from, so that a run with nothing new need not build it again.
_STATE_FILE = ".catalog.json"
_TRIES = 5


def _state(location: Location, versions: dict[str, int]) -> dict[str, Any]:
    built = Path(location.root, CATALOG_FILE).stat()
    return {
        "root": xxhash.xxh3_64_hexdigest(location.root.encode()),
        "release": release(),
        "devices": xxhash.xxh3_64_hexdigest(location.read(USER_FILE) or b""),
        "file": [built.st_size, built.st_mtime_ns],
        "tables": versions,
    }


def catalog_is_current(store: Store) -> bool:
    if not store.location.local:
        return True
    try:
        built = json.loads(store.location.read(_STATE_FILE) or b"")
        versions = {name: store.table(name).version() for name in built["tables"]}
        return built == _state(store.location, versions)
    except (ValueError, KeyError, TypeError, FileNotFoundError):
        return False


def _begin(path: Path) -> "tuple[DuckDBPyConnection, list[str]]":
    """Creates the views that are bound late, which needs no table yet. Returns their names too."""
    import duckdb

    from .snapshot import DUCKDB_SETTINGS
    from .views import PRELUDE, views

    path.parent.mkdir(parents=True, exist_ok=True)
    late = [view for view in views().values() if view.arguments is None]
    # The catalog holds little but text, so DuckDB's large blocks would be mostly empty.
    connection = duckdb.connect(path, config=DUCKDB_SETTINGS | {"default_block_size": 16384})
    connection.execute(";".join(["BEGIN", PRELUDE, *(s for v in late for s in v.statements())]))
    return connection, [view.name for view in late]


def _publish(snapshot: "Snapshot", draft: Path) -> None:
    snapshot.relist()
    snapshot.connection.commit()
    # Closing would do the same, but keep quiet about a full disk.
    snapshot.connection.execute("CHECKPOINT")
    snapshot.connection.close()
    catalog = draft.with_name(CATALOG_FILE)
    # A log left by a client that opened the old file for writing would break the new one.
    Path(f"{catalog}.wal").unlink(missing_ok=True)
    draft.replace(catalog)
    state = _state(snapshot.location, snapshot.table_versions)
    snapshot.location.write(_STATE_FILE, json.dumps(state).encode())


class CatalogDraft:
    """The next catalog, built on a thread from entry until `publish`."""

    def __init__(self, location: Location) -> None:
        self._location = location
        self._path = location.draft(CATALOG_FILE)
        self._thread = ThreadPoolExecutor(1)
        self._completing: Future[Snapshot] | None = None

    def __enter__(self) -> Self:
        self._begun = self._thread.submit(_begin, self._path)
        return self

    def __exit__(self, *_: object) -> None:
        self._thread.shutdown()
        for leftover in (self._path, Path(f"{self._path}.wal")):
            with suppress(OSError):
                leftover.unlink()

    def _complete(self) -> "Snapshot":
        from .snapshot import Snapshot
        from .views import views

        connection, defined = self._begun.result()
        snapshot = Snapshot(self._location, connection, defined=defined)
        snapshot.define(views())
        return snapshot

    def complete(self) -> "Future[Snapshot]":
        """Goes on to the views that need the lake's tables, which must exist by now."""
        self._completing = self._completing or self._thread.submit(self._complete)
        return self._completing

    def publish(self, after: Callable[[], None]) -> bool:
        """False if another ingest has committed: this may have replaced its newer catalog."""
        import duckdb

        completing = self.complete()
        after()
        try:
            _publish(snapshot := completing.result(), self._path)
        except duckdb.Error as error:
            root = self._location.root
            raise StorageError(f"{root}: cannot write {CATALOG_FILE}: {error}") from None
        return catalog_is_current(snapshot.store)


def rebuild_catalog(
    store: Store, after: Callable[[], None] = lambda: None, draft: CatalogDraft | None = None
) -> None:
    """`after` makes the last commits, and the views are drafted while it runs."""
    if not store.location.local:
        # A stock client could not read an object store's files, so such a lake has no catalog.
        after()
        return
    for _ in range(_TRIES):
        with nullcontext(draft) if draft else CatalogDraft(store.location) as current:
            if current.publish(after):
                return
        after, draft = lambda: None, None


def refresh_catalog(store: Store) -> None:
    if not catalog_is_current(store):
        rebuild_catalog(store)
