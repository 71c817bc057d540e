"""Each client of docs/docker-socket.md works under the policy that the page gives for it."""

import contextlib
import subprocess
import sys
from collections import namedtuple

import pytest

from docker_socket import IMAGE, DockerApi, socket_server
from harness import FULL, NODE, ROOT, RUNTIMES, documented, need, wait_until
from replay import Replay

PAGE = "docker-socket.md"
NODE_MODULES = ROOT / "integration/clients/node_modules"

# `image` and `directory` are the name and the working directory of the image that a client uses.
App = namedtuple("App", "heading image directory")
# The recordings are of llm-sandbox 0.3.39, epicbox 1.1.1, autogen-ext 0.7.5 and openai-agents 0.22.
RECORDED_APPS = {
    "llm-sandbox": App("llm-sandbox", "ghcr.io/vndee/sandbox-python-311-bullseye", "/sandbox"),
    "epicbox": App("epicbox", "python:3.6.5-alpine", ""),
    "autogen": App("AutoGen", "python:3-slim", ""),
    "openai-agents": App("OpenAI Agents SDK", "python:3.14-slim", ""),
}

for_each_recording = pytest.mark.parametrize("name", RECORDED_APPS)


def documented_policy(heading):
    return documented(PAGE, heading, "yaml").removeprefix("version: 1\n")


@contextlib.contextmanager
def stand_in_image(engine, name, directory=""):
    """Gives the test image another name, and the command that Python's official images have."""
    container = engine.docker("create", "--network=none", f"--workdir={directory}", IMAGE, "true")
    engine.docker("commit", '--change=CMD ["python3"]', container, name)
    engine.docker("rm", container)
    try:
        yield
    finally:
        engine.docker("rmi", "--force", name)


@for_each_recording
@pytest.mark.parametrize("runtime", RUNTIMES if FULL else ["runsc"])
def test_a_recorded_app_gets_the_replies_that_docker_gave(engine, tmp_path, runtime, name):
    app = RECORDED_APPS[name]
    policy = documented_policy(app.heading).replace("/srv/app/coding", str(tmp_path))
    with stand_in_image(engine, app.image, app.directory):
        with socket_server(engine, runtime, "--pool=0", policy=policy) as server:
            Replay(server, tmp_path).play(name)
            wait_until(lambda: server.call("GET", "/containers/json?all=1").body == [])


@pytest.mark.skipif(not FULL, reason="scripts/test-full docker-apps runs it")
@for_each_recording
def test_a_recording_is_true_of_the_real_engine(engine, tmp_path, name):
    app = RECORDED_APPS[name]
    with stand_in_image(engine, app.image, app.directory):
        Replay(DockerApi(engine.socket, engine.env), tmp_path).play(name)
        wait_until(lambda: not engine.containers())


@pytest.mark.parametrize(
    "heading, language, interpreter",
    [
        ("docker-py", "python", [sys.executable, "-c"]),
        ("The docker command", "sh", ["bash", "-ec"]),
        ("dockerode", "js", [NODE, "--input-type=module", "-e"]),
    ],
    ids=["docker-py", "docker", "dockerode"],
)
def test_a_documented_example_prints_its_answer(engine, heading, language, interpreter):
    if language == "js":
        need((NODE_MODULES / "dockerode").exists(), "dockerode, and so Node.js 22")
    policy = documented_policy("A policy for the socket")
    with stand_in_image(engine, "python:3.13-slim"):
        with socket_server(engine, "runc", "--pool=0", policy=policy) as server:
            command = [*interpreter, documented(PAGE, heading, language)]
            printed = subprocess.check_output(
                command, env=server.env, cwd=NODE_MODULES.parent, text=True, timeout=120
            )
    assert printed.strip() == "42"
