"""clients/python, installed with pip."""

import importlib
import shutil
import socket
import subprocess
import sys
import threading
import time

import pytest

from harness import MAYFLY, ROOT, wait_until
from serving import Server


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("client")
    shutil.copytree(ROOT / "clients/python", folder / "source")
    subprocess.run(
        [
            sys.executable,
            "-m",
            "pip",
            "install",
            "-q",
            "--no-index",
            "--no-build-isolation",
            "--target",
            folder / "site",
            folder / "source",
        ],
        check=True,
    )
    assert (folder / "site/mayfly/py.typed").exists()
    return str(folder / "site")


@pytest.fixture
def package(installed, monkeypatch):
    monkeypatch.syspath_prepend(installed)
    return importlib.import_module("mayfly")


def test_runs_streams_and_sessions(package, runc):
    key = runc.key("a")
    with Server(runc, "--pool=0", "--keys=keys.json") as server:
        client = package.Client(server.url + "/", key=key)
        result = client.run(
            "open('out', 'wb').write(open('in', 'rb').read()); print(input()); 1 / 0",
            stdin="é",
            files={"in": b"\xff"},
        )
        assert (result.ok, result.stdout, result.files, result.exception.name) == (
            False,
            "é\n",
            {"out": b"\xff"},
            "ZeroDivisionError",
        )
        *output, last = client.stream("echo a; sleep 0.1; echo b >&2", language="bash")
        assert (
            output == [package.Output("stdout", "a\n"), package.Output("stderr", "b\n")] and last.ok
        )
        with client.session() as session:
            session.put_file("a b/é", "41")
            stream = session.stream("x = int(open('a b/é').read())\nprint(x)\nwhile True: pass")
            next(stream)
            stream.close()
            assert session.list_files()[1] == package.FileInfo("a b/é", "file", 2)
            server.key = key
            server.wait_for("mayfly_running", 0)
            assert (session.run("x + 1").text, session.get_file("a b/é")) == ("42", b"41")
        for call, code in (
            (lambda: session.run("1"), "session_ended"),
            (lambda: client.run("1", timeout=99), "invalid_request"),
            (lambda: package.Client(server.url).run("1"), "unauthorized"),
        ):
            with pytest.raises(package.MayflyError) as raised:
                call()
            assert raised.value.code == code and raised.value.fix
    assert (
        package.SecurePythonRunner(url=server.url)
        .run_code("1")
        .startswith("Execution Error: no answer")
    )


def test_another_client_of_the_key_lists_and_rejoins_a_session(package, runc):
    key, other_key = runc.key("a"), runc.key("b")
    with Server(runc, "--pool=0", "--keys=keys.json") as server:
        first, second, stranger = (package.Client(server.url, key=k) for k in (key, key, other_key))
        first.session(language="bash", restart=False)
        opened = first.session(end_user="alice")
        opened.run("x = 20")

        newest, oldest = second.list_sessions()
        assert newest == package.SessionInfo(opened.id, "test", "python", "alice", True, newest.age)
        assert (oldest.language, oldest.end_user, oldest.restart) == ("bash", None, False)
        assert 0 < newest.age < oldest.age < 60 and stranger.list_sessions() == []
        with pytest.raises(package.MayflyError, match="another key's"):
            stranger.rejoin_session(opened.id)

        # Rejoining does not wait for a run, so a stuck session can be closed.
        stream = opened.stream("print(x)\nimport time; time.sleep(8)")
        next(stream)
        started = time.monotonic()
        rejoined = second.rejoin_session(opened.id)
        assert time.monotonic() - started < 4
        stream.close()
        server.key = key
        server.wait_for("mayfly_running", 0)
        with rejoined:
            assert rejoined.run("x + 1").text == "21"
        with pytest.raises(package.MayflyError, match="it was closed"):
            first.rejoin_session(opened.id)
        for wrong in "", "../policies", newest:
            with pytest.raises(ValueError, match="is not a session's id"):
                first.rejoin_session(wrong)


def test_a_session_restarts_unless_told_not_to_and_takes_a_context(package, runc):
    too_much = "x = b'x' * (400 << 20)"
    with Server(runc, "--pool=0") as server:
        client = package.Client(server.url)
        with client.session() as session:
            session.put_file("kept", "yes")
            assert not session.run("n=42", language="bash", context="main").restarted
            *_, echoed = session.stream("echo $n", language="bash", context="main")
            assert echoed.stdout == "42\n"
            assert session.run(too_much).restarted and session.get_file("kept") == b"yes"
        killed = client.session(restart=False).run(too_much)
        assert not killed.restarted and not killed.json["session_alive"]


