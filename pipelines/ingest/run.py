"""Runs an ingest: as a Prefect flow where an API is configured, otherwise on local processes."""

from collections.abc import Callable
from contextlib import ExitStack

from ..lake.catalog import CatalogDraft
from ..lake.location import Location
from .pool import analysing
from .prefect_api import configured_api
from .request import IngestRequest, IngestSummary
from .session import IngestSession

# The catalog is drafted while the last few seconds' worth is read, and not after it.
_LAST_BYTES = 50_000_000
# Called with the number of sources done and the number in all.
Progress = Callable[[int, int], None]


def ingest(request: IngestRequest, progress: Progress | None = None) -> IngestSummary:
    # Made first on either path, so that a wrong argument is reported before a server is asked.
    session = IngestSession(request)
    if request.ray or configured_api():
        from ..flows.launch import run_ingest_flow

        return run_ingest_flow(request, progress)
    tasks = session.plan()
    location, unread = Location.of(request.lake), sum(task.size for task in tasks)
    with ExitStack() as drafting:

        def draft_if_due() -> CatalogDraft | None:
            due = location.local and 0 < unread < _LAST_BYTES
            return drafting.enter_context(CatalogDraft(location)) if due else None

        draft = draft_if_due()
        with analysing(tasks, session.options, request.workers) as results:
            session.open()
            if draft:
                draft.complete()
            for done, (task, result) in enumerate(results, 1):
                session.accept(task, result)
                unread -= task.size
                if not draft and (draft := draft_if_due()):
                    draft.complete()
                # The last commit is left to `finish`, which builds the catalog meanwhile.
                if session.commit_due and done < len(tasks):
                    session.commit()
                if progress:
                    progress(done, len(tasks))
        return session.finish(draft)
