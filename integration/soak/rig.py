"""A server, its engine and its audit log's disk, and the ways to break them."""

import contextlib
import glob
import json
import os
import re
import subprocess
import tempfile
import time
from pathlib import Path

from backends import Backend
from fault_proxy import FaultProxy
from harness import Engine, wait_until
from serving import Server
from soak.jobs import POLICIES

POOL = 2
LIMITS = "limits: {memory: 100m, output: 4k, timeout: 60s}\nscan: off"


class Rig(contextlib.ExitStack):
    def __enter__(self):
        self.folder = Path(
            self.enter_context(tempfile.TemporaryDirectory(prefix="mayfly-", dir="/tmp"))
        )
        self.engine = Engine(
            self.folder / "engine",
            "--config",
            json.dumps({"cgroup-parent": f"/{self.folder.name}"}),
        )
        self.callback(self.remove_cgroup_parent)
        self.callback(self.engine.stop)
        self.engine.start()
        self.engine.build_image("python")
        self.proxy = self.enter_context(FaultProxy(self.engine.socket))
        self.cli = Backend("bubblewrap", self.engine, self.folder, self.folder / "cache")
        self.cli.call("image", "import", "mayfly/python")
        self.cli.env.update(DOCKER_HOST=self.proxy.address, MAYFLY_ENGINE="docker")
        self.log = self.folder / "disk/audit.log"
        self.log.parent.mkdir()
        subprocess.run(
            ["mount", "-t", "tmpfs", "-o", "size=128m", "tmpfs", self.log.parent], check=True
        )
        self.callback(subprocess.run, ["umount", self.log.parent])
        self.start_server()
        self.callback(self.stop_server)
        return self

    def start_server(self):
        others = [
            f"--policy={self.cli.policy(f'runtime: {name}{os.linesep}{LIMITS}', name)}"
            for name in POLICIES
        ]
        self.server = Server(
            self.cli,
            *others,
            f"--pool={POOL}",
            f"--audit={self.log}",
            "--engine-timeout=5s",
            "--session-idle=20s",
            "--max-sessions=100",
        )

    def stop_server(self):
        self.server.__exit__()

    def remove_cgroup_parent(self):
        for path in glob.glob(f"/sys/fs/cgroup/**/{self.folder.name}", recursive=True):
            with contextlib.suppress(OSError):
                os.rmdir(path)

    def kill_mayfly(self, seconds):
        self.server.process.kill()
        self.server.process.wait()
        time.sleep(seconds / 4)
        self.start_server()

    def restart_the_engine(self, seconds):
        self.engine.stop()
        time.sleep(seconds / 4)
        self.engine.start()

    def stall_the_socket(self, seconds):
        self.proxy.flowing.clear()
        time.sleep(seconds)
        self.proxy.flowing.set()

    def cut_the_socket(self, seconds):
        for _ in range(round(seconds)):
            self.proxy.cut()
            time.sleep(0.3)

    def fill_the_disk(self, seconds):
        ballast = self.log.with_name("ballast")
        with contextlib.suppress(OSError):
            ballast.write_bytes(bytes(128 << 20))
        time.sleep(seconds / 2)
        ballast.unlink()

    def measure(self):
        """The idle server's MiB and descriptors."""
        pools = POOL * (len(POLICIES) + 1)
        wait_until(
            lambda: [
                self.server.metric(f"mayfly_{name}")
                for name in ("running", "sessions", "pool_ready")
            ]
            == [0, 0, pools],
            120,
        )
        time.sleep(3)
        process = Path(f"/proc/{self.server.process.pid}")
        memory = int(re.search(r"VmRSS:\s*(\d+)", (process / "status").read_text())[1]) / 1024
        return round(memory, 1), len(os.listdir(process / "fd"))

    def leftovers(self):
        def lines(*command):
            return subprocess.run(command, capture_output=True, text=True).stdout.splitlines()

        found = {
            "containers": self.engine.containers(),
            "volumes": [
                name
                for name in self.engine.docker("volume", "ls", "-q").split()
                if not name.startswith("mayfly-supervisor-")
            ],
            "mounts": [
                path
                for path in lines("findmnt", "-N", self.engine.pid(), "-rno", "TARGET")
                if path.startswith(str(self.folder))
                and not path.endswith(("/disk", "/data", "/netns/default"))
            ],
            "cgroups": [
                path
                for depth in ("", "*/")
                for path in glob.glob(f"/sys/fs/cgroup/{depth}{self.folder.name}/*/")
            ],
            "sandboxes without Docker": self.cli.leftovers(),
            "processes": [
                line
                for line in lines("pgrep", "-af", str(self.folder))
                if not re.match(r"\d+ (\S*/)?(dockerd|containerd) ", line)
            ],
        }
        return {kind: things for kind, things in found.items() if things}
