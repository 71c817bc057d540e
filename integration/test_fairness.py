"""One key cannot hold up another, and what the server accepted is run and recorded once."""

import contextlib
import socket
import time

import pytest

from harness import audit_events, wait_until
from serving import Server

MIB = 1 << 20
# With eight running slots and the default policy, one key may hold this much, half of it as bodies.
SHARE = 416 * MIB


class TwoKeys:
    """A server on which the key `greedy` misbehaves, while `modest` times its own runs."""

    def __init__(self, server, greedy, modest, connections):
        self.server, self.greedy, self.modest = server, greedy, modest
        self.connections = connections
        server.key = modest
        self.undisturbed = self.best_time()

    def best_time(self):
        """The best of three, so that another process's burst of work is not taken for a delay."""
        return min(self.time_one_run() for _ in range(3))

    def time_one_run(self):
        start = time.monotonic()
        connection = self.server.open("POST", "/v1/runs", {"code": "print(1)"}, key=self.modest)
        with contextlib.closing(connection):
            connection.sock.settimeout(20)
            reply = connection.getresponse()
            assert reply.status == 200, reply.read()
        return time.monotonic() - start

    def delay(self):
        return self.best_time() - self.undisturbed

    def send_and_ignore(self, method, path, body=None):
        connection = self.server.open(method, path, body, key=self.greedy)
        self.connections.callback(connection.close)
        return connection

    def stall_upload(self, size):
        client = socket.create_connection(("127.0.0.1", self.server.port), 60)
        self.connections.enter_context(client)
        head = (
            f"POST /v1/runs HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {self.greedy}\r\n"
            f"Content-Type: application/json\r\nContent-Length: {size + 1}\r\n\r\n"
        )
        client.sendall(head.encode() + b" " * size)


@pytest.fixture
def two_keys(runc):
    greedy, modest = runc.key("greedy"), runc.key("modest")
    flags = ["--keys=keys.json", "--pool=0", "--max-running=8", "--read-timeout=100s"]
    with Server(runc, *flags, policy="limits: {timeout: 100s}") as server:
        with contextlib.ExitStack() as connections:
            yield TwoKeys(server, greedy, modest, connections)


def test_file_calls_behind_a_sleeping_run_do_not_delay_another_key(two_keys):
    server = two_keys.server
    session = server.session(two_keys.greedy)
    assert session.call("PUT", "/files/a", b"kept").status == 204
    sleeper = two_keys.send_and_ignore(
        "POST", session.path + "/runs", {"code": "import time; time.sleep(90)"}
    )
    server.wait_for("mayfly_running", 1)
    calls = [two_keys.send_and_ignore("GET", session.path + "/files/a") for _ in range(16)]
    time.sleep(1)  # No metric shows a call that waits for its session.
    assert two_keys.delay() < 1
    sleeper.close()
    assert [call.getresponse().read() for call in calls] == [b"kept"] * 16


def test_stalled_uploads_do_not_delay_another_key(two_keys):
    size = SHARE // 2 // 7
    for _ in range(7):
        two_keys.stall_upload(size)
    two_keys.server.wait_for("mayfly_in_flight_bytes", 7 * size)
    assert two_keys.delay() < 1
    two_keys.server.wait_for("mayfly_in_flight_bytes", 7 * size)


def test_unread_replies_do_not_delay_another_key(two_keys):
    server = two_keys.server
    runs_before = server.metric("mayfly_runs_total")
    for _ in range(22):
        two_keys.send_and_ignore("POST", "/v1/runs", {"code": "open('a', 'w').truncate(15 << 20)"})
    # Each reply has 20 MiB and a run reserves 26 MiB, so the share is used up after 20 runs. Their
    # replies are written once no reservation is left.
    wait_until(lambda: server.metric("mayfly_runs_total") >= runs_before + 20, 180)
    wait_until(lambda: server.metric("mayfly_in_flight_bytes") < 401 * MIB, 180)
    assert server.metric("mayfly_in_flight_bytes") > 200 * MIB
    assert two_keys.delay() < 1


def test_file_calls_have_a_rate_of_their_own(runc):
    with Server(runc, "--pool=0", "--rate=2/h") as server:
        session = server.session()
        assert [session.call("PUT", "/files/a", b"1").status for _ in range(3)] == [204, 204, 429]
        assert session.call("GET", "/files/a").status == 429
        assert session.value("open('a').read()") == "'1'"


def test_a_full_queue_costs_a_session_none_of_its_rate(runc):
    with Server(runc, "--pool=0", "--rate=1/h", "--max-running=1", "--queue=0") as server:
        first = server.open("POST", "/v1/runs", {"code": "while True: pass", "end_user": "a"})
        server.wait_for("mayfly_running", 1)
        assert [server.call("POST", "/v1/sessions", {}).status for _ in range(2)] == [503, 503]
        first.close()
        server.wait_for("mayfly_running", 0)
        assert [server.call("POST", "/v1/sessions", {}).status for _ in range(2)] == [201, 429]


def test_shutdown_waits_for_submissions_that_were_accepted(runc):
    submission = {"source_code": "import time; time.sleep(1)", "language_id": 71}
    with Server(runc, "--compat=judge0", "--pool=0", "--max-running=1", "--audit=log") as server:
        batch = {"submissions": [submission] * 3}
        assert server.call("POST", "/submissions/batch", batch).status == 201
    results = audit_events(runc.folder / "log", "result")
    assert [line.get("status") for line in results] == ["ok"] * 3


def test_a_lower_memory_limit_gives_one_verdict_everywhere(runc):
    code = "x = b'x' * (99 << 20)"
    requests = {
        "/api/v2/execute": {
            "language": "python", "files": [{"content": code}], "run_memory_limit": 50 * MIB
        },
        "/submissions?wait=true": {"source_code": code, "language_id": 71, "memory_limit": 50_000},
        "/run_code": {"code": code, "language": "python", "memory_limit_MB": 50},
        "/v1/runs": {"code": code, "memory_bytes": 50 * MIB},
    }
    with Server(runc, "--compat=all", "--pool=0", "--audit=log") as server:
        for path, body in requests.items():
            assert "memory_limit" in str(server.call("POST", path, body).body), path
            assert server.metric('mayfly_runs_total{policy="test",status="ok"') == 0, path
    verdicts = [line["status"] for line in audit_events(runc.folder / "log", "result")]
    assert verdicts == ["memory_limit"] * len(requests)
