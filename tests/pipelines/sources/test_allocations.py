"""Synthetic scheduler exports, and the hours that they give each profiled job."""

import pytest
from fleets import DAY, Fleet
from fuzzing import fuzz
from kernellake.pipelines.base.devices import load_devices
from kernellake.pipelines.base.location import Location
from kernellake.pipelines.lake.query.snapshot import Snapshot
from kernellake.pipelines.sources.common.profile import ReadOptions, single_file
from kernellake.pipelines.sources.registry import FORMATS
from lakes import write
from support import SAMPLES, LakeUnderTest, needs_corpus
from traces import MI300X

HEADER = "User|JobID|JobIDRaw|JobName|AllocTRES|Elapsed|Start|End\n"
FIRST = HEADER + """\
alice|1|1|train|cpu=8,gres/gpu:h100=8,gres/gpu=8|2-00:00:00|2026-01-01T00:00:00|2026-01-03T00:00:00
|1.batch|1.batch|batch|gres/gpu=8|2-00:00:00|2026-01-01T00:00:00|2026-01-03T00:00:00
alice|2|2|bash|gres/gpu:a=1,gres/gpu:b=2,gres/gpumem=9|30:00|2026-01-01T00:00:00|2026-01-01T00:30:00
alice|3_0|30|sweep|gres/gpu=1|01:00:00|2026-01-01T00:00:00|2026-01-01T01:00:00
alice|3_1|3|sweep|gres/gpu=1|02:00:00|2026-01-01T00:00:00|2026-01-01T02:00:00
alice|3_[2-9%2]|3|sweep||00:00:00|Unknown|Unknown
alice|4+0|4|actor|gres/gpu=4|01:00:00|2026-01-01T00:00:00|2026-01-01T01:00:00
alice|4+1|5|learner|gres/gpu=2|01:00:00|2026-01-01T00:00:00|2026-01-01T01:00:00
alice|6|6|requeued|gres/gpu=2|01:00:00|2026-01-01T00:00:00|2026-01-01T01:00:00
alice|7|7|"a|b|gres/gpu=1|01:00:00|2026-01-01T00:00:00|Unknown
alice|8|8|no "gpu"|cpu=4|01:00:00|2026-01-01T00:00:00|2026-01-01T01:00:00
alice|9|9|cancelled||00:00:00|None|2026-01-01T01:00:00
alice|10|10|truncated|gres/gpu=1|04:00:00|2026-01-01T00:00:00|2026-01-01T04:00:00
"""  # fmt: skip
LATER = HEADER + """\
alice|1|1|train|gres/gpu=8|2-00:00:00|2026-01-01T00:00:00|2026-01-03T00:00:00
alice|6|6|requeued|gres/gpu=2|03:00:00|2026-01-02T00:00:00|2026-01-02T03:00:00
alice|7|7|"a|b|gres/gpu=1|05:00:00|2026-01-01T00:00:00|Unknown
alice|10|10|truncated|gres/gpu=1|04:00:00|2026-01-01T02:00:00|2026-01-01T06:00:00
alice|11|11|train|gres/gpu=8|02:00:00|2026-01-05T00:00:00|2026-01-05T02:00:00
"""  # fmt: skip
UNDATED = "Cluster|JobID|JobName|AllocTRES|ElapsedRaw|\nnorth|2|bash|gres/gpu=3|1800|\n"
TOTALS = "Job;GPU hours\nserve;10,5\nserve;1,5\nrequeued;20\nunknown;\n"


@pytest.fixture(scope="module")
def lake(tmp_path_factory):
    fleet = Fleet(tmp_path_factory.mktemp("drop"))
    exports = {"a.txt": FIRST, "b.txt": LATER, "c.txt": UNDATED, "d.csv": TOTALS}
    for name, text in (exports | {"e.csv": "job,gpu_hours\nserve,11\n"}).items():
        write(fleet.folder / "slurm" / name, text)
    write(fleet.folder / "slurm" / "kernellake.json", '{"host": "login"}')
    for day in range(3):
        fleet.add("train", day * DAY, repeats=1)
    fleet.add("train", device=MI300X, repeats=1)
    for job, run in {"renamed": "2", "task": "30", "rl": "4", "requeued": "6", "idle": "8"}.items():
        fleet.add(job, labels={"run": run}, repeats=1)
    fleet.add("serve", rank=0, world_size=2, repeats=1)
    fleet.add("unknown", gpus=[1, 1, 1], repeats=1)
    lake = LakeUnderTest(tmp_path_factory.mktemp("lake"))
    lake.ingest(fleet.folder, "--workers", 1)
    return lake


def job_hours(lake, since="NULL", until="NULL", device="NULL"):
    with Snapshot(Location.of(lake.path)) as snapshot:
        snapshot.define(["internal.job_hours()"])
        rows = snapshot.sql(f"FROM internal.filtered_job_hours({since}, {until}, NULL, {device})")
        return {(job, device[:2]): (hours, gpus) for job, device, hours, gpus in rows.fetchall()}


