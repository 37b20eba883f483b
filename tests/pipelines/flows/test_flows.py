"""The flows against one real Prefect server."""

import json
import os
import re
import signal
import socket
import stat
from pathlib import Path

import httpx
import pytest
from kernellake.pipelines import Lake
from kernellake.pipelines.base.errors import StorageError
from kernellake.pipelines.flows.scheduled import scheduled_export, scheduled_ingest
from kernellake.pipelines.flows.server import local_server
from kernellake.pipelines.ingest.request import IngestRequest
from kernellake.pipelines.lake.storage.store import Store
from lakes import builder, children, contents, running, start, traces, until, write
from s3_server import free_ports
from support import run_process
from traces import TraceBuilder
from websockets.exceptions import ConnectionClosed, InvalidStatus
from websockets.sync.client import connect


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    """As an earlier release left it, open to all."""
    home = tmp_path_factory.mktemp("server")
    home.chmod(0o755)
    return home


@pytest.fixture(scope="module")
def url(home):
    with local_server(home) as url:
        yield url
    assert "PREFECT_API_AUTH_STRING" not in os.environ


@pytest.fixture(scope="module")
def password(url, home):
    return (home / "password").read_text()


def client_of(url, password):
    return httpx.Client(base_url=url, auth=tuple(password.split(":")), timeout=120, trust_env=False)


@pytest.fixture(scope="module")
def api(url, password):
    with client_of(url, password) as client:
        yield lambda path, **body: client.post(path, json=body).raise_for_status().json()


@pytest.fixture(scope="module")
def drop(tmp_path_factory):
    return traces(tmp_path_factory.mktemp("flows") / "drop", 3)


@pytest.fixture(scope="module")
def serverless(drop):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PREFECT_API_URL", "")
        Lake(drop.parent / "serverless").ingest(drop)
    return contents(drop.parent / "serverless")


@pytest.fixture
def impatient(api, monkeypatch):
    monkeypatch.setattr("kernellake.pipelines.flows.steps.RETRY_DELAYS_S", [0.01, 0.02])


def test_the_flow_gives_the_serverless_rows_and_leaves_a_summary(api, lake, drop, serverless):
    bad = write(drop.parent / "<img>|[a](b).json", builder(9).text()[:500])
    assert "Ingested 3 profiles" in lake.ingest(drop, bad, "--workers", 1, status=1).err
    assert contents(lake.path)[:-1] == serverless[:-1]
    latest = api("/flow_runs/filter", sort="START_TIME_DESC")[0]
    assert latest["state_type"] == "COMPLETED"
    (artifact,) = api("/artifacts/filter", artifacts={"flow_run_id": {"any_": [latest["id"]]}})
    assert "| ingested | 3 |" in artifact["data"] and "ends early" in artifact["data"]
    assert "<img>" not in artifact["data"] and "[a]" not in artifact["data"]


def test_a_passing_fault_is_retried(impatient, lake, drop, serverless, monkeypatch):
    change, faults = Store.change, ["files", "profiles"]

    def flaky(store, name, work):
        if faults and name == faults[-1]:
            raise StorageError(f"no answer for {faults.pop()}")
        return change(store, name, work)

    monkeypatch.setattr(Store, "change", flaky)
    summary = Lake(lake.path).ingest(drop, workers=1)
    assert (faults, len(summary.ingested), summary.duplicates) == ([], 3, 0)
    assert contents(lake.path) == serverless


def test_a_source_that_storage_fails_to_deliver_is_retried_and_a_broken_one_is_not(
    impatient, lake, drop, monkeypatch
):
    from kernellake.pipelines.ingest.analyse import analyse
    from kernellake.pipelines.ingest.processes import Workers
    from kernellake.pipelines.ingest.task import unreadable

    reads = []

    def flaky(_, task, options):
        reads.append(os.path.basename(task.path))  # noqa: PTH119
        failing = {"000.json.gz": 2, "001.json.gz": 99}.get(reads[-1], 0)
        if reads.count(reads[-1]) <= failing:
            return unreadable(OSError("stale handle"))
        return analyse(task, options)

    monkeypatch.setattr(Workers, "analyse", flaky)
    cut = write(drop.parent / "cut.json", builder(9).text()[:500])
    summary = Lake(lake.path).ingest([drop, cut])
    assert [reads.count(name) for name in ("000.json.gz", "001.json.gz", "cut.json")] == [3, 4, 1]
    assert (len(summary.ingested), len(summary.refused)) == (2, 2)


