import pytest
from counter_files import START, write_csv
from fleets import DAY, Fleet
from support import LakeUnderTest
from traces import BASE_NS, TraceBuilder
from tt_files import op, write_ops


@pytest.fixture(scope="module")
def lake(tmp_path_factory):
    fleet = Fleet(tmp_path_factory.mktemp("traces"))
    days = {"daily": [7, 8, 9, 10], "stopped": [0, 1, 2, 3], "every fifth day": [-10, -5, 0, 5]}
    for job, captures in days.items():
        for day in captures:
            fleet.on(job, "a", day * DAY, repeats=1)
    fleet.on("ad hoc", "a", labels={"job": None})
    fleet.on("cut", "a", 10 * DAY, cut=True)
    fleet.on("nameless", "a", 10 * DAY, device=None)
    fleet.on("refused", "a", 10 * DAY).with_name("empty.json").write_text('{"traceEvents": [[')
    undated = TraceBuilder(base_ns=0)
    undated.mm(8, 8, 8)
    undated.write(fleet.on("undated", "a"))
    shapeless = TraceBuilder(base_ns=BASE_NS + 10 * DAY * 60 * 10**9)
    with shapeless.op("aten::mm"):
        shapeless.kernel("ampere_sgemm_128x64_tn")
    shapeless.write(fleet.on("shapeless", "a"))
    lake = LakeUnderTest(tmp_path_factory.mktemp("lake"))
    lake.ingest(fleet.folder, "--workers", 1, "--salvage", status=1)
    return lake


def test_each_host_and_job_has_its_status(lake):
    jobs = {
        "daily": ("ok", None),
        "every fifth day": ("ok", None),
        "undated": ("ok", None),
        "stopped": ("silent", "Nothing for 168 hours."),
        "cut": ("poor", "Recent faults: cut short (1 of 1)."),
        "nameless": ("poor", "Recent faults: unknown device (1 of 1)."),
        "shapeless": ("poor", "Recent faults: no shapes (set record_shapes=True) (1 of 1)."),
        "refused": ("poor", "Files refused: 1."),
    }
    hosts = {f"{job}/a": health for job, health in jobs.items()} | {"ad hoc/a": ("ok", None)}
    rows = lake.rows("ingest_health")
    assert {row["name"]: (row["status"], row["message"]) for row in rows} == jobs | hosts
    assert rows[0]["status"] == "silent"


def test_other_formats_are_judged_by_what_they_can_record(tmp_path):
    kernel = {"Kind": "KERNEL_DISPATCH", "Agent_Id": 2, "Queue_Id": 1, "Correlation_Id": 1}
    times = {"Start_Timestamp": START, "End_Timestamp": START + 900}
    gemm = kernel | times | {"Kernel_Name": "Cijk_Ailk_Bljk"}
    write_csv(tmp_path / "drop" / "timeline" / "1_kernel_trace.csv", [gemm])
    write_ops(tmp_path / "drop" / "backwards" / "ops.csv", [op("Add", 5), op("Add", -3)])
    lake = LakeUnderTest(tmp_path / "lake")
    lake.ingest(tmp_path / "drop" / "timeline", "--label", "job=timeline", "--device", "MI300X")
    lake.ingest(tmp_path / "drop" / "backwards", "--label", "job=backwards")
    assert lake.value("SELECT count(*) FROM gemms WHERE m IS NULL") == 1
    assert {row["name"]: row["message"] for row in lake.rows("ingest_health")} == {
        "timeline": None,
        "backwards": "Recent faults: impossible times (1 of 1).",
    }
