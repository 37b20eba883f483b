"""Traces as clusters really write them."""

import gzip
import json
import random
import re

import pytest
import zstandard
from cases import Cases
from fuzzing import fuzz
from kernellake.pipelines.base.limits import Limits
from kernellake.pipelines.sources.kineto.clock import nanoseconds
from kernellake.pipelines.sources.kineto.read import read_trace
from kernellake.transforms.traces.tables import trace_tables
from polars.testing import assert_frame_equal
from traces import BASE_NS, H100, TraceBuilder

case = Cases()
FRAME = b"<built-in function run>"
VIEWS = ("kernels", "gemms", "ops", "timeline", "steps", "collectives")


def fill(trace):
    trace.events.append({"ph": "M", "name": "process_name", "pid": 100, "args": {"name": "python"}})
    for _ in range(2):
        with trace.step(), trace.span("python_function", FRAME.decode(), {"Python id": 1}):
            with trace.op("aten::linear", args={"Sequence number": 1, "Fwd thread id": 0}):
                trace.mm(64, 32, 16, bias=True)
            with trace.annotation("block"), trace.op("aten::relu", [[64, 32]]):
                trace.kernel("elementwise_kernel", args={"est. achieved occupancy %": 75})
            with trace.annotation("nccl:all_reduce", [[100]]):
                trace.kernel("ncclKernel_AllReduce", stream=9)
            trace.kernel("Memcpy HtoD", category="gpu_memcpy", args={"bytes": 64})
    return trace


case.add("clean", lambda trace: fill(trace).text())


def replaced(old, new):
    return lambda trace: fill(trace).text().encode().replace(old, new)


def framed(name):
    return replaced(FRAME, name)


def occupancy(value):
    return replaced(b'%": 75', b'%": ' + value)


def edited(change, **dump):
    def make(trace):
        for event in fill(trace).events[1:]:
            change(event)
        return json.dumps(trace.document(), **dump)

    return make


def packed(pack):
    return lambda trace: pack(fill(trace).text().encode())


def old_spelling(event):
    event["cat"] = {
        "kernel": "Kernel",
        "cuda_runtime": "Runtime",
        "gpu_memcpy": "Memcpy",
        "cpu_op": "Operator",
    }.get(event["cat"], event["cat"])
    if "stream" in event["args"]:
        event["tid"] = f"stream {event['args'].pop('stream')}"
        del event["args"]["device"]
    if "Input Dims" in event["args"]:
        event["args"]["Input dims"] = event["args"].pop("Input Dims")


def shuffled(trace):
    random.Random(0).shuffle(fill(trace).events)


def metadata_last(trace):
    return json.dumps(
        {"traceEvents": fill(trace).events, **trace.metadata, "more": [{"a": 1}, {"a": 2}]}
    )


def metadata_long(trace):
    decoy = {"traceEvents": [{"ph": "X"}], "env": "x" * 200_000}
    return json.dumps({"metadata": {"padding": "x" * 70_000, **decoy}, **fill(trace).document()})


