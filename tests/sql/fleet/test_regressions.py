import json

import pytest
from fleets import DAY, KERNEL, OTHER_KERNEL, Fleet
from support import LakeUnderTest
from traces import BASE_NS, FP32, TraceBuilder

FAST, SLOW = {}, {"pace": 1.2}
STEPS = {"steps": 3, "comm_us": 200}
# Each job's work, day by day.
REGRESSED = {
    "gemms": [FAST] * 3 + [SLOW] * 3,
    "four profiles": [FAST] * 2 + [SLOW] * 2,
    "new kernel": [FAST, SLOW | {"kernel": OTHER_KERNEL}],
    "new version": [FAST] * 3 + [SLOW | {"version": 12080}],
    "new ROCm": [{"version": 60342134}, SLOW | {"version": 70051831}],
    "one shape": [FAST] * 3 + [{"first_shape_pace": 1.35}] * 2,
    "other op": [{"add_pace": 1}] * 2 + [{"add_pace": 1.5, "add_kernel": "unrolled_kernel"}] * 2,
    "idle": [STEPS] * 3 + [STEPS | {"idle_us": 300}] * 2,
    "idle, no steps": [FAST] * 3 + [{"idle_us": 400}] * 2,
    "communication": [STEPS] * 3 + [STEPS | {"comm_us": 500}] * 2,
    "everything": [{"add_pace": 1}] * 2 + [SLOW | {"add_pace": 1.2}] * 2,
    "fixed": [FAST] * 2 + [SLOW] * 3 + [FAST] * 3,
    "new work beside": [FAST] * 2 + [SLOW | {"add_pace": 9}] + [SLOW],
    "twice": [FAST] * 3 + [SLOW] * 3 + [{"pace": 1.5}] * 3,
}
STEADY = {
    "bigger batch": [STEPS] * 3 + [STEPS | {"m": 4096, "comm_us": 600}] * 3,
    "one bad day": [FAST] * 2 + [SLOW] + [FAST] * 2,
    "one bad last day": [FAST] * 3 + [SLOW],
    "one lucky first day": [FAST] + [SLOW] * 3,
    "faster": [SLOW] * 2 + [FAST] * 2,
    "faster, then other work": [SLOW] * 3 + [FAST] * 2 + [{"m": 512}] * 2,
    "partial": [FAST] * 2 + [SLOW | {"cut": True}] * 2,
    "more ranks": [STEPS | {"rank": 0, "world_size": 2}] * 2
    + [STEPS | {"rank": 0, "world_size": 64, "comm_us": 600}] * 2,
    "few calls": [{"repeats": 1}] * 2 + [SLOW | {"repeats": 1}] * 2,
    "erratic": [{"pace": pace} for pace in (1.2, 1, 1.2, 1, 1.03, 1.2, 1.14, 1.3)],
}
X, Q = [64, 64, 128, 128], [8, 16, 1024, 64]
# An op, its kernel, and its arguments before and after a change that doubles its cost.
OTHER_WORK = {
    "causal": (
        "aten::_scaled_dot_product_flash_attention", "flash_fwd_kernel",
        [Q, Q, Q, "0.", "True", "False"], [Q, Q, Q, "0.", "False", "False"],
    ),
    "padding": (
        "aten::constant_pad_nd", "elementwise_kernel", [X, "[0, 0]", "0"], [X, "[0, 256]", "0"]
    ),
    "window": (
        "aten::avg_pool2d", "avg_pool2d_out_cuda_frame",
        [X, "[2, 2]", "[2, 2]", "[0, 0]"], [X, "[2, 2]", "[1, 1]", "[0, 0]"],
    ),
    "type": ("aten::relu", "elementwise_kernel", [X], [(X, FP32)]),
    # Only this one is the same work: an operand's value costs nothing.
    "same arguments": ("aten::add", "elementwise_kernel", [X, X, "1"], [X, X, "0.5"]),
}  # fmt: skip


