"""A server's policies change under load, and its settings come from a file."""

import json
import os
import re
import signal
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import MAYFLY, audit_events, documented, wait_until
from serving import Server
from test_pool import READY

EDITION = "import os; print(os.environ['EDITION'])"
BAD_FILES = ["limits: {memory: lots}", "env: {EDITION: [", "runtime: absent"]


def edition(number):
    return f"env: {{EDITION: '{number}'}}"


@pytest.mark.parametrize(
    "name, requests, reloads",
    [("fork", 1000, 50), pytest.param("docker-runc", 1000, 50, marks=pytest.mark.slow)],
)
def test_no_request_is_refused_during_reloads_and_each_is_logged_with_its_own_policy(
    on_backend, name, requests, reloads
):
    backend = on_backend(name)
    log = backend.folder / "audit.log"
    # Each reload lets this many more requests go, so that the two overlap throughout.
    allowed = threading.Semaphore(0)

    def call(_):
        assert allowed.acquire(timeout=120)
        return server.post({"code": EDITION}), server.call("GET", "/readyz").status

    with Server(backend, "--pool=2", "--audit", log, policy=edition(0)) as server:
        wait_until(lambda: server.call("GET", "/readyz").status == 200)
        editions = {server.policy_hash(): "0\n"}
        with ThreadPoolExecutor(4) as callers:
            calls = callers.map(call, range(requests))
            for number in range(1, reloads + 1):
                is_bad = number % 5 == 0
                before = server.policy_hash()
                backend.policy(BAD_FILES[number % 3] if is_bad else edition(number))
                allowed.release(requests // reloads)
                assert server.reload() != is_bad
                assert (server.policy_hash() == before) == is_bad
                editions.setdefault(server.policy_hash(), f"{number}\n")
                wait_until(lambda: server.metric("mayfly_runs_total") >= (number - 1) * 20, 60)
            replies, readiness = zip(*calls)
        server.wait_for("mayfly_replaced_policies", 0)
        assert server.metric('mayfly_reloads_total{result="failed"}') == reloads // 5

    assert {reply.status for reply in replies} == set(readiness) == {200}
    logged = {start["id"]: editions[start["policy_hash"]] for start in audit_events(log, "start")}
    assert logged == {reply.body["id"]: reply.body["stdout"] for reply in replies}
    assert len(set(logged.values())) > reloads // 2
    failed = ["error" in record for record in audit_events(log, "reload")]
    assert (len(failed), sum(failed)) == (reloads, reloads // 5)
    assert backend.call("audit", "verify", log).returncode == 0


def test_a_session_and_a_container_keep_their_policy(runc):
    socket = runc.engine.folder / "reloading.sock"

    def docker(*arguments):
        command = ["docker", f"--host=unix://{socket}", *arguments]
        return subprocess.run(command, env=runc.env, capture_output=True, text=True, timeout=60)

    show = ["printenv", "EDITION"]
    with Server(runc, "--pool=1", "--docker-socket", socket, policy=edition(1)) as server:
        session = server.session()
        assert docker("run", "--detach", "--name=old", "mayfly/python", "sleep", "60").stdout
        assert docker("run", "--name=ended", "mayfly/python", *show).stdout == "1\n"
        runc.policy(edition(2))
        assert server.reload()
        assert session.run(EDITION)["stdout"] == docker("exec", "old", *show).stdout == "1\n"
        assert server.run(EDITION)["stdout"] == "2\n"
        assert docker("run", "--rm", "mayfly/python", *show).stdout == "2\n"
        assert "the policy has changed" in docker("start", "ended").stderr


def test_an_unchanged_policy_keeps_its_pool_and_one_that_cannot_run_changes_nothing(runc, engine):
    runc.program[:0] = ["nohup"]
    with Server(runc, "--pool=1", "--pull=never") as server:
        server.wait_for(READY, 1)
        (pooled,) = engine.containers()
        assert server.reload()
        runc.policy("languages: {python: {image: test/absent}}")
        assert not server.reload()
        assert server.run("pass")["sandbox_id"] == pooled
    assert re.search("changed nothing: .*test/absent.*--pull never", server.log.read_text())


def test_a_policy_with_larger_results_still_runs_side_by_side(runc):
    with Server(runc, "--pool=0") as server:
        runc.policy("limits: {files: 256MiB}")
        assert server.reload()
        sleeper = {"code": "import time; time.sleep(9)"}
        connections = [server.open("POST", "/v1/runs", sleeper) for _ in range(3)]
        wait_until(lambda: server.metric("mayfly_running") == 3, 8)
        for connection in connections:
            connection.close()


def test_a_policy_from_a_pipe_is_not_waited_for_again(runc):
    os.mkfifo(runc.folder / "piped.yaml")
    with subprocess.Popen(["cp", "base.yaml", "piped.yaml"], cwd=runc.folder):
        with Server(runc, "--pool=0", "--policy=piped.yaml") as server:
            assert not server.reload()
    assert "is a pipe" in server.log.read_text()


@pytest.mark.parametrize("name", ["docker-runc", "oci-runc"])
def test_pull_never_asks_the_engine_for_no_image(on_backend, proxy, name):
    backend = on_backend(name)
    backend.env["DOCKER_HOST"] = proxy.address
    pulls = []

    def refuse(exchange):
        pulls.append(exchange)
        exchange.reply(500, {"message": "no registry"})

    proxy.rules["/images/create"] = refuse
    absent = "languages: {python: {image: test/absent}}"
    assert backend.error("--pull=never", "-c", "1", policy=absent)["code"] == "image_missing"
    assert not pulls
    assert backend.error("--pull=missing", "-c", "1", policy=absent)["code"] == "image_missing"
    assert pulls
    assert "neither missing nor never" in backend.error("--pull=always", "-c", "1")["message"]


def test_the_documented_configuration_works_from_any_folder(runc):
    folder = runc.folder / "etc"
    folder.mkdir()
    example = documented("server.md", "A configuration file", "yaml")
    # The test's own flags for the port and the policy win over the file's.
    (folder / "server.yaml").write_text(re.sub("(?m)^tls-.*", "", example))
    key = runc.call("keys", "add", "web", "--keys", folder / "keys.json").stdout.decode().strip()
    runc.env["MAYFLY_POOL"] = "1"
    with Server(runc, "--config", folder / "server.yaml") as server:
        server.key = key
        assert server.post({"code": "pass"}).status == 401
        assert server.post({"code": "pass"}, key=key).status == 200
        server.wait_for(READY, 1)
        (folder / "server.yaml").write_text("pool: 2")
        assert server.reload()
    assert len(audit_events(folder / "audit.log", "result")) == 1
    said = server.log.read_text()
    assert "--pool or its variable overrides" in said and "only a restart reads" in said


def test_a_configuration_files_policies_and_sockets_start_at_its_folder(runc):
    config = runc.engine.folder / "server.yaml"
    (config.parent / "own.yaml").write_text("version: 1")
    settings = {"listen": "none", "pool": 0, "docker_socket": "a.sock=own.yaml, b.sock=strict"}
    config.write_text(json.dumps({**settings, "e2b-require-token": False}))
    command = [MAYFLY, "serve", "--config", config]
    with subprocess.Popen(command, env=runc.env, stderr=subprocess.PIPE, text=True) as server:
        said = server.stderr.readline() + server.stderr.readline()
        server.send_signal(signal.SIGTERM)
    assert f"{config.parent}/a.sock, with the policy own" in said
    assert f"{config.parent}/b.sock, with the policy strict" in said


@pytest.mark.parametrize(
    "text, cause",
    [
        ("pool: 1\nmax_runing: 2", "c.yaml:2:1: there is no setting 'max_runing'.*'max-running'"),
        ("pool: [1, 2]", "'pool' must have one value"),
        ("audit:", "'audit' must have one value"),
        ("policy: {a: b}", "or a list of them"),
        ("e2b-require-token: maybe", "true or false"),
        ("max-body: 1MiB\nmax_body: 2MiB", "set twice"),
        ("config: other.yaml", "no setting 'config'"),
        ("- pool", "no map of settings"),
        ("pool: many", "--pool is 'many'"),
    ],
)
def test_a_bad_configuration_stops_the_start(tmp_path, text, cause):
    (tmp_path / "c.yaml").write_text(text)
    command = [MAYFLY, "serve", "--listen=none", "--docker-socket=s", "--config=c.yaml"]
    done = subprocess.run(command, cwd=tmp_path, env={}, capture_output=True, text=True, timeout=20)
    assert done.returncode == 125 and re.search(cause, done.stderr, re.DOTALL), done.stderr
