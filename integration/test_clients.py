"""The adapters, with the unmodified npm clients; their own tests are in clients/."""

import re
import subprocess

import pytest

from docker_socket import socket_server
from harness import MAYFLY, NODE, ROOT, Mayfly, need
from serving import Server

CLIENTS = ROOT / "integration/clients"
NO_PRELOAD = (
    "limits: {memory: 1GiB, timeout: 60s}\n"
    "languages: {python: {image: mayfly/data-analysis, packages: [pandas==1]}}"
)


@pytest.fixture(autouse=True)
def installed():
    version = subprocess.check_output([NODE, "-p", "parseInt(process.versions.node)"])
    need(int(version) >= 22 and (CLIENTS / "node_modules").exists(), "Node.js 22 and scripts/test")


def node(mayfly, *arguments, **variables):
    done = subprocess.run(
        [NODE, *arguments],
        cwd=mayfly.folder,
        env={**mayfly.env, **variables},
        text=True,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        timeout=300,
    )
    assert done.returncode == 0, done.stdout[-8000:]
    return done.stdout


def test_e2b(engine, data_analysis, tmp_path):
    mayfly = Mayfly(engine, "runsc", tmp_path)
    key, other = mayfly.key("a"), mayfly.key("b")
    with Server(
        mayfly, "--compat=all", "--keys=keys.json", "--pool=0", policy=NO_PRELOAD
    ) as server:
        assert "pass 10" in node(
            mayfly,
            "--test",
            "--test-force-exit",
            CLIENTS / "e2b.test.js",
            E2B_API_URL=server.url,
            E2B_SANDBOX_URL=server.url,
            E2B_API_KEY=key,
            OTHER_KEY=other,
        )
        server.key = key
        server.wait_for("mayfly_sessions", 0)


def test_mcp(runc, data_analysis):
    key = runc.key("a")
    with Server(runc, "--compat=mcp", "--keys=keys.json", "--pool=0", policy=NO_PRELOAD) as server:
        assert "pass 4" in node(
            runc,
            "--test",
            "--test-force-exit",
            CLIENTS / "mcp.test.js",
            SERVER_URL=server.url,
            KEY=key,
            MAYFLY=MAYFLY,
            POLICY=runc.policy(NO_PRELOAD),
        )


def test_mcp_conformance(runc):
    program = CLIENTS / "node_modules/@modelcontextprotocol/conformance/dist/index.js"
    with Server(runc, "--compat=mcp", "--pool=0") as server:
        for scenario in (
            "server-initialize", "ping", "tools-list", "resources-list", "dns-rebinding-protection"
        ):
            report = node(
                runc, program, "server", "--url", server.url + "/mcp", "--scenario", scenario
            )
            assert re.search(r"Passed: [1-9]\d*/\d+, 0 failed", report), report


def test_piston(runc):
    runc.engine.build_image("gcc")
    with Server(runc, "--compat=piston", "--keys=/dev/null", "--open=piston", "--pool=0") as server:
        assert "pass 4" in node(
            runc, "--test", "--test-force-exit", CLIENTS / "piston.test.js", SERVER_URL=server.url
        )


def test_dockerode(engine):
    with socket_server(engine, "runc", "--pool=1") as server:
        assert "pass 6" in node(
            server.mayfly,
            "--test",
            "--test-force-exit",
            CLIENTS / "dockerode.test.js",
            DOCKER_HOST=server.host,
        )
        assert server.containers() == []
