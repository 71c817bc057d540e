"""Pausing E2B's sandboxes, their metrics and their signed URLs, with real files and processes."""

import base64
import hashlib
import time
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import quote

import pytest

from harness import SLOW_UNDER_RUNSC, slow_on, wait_until
from serving import Server
from test_adapters import E2b

MIB = 1024 * 1024
METERED = ["docker-runc", "docker-runsc", "oci-runsc", "bubblewrap"]
POLICY = """
limits: {timeout: 60s}
filesystem: {workspace: 8MiB, scratch: {/data: 1MiB, /home/user/deep/cache: 1MiB}}
"""

MAKE_FILES = """
import os, socket
os.makedirs("/home/user/locked/__pycache__")
for n in range(2100):
    open(f"/workspace/many-{n}", "w").write(str(n))
for path in "locked/__pycache__/a.pyc", "/tmp/é b", "/data/c", "deep/cache/d", "tool", "secret":
    open(path, "wb").write(os.urandom(70_000))
os.symlink("nowhere", "link")
os.link("tool", "twin")
os.mkfifo("/tmp/pipe")
socket.socket(socket.AF_UNIX).bind("/tmp/socket")
os.mkdir("/tmp/shared")
for path, seconds in ("link", 1000), ("locked", 2000), ("tool", 3000), ("/data/c", 0):
    os.utime(path, (seconds, seconds), follow_symlinks=False)
for path, mode in ("tool", 0o2750), ("locked", 0o500), ("/tmp/shared", 0o1777), ("secret", 0o200):
    os.chmod(path, mode)
variable = 1
"""

DESCRIBE_FILES = """
import hashlib, os, stat
for top in "/workspace", "/home/user", "/tmp", "/data":
    for folder, folders, files in sorted(os.walk(top)):
        for name in sorted(folders + files):
            path = f"{folder}/{name}"
            status = os.lstat(path)
            if name in ("pipe", "socket", "deep", "cache", "main.py"):
                continue
            content = os.readlink(path) if stat.S_ISLNK(status.st_mode) else status.st_size
            if stat.S_ISDIR(status.st_mode):
                content = ""
            elif stat.S_ISREG(status.st_mode) and name != "secret":
                content = hashlib.md5(open(path, "rb").read()).hexdigest()
            print(path, oct(status.st_mode), int(status.st_mtime), content)
"""


class Sandbox(E2b):
    def control(self, method, action="", body=None):
        return self.server.call(method, f"/sandboxes/{self.id}{action}", body)

    def output(self, code):
        events = self.execute(code)
        assert not [event for event in events if event["type"] == "error"]
        return "".join(event["text"] for event in events if event["type"] == "stdout")

    def refusal_of_pause(self):
        reply = self.control("POST", "/pause")
        assert reply.status == 400, reply.body
        return reply.body["message"]


@pytest.fixture
def server(mayfly):
    with Server(mayfly, "--compat=e2b", "--pool=0", policy=POLICY) as started:
        yield started


@pytest.mark.parametrize("mayfly", SLOW_UNDER_RUNSC, indirect=True)
def test_the_files_come_back_whole_and_the_variables_do_not(server):
    sandbox = Sandbox(server)
    sandbox.output(MAKE_FILES)
    before = sandbox.output(DESCRIBE_FILES)
    assert len(before.splitlines()) > 2100
    assert sandbox.control("POST", "/pause").status == 204
    server.wait_for("mayfly_sessions", 0)
    assert sandbox.control("POST", "/connect").status == 201
    assert sandbox.output(DESCRIBE_FILES) == before
    assert sandbox.output("print('variable' in globals(), os.path.exists('/tmp/pipe'))") == (
        "False False\n"
    )


@pytest.mark.parametrize("mayfly", SLOW_UNDER_RUNSC, indirect=True)
def test_a_refused_pause_leaves_the_sandbox_as_it_was(server):
    sandbox = Sandbox(server)
    sandbox.output(
        "import os, signal, subprocess\n"
        "running, stopped = (subprocess.Popen(['sleep', '99']) for _ in 'ab')\n"
        "stopped.send_signal(signal.SIGSTOP)\n"
        "os.mkdir('locked', 0)\n"
        "open(b'/tmp/\\xff', 'w').close()"
    )
    assert "is not UTF-8" in sandbox.refusal_of_pause()
    sandbox.output("os.remove(b'/tmp/\\xff'); open('/data/holes', 'w').truncate(2 << 20)")
    assert "sparse files of /data" in sandbox.refusal_of_pause()
    sandbox.output("os.remove('/data/holes'); os.makedirs('/'.join(['x' * 200] * 6))")
    assert "a path of more than 1024 bytes" in sandbox.refusal_of_pause()
    assert sandbox.output("print(oct(os.stat('locked').st_mode))") == "0o40000\n"
    # A process that was just continued runs for a moment before it sleeps again.
    states = "print([open(f'/proc/{p.pid}/stat').read().split()[2] for p in (running, stopped)])"
    wait_until(lambda: sandbox.output(states) == "['S', 'T']\n")


