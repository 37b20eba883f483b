"""The views in `sql/`: what each says of itself, what it reads, and the SQL that creates it.

A file opens with comment lines: the question it answers, then "One row per ...", then any notes.
`-- Example: SQL` gives an example, and `-- Arguments: a, b := NULL` makes it a table macro.
A file named `_name.sql` becomes `internal.name`. A file that passes `$filters` to what it reads
becomes both a view and a macro of since, until, job and device. So does any other public view,
by its `profile_id`, unless it has one row per device.
A line `FROM internal.prefix_*`, with arguments or none, reads all the `_prefix_*.sql` beside it.
`-- Once: why` makes a query compute a small internal view once, and keep it as a table.
`-- Kept: in pieces` promises that the view may be computed for any sets of profiles apart, and
the rows put together: each is of one profile, or a sum that its readers sum again. See `kept.py`.
"""

import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import takewhile
from pathlib import Path

from ..duck import literal

# What must exist before any view does.
PRELUDE = """
CREATE SCHEMA stored;
CREATE SCHEMA internal;
CREATE MACRO internal.quoted(given) AS
    coalesce('''' || replace(CAST(given AS VARCHAR), '''', '''''') || '''', 'NULL');
-- Its first half names a finding within a profile.
CREATE MACRO internal.finding_id(rule, subject, job, device, source) AS
    left(md5(concat_ws(chr(0), rule, subject)), 8)
    || left(md5(concat_ws(chr(0), job, device, source)), 8)
"""
_FOLDER = Path(__file__).parents[3] / "sql"
FILTERS = ("since", "until", "job", "device")
PARAMETERS = ", ".join(f"p_{name}" for name in FILTERS)
_READS = re.compile(r"\b(?:FROM|JOIN)\s+((?:internal\.|stored\.)?\w+)(\(?)")
_STEPS = re.compile(r"\b(\w+) AS (?:NOT )?(?:MATERIALIZED )?\(")
_FILTERED_CALL = re.compile(r"(?:internal\.)?(\w+)\(\$filters\)")
_COMMENT = re.compile(r"('[^']*')|--.*")
_FAMILY = re.compile(r"FROM internal\.(\w+)\*(.*)$", re.MULTILINE)
_PARAMETER = re.compile(rf"\bp_({'|'.join(FILTERS)})\b")
_MEANING = re.compile(r"(\w+)\"?,? +-- (.+)$", re.MULTILINE)
_OF_MATCHING = (
    f" WHERE coalesce({PARAMETERS}) IS NULL"
    " OR profile_id IN (FROM internal.matching_profiles($filters))"
)


def as_text(sql: str, prefix: str = "p_") -> str:
    """An expression that gives this SQL, with each of the filters as a quoted value.

    DuckDB binds any other body of a macro at once, which is slow, and rejects it if a parameter
    shares its name with a column below, as `job` does.
    """
    # Without comments, in which a value with a line break would become SQL.
    pieces = _PARAMETER.split(_COMMENT.sub(r"\1", sql))
    pieces[::2] = map(literal, pieces[::2])
    pieces[1::2] = (f"internal.quoted({prefix}{name})" for name in pieces[1::2])
    return f"concat({', '.join(pieces)})"


