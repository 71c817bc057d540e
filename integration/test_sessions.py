"""Sessions keep one owner's state, and end when they should."""

import os
import time

import pytest

from harness import audit_events, wait_until
from serving import Server, Session


@pytest.fixture
def server(mayfly):
    with Server(mayfly, "--pool=1") as started:
        yield started


def test_state_outlives_runs_exceptions_and_exits(server):
    server.session().call("DELETE")  # the pool keeps sandboxes for sessions from the first on
    server.wait_for("mayfly_pool_ready", 2)
    session = server.session()
    first = session.run("x = 20\ndef half(n):\n    return n / 0\nprint('hi')")
    assert (first["stdout"], first["results"], first["warm"]) == ("hi\n", [], True)
    failed = session.run("x += 1\nhalf(x)")
    assert (failed["status"], failed["exit_code"]) == ("error", 1)
    assert failed["exception"] == {
        "name": "ZeroDivisionError",
        "value": "division by zero",
        "traceback": failed["stderr"],
    }
    assert "return n / 0" in failed["stderr"] and "mayfly" not in failed["stderr"]
    assert session.run("x +")["exception"]["name"] == "SyntaxError"
    assert [
        session.run(code)["exit_code"] for code in ("exit(3)", "raise SystemExit", "exit('no')")
    ] == [3, 0, 1]
    assert session.value("x * 2") == "42" and session.value("_ + 1") == "43"
    assert session.value("x; # quiet") is None and session.value("x # loud;") == "21"
    assert session.value("# coding: latin-1\n'é'") == "'é'"
    assert session.run("1/0")["stderr"].splitlines()[2:4] == ["    1/0", "    ~^~"]
    session.run("import signal\nsignal.signal(14, lambda *_: 1 / 0)\nsignal.setitimer(0, 0.2)")
    time.sleep(0.5)
    assert session.value("'x' in globals()", context="other") == "False"
    assert server.session().value("'x' in globals()") == "False"
    assert session.call("DELETE").status == 204
    assert session.has_ended() and session.call("POST", "/runs", {"code": "1"}).status == 404


def test_each_run_has_its_own_streams_arguments_and_variables(server):
    session = server.session()
    code = "import os, sys\nos.system('echo child >&2')\ninput(), sys.argv[1:], os.environ.get('A')"
    result = session.run(code, stdin="one\n" + "left over\n" * 100_000, args=["a"], env={"A": "1"})
    assert (result["stderr"], result["results"]) == (
        "child\n",
        [{"text/plain": "('one', ['a'], '1')"}],
    )
    assert session.value(code, stdin="two") == "('two', [], None)"
    assert session.run(code)["exception"]["name"] == "EOFError"
    session.run("sys.stdout.close(); os.close(0); os.close(1); os.close(2)")
    assert session.run("print(len('" + "x" * 5_000_000 + "'))")["stdout"] == "5000000\n"


def test_it_is_a_whole_python(server):
    session = server.session()
    session.value("import asyncio\nqueue = asyncio.Queue()\nawait queue.put(7)")
    assert session.value("await asyncio.sleep(0)\nawait queue.get()") == "7"
    assert session.value("task = asyncio.create_task(asyncio.sleep(0, 6))\nawait task") == "6"
    assert session.value("asyncio.run(asyncio.sleep(0, 8))") == "8"
    session.value("import inspect, multiprocessing, os\ndef square(n):\n    return n * n")
    assert session.value("multiprocessing.Pool(2).map(square, [2, 3])") == "[4, 9]"
    assert session.value("inspect.getsource(square)") == repr("def square(n):\n    return n * n\n")
    assert session.value("if os.fork():\n    os.wait()\n5") == "5"
    result = session.run("class A:\n    def _repr_html_(self): return '<b>a</b>'\ndisplay(A(), 1)")
    assert [result["results"][0]["text/html"], result["results"][1]] == [
        "<b>a</b>",
        {"text/plain": "1"},
    ]


