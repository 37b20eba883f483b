"""`catalog.duckdb`: a disposable copy of the views, for a stock DuckDB client."""

import json
import os
from contextlib import suppress
from pathlib import Path
from typing import Any

import duckdb
import xxhash

from ....schemas.declared import sql_columns
from ...base.devices import USER_FILE
from ...base.errors import StorageError
from ...base.files import replacing
from ...base.location import Location
from ...base.release import release
from ..duck import connect
from ..storage.logs import Logs
from ..storage.version import STATE_FILE
from .catalog_views import CatalogViews, at_home
from .definitions import FEW_ROWS
from .snapshot import Snapshot, everything
from .views import PRELUDE, views

CATALOG_FILE = "catalog.duckdb"
_TRIES = 5


def _plan(logs: Logs) -> tuple[str, dict[str, int]]:
    """A hash of all that the catalog is built from but the tables' files, and their versions."""
    location, listings = logs.location, {name: logs.listing(name) for name in sql_columns()}
    # Views over a large table are planned otherwise.
    large = [sum(file.rows for file in files) >= FEW_ROWS for _, files in listings.values()]
    inputs = (location.root, release(), views(), sql_columns(), location.read(USER_FILE), large)
    versions = {name: version for name, (version, _) in listings.items()}
    return xxhash.xxh3_64_hexdigest(ascii(inputs).encode()), versions


def _stamp(file: os.stat_result, plan: str) -> list[object]:
    return [plan, file.st_size, file.st_mtime_ns]


def _recorded(location: Location) -> dict[str, Any]:
    try:
        return dict(json.loads(location.read(STATE_FILE) or b""))
    except (ValueError, TypeError):
        return {}


def _is_current(location: Location, plan: str, versions: dict[str, int]) -> bool:
    state: dict[str, Any] = {"tables": versions}
    try:
        if location.local:
            state["catalog"] = _stamp(Path(location.root, CATALOG_FILE).stat(), plan)
    except FileNotFoundError:
        return False
    return state == _recorded(location)


def catalog_is_current(logs: Logs) -> bool:
    return _is_current(logs.location, *_plan(logs))


def _build(logs: Logs, draft: Path) -> dict[str, int]:
    """In a copy of the old one, only the tables' files are new. Returns the tables' versions."""
    location, is_copy = logs.location, draft.exists()
    # The catalog holds little but text, so DuckDB's large blocks would be mostly empty.
    with connect(location, str(draft), default_block_size=16384) as connection:
        snapshot = Snapshot(location, connection.begin(), logs=logs)
        if is_copy:
            names = [f"stored.{table}" for table in sql_columns()]
        else:
            connection.execute(f"{PRELUDE}; {at_home(Path(location.root, CATALOG_FILE))}")
            # With all that these read. The rest serves only commands.
            names = [name for name in everything() if not name.startswith("internal.")]
        definitions = CatalogViews(snapshot)
        for name in names:
            definitions.make(name)
        connection.commit()
        # Closing would do the same, but keep quiet about a full disk.
        connection.execute("CHECKPOINT")
    return snapshot.table_versions


def _replace_catalog(logs: Logs, plan: str) -> dict[str, Any]:
    location = logs.location
    catalog = Path(location.root, CATALOG_FILE)
    try:
        with replacing(catalog) as draft:
            with suppress(FileNotFoundError, PermissionError), catalog.open("rb") as old:
                if _stamp(os.fstat(old.fileno()), plan) == _recorded(location).get("catalog"):
                    draft.write_bytes(old.read())
            state = {"tables": _build(logs, draft), "catalog": _stamp(draft.stat(), plan)}
            # A log left by a client that opened the old file for writing would break the new one.
            Path(f"{catalog}.wal").unlink(missing_ok=True)
    except (duckdb.Error, OSError) as error:
        raise StorageError(f"{location.root}: cannot write {CATALOG_FILE}: {error}") from None
    return state


def refresh_catalog(logs: Logs) -> None:
    """Looks again afterwards, since this may have replaced the newer catalog of another ingest."""
    location = logs.location
    for _ in range(_TRIES):
        plan, versions = _plan(logs)
        if _is_current(location, plan, versions):
            return
        # A stock client could not read an object store's files, so such a lake has no catalog.
        state = _replace_catalog(logs, plan) if location.local else {"tables": versions}
        location.write(STATE_FILE, json.dumps(state).encode())
