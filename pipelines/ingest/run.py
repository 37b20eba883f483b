"""Runs an ingest: as a Prefect flow where an API is configured, otherwise on local processes."""

from collections.abc import Callable
from contextlib import ExitStack

from ..lake.catalog import CatalogDraft
from ..lake.location import Location
from .pool import analysing, cores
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
            for done in range(1, len(tasks) + 1):
                # Not sooner: the last sources and the last commit leave cores idle.
                if draft and len(tasks) - done < (request.workers or cores()):
                    draft.complete()
                task, result = next(results)
                session.accept(task, result)
                unread -= task.size
                draft = draft or draft_if_due()
                # The last commit is left to `finish`, which builds the catalog meanwhile.
                if session.commit_due and done < len(tasks):
                    session.commit()
                if progress:
                    progress(done, len(tasks))
        return session.finish(draft)
