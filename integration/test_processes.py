"""A session's processes, on real sandboxes."""

import json
import signal
import sys

import pytest

from harness import ROOT, wait_until
from serving import Server

sys.path.insert(0, str(ROOT / "clients/python"))
from mayfly import Client, MayflyError  # noqa: E402


def read_until(process, wanted):
    """Returns the output up to the piece that completes the wanted text."""
    text = ""
    for piece in process.output():
        text += piece.text
        if wanted in text:
            return text
    raise AssertionError(f"{wanted!r} is not in {text!r}")


def test_processes_run_beside_runs_with_stdin_signals_and_terminals(mayfly):
    with Server(mayfly, "--pool=0") as server, Client(server.url).session() as session:
        web = session.start_process("echo ready; exec python3 -m http.server --bind 127.0.0.1 8123")
        read_until(web, "Serving HTTP")
        session.put_file("page", "hello")
        fetch = "import urllib.request as r; r.urlopen('http://127.0.0.1:8123/page').read()"
        assert session.run(fetch).text == "b'hello'"
        guest_pid = web.info().json["guest_pid"]
        assert "http.server" in session.run(f"open('/proc/{guest_pid}/cmdline').read()").text
        web.send_signal(signal.SIGTERM)
        assert (web.wait().signal, web.wait().exit_code) == (15, 143)

        data = bytes(range(256)) * 3000
        cat = session.start_process(["cat"], stdin=True)
        cat.write(data)
        cat.write(b"")
        cat.write(data[:10])
        cat.close_stdin()
        assert b"".join(piece.data for piece in cat.output()) == data + data[:10]

        # Readline sets the size that it has just read at each prompt, which can undo a resize.
        shell = session.start_process(["bash", "--noediting"], terminal=(30, 100), timeout=50)
        shell.write("stty size\n")
        read_until(shell, "30 100")
        shell.resize(10, 50)
        # The job itself says that it is ready, since a shell can lose a signal just before an exec.
        shell.write("stty size; python3 -c 'import time; print(6 * 7); time.sleep(60)'\n")
        assert "10 50" in read_until(shell, "42\r\n")
        shell.write("\x03")
        read_until(shell, "KeyboardInterrupt")
        # gVisor passes the byte on too, so the first line is no command.
        shell.write("\nexit 5\n")
        assert shell.wait().exit_code == 5

        tree = session.start_process("sleep 987 & echo started; wait")
        read_until(tree, "started")
        assert [listed.running for listed in session.list_processes()] == [False] * 3 + [True]
        tree.kill()
        assert tree.info().signal == 9
        assert "987" not in session.start_process("cat /proc/*/cmdline").wait().stdout


def test_a_process_has_its_folder_and_variables_or_says_why_it_cannot_start(runc):
    with Server(runc, "--pool=0") as server, Client(server.url).session() as session:
        session.put_file("sub/main.sh", "mine")
        shown = session.start_process("pwd; ls -A; cat; echo $A", directory="sub", env={"A": "é"})
        assert shown.wait().stdout == "/workspace/sub\nmain.sh\né\n"
        assert session.start_process(["pwd"], directory=".").wait().stdout == "/workspace\n"
        missing = session.start_process(["no-such-program"]).wait()
        assert missing.exit_code == 127 and "cannot start no-such-program" in missing.stderr
        nowhere = session.start_process(["true"], directory="nowhere").wait()
        assert nowhere.exit_code == 126 and "enter the folder /workspace/nowhere" in nowhere.stderr
        late = session.start_process(["sleep", "60"], timeout=0.1).wait()
        assert late.status == "timeout" and "its timeout of 100ms" in late.warnings[-1]
        with pytest.raises(MayflyError, match="stdin is closed"):
            shown.write("x")


def events_of(session, query=""):
    path = f"{session.path}/processes/1{query}"
    body = session.server.call("GET", path, Accept="text/event-stream").body
    blocks = [block.split("\n") for block in body.strip().split("\n\n")]
    return [(name.removeprefix("event: "), json.loads(data[6:])) for name, data in blocks]


def test_a_reader_can_reconnect_even_inside_a_character(runc):
    with Server(runc, "--pool=0") as server:
        session = server.session()
        request = {"command": ["cat"], "stdin": True}
        started = session.call("POST", "/processes", request)
        assert (started.status, started.body["id"]) == (201, "1")
        assert session.call("POST", "/processes/1/stdin", "aé".encode()[:2]).status == 204
        wait_until(lambda: session.call("GET", "/processes/1").body["output_size"] == 2)
        first, last = events_of(session, "?follow=false")
        assert (first, last[0]) == (("stdout", {"text": "a", "offset": 1}), "running")

        session.call("POST", "/processes/1/stdin", "aé".encode()[2:])
        session.call("POST", "/processes/1/stdin", b"")
        wait_until(lambda: session.call("GET", "/processes/1").body["state"] == "exited")
        rest, last = events_of(session, "?offset=1")
        assert rest == ("stdout", {"text": "é", "offset": 3})
        assert last == ("exit", session.call("GET", "/processes").body["processes"][0])


@pytest.mark.slow
def test_a_busy_process_is_killed_at_the_background_limit_and_the_session_lives(mayfly):
    flags = ("--pool=0", "--session-cpu=500ms")
    with Server(mayfly, *flags, policy="limits: {timeout: 2s}") as server:
        with Client(server.url).session(restart=False) as session:
            session.run("x = 1")
            busy = session.start_process("while :; do :; done", timeout=60).wait()
            assert busy.status == "timeout" and "background work" in busy.warnings[-1]
            assert session.run("x").text == "1"


def test_a_process_that_fills_the_memory_restarts_the_session(runc):
    with Server(runc, "--pool=0", policy="limits: {memory: 64MiB}") as server:
        with Client(server.url).session() as session:
            assert session.start_process("echo kept >file").wait().ok
            hog = session.start_process(["python3", "-c", "b'x' * 2**28"]).wait()
            assert hog.status == "memory_limit"
            assert session.start_process(["cat", "file"]).wait().stdout == "kept\n"
