"""The views as the catalog has them: no tables, and nothing that is kept, which it would outlive.

DuckDB plans a view anew wherever it is read, and a large plan takes it minutes. So each view here
is one query, with all that it reads as its steps. A step's SQL is held once, as a macro's text,
which DuckDB parses only when a client reads the view.
"""

import re
from pathlib import Path

import xxhash

from ..duck import literal
from .definitions import Definitions, Given
from .device_sql import DEVICE_TABLES
from .snapshot import Snapshot
from .views import FILTERS, PARAMETERS, View, as_text, create_view

_READ = re.compile(r"\b(FROM|JOIN) ([\w.]+)(\(\$filters\))?(?![\w.(])( AS\b)?")
_IF_AT_HOME = " WHERE (FROM internal.at_home)"


def at_home(catalog: Path) -> str:
    """DuckDB takes only fixed paths, so a copy cannot read its own files. It must then read none.

    A client may have attached several catalogs, and the schema tells which are this lake's.
    A cast fails, since with `error` DuckDB would refuse aliases of subqueries on any view.
    """
    schema = f"lake_{xxhash.xxh3_64_hexdigest(bytes(catalog))}"
    elsewhere = (
        f"This is a copy of {catalog}, and would read that lake's files. Rebuild it: "
        "run `kernellake maintain` on the lake that it lies in."
    )
    return f"""
        CREATE SCHEMA {schema};
        CREATE VIEW internal.at_home AS
        SELECT if(bool_and(path = {literal(str(catalog))}), 'true', {literal(elsewhere)})::BOOLEAN
        FROM duckdb_databases() JOIN duckdb_schemas() USING (database_name)
        WHERE schema_name = '{schema}'"""


def _step(name: str) -> str:
    return "step_" + name.replace(".", "_").replace("()", "_filtered")


def _text(name: str, filters: str) -> str:
    return f"internal.{_step(name)}({filters * name.endswith('()')})"


class CatalogViews(Definitions):
    def __init__(self, snapshot: Snapshot) -> None:
        super().__init__(snapshot.connection, self._stored)
        self._snapshot = snapshot
        # For each name that is a step, all the steps that it takes, in order.
        self._steps: dict[str, list[str]] = {}

    def _add_step(self, name: str, sql: str, needs: list[str], once: bool) -> str:
        def of_step(read: re.Match[str]) -> str:
            clause, view, filters, alias = read.groups()
            if (needed := view + "()" * bool(filters)) not in needs or needed not in self._steps:
                return read[0]
            return f"{clause} {_step(needed)}{alias or ' AS ' + view.rpartition('.')[2]}"

        below = (step for needed in needs for step in self._steps.get(needed, ()))
        self._steps[name] = [*dict.fromkeys(below), name]
        step = f"{_step(name)} AS {'NOT ' * (not once)}MATERIALIZED ({sql})"
        # A table's step is left alone, since its paths may look like anything.
        text = as_text(_READ.sub(of_step, step)) if needs else literal(step)
        return f"CREATE OR REPLACE MACRO {_text(name, PARAMETERS)} AS {text};"

    def _query(self, name: str, ending: str = "") -> str:
        steps = ", ".join(_text(step, ", ".join(FILTERS)) for step in self._steps[name])
        return f"'WITH ' || concat_ws(',', {steps}) || ' FROM {_step(name)}{ending}'"

    def _stored(self, name: str) -> Given | None:
        given, table = self._snapshot.stored(name), name.removeprefix("stored.")
        if given is None or table in DEVICE_TABLES:
            return given
        # Whatever reads the lake's rows reads its profiles, so among steps one check will do.
        scan = self._snapshot.scan(table) + _IF_AT_HOME * (table == "profiles")
        step = self._add_step(name, scan, [], once=False)
        view = create_view(name, f"FROM query({self._query(name, _IF_AT_HOME)})")
        return Given(step + view, given.rows)

    def _statement(self, view: View, few: bool) -> str:
        if view.arguments is not None:
            return view.statement(as_table=False)
        once = self._is_table(view, few) or (view.filtered and not view.public)
        step = self._add_step(view.name, view.unfiltered, view.needs(called=False), once)
        return step + create_view(view.name, f"FROM query({self._query(view.name)})")

    def _macros(self, view: View) -> str:
        name = f"{view.name}()"
        step = self._add_step(name, view.called, view.needs(called=True), once=not view.public)
        return step + view.macro(self._query(name)) * view.public
