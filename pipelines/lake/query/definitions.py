"""Creates views in one database as they are needed, each after all that it reads."""

from collections.abc import Callable
from typing import NamedTuple

import duckdb

from .views import View, views

# DuckDB plans a view anew wherever it is read. Over tables of fewer rows than this, that takes
# longer than to compute it once, whole.
FEW_ROWS = 50_000


class Given(NamedTuple):
    """What is not computed here: a stored table, or a view that is kept."""

    statement: str
    rows: float


class Definitions:
    def __init__(
        self, connection: duckdb.DuckDBPyConnection, given: Callable[[str], Given | None]
    ) -> None:
        self.connection, self._given = connection, given
        # Of each name that is made, the rows of the largest table below it.
        self.rows: dict[str, float] = {}
        self._tables: set[str] = set()

    def make(self, name: str, lazily: bool = False) -> None:
        """A table as `stored.name`, a view as `name`, or its macro of the filters as `name()`."""
        if name in self.rows:
            return
        if given := self._given(name):
            self.connection.execute(given.statement)
            self.rows[name] = given.rows
            return
        view, called = views()[name.removesuffix("()")], name.endswith("()")
        for needed in (needs := view.needs(called)):
            self.make(needed, lazily)
        rows = max((self.rows[needed] for needed in needs), default=0)
        few = rows < FEW_ROWS and not lazily
        self.connection.execute(self._macros(view) if called else self._statement(view, few))
        self.rows[name] = rows

    def _is_table(self, view: View, few: bool) -> bool:
        return view.arguments is None and not view.public and (few or view.once)

    def _macros(self, view: View) -> str:
        return view.macros()

    def _statement(self, view: View, few: bool) -> str:
        if as_table := self._is_table(view, few):
            self._tables.add(view.name)
        return view.statement(as_table)

    def hold(self, name: str, condition: str | None = None) -> None:
        """Puts a table of its rows, or of those that meet the condition, in a view's place."""
        self.make(name)
        if name in self._tables and not condition:
            return
        schema, _, own = name.rpartition(".")
        draft = f"{schema or 'main'}.held"
        self.connection.execute(f"""
            CREATE TABLE {draft} AS FROM {name} WHERE {condition or "true"};
            DROP {"TABLE" if name in self._tables else "VIEW"} {name};
            ALTER TABLE {draft} RENAME TO {own}""")
        self._tables.add(name)