# What is done to the clean file, and the warning that it must leave.
SAME_ROWS = {
    "quote": (framed(b'f(mode="a", x={"b": "c", "d": 1})'), "repaired_text"),
    "one_quote": (framed(b'say "hi'), "repaired_text"),
    "backslash": (framed(rb"C:\users\x.py"), "repaired_text"),
    "last_backslash": (framed(b"dir\\"), "repaired_text"),
    "line_break": (framed(b"two\nlines\r\n"), "repaired_text"),
    "control": (framed(b"a\x01\x00\tb"), "repaired_text"),
    "latin1": (framed(b"caf\xe9"), "invalid_utf8"),
    "half_a_pair": (framed(rb"\ud800"), "invalid_utf8"),
    "not_available": (occupancy(b"N/A"), "invalid_value"),
    "inf": (occupancy(b"-inf"), "invalid_value"),
    "nan": (occupancy(b"nan"), "invalid_value"),
    "no_value": (occupancy(b""), "invalid_value"),
    "no_value_then_more": (occupancy(b', "next": 1'), "invalid_value"),
    "quote_in_args": (occupancy(b'"a "b" c"'), "repaired_text"),
    "quote_in_list": (occupancy(b'["a"b", "c"]'), "repaired_text"),
    "comma_in_object": (occupancy(b"75,"), "stray_comma"),
    "comma_after_events": (replaced(b"\n],", b",\n],"), "stray_comma"),
    "comma_at_the_end": (replaced(b'"synthetic"}', b'"synthetic",}'), "stray_comma"),
    "broken_metadata": (replaced(b'"schemaVersion": 1', b'"schemaVersion": , "x": N/A'),
        "invalid_value"),
    "windows_trace_name": (replaced(b'"synthetic"', rb'"C:\users\t.json"'), "repaired_text"),
    "wrong_type": (replaced(b'"bytes": 64', b'"bytes": 64, "grid": 1'), "invalid_value"),
    "foreign_args": (replaced(b'"Python id": 1', b'"device": "cuda:0"'), None),
    "objects_in_args": (occupancy(b'[{"a": 1}, {"ph": "X"}]'), None),
    "bom": (packed(lambda text: b"\xef\xbb\xbf" + text), None),
    "utf16": (packed(lambda text: text.decode().encode("utf-16")), None),
    "utf16_no_mark": (packed(lambda text: text.decode().encode("utf-16-be")), None),
    "utf32": (packed(lambda text: text.decode().encode("utf-32")), None),
    "crlf": (replaced(b"\n", b"\r\n"), None),
    "gzip_named_json": (packed(gzip.compress), None),
    "gzip_members": (packed(lambda t: gzip.compress(t[:999]) + gzip.compress(t[999:])), None),
    "zstd": (packed(zstandard.compress), None),
    "one_line": (edited(dict, separators=(",", ":")), None),
    "pretty": (edited(dict, indent=4, sort_keys=True), None),
    "text_ids": (edited(lambda e: e.update(pid=str(e["pid"]), tid=f"thread {e['tid']}")), None),
    "some_text_ids": (edited(lambda e: e["cat"] == "cpu_op" and e.update(tid=str(e["tid"]))), None),
    "text_times": (edited(lambda e: e.update(ts=str(e["ts"]), dur=str(e["dur"]))), None),
    "numbers_with_a_point": (
        packed(lambda text: re.sub(rb"([ \[]\d{1,9})([],}])", rb"\1.0\2", text)), None,
    ),
    "numbers_as_text": (
        packed(lambda text: re.sub(rb'([ \[])(\d+)([],}])', rb'\1"\2"\3', text)), None,
    ),
    "old_spelling": (edited(old_spelling), None),
    "shuffled": (shuffled, None),
    "metadata_last": (metadata_last, None),
    "metadata_long": (metadata_long, None),
}  # fmt: skip
REFUSED = {
    "empty": (lambda _: b"\n", "empty"),
    "empty_gzip": (lambda _: gzip.compress(b""), "empty"),
    "cut": (packed(lambda text: text[:3000]), "cut_short"),
    "cut_after_the_events": (packed(lambda text: text[:-9]), "cut_short"),
    "cut_gzip": (packed(lambda text: gzip.compress(text)[:-100]), "cut_short"),
    "two_traces": (packed(lambda text: text + text), "invalid_json"),
    "zeros_first": (packed(lambda text: b"\0\0" + text), "invalid_json"),
    "garbled": (replaced(b'"cat": "kernel"', b"\x00\x00\x00"), "invalid_json"),
    "no_events": (lambda trace: trace.text(), "no_events"),
    "deep": (occupancy(b"[" * 100_000 + b"]" * 100_000), "limit_exceeded"),
}
for name, (make, _) in (SAME_ROWS | REFUSED).items():
    case.add(name, make)


@pytest.fixture(scope="module", autouse=True)
def ingested(tmp_path_factory):
    case.ingest(tmp_path_factory.mktemp("kineto"))


@pytest.mark.parametrize("name", SAME_ROWS)
def test_odd_and_broken_files_give_the_clean_file_s_rows(name):
    repairs = set(case.problems(name)) - set(case.problems("clean"))
    assert repairs == {SAME_ROWS[name][1]} - {None}
    for view in VIEWS:
        assert case.rows(view, name) == case.rows(view, "clean") != []


@pytest.mark.parametrize("name", REFUSED)
def test_refusals_give_the_file_and_the_cause(name):
    assert case.values("problems", name, "severity", "code") == [("refused", REFUSED[name][1])]
    assert case.result.status == 1
    assert case.rows("profiles", name) == []


case.add("broken_names", replaced(b"elementwise_kernel", b'k<"a">\\x\n\xff'))


def test_a_repaired_name_reads_as_it_was_written():
    assert 'k<"a">\\x\n\ufffd' in case.values("kernels", "broken_names", "name")
    assert case.problems("broken_names")["repaired_text"] == 2