def test_a_permanent_fault_is_not_retried(impatient, lake, drop, monkeypatch):
    from kernellake.pipelines.base.errors import LakeError
    from kernellake.pipelines.ingest.session import IngestSession

    calls = []

    def broken(session):
        calls.append(session)
        raise LakeError("beyond repair")

    monkeypatch.setattr(IngestSession, "plan", broken)
    assert "beyond repair" in lake.ingest(drop, status=1).err
    assert len(calls) == 1


def capture(path, job, host, day, us):
    trace = TraceBuilder(rank=0, world_size=1)
    for _ in range(3):
        with trace.step():
            for size in (2048, 4096, 8192) * 5:
                trace.mm(size, 4096, 4096, us=us * size / 2048)
            trace.synchronize()
    trace.metadata["unique"] = str(path / job / host / str(day))
    write(path / job / host / f"2026-02-{day:02}.json", trace.text())


def test_each_finding_is_one_event_once(api, lake, tmp_path):

    drop = tmp_path / "drop"
    for day in range(1, 7):
        capture(drop, "slowed", "n0", day, 200 if day < 4 else 260)
    pattern = "{job}/{host}/{captured_at}.json"
    request = IngestRequest([str(drop)], str(lake.path), path_pattern=pattern, workers=1)

    def events():
        wanted = {"event": {"prefix": ["kernellake."]}}
        return sorted(event["event"] for event in api("/events/filter", filter=wanted)["events"])

    scheduled_ingest(request)
    assert until(events) == ["kernellake.regression"]
    for host in ("n1", "n2", "n3", "n4"):
        for day in (1, 2):
            capture(drop, "steady", host, day, 300 if host == "n4" else 200)
    scheduled_ingest(request)
    slow = lake.column("SELECT host FROM slow_gpus")
    assert "n4" in slow
    wanted = ["kernellake.regression"] + ["kernellake.slow-gpu"] * len(slow)
    until(lambda: events() == wanted)

    from kernellake.pipelines.base.location import Location
    from kernellake.pipelines.flows.alerts import announce_findings

    assert announce_findings(Location.of(lake.path)) == 0


def test_ray_gives_the_rows_of_the_local_path(api, lake, drop, serverless):
    pytest.importorskip("prefect_ray")
    result = run_process("ingest", drop, "--ray", "local", "--workers", 1, "--lake", lake.path)
    assert result.status == 0, result.err
    assert contents(lake.path) == serverless


def test_the_api_wants_the_password(url, password):
    def status(auth):
        return httpx.post(f"{url}/flows/filter", auth=auth, trust_env=False).status_code

    right = tuple(password.split(":"))
    assert [status(auth) for auth in (None, (right[0], "wrong"), right)] == [401, 401, 200]


@pytest.mark.parametrize("path", ["events/in", "events/out", "logs/out"])
def test_websockets_want_the_password(url, password, path):
    address = f"{url.replace('http', 'ws')}/{path}"

    def answer(token):
        with connect(address, subprotocols=["prefect"], proxy=None) as stream:
            stream.send(json.dumps({"type": "auth", "token": token}))
            return json.loads(stream.recv())["type"]

    with pytest.raises(InvalidStatus):
        connect(address, proxy=None)
    for token in (None, "kernellake:wrong"):
        with pytest.raises(ConnectionClosed, match="1008"):
            answer(token)
    assert answer(password) == "auth_success"


def test_a_command_without_the_password_is_told_so(url, lake, tmp_path):
    env = {name: value for name, value in os.environ.items() if name != "PREFECT_API_AUTH_STRING"}
    result = run_process("ingest", traces(tmp_path / "drop", 1), "--lake", lake.path, env=env)
    assert (result.status, len(result.err.splitlines())) == (1, 1)
    assert "PREFECT_API_AUTH_STRING" in result.err


def test_flows_run_and_skip_an_output_for_an_unknown_name(url, lake, tmp_path, caplog):
    drop = traces(tmp_path / "drop", 1)
    outputs = [
        {"folder": str(tmp_path / "job"), "job": "typo"},
        {"file": str(tmp_path / "label.html"), "labels": {"team": "typo"}},
        {"folder": str(tmp_path / "known"), "job": "train", "views": ["profiles"]},
    ]
    request = IngestRequest([str(drop)], str(lake.path), labels={"job": "train"}, workers=1)
    assert scheduled_ingest(request, outputs, return_state=True).is_completed()
    assert {path.name for path in tmp_path.iterdir()} == {"drop", "lake", "known"}
    assert "Skipped an export: the lake has never seen the job 'typo'" in caplog.text
    wrong = [{"folder": str(tmp_path / "view"), "views": ["typo"]}]
    assert scheduled_export(str(lake.path), wrong, return_state=True).is_failed()


