"""What `maintain` keeps is never stale: after any change, a view equals its plain computation."""

import json
import random
import shutil

import pytest
from kernellake.pipelines import Lake
from kernellake.pipelines.base.location import Location
from kernellake.pipelines.lake.query import definitions, keeping
from kernellake.pipelines.lake.query.kept import INPUTS
from kernellake.pipelines.lake.query.profile_filter import ProfileFilter
from kernellake.pipelines.lake.query.snapshot import Snapshot
from kernellake.pipelines.lake.query.views import views
from kernellake.schemas.base import CallTable
from kernellake.schemas.registry import tables
from lakes import aged, write
from serving_passes import capture, decode_step, gemm, replay
from support import ROOT
from traces import BASE_NS, TraceBuilder

pytestmark = pytest.mark.slow
SEED = 22
IN_PIECES = [name for name, view in views().items() if view.in_pieces]
# Any of these shows most changes, and each is quick to plan.
SAMPLED = ["fleet_gemms", "fleet_ops", "fleet_kernels", "unmodelled"]
# These put sums of several pieces together with the windows of the whole lake.
OF_WINDOWS = ["stragglers", "internal.job_levels"]
PASS = [gemm(16, 768, 256), gemm(16, 256, 1024), gemm(16, 2048, 256)] * 4


def rank(folder, job, day, number):
    """A synthetic rank. The last of each run comes late to its collectives."""
    rng = random.Random(f"{SEED} {job} {day} {number}")
    trace = TraceBuilder(rank=number, world_size=3, base_ns=BASE_NS + day * 86_400 * 10**9)
    with trace.step():
        for _ in range(4):
            trace.mm(4096, 4096, 1024, us=rng.uniform(90, 120))
            with trace.op("aten::silu", [[4096, 4096]]):
                trace.kernel("silu_kernel", us=rng.uniform(60, 90))
            with trace.op("mylib::custom", [[64, 64]]):
                trace.kernel("custom_kernel", us=rng.uniform(20, 30))
            trace.kernel("ncclDevKernel_AllReduce_Sum_bf16_RING_LL", us=300 - 120 * number)
    return aged(trace.write(folder / job / f"day{day}" / f"rank{number}.json"))


def ingest(lake, *paths):
    summary = Lake(lake).ingest(paths, path_pattern="{job}/{run}/*.json", workers=1)
    assert not summary.refused


def result(snapshot, view):
    relation = snapshot.sql(view if "(" in view else f"FROM {view}")
    return relation.types, sorted(map(rounded, relation.fetchall()), key=repr)


def rounded(value):
    if isinstance(value, tuple | list):
        return [rounded(part) for part in value]
    return float(f"{value:.8g}") if isinstance(value, float) else value


def results(lake, names, *, plain=False, only=None):
    with Snapshot(Location.of(lake), only=only) as snapshot, pytest.MonkeyPatch.context() as patch:
        if plain:
            snapshot.kept.index.clear()
            # As in a large lake, where few views are computed ahead.
            patch.setattr(definitions, "FEW_ROWS", 0)
        return {name: result(snapshot, name) for name in names}


def definition(lake, view):
    with Snapshot(Location.of(lake)) as snapshot:
        snapshot.define([view])
        name = view.removeprefix("internal.")
        sql = "SELECT sql FROM duckdb_views() WHERE view_name = ? AND database_name = 'memory'"
        return snapshot.connection.execute(sql, [name]).fetchone()[0]


@pytest.fixture(scope="module")
def maintained(tmp_path_factory):
    """Profiles of format 1, runs that lack their last rank and a replay, in several pieces."""
    folder = tmp_path_factory.mktemp("kept")
    lake = shutil.copytree(ROOT / "tests" / "fixtures" / "lake-v1", folder / "lake")
    trace = TraceBuilder()
    replay(trace, decode_step(16), PASS)
    ranks = [rank(folder, job, day, n) for job in "ab" for day in range(3) for n in range(2)]
    ingest(lake, *ranks, aged(trace.write(folder / "served" / "day0" / "replay.json")))
    with pytest.MonkeyPatch.context() as patch:
        with Snapshot(Location.of(lake)) as snapshot:
            rows = sum(file.rows for file in snapshot.files("kernel_rollups"))
        patch.setattr(keeping, "LEAST_ROWS", 0)
        patch.setattr(keeping, "PIECE_ROWS", 0.75 * rows)
        Lake(lake).maintain()
    return lake


@pytest.fixture
def copied(maintained, tmp_path):
    return shutil.copytree(maintained, tmp_path / "lake")


def some_profile(lake, rng):
    ids = Lake(lake).query("SELECT profile_id FROM profiles WHERE job IN ('a', 'b') ORDER BY 1")
    return rng.choice(ids["profile_id"].to_list())


def late_capture(lake, rng):
    trace = TraceBuilder()
    capture(trace, "capture_16_FULL", PASS)
    ingest(lake, aged(trace.write(lake.parent / "served" / "day0" / "capture.json")))


