"""Telling GPUs, hosts and launches apart."""

import hashlib

import pytest
from fleets import DAY, Fleet
from support import LakeUnderTest

SLOW = 1.19
LATE, WAITING, PROMPT = {"idle_us": 300, "comm_us": 200}, {"comm_us": 500}, {"comm_us": 200}


def hidden_indexes(fleet):
    for day in range(2):
        for rank in range(4):
            place = {"minute": day * DAY, "rank": rank, "world_size": 4}
            pace = SLOW if rank == 2 else 1
            fleet.on("all zero", "a", pace=pace, **place)
            fleet.add("no host", pace=pace, **place)
            fleet.on("labelled", "a", pace=pace, labels={"device_index": rank + 4}, **place)
            fleet.on("mixed", "a", pace=pace, gpu=rank, **place)
            fleet.on("mixed", "a", pace=pace, labels={"job": "mixed, all zero"}, **place)
            host = "ab"[(rank // 2 + day) % 2]
            fleet.on("moving", host, pace=SLOW if (host, rank % 2) == ("b", 1) else 1, **place)
            host = "ab"[(rank + day) % 2]
            fleet.on("cyclic", host, pace=SLOW if (host, rank // 2) == ("b", 1) else 1, **place)
            if day == 0 or rank >= 2:
                fleet.on("ranks missing", "a", pace=pace, **place)
            if day == 0 or rank == 2:
                fleet.on("one rank left", "a", pace=pace, **place)
    for rank in range(4):
        pace = SLOW if rank == 2 else 1
        fleet.on("in turns", "a", 10 * rank, "r", rank=rank, world_size=4, pace=pace)
        fleet.on("replicas", "a", pace=pace)


def clusters(fleet):
    for cluster, days in {"east": (7, 8), "west": (0, 1)}.items():
        for day in days:
            for host in "ab":
                pace = SLOW if (cluster, host) == ("west", "a") else 1
                fleet.on("clusters", host, day * DAY, pace=pace, labels={"cluster": cluster})
    for day in range(4):
        labels = {"cluster": "east" if day >= 2 else None}
        fleet.on("label added", "a", day * DAY, pace=SLOW, labels=labels)
        fleet.on("label added", "b", day * DAY, labels=labels)
        fleet.on("moved cluster", "a", day * DAY, pace=SLOW if day >= 2 else 1,
                 labels={"cluster": "west" if day >= 2 else "east"})  # fmt: skip


def launches(fleet):
    """Launch x waits for its rank 1. Launch y, whose collectives are short, waits for none."""
    for rank in range(4):
        for launch in "xy" if rank % 2 else "yx":
            work = PROMPT if launch == "y" else LATE if rank == 1 else WAITING
            options = {"rank": rank, "world_size": 4, "steps": 3} | work
            later, mixed = (launch == "y") / 6, f"{(rank + (launch == 'y')) % 2}{rank}.json"
            fleet.add("folders", file=f"{launch}/{rank}/t.json", **options)
            fleet.add("names", file=f"{launch}-rank{rank}.json", **options)
            fleet.on("hosts", launch, file=mixed, **options)
            fleet.on("two hosts each", f"{launch}{rank // 2}", file=mixed, **options)
            fleet.add("clocks", later, file=mixed, **options)
            fleet.add("two clusters", labels={"cluster": launch}, **options)
            fleet.add("other label", labels={"trial": launch}, **options)
            fleet.add("nothing apart", file=mixed, **options)
            if (launch, rank) != ("y", 1):
                fleet.add("clocks, one missing", -later, file=mixed, **options)
            if (launch == "x") == (rank < 2):
                fleet.add("half of each", **options)
            if launch == "x":
                fleet.on("single", rank, rank / 4, file=f"{rank}/t.json", **options)
                for minute in (0, 1):
                    fleet.on("twice", rank, minute + rank / 2, **options)


@pytest.fixture(scope="module")
def lake(tmp_path_factory):
    fleet = Fleet(tmp_path_factory.mktemp("traces"))
    hidden_indexes(fleet)
    clusters(fleet)
    launches(fleet)
    lake = LakeUnderTest(tmp_path_factory.mktemp("lake"))
    lake.ingest(fleet.folder, "--workers", 1)
    return lake


@pytest.fixture(scope="module")
def speeds(lake):
    return lake.rows("gpu_speeds")


def test_each_slow_gpu_is_named_once_by_what_is_known_of_it(speeds):
    slow = [row for row in speeds if row["slow"] and row["job"] != "moved cluster"]
    names = ("cluster", "host", "device_index", "local_rank", "profiles")
    assert len(slow) == 13
    assert {row["job"]: tuple(row[name] for name in names) for row in slow} == {
        "all zero": (None, "all zero/a", None, 2, 2),
        "no host": (None, None, 0, None, 2),
        "labelled": (None, "labelled/a", 6, None, 2),
        "mixed": (None, "mixed/a", 2, None, 2),
        "mixed, all zero": (None, "mixed/a", None, 2, 2),
        "moving": (None, "moving/b", None, 1, 2),
        "cyclic": (None, "cyclic/b", None, 1, 2),
        "ranks missing": (None, "ranks missing/a", None, 2, 2),
        "one rank left": (None, "one rank left/a", None, 2, 2),
        "in turns": (None, "in turns/a", None, 2, 1),
        "replicas": (None, "replicas/a", None, None, 1),
        "clusters": ("west", "clusters/a", 0, None, 2),
        "label added": ("east", "label added/a", 0, None, 4),
    }
    assert [row["slowdown_pct"] for row in slow] == pytest.approx([19] * 13, abs=2)


def test_a_gpu_that_was_known_rightly_keeps_its_id(speeds):
    ids = {row["job"]: row["finding_id"] for row in speeds if row["slow"]}
    known = {"mixed": "mixed/a\0002", "no host": "no host\0002\0000"}
    for job, name in (known | {"label added": "label added/a\0000"}).items():
        assert ids[job] == hashlib.md5(f"slow_gpu\0H100 SXM\0{name}".encode()).hexdigest()[:16]
    assert len({row["finding_id"] for row in speeds}) == len(speeds)


def test_launches_give_their_true_straggler_or_none(lake):
    rows = lake.rows("SELECT job, rank, ranks_seen FROM stragglers WHERE evidence != 'compute'")
    whole = ["folders", "names", "hosts", "clocks", "clocks, one missing", "two clusters"]
    whole += ["other label", "single", "twice", "twice"]
    assert sorted(tuple(row.values()) for row in rows) == sorted(
        [(job, 1, 4) for job in whole] + [("two hosts each", 1, 2)]
    )


def test_a_straggler_names_its_slow_gpu(lake, speeds):
    (slow,) = (row["finding_id"] for row in speeds if row["slow"] and row["job"] == "moving")
    rows = lake.rows("SELECT rank, gpu_id FROM stragglers(job := 'moving') ORDER BY captured_at")
    assert rows == [{"rank": 3, "gpu_id": slow}, {"rank": 1, "gpu_id": slow}]


def test_a_move_to_a_namesake_in_another_cluster_is_no_regression(lake):
    assert lake.rows("FROM regressions(job := 'moved cluster')") == []


def test_a_host_is_silent_though_its_namesake_sends(lake):
    rows = lake.rows("FROM ingest_health WHERE name IN ('clusters/a', 'label added/a')")
    assert sorted((row["name"], row["cluster"], row["profiles"]) for row in rows) == [
        ("clusters/a", "east", 2), ("clusters/a", "west", 2), ("label added/a", "east", 4)
    ]  # fmt: skip
    status = {row["cluster"]: row["status"] for row in rows if row["name"] == "clusters/a"}
    assert status == {"east": "ok", "west": "silent"}


def test_tuning_counts_each_launch_as_one_capture(lake):
    sizes = lake.column("""
        SELECT count(*) FROM internal.job_captures
        WHERE job IN ('folders', 'hosts', 'two clusters', 'twice') GROUP BY job, capture""")
    assert sizes == [4] * 8