def test_a_scheduled_ingest_leaves_the_fleet_views_kept(url, lake, drop, monkeypatch):
    monkeypatch.setattr("kernellake.pipelines.lake.query.keeping.LEAST_ROWS", 0)
    request = IngestRequest([str(drop)], str(lake.path), workers=1)
    assert scheduled_ingest(request, return_state=True).is_completed()
    (kept,) = (lake.path / "kept").glob("*-fleet_kernels-*")
    calls = lake.value("SELECT count(*) FROM kernels WHERE kind = 'kernel'")
    assert lake.value(f"SELECT sum(calls) FROM '{kept}'") == calls > 0


def test_only_the_owner_can_learn_the_password(home, password, tmp_path_factory):
    modes = [stat.S_IMODE(path.stat().st_mode) for path in (home, home / "password")]
    assert modes == [0o700, 0o600]
    commands = [Path(f"/proc/{pid}/cmdline") for pid in children(os.getpid())]
    lakes = tmp_path_factory.getbasetemp().glob("test_flows_run*/lake/**/*")
    files = [path for path in [*commands, *home.iterdir(), *lakes] if path.is_file()]
    secret = password.partition(":")[2].encode()
    assert [path for path in files if secret in path.read_bytes()] == [home / "password"]


def test_a_server_that_does_not_answer_is_named(lake, drop, monkeypatch):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{closed.getsockname()[1]}/api"
        monkeypatch.setenv("PREFECT_API_URL", f"http://me:hunter2@{address}")
        result = lake.ingest(drop, status=1)
    assert f"server at http://{address} does not answer" in result.err
    assert "hunter2" not in result.err


def test_a_server_that_goes_away_in_mid_run_loses_nothing(api, lake, drop, serverless):
    """It ends the module's server, so no later test may need that."""
    from kernellake.pipelines.flows.client import flush

    flush()
    (server,) = (
        pid
        for pid in children(os.getpid())
        if b"server_process" in Path(f"/proc/{pid}/cmdline").read_bytes()
    )
    with start("ingest", drop, "--workers", 1, "--lake", lake.path) as process:
        until((lake.path / "lake.json").exists)
        os.kill(server, signal.SIGKILL)
        messages = process.communicate(timeout=300)[1]
    assert process.returncode == 1
    assert "does not answer" in messages and len(messages.splitlines()) == 1
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PREFECT_API_URL", "")
        lake.ingest(drop)
    assert contents(lake.path) == serverless


def test_serve_runs_its_schedule_on_a_server_that_stops_with_it(lake, drop, serverless, tmp_path):
    config = write(
        tmp_path / "kernellake.toml",
        f"""
        paths = ["{drop}"]
        lake = "lake"
        every = "1h"
        workers = 1
        name = "nightly"
        [maintain]
        cron = "0 3 * * *"
        [[export]]
        folder = "out"
        views = ["profiles"]
        """,
    )
    env = os.environ | {"PREFECT_API_URL": "", "PREFECT_HOME": str(tmp_path / "prefect")}
    (port,) = free_ports(1)
    with start("serve", "--config", config, "--port", port, env=env) as process:
        try:
            url = re.search(r"http://[\d.:]+", process.stderr.readline())[0]
            file = re.search(r"password in (.*)\.$", process.stderr.readline())[1]
            assert httpx.post(f"{url}/api/flows/filter", trust_env=False).status_code == 401
            assert httpx.get(f"{url}/ui-settings", trust_env=False).json()["auth"] == "BASIC"
            with client_of(f"{url}/api", Path(file).read_text()) as client:
                done = {"flow_runs": {"state": {"type": {"any_": ["COMPLETED", "FAILED"]}}}}
                until((tmp_path / "out" / "manifest.json").exists)
                (run,) = until(lambda: client.post("/flow_runs/filter", json=done).json())
                deployments = client.post("/deployments/filter").json()
            started = children(process.pid)
        finally:
            process.send_signal(signal.SIGTERM)
            messages = process.communicate()[1]
    assert (run["state"]["message"], process.returncode) == ("3 ingested, 0 refused", 0)
    assert "Traceback" not in messages
    schedules = [each["schedules"][0]["schedule"] for each in deployments]
    assert {each.get("cron") or each["interval"] for each in schedules} == {"0 3 * * *", 3600}
    assert contents(lake.path) == serverless
    until(lambda: not any(map(running, started)))
