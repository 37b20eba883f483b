"""The ways in which Delta, DuckDB, polars and pandera can lose or bend data."""

import json
import re
import shutil
from dataclasses import replace
from datetime import timedelta

import duckdb
import polars as pl
import pyarrow.parquet as pq
import pytest
from deltalake import DeltaTable
from kernellake.pipelines import KernellakeError, Lake
from kernellake.pipelines.base.location import Location
from kernellake.pipelines.lake.duck import parquet_scan
from kernellake.pipelines.lake.query import catalog
from kernellake.pipelines.lake.query.snapshot import Snapshot
from kernellake.pipelines.lake.storage import attempts, checks, create, version
from kernellake.pipelines.lake.storage.rewrite import compact, delete_attempts
from kernellake.pipelines.lake.storage.store import Store
from kernellake.pipelines.lake.storage.writer import records
from kernellake.pipelines.sources.registry import FORMATS
from kernellake.schemas.base import Pairs, Timestamp
from kernellake.schemas.declared import sql_columns
from kernellake.schemas.registry import column_types, tables
from lakes import KERNELS, WHOLE, catalog_value, contents, trace, traces, with_catalog
from support import ROOT, LakeUnderTest
from traces import BASE_NS, TraceBuilder


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    root = tmp_path_factory.mktemp("traps")
    Lake(root / "lake").ingest(traces(root / "drop", 2))
    return with_catalog(root / "lake")


@pytest.fixture
def lake(original, tmp_path):
    return LakeUnderTest(shutil.copytree(original, tmp_path / "lake"))


def warning(attempt):
    return records("warnings", [{"attempt": attempt, "code": "c", "message": "m", "count": 1}])


def test_a_sweep_spares_the_rows_of_a_running_ingest(lake, tmp_path, monkeypatch):
    append = Store.append

    def sweep_before_the_marker(store, name, rows):
        if name == "profiles":
            Lake(lake.path).maintain()
        append(store, name, rows)

    monkeypatch.setattr(Store, "append", sweep_before_the_marker)
    lake.ingest(trace(tmp_path / "new.json", 5))
    assert lake.value("SELECT count(*) FROM kernels") == 3 * KERNELS


def test_an_attempt_that_stalled_is_never_committed(lake, tmp_path, monkeypatch):
    monkeypatch.setattr(attempts, "COMMIT_AGE", timedelta(0))
    assert "stalled" in lake.ingest(trace(tmp_path / "new.json", 5), status=1).err
    assert lake.value("SELECT count(*) FROM profiles") == 2


def test_a_slow_clock_does_not_hide_a_replacement(lake, original, monkeypatch):
    now = attempts.time.time_ns()
    monkeypatch.setattr(attempts.time, "time_ns", lambda: now - 3600 * 10**9)
    lake.ingest(original.parent / "drop", "--force", "--label", "job=later")
    assert lake.column("SELECT job FROM profiles") == ["later"] * 2


def test_a_snapshot_lists_profiles_first(lake, tmp_path):
    with Snapshot(Location.of(lake.path)) as snapshot:
        snapshot.define(["stored.kernels"])
        lake.ingest(trace(tmp_path / "new.json", 5))
        assert snapshot.sql(WHOLE).fetchall() == [(True,)]


def test_an_older_catalog_does_not_replace_a_newer_one(lake, tmp_path, monkeypatch):
    build = catalog._build

    def overtaken(*arguments):
        versions = build(*arguments)
        monkeypatch.undo()
        lake.ingest(trace(tmp_path / "new.json", 5))
        return versions

    monkeypatch.setattr(catalog, "_build", overtaken)
    (lake.path / "catalog.duckdb").unlink()
    (lake.path / "catalog.duckdb.wal").write_bytes(b"left by a client" * 99)
    catalog.refresh_catalog(Store(Location.of(lake.path)))
    assert catalog_value(lake.path, "SELECT count(*) FROM profiles") == 3


def test_a_moved_lake_answers_at_once_and_its_catalog_is_rebuilt(lake, original, tmp_path):
    lake.run("maintain")
    moved = LakeUnderTest(lake.path.rename(tmp_path / "elsewhere"))
    assert contents(moved.path) == contents(original)
    assert "catalog.duckdb is out of date" in moved.run("status").out
    assert "2 already in the lake" in moved.ingest(original.parent / "drop").err
    assert catalog_value(moved.path, "SELECT count(*) FROM kernels") == 2 * KERNELS


@pytest.mark.parametrize("stale", ["append", "delete", "compact"])
@pytest.mark.parametrize("winner", ["delete", "compact"])
def test_a_writer_that_loses_a_race_reloads_and_retries(lake, monkeypatch, stale, winner):
    ours, theirs = Store(Location.of(lake.path)), Store(Location.of(lake.path))
    for attempt in (1, 2, 3):
        ours.append("warnings", warning(attempt))
    change = {
        "append": lambda store, key: store.append("warnings", warning(4)),
        "delete": lambda store, key: delete_attempts(store, "warnings", [key]),
        "compact": lambda store, key: compact(store, "warnings", dry_run=False),
    }
    old = [ours.table("warnings")]
    change[winner](theirs, 1)
    reload = ours.table
    monkeypatch.setattr(ours, "table", lambda name: old.pop() if old else reload(name))
    change[stale](ours, 2)
    wanted = (
        {1, 2, 3} - ({1} if winner == "delete" else set()) - ({2} if stale == "delete" else set())
    )
    stored = theirs.read("warnings", lambda rows: rows.filter(code="c"))["attempt"]
    assert sorted(stored) == sorted(wanted | ({4} if stale == "append" else set()))


