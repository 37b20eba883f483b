"""Runs the ingest flow from a command, where the user wants a summary and not Prefect's log."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from ..ingest.prefect_api import configured_api
from ..ingest.request import IngestRequest, IngestSummary
from .server import local_server


@contextmanager
def _quiet_console() -> Iterator[None]:
    """The log still goes to the server, and so to the UI."""
    from .client import console_handlers

    handlers = console_handlers()
    levels = [handler.level for handler in handlers]
    for handler in handlers:
        handler.setLevel(logging.CRITICAL)
    # Prefect heeds this when it fails to send its log.
    complains, logging.raiseExceptions = logging.raiseExceptions, False
    try:
        yield
    finally:
        logging.raiseExceptions = complains
        for handler, level in zip(handlers, levels, strict=True):
            handler.setLevel(level)


@contextmanager
def _any_server() -> Iterator[str]:
    """The configured server, else a local one for the length of the block."""
    if url := configured_api():
        from .client import connected

        with connected(url):
            yield url
    else:
        with local_server() as url:
            yield url


def run_ingest_flow(
    request: IngestRequest, progress: Callable[[int, int], None] | None
) -> IngestSummary:
    with _quiet_console(), _any_server():
        from .ingest import PROGRESS, ingest_flow

        token = PROGRESS.set(progress)
        try:
            return ingest_flow(request)
        finally:
            PROGRESS.reset(token)
