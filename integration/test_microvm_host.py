"""What a host needs for a microVM, shown without KVM. Scripts stand in for Firecracker's programs.

test_microvm.py has the tests of the real ones.
"""

import json
import os
from pathlib import Path

import pytest

from backends import with_file
from harness import PROGRAMS
from serving import Server

# It says what the real jailer would find, and ends as a machine does that cannot boot.
TELLING_JAILER = """
import os, socket, sys
options = dict(zip(sys.argv, sys.argv[1:]))
program = os.path.basename(options['--exec-file'])
os.chdir(f"{options['--chroot-base-dir']}/{program}/{options['--id']}/root")
files = sorted(os.listdir())
open('new', 'w').close()
print('files', *files)
print('writable', *[name for name in files if not os.statvfs(name).f_flag & os.ST_RDONLY], 'none')
print('closed', *[name for name in files if not os.stat(name).st_mode & 4], 'none')
print('interfaces', *[name for _, name in socket.if_nameindex()], os.readlink('/proc/self/ns/net'))
print('in its cgroup', options['--id'] in open('/proc/self/cgroup').read())
sys.exit('Error: no KVM')
"""


class Host:
    """A host that seems to have all that Firecracker needs, until a test takes a part away."""

    def __init__(self, backend):
        self.backend, folder = backend, backend.folder
        self.cpuinfo = self.write("cpuinfo", "flags: fpu svm\n")
        self.kvm = self.write("dev/kvm", "")
        self.show("/dev/null", self.write("dev/null", ""))
        self.kernel = self.write("kernel/boot/vmlinuz-1", "\177ELF")
        (folder / "kernel/lib/modules/1").mkdir(parents=True)
        self.install("firecracker")
        self.install("jailer")
        # The disk's content does not matter here, and takes seconds to write.
        self.write("bin/mke2fs", '#!/bin/bash\n: >"${@: -2:1}"\n')
        backend.env.update(MAYFLY_KERNEL=str(self.kernel), PATH=f"{folder}/bin:/usr/bin:/bin")
        self.show(self.cpuinfo, "/proc/cpuinfo")
        self.show(folder / "dev", "/dev")

    def write(self, name, text):
        path = self.backend.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        path.chmod(0o755)
        return path

    def show(self, path, target):
        self.backend.program[-1:-1] = with_file(path, target)

    def install(self, name, version="1.16.1", code=""):
        """A release has the version in each program's name, so the usual name is a link."""
        line = f"{name.title()} v{version}\n"
        script = f"import sys\nif '--version' in sys.argv: print({line!r}); sys.exit()\n{code}"
        program = self.write(f"release/{name}-v{version}", "#!/usr/bin/python3\n" + script)
        link = self.backend.folder / "bin" / name
        link.parent.mkdir(exist_ok=True)
        link.unlink(missing_ok=True)
        link.symlink_to(program)

    def uninstall(self, name):
        (self.backend.folder / "bin" / name).unlink()

    def rows(self, status, policy=""):
        done = self.backend.call("doctor", "--json", "--policy", self.backend.policy(policy))
        return [row for row in json.loads(done.stdout)["checks"] if row["status"] == status]


@pytest.fixture
def host(on_backend):
    backend = on_backend("firecracker")
    yield Host(backend)
    # The cache is shared with tests that may boot from a real disk.
    for disk in backend.cache.glob("images/*/disk/ext4"):
        if disk.stat().st_size == 0:
            disk.unlink()
            disk.parent.rmdir()


def skip_if_installed(name):
    """mayfly looks in the system's folders too, whatever PATH says."""
    tops = ("/usr/local", "/usr", f"{PROGRAMS}/usr")
    folders = [f"{top}/{kind}" for top in tops for kind in ("bin", "sbin")]
    if any(Path(folder, name).exists() for folder in folders):
        pytest.skip(f"this host has a real {name}")


LACKS = {
    "the-cpu": (lambda host: host.cpuinfo.write_text("flags: fpu\n"), "KVM", "virtualisation"),
    "the-device": (lambda host: host.kvm.unlink(), "no /dev/kvm", "modprobe"),
    "firecracker": (lambda host: host.uninstall("firecracker"), "program firecracker", "release"),
    "jailer": (lambda host: host.uninstall("jailer"), "program jailer", "release"),
    "a-new-version": (lambda host: host.install("firecracker", "1.9.1"), "is 1.9.1", "1.14"),
    "equal-versions": (lambda host: host.install("jailer", "1.15.0"), "is 1.15.0", "one release"),
    "a-version": (lambda host: host.install("jailer", "ersion"), "gives its version as", "release"),
    "the-kernel": (lambda host: host.kernel.unlink(), "needs a kernel", "linux-image-cloud"),
}


