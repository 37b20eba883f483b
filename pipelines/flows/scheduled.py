"""The flows that deployments run. Their parameters are plain values, as a server stores them."""

from collections import Counter
from dataclasses import asdict
from datetime import UTC, datetime
from functools import partial
from typing import Any

from prefect import flow, get_client, get_run_logger
from prefect.client.schemas.filters import FlowRunFilter
from prefect.client.schemas.objects import State
from prefect.runtime import deployment
from prefect.states import Cancelled, Completed, Failed

from ..api import Lake
from ..base.errors import KernellakeError, UsageError
from ..base.location import Location
from ..ingest.request import IngestRequest
from ..lake.query.keeping import keep_views
from ..lake.query.profile_filter import ProfileFilter
from ..lake.query.snapshot import Snapshot
from .alerts import announce_findings
from .artifact import publish_counts
from .ingest import ingest_steps
from .steps import step

_Outputs = list[dict[str, Any]]


def _skip_overdue() -> None:
    """Runs that fell due during a long one would find nothing to do, and queue without end."""
    if deployment.id is None:
        return
    overdue = FlowRunFilter.model_validate(
        {
            "deployment_id": {"any_": [deployment.id]},
            "state": {"type": {"any_": ["SCHEDULED"]}},
            "expected_start_time": {"before_": datetime.now(UTC)},
        }
    )
    with get_client(sync_client=True) as client:
        for run in client.read_flow_runs(flow_run_filter=overdue):
            if run.auto_scheduled:
                skipped = Cancelled(name="Skipped", message="A later run does its work.")
                client.set_flow_run_state(run.id, skipped, force=True)


def _write_one(lake: str, file: str | None = None, **arguments: Any) -> str:
    names = {key: arguments[key] for key in ("job", "device", "labels") if arguments.get(key)}
    try:
        with Snapshot(Location.of(lake), only=ProfileFilter(**names) if names else None):
            pass
    except UsageError as unknown:
        # Its first profile may be yet to come.
        get_run_logger().warning("Skipped %s: %s", file or "an export", unknown)
        return "skipped"
    if file:
        Lake(lake).report(file, **arguments)
    else:
        Lake(lake).export(**arguments)
    return "written"


def _write(lake: str, outputs: _Outputs) -> tuple[Counter[str], str]:
    """The outcomes and the faults, so that one output's fault does not hold up the others."""
    outcomes, faults = Counter[str](), []
    for output in outputs:
        name = "report" if output.get("file") else "export"
        try:
            outcomes[step(name, partial(_write_one, lake, **output))] += 1
        except (KernellakeError, OSError) as error:
            faults.append(f"{name}: {error}")
    outcomes["failed"] = len(faults)
    return outcomes, " ".join(faults)


@flow(name="kernellake-ingest", persist_result=False)
def scheduled_ingest(request: IngestRequest, outputs: _Outputs | None = None) -> State:
    """Ingests what is new, announces new findings, then writes exports and reports."""
    _skip_overdue()
    try:
        summary = ingest_steps(request)
        # Nobody waits for a scheduled run, and it spares every query until the next.
        step("keep views", partial(keep_views, Location.of(request.lake)))
        step("announce findings", partial(announce_findings, Location.of(request.lake)))
    except (KernellakeError, OSError) as error:
        return Failed(message=str(error))
    if faults := _write(request.lake, outputs or [])[1]:
        return Failed(message=faults)
    return Completed(message=f"{len(summary.ingested)} ingested, {len(summary.refused)} refused")


@flow(name="kernellake-maintain", persist_result=False)
def scheduled_maintain(lake: str, keep_calls: str | None = None) -> State:
    """Compacts the lake, sweeps abandoned rows, and drops per-call rows past an age."""
    _skip_overdue()
    try:
        summary = step("maintain", partial(Lake(lake).maintain, keep_calls=keep_calls))
    except (KernellakeError, OSError) as error:
        return Failed(message=str(error))
    totals = {what: sum(counts.values()) for what, counts in asdict(summary).items()}
    publish_counts("kernellake-maintain", lake, (("done", "count"), totals))
    return Completed()


@flow(name="kernellake-export", persist_result=False)
def scheduled_export(lake: str, outputs: _Outputs) -> State:
    """Writes exports and reports."""
    _skip_overdue()
    outcomes, faults = _write(lake, outputs)
    publish_counts("kernellake-export", lake, (("outputs", "count"), outcomes))
    return Failed(message=faults) if faults else Completed()