@pytest.mark.parametrize("mayfly", SLOW_UNDER_RUNSC, indirect=True)
def test_the_copy_shows_one_moment_of_a_process_that_keeps_writing(server):
    sandbox = Sandbox(server)
    # The files are copied in the order of their names, and the large one takes a while.
    writer = (
        "import time\n"
        "files = [open(name, 'wb', 0) for name in 'az']\n"
        "while True: time.sleep(0.0002); [file.write(b'x') for file in files]"
    )
    sandbox.output(
        "import os, subprocess, time\n"
        "open('m', 'wb').write(bytes(7 << 20))\n"
        f"subprocess.Popen(['python3', '-c', {writer!r}])\n"
        "while not os.path.exists('z'): time.sleep(0.01)"
    )
    assert sandbox.control("POST", "/pause").status == 204
    assert sandbox.control("POST", "/connect").status == 201
    lead = sandbox.output("from os.path import getsize; print(getsize('a') - getsize('z'))")
    assert int(lead) in (0, 1)


@pytest.mark.slow
def test_a_folder_may_have_50000_entries(server):
    sandbox = Sandbox(server)
    sandbox.output("for n in range(50_001): open(f'/tmp/{n}', 'w').close()")
    assert "/tmp has more than 50000 entries" in sandbox.refusal_of_pause()
    sandbox.output("import os; os.remove('/tmp/0')")
    assert sandbox.control("POST", "/pause").status == 204
    assert sandbox.control("POST", "/connect").status == 201
    assert sandbox.output("import os; print(len(os.listdir('/tmp')))") == "50000\n"


def test_a_resumed_sandbox_reports_the_limits_that_it_has_now(runc):
    with Server(runc, "--compat=e2b", "--pool=0", policy="limits: {memory: 256MiB}") as server:
        sandbox = Sandbox(server)
        assert sandbox.control("POST", "/pause").status == 204
        runc.policy("limits: {memory: 128MiB}")
        assert server.reload()
        assert sandbox.control("POST", "/connect", {"timeout": 60}).status == 201
        assert sandbox.control("GET").body["memoryMB"] == 128


def test_a_writable_root_cannot_be_paused(runc):
    policy = "filesystem: {read_only: false}"
    with Server(runc, "--compat=e2b", "--pool=0", policy=policy) as server:
        assert "the root is writable" in Sandbox(server).refusal_of_pause()


@pytest.mark.parametrize(
    "backend", slow_on(METERED, *METERED[1:]), indirect=True
)
def test_metrics_show_what_a_run_under_way_uses(backend):
    code = (
        "import time\n"
        "held = b'x' * (100 << 20)\n"
        "open('/tmp/big', 'wb').write(held[:5 << 20])\n"
        "while True: pass"
    )

    def is_busy(sample):
        return sample["memUsed"] > 100 * MIB and sample["diskUsed"] >= 5 * MIB

    with Server(backend, "--compat=e2b", "--pool=0", policy=POLICY) as server:
        sandbox = Sandbox(server)
        with ThreadPoolExecutor() as pool:
            pool.submit(sandbox.execute, code)
            try:
                sample, *_ = wait_until(
                    lambda: list(filter(is_busy, sandbox.control("GET", "/metrics").body)), 30
                )
            finally:
                sandbox.control("DELETE")
    assert 5 < sample["cpuUsedPct"] <= 100 and abs(sample["timestampUnix"] - time.time()) < 60
    assert sample["memUsed"] < sample["memTotal"] == 256 * MIB
    assert sample["diskUsed"] < 6 * MIB and sample["diskTotal"] == 50 * MIB


def test_a_signature_stands_for_a_required_token_and_reaches_no_log(runc):
    flags = "--compat=e2b", "--pool=0", "--e2b-require-token", "--log-level=debug", "--audit=audit"
    with Server(runc, *flags) as server:
        sandbox = Sandbox(server)
        sandbox.output("open('a b', 'w').write('hi')")
        token = sandbox.headers["X_Access_Token"]
        digest = hashlib.sha256(f"a b:read:user:{token}".encode()).digest()
        signature = quote("v1_" + base64.b64encode(digest).decode().rstrip("="), safe="")
        query = f"?path=a%20b&username=user&signature={signature}"
        assert server.call("GET", "/files" + query).body == b"hi"
        assert server.call("GET", "/contexts" + query, E2b_Sandbox_Id=sandbox.id).status == 401
    logs = server.log.read_text() + (runc.folder / "audit").read_text()
    assert "v1_" not in logs and token not in logs
