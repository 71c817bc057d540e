"""What only a microVM has: its monitor, its jail, and a kernel that can panic.

scripts/test-full runs these on each runtime that is a microVM.
"""

import contextlib
import json
import os
import signal
import subprocess
from pathlib import Path

import pytest

from harness import MICROVM, wait_until
from serving import Server
from test_pool import READY

pytestmark = pytest.mark.parametrize("backend", [MICROVM] if MICROVM else [], indirect=True)
only_firecracker = pytest.mark.skipif(MICROVM != "firecracker", reason="it is about the jail")

ALMIGHTY = "user: root\ncapabilities: [SYS_ADMIN]"
PANIC = """
import ctypes, os, sys
assert 'rdinit=/.mayfly/supervisor' in open('/proc/cmdline').read(), 'this is no microVM'
os.mkdir('/tmp/proc')
assert ctypes.CDLL(None).mount(b'proc', b'/tmp/proc', b'proc', 0, None) == 0
os.mkdir('/tmp/dev')
assert ctypes.CDLL(None).mount(b'dev', b'/tmp/dev', b'devtmpfs', 0, None) == 0
os.write(os.open('/tmp/dev/kmsg', os.O_WRONLY), b'<0>' + b'a long last word ' * 50 + b'\\n')
sys.stdin.read()
os.write(os.open('/tmp/proc/sysrq-trigger', os.O_WRONLY), b'c')
print('survived')
"""
DEVICES = """
import ctypes, glob, os
os.mkdir('/tmp/sys')
assert ctypes.CDLL(None).mount(b'sysfs', b'/tmp/sys', b'sysfs', 0, None) == 0
print(*sorted(int(open(path).read(), 16) for path in glob.glob('/tmp/sys/bus/virtio/*/*/device')))
print(open('/tmp/sys/block/vda/ro').read().strip())
print({'vmx', 'svm'} & set(open('/proc/cpuinfo').read().split()))
"""
# This is the machine's own monitor, which has nothing but the jail's socket to pass a call to.
CALL_THE_MONITOR = """
import socket
for port in (52, 53):
    with socket.socket(socket.AF_VSOCK) as link:
        print(link.connect_ex((socket.VMADDR_CID_HOST, port)) != 0)
"""
VIRTIO_BLOCK, VIRTIO_CONSOLE, VIRTIO_VSOCK = 2, 3, 19


def monitors(backend):
    """The /proc folders of the processes in the sandboxes' cgroups, without KVM's own threads."""
    cgroups = backend.cgroups() - backend.before
    pids = {pid for cgroup in cgroups for pid in Path(cgroup, "cgroup.procs").read_text().split()}
    return [Path("/proc", pid) for pid in pids if Path("/proc", pid, "cmdline").read_bytes()]


def status_of(process):
    lines = (process / "status").read_text().splitlines()
    return {name: value.split() for name, _, value in (line.partition(":") for line in lines)}


def wait_for_monitor(backend):
    """The keeper's child and the jailer come first, and they are root."""
    def find():
        with contextlib.suppress(OSError):
            return [found for found in monitors(backend) if status_of(found)["Uid"][0] != "0"]

    (monitor,) = wait_until(find)
    return monitor


def check_that_nothing_is_left(backend, monitor):
    """The sandbox's folder holds its jail and its socket."""
    wait_until(lambda: not backend.leftovers() and backend.cgroups() == backend.before, 10)
    assert not monitor.exists()
    assert "/sandboxes/mayfly-" not in Path("/proc/self/mountinfo").read_text()


def test_the_machine_has_a_read_only_disk_a_link_and_nothing_else(backend):
    link = VIRTIO_VSOCK if backend.runtime == "firecracker" else VIRTIO_CONSOLE
    assert backend.output(DEVICES, ALMIGHTY) == f"{VIRTIO_BLOCK} {link}\n1\nset()\n"


def test_the_monitor_has_no_rights_and_a_cgroup_that_holds_the_machine(backend):
    with backend.sleeper("limits: {memory: 256m}"):
        (monitor,) = monitors(backend)
        status = status_of(monitor)
        assert "0" not in status["Uid"] + status["Gid"] + status["Groups"]
        assert (int(status["CapPrm"][0], 16), status["Seccomp"]) == (0, ["2"])
        (limit,) = [
            int(path.read_text())
            for cgroup in backend.cgroups() - backend.before
            for name in ("memory.max", "memory.limit_in_bytes")
            for path in Path(cgroup).glob(name)
        ]
    assert limit >> 20 == 256 + 16 + 112 + (64 if backend.runtime == "firecracker" else 256)