@dataclass(frozen=True)
class View:
    name: str
    subject: str
    question: str
    grain: str
    notes: str
    example: str | None
    arguments: str | None
    once: bool
    in_pieces: bool
    body: str

    @property
    def public(self) -> bool:
        return not self.name.startswith("internal.")

    @property
    def call(self) -> str:
        return self.name if self.arguments is None else f"{self.name}(...)"

    @property
    def filtered(self) -> bool:
        return "$filters" in self.body or "p_since" in self.body

    @property
    def per_profile(self) -> bool:
        """Whether each row is of one profile, so that filters can be put on the result."""
        of_fleet = self.filtered or re.match("One row per (kind of )?device", self.grain)
        return self.public and self.arguments is None and not of_fleet

    @property
    def has_macro(self) -> bool:
        return self.filtered or self.per_profile

    @property
    def whole(self) -> bool:
        """Whether `maintain` keeps its result, which holds until the lake changes."""
        return not self.in_pieces and (self.once or (self.public and self.filtered))

    @cached_property
    def reads(self) -> list[str]:
        """Views, and tables as `stored.name`, in order of appearance."""
        return list(dict.fromkeys(name.removesuffix("()") for name in self.needs(called=False)))

    def needs(self, called: bool) -> list[str]:
        """What must exist before its macro does, or else before it does itself."""
        if called and self.per_profile:
            return [self.name, "internal.matching_profiles()"]
        return _needs(self.name, self.body if called else self.unfiltered)

    @cached_property
    def unfiltered(self) -> str:
        return _PARAMETER.sub("NULL", self.body.replace("($filters)", "")) + "\n"

    @property
    def own_meanings(self) -> dict[str, str]:
        """From the comments that follow columns."""
        return dict(_MEANING.findall(self.body))

    def statement(self, as_table: bool) -> str:
        if self.arguments is not None:
            return f"CREATE MACRO {self.name}({self.arguments}) AS TABLE {self.unfiltered}"
        if as_table:
            return f"CREATE TABLE {self.name} AS {self.unfiltered}"
        return create_view(self.name, self.unfiltered)

    @property
    def called(self) -> str:
        """The SQL of its macro, which has `$filters` and the parameters to fill."""
        return f"FROM {self.name}{_OF_MATCHING}" if self.per_profile else self.body + "\n"

    def macros(self) -> str:
        inner = f"internal.filtered_{self.name.removeprefix('internal.')}"
        text = as_text(_FILTERED_CALL.sub(rf"internal.filtered_\1({PARAMETERS})", self.called))
        created = f"CREATE MACRO {inner}({PARAMETERS}) AS TABLE FROM query({text});"
        return created + self.macro(as_text(f"FROM {inner}({PARAMETERS})", "")) * self.public

    def macro(self, text: str) -> str:
        defaults = ", ".join(f"{name} := NULL" for name in FILTERS)
        return f"CREATE MACRO {self.name}({defaults}) AS TABLE FROM query({text})"


def create_view(name: str, sql: str) -> str:
    """Binding a view binds all below it, so that is put off until a query needs it."""
    return f"CREATE OR REPLACE VIEW {name} WITH (DEFER_BINDING) AS {sql}"


def needed(names: Iterable[str], tables: Collection[str]) -> list[str]:
    """Of the names in a query, where a call ends in `()`, what has to be created."""
    found = []
    for name in names:
        if view := views().get(name.removesuffix("()")):
            found.append(name if view.has_macro else view.name)
        elif name in tables:
            found.append(name)
    return found


@cache
def _needs(view: str, sql: str) -> list[str]:
    sql = re.sub(r"--.*", "", sql)
    own = {view, *_STEPS.findall(sql)}
    names = {n + "()" * len(call): 0 for n, call in _READS.findall(sql) if n not in own}
    return needed(names, [name for name in names if name.startswith("stored.")])


def _union(folder: Path, prefix: str, call: str) -> str:
    names = sorted(path.stem[1:] for path in folder.glob(f"_{prefix}*.sql"))
    return "\nUNION ALL BY NAME ".join(f"FROM internal.{name}{call}" for name in names)


def _parse(path: Path) -> View:
    text = _FAMILY.sub(lambda line: _union(path.parent, *line.groups()), path.read_text("utf-8"))
    lines = text.splitlines()
    header = [line[2:].strip() for line in takewhile(lambda line: line.startswith("--"), lines)]
    prose, *tagged = re.split(r"(?m)^(Arguments|Example|Once|Kept):", "\n".join(header[2:]))
    tags = {
        tag: " ".join(text.split()) for tag, text in zip(tagged[::2], tagged[1::2], strict=True)
    }
    return View(
        name=re.sub(r"^_", "internal.", path.stem),
        subject=path.parent.name,
        question=header[0],
        grain=header[1],
        notes=" ".join(prose.split()),
        example=tags.get("Example"),
        arguments=tags.get("Arguments"),
        once="Once" in tags,
        in_pieces="Kept" in tags,
        body="\n".join(lines[len(header) :]).strip(),
    )


@cache
def views() -> dict[str, View]:
    return {view.name: view for view in map(_parse, sorted(_FOLDER.glob("*/*.sql")))}


def with_dependencies(names: Iterable[str]) -> list[str]:
    """These views and tables, each after all that it reads."""
    ordered: list[str] = []
    seen: set[str] = set()

    def visit(name: str) -> None:
        if name not in seen:
            seen.add(name)
            for read in views()[name].reads if name in views() else ():
                visit(read)
            ordered.append(name)

    for name in names:
        visit(name)
    return ordered