case.add("bare_array", lambda trace: json.dumps(fill(trace).events))


def test_a_bare_array_has_kernels_and_no_facts():
    assert case.values("kernels", "bare_array", "op") == case.values("kernels", "clean", "op")
    assert case.values("profiles", "bare_array", "device", "rank", "captured_at") == [
        (None, None, None)
    ]


@case
def epoch_times(trace):
    trace.kernel("k", start=111, us=222)
    return (
        trace.text()
        .replace(": 111,", ": 1712345678901234.567,")
        .replace(": 222,", ": 0.001,")
        .replace(": 1000.0,", ": 1712345678901230,")
    )


def test_nanoseconds_survive_on_epoch_sized_timestamps():
    assert case.values("kernels", epoch_times, "start_ns", "time_us") == [
        (1712345678901234567, 0.001)
    ]


def test_the_base_time_is_added_to_relative_timestamps():
    assert case.values("kernels", "clean", "start_ns")[0] == BASE_NS + 1_006_000
    assert case.values("profiles", "clean", "captured_at")[0].startswith("2026-01-01")


@case
def wide_streams(trace):
    for stream in (2**40, 2**63 - 1, 2**64 - 2):
        trace.kernel("k", stream=stream)


def test_stream_ids_of_64_bits_stay_apart():
    assert case.values("kernels", wide_streams, "stream") == [2**40, 2**63 - 1, -2]
    assert case.problems(wide_streams) == {"wide_integer": 1}


@case
def mixed_devices(trace):
    trace.metadata["deviceProperties"].append(
        {**H100, "id": 1, "name": "NVIDIA B200", "numSms": 148}
    )
    trace.mm(8, 8, 8, gpu=1)


def test_the_device_is_the_one_that_ran_the_work():
    assert case.values("profiles", mixed_devices, "device") == ["B200"]


def test_only_named_metadata_is_stored(lake, tmp_path):
    trace = fill(TraceBuilder(metadata={"TOKEN": "hunter2"}, password="hunter2"))
    trace.events[1]["args"]["environment"] = "hunter2"
    lake.ingest(trace.write(tmp_path / "t.json"))
    assert (
        "hunter2"
        not in lake.run(
            "query",
            f"FROM read_parquet('{lake.path}/**/*.parquet', union_by_name = true)",
            "--format",
            "json",
        ).out
    )
    assert lake.value("SELECT count(*) FROM kernels") == 8


@pytest.mark.parametrize("pack", [bytes, lambda text: gzip.compress(text, 0)[:-8]])
def test_salvage_keeps_whole_events_and_marks_the_profile(lake, tmp_path, pack):
    text = fill(TraceBuilder()).text().encode()
    third_kernel = [match.start() for match in re.finditer(b'"cat": "kernel"', text)][2]
    (tmp_path / "t.json").write_bytes(pack(text[: third_kernel + 50]))
    assert "--salvage" in lake.ingest(tmp_path / "t.json", status=1).err
    lake.ingest(tmp_path / "t.json", "--salvage")
    assert lake.value("SELECT count(*) FROM kernels") == 2
    assert lake.row("SELECT partial, device FROM profiles") == {
        "partial": True,
        "device": "H100 SXM",
    }
    assert lake.problems()["salvaged"] == 1


def test_a_trace_cut_before_its_first_kernel_is_not_taken_for_a_cpu_run(lake, tmp_path):
    trace = TraceBuilder()
    with trace.op("aten::mm", [[8, 4], [4, 8]]):
        trace.now += 5
    trace.mm(8, 8, 8)
    # PyTorch writes all the ops before any launch or kernel.
    trace.events.sort(key=lambda event: event.get("cat") != "cpu_op")
    text = trace.text()
    (tmp_path / "t.json").write_text(text[: text.index('"cuda_runtime"')])
    lake.ingest(tmp_path / "t.json", "--salvage")
    assert lake.value("SELECT device FROM profiles") == "H100 SXM"
    assert (lake.rows("gemms"), lake.problems()) == ([], {"salvaged": 1})


def tables_of(path, block_bytes=1 << 20):
    read = read_trace(path, Limits(), block_bytes=block_bytes)
    tables, problems = trace_tables(read.trace)
    return tables, sorted(read.problems + problems)


def assert_same(one, other):
    assert (one[0].keys(), one[1]) == (other[0].keys(), other[1])
    for table, rows in one[0].items():
        assert_frame_equal(rows, other[0][table])


