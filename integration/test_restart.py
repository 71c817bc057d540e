"""With `restart`, a session outlives its sandbox, and keeps its workspace."""

import json
import time

import pytest

from harness import SLOW_UNDER_RUNSC, audit_events, wait_until
from serving import Server

HOG = "blocks = [b'x' * (8 << 20) for _ in range(64)]"
DEAF = "import signal\nsignal.signal(2, signal.SIG_IGN)\nwhile True: pass"
DESCRIBE = """
import hashlib, os
def describe(path):
    status = os.lstat(path)
    if os.path.islink(path):
        return path, os.readlink(path)
    if os.path.isdir(path):
        return path, status.st_mode
    digest = hashlib.sha256(open(path, 'rb').read()).hexdigest()
    return path, status.st_mode, digest, status.st_mtime > 2000
entries = sorted(describe(f'{top}/{name}') for top, a, b in os.walk('.') for name in a + b)
print(len(entries), hashlib.sha256(repr(entries).encode()).hexdigest())
"""


@pytest.fixture
def server(mayfly):
    with Server(mayfly, "--pool=0", "--audit=audit.log") as started:
        yield started


def test_it_outlives_a_kill_for_memory_a_deaf_cell_and_its_interpreter(mayfly, server):
    session = server.session(restart=True)
    session.call("PUT", "/files/in/data.csv", b"a,b\n")
    sandboxes = []
    for code, status, timeout in [
        (HOG, "memory_limit", 10_000),
        (DEAF, "timeout", 300),
        ("import os; os._exit(4)", "error", 10_000),
    ]:
        session.value(f"x = 1; open('log', 'a').write('{status} ')")
        lost = session.run(
            "open('unfinished', 'w')\n" + code,
            timeout_ms=timeout,
            files=[{"path": "sent", "content": status}],
        )
        assert (lost["status"], lost["session_alive"], lost["restarted"]) == (status, True, True)
        assert "the session has restarted, because" in lost["warnings"][-1]
        sandboxes.append(lost["sandbox_id"])
        # The lost sandbox goes at once, and not only with the session's next call.
        wait_until(lambda: not mayfly.engine.containers(f"id={lost['sandbox_id']}"))

        after = session.run("import os; print('x' in dir(), sorted(os.listdir()), *open('sent'))")
        assert after["stdout"] == f"False ['in', 'log', 'sent'] {status}\n"
        assert "restarted" not in after and after["warnings"] == []
    assert session.call("GET", "/files/log").body == b"memory_limit timeout error "
    assert session.call("GET", "/files/in/data.csv").body == b"a,b\n"
    restarts = audit_events(mayfly.folder / "audit.log", "session_restart")
    assert restarts[0]["reason"] == "it ran out of memory"
    assert [restart["sandbox_id"] for restart in restarts[:2]] == sandboxes[1:]


@pytest.mark.parametrize("mayfly", SLOW_UNDER_RUNSC, indirect=True)
def test_the_workspace_comes_back_whole(server):
    session = server.session(restart=True)
    session.value("""
import os, shutil
os.makedirs('many'); os.makedirs('empty/inside'); os.makedirs('old'); os.makedirs('swap')
for n in range(2100): open(f'many/{n}', 'w').write(str(n))
for name in 'old/a', 'swap/a', 'run.sh', 'edited', 'main.py', 'json.py':
    open(name, 'w').write('1/0')
open('large', 'wb').write(os.urandom(20 << 20))
os.symlink('/etc/passwd', 'link')""")
    session.value("""
for n in range(1000, 2100): os.remove(f'many/{n}')
os.rename('old', 'new'); os.chmod('run.sh', 0o750); os.utime('large', (1000, 1000))
shutil.rmtree('swap'); os.symlink('new', 'swap')
open('edited', 'w').write('2/0')""")
    session.run("echo from bash >shell", language="bash")
    session.call("DELETE", "/files/many/7")
    before = session.run(DESCRIBE)["stdout"]
    assert before.startswith("1012 ")
    for _ in range(2):
        assert session.run("import os; os._exit(1)")["restarted"]
        assert session.run(DESCRIBE)["stdout"] == before


