"""Under `runtime: fork`, nothing passes between runs, and nothing is left on the host."""

import collections
import contextlib
import http.client
import json
import os
import re
import select
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from backends import CGROUPS, UNIFIED
from forking import (
    children_of, descendants_of, inner_cgroups, is_named, socket_of_template, starter_of,
    templates_of
)
from harness import wait_until
from serving import Server
from test_pool import READY

CALLERS = 8
# Each run reports what it finds of an earlier one, and then leaves all that it looked for.
SEEK_AND_LEAVE = """
import builtins, ctypes, numpy, os, random, socket, sys, time
libc = ctypes.CDLL(None)
ADD_KEY = {'x86_64': 248, 'aarch64': 217}[os.uname().machine]
CREATE_NEW, USER_KEYRING = 0o3600, -4
# The kernel bounds the bytes of a user's queues, and frees those of an ended run a little later.
tiny = (ctypes.c_long * 8)(0, 1, 1)
folders = ['/workspace', '/tmp', '/home/user', '/dev/shm']
found = {
    'files': [name for folder in folders for name in os.listdir(folder) if name != '.mayfly-code'],
    'processes': sorted(name for name in os.listdir('/proc') if name.isdigit()),
    'descriptors': sorted(os.listdir('/proc/self/fd')),
    'memory': hasattr(builtins, 'trace') or 'TRACE' in os.environ or hasattr(numpy, 'trace_left'),
    'System V': min(libc.shmget(7, 4096, CREATE_NEW), libc.semget(7, 1, CREATE_NEW),
                    libc.msgget(7, CREATE_NEW)) < 0,
    'queue': libc.mq_open(b'/trace', os.O_CREAT | os.O_EXCL | os.O_RDWR, 0o600, tiny) < 0,
    'key added': libc.syscall(ADD_KEY, b'user', b'trace', b'x', 1, USER_KEYRING) >= 0,
}
# Each of these fails if an earlier run still has the address.
named = socket.socket(socket.AF_UNIX)
named.bind(b'\\0trace')
listener = socket.create_server(('127.0.0.1', 8000))
for folder in folders:
    open(folder + '/trace', 'w').close()
builtins.trace = numpy.trace_left = os.environ['TRACE'] = 'x'
print(found, hash('seed'), random.getrandbits(96), numpy.random.bytes(12).hex(), sep='\\n')
random.seed(1)
numpy.random.seed(1)
if os.fork() == 0:
    time.sleep(60)
os.kill(os.getpid(), 9)
"""
NOTHING = str({"files": [], "processes": ["1", "3"], "descriptors": ["0", "1", "2", "3"],
               "memory": False, "System V": False, "queue": False, "key added": False})
WITH_NUMPY = "languages: {python: {image: mayfly/data-analysis, preload: [random, numpy.random]}}"


