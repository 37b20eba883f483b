"""One consistent state of a lake, as views in DuckDB. Imports neither polars nor pandera."""

import math
import re
from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property
from types import TracebackType
from typing import Any, Self

import duckdb

from ....schemas.declared import sql_columns
from ...base.devices import USER_FILE, DeviceTable, load_devices
from ...base.errors import QueryError, UsageError
from ...base.location import Location
from ..duck import connect, literal, parquet_scan
from ..storage.damage import File
from ..storage.logs import Logs
from ..storage.version import require_lake
from .definitions import Definitions, Given
from .device_sql import DEVICE_TABLES, device_table_sql
from .kept import Kept
from .profile_filter import ProfileFilter
from .statements import names_read
from .views import PRELUDE, create_view, needed, views

# Errors that a damaged file may be behind.
_UNREADABLE = re.compile(r"parquet|thrift|TProtocol|compress|zstd|lz4|corrupt|buffer|decod", re.I)


def stored_tables() -> list[str]:
    return [f"stored.{name}" for name in [*sql_columns(), *sorted(DEVICE_TABLES)]]


def everything() -> list[str]:
    return [*stored_tables(), *views(), *(f"{n}()" for n, v in views().items() if v.has_macro)]


class Snapshot:
    """Builds only the views that a query names, each over the files its tables had when listed."""

    def __init__(
        self,
        location: Location,
        connection: duckdb.DuckDBPyConnection | None = None,
        *,
        only: ProfileFilter | None = None,
        logs: Logs | None = None,
    ) -> None:
        """A `connection` has had the prelude."""
        require_lake(location)
        self.location = location
        self.only = only or ProfileFilter()
        self.table_versions: dict[str, int] = {}
        self._logs = logs or Logs(location)
        self._files: dict[str, list[File]] = {}
        self.connection = connection or connect(location).execute(PRELUDE)
        self._definitions = Definitions(self.connection, self._given)
        if only is not None:
            try:
                self._narrow(only)
            except BaseException as error:
                self.__exit__(None, error, None)
                raise

    def _narrow(self, only: ProfileFilter) -> None:
        """Lists every table now, so that a long series of queries sees one state of the lake."""
        self.define([*stored_tables(), "internal.all_profiles"])
        if only.device is not None:
            only = replace(only, device=self.devices.named(only.device))
        only.require_seen(self.connection)
        try:
            # Views of what has a time of its own, such as allocations, read these.
            for name, moment in (("since", only.since), ("until", only.until)):
                time = f"{literal(moment and str(moment))}::TIMESTAMPTZ"
                self.connection.execute(f"SET VARIABLE only_{name} = {time}")
            # A table, so that the choice is made once.
            self.hold("internal.live_profiles", only.condition())
        except duckdb.ConversionException:
            raise UsageError(
                "since and until must be times such as 2026-03-01 or 2026-03-01T12:00:00Z."
            ) from None

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, kind: type | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        self.connection.close()
        unclassified = type(error) in (duckdb.Error, duckdb.InternalException)
        if unclassified or (
            isinstance(error, duckdb.Error | OSError) and _UNREADABLE.search(str(error))
        ):
            for name, files in self._files.items():
                self._logs.require_sound(name, files)
        if isinstance(error, duckdb.Error):
            raise QueryError(str(error)) from None

    def define(self, names: Iterable[str]) -> None:
        """Creates these tables (`stored.name`), views and macros (`name()`), and all they read."""
        for name in names:
            self._definitions.make(name)

    def hold(self, name: str, condition: str | None = None) -> None:
        """Computes a view now, for many readers. With a condition, they see only those rows."""
        self._definitions.hold(name, condition)

    def sql(self, sql_or_view: str, parameters: Any = None) -> duckdb.DuckDBPyRelation:
        """The result of a query, or of a view given by name."""
        sql = sql_or_view.strip()
        if call := re.fullmatch(r"(\w+)\s*(\(.*\))?;?", sql, re.DOTALL):
            if call[1].lower() in views():
                sql = f"FROM {sql}"
            elif call[2] is None:
                raise QueryError(f"there is no view {sql}. `kernellake views` lists them.")
        read = names_read(self.connection, sql)
        for name in everything() if read is None else needed(sorted(read), stored_tables()):
            self._definitions.make(name, lazily=read is None)
        result = self.connection.sql(sql, params=parameters)
        if result is None:
            raise QueryError("the statement gives no result. Give a SELECT or the name of a view.")
        return result

    def rows(self, sql_or_view: str, parameters: Any = None) -> list[dict[str, Any]]:
        """A small result, as dicts."""
        return self.sql(sql_or_view, parameters).to_arrow_table().to_pylist()

    def has_profiles(self) -> bool:
        """Whether the filters, if there are any, leave a profile."""
        return bool(self.sql("SELECT 1 FROM internal.live_profiles LIMIT 1").fetchall())

    @cached_property
    def devices(self) -> DeviceTable:
        return load_devices(self.location.read(USER_FILE))

    @cached_property
    def kept(self) -> Kept:
        return Kept(self)

    def files(self, table: str) -> list[File]:
        # Markers are listed first: every profile among them then has all its rows.
        for name in ("profiles", table):
            if name not in self._files:
                self.table_versions[name], self._files[name] = self._logs.listing(name)
        return self._files[table]

    def stored(self, qualified: str) -> Given | None:
        """None for a name that is not a stored table's."""
        if (name := qualified.removeprefix("stored.")) == qualified:
            return None
        if name in DEVICE_TABLES:
            return Given(device_table_sql(name, self.devices), 0)
        rows = sum(file.rows for file in self.files(name))
        return Given(create_view(qualified, self.scan(name)), rows)

    def scan(self, table: str) -> str:
        return parquet_scan([file.uri for file in self.files(table)], table)

    def _given(self, name: str) -> Given | None:
        if name == "internal.members":
            return Given(self.kept.members(), math.inf)
        if name in views() and (rows := self.kept.rows_of(views()[name])):
            return Given(create_view(name, rows), math.inf)
        return self.stored(name)
