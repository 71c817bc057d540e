"""Routes, streaming, overload, bad requests and shutdown."""

import json
import os
import re
import socket
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import ROOT, SLOW_UNDER_RUNSC, wait_until
from serving import Server

POST = b"POST /v1/runs HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n"
SPIN = {"code": "print('up')\nwhile True: pass"}


def test_health_metrics_and_the_document(runc):
    runc.env["MAYFLY_POOL"] = "3"
    with Server(runc) as server:
        assert server.call("GET", "/healthz").status == 200
        wait_until(lambda: server.call("GET", "/readyz").status == 200)
        assert server.metric("mayfly_pool_ready") == 3
        assert "/v1/runs" in server.call("GET", "/openapi.json").body["paths"]
        result = server.run("open('a', 'w'); open(b'\\xff', 'w'); import os; os.write(1, b'\\xff')")
        assert result["files"] and result["files_omitted"] and result["stdout_base64"]
        assert server.metric('mayfly_runs_total{policy="test",status="ok",warm="true"') == 1
        assert server.metric("mayfly_run_seconds_count") == 1
        assert [server.call("GET", path).status for path in ("/x", "/v1/runs")] == [404, 405]


def test_output_is_streamed_in_whole_characters(runc):
    code = (
        "import os, time\nfor byte in 'é🌊'.encode(): os.write(1, bytes([byte])); time.sleep(.02)\n"
        "os.write(2, b'event: result\\n\\n')"
    )
    with Server(runc) as server:
        text = server.post({"code": code}, Accept="text/event-stream").body
    events = [
        (name, json.loads(data)) for name, data in re.findall("event: (.*)\ndata: (.*)\n\n", text)
    ]
    assert "".join(data["text"] for name, data in events if name == "stdout") == "é🌊"
    assert events[-2] == ("stderr", {"text": "event: result\n\n"})
    assert (events[-1][0], events[-1][1]["status"]) == ("result", "ok")


@pytest.mark.parametrize("accept", ["application/json", "text/event-stream"])
def test_a_caller_that_hangs_up_cancels_its_run(runc, engine, accept):
    with Server(runc, "--pool=0", policy="limits: {timeout: 100s}") as server:
        connection = server.open("POST", "/v1/runs", SPIN, Accept=accept)
        wait_until(lambda: engine.containers("status=running"))
        if accept == "text/event-stream":
            with connection.getresponse() as response:
                assert response.readline() == b"event: stdout\n"
        connection.close()
        wait_until(lambda: not engine.containers())
        assert server.metric('mayfly_errors_total{code="cancelled"') == 1


def test_sigterm_drains_and_a_second_one_cancels(runc):
    with Server(runc, policy="limits: {timeout: 100s}") as server:
        brief = server.open("POST", "/v1/runs", {"code": "import time; time.sleep(2); print(1)"})
        endless = server.open("POST", "/v1/runs", SPIN)
        server.wait_for("mayfly_running", 2)
        server.process.terminate()
        wait_until(lambda: server.call("GET", "/readyz").body.get("code") == "shutting_down")
        assert server.post({"code": ""}).status == 503
        assert json.load(brief.getresponse())["stdout"] == "1\n"
        server.process.terminate()
        assert server.process.wait(20) == 0
        endless.close()


@pytest.mark.parametrize("mayfly", SLOW_UNDER_RUNSC, indirect=True)
def test_200_callers_at_once_get_their_own_answers_and_nothing_leaks(mayfly, engine):
    def held():
        return [len(os.listdir(f"/proc/{server.process.pid}/{what}")) for what in ("fd", "task")]

    def burst():
        with ThreadPoolExecutor(200) as callers:
            replies = list(callers.map(lambda n: server.post({"code": f"print({n})"}), range(200)))
        served = [n for n, reply in enumerate(replies) if reply.status == 200]
        assert all(int(replies[n].body["stdout"]) == n for n in served) and len(served) >= 32
        assert {reply.body["code"] for reply in replies if reply.status != 200} == {"queue_full"}
        server.wait_for("mayfly_pool_ready", 4)
        wait_until(lambda: len(engine.containers()) == 4)

    with Server(mayfly, "--queue=24", "--max-running=8") as server:
        server.wait_for("mayfly_pool_ready", 4)
        descriptors, threads = held()
        burst()
        burst()
        # Up to 4 idle engine connections of 3 descriptors each, and 8 removers, are kept.
        wait_until(lambda: held()[0] <= descriptors + 12 and held()[1] <= threads + 8)
        assert server.metric("mayfly_in_flight_bytes") == 0


