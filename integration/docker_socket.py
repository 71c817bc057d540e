"""A running `mayfly serve --docker-socket`, and ways to call it or a real engine."""

import contextlib
import http.client
import json
import os
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path

import docker

from harness import Mayfly, audit_events, wait_until
from serving import Reply

IMAGE = "mayfly/python"


class UnixConnection(http.client.HTTPConnection):
    def __init__(self, path):
        super().__init__("docker", timeout=120)
        self.path = path

    def connect(self):
        self.sock = socket.socket(socket.AF_UNIX)
        self.sock.settimeout(self.timeout)
        self.sock.connect(self.path)


class DockerApi:
    """Calls whatever speaks the Docker Engine API at `path`: a real engine, or mayfly."""

    def __init__(self, path, env):
        self.path, self.host = str(path), f"unix://{path}"
        # The environment for a client.
        self.env = {**env, "DOCKER_HOST": self.host}

    def client(self):
        """Returns a new docker-py client."""
        return docker.DockerClient(self.host, version="auto", timeout=120)

    def open(self, method, path, body=None, **headers):
        """Sends a request, and returns its connection. A dict is sent as JSON."""
        headers = {name.replace("_", "-"): value for name, value in headers.items()}
        if body is not None:
            headers.setdefault("Content-Type", "application/json")
        connection = UnixConnection(self.path)
        connection.request(
            method, path, json.dumps(body) if isinstance(body, dict) else body, headers
        )
        return connection

    def call(self, method, path, body=None, **headers):
        """Returns the reply. Its body is parsed if it is JSON, and is bytes otherwise."""
        with contextlib.closing(self.open(method, path, body, **headers)) as connection:
            response = connection.getresponse()
            data = response.read()
        is_json = data and response.headers.get_content_type() == "application/json"
        return Reply(response.status, response.headers, json.loads(data) if is_json else data)


class SocketServer(DockerApi):
    """Serves the socket alone, under the given policy, with an audit log. Use it in a `with`."""

    def __init__(self, mayfly, *flags, policy=""):
        self.mayfly = mayfly
        # Not under pytest's folder: socket paths must be short, and other users must reach them.
        self.folder = Path(tempfile.mkdtemp(prefix="mayfly-", dir="/tmp"))
        self.folder.chmod(0o755)
        # The server may run as another user, who then owns the folder of its policies.
        os.chown(self.folder, mayfly.folder.stat().st_uid, -1)
        super().__init__(self.folder / "docker.sock", mayfly.env)
        self.log, self.audit_log = self.folder / "serve.log", self.folder / "audit.log"
        command = [
            *mayfly.program,
            "serve",
            "--listen=none",
            f"--docker-socket={self.path}",
            f"--policy={mayfly.policy(policy)}",
            f"--audit={self.audit_log}",
            *map(str, flags),
        ]
        with self.log.open("w") as log:
            self.process = subprocess.Popen(command, env=mayfly.env, cwd=mayfly.folder, stderr=log)
        try:
            wait_until(self.is_listening, 60)
        except BaseException:
            self.process.kill()
            self.process.wait()
            shutil.rmtree(self.folder)
            raise

    def is_listening(self):
        assert self.process.poll() is None, self.log.read_text()
        return f"listening on {self.host}" in self.log.read_text()

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self.process.terminate()
        try:
            assert self.process.wait(90) in (0, -9), self.log.read_text()[-6000:]
        finally:
            self.process.kill()
            shutil.rmtree(self.folder)

    def audited(self, event):
        """Returns the audit log's lines of one kind."""
        return audit_events(self.audit_log, event)


@contextlib.contextmanager
def socket_server(engine, runtime, *flags, policy=""):
    """Serves the socket over the test engine, and fails if a sandbox is left afterwards.

    It needs no fixture but `engine`, so the tests of a module can share one server.
    """
    before = set(engine.containers())
    with tempfile.TemporaryDirectory(prefix="mayfly-") as folder:
        with SocketServer(Mayfly(engine, runtime, Path(folder)), *flags, policy=policy) as server:
            yield server
    left = set(engine.containers()) - before
    if left:
        engine.docker("rm", "-f", *left)
    assert not left, "the server left containers"
