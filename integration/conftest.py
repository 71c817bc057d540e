import contextlib
import os
import shutil
import tempfile

import pytest

from fault_proxy import FaultProxy
from harness import ROOT, RUNTIMES, Engine, Mayfly
from web_site import Site


@contextlib.contextmanager
def private_engine(*options):
    # Not under pytest's folder: socket paths must be short.
    engine = Engine(tempfile.mkdtemp(prefix="mayfly-", dir="/tmp"), *options)
    try:
        engine.start()
        yield engine
    finally:
        engine.stop()
        shutil.rmtree(engine.folder)


@pytest.fixture(scope="session")
def engine():
    options = ["--stable-runsc"] if os.environ.get("MAYFLY_TEST_STABLE_RUNSC") else []
    with private_engine(*options) as started:
        started.build_image("python")
        yield started


@pytest.fixture
def new_engine():
    with contextlib.ExitStack() as stack:
        yield lambda *options: stack.enter_context(private_engine(*options))


def leaving_nothing(engine, runtime, folder):
    before = set(engine.containers())
    yield Mayfly(engine, runtime, folder)
    left = set(engine.containers()) - before
    if left:
        engine.docker("rm", "-f", *left)
    assert not left, "the test left containers"


@pytest.fixture(params=RUNTIMES)
def mayfly(request, engine, tmp_path):
    yield from leaving_nothing(engine, request.param, tmp_path)


@pytest.fixture
def runc(engine, tmp_path):
    """For what does not depend on the runtime."""
    yield from leaving_nothing(engine, "runc", tmp_path)


@pytest.fixture
def proxy(engine):
    with FaultProxy(engine.socket) as started:
        yield started


@pytest.fixture(scope="session")
def data_analysis(engine):
    """The shipped policy's text, to put in one that names a runtime."""
    engine.build_image("data-analysis")
    return (ROOT / "policies/data-analysis.yaml").read_text().replace("version: 1", "")


@pytest.fixture
def site():
    with Site() as started:
        yield started