def run_many(server, runs):
    """Returns the lines that each run has printed."""
    def call(count):
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", server.port)) as connection:
            for _ in range(count):
                body = json.dumps({"code": SEEK_AND_LEAVE})
                connection.request("POST", "/v1/runs", body, {"Content-Type": "application/json"})
                result = json.load(connection.getresponse())
                assert result.get("signal") == 9, result
                yield result["stdout"].splitlines()

    with ThreadPoolExecutor(CALLERS) as callers:
        shares = callers.map(lambda count: list(call(count)), [runs // CALLERS] * CALLERS)
        return [lines for share in shares for lines in share]


def check_that_nothing_passed(outputs):
    """Returns how many runs each template has served."""
    found, hashes, from_python, from_numpy = zip(*outputs)
    assert set(found) == {NOTHING}
    assert len(set(from_python)) == len(set(from_numpy)) == len(outputs)
    return sorted(collections.Counter(hashes).values())


def held_by(server, backend):
    """Returns the counts that must not grow with the number of runs, once the host is quiet."""
    # The one cgroup is the template's.
    wait_until(lambda: len(inner_cgroups(backend)) == 1)
    starter = starter_of(server.process)
    (template,) = children_of(starter)
    return {
        "mounts": [len(Path(f"/proc/{pid}/mounts").read_text().splitlines())
                   for pid in (server.process.pid, starter, template)],
        "descriptors": [len(os.listdir(f"/proc/{pid}/fd")) for pid in (starter, template)],
        "processes": len(descendants_of(server.process.pid)),
    }


def kernel_counts():
    """Returns the KiB that the kernel cannot give back, and its cgroups, dying ones included."""
    # The kernel frees namespaces and cgroups in the background.
    time.sleep(5)
    memory = dict(re.findall(r"(\w+):\s+(\d+)", Path("/proc/meminfo").read_text()))
    kib = sum(int(memory[row]) for row in ("SUnreclaim", "Percpu", "KernelStack", "PageTables"))
    if UNIFIED:
        counts = re.findall(r"descendants (\d+)", (CGROUPS / "cgroup.stat").read_text())
    else:
        counts = [row.split()[2] for row in Path("/proc/cgroups").read_text().splitlines()[1:]]
    return kib, sum(map(int, counts))


def test_nothing_passes_between_200_runs(fork, data_analysis):
    with Server(fork, "--pool=0", policy=WITH_NUMPY) as server:
        server.run("")
        before = held_by(server, fork)
        assert check_that_nothing_passed(run_many(server, 200)) == [200]
        assert held_by(server, fork) == before


@pytest.mark.slow
def test_nothing_passes_or_grows_over_10000_runs(fork, data_analysis):
    with Server(fork, "--pool=0", policy=WITH_NUMPY) as server:
        outputs = run_many(server, 1000)
        before, (kib_before, cgroups_before) = held_by(server, fork), kernel_counts()
        outputs += run_many(server, 10_000)
        after, (kib_after, cgroups_after) = held_by(server, fork), kernel_counts()
    print(f"kernel: {kib_before} to {kib_after} KiB, {cgroups_before} to {cgroups_after} cgroups")
    assert check_that_nothing_passed(outputs) == [1000, 10_000]
    assert after == before
    # One lost cgroup or namespace for each run would be tens of KiB for each.
    assert kib_after - kib_before < 10_000 and cgroups_after - cgroups_before < 100


def are_gone(pids):
    return not any(Path(f"/proc/{pid}").exists() for pid in pids)


def test_a_killed_template_is_replaced_and_its_forks_go_on(fork, preloading):
    with Server(fork, "--pool=0", policy=preloading("starts_a_process")) as server:
        session = server.session()
        sandbox = session.run("x = 6")["sandbox_id"]
        (template,) = templates_of(server.process)
        doomed = [template, *children_of(template)]
        assert len(doomed) == 2
        os.kill(template, signal.SIGKILL)
        wait_until(lambda: are_gone(doomed) and inner_cgroups(fork) == {sandbox})
        assert session.value("x * 7") == "42"
        assert server.run("print(1)")["stdout"] == "1\n"


def test_a_template_that_drops_a_request_is_replaced_though_its_socket_is_open(fork):
    # A killed template looks like this until the kernel has closed all of its descriptors.
    with Server(fork, "--pool=0") as server, ThreadPoolExecutor(1) as caller:
        server.run("")
        (template,) = templates_of(server.process)
        os.kill(template, signal.SIGSTOP)
        wait_until(lambda: "\nState:\tT" in Path(f"/proc/{template}/status").read_text())
        with socket_of_template(template) as requests:
            run = caller.submit(server.run, "print(1)")
            assert select.select([requests], [], [], 30)[0]
            assert requests.recv(1)
            assert run.result()["stdout"] == "1\n"
        wait_until(lambda: are_gone([template]))


def test_no_run_fails_while_templates_are_killed(fork):
    with Server(fork, "--pool=0") as server, ThreadPoolExecutor(4) as callers:
        server.run("")
        runs = [callers.submit(server.run, "print(hash('seed'))") for _ in range(120)]
        for run in runs[20::40]:
            run.result()
            os.kill(wait_until(lambda: templates_of(server.process))[-1], signal.SIGKILL)
        results = [run.result() for run in runs]
    assert {result["status"] for result in results} == {"ok"}
    assert len({result["stdout"] for result in results}) > 1


def test_a_killed_starter_takes_its_sandboxes_along(fork):
    with Server(fork, "--pool=0") as server:
        session = server.session()
        starter = starter_of(server.process)
        caller = server.open("POST", "/v1/runs", {"code": "import os; os.system('sleep 60')"})
        wait_until(lambda: any(is_named(pid, "sleep") for pid in descendants_of(starter)))
        doomed = [starter, *descendants_of(starter)]
        os.kill(starter, signal.SIGKILL)
        # The run gets no verdict, since its code is not to blame.
        assert json.load(caller.getresponse())["code"] == "engine_error"
        wait_until(lambda: are_gone(doomed) and session.has_ended() and not fork.leftovers())
        assert server.run("print(1)")["stdout"] == "1\n"


@pytest.mark.slow
@pytest.mark.parametrize("find", [starter_of, lambda mayfly: templates_of(mayfly)[0]],
                         ids=["starter", "template"])
def test_a_stopped_process_is_replaced_and_no_run_fails(fork, find):
    with Server(fork, "--pool=0") as server:
        server.run("")
        stopped = find(server.process)
        os.kill(stopped, signal.SIGSTOP)
        assert server.run("print(1)")["stdout"] == "1\n"
        wait_until(lambda: are_gone([stopped]))


@pytest.mark.parametrize("with_keeper", [False, True], ids=["alone", "with its keeper"])
def test_nothing_outlives_a_killed_mayfly(fork, preloading, with_keeper):
    with Server(fork, "--pool=2", policy=preloading("starts_a_process")) as server:
        server.wait_for(READY, 2)
        server.session().run("import subprocess; subprocess.Popen(['sleep', '60'])")
        keeper, *doomed = descendants_of(server.process.pid)
        server.process.send_signal(signal.SIGSTOP)
        if with_keeper:
            os.kill(keeper, signal.SIGKILL)
        server.process.kill()
    wait_until(lambda: are_gone(doomed))
    if with_keeper:
        assert b"sandboxes removed: 1" in fork.call("sweep").stdout
    wait_until(lambda: not fork.leftovers())
