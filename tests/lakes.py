"""Small sources and whole-lake comparisons, for the tests of ingest and of the lake."""

import os
import subprocess
import sys
import time

import duckdb
from kernellake.pipelines.base.location import Location
from kernellake.pipelines.lake.query.catalog import refresh_catalog
from kernellake.pipelines.lake.query.snapshot import Snapshot
from kernellake.pipelines.lake.storage.logs import Logs
from support import KERNELLAKE
from traces import TraceBuilder

KERNELS = 3
# True for a lake in which every visible profile has all its rows, once.
WHOLE = f"""
SELECT (SELECT count(*) FROM kernels) = {KERNELS} * count(*)
    AND (SELECT coalesce(sum(calls), 0) FROM fleet_gemms) = {KERNELS} * count(*)
FROM profiles
"""
_COMPARED = (
    "SELECT * EXCLUDE (ingested_at, source_path) FROM profiles",
    "FROM kernels",
    "FROM gemms",
    "FROM fleet_kernels",
    "SELECT * EXCLUDE (source_path) FROM problems",
)


def aged(path, seconds=7200):
    """As a file that was finished long ago, so that ingest does not watch it."""
    os.utime(path, (time.time() - seconds,) * 2)
    return path


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return aged(path)


def builder(number, kernels=KERNELS, **options):
    """A synthetic trace that differs from that of any other number."""
    built = TraceBuilder(**options)
    with built.step():
        for _ in range(kernels):
            built.mm(1024, 512, 256, us=10 + number)
    return built


def trace(path, number=0, **options):
    return aged(builder(number, **options).write(path))


def traces(folder, count, first=0):
    for number in range(first, first + count):
        trace(folder / f"{number:03}.json.gz", number)
    return folder


def contents(lake):
    with Snapshot(Location.of(lake)) as snapshot:
        return [sorted(map(repr, snapshot.sql(sql).fetchall())) for sql in _COMPARED]


def with_catalog(lake):
    """For a fixture, which cannot tell whether the test that sets it up has catalogs built."""
    refresh_catalog(Logs(Location.of(lake)))
    return lake


def stock_client(lake):
    return duckdb.connect(str(lake / "catalog.duckdb"), read_only=True)


def catalog_value(lake, sql):
    with stock_client(lake) as client:
        return client.execute(sql).fetchone()[0]


def start(*arguments, **options):
    command = [KERNELLAKE, *map(str, arguments)]
    return subprocess.Popen(command, stderr=subprocess.PIPE, text=True, **options)


def run_patched(patch, *arguments):
    """The command line as a real process, after `patch` has run in it."""
    code = f"{patch}\nfrom kernellake.pipelines.cli.main import main\nraise SystemExit(main())"
    command = [sys.executable, "-c", code, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=600)


def until(condition, seconds=300):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "it did not happen in time"
        time.sleep(0.05)
    return value


def children(pid):
    found = []
    for task in os.scandir(f"/proc/{pid}/task"):
        try:
            with open(f"{task.path}/children") as file:  # noqa: PTH123
                found += map(int, file.read().split())
        except FileNotFoundError:
            continue
    return found


def running(pid):
    try:
        with open(f"/proc/{pid}/stat") as file:  # noqa: PTH123
            return file.read().rpartition(")")[2].split()[0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False