def other_work(folder):
    for job, (op, kernel, *arguments) in OTHER_WORK.items():
        for day in range(4):
            trace = TraceBuilder(base_ns=BASE_NS + day * DAY * 60 * 10**9, host_name=job)
            for _ in range(10):
                with trace.op(op, arguments[day // 2]):
                    trace.kernel(kernel, 500 * (1 + day // 2))
            trace.write(folder / job / f"{day}.json")
        (folder / job / "kernellake.json").write_text(json.dumps({"job": job}))


@pytest.fixture(scope="module")
def lake(tmp_path_factory):
    fleet = Fleet(tmp_path_factory.mktemp("traces"))
    for job, days in (REGRESSED | STEADY).items():
        for day, work in enumerate(days):
            fleet.add(job, day * DAY, **work)
    for day in range(4):
        late = day >= 2
        fleet.on("moved to a slow host", late, day * DAY, pace=1.2 if late else 1)
        for host, pace in enumerate([1, 1, 1.2]):
            fleet.on("takes turns", host, day * DAY + 60 * host, pace=pace * (1.2 if late else 1))
        for rank in range(2):
            place = {"rank": rank, "world_size": 2}
            work = {"pace": 1.2} if late and rank else {"comm_us": 456} if late else {}
            fleet.on("one rank degrades", rank, day * DAY, **place, **STEPS | work)
            fleet.on("one long run", rank, 10 * day, "r", **place, pace=1.2 if late else 1)
    other_work(fleet.folder)
    lake = LakeUnderTest(tmp_path_factory.mktemp("lake"))
    lake.ingest(fleet.folder, "--workers", 1, "--salvage")
    return lake


@pytest.fixture(scope="module")
def rows(lake):
    return lake.rows("SELECT *, day(captured_at) - 1 AS day FROM regressions ORDER BY captured_at")


@pytest.fixture(scope="module")
def found(rows):
    return {row["job"]: row for row in rows}


def test_each_regression_is_listed_once_on_its_day(rows):
    days = {
        "gemms": 3, "four profiles": 2, "new kernel": 1, "new version": 3, "one shape": 3,
        "other op": 2, "idle": 3, "idle, no steps": 3, "communication": 3, "fixed": 2, "twice": 3,
        "one long run": 0, "takes turns": 2, "everything": 2, "new ROCm": 1,
        "same arguments": 2, "new work beside": 2,
    }  # fmt: skip
    assert sorted((row["job"], row["day"]) for row in rows) == sorted([*days.items(), ("twice", 6)])


@pytest.mark.parametrize(
    ("job", "cause", "slowdown"),
    [
        ("gemms", "gemm", 20),
        ("one long run", "gemm", 20),
        ("takes turns", "gemm", 20),
        ("everything", "gemm", 20),
        ("one shape", "gemm", 3.5),
        ("other op", "other ops", 50),
        ("idle", "idle", 20),
        ("communication", "communication", 20),
    ],
)
def test_cause_and_size(found, job, cause, slowdown):
    assert found[job]["cause"] == cause
    assert found[job]["slowdown_pct"] == pytest.approx(slowdown, abs=1.5)


def test_it_names_what_slowed(found):
    (shape,) = found["one shape"]["shapes"]
    assert shape.startswith("GEMM 2048x1024x")
    assert found["other op"]["shapes"][0].startswith("aten::add [[2048,")
    assert [len(found[job]["shapes"]) for job in ("gemms", "everything")] == [4, 5]


def test_it_says_what_changed(found):
    def changed(job):
        return found[job]["kernel_changed"], found[job]["version_changed"]

    assert changed("gemms") == (False, False)
    assert changed("new kernel") == changed("other op") == (True, False)
    assert changed("new version") == (False, True)
    row = found["new kernel"]
    assert (row["kernel_before"], row["kernel_after"]) == (KERNEL, OTHER_KERNEL)
    assert found["new version"]["versions_after"] == "CUDA 12.8"
    assert found["new ROCm"]["versions_before"] == "ROCm 6.3 (build 42134)"
    assert found["new ROCm"]["versions_after"] == "ROCm 7.0 (build 51831)"


def test_a_fixed_regression_is_not_ongoing(found):
    assert [job for job, row in found.items() if not row["ongoing"]] == ["fixed"]


def test_since_does_not_cut_off_the_baseline(lake, found):
    row = lake.row("FROM regressions(job := 'gemms', since := '2026-01-04')")
    assert row["finding_id"] == found["gemms"]["finding_id"]
    assert lake.rows("FROM regressions(job := 'gemms', since := '2026-01-05')") == []


def test_its_two_profiles_can_be_compared(lake, found):
    row = found["one shape"]
    top = lake.row(f"FROM compare('{row['profile_before']}', '{row['profile_after']}') LIMIT 1")
    assert row["shapes"][0].startswith(top["what"])
    assert top["change_pct"] == pytest.approx(35, abs=3)
