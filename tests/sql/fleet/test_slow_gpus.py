import pytest
from fleets import DAY, OTHER_KERNEL, Fleet
from support import LakeUnderTest


def slow_cases(fleet):
    for host in range(4):
        slow = 1.2 if host == 2 else 1
        fleet.on("one window", host, pace=slow)
        fleet.on("a host a day", host, host * DAY, pace=slow)
        fleet.on("a job each", host, pace=slow, labels={"job": f"job {host}"})
        fleet.on("no job", host, pace=slow, labels={"job": None})
        fleet.on("slow memory", host, add_pace=slow)
        fleet.on("whole host", host, host * DAY, gpus=[slow, slow])
    for host in (1, 2):
        fleet.on("two gpus", host, pace=1.2 if host == 2 else 1)
        for day in range(12):
            late = 1.2 if host == 2 and day >= 6 else 1
            fleet.on("degraded", host, day * DAY, pace=late)
    # Its peers of those days have long run on, and the job has since got slower than it was.
    for day in range(36):
        host = 2 if day in (1, 3) else 1
        fleet.on("retired", host, day * DAY, pace=1.5 if day > 17 else 1.2 if host == 2 else 1)
    fleet.on("one trace", 2, gpus=[1, 1.2, 1])
    fleet.add("no host", gpus=[1, 1, 1, 1.2])


def healthy_cases(fleet):
    for host in range(3):
        odd = host == 2
        fleet.on("bad kernel", host, **({"pace": 1.5, "kernel": OTHER_KERNEL} if odd else {}))
        fleet.on("bigger batch", host, m=4096 if odd else 2048)
        fleet.on("few calls", host, pace=1.5 if odd else 1, repeats=2)
        fleet.on("no device", host, pace=1.5 if odd else 1, device=None)
        fleet.on("small gap", host, pace=1.04 if odd else 1)
    for host, pace in enumerate([1, 0.01]):
        fleet.on("impossible peer", host, pace=pace)
    for hour in range(8):
        fleet.on("job regressed", hour, 60 * hour, pace=1.3 if hour >= 5 else 1)
    for host in (1, 2):
        for day in range(10):
            fleet.on("repaired", host, day * DAY, pace=1.2 if host == 2 and day < 5 else 1)


@pytest.fixture(scope="module")
def lake(tmp_path_factory):
    fleet = Fleet(tmp_path_factory.mktemp("traces"))
    slow_cases(fleet)
    healthy_cases(fleet)
    lake = LakeUnderTest(tmp_path_factory.mktemp("lake"))
    lake.ingest(fleet.folder, "--workers", 1)
    return lake


@pytest.fixture(scope="module")
def slow(lake):
    return {(row["host"], row["device_index"]): row for row in lake.rows("slow_gpus")}


def test_exactly_the_slow_gpus_are_listed(slow):
    cases = ["one window", "a host a day", "a job each", "no job", "slow memory", "two gpus"]
    assert set(slow) == {
        *((f"{case}/2", 0) for case in [*cases, "degraded", "retired", "whole host"]),
        ("whole host/2", 1),
        ("one trace/2", 1),
        (None, 3),
    }


def test_the_slowdown_is_the_planted_one(slow):
    for row in slow.values():
        assert row["slowdown_pct"] == pytest.approx(20, abs=2), row


def test_slow_memory_is_told_from_slow_gemms(slow):
    assert slow["slow memory/2", 0]["work"] == "other ops"
    assert slow["one window/2", 0]["work"] == "gemm"


def test_every_compared_gpu_has_a_speed(lake):
    rows = lake.rows("FROM gpu_speeds(job := 'small gap')")
    assert [row["slow"] for row in rows] == [False] * 3
    assert [row["slowdown_pct"] for row in rows] == pytest.approx([4, 0, 0], abs=1.2)


def test_a_time_range_shows_the_past(lake):
    assert lake.column("FROM slow_gpus(job := 'repaired', until := '2026-01-05')") == ["repaired/2"]


def test_a_gpu_keeps_its_id_as_profiles_arrive(lake, slow):
    earlier = lake.row("FROM slow_gpus(job := 'degraded', since := '2026-01-09')")
    assert earlier["finding_id"] == slow["degraded/2", 0]["finding_id"]
    assert len({row["finding_id"] for row in slow.values()}) == len(slow)