def test_a_request_tightens_the_limits(package, runc):
    with Server(runc, "--pool=0") as server:
        client = package.Client(server.url)
        busy = client.run("import time\nwhile time.process_time() < 3: pass", cpu_time_ms=500)
        assert (busy.status, busy.step) == ("timeout", "run")
        with client.session() as session:
            *_, fenced = session.stream("```\n1\n```", unwrap_fence=False, network=False)
            assert fenced.exception.name == "SyntaxError"
        for name in "cpu_time_ms", "compile_timeout_ms", "memory_bytes":
            with pytest.raises(package.MayflyError, match="the policy's"):
                client.run("1", **{name: 1 << 30})
            with pytest.raises(package.MayflyError, match="the policy's"):
                next(client.stream("1", **{name: 1 << 30}))
        with pytest.raises(package.MayflyError, match="network must be true or false"):
            client.run("1", network="off")


def local(runc, installed, code, program=MAYFLY):
    return subprocess.run(
        [sys.executable, "-c", "from mayfly import *\n" + code],
        text=True,
        capture_output=True,
        timeout=120,
        env={**runc.env, "PYTHONPATH": installed, "MAYFLY_PROGRAM": program, "TMPDIR": runc.folder},
    )


def test_the_runner_starts_a_server_and_stops_it_at_exit(installed, runc):
    done = local(
        runc,
        installed,
        """
runner = SecurePythonRunner("mayfly/python")
for code in "import sys; print(1); print(2, file=sys.stderr)", "exit(3)", "x = b'x' * (400 << 20)":
    print(repr(runner.run_code(code, 30)))
print(runner.run_code("while True: pass", timeout_sec=1))
print(SecurePythonRunner("not an image").run_code("1").splitlines()[0][:47])
def four(): return 4
print(Client().run("print(tools.four())", tools=[four]).stdout, end="")
import glob, os
print(bool(glob.glob(os.environ["TMPDIR"] + "/mayfly-*")))
""",
    )
    assert done.stdout.splitlines() == [
        r"'1\n2\n'",
        r"'Execution failed (exit 3):\n'",
        r"'Execution failed (exit 137):\n[memory_limit]'",
        "Execution timed out after 1s",
        "Execution Error: the local server did not start",
        "4",
        "True",
    ], done.stderr
    assert done.stderr == "" and not list(runc.folder.glob("mayfly-*"))
    assert (
        "MAYFLY_PROGRAM"
        in local(runc, installed, "print(SecurePythonRunner().run_code('1'))", "absent").stdout
    )


def test_the_local_server_goes_with_a_killed_process(installed, runc):
    before = runc.engine.containers()
    done = local(
        runc,
        installed,
        "import os\nprint(Client().session().id, flush=True)\nos.kill(os.getpid(), 9)",
    )
    assert len(done.stdout) == 33
    wait_until(lambda: runc.engine.containers() == before, 30)


def test_one_text_is_not_taken_for_a_list_of_arguments(package):
    with pytest.raises(TypeError, match="a list"):
        package.Client("http://127.0.0.1:9").run("", args="--fast")


def test_a_refusal_is_read_though_the_server_took_no_body(package):
    def refuse(listener):
        body = b'{"code": "request_too_large", "message": "", "fix": "", "retryable": false}'
        with listener.accept()[0] as caller:
            caller.recv(1)
            caller.sendall(b"HTTP/1.1 413 No\r\nContent-Type: application/problem+json\r\n"
                           b"Content-Length: %d\r\n\r\n%s" % (len(body), body))

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=refuse, args=[listener], daemon=True).start()
        with pytest.raises(package.MayflyError) as refused:
            package.Client("http://%s:%d" % listener.getsockname()).run("#" * (32 << 20))
    assert refused.value.code == "request_too_large"


def test_a_local_server_is_private_follows_its_file_and_leaves_nothing_if_it_fails(installed, runc):
    script = """
import os, pathlib, mayfly
policy = pathlib.Path("p.yaml")
policy.write_text("not a policy")
try:
    mayfly.Client(policy="p.yaml").run("")
except mayfly.MayflyError:
    print(os.listdir(os.environ["TMPDIR"]))
for edition in 1, 2:
    policy.write_text("{version: 1, runtime: runc, env: {EDITION: %d}}" % edition)
    print(mayfly.Client(policy="p.yaml").run("import os; print(os.environ['EDITION'])").stdout)
print(os.path.exists("shared.sock"))
"""
    (runc.folder / "temporary").mkdir()
    (runc.folder / "shared.yaml").write_text("docker-socket: shared.sock")
    env = {**runc.env, "PYTHONPATH": installed, "MAYFLY_PROGRAM": str(MAYFLY),
           "TMPDIR": str(runc.folder / "temporary"), "MAYFLY_DOCKER_SOCKET": "shared.sock",
           "MAYFLY_CONFIG": "shared.yaml"}
    printed = subprocess.check_output([sys.executable, "-c", script], env=env, cwd=runc.folder)
    assert printed.split() == [b"[]", b"1", b"2", b"False"]
