from concurrent.futures import ThreadPoolExecutor

import pytest
from kernellake.pipelines import Lake
from kernellake.pipelines.base.location import Location
from kernellake.pipelines.demo.run import write_inputs
from kernellake.pipelines.lake.query import keeping
from kernellake.pipelines.lake.query.snapshot import Snapshot
from kernellake.pipelines.lake.query.views import views
from kernellake.pipelines.lake.storage.store import Store
from kernellake.pipelines.lake.storage.writer import records
from lakes import contents, traces, write
from s3_server import KEY, SECRET, s3_server
from support import run

pytest.importorskip("s3fs")
LAKE = "s3://bucket/the lake"


@pytest.fixture(scope="module")
def storage(tmp_path_factory):
    with s3_server(tmp_path_factory.mktemp("s3"), "bucket") as storage:
        yield storage


def upload(storage, folder, prefix):
    for path in folder.rglob("*"):
        if path.is_file():
            storage.pipe_file(f"bucket/{prefix}/{path.relative_to(folder)}", path.read_bytes())


@pytest.fixture(scope="module")
def ingested(storage, tmp_path_factory):
    root = tmp_path_factory.mktemp("sources")
    traces(root / "drop" / "run [1]", 3)
    write(root / "drop" / "kernellake.json", '{"job": "remote"}')
    write(root / "drop" / "README.md", "# notes")
    write(root / "drop" / "a.json.tmp", "{")
    upload(storage, root / "drop", "drop")
    Lake(root / "local").ingest(root / "drop")
    return run("ingest", "s3://bucket/drop", "--lake", LAKE, "--workers", 1), root / "local"


def test_sources_and_lake_on_s3_give_the_rows_of_local_ones(ingested):
    result, local = ingested
    assert result.status == 0, result.err
    assert "1 passed over" in result.err
    assert contents(LAKE) == contents(local)
    paths = Lake(LAKE).query("profiles")["source_path"]
    assert paths[0] == "s3://bucket/drop/run [1]/000.json.gz"


def test_scans_corrections_and_maintenance(ingested):
    lake = Lake(LAKE)
    assert lake.ingest("s3://bucket/drop/*/*.gz").unchanged == 3
    assert list(lake.ingest("s3://bucket/nothing").refused) == ["s3://bucket/nothing"]
    lake.ingest("s3://bucket/drop/run [1]/001.json.gz", force=True)
    lake.label("s3://bucket/drop", labels={"job": "remote"})
    assert lake.maintain().compacted_files["kernels"] == 2
    assert contents(LAKE) == contents(ingested[1])
    assert "3 profiles" in run("status", "--lake", LAKE).out


def test_views_are_kept_on_s3(storage, ingested, monkeypatch):
    few = {name: views()[name] for name in ("fleet_kernels", "internal.kernel_sums")}
    monkeypatch.setattr(keeping, "views", lambda: few)
    monkeypatch.setattr(keeping, "LEAST_ROWS", 0)
    keeping.keep_views(Location.of(LAKE))
    for view in few:
        sql = f"SELECT sql FROM duckdb_views() WHERE view_name = '{view.split('.')[-1]}'"
        with Snapshot(Location.of(LAKE)) as snapshot:
            snapshot.define([view])
            assert f"{LAKE}/kept/" in snapshot.connection.execute(sql).fetchone()[0]
    assert contents(LAKE) == contents(ingested[1])
    storage.rm("bucket/the lake/kept", recursive=True)


def test_files_are_found_in_subfolders_too(storage):
    storage.pipe({"bucket/t/a": b"1", "bucket/t/x/a": b"22"})
    names = ["a", "b", "x/a", "y/a"]
    assert Location.of(LAKE).sizes("s3://bucket/t", names) == {"a": 1, "x/a": 2}


def test_writers_at_once_lose_no_commit(ingested):
    row = records("warnings", [{"attempt": 1, "code": "race", "message": "m", "count": 1}])
    stores = [Store(Location.of(LAKE)) for _ in range(8)]
    with ThreadPoolExecutor(4) as threads:
        list(threads.map(lambda store: store.append("warnings", row), stores))
    assert stores[0].read("warnings", lambda rows: rows.filter(code="race")).height == 8


def test_every_format_is_found_on_s3_as_on_disk(storage, tmp_path):
    write_inputs(tmp_path / "demo")
    for path in sorted((tmp_path / "demo").rglob("*.json.gz"))[2:]:
        path.unlink()
    upload(storage, tmp_path / "demo", "demo")
    here = Lake(tmp_path / "here").ingest(tmp_path / "demo")
    there = Lake(tmp_path / "there").ingest("s3://bucket/demo")
    assert (sorted(there.ingested), there.refused) == (sorted(here.ingested), {})
    assert Lake(tmp_path / "there").query("profiles")["format"].n_unique() > 3


def test_credentials_reach_neither_the_lake_nor_a_message(storage, ingested, monkeypatch):
    stored = b"".join(storage.cat_file(path) for path in storage.find(LAKE))
    assert SECRET.encode() not in stored and KEY.encode() not in stored
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "a-wrong-secret")
    result = run("query", "profiles", "--lake", LAKE)
    assert result.status == 1
    assert "cannot be read" in result.err and "a-wrong-secret" not in result.err
    monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    monkeypatch.delenv("AWS_SECRET_ACCESS_KEY")
    assert "no S3 credentials" in run("query", "profiles", "--lake", LAKE).err


def test_a_server_that_ignores_conditional_put_gets_no_lake(storage, tmp_path, monkeypatch):
    real = storage.pipe_file
    monkeypatch.setattr(storage, "pipe_file", lambda path, data, mode=None: real(path, data))
    result = run("ingest", tmp_path, "--lake", "s3://bucket/unsafe")
    assert result.status == 1 and "conditional put" in result.err
    assert storage.find("bucket/unsafe") == []