def test_only_types_that_delta_keeps_are_stored():
    kept = [pl.Int64, pl.Float64, pl.Boolean, pl.String, Timestamp]
    kept += [pl.List(kind) for kind in kept] + [Pairs]
    for table in tables():
        assert {name: kind for name, kind in column_types(table).items() if kind not in kept} == {}


def test_nanoseconds_and_huge_totals_survive_in_zstd(lake, tmp_path):
    huge = TraceBuilder()
    for start in (5000.123, 6000.0, 7000.0):
        huge.mm(2**21, 2**20, 2**20, start=start)
    lake.ingest(huge.write(tmp_path / "huge.json"), "--label", "job=huge")
    mine = "JOIN profiles USING (profile_id) WHERE job = 'huge'"
    assert lake.value(f"SELECT min(start_ns) FROM kernels {mine}") == BASE_NS + 5_000_123
    assert lake.value(f"SELECT sum(flops) FROM gemms {mine}") == 3 * 2.0**62
    for file in lake.path.glob("tables/kernels/*.parquet"):
        assert pq.read_metadata(file).row_group(0).column(0).compression == "ZSTD"


def test_a_bad_value_refuses_its_own_profile_and_no_other(lake, tmp_path, monkeypatch):
    kineto = FORMATS["kineto"]

    def load(source, options):
        profile = kineto.load(source, options)
        if source.path.name == "006.json.gz":
            profile.tables["ops"] = profile.tables["ops"].with_columns(time_us=float("inf"))
        return profile

    monkeypatch.setitem(FORMATS, "kineto", replace(kineto, load=load))
    drop = traces(tmp_path / "drop", 3, first=5)
    assert "006.json.gz: it fails the lake's checks" in lake.ingest(drop, status=1).err
    assert lake.value("SELECT count(*) FROM profiles") == 4
    assert lake.value(WHOLE)


@pytest.mark.parametrize("bad", [{"count": -1}, {"code": None}, {"extra": 1}, {"count": "x"}])
def test_values_are_checked(bad):
    row = {"attempt": 1, "code": "c", "message": "m", "count": 1}
    with pytest.raises(checks.InvalidRows):
        checks.checked("warnings", [pl.DataFrame([row | bad])])


def test_a_later_format_runs_its_own_steps_once(lake, monkeypatch):
    steps = []
    monkeypatch.setattr(version, "FORMAT_VERSION", version.FORMAT_VERSION + 1)
    monkeypatch.setattr(create, "MIGRATIONS", {0: None, version.FORMAT_VERSION: steps.append})
    for _ in range(2):
        assert lake.run("maintain").status == 0
    assert len(steps) == 1


def test_queries_read_the_models_as_pandera_does():
    with duckdb.connect() as connection:
        read = {name: connection.sql(parquet_scan([], name)).pl().schema for name in sql_columns()}
    for name, model in tables().items():
        stored = pl.DataFrame(schema=column_types(name))
        assert model.validate(stored).columns == list(model.to_schema().columns)
        assert dict(read.pop(name)) == dict(duckdb.from_arrow(stored.to_arrow()).pl().schema), name
    assert read == {}


def test_a_copied_catalog_never_reads_the_original(lake, original, tmp_path):
    for table in ("profiles", "kernels", "problems", "fleet_gemms()", "stored.kernels"):
        with pytest.raises(duckdb.Error, match=r"is a copy of .* `kernellake maintain`"):
            catalog_value(lake.path, f"SELECT count(*) FROM {table}")
    lake.ingest(trace(tmp_path / "new.json", 5))
    (tmp_path / "link").symlink_to(lake.path)
    with duckdb.connect() as client:
        for name, path in (("one", original), ("other", tmp_path / "link")):
            client.execute(f"ATTACH '{path}/catalog.duckdb' AS {name} (READ_ONLY)")
        counts = "SELECT (SELECT count(*) FROM one.profiles), (SELECT count(*) FROM other.profiles)"
        assert client.sql(counts).fetchall() == [(2, 3)]

    reused = "SELECT (SELECT count(*) FROM profiles) AS n WHERE n > 0"
    assert catalog_value(lake.path, reused) == 3

    # Moved, with another lake in its place.
    moved = lake.path.rename(tmp_path / "moved")
    shutil.copytree(moved, lake.path)
    with pytest.raises(duckdb.Error, match="is a copy of"):
        catalog_value(moved, "SELECT count(*) FROM kernels")


def test_a_newer_lake_is_refused_untouched(lake, original):
    (lake.path / "lake.json").write_text(json.dumps({"format_version": 999}))
    before = {path: path.stat().st_mtime_ns for path in lake.path.rglob("*")}
    for command in (["ingest", original.parent / "drop"], ["maintain"], ["query", "profiles"]):
        assert "Upgrade kernellake" in lake.run(*command).err
    with pytest.raises(KernellakeError, match="newer"):
        Lake(lake.path).remove(where="true")
    assert {path: path.stat().st_mtime_ns for path in lake.path.rglob("*")} == before


def test_other_engines_read_the_tables_as_the_docs_say(lake, original):
    lake.ingest(original.parent / "drop", "--force")
    Lake(lake.path).remove(original.parent / "drop" / "000.json.gz")
    page = (ROOT / "docs" / "lake.md").read_text()
    snippet = "".join(re.findall(r"```python\n(.*?)```", page, re.DOTALL))
    names = {}
    exec(snippet.replace('"lake/', f'"{lake.path}/'), names)
    assert names["kernels"].height == KERNELS
    gemms = names["gemms"]["m", "n", "k", "time_us", "flops"].rows()
    assert gemms == [(1024, 512, 256, 11, 2 * 1024 * 512 * 256)] * KERNELS
    assert DeltaTable(lake.path / "tables" / "kernels").count() == 4 * KERNELS