@pytest.mark.parametrize("lack", LACKS)
def test_nothing_runs_without(host, lack):
    skip_if_installed(lack)
    take_away, cause, fix = LACKS[lack]
    take_away(host)
    error = host.backend.error()
    assert error["code"] == "runtime_missing" and cause in error["message"] and fix in error["fix"]
    assert [(row["detail"], row["fix"]) for row in host.rows("failed")] == [
        (error["message"], error["fix"])
    ]


def test_doctor_names_all_that_is_missing_at_once(host):
    lacks = ["the-device", "a-new-version", "a-version", "the-kernel"]
    for lack in lacks:
        LACKS[lack][0](host)
    rows = host.rows("failed")
    assert len(rows) == len(lacks), rows
    assert all(LACKS[lack][1] in row["detail"] for lack, row in zip(lacks, rows)), rows


def test_a_fallback_needs_the_policys_word(host):
    # bubblewrap needs the real /dev.
    host.backend.program = [*with_file(host.cpuinfo, "/proc/cpuinfo"), host.backend.program[-1]]
    host.cpuinfo.write_text("flags: fpu\n")
    result = host.backend.run("print(1)", "runtime: [firecracker, bubblewrap]")
    assert (result["runtime"], result["stdout"]) == ("bubblewrap", "1\n")
    assert "firecracker needs KVM" in result["warnings"][0]


def test_doctor_warns_of_the_hosts_weak_settings(host):
    def warnings():
        return {row["name"]: row["detail"] for row in host.rows("warning") if row["name"] in names}

    names = ("smt", "page merging", "cpu flaws", "permissions")
    smt, ksm = host.write("cpu/smt/active", "0\n"), host.write("mm/ksm/run", "2\n")
    host.write("cpu/vulnerabilities/l1tf", "Mitigation: PTE Inversion; VMX: cache flushes\n")
    host.show(host.backend.folder / "cpu", "/sys/devices/system/cpu")
    host.show(host.backend.folder / "mm", "/sys/kernel/mm")
    assert warnings() == {}
    smt.write_text("1\n")
    ksm.write_text("1\n")
    host.write("cpu/vulnerabilities/mds", "Vulnerable: Clear CPU buffers attempted, no microcode\n")
    host.write("cpu/vulnerabilities/l1tf", "Mitigation: PTE Inversion; VMX: vulnerable\n")
    os.chown(host.backend.folder / "release", 1000, 1000)
    found = warnings()
    assert set(found) == set(names) and found["cpu flaws"].endswith("mitigate l1tf, mds")
    assert found["permissions"].endswith(f"change {host.backend.folder}/release")


def test_the_jailer_gets_a_closed_jail_and_its_error_reaches_the_user(host):
    host.install("jailer", code=TELLING_JAILER)
    host.backend.program[:0] = ["bash", "-c", 'umask 077; exec "$@"', "sh"]
    error = host.backend.error()
    assert error["code"] == "start_failed"
    for line in (
        "files config.json cpu.json ext4 initrd kernel vsock_52\\n",
        "writable none",
        "closed none",
        "interfaces lo net:",
        "in its cgroup True",
        "Error: no KVM",
    ):
        assert line in error["message"]
    assert os.readlink("/proc/self/ns/net") not in error["message"]


def test_a_server_follows_an_upgrade_of_the_programs_and_outlasts_its_kernel(host):
    def upgrade(name, version):
        host.install(name, version, f"sys.exit('this is {version}')")

    with Server(host.backend, "--pool=0") as server:
        assert server.post({"code": "pass"}).body["code"] == "start_failed"
        host.kernel.unlink()
        upgrade("firecracker", "1.17.0")
        assert "firecracker's own version" in server.post({"code": "pass"}).body["message"]
        upgrade("jailer", "1.17.0")
        assert server.post({"code": "pass"}).body["message"].endswith("this is 1.17.0")


def test_max_memory_must_hold_one_whole_machine(host):
    done = host.backend.call("serve", "--policy", host.backend.policy(), "--max-memory=447MiB")
    assert done.returncode == 125 and b"a size from 448MiB" in done.stderr


def test_a_file_that_is_no_kernel_is_named(host):
    host.kernel.write_text("<html>404</html>")
    assert f"{host.kernel}: it is not a whole Linux kernel" in host.backend.error()["message"]
