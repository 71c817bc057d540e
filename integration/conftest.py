import contextlib
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from backends import BACKENDS, Backend, Delegation
from fault_proxy import FaultProxy
from harness import (
    EMULATED, NESTED, NODE, ROOT, RUNTIMES, STOCK, WITHOUT_ENGINE, Engine, Mayfly, need, slow_on
)
from web_site import Site

# What the scripts that run the tests in an emulated machine have made ready there.
PREPARED = Path("/prepared")
# These try the packages, which scripts/test-install builds.
collect_ignore = [] if os.environ.get("MAYFLY_PACKAGES") else ["shipping"]


def pytest_configure(config):
    config.addinivalue_line("markers", "slow: CI leaves it out, and scripts/test-full runs it")
    # Debian 12's docker package would cause this warning in each test that uses it.
    config.addinivalue_line("filterwarnings", "ignore:distutils Version:DeprecationWarning")


@contextlib.contextmanager
def private_engine(*options, within=()):
    if WITHOUT_ENGINE:
        pytest.skip("this needs an engine, so scripts/test runs it")
    # Not under pytest's folder: socket paths must be short.
    engine = Engine(tempfile.mkdtemp(prefix="mayfly-", dir="/tmp"), *options, within=within)
    try:
        if EMULATED and not options:
            (PREPARED / "data").rename(engine.folder / "data")
        engine.start()
        yield engine
    finally:
        engine.stop()
        shutil.rmtree(engine.folder)


@pytest.fixture(scope="session")
def engine():
    options = ["--stable-runsc"] if os.environ.get("MAYFLY_TEST_STABLE_RUNSC") else []
    with private_engine(*options, *(["--stock"] if STOCK else [])) as started:
        started.build_image("python")
        yield started


@pytest.fixture
def new_engine():
    with contextlib.ExitStack() as stack:
        yield lambda *options, **more: stack.enter_context(private_engine(*options, **more))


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
def runsc(engine, tmp_path):
    yield from leaving_nothing(engine, "runsc", tmp_path)


@pytest.fixture
def faulty(runc, proxy):
    """The CLI, with the proxy between it and the engine."""
    runc.env["DOCKER_HOST"] = proxy.address
    return runc


@pytest.fixture(scope="session")
def podman():
    with private_engine("--kind", "podman", *(["--stock"] if STOCK else [])) as started:
        started.build_image("python")
        yield started


@pytest.fixture(scope="session")
def containerd():
    with private_engine("--kind", "containerd") as started:
        yield started


@pytest.fixture(scope="session")
def open_folder():
    """One that any user can enter, unlike pytest's."""
    with tempfile.TemporaryDirectory(prefix="mayfly-", dir="/tmp") as folder:
        os.chmod(folder, 0o755)
        yield Path(folder)


@pytest.fixture
def on_backend(request, open_folder):
    """Gives the CLI on the named backend, and fails a test that leaves anything there."""
    made = []

    def make(name):
        if NESTED:
            engine = Engine(open_folder)  # It is never started.
        else:
            engine = request.getfixturevalue("podman" if name.startswith("podman") else "engine")
        caches = {"rootless": "user's cache", "containerd": "plain cache"}
        cache = open_folder / caches.get(name.partition("-")[0], "cache, shared")
        if EMULATED and not cache.exists():
            source = PREPARED / ("user" if name.startswith("rootless") else "root")
            subprocess.run(["cp", "-al", source, cache], check=True)
        cache.mkdir(exist_ok=True)
        backend = Backend(name, engine, Path(tempfile.mkdtemp(dir=open_folder)), cache)
        if backend.kind == "containerd":
            backend.use_containerd(request.getfixturevalue("containerd"))
        if backend.is_rootless:
            delegation = Delegation(backend.folder.name)
            stack.callback(delegation.remove)
            backend.drop_root(delegation.command)
        elif backend.kind in ("oci", "containerd") and not NESTED:
            # Here, since the first run would tell of it on stderr.
            assert backend.call("image", "import", "mayfly/python").returncode == 0
        made.append(backend)
        return backend

    with contextlib.ExitStack() as stack:
        yield make
        assert [path for backend in made for path in backend.leftovers()] == []


# CI has containerd with runc, runsc without Docker, and one test of the two together.
@pytest.fixture(params=slow_on(BACKENDS, "containerd-runsc"))
def backend(request, on_backend):
    return on_backend(request.param)


@pytest.fixture
def fork(on_backend):
    return on_backend("fork")


@pytest.fixture(scope="session")
def preloading(engine):
    """Gives a policy that imports one module of integration/preloads."""
    container = engine.docker("create", "mayfly/python", "true")
    packages = f"{container}:/usr/lib/python3/dist-packages"
    engine.docker("cp", f"{ROOT}/integration/preloads/.", packages)
    engine.docker("commit", container, "test/preloads")
    engine.docker("rm", container)
    return lambda module: f"languages: {{python: {{image: test/preloads, preload: [{module}]}}}}"


@pytest.fixture
def proxy(engine):
    with FaultProxy(engine.socket) as started:
        yield started


@pytest.fixture(scope="session")
def data_analysis(engine):
    """The shipped policy's text, to put in one that names a runtime."""
    engine.build_image("data-analysis")
    return (ROOT / "policies/data-analysis.yaml").read_text().replace("version: 1", "")


@pytest.fixture(scope="session")
def newer_node(engine):
    """The name of an image with Python and the tests' own Node.js, which is newer than Debian's."""
    prefix = Path(shutil.which(NODE) or "").parent.parent
    need((prefix / "conda-meta").is_dir(), "Node.js 22 from conda-forge")
    container = engine.docker("create", "mayfly/python", "true")
    engine.docker("cp", prefix, f"{container}:/opt/node")
    # Its OpenSSL would look for settings at the path where it was installed.
    with_node = "--change=ENV PATH=/usr/bin:/bin:/opt/node/bin OPENSSL_CONF=/dev/null"
    engine.docker("commit", with_node, container, "newer-node")
    engine.docker("rm", container)
    return "newer-node"


@pytest.fixture
def client(server):
    """docker-py, on the Docker socket of the test's own `server`."""
    with server.tidy_client() as made:
        yield made


@pytest.fixture
def site():
    with Site() as started:
        yield started
