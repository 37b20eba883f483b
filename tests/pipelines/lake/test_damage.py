"""What a power cut or a failing disk does to a lake's files, and the way back."""

import os
import shutil
from pathlib import Path

import polars as pl
import pytest
from kernellake.pipelines import Lake
from kernellake.pipelines.base.location import Location
from kernellake.pipelines.lake.storage.store import Store
from lakes import KERNELS, WHOLE, catalog_value, contents, trace, with_catalog
from support import LakeUnderTest


def flip(path):
    content = bytearray(path.read_bytes())
    content[len(content) // 8] ^= 1
    path.write_bytes(content)


HARMS = {
    "missing": Path.unlink,
    "emptied": lambda path: path.write_bytes(b""),
    "zeroed": lambda path: path.write_bytes(bytes(path.stat().st_size)),
    "flipped": flip,
    "log gone": lambda path: shutil.rmtree(path.parent),
    "table gone": lambda path: shutil.rmtree(path.parents[1]),
}


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    root = tmp_path_factory.mktemp("damage")
    for number in range(2):
        Lake(root / "lake").ingest(trace(root / "in" / f"{number}.json", number), labels={"a": "b"})
    return with_catalog(root / "lake").parent


@pytest.fixture(scope="module")
def whole(original):
    return contents(original / "lake")


@pytest.fixture
def lake(original, tmp_path):
    return LakeUnderTest(shutil.copytree(original / "lake", tmp_path / "lake"))


def last_file(lake, table):
    return Path(Store(Location.of(lake.path)).listing(table)[1][-1].uri)


def last_entry(lake, table):
    return max(lake.path.glob(f"tables/{table}/_delta_log/*.json"))


@pytest.mark.catalog
def test_every_reader_names_the_profile_that_is_hit(lake, original, tmp_path):
    last_file(lake, "op_rollups").write_bytes(b"")
    for command in (
        ["query", "fleet_gemms"],
        ["export", tmp_path / "out"],
        ["report", "--output", tmp_path / "report.html"],
        ["tune"],
        ["status"],
        # With nothing new, it meets the damage when it checks the catalog.
        ["ingest", original / "in"],
        ["maintain"],
    ):
        result = lake.run(*command)
        assert result.status == 1 and "maintain --repair" in result.err, command
        assert "in/1.json" in result.err and "in/0.json" not in result.err
    assert list(tmp_path.iterdir()) == [lake.path]


@pytest.mark.parametrize(
    ("table", "part", "harm", "to_redo"),
    [
        ("kernels", last_file, "missing", 1),
        ("kernels", last_file, "flipped", 1),
        ("names", last_file, "zeroed", 2),
        ("kernels", last_entry, "emptied", 0),
        ("kernels", last_entry, "table gone", 2),
        ("profiles", last_entry, "missing", 0),
        ("names", last_entry, "zeroed", 0),
    ],
)
def test_damage_is_an_error_until_it_is_repaired(lake, whole, table, part, harm, to_redo):
    HARMS[harm](part(lake, table))
    result = lake.run("query", "SELECT count(*) FROM kernels")
    assert (result.status, result.out) == (1, "")
    assert f"the table {table} is damaged" in result.err and "in/1.json" in result.err
    assert f"Repaired: {table}." in lake.run("maintain", "--repair").err
    assert lake.problems().get("rows_lost", 0) == to_redo
    assert len(Lake(lake.path).redo().ingested) == to_redo
    assert contents(lake.path) == whole


def test_a_new_log_counts_compacted_rows_once(lake, whole):
    lake.run("maintain")
    HARMS["log gone"](last_entry(lake, "kernels"))
    assert lake.run("maintain", "--repair").status == 0
    assert contents(lake.path) == whole
    assert catalog_value(lake.path, WHOLE)


def test_a_profile_whose_marker_was_lost_comes_back_with_the_next_scan(lake, original):
    last_file(lake, "profiles").write_bytes(b"")
    error = lake.run("query", "profiles").err
    assert "in/1.json" in error and "in/0.json" not in error
    assert "Ingest your sources again" in lake.run("maintain", "--repair").err
    lake.ingest(original / "in")
    assert lake.value("SELECT count(*) FROM kernels") == 2 * KERNELS


def test_a_damaged_file_that_no_profile_needs_is_passed_over(lake, original):
    last_file(lake, "kernels").write_bytes(b"")
    lake.ingest(original / "in" / "1.json", "--force")
    assert lake.run("maintain").status == 0
    assert catalog_value(lake.path, "SELECT count(*) FROM kernels") == 2 * KERNELS


@pytest.mark.parametrize("harm", ["missing", "emptied"])
def test_a_lost_marker_file_is_written_again(lake, whole, harm):
    HARMS[harm](lake.path / "lake.json")
    assert "maintain --repair" in lake.run("query", "profiles").err
    assert lake.run("maintain", "--repair").status == 0
    assert contents(lake.path) == whole


def test_everything_is_on_the_disk_before_what_names_it(tmp_path, monkeypatch):
    lake, synced, order = tmp_path / "lake", set(), []
    fsync = os.fsync

    def recorded(descriptor):
        fsync(descriptor)
        path = Path(f"/proc/self/fd/{descriptor}").readlink()
        if path.is_dir():
            order.extend(entry for entry in path.iterdir() if entry.stat().st_ino in synced)
        else:
            synced.add(path.stat().st_ino)

    source = trace(tmp_path / "a.json")
    monkeypatch.setattr(os, "fsync", recorded)
    Lake(lake).ingest(source)
    # The moment at which each file had both its content and its name on the disk.
    durable = {path: order.index(path) for path in order}
    assert {path for path in lake.rglob("*") if path.is_file()} <= durable.keys()
    kernels, profiles = (lake / "tables" / name for name in ("kernels", "profiles"))
    steps = [
        kernels / "_delta_log" / f"{0:020}.json",
        lake / "lake.json",
        *kernels.glob("*.parquet"),
        kernels / "_delta_log" / f"{1:020}.json",
        *profiles.glob("*.parquet"),
        profiles / "_delta_log" / f"{1:020}.json",
        lake / "catalog.duckdb",
    ]
    assert sorted(steps, key=durable.get) == steps


def test_files_that_another_engine_put_in_subfolders_are_not_missing(lake, whole):
    table = lake.path / "tables" / "kernels"
    written = list(table.glob("*.parquet"))
    pl.read_delta(table).write_delta(table, mode="overwrite")
    for file in written:
        file.unlink()
    assert list(table.glob("[!_]*/*.parquet"))
    assert contents(lake.path) == whole
    shutil.rmtree(table / "_delta_log")
    lake.run("maintain", "--repair")
    assert contents(lake.path) == whole