@only_firecracker
def test_each_firecracker_is_alone_in_its_jail(backend):
    with backend.sleeper(), backend.sleeper():
        first, second = monitors(backend)
        assert status_of(first)["Uid"] != status_of(second)["Uid"]
        assert status_of(first)["NSpid"][1:] == ["1"]
        for kind in ("pid", "mnt", "net", "ipc"):
            owners = (first, second, Path("/proc/self"))
            assert len({os.readlink(owner / "ns" / kind) for owner in owners}) == 3, kind
        assert set(os.listdir(first / "root")) == {
            *("kernel", "initrd", "ext4", "config.json", "cpu.json", "vsock", "vsock_52"),
            *("firecracker", "firecracker.pid", "dev", "run"),
        }
        assert not os.listdir(first / "root/run"), "there is an API socket"


@only_firecracker
def test_the_guest_cannot_connect_to_the_host_again(backend):
    assert backend.output(CALL_THE_MONITOR) == "True\nTrue\n"


def test_large_streams_pass_whole_in_both_directions(backend):
    data = os.urandom(3 << 20)
    code = "import shutil, sys; shutil.copyfileobj(sys.stdin.buffer, sys.stdout.buffer)"
    done = backend.cli("-c", code, policy="limits: {output: 4m}", input=data)
    assert (done.returncode, done.stdout == data) == (0, True), done.stderr


def test_nothing_is_left_after_a_timeout(backend):
    with Server(backend, "--pool=1") as server:
        server.wait_for(READY, 1)
        (monitor,) = monitors(backend)
        assert server.run("while True: pass", timeout_ms=1000)["status"] == "timeout"
        wait_until(lambda: not monitor.exists(), 10)
    check_that_nothing_is_left(backend, monitor)


def test_nothing_is_left_after_a_panic_of_the_guests_kernel(backend):
    command = [*backend.program, "run", "--policy", backend.policy(ALMIGHTY), "--json", "-c", PANIC]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, env=backend.env, **pipes) as process:
        monitor = wait_for_monitor(backend)
        result = json.loads(process.communicate()[0])
    assert (result["status"], result["exit_code"]) == ("error", 128 + signal.SIGKILL), result
    assert "survived" not in result["stdout"]
    check_that_nothing_is_left(backend, monitor)


def test_nothing_is_left_after_kill_9_even_if_the_monitor_hangs(backend):
    with backend.sleeper() as process:
        (monitor,) = monitors(backend)
        os.kill(int(monitor.name), signal.SIGSTOP)
        process.kill()
    check_that_nothing_is_left(backend, monitor)


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL], ids=["TERM", "KILL"])
def test_nothing_is_left_after_a_signal_while_the_machine_boots(backend, number):
    with backend.spawn("import sys; sys.stdin.read()") as process:
        monitor = wait_for_monitor(backend)
        process.send_signal(number)
        assert process.wait(60) in (-signal.SIGKILL, 128 + signal.SIGTERM)
    check_that_nothing_is_left(backend, monitor)


def test_a_killed_monitor_ends_its_run(backend):
    with backend.sleeper() as process:
        (monitor,) = monitors(backend)
        os.kill(int(monitor.name), signal.SIGKILL)
        assert process.wait(60) != 0
    check_that_nothing_is_left(backend, monitor)


def test_the_pool_replaces_a_machine_that_has_died(backend):
    with Server(backend, "--pool=1") as server:
        server.wait_for(READY, 1)
        (monitor,) = monitors(backend)
        os.kill(int(monitor.name), signal.SIGKILL)
        wait_until(lambda: not monitor.exists())
        wait_for_monitor(backend)
        server.wait_for(READY, 1)
        result = server.run("print(1)")
    assert (result["warm"], result["stdout"]) == (True, "1\n")


def test_a_machine_has_the_cores_that_the_policy_gives(backend):
    cores = min(2, os.cpu_count())
    assert backend.output("import os; print(os.cpu_count())", "limits: {cpus: 1.5}") == f"{cores}\n"


def test_doctor_finds_all_that_is_needed(backend):
    ok, checks = backend.doctor()
    assert ok and checks["runtime"]["detail"].startswith(backend.runtime), checks
    assert checks["sandbox"]["status"] == "ok"
