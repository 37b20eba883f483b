import json
import math
import shutil

import polars as pl
import pytest
from deltalake import DeltaTable
from fixtures.answers import summed
from kernellake.pipelines import Lake
from kernellake.pipelines.base.location import Location
from kernellake.pipelines.lake.query.snapshot import Snapshot
from kernellake.pipelines.lake.query.views import views
from kernellake.pipelines.lake.storage.version import (
    FIRST_FORMAT,
    FORMAT_VERSION,
    read_format,
)
from kernellake.schemas.registry import column_types, tables
from lakes import KERNELS, catalog_value, run_patched, trace
from make_fixture_lake import FACTS, FIXTURES, facts
from support import LakeUnderTest

MODELS = {name: dict(column_types(name)) for name in tables()}
# Views, or their columns, whose released figures were wrong or to which later rules add rows.
CORRECTED = set()
# Ends the process as `kill -9` does, after some calls of a step of the upgrade.
KILL_AFTER = """
import itertools, os
from kernellake.pipelines.lake.storage import create
real, calls = create.{step}, itertools.count(1)
def deadly(*arguments):
    real(*arguments)
    if next(calls) == {calls}:
        os.kill(os.getpid(), 9)
create.{step} = deadly
"""


def copy_of(version, folder):
    lake = LakeUnderTest(shutil.copytree(FIXTURES / f"lake-v{version}", folder / "lake"))
    return lake, json.loads((FIXTURES / f"lake-v{version}.json").read_text())


def stamps(lake):
    return {path: path.stat().st_mtime_ns for path in [lake.path, *lake.path.rglob("*")]}


def stored_columns(lake):
    folders = (lake / "tables").iterdir()
    return {f.name: dict(pl.Schema(DeltaTable(f).schema().to_arrow())) for f in folders}


def every_view(lake):
    with Snapshot(Location.of(lake.path)) as snapshot:
        return {
            view.name: len(snapshot.rows(view.name))
            for view in views().values()
            if view.public and view.arguments is None
        }


def test_the_first_format_answers_as_it_lies_and_nothing_is_written(tmp_path):
    lake, recorded = copy_of(1, tmp_path)
    for path in stamps(lake):
        path.chmod(0o555 if path.is_dir() else 0o444)
    before = stamps(lake)
    assert facts(lake.path) == recorded
    profiles = len(recorded["profiles"])
    assert f"{profiles} profiles, 0 refused" in lake.run("status").out
    assert Lake(lake.path).export(tmp_path / "out")["profiles"] == profiles
    assert lake.run("report", "--output", tmp_path / "report.html").status == 0
    assert "Gemm" in lake.run("tune", "--format", "tunableop").out
    expired = Lake(lake.path).maintain(keep_calls="0", dry_run=True).expired_rows
    assert expired["kernels"] == lake.value("SELECT count(*) FROM stored.kernels")
    assert stamps(lake) == before


@pytest.mark.parametrize("maintained", [False, True])
def test_the_first_format_gives_the_figures_that_its_release_gave(tmp_path, maintained):
    lake, _ = copy_of(1, tmp_path)
    if maintained:
        assert lake.run("maintain").status == 0
    released, differences = json.loads((FIXTURES / "lake-v1-answers.json").read_text()), {}
    with Snapshot(Location.of(lake.path)) as snapshot:
        for view, columns in released.items():
            now = summed(snapshot.sql(view).pl())
            for column, figures in columns.items():
                corrected = CORRECTED & {view, f"{view}.{column}"}
                if now.get(column) != pytest.approx(figures) and not corrected:
                    differences[f"{view}.{column}"] = (figures, now.get(column))
    assert differences == {}


@pytest.mark.parametrize(("spare", "captures"), [(0, 1), (-1, 0)])
def test_a_first_format_trace_is_a_capture_if_it_ran_little_but_warm_up(tmp_path, spare, captures):
    lake, _ = copy_of(1, tmp_path)
    table = lake.path / "tables" / "shape_evidence"
    captured = pl.read_delta(table).head(1).with_columns(captured=True)
    own = f"attempt = {captured['attempt'].item()}"
    ran = lake.value(f"SELECT sum(calls) FROM stored.gemm_rollups WHERE {own}")
    pl.concat([captured] * (math.ceil(ran / 5) + spare)).write_delta(table, mode="append")
    assert lake.value("SELECT count(*) FROM profiles WHERE is_capture") == captures


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_a_lake_of_every_version_opens_and_takes_more(tmp_path, version):
    lake, recorded = copy_of(version, tmp_path)
    rows = every_view(lake)
    assert rows["profiles"] == len(recorded["profiles"])
    with Snapshot(Location.of(lake.path)) as running:
        running.define(["profiles"])
        assert lake.run("maintain").status == 0
        assert running.rows(FACTS["kernels"]) == recorded["kernels"]
    assert facts(lake.path) == recorded
    assert stored_columns(lake.path) == MODELS
    lake.ingest(trace(tmp_path / "new.json"))
    assert catalog_value(lake.path, "SELECT count(*) FROM profiles") == rows["profiles"] + 1


def test_an_upgrade_that_is_killed_loses_nothing_and_an_ingest_ends_it(tmp_path):
    lake, recorded = copy_of(1, tmp_path)
    for step, calls in (("create_table", 1), ("_add_columns", 12)):
        patch = KILL_AFTER.format(step=step, calls=calls)
        assert run_patched(patch, "maintain", "--lake", lake.path).returncode == -9
        assert read_format(Location.of(lake.path)) == FIRST_FORMAT
        assert facts(lake.path) == recorded
    lake.ingest(trace(tmp_path / "new.json"))
    assert stored_columns(lake.path) == MODELS
    assert lake.value("SELECT count(*) FROM kernels") == recorded["kernels"][0]["rows"] + KERNELS


def test_a_table_that_an_old_lake_lost_is_not_taken_for_a_new_one(tmp_path):
    lake, _ = copy_of(1, tmp_path)
    shutil.rmtree(lake.path / "tables" / "kernels")
    for command in (["query", "kernels"], ["maintain"], ["query", "kernels"]):
        assert "the table kernels is damaged" in lake.run(*command).err


def test_a_change_to_the_schemas_comes_with_a_new_version():
    assert stored_columns(FIXTURES / f"lake-v{FORMAT_VERSION}") == MODELS, "see docs/lake.md"