def test_what_a_cell_breaks_does_not_last(server):
    session = server.session()
    session.value("import asyncio, os, sys\nawait asyncio.sleep(0)")
    session.value("asyncio.get_event_loop().close()")
    assert session.value("await asyncio.sleep(0, 1)") == "1"

    count_descriptors = "os.close(0) or len(os.listdir('/proc/self/fd'))"
    assert len({session.value(count_descriptors) for _ in range(3)}) == 1

    session.value("raw = sys.stdout.detach()")
    assert session.run("print(1)")["stdout"] == "1\n"

    session.value("os.mkdir('/tmp/d'); os.chdir('/tmp/d'); os.chmod('.', 0o600)")
    assert session.run("1")["exception"]["name"] == "PermissionError"
    assert session.value("os.getcwd()") == "'/workspace'"

    session.value("os.close(os.open('log', os.O_CREAT, 0o200))")
    assert session.value("open('log', 'a').write('x')") == "1"
    session.value("os.mkdir('drop'); os.chmod('drop', 0o1333)")
    assert session.value("oct(os.stat('drop').st_mode)") == "'0o41733'"


def test_the_peak_of_memory_is_that_of_one_run(runc):
    large = 60 << 20
    with Server(runc, "--pool=0") as server:
        for fill in f"len(b'x' * {large})", f"!python3 -c \"b'x' * {large}\"":
            session = server.session()
            assert session.run(fill)["peak_memory_bytes"] > large
            assert session.run("1")["peak_memory_bytes"] < large


def test_the_peak_of_memory_in_javascript_is_that_of_one_run(runc):
    runc.engine.build_image("node")
    large = 100 << 20
    with Server(runc, "--pool=0") as server:
        session = server.session(language="javascript")

        def peak_of(code):
            return session.run(code, context="main")["peak_memory_bytes"]

        peak_of("require('v8').setFlagsFromString('--expose-gc')")
        assert peak_of(f"Buffer.alloc({large}, 1).length") > large
        # Node frees a buffer on another thread, some time after the collection.
        wait_until(lambda: peak_of("require('vm').runInNewContext('gc')()") < large)


def test_a_run_that_needs_no_context_needs_no_room_for_one(runc):
    with Server(runc, "--pool=0") as server:
        session = server.session()
        for number in range(64):
            session.run("", context=f"c{number}")
        assert session.call("POST", "/runs", {"code": ""}).status == 400
        assert session.run("echo hi", language="bash")["stdout"] == "hi\n"


def test_a_limit_interrupts_the_code_and_keeps_the_state(server):
    session = server.session()
    session.value("import asyncio, subprocess, time\nx = 1")
    for code in (
        "while True: pass",
        "time.sleep(60)",
        "await asyncio.sleep(60)",
        "subprocess.run(['sleep', '60'])",
    ):
        result = session.run("print('so far')\n" + code, timeout_ms=300)
        assert (result["status"], result["stdout"], result["session_alive"]) == (
            "timeout",
            "so far\n",
            True,
        )
    assert session.run("while True: print('x' * 9999)")["status"] == "output_limit"
    assert session.run("sleep 60", language="bash", timeout_ms=200)["status"] == "timeout"
    assert session.value("x") == "1"


@pytest.mark.parametrize(
    "code, status",
    [
        ("import signal\nsignal.signal(2, signal.SIG_IGN)\nwhile True: pass", "timeout"),
        ("blocks = [b'x' * (8 << 20) for _ in range(64)]", "memory_limit"),
        ("import os; os._exit(4)", "error"),
    ],
)
def test_the_result_says_when_the_session_is_gone(server, code, status):
    session = server.session()
    result = session.run(code, timeout_ms=500 if status == "timeout" else 10_000)
    assert (result["status"], result["session_alive"]) == (status, False)
    assert "the session has ended" in result["warnings"][-1] and session.has_ended()