@pytest.mark.parametrize("mayfly", SLOW_UNDER_RUNSC, indirect=True)
def test_it_names_the_files_that_it_cannot_keep(server):
    session = server.session(restart=True)
    session.value("import os; os.mkfifo('pipe'); open('sparse', 'w').truncate(1 << 40)")
    # With its second name, this file would not fit into a new workspace.
    session.call("PUT", "/files/plain", b"kept")
    session.value("open('plain', 'ab').write(bytes(33 << 20))")
    session.value("os.link('plain', 'twin')")
    warning = session.run("os._exit(1)")["warnings"][-1]
    assert "could not keep" in warning and warning.endswith("'pipe', 'sparse', 'twin'")
    assert session.value("import os; os.listdir()") == "['plain']"


def test_it_still_warns_of_too_many_names_after_a_later_run(runc):
    fill = """import os
deep = "/".join(["d" * 250] * 3)
os.makedirs(deep)
for n in range(15_000): open(f"{deep}/{n:0240}", "w").close()"""
    with Server(runc, "--pool=0", policy="limits: {timeout: 60s, memory: 512MiB}") as server:
        session = server.session(restart=True)
        session.value(fill)
        session.value("1")
        assert "too many to name" in str(session.run("os._exit(1)")["warnings"])


def test_a_loss_between_runs_is_told_with_the_next_result(mayfly, server):
    session = server.session(restart=True, language="bash")
    code = "x=1; echo kept >f; (sleep 0.3; python3 -c \"b'x' * (900 << 20)\") &"
    sandbox = session.run(code, context="c")["sandbox_id"]
    wait_until(lambda: not mayfly.engine.containers(f"id={sandbox}"), 30)
    assert session.call("GET", "/files/f").body == b"kept\n"
    result = session.run("echo ${x-gone}", context="c")
    assert (result["stdout"], result["stderr"], result["restarted"]) == ("gone\n", "", True)
    assert "restarted" not in session.run("true")


def test_a_caller_that_hangs_up_on_a_deaf_cell_finds_the_session_again(runc):
    with Server(runc, "--pool=0") as server:
        session = server.session(restart=True)
        session.call("PUT", "/files/f", b"kept")
        connection = server.open("POST", session.path + "/runs", {"code": DEAF})
        time.sleep(0.5)
        connection.close()
        assert session.call("GET", "/files/f").body == b"kept"
        assert session.run("1")["restarted"]


@pytest.mark.parametrize(
    "code",
    [HOG, f"import subprocess; subprocess.run(['python3', '-c', {HOG!r}])"],
    ids=["itself", "child"],
)
def test_a_kill_for_memory_is_named_though_the_engine_reports_it_late(runsc, proxy, code):
    def say_nothing(exchange):
        exchange.client.sendall(b"HTTP/1.0 200 OK\r\n\r\n")

    def hide_recent_kills(exchange):
        _, events = exchange.fetch()
        say_nothing(exchange)
        for event in events.splitlines(keepends=True):
            if json.loads(event)["timeNano"] / 1e9 < time.time() - 0.2:
                exchange.client.sendall(event)

    proxy.rules[r"GET \S*/events\S*until\S*oom"] = hide_recent_kills
    proxy.rules[r"GET \S*/events\?since=1&filters"] = say_nothing
    runsc.env["DOCKER_HOST"] = proxy.address
    with Server(runsc, "--pool=0") as server:
        session = server.session(restart=True)
        # gVisor loses either the one process or the whole sandbox.
        assert [session.run(code)["status"] for _ in range(3)] == ["memory_limit"] * 3
        assert session.run("import os; os._exit(1)")["status"] == "error"


def test_the_copy_of_the_workspace_counts_against_the_servers_memory(runc):
    # This is room for two sessions and one single run, but not for a copy of 64MiB too.
    with Server(runc, "--pool=0", "--max-memory=768MiB") as server:
        server.session()
        assert server.call("POST", "/v1/sessions", {"restart": True}).body["code"] == "overloaded"
        assert server.call("POST", "/v1/sessions", {"restart": "yes"}).status == 400
        server.session(restart=False)
