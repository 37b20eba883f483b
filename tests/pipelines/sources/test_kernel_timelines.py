"""Timelines from rocprofv3 and Nsight Systems, in synthetic files."""

import json

import pytest
from counter_files import START, Cases, part, write_agents, write_csv, write_database
from fuzzing import CASES, fuzz

EPOCH_NS = 1_767_225_600 * 10**9


def span(start, end, names=("start", "end"), base=START):
    return dict(zip(names, (base + start, base + end), strict=True))


def csv_span(start, end):
    return span(start, end, ("Start_Timestamp", "End_Timestamp"))


def write_rocprof(folder, pid, agent, hsa=False):
    geometry = {f"Workgroup_Size_{a}": n for a, n in zip("XYZ", (64, 4, 1), strict=True)}
    geometry |= {f"Grid_Size_{a}": n for a, n in zip("XYZ", (650, 8, 1), strict=True)}
    kernel = {"Kind": "KERNEL_DISPATCH", "Agent_Id": agent, "Queue_Id": 3, "Stream_Id": 0}
    kernels = [
        kernel | {"Kernel_Name": "solve", "Correlation_Id": 1} | csv_span(2000, 5000) | geometry,
        kernel | {"Kernel_Name": "ruined", "Correlation_Id": 9} | csv_span(7000, 6000) | geometry,
    ]
    thread = {"Process_Id": pid, "Thread_Id": pid}
    call = {"Domain": "HIP_RUNTIME_API", "Function": "hipLaunchKernel", "Correlation_Id": 1}
    if hsa:
        # The kernel then has the id of the HSA call inside its launch.
        inner = call | {"Domain": "HSA_CORE_API", "Function": "hsa_signal_store_screlease"}
        write_csv(folder / f"{pid}_hsa_api_trace.csv", [inner | thread | csv_span(600, 700)])
        call["Correlation_Id"] = 4
    marker = {"Domain": "MARKER_CORE_API", "Function": "smooth", "Correlation_Id": 2}
    copy = {"Direction": "MEMORY_COPY_DEVICE_TO_HOST", "Source_Agent_Id": agent}
    copy |= {"Destination_Agent_Id": "Agent 0", "Correlation_Id": 3}
    write_csv(folder / f"{pid}_hip_api_trace.csv", [call | thread | csv_span(500, 900)])
    write_csv(folder / f"{pid}_marker_api_trace.csv", [marker | thread | csv_span(100, 1000)])
    write_csv(folder / f"{pid}_memory_copy_trace.csv", [copy | csv_span(8000, 9000)])
    write_agents(folder / f"{pid}_agent_info.csv")
    return write_csv(folder / f"{pid}_kernel_trace.csv", kernels)


def write_rocpd(path):
    gpu = {"type": "GPU", "name": "gfx942", "product_name": "AMD Radeon Graphics"}
    gpu["extdata"] = json.dumps({"cu_count": 304, "device_id": 29857})
    geometry = {"grid_x": 650, "grid_y": 8, "grid_z": 1}
    geometry |= {"workgroup_x": 64, "workgroup_y": 4, "workgroup_z": 1}
    kernel = {"name": "solve", "agent_abs_index": 5, "queue_id": 3, "stack_id": 1}
    call = {"category": "HIP_RUNTIME_API_EXT", "name": "hipLaunchKernel", "stack_id": 1, "tid": 7}
    marker = {"category": "MARKER_CORE_RANGE_API", "name": "roctxThreadRangeA", "tid": 7}
    return write_database(
        path,
        rocpd_info_agent=[gpu | {"id": i, "absolute_index": 4 + i} for i in range(2)],
        rocpd_info_node=[{"hostname": "node7"}],
        kernels=[kernel | geometry | span(2000, 5000)],
        regions=[
            call | span(500, 900) | {"stack_id": 4},
            call | span(600, 700) | {"category": "HSA_CORE_API", "name": "hsa_signal_store"},
            marker | span(100, 1000) | {"extdata": '{"message": "smooth"}'},
        ],
    )


def write_rocpd_4(path, agent="agent_absolute_index"):
    """The names in rocprofiler-sdk's versions/4.1.0/data_views.sql."""
    gpu = {"type": "GPU", "name": "gfx942", "product_name": "AMD Instinct MI300X"}
    resources = {"arch_vgpr_count": 96, "accum_vgpr_count": 32, "lds_block_size": 512}
    kernel = {"name": agent, "queue_id": 3, "grid_x": 64, "workgroup_x": 64} | resources
    copy = {"name": "MEMORY_COPY_DEVICE_TO_HOST", "dst_agent_absolute_index": 0, "size": 8}
    return write_database(
        path,
        rocpd_info_agent=[gpu | {"id": 9 - i, "absolute_index": 1 + i} for i in range(2)],
        kernels=[kernel | {agent: 1 + i} | span(2000, 5000 + 1000 * i) for i in range(2)],
        memory_copies=[copy | {"src_agent_absolute_index": 2} | span(7000, 8000)],
    )