def test_a_second_run_is_refused_and_a_hang_up_interrupts_the_first(server):
    session = server.session()
    first = server.open(
        "POST",
        session.path + "/runs",
        {"code": "x = 5\nprint(1)\nwhile True: pass"},
        Accept="text/event-stream",
    )
    response = first.getresponse()
    assert response.readline() == b"event: stdout\n"
    assert session.call("POST", "/runs", {"code": "x"}).body["code"] == "session_busy"
    response.close()
    first.close()
    wait_until(lambda: session.call("POST", "/runs", {"code": "1"}).status == 200, 5)
    assert session.value("x") == "5"


def test_files_and_shell_commands(server):
    session, data = server.session(), os.urandom(10 << 20)
    assert session.call("PUT", "/files/in/a%20b.bin", data).status == 204
    assert session.call("PUT", "/files/main.sh", b"mine").status == 204
    result = session.run(
        "cp in/* copy; (while sleep 0.05; do echo; date >/tmp/alive; done) &", language="bash"
    )
    assert [file["path"] for file in result["files"]] == ["copy"]
    assert session.call("GET", "/files/copy").body == data
    assert session.call("DELETE", "/files/copy").status == 204
    assert session.call("GET", "/files").body["files"] == [
        {"path": "in", "type": "folder", "size": 0},
        {"path": "main.sh", "type": "file", "size": 4},
        {"path": "in/a b.bin", "type": "file", "size": len(data)},
    ]
    assert (
        session.run("sleep 0.3; rm /tmp/alive; sleep 1; test -e /tmp/alive", language="bash")[
            "status"
        ]
        == "ok"
    )
    session.value(
        (
            "import os\nos.mkfifo('fifo'); os.symlink('/proc/self/mem', 'mem')\n"
            "open('big', 'w').truncate(17 << 20)"
        )
    )
    assert [
        session.call("GET", f"/files/{path}").status
        for path in ("none", "in", "fifo", "mem", "big", "../x", "/etc/passwd")
    ] == [404, 400, 400, 400, 413, 400, 400]
    assert session.call("PUT", "/files/in", b"x").status == 400
    assert (
        session.call("POST", "/runs", {"code": "1", "language": "javascript"}).body["code"]
        == "program_missing"
    )
    assert session.value("open('main.sh').read()") == "'mine'"


def test_a_file_that_does_not_fit_leaves_the_old_one(mayfly):
    with Server(mayfly, "--pool=0", policy="filesystem: {workspace: 1MiB}") as server:
        session = server.session(language="bash")
        assert session.call("PUT", "/files/a", b"1" * 600_000).status == 204
        assert session.call("PUT", "/files/a", b"2" * 600_000).status == 413
        assert session.run("head -c 1 a; ls -A")["stdout"] == "1a\n"
        assert session.run("print(open('a').read(2))", language="python")["stdout"] == "11\n"
        assert "No space" in session.run("cat a a > b")["stderr"]
        assert session.run("rm b && ls -A")["stdout"] == "a\n"


def test_another_language_keeps_its_files(runc):
    runc.engine.build_image("gcc")
    with Server(runc, "--pool=0") as server:
        session = server.session(language="c")
        assert session.run("nonsense")["status"] == "compile_error"
        code = (
            '#include <stdio.h>\nint main() { FILE* f = fopen("n", "a"); fputc(1, f); '
            'printf("%ld", ftell(f)); }'
        )
        assert [session.run(code)["stdout"] for _ in range(2)] == ["1", "2"]


def test_a_session_is_its_keys_alone_and_keys_have_a_cap(runc):
    ann, bob = runc.key("ann"), runc.key("bob")
    with Server(runc, "--pool=0", "--keys=keys.json", "--max-sessions=1") as server:
        session = server.session(ann)
        stranger = Session(server, session.id, bob)
        assert {
            stranger.call(*call).status
            for call in [
                ("DELETE",),
                ("GET", "/files"),
                ("PUT", "/files/a", b""),
                ("POST", "/runs", {"code": "1"}),
            ]
        } == {404}
        assert server.call("POST", "/v1/sessions", {}, key=ann).status == 429
        assert server.session(bob).value("1") == session.value("1") == "1"
        session.call("DELETE")
        assert server.session(ann).id != session.id


