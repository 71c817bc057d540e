"""A server with a policy for each runtime, its engine, and its audit log's disk."""

import contextlib
import glob
import hashlib
import json
import os
import re
import shutil
import subprocess
import tempfile
import threading
import time
from pathlib import Path

from backends import Backend
from fault_proxy import FaultProxy
from harness import MAYFLY, Engine, wait_until
from serving import Server
from soak.plan import POLICIES

DISK_BYTES = 128 << 20
LIMITS = "limits: {memory: 100m, output: 4k, timeout: 60s}\nscan: off"


class Rig(contextlib.ExitStack):
    def __enter__(self):
        self.folder = Path(
            self.enter_context(tempfile.TemporaryDirectory(prefix="mayfly-", dir="/tmp"))
        )
        self.start_engine()
        self.cli = Backend("bubblewrap", self.engine, self.folder, self.folder / "cache")
        # Each restart gets the same program, even if it is built again meanwhile.
        self.cli.program = [shutil.copy(MAYFLY, self.folder)]
        self.cli.call("image", "import", "mayfly/python")
        self.cli.env.update(DOCKER_HOST=self.proxy.address, MAYFLY_ENGINE="docker")
        self.key = self.cli.key("soak", *(f"--policy={name}" for name in POLICIES))
        self.metrics_key = self.cli.key("metrics", "--metrics")
        self.edition = 0
        for name in POLICIES:
            self.write_policy(name)
        self.mount_disk()
        # Whoever holds this has a server that stays alive, and may leave a policy's file broken.
        self.keeping_server = threading.Lock()
        self.start_server()
        self.callback(self.stop_server)
        return self

    def start_engine(self):
        settings = {"cgroup-parent": f"/{self.folder.name}"}
        self.engine = Engine(self.folder / "engine", "--config", json.dumps(settings))
        self.callback(self.remove_cgroup_parent)
        self.callback(self.engine.stop)
        self.engine.start()
        self.engine.build_image("python")
        self.proxy = self.enter_context(FaultProxy(self.engine.socket))

    def remove_cgroup_parent(self):
        for path in glob.glob(f"/sys/fs/cgroup/**/{self.folder.name}", recursive=True):
            with contextlib.suppress(OSError):
                os.rmdir(path)

    def mount_disk(self):
        self.log, self.rotated_logs = self.folder / "disk/audit.log", []
        disk = self.log.parent
        disk.mkdir()
        options = f"size={DISK_BYTES}"
        subprocess.run(["mount", "-t", "tmpfs", "-o", options, "tmpfs", disk], check=True)
        self.callback(subprocess.run, ["umount", disk])

    def write_policy(self, name):
        """Each call gives the policy another hash."""
        self.edition += 1
        self.cli.policy(f"runtime: {name}\n{LIMITS}\nenv: {{EDITION: '{self.edition}'}}", name)

    def docker_socket(self, policy):
        return self.folder / f"{policy}.sock"

    def start_server(self):
        self.server = Server(
            self.cli,
            *(f"--policy={name}.yaml" for name in POLICIES),
            *(f"--docker-socket={self.docker_socket(name)}={name}.yaml" for name in POLICIES),
            "--pool=2",
            "--keys=keys.json",
            f"--audit={self.log}",
            "--engine-timeout=5s",
            "--session-idle=20s",
            "--max-sessions=100",
        )
        self.server.key = self.metrics_key

    def stop_server(self):
        self.server.__exit__()

    def program_hash(self):
        return hashlib.sha256(Path(self.cli.program[0]).read_bytes()).hexdigest()[:12]

    def log_files(self):
        return [file for file in [*self.rotated_logs, self.log] if file.exists()]

    def is_settled(self):
        """Whether the server is idle, and its pools have stopped growing."""
        ready = self.server.metric("mayfly_pool_ready")
        time.sleep(1.5)
        busy = ["running", "sessions", "replaced_policies", "pool_failing"]
        if any(self.server.metric(f"mayfly_{name}") for name in busy):
            return False
        return self.server.metric("mayfly_pool_ready") == ready

    def measure(self):
        """The idle server's resident memory, descriptors and threads."""
        wait_until(self.is_settled, 120)
        process = Path(f"/proc/{self.server.process.pid}")
        # The pages of the program's own files come and go with the host's need for memory.
        kib = int(re.search(r"RssAnon:\s*(\d+)", (process / "status").read_text())[1])
        return {
            "MiB": round(kib / 1024, 1),
            "descriptors": len(os.listdir(process / "fd")),
            "threads": len(os.listdir(process / "task")),
        }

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
