"""packaging/swarm/ on two real engines, each in a network namespace of its own."""

import contextlib
import json
import os
import re
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import ROOT, wait_until
from packages import ANSWER, JOB, call, output, with_images

# These exist only on the link between the two namespaces.
NODES = {"node1": "192.0.2.1", "node2": "192.0.2.2"}
SOCKET = "/run/node.sock"
BALANCER = "http://127.0.0.1:8080"


def start_node(new_engine, name):
    """With a host name of its own, and its socket at the path where the other has its own."""
    alone = 'hostname "$0" && mount -t tmpfs tmpfs /run && exec "$@"'
    engine = new_engine(
        "--config",
        json.dumps({"cgroup-parent": f"/mayfly-{name}"}),
        within=["unshare", "--uts", "--mount", "sh", "-c", alone, name],
    )
    output("nsenter", f"--target={engine.pid()}", "--mount", "ln", "-s", engine.socket, SOCKET)
    return with_images(engine)


def form_swarm(nodes):
    first, second = nodes.values()
    output(
        *first.in_network(),
        "ip",
        "link",
        "add",
        "link0",
        "type",
        "veth",
        "peer",
        "name",
        "link0",
        "netns",
        second.pid(),
    )
    for name, node in nodes.items():
        output(*node.in_network(), "ip", "address", "add", f"{NODES[name]}/24", "dev", "link0")
        output(*node.in_network(), "ip", "link", "set", "link0", "up")
    first.docker("swarm", "init", "--advertise-addr", NODES["node1"])
    second.docker(
        "swarm",
        "join",
        "--token",
        first.docker("swarm", "join-token", "-q", "worker"),
        NODES["node1"],
    )


def sandboxes(node):
    return set(node.containers("label=mayfly.owner"))


def test_runs_spread_sessions_stick_and_a_killed_node_leaves_nothing(new_engine, tmp_path):
    nodes = {name: start_node(new_engine, name) for name in NODES}
    manager, worker = nodes.values()
    form_swarm(nodes)
    key = manager.docker(
        "run",
        "--rm",
        "--network=none",
        "--user=0",
        f"-v{tmp_path}:/data",
        "localhost/mayfly/server",
        "keys",
        "add",
        "web",
    )
    manager.docker("secret", "create", "mayfly-keys", tmp_path / "keys.json")
    manager.env["DOCKER_SOCKET"] = SOCKET
    with pytest.raises(subprocess.CalledProcessError):
        manager.docker("stack", "deploy", "-c", ROOT / "packaging/swarm/stack.yaml", "mayfly")
    manager.env["MAYFLY_IMAGE"] = "localhost/mayfly/server"
    manager.docker(
        "stack",
        "deploy",
        "--resolve-image=never",
        "-c",
        ROOT / "packaging/swarm/stack.yaml",
        "mayfly",
    )

    def post(path, **body):
        status, reply = call(manager.in_network(), BALANCER + path, key, body)
        assert status in (200, 201), reply
        return reply

    def runs_on(name):
        _, metrics = call(manager.in_network(), f"http://{NODES[name]}:8470/metrics", key)
        return sum(map(float, re.findall(r"^mayfly_runs_total\S* (\S+)", metrics, re.MULTILINE)))

    def wait_for(name):
        wait_until(
            lambda: call(manager.in_network(), f"http://{NODES[name]}:8470/readyz", "")[0] == 200,
            120,
        )

    with contextlib.ExitStack() as stack:
        for name in NODES:
            wait_for(name)
        balancer = stack.enter_context(
            subprocess.Popen(
                [*manager.in_network(), "haproxy", "-f", ROOT / "packaging/swarm/haproxy.cfg"]
            )
        )
        stack.callback(balancer.terminate)
        wait_until(lambda: call(manager.in_network(), BALANCER + "/readyz", "")[0] == 200)

        with ThreadPoolExecutor(4) as callers:
            assert set(callers.map(lambda _: post("/v1/runs", code=JOB)["stdout"], range(20))) == {
                ANSWER
            }
        assert min(map(runs_on, NODES)) >= 5 and sum(map(runs_on, NODES)) == 20

        sessions = [post("/v1/sessions")["id"] for _ in range(4)]
        assert {session[:-33] for session in sessions} == set(NODES)
        for session in sessions:
            post(f"/v1/sessions/{session}/runs", code=f"mine = {session!r}")
            for _ in range(3):
                assert (
                    post(f"/v1/sessions/{session}/runs", code="print(mine)")["stdout"]
                    == session + "\n"
                )

        doomed = sandboxes(worker)
        (server,) = worker.containers("label=com.docker.swarm.service.name", "status=running")
        os.kill(worker.pid_of(server), signal.SIGKILL)
        assert [post("/v1/runs", code=JOB)["stdout"] for _ in range(8)] == [ANSWER] * 8
        assert len(doomed) > 4
        wait_until(lambda: not doomed & sandboxes(worker))
        wait_for("node2")
        for session in sessions:
            status, _ = call(manager.in_network(), f"{BALANCER}/v1/sessions/{session}/files", key)
            assert status == (200 if session.startswith("node1") else 404)
    manager.docker("stack", "rm", "mayfly")
    wait_until(lambda: not sandboxes(manager) and not sandboxes(worker), 60)