def test_idle_sessions_take_memory_and_no_running_slot(runc):
    with Server(runc, "--pool=0", "--max-running=1", "--max-memory=768MiB") as server:
        sessions = [server.session(), server.session()]
        assert server.call("POST", "/v1/sessions", {}).body["code"] == "overloaded"
        assert server.run("print(1)")["stdout"] == "1\n"
        sessions[0].call("DELETE")
        assert server.session().value("2") == "2"


@pytest.mark.parametrize(
    "flag, reason", [("--session-idle=1s", "idle"), ("--session-max-age=2s", "maximum age")]
)
def test_time_ends_a_session(runc, flag, reason):
    with Server(runc, "--pool=0", "--audit=audit.log", flag) as server:
        session = server.session()
        sandbox = session.run("1")["sandbox_id"]
        for _ in range(12):
            time.sleep(0.25)
            ended = session.has_ended()
        assert ended == (reason != "idle")
        wait_until(lambda: sandbox not in runc.engine.containers())
        assert reason in session.call("GET", "/files").body["message"]
    assert reason in audit_events(runc.folder / "audit.log", "session_end")[0]["reason"]


def test_background_work_has_a_budget_and_runs_do_not_count(mayfly):
    with Server(mayfly, "--pool=0", "--session-cpu=1s", "--audit=audit.log") as server:
        busy, honest = server.session(), server.session()
        busy.value(
            "import subprocess\nsubprocess.Popen(['timeout', '30', 'sha1sum', '/dev/zero']);"
        )
        honest.value("import time\nwhile time.process_time() < 4: pass")
        server.wait_for("mayfly_sessions", 1)
        time.sleep(3)
        assert busy.has_ended() and honest.value("1") == "1"
    assert "background" in audit_events(mayfly.folder / "audit.log", "session_end")[0]["reason"]


def test_every_run_is_scanned_rated_and_audited(runc):
    with Server(
        runc, "--pool=0", "--audit=audit.log", "--rate=5/h", policy="scan: reject"
    ) as server:
        session = server.session(end_user="ann")
        session.value("import os as o")
        rejected = session.run("o.system('true')")
        assert (rejected["status"], rejected["session_alive"]) == ("rejected", True)
        assert session.run("true", language="bash")["status"] == "rejected"
        assert (
            session.call("PUT", "/files/helper.py", b"import subprocess").body["code"]
            == "file_refused"
        )
        assert session.call("PUT", "/files/a.txt", b"abc").status == 204
        assert [session.call("POST", "/runs", {"code": "1"}).status for _ in range(2)] == [200, 429]
    log = runc.folder / "audit.log"
    assert {(line["session"], line["end_user"]) for line in audit_events(log, "start")} == {
        (session.id, "ann")
    }
    assert len(audit_events(log, "result")) == 4 and audit_events(log, "file")[0]["size"] == 3
    assert runc.call("audit", "verify", log).returncode == 0


def test_sessions_go_with_a_killed_server(mayfly):
    with Server(mayfly, "--pool=0") as server:
        sandbox = server.session().run("import subprocess\nsubprocess.Popen(['sleep', '60'])")[
            "sandbox_id"
        ]
        server.process.kill()
        wait_until(lambda: sandbox not in mayfly.engine.containers(), 10)


def test_a_sessions_id_starts_with_the_nodes_name(runc):
    with Server(runc, "--pool=0", "--node-name=rack-1.b", "--audit=log", "--compat=mcp") as server:
        session = server.session()
        assert session.id[:-32] == "rack-1.b-" and session.value("1") == "1"
        greeting = {"jsonrpc": "2.0", "id": 1, "method": "initialize",
                    "params": {"protocolVersion": "2025-06-18"}}
        assert server.call("POST", "/mcp", greeting).headers["Mcp-Session-Id"][:-32] == "rack-1.b-"
    assert session.id in (runc.folder / "log").read_text()
    assert b"--node-name" in runc.call("serve", "--node-name=a/b").stderr