def test_bad_requests_get_a_4xx_that_names_the_cause(runc):
    chunks = (b"x" * (1 << 20) for _ in range(40))
    with Server(runc, "--pool=0") as server:
        for body, status, words in [
            (b'{"code": ', 400, "invalid JSON"),
            (b"", 400, "invalid JSON"),
            ({"code": 1}, 400, "code must be a string"),
            ({"code": "", "tiemout_ms": 1}, 400, "timeout_ms"),
            ({"code": "", "files": [{"path": "../x", "content": ""}]}, 400, "../x"),
            ({"code": "", "timeout_ms": 10001}, 400, "10s"),
            (b"[" * 100_000, 400, "nested"),
            ({"code": "", "policy": "/etc/x.yaml"}, 400, "no policy"),
            (b" " * ((32 << 20) + 1), 413, "32MiB"),
            (chunks, 413, "32MiB"),
        ]:
            reply = server.post(body)
            assert reply.status == status and words in reply.body["message"]
        assert server.raw(POST + b"Content-Length: 2\r\nContent-Length: 3\r\n\r\n{}") == 400
        assert (
            server.raw(POST + b"Content-Length: 5\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\n")
            == 400
        )
        assert server.raw(b"GET /healthz%00x HTTP/1.1\r\nHost: localhost\r\n\r\n") == 400
        assert server.metric("mayfly_runs_total") == 0
        assert server.post('{"code": "print(1)"}'.encode("utf-8-sig")).body["stdout"] == "1\n"


@pytest.mark.parametrize(
    "start",
    [b"POST /v1", POST, POST + b"Content-Length: 900\r\n\r\n{"],
    ids=["request line", "headers", "body"],
)
def test_a_slow_sender_is_cut_off_however_it_trickles(runc, start):
    with Server(runc, "--pool=0", "--read-timeout=500ms") as server:
        with socket.create_connection(("127.0.0.1", server.port), 10) as client:
            client.sendall(start)
            client.settimeout(0.13)
            for _ in range(50):
                try:
                    assert client.recv(99).startswith(b"HTTP/1.1 408")
                    return
                except TimeoutError:
                    client.sendall(b"x")
        pytest.fail("it was never cut off")


def test_bodies_in_flight_share_one_budget(runc):
    with Server(runc, "--pool=0", "--max-body=1m", "--max-in-flight=2m") as server:
        with socket.create_connection(("127.0.0.1", server.port)) as hog:
            hog.sendall(POST + b"Content-Length: 1000000\r\n\r\n" + b" " * 900_000)
            server.wait_for("mayfly_in_flight_bytes", 900_000)
            assert server.post({"code": "#" * 200_000}).body["code"] == "overloaded"
        server.wait_for("mayfly_in_flight_bytes", 0)
        assert server.run("#" * 200_000)["status"] == "ok"


def test_a_run_may_outlast_the_read_timeout(runc):
    with Server(runc, "--read-timeout=200ms") as server:
        start = time.monotonic()
        assert server.run("import time; time.sleep(1)")["status"] == "ok"
        assert time.monotonic() - start >= 1


@pytest.mark.parametrize(
    "language, command",
    [("sh", ["bash"]), ("python", ["python3"]), ("js", ["node", "--input-type=module"])],
)
def test_the_readmes_calls_work(runc, language, command):
    blocks = re.findall(f"```{language}\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL)
    (call,) = [block for block in blocks if "/v1/runs" in block]
    with Server(runc, "--pool=0") as server:
        printed = subprocess.check_output(
            command, input=call.replace("8470", str(server.port)), text=True
        )
    assert printed.strip() == "42"


def test_readers_that_stall_keep_only_what_they_are_owed(runc):
    with Server(runc, "--pool=0", "--max-in-flight=64MiB") as server:
        body = {"code": "print(chr(0) * 1_000_000)"}
        stalled = [
            server.open("POST", "/v1/runs", body, Accept="text/event-stream") for _ in "1234"
        ]
        server.wait_for('mayfly_runs_total{policy="test",status="ok"', 4)
        assert server.run("print(1)")["stdout"] == "1\n"
        assert server.metric("mayfly_in_flight_bytes") > 4_000_000
        for connection in stalled:
            connection.close()


def test_a_full_queue_costs_the_caller_none_of_its_rate(runc):
    with Server(runc, "--pool=0", "--rate=1/h", "--max-running=1", "--queue=0") as server:
        first = server.open("POST", "/v1/runs", {"code": "while True: pass", "end_user": "a"})
        server.wait_for("mayfly_running", 1)
        assert [server.post({"code": "1"}).status for _ in range(2)] == [503, 503]
        first.close()
        server.wait_for("mayfly_running", 0)
        assert [server.post({"code": "1"}).status for _ in range(2)] == [200, 429]
        assert server.call("GET", "/v1/runs").headers["Allow"] == "POST"
