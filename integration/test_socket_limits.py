"""The limits on a Docker socket's containers, and on what their clients can make it hold."""

import gzip
import json

import pytest

from docker_socket import IMAGE, download, pack, refusal, socket_server
from harness import RUNTIMES, wait_until

POLICY = """
limits: {timeout: 60s, memory: 160MiB, cpus: 0.8, processes: 40, output: 64KiB, files: 1MiB}
filesystem: {workspace: 4MiB}
"""
SHORT_TIMEOUT = "limits: {timeout: 2s}"
KILLED = b"mayfly: the process was killed because "
FETCH = "import sys, urllib.request as u; print(u.urlopen(sys.argv[1], timeout=20).read().decode())"


def hog(mebibytes):
    return ["python", "-c", f"blocks = [b'm' * (1 << 20) for _ in range({mebibytes})]"]


def state_at_end(container):
    container.wait()
    container.reload()
    return container.attrs["State"]


@pytest.fixture(scope="module")
def server(engine):
    with socket_server(engine, "runc", "--pool=1", "--max-body=8MiB", policy=POLICY) as started:
        yield started


@pytest.fixture
def session(client):
    return client.containers.run(IMAGE, "sleep 300", detach=True)


@pytest.mark.parametrize("runtime", RUNTIMES)
def test_a_run_and_an_exec_are_killed_at_the_timeout_but_a_session_is_not(engine, runtime):
    script = ["sh", "-c", "trap '' TERM; echo up; sleep 300"]
    with socket_server(engine, runtime, "--pool=0", policy=SHORT_TIMEOUT) as server:
        client = server.client()
        session = client.containers.run(IMAGE, script, detach=True)
        waited_on = client.containers.run(IMAGE, script, detach=True)
        followed = client.containers.run(IMAGE, script, detach=True)
        log = followed.logs(stream=True)
        attached = client.containers.create(IMAGE, script)
        output = attached.attach(stream=True)
        attached.start()
        waiting = server.open("POST", f"/containers/{waited_on.id}/wait")

        printed = b"up\n" + KILLED + b"it passed the policy's limits.timeout of 2s\n"
        assert session.exec_run(script) == (137, printed)
        assert json.load(waiting.getresponse())["StatusCode"] == 137
        assert b"".join(log) == b"".join(output) == printed
        for run in (waited_on, followed, attached):
            state = state_at_end(run)
            assert (state["ExitCode"], state["OOMKilled"]) == (137, False)
            assert "limits.timeout" in state["Error"]
        assert [line["status"] for line in server.audited("result")] == ["timeout"] * 4

        # The exec's child is gone too. The session's own sleep is the one that is left.
        count_sleeps = ["sh", "-c", "cat /proc/[0-9]*/comm | grep -c sleep"]
        assert session.exec_run(count_sleeps) == (0, b"1\n")


def test_a_session_counts_against_its_limit_and_ends_when_idle(engine):
    flags = ["--pool=0", "--max-sessions=1", "--session-idle=3s"]
    with socket_server(engine, "runc", *flags) as server:
        client = server.client()
        first, second = (client.containers.create(IMAGE, "sleep 300") for _ in range(2))
        first.start()
        assert first.exec_run("true").exit_code == 0
        first.exec_run("sleep 3", detach=True)
        second.start()
        assert "session" in refusal(429, second.exec_run, "true")
        second.kill()
        state = state_at_end(first)
        assert state["ExitCode"] == 137 and "idle" in state["Error"]


def test_the_rate_counts_each_users_starts(engine):
    with socket_server(engine, "runc", "--pool=0", "--rate=1/h") as server:
        for user in (server.as_user(54331), server.as_user(54332)):
            container = user.start("true")
            user.call("POST", f"{container}/wait")
            assert user.call("POST", f"{container}/start").status == 429


@pytest.mark.parametrize("runtime", RUNTIMES)
def test_only_a_kill_for_memory_sets_oomkilled(engine, runtime):
    with socket_server(engine, runtime, "--pool=0", policy=POLICY) as server:
        containers = server.client().containers
        state = state_at_end(containers.run(IMAGE, hog(300), mem_limit="4g", detach=True))
        assert (state["ExitCode"], state["OOMKilled"]) == (137, True)
        state = state_at_end(containers.run(IMAGE, ["sh", "-c", "kill -9 $$"], detach=True))
        assert (state["ExitCode"], state["OOMKilled"]) == (137, False)


def test_a_client_can_ask_for_less_memory(client):
    assert state_at_end(client.containers.run(IMAGE, hog(100), detach=True))["ExitCode"] == 0
    container = client.containers.run(IMAGE, hog(100), mem_limit="64m", detach=True)
    assert state_at_end(container)["OOMKilled"]


def test_an_exec_that_runs_out_of_memory_ends_its_container(session):
    assert session.exec_run(hog(300)).exit_code == 137
    assert state_at_end(session)["OOMKilled"]


@pytest.mark.parametrize(
    "asked, given",
    [
        ({}, [160 << 20, 800_000_000, 40]),
        ({"mem_limit": "4g", "nano_cpus": 10**9, "pids_limit": 99}, [160 << 20, 800_000_000, 40]),
        ({"mem_limit": "50m", "cpu_quota": 25_000, "pids_limit": 30}, [50 << 20, 250_000_000, 30]),
    ],
    ids=["nothing", "more", "less"],
)
def test_the_sandbox_has_the_lower_of_each_limit(server, client, engine, asked, given):
    container = client.containers.run(IMAGE, "sleep 300", detach=True, **asked)
    assert container.exec_run("true").exit_code == 0
    (sandbox,) = json.loads(engine.docker("inspect", server.audited("result")[-1]["sandbox_id"]))
    for settings in (sandbox["HostConfig"], container.attrs["HostConfig"]):
        assert [settings[name] for name in ("Memory", "NanoCpus", "PidsLimit")] == given
        assert settings["MemorySwap"] == settings["Memory"]