@pytest.mark.parametrize("name", SAME_ROWS)
def test_block_size_never_changes_the_rows(tmp_path, name):
    trace = TraceBuilder()
    content = SAME_ROWS[name][0](trace) or trace.text()
    (tmp_path / "t").write_bytes(content if isinstance(content, bytes) else content.encode())
    whole = tables_of(tmp_path / "t")
    for block_bytes in random.Random(name).sample(range(1, 900), 3):
        assert_same(whole, tables_of(tmp_path / "t", block_bytes))


@pytest.mark.parametrize("seed", range(10))
def test_event_order_never_changes_the_rows(tmp_path, seed):
    rng, trace = random.Random(seed), fill(fill(TraceBuilder()))
    # A coarse clock gives many ties.
    for event in (event for event in trace.events if "ts" in event):
        start, end = event["ts"] // (1 + seed), (event["ts"] + event["dur"]) // (1 + seed)
        event.update(ts=start, dur=end - start)
    ordered = tables_of(trace.write(tmp_path / "t"))
    rng.shuffle(trace.events)
    assert_same(ordered, tables_of(trace.write(tmp_path / "t")))


def test_a_long_trace_is_worked_on_in_parts_with_the_same_rows(tmp_path, monkeypatch):
    path = fill(fill(TraceBuilder())).write(tmp_path / "t")
    whole = tables_of(path)
    monkeypatch.setattr("kernellake.pipelines.sources.kineto.columns._ROWS_IN_LISTS", 4)
    monkeypatch.setattr("kernellake.transforms.traces.linking.nesting._AT_ONCE", 3)
    monkeypatch.setattr("kernellake.transforms.traces.lookups._SLOTS_EACH", 0)
    monkeypatch.setattr("kernellake.transforms.traces.texts._FEW", 0)
    assert_same(whole, tables_of(path, block_bytes=500))


def test_every_cut_is_refused_or_salvaged_to_whole_events(tmp_path):
    text = fill(TraceBuilder()).text().encode()
    ends = [match.end() for match in re.finditer(rb'"cat": "(kernel|gpu_memcpy)".*\}\}', text)]
    for size in random.Random(0).sample(range(ends[0], len(text)), 150):
        (tmp_path / "t").write_bytes(text[:size])
        read = read_trace(tmp_path / "t", Limits(), salvage=True)
        assert read.facts.partial
        assert read.trace.activities.height == sum(end <= size for end in ends), size


def test_fuzzed_traces_end_in_rows_or_a_refusal(tmp_path):
    trace = fill(TraceBuilder(rank=0, world_size=2))
    with trace.op(
        "aten::convolution", [[1, 2, 8], [4, 2, 3], None, "[1]", "[0]", "[1]", "False", "[0]", "1"]
    ):
        trace.kernel("fprop")
    with trace.op("_Linear", [[16, 8], [4, 8]], args={"Sequence number": 2, "Fwd thread id": 0}):
        trace.kernel("nvjet_tst_8x8_TNT")
    with trace.op("_LinearBackward", args={"Sequence number": 2, "Fwd thread id": 1}):
        trace.kernel("nvjet_tst_8x8_NNT")
    record = {"Collective name": "allreduce", "In msg nelems": 4, "dtype": "Float", "Group size": 2}
    trace.kernel("ncclDevKernel", args=record)
    with trace.module("Net_0"), trace.frame("net.py(1): forward"):
        trace.kernel("some_gemm", correlation=trace.call("cudaGraphLaunch"))
    held = {"Total Allocated": 9, "Bytes": -1, "Device Type": 1, "Device Id": 0}
    trace.event("cpu_instant_event", "[memory]", 1001, 0, held)["ph"] = "i"
    trace.event("ac2g", "ac2g", 1002, 0, {}).update(ph="s", id=1)
    assert fuzz(trace.write(tmp_path / "t.json"), salvage=True)["refused"]


@pytest.mark.parametrize("digits", [1, 9, 15, 16, 17, 19])
def test_times_are_exact_at_every_size(digits):
    rng = random.Random(digits)
    times = [
        rng.randrange(min(10**digits, 2**62, 2**43 * 1000 if digits == 16 else 2**62))
        for _ in range(2000)
    ]
    listed = b",".join(b"%d.%03d" % divmod(time, 1000) for time in times)
    assert nanoseconds("ts", listed).to_list() == times