def test_each_job_counts_once(lake):
    rows = lake.rows("SELECT run, job, gpus, gpu_hours FROM allocations ORDER BY ALL")
    assert [tuple(row.values()) for row in rows] == [
        ("1", "train", 8, 384), ("10", "truncated", 1, 6), ("11", "train", 8, 16),
        ("2", "bash", 3, 1.5), ("3_0", "sweep", 1, 1), ("3_1", "sweep", 1, 2),
        ("4+0", "actor", 4, 4), ("4+1", "learner", 2, 2), ("6", "requeued", 2, 8),
        ("7", '"a|b', 1, 5), ("8", 'no "gpu"', 0, 0),
        (None, "requeued", None, 12), (None, "serve", None, 12), (None, "unknown", None, None),
    ]  # fmt: skip
    assert lake.column("SELECT run FROM allocations WHERE ended_at IS NULL AND gpus > 0") == ["7"]
    assert lake.problems() == {"number_format": 2, "unknown_gpu_hours": 1}


def test_filters_choose_jobs_and_cut_their_hours(lake):
    sql = "SELECT gpu_hours FROM allocations(job := 'train', since := '2026-01-02 12:00')"
    assert lake.column(sql) == [96, 16]
    flags = ("--job", "train", "--since", "2026-01-02 12:00", "--format", "csv")
    sql = "SELECT sum(gpu_hours) FROM allocations"
    assert lake.run("query", sql, *flags).out.split()[-1] == "112.0"
    assert lake.column("SELECT run FROM allocations(job := 'rl')") == ["4+0", "4+1"]


def test_hours_go_to_the_run_and_else_to_the_name(lake):
    assert job_hours(lake) == {
        ("train", "H1"): (200, 8), ("train", "MI"): (200, 8), ("renamed", "H1"): (1.5, 3),
        ("task", "H1"): (1, 1), ("rl", "H1"): (6, 4), ("requeued", "H1"): (20, 2),
        ("serve", "H1"): (12, 2), ("idle", "H1"): (None, 1), ("unknown", "H1"): (None, 3),
    }  # fmt: skip


def test_hours_follow_the_time_range_and_not_the_device_filter(lake):
    assert job_hours(lake, "'2026-01-02'", "'2026-01-04'") == {("train", "H1"): (192, 8)}
    assert job_hours(lake, device="'MI300X'") == {("train", "MI"): (200, 8)}


def test_exports_are_no_sign_of_life_and_keep_no_user(lake):
    assert lake.rows("FROM ingest_health WHERE kind = 'host'") == []
    assert lake.column("SELECT DISTINCT source FROM fleet_efficiency") == ["trace"]
    assert "alice" not in str(lake.rows("FROM stored.allocations"))


def test_faulty_exports_say_what_is_wrong(tmp_path):
    from_slurm = {
        "default.txt": "JobID|JobName|Partition|AllocCPUS|State|ExitCode\n1|a|b|1|X|0:0\n",
        "cut.txt": FIRST[:-50],
        "negative.csv": "job,gpu_hours\nx,-1\n",
        "untracked.txt": "JobID|AllocTRES|Elapsed|Start\n1|cpu=1|01:00:00|Ystday 12:00\n",
    }
    for name, text in from_slurm.items():
        write(tmp_path / "drop" / name, text)
    faulty = LakeUnderTest(tmp_path / "lake")
    faulty.ingest(tmp_path / "drop", "--workers", 1, status=1)
    codes = ["missing_columns", "cut_short", "bad_row", "unknown_gpu_hours", "unread_times"]
    assert faulty.problems() == dict.fromkeys(codes, 1)
    assert faulty.row("SELECT gpus, gpu_hours FROM allocations") == {
        "gpus": None,
        "gpu_hours": None,
    }
    long = write(tmp_path / "long.txt", FIRST)
    assert "past the limit" in faulty.ingest(long, "--limit", "rows=5", status=1).err


def test_a_spreadsheet_changes_no_id(tmp_path):
    text = 'job,run,gpu_hours\n,-,\ne\u0301,"81,001",1\na,81002.0,1\nb,81003_1,1\nc,v1.100,1\n'
    source = single_file(write(tmp_path / "hours.csv", text))
    rows = FORMATS["allocations_csv"].load(source, ReadOptions(load_devices())).tables
    expected = [("é", "81001"), ("a", "81002"), ("b", "81003_1"), ("c", "v1.100")]
    assert rows["allocations"]["job", "run"].rows() == expected


@pytest.mark.parametrize(
    "text", [FIRST, "job,run,gpus,gpu_hours,started_at\na,1,2,3.5,2026-01-01\n" * 3]
)
def test_fuzzed_exports_are_read_or_refused(tmp_path, text):
    fuzz(write(tmp_path / "export.txt", text), cases=60)


@needs_corpus
def test_the_sample_exports(tmp_path):
    lake = LakeUnderTest(tmp_path / "lake")
    lake.ingest(SAMPLES / "formats" / "sacct", "--workers", 1)
    hours = {row["run"]: row["gpu_hours"] for row in lake.rows("allocations")}
    assert hours == pytest.approx({
        "81001": 32 * 51.5, "81002": 0, "81003_0": 0.75, "81003_1": 47.5 / 60, "81003_2": 95 / 3600,
        "81010": 21, "92001": 48 + 1 / 60, "92002": 9, "92003+0": 16 * 290, "92003+1": 8 * 290,
        "92004": 20, "92005": 1 / 3,
    })  # fmt: skip