def new_model(lake, rng):
    write(lake / "ops.toml", f'["mylib::custom"]\nbytes = "{rng.randint(2, 9)} * sum(sizes)"\n')
    ingest(lake, rank(lake.parent, "a", 5, 0))


def new_peak(lake, rng):
    peak = rng.randint(1100, 1500)
    write(lake / "devices.toml", f'["H100 SXM"]\nmatrix = {{ bf16 = {peak} }}\n')


# Each change, and a view that it must alter.
CHANGES = {
    "ingest": (lambda lake, rng: ingest(lake, rank(lake.parent, "c", 4, 0)), "unmodelled"),
    "late rank": (
        lambda lake, rng: ingest(lake, rank(lake.parent, rng.choice("ab"), rng.randrange(3), 2)),
        "advice",
    ),
    "label": (
        lambda lake, rng: Lake(lake).label(some_profile(lake, rng), labels={"device": "MI300X"}),
        "fleet_ops",
    ),
    "removal": (lambda lake, rng: Lake(lake).remove(some_profile(lake, rng)), "fleet_kernels"),
    "late capture": (late_capture, "fleet_gemms"),
    "new model": (new_model, "fleet_ops"),
    "new peak": (new_peak, "fleet_gemms"),
}


@pytest.mark.parametrize("name", CHANGES)
def test_after_a_change_a_view_equals_its_plain_computation(maintained, copied, name):
    rng, (change, altered) = random.Random(f"{SEED} {name}"), CHANGES[name]
    change(copied, rng)
    names = {altered, rng.choice(SAMPLED), *OF_WINDOWS * (name in ("late rank", "removal"))}
    found = results(copied, names)
    assert found == results(copied, names, plain=True)
    assert found[altered] != results(maintained, [altered])[altered]


def test_what_is_kept_has_the_rows_and_types_of_the_plain_views(maintained):
    names = ["fleet_efficiency", "gpu_speeds", "cross_device", "fleet_gemms(job := 'a')"]
    assert results(maintained, names) == results(maintained, names, plain=True)
    assert "/kept/" in definition(maintained, "fleet_advice")


def test_the_last_digits_of_a_sum_do_not_choose_a_finding_s_example(maintained):
    with Snapshot(Location.of(maintained)) as snapshot:
        snapshot.kept.index.clear()
        snapshot.hold("internal.findings")
        noise = "if(profile_id = (SELECT min(profile_id) FROM internal.findings), 1e-12, 0)"
        snapshot.connection.execute(f"""
            DELETE FROM internal.findings WHERE job IS DISTINCT FROM 'a';
            UPDATE internal.findings
            SET saving_us = 100 + {noise}, one_off_us = NULL, rule = 'r', subject = 's'""")
        ids = snapshot.sql("SELECT DISTINCT profile_id FROM internal.findings").fetchall()
        assert len(ids) > 1
        assert snapshot.sql("SELECT profile_id FROM fleet_advice").fetchall() == [max(ids)]


def test_a_filter_takes_only_its_own_part_of_a_piece(maintained):
    names, only = ["fleet_gemms", "fleet_kernels"], ProfileFilter(job="b", since="2026-01-02")
    found = results(maintained, names, only=only)
    assert found == results(maintained, names, only=only, plain=True)
    assert len(found["fleet_gemms"][1]) == 1


def test_a_change_to_one_profile_leaves_the_other_pieces_in_use(maintained, copied):
    assert definition(maintained, "internal.kernel_sums").count("-kernel_sums-") == 2
    Lake(copied).remove(some_profile(copied, random.Random(SEED)))
    assert definition(copied, "internal.kernel_sums").count("-kernel_sums-") == 1


def test_damaged_and_missing_files_are_computed_again(maintained, copied):
    (whole,) = (copied / "kept").glob("*-fleet_kernels-*")
    whole.write_bytes(whole.read_bytes()[::-1])
    min((copied / "kept").glob("*-kernel_sums-*")).unlink()
    assert results(copied, ["fleet_kernels"]) == results(maintained, ["fleet_kernels"])
    (copied / "kept" / "index.json").write_text(json.dumps([1]))
    assert results(copied, ["fleet_kernels"]) == results(maintained, ["fleet_kernels"])


def test_a_second_maintain_writes_nothing(copied):
    before = sorted((copied / "kept").iterdir())
    keeping.keep_views(Location.of(copied))
    assert sorted((copied / "kept").iterdir()) == before


def test_a_piece_reads_nothing_that_changes_while_its_inputs_do_not():
    def read_by(name):
        below = views()[name].reads if name in views() and name not in INPUTS else []
        return {name}.union(*map(read_by, below))

    read = set().union(*map(read_by, IN_PIECES))
    dropped = [name for name, model in tables().items() if issubclass(model, CallTable)]
    assert {"stored.op_rollups", *INPUTS} <= read
    assert not read & {f"stored.{name}" for name in [*dropped, "warnings", "files", "profiles"]}
    assert not read & {"internal.hosts", "internal.allocated_spells", "internal.tuning_results"}