def write_nsys(path):
    """Two processes use the same correlation id, and each calls its GPU 0."""
    texts = ["solve", "cudaLaunchKernel_v7000", "registered"]
    pids = [2**48 + pid * 2**24 for pid in (70, 71)]
    activity = {"deviceId": 0, "streamId": 7, "correlationId": 1}
    geometry = {"gridX": 11, "gridY": 2, "gridZ": 1, "blockX": 64, "blockY": 4, "blockZ": 1}
    kernel = activity | geometry | {"demangledName": 0} | span(2000, 5000, base=0)
    call = {"nameId": 1, "correlationId": 1}
    copy = activity | {"correlationId": 2, "globalPid": pids[0], "copyKind": 1, "bytes": 64}
    return write_database(
        path,
        StringIds=[{"id": i, "value": text} for i, text in enumerate(texts)],
        CUPTI_ACTIVITY_KIND_KERNEL=[kernel | {"globalPid": pid} for pid in pids],
        CUPTI_ACTIVITY_KIND_MEMCPY=[copy | {"srcKind": 1, "dstKind": 2} | span(6000, 7000, base=0)],
        CUPTI_ACTIVITY_KIND_RUNTIME=[
            call | {"globalTid": pid + 5} | span(at, at + 100, base=0)
            for pid, at in zip(pids, (500, 600), strict=True)
        ],
        NVTX_EVENTS=[
            {"text": "smooth, op_id = 12", "globalTid": pids[0] + 5, "start": 100, "end": 1000},
            {"textId": 2, "globalTid": pids[1] + 5, "start": 100, "end": 1000},
            {"text": "a mark", "globalTid": pids[0] + 5, "start": 400},
        ],
        TARGET_INFO_GPU=[{"id": i, "name": "NVIDIA H200", "smCount": 132} for i in (2, 3)],
        TARGET_INFO_CUDA_DEVICE=[{"gpuId": 2 + i, "cudaId": 0, "pid": 70 + i} for i in range(2)],
        TARGET_INFO_SESSION_START_TIME=[{"utcEpochNs": EPOCH_NS}],
        TARGET_INFO_SYSTEM_ENV=[{"name": "Hostname", "value": "node7"}],
    )


@pytest.fixture(scope="module")
def cases(tmp_path_factory):
    root = tmp_path_factory.mktemp("timelines") / "runs"
    write_rocprof(root / "csv", 10, 4)
    write_rocprof(root / "csv", 11, "Agent 5", hsa=True)
    write_rocpd(root / "rocpd" / "7_results.db")
    write_rocprof(root / "rocpd", 7, 5)
    write_rocpd_4(root / "rocpd-4" / "8_results.db")
    write_rocpd_4(root / "rocpd-next" / "8_results.db", "agent_place")
    write_nsys(root / "nsys")
    write_database(root / "no-gpu", TARGET_INFO_SESSION_START_TIME=[{"utcEpochNs": EPOCH_NS}])
    write_database(root / "other.db", kernels=[{"name": "linux", "version": 6}])
    return Cases(root, status=1)


@pytest.mark.parametrize(
    ("case", "gpu"),
    [("csv/10_kernel_trace.csv", 0), ("csv/11_kernel_trace.csv", 1), ("rocpd", 1)],
)
def test_each_rocprof_process_is_a_profile_with_its_launches_and_ranges(cases, case, gpu):
    (row,) = [row for row in cases.rows("kernels", case) if row["name"] == "solve"]
    assert part(row, "time_us", "queued_us", "annotation") == (3, 1.5, "smooth")
    assert part(row, "device_index", "stream", "grid_blocks", "block_threads") == (gpu, 3, 22, 256)
    assert row["start_ns"] == START + 2000
    assert cases.row("profiles", case)["device"] == "MI300X"


def test_a_newer_database_keeps_its_gpus_apart(cases):
    rows = cases.rows("kernels", "rocpd-4")
    columns = ("kind", "device_index", "time_us", "registers", "shared_memory_bytes")
    assert {part(row, *columns) for row in rows} == {
        ("kernel", 0, 3, 128, 512),
        ("kernel", 1, 4, 128, 512),
        ("memcpy", 1, 1, None, None),
    }
    assert "unknown_gpu_index" not in cases.counts("rocpd-4")
    assert cases.counts("rocpd-next")["unknown_gpu_index"] == 2


def test_copies_and_impossible_times(cases):
    rows = {row["name"]: row for row in cases.rows("kernels", "csv/11_kernel_trace.csv")}
    assert part(rows["Memcpy DtoH"], "kind", "device_index", "time_us") == ("memcpy", 1, 1)
    assert part(rows["ruined"], "time_us", "time_flag") == (None, "bad_duration")


def test_nsys_keeps_its_processes_apart(cases):
    columns = "name", "device_index", "queued_us", "annotation", "grid_blocks", "start_ns"
    assert {part(row, *columns) for row in cases.rows("kernels", "nsys")} == {
        ("solve", 2, 1.5, "smooth", 22, EPOCH_NS + 2000),
        ("solve", 3, 1.4, "registered", 22, EPOCH_NS + 2000),
        ("Memcpy HtoD (Pinned -> Device)", 2, None, None, None, EPOCH_NS + 6000),
    }
    profile = cases.row("profiles", "nsys")
    assert part(profile, "device", "host") == ("H200", "node7")
    assert profile["captured_at"].startswith("2026-01-01")


def test_timelines_join_the_fleet_views(cases):
    rows = cases.lake.rows("FROM fleet_kernels WHERE name = 'solve'")
    assert {part(row, "device", "calls") for row in rows} == {("MI300X", 3), ("H200", 2)}


def test_an_export_with_no_gpu_is_refused_and_another_database_passed_over(cases):
    assert "nsys profile" in cases.problems("no-gpu")["empty"]["message"]
    assert not cases.problems("other.db")


@pytest.mark.parametrize("file", ["1_kernel_trace.csv", "1_hip_api_trace.csv", "nsys", "rocpd"])
def test_fuzz(tmp_path, file):
    write_rocprof(tmp_path, 1, "Agent 4")
    write_nsys(tmp_path / "nsys")
    write_rocpd(tmp_path / "rocpd")
    assert fuzz(tmp_path / file, CASES if file == "nsys" else CASES // 3 + 1)["refused"]
