"""The Docker socket on each backend, and that no sandbox stays, however a client or server ends."""

import socket

import pytest

from docker_socket import IMAGE, SocketServer, download, pack, socket_server
from harness import RUNTIMES, wait_until

ENDLESS = ["sh", "-c", "trap '' TERM HUP PIPE; while :; do echo up; sleep 0.2; done"]


def test_a_run_an_exec_a_terminal_and_a_copy_work_on_each_backend(backend):
    with SocketServer(backend, "--pool=0") as server:
        containers = server.client().containers
        assert containers.run(IMAGE, ["python", "-c", "print(6 * 7)"], remove=True) == b"42\n"

        container = containers.run(IMAGE, "sh", tty=True, working_dir="/app", detach=True)
        assert container.put_archive("/app", pack({"input": b"hello\n"}))
        script = "test -t 1 && tr a-z A-Z <input | tee output; exit 3"
        assert container.exec_run(["sh", "-c", script], tty=True) == (3, b"HELLO\r\n")
        container.kill()
        assert container.wait()["StatusCode"] == 137
        assert download(container, "/app/output") == {"output": b"HELLO\n"}
        # The sandbox goes at the container's end, and not only at its removal.
        wait_until(lambda: not backend.sandboxes(), 30)


def send_and_hang_up(server, text):
    with socket.socket(socket.AF_UNIX) as connection:
        connection.connect(server.path)
        connection.sendall(text.encode())


def hang_up_inside_a_create(server):
    send_and_hang_up(server, "POST /containers/create HTTP/1.1\r\nHost: d")
    send_and_hang_up(server, "POST /containers/create HTTP/1.1\r\nContent-Length: 99\r\n\r\n{")
    # A new working directory makes the server look into the image, for which it takes a sandbox.
    body = {"Image": IMAGE, "Cmd": ENDLESS, "WorkingDir": "/new"}
    server.open("POST", "/containers/create", body).close()


def hang_up_before_the_start(server):
    container = server.create(*ENDLESS, OpenStdin=True)
    server.hijack(f"{container}/attach?stream=1&stdin=1&stdout=1").close()
    server.open("POST", f"{container}/wait?condition=next-exit").close()
    server.open("GET", f"{container}/archive?path=/etc/passwd").close()


def hang_up_inside_a_start(server):
    server.open("POST", f"{server.create(*ENDLESS)}/start").close()


def hang_up_after_the_start(server):
    server.start(*ENDLESS)


def hang_up_while_attached(server):
    stream = server.hijack(f"{server.start(*ENDLESS, Tty=True)}/attach?stream=1&stdout=1")
    assert stream.reader.readline().endswith(b"\n")
    stream.close()


def hang_up_while_waiting_and_following(server):
    container = server.start(*ENDLESS)
    for method, path in ("POST", "wait"), ("GET", "logs?follow=1&stdout=1"):
        connection = server.open(method, f"{container}/{path}")
        assert connection.getresponse().status == 200
        connection.close()


def hang_up_inside_an_exec(server):
    container = server.start(*ENDLESS)
    server.open("POST", f"{server.create_exec(container, *ENDLESS)}/start", {}).close()
    stream = server.hijack(f"{server.create_exec(container, *ENDLESS, AttachStdin=True)}/start", {})
    assert stream.reader.readline().endswith(b"up\n")
    stream.close()


def hang_up_inside_a_copy(server):
    container = server.start(*ENDLESS)
    head = f"PUT {container}/archive?path=/tmp HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n"
    send_and_hang_up(server, head + "400\r\nhalf")
    connection = server.open("GET", f"{container}/archive?path=/usr/bin/python3.11")
    assert connection.getresponse().status == 200
    connection.close()


def hang_up_inside_a_stop_and_a_removal(server):
    server.open("POST", f"{server.start(*ENDLESS)}/stop?t=300").close()
    server.open("DELETE", f"{server.start(*ENDLESS)}?force=1").close()


HANG_UPS = [
    hang_up_inside_a_create,
    hang_up_before_the_start,
    hang_up_inside_a_start,
    hang_up_after_the_start,
    hang_up_while_attached,
    hang_up_while_waiting_and_following,
    hang_up_inside_an_exec,
    hang_up_inside_a_copy,
    hang_up_inside_a_stop_and_a_removal,
]


def test_a_client_that_hangs_up_at_any_step_leaves_no_sandbox(engine):
    flags = ["--pool=0", "--session-idle=3s"]
    policy = "limits: {timeout: 3s}"
    with socket_server(engine, "runc", *flags, policy=policy, with_metrics=True) as server:
        for hang_up in HANG_UPS:
            hang_up(server)
        assert server.sandboxes()
        wait_until(lambda: not server.sandboxes(), 60)
        assert {row["State"] for row in server.containers()} == {"created", "exited"}
        for name in ("running", "queued", "sessions", "in_flight_bytes"):
            wait_until(lambda: server.metric(f"mayfly_{name}") == 0)
        assert server.client().containers.run(IMAGE, "echo alive") == b"alive\n"


@pytest.mark.parametrize("runtime", RUNTIMES)
def test_after_kill_9_the_sandboxes_go_and_the_socket_can_be_served_again(engine, runtime):
    with socket_server(engine, runtime, "--pool=0", policy="limits: {timeout: 300s}") as server:
        run, session = server.start(*ENDLESS), server.start(*ENDLESS, Tty=True)
        streams = [
            server.hijack(f"{run}/attach?stream=1&stdout=1"),
            server.hijack(f"{server.create_exec(session, *ENDLESS)}/start", {}),
        ]
        assert len(server.sandboxes()) == 2
        server.process.kill()
        for stream in streams:
            stream.finish()
        wait_until(lambda: not server.sandboxes(), 30)

        server.process.wait()
        server.launch()
        assert server.containers() == []
        assert server.client().containers.run(IMAGE, "echo again") == b"again\n"
        (crash,) = server.audited("crash")
        assert sorted(crash["runs"]) == sorted(line["id"] for line in server.audited("start")[:3])


def test_a_shutdown_lets_a_run_finish_and_removes_the_rest(engine):
    with socket_server(engine, "runc", "--pool=1", policy="limits: {timeout: 60s}") as server:
        session = server.start(*ENDLESS)
        assert server.execute(session, "true")[0] == 0
        run = server.create("cat", OpenStdin=True, StdinOnce=True)
        stream = server.hijack(f"{run}/attach?stream=1&stdin=1&stdout=1")
        assert server.call("POST", f"{run}/start").status == 204

        server.process.terminate()
        wait_until(lambda: "draining" in server.log.read_text())
        assert server.call("POST", "/containers/create", {"Image": IMAGE}).status == 503
        assert stream.finish(b"finished\n").endswith(b"finished\n")
        assert server.process.wait(60) == 0
        assert server.sandboxes() == [] and not (server.folder / "docker.sock").exists()
