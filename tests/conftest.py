import inspect
import os
import re

import pytest
from lakes import with_catalog
from support import CORPUS, SAMPLES, LakeUnderTest

# A test is slow if it makes its own lake, reads a large one or many views, or starts a process.
LARGE_LAKES = {"demo_lake", "trace_lake", "llm_lake"}
SLOW = re.compile(
    r"/(flows|demo|outputs|sql)/|fuzz|corpus|samples"
    r"|test_(cases|faults|fixture_lakes|limits|model|outputs|postgres|s3|bench_harness)\.py"
)
READS_CATALOG = re.compile("catalog|stock_client")


def pytest_configure(config):
    # A developer's own lake or Prefect server must never be what a test writes to.
    for name in ("KERNELLAKE_LAKE", "PREFECT_API_URL", "PREFECT_PROFILE"):
        os.environ.pop(name, None)
    os.environ["PREFECT_HOME"] = str(config.rootpath / ".pytest_cache" / "prefect")


def pytest_collection_modifyitems(items):
    for item in items:
        fixtures = item._fixtureinfo.name2fixturedefs
        own_lake = "lake" in fixtures and fixtures["lake"][-1].scope == "function"
        if own_lake or LARGE_LAKES & fixtures.keys() or SLOW.search(item.nodeid):
            item.add_marker("slow")


def pytest_sessionfinish(session):
    """In CI a skip is a failure, so that nothing goes untested unseen."""
    reporter = session.config.pluginmanager.get_plugin("terminalreporter")
    if os.environ.get("KERNELLAKE_NO_SKIPS") and reporter and reporter.stats.get("skipped"):
        session.exitstatus = pytest.ExitCode.TESTS_FAILED


@pytest.hookimpl(wrapper=True)
def pytest_runtest_protocol(item):
    """Building the catalog is most of a small ingest's time, so only its readers pay for it."""
    with pytest.MonkeyPatch.context() as patch:
        if not READS_CATALOG.search(inspect.getsource(item.function)):
            for module in ("recost", "maintain"):
                patch.setattr(f"kernellake.pipelines.ingest.{module}.refresh_catalog", id)
        return (yield)


@pytest.fixture
def lake(tmp_path):
    return LakeUnderTest(tmp_path / "lake")


@pytest.fixture(scope="session")
def trace_lake(tmp_path_factory):
    """The corpus's traces. Tests only read it."""
    if not CORPUS.is_dir():
        pytest.skip("the corpus is absent")
    lake = LakeUnderTest(tmp_path_factory.mktemp("traces") / "lake")
    lake.ingest(CORPUS / "traces")
    return lake


@pytest.fixture(scope="session")
def llm_lake(tmp_path_factory):
    """The LLM samples, one of which the corpus holds. Tests only read it."""
    if not SAMPLES.is_dir():
        pytest.skip("the samples are absent")
    lake = LakeUnderTest(tmp_path_factory.mktemp("llm") / "lake")
    lake.ingest(SAMPLES / "llm" / "traces", CORPUS / "traces" / "graph")
    return lake


@pytest.fixture(scope="session")
def demo_lake(tmp_path_factory):
    """The demo's lake, with what the command printed as `demo`. Tests only read it."""
    folder = tmp_path_factory.mktemp("demo")
    lake = LakeUnderTest(folder / "lake")
    lake.demo = lake.run("demo", "--folder", folder)
    assert lake.demo.status == 0, lake.demo.err
    with_catalog(lake.path)
    return lake
