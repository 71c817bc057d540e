"""Every way to start a sandbox, and what each could leave behind."""

import contextlib
import glob
import os
import shutil
import subprocess
from pathlib import Path

from harness import MAYFLY, MICROVM, STOCK, Mayfly, write_script

# As ENGINE-RUNTIME, or the runtime alone where no engine has a part. "rootless" is bubblewrap.
BACKENDS = [
    "docker-runc",
    "docker-runsc",
    "podman-crun" if STOCK else "podman-runc",
    "containerd-runc",
    "containerd-runsc",
    "oci-runc",
    "oci-runsc",
    "bubblewrap",
    "rootless",
    "firejail",
    "fork",
    "rootless-fork",
]
if MICROVM:
    BACKENDS.append(MICROVM)
USER = 54321
AS_USER = ["setpriv", f"--reuid={USER}", f"--regid={USER}", "--clear-groups"]
CGROUPS = Path("/sys/fs/cgroup")
UNIFIED = (CGROUPS / "cgroup.controllers").exists()


def with_file(content, target):
    """The start of a command that alone sees one file in the place of another."""
    return [
        "unshare",
        "--mount",
        "sh",
        "-c",
        'mount --rbind "$0" "$1" && shift && exec "$@"',
        str(content),
        target,
    ]


@contextlib.contextmanager
def without_new_threads(pid):
    """Meanwhile the process is at its limit of tasks. It must have ended by the end."""
    cgroup = CGROUPS / ("" if UNIFIED else "pids") / f"test-{pid}"
    cgroup.mkdir()
    try:
        (cgroup / "pids.max").write_text("1")
        (cgroup / "cgroup.procs").write_text(str(pid))
        yield
    finally:
        cgroup.rmdir()


class Delegation:
    """Cgroups that are the test user's own, as systemd would give them."""

    def __init__(self, name):
        tops = (
            [CGROUPS]
            if UNIFIED
            else {
                (CGROUPS / controller).resolve()
                for controller in ["memory", "cpu", "cpuacct", "pids"]
            }
        )
        self.folders = [top / name for top in tops]
        if UNIFIED:
            (CGROUPS / "cgroup.subtree_control").write_text("+memory +cpu +pids")
        for folder in self.folders:
            (folder / "leaf").mkdir(parents=True)
            subprocess.run(["chown", "-R", str(USER), folder], check=True)
        joins = "".join(f"echo $$ >{folder}/leaf/cgroup.procs; " for folder in self.folders)
        self.command = ["sh", "-c", joins + 'exec "$@"', "sh"]

    def remove(self):
        for folder in self.folders:
            for path, _, _ in os.walk(folder, topdown=False):
                os.rmdir(path)


class Backend(Mayfly):
    """The CLI on one backend. `engine` has the images, and `cache` is the product's."""

    def __init__(self, name, engine, folder, cache):
        kind, _, runtime = name.partition("-")
        self.is_rootless = kind == "rootless"
        if self.is_rootless:
            kind, runtime = "oci", runtime or "bubblewrap"
        elif kind not in ("docker", "podman", "containerd", "oci"):
            kind, runtime = "oci", name
        super().__init__(engine, runtime, folder)
        self.name, self.kind, self.cache, self.containerd = name, kind, cache, None
        self.env.update(MAYFLY_CACHE=str(cache), MAYFLY_ENGINE=kind.replace("podman", "docker"))
        self.before = self.cgroups()
        if name == "firejail":
            (folder / "firejail.config").write_text("chroot yes\n")
            self.program[:0] = with_file(
                folder / "firejail.config", "/etc/firejail/firejail.config"
            )

    def use_containerd(self, containerd):
        self.containerd = containerd
        self.env["CONTAINERD_ADDRESS"] = containerd.socket

    def replace_program(self, name, script):
        """From now on, mayfly finds this shell script when it looks for the program."""
        write_script(self.folder / name, script)
        self.env["PATH"] = f"{self.folder}:{self.env['PATH']}"

    def drop_root(self, start=()):
        """Goes on as a user who cannot reach the engine, with an image that was imported."""
        # The build may be in a home that the user cannot enter.
        self.program = [*start, *AS_USER, shutil.copy(MAYFLY, self.folder)]
        for folder in (self.folder, self.cache):
            os.chown(folder, USER, USER)
        if not (self.cache / "names").exists():
            image = subprocess.check_output(["docker", "save", "mayfly/python"], env=self.env)
            done = self.call("image", "import", "mayfly/python", "-", input=image)
            assert done.returncode == 0, done.stderr

    @staticmethod
    def cgroups():
        return {
            path
            for depth in ("", "*/", "*/*/")
            for path in glob.glob(f"{CGROUPS}/{depth}mayfly/mayfly-*")
        }

    def sandboxes(self):
        if self.runtime == "fork":
            # Its one folder is the starter's, so only their cgroups tell the sandboxes apart.
            groups = self.cgroups() - self.before
            return [path for group in groups for path in glob.glob(f"{group}/mayfly-*")]
        return self.containers_or_folders()

    def containers_or_folders(self):
        if self.kind in ("docker", "podman"):
            return self.engine.containers()
        return glob.glob(f"{self.cache}/sandboxes/*")

    def leftovers(self):
        """A process or a mount would keep its cgroup or its folder."""
        records = self.containerd.ctr("containers", "list", "-q").split() if self.containerd else []
        # Those of a keeper that lives are either in `sandboxes`, or another mayfly's.
        cgroups = self.cgroups() - self.before
        keepers = subprocess.run(["pgrep", "-ax", "keeper"], capture_output=True, text=True).stdout
        return [
            *self.containers_or_folders(),
            *records,
            *(path for path in cgroups if Path(path).name not in keepers and os.path.exists(path)),
        ]