def test_a_smaller_tmpfs_and_ulimits_are_honoured(client):
    ulimits = [{"Name": "nofile", "Soft": 50, "Hard": 60}, {"Name": "cpu", "Soft": 7, "Hard": 7}]
    script = "df -k --output=size /tmp /scratch | tail -n 2; ulimit -Sn; ulimit -Hn; ulimit -t"
    tmpfs = {"/tmp": "size=1m", "/scratch": "size=512k"}
    output = client.containers.run(IMAGE, ["sh", "-c", script], tmpfs=tmpfs, ulimits=ulimits)
    assert output.split() == [b"1024", b"512", b"50", b"60", b"7"]


def test_a_container_has_no_network_whatever_it_asks_for(client, site):
    code = "import socket; print(socket.if_nameindex())"
    for network in ("bridge", "backend"):
        output = client.containers.run(IMAGE, ["python", "-c", code], network_mode=network)
        assert output == b"[(1, 'lo')]\n"
    command = ["python", "-c", FETCH, f"http://{site.address}/"]
    container = client.containers.run(IMAGE, command, detach=True)
    assert container.wait()["StatusCode"] == 1 and b"Connection refused" in container.logs()
    assert site.seen == []


def test_the_policys_allowlist_is_open_unless_the_client_closes_it(engine, site):
    command = ["python", "-c", FETCH, f"http://{site.address}/"]
    policy = f"limits: {{timeout: 60s}}\nnetwork: {{allow: ['{site.address}']}}"
    with socket_server(engine, "runc", "--pool=0", policy=policy) as server:
        containers = server.client().containers
        assert containers.run(IMAGE, command) == b"hello\n"
        session = containers.run(IMAGE, "sleep 300", detach=True)
        assert session.exec_run(command) == (0, b"hello\n")
        closed = containers.run(IMAGE, command, network_disabled=True, detach=True)
        assert closed.wait()["StatusCode"] == 1
        assert len(site.seen) == 2


def test_a_flood_of_output_is_cut_at_the_limit(client, session):
    container = client.containers.run(IMAGE, "yes", detach=True)
    state = state_at_end(container)
    assert state["ExitCode"] == 137 and "limits.output" in state["Error"]
    printed = b"y\n" * (32 << 10) + KILLED + state["Error"].encode() + b"\n"
    assert container.logs() == printed
    assert session.exec_run("yes") == (137, printed)
    assert session.exec_run("echo alive") == (0, b"alive\n")


@pytest.mark.parametrize(
    "archive, limit",
    [
        (lambda: bytes(9 << 20), "8MiB"),
        (lambda: pack({"large": bytes(5 << 20)}), "4MiB"),
        (lambda: gzip.compress(pack({"large": bytes(40 << 20)}), 1), "4MiB"),
        (lambda: pack({str(number): b"" for number in range(1001)}), "1000"),
    ],
    ids=["body", "files", "compressed", "entries"],
)
def test_an_upload_past_a_limit_is_refused_whole(session, archive, limit):
    assert limit in refusal(413, session.put_archive, "/tmp", archive())
    assert session.exec_run("ls /tmp") == (0, b"")


def test_an_upload_stays_in_the_writable_folders(session):
    assert ".." in refusal(400, session.put_archive, "/tmp", pack({"../workspace/a": b""}))
    assert "read-only" in refusal(403, session.put_archive, "/etc", pack({"a": b""}))
    assert session.exec_run("ls /workspace /etc/a", stderr=False) == (2, b"/workspace:\n")


def test_a_download_past_the_limit_is_refused_and_never_cut_short(session):
    script = "mkdir /tmp/out; head -c 2M /dev/zero >/tmp/out/large; echo kept >/workspace/small"
    assert session.exec_run(["sh", "-c", script]).exit_code == 0
    for _ in ("running", "ended"):
        for path in ("/tmp/out", "/tmp/out/large"):
            assert "limits.files" in refusal(413, session.get_archive, path)
        assert download(session, "/workspace/small") == {"small": b"kept\n"}
        session.stop()


def test_a_container_has_at_most_64_unfinished_execs(client, session):
    execs = [client.api.exec_create(session.id, "true") for _ in range(64)]
    assert "64 execs" in refusal(429, session.exec_run, "true")
    client.api.exec_start(execs[0])
    assert session.exec_run("true").exit_code == 0


def test_a_user_has_at_most_256_containers_that_never_started(server, client):
    sandboxes = set(server.sandboxes())
    containers = [server.create("true") for _ in range(256)]
    assert "never started" in refusal(429, client.containers.create, IMAGE, "true")
    # The pool may be refilling meanwhile.
    assert len(set(server.sandboxes()) - sandboxes) < 10
    other = server.as_user(54331)
    assert other.call("DELETE", other.create("true")).status == 204
    assert server.call("POST", f"{containers[0]}/start").status == 204
    client.containers.create(IMAGE, "true")


def test_a_user_has_at_most_256_open_streams(server, client):
    def events_status():
        connection = server.open("GET", "/events")
        connections.append(connection)
        return connection.getresponse().status

    connections = []
    wait_until(lambda: events_status() == 200)
    assert [events_status() for _ in range(256)] == [200] * 255 + [429]
    assert server.call("GET", "/_ping").status == 200
    for connection in connections:
        connection.close()
    wait_until(lambda: events_status() == 200)
    connections[-1].close()
