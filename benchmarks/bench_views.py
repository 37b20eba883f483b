"""The fleet views, the report and recosting, as multiples of `select 1`, on a large lake.

It has `KERNELLAKE_BENCH_PROFILES` profiles, by default 100,000.
"""

import json
import os
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

from big_lake import add, build
from harness import KERNELLAKE, Cost, Line, best_of, cost, python
from kernellake.pipelines.base.location import Location
from kernellake.pipelines.ingest.recost import recost
from kernellake.pipelines.lake.query.snapshot import Snapshot
from kernellake.pipelines.lake.query.views import views
from kernellake.pipelines.lake.storage.store import Store

_PROFILES = int(os.environ.get("KERNELLAKE_BENCH_PROFILES", 100_000))
_KERNELS, _A_DAY = 100, 400
# These have a row for each finding in each profile, so their time is that of printing.
_OF_PROFILES = ("advice", "finding_parts")
FLEET_VIEWS = [n for n, v in views().items() if v.public and v.filtered and n not in _OF_PROFILES]
_PARTS = {"one job": "job := 'job-7'", "one week": "since := '2026-01-08', until := '2026-01-15'"}
_ASKED_OF_PARTS = ("fleet_gemms", "fleet_kernels", "fleet_efficiency", "slow_gpus", "fleet_advice")
_TWO_CORES = sorted(os.sched_getaffinity(0))[:2]


def _run(lake: Path, *arguments: object) -> Cost:
    return cost(KERNELLAKE, *arguments, "--lake", lake, cores=_TWO_CORES)


def _query(lake: Path, sql: str) -> Cost:
    return _run(lake, "query", sql, "--format", "csv")


def _line(what: str, taken: Cost, unit: Cost, target: float | None) -> Line:
    detail = f"{taken.wall_s:.2f} s, {taken.cpu_s:.1f} s of CPU, {taken.peak_bytes / 1e9:.2f} GB"
    return Line(f"{what}: times select 1", taken.wall_s / unit.wall_s, target, detail)


def queries(lake: Path, state: str, asked: dict[str, str], target: float | None) -> Iterator[Line]:
    peak = 0
    for name, sql in asked.items():
        taken, unit = best_of(2, partial(_query, lake, sql), partial(_query, lake, "select 1"))
        peak = max(peak, taken.peak_bytes)
        yield _line(f"{name}, {state}", taken, unit, target)
    yield Line(f"The most memory, {state}: GB", peak / 1e9, 1)


def _scans(node: Any) -> Iterator[dict[str, Any]]:
    """The scans in DuckDB's profile of a query."""
    if isinstance(node, dict) and "row_groups_scanned" in node:
        yield node
    if isinstance(node, dict | list):
        for child in node.values() if isinstance(node, dict) else node:
            yield from _scans(child)


def _one_profile(lake: Path) -> Line:
    with Snapshot(Location.of(lake)) as snapshot:
        (profile,) = snapshot.rows("SELECT min(profile_id) AS id FROM profiles")
        snapshot.define(["kernels"])
        sql = f"EXPLAIN (ANALYZE, FORMAT json) FROM kernels WHERE profile_id = '{profile['id']}'"
        plan = json.loads(snapshot.connection.execute(sql).fetchall()[0][1])
    (scan,) = (s for s in _scans(plan) if "/tables/kernels/" in str(s.get("extra_info")))
    detail = f"of {scan['total_row_groups_to_scan']}, for {scan['intermediate_rows']} rows"
    # A profile's rows can straddle two row groups.
    return Line(
        "One profile's kernels: row groups read", int(scan["row_groups_scanned"]), 2, detail
    )


def _recosting(what: str, lake: Path, unit: Cost, target: float | None) -> Line:
    started = time.perf_counter()
    signatures = recost(Store(Location.of(lake)))
    seconds = time.perf_counter() - started
    detail = f"{seconds:.1f} s, for {signatures:,} signatures"
    return Line(f"{what}: times select 1", seconds / unit.wall_s, target, detail)


def measure(scratch: Path) -> Iterator[Line]:
    lake, whole = scratch / "big-lake", {name: name for name in FLEET_VIEWS}
    build(lake, _PROFILES, _KERNELS)
    unit, bare = best_of(5, partial(_query, lake, "select 1"), partial(python, "import duckdb"))
    detail = f"{unit.wall_s:.2f} s against {bare.wall_s:.2f} s"
    yield Line("select 1: against import duckdb", unit.wall_s / bare.wall_s, 4, detail)
    yield from queries(lake, "maintained", whole, 6)
    for part, filters in _PARTS.items():
        yield from queries(lake, part, {n: f"{n}({filters})" for n in _ASKED_OF_PARTS}, None)
    yield _line("report", _run(lake, "report", "--output", scratch / "report.html"), unit, 40)
    yield _one_profile(lake)

    add(lake, range(_PROFILES, _PROFILES + _A_DAY), _KERNELS)
    yield _recosting("The end of a day's ingest", lake, unit, None)
    yield from queries(lake, "a day later", whole, 6)
    yield _line("maintain, a day later", _run(lake, "maintain"), unit, None)

    (lake / "ops.toml").write_text('["mylib::custom"]\nbytes = "2 * sum(sizes)"\n', "utf-8")
    yield _recosting("Recosting", lake, unit, 300)
    yield _line("maintain, keeping every view anew", _run(lake, "maintain"), unit, 300)
