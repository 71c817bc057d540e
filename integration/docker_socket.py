"""A running `mayfly serve --docker-socket`, and ways to call it or a real engine."""

import contextlib
import http.client
import io
import json
import os
import re
import shutil
import socket
import struct
import subprocess
import tarfile
import tempfile
from pathlib import Path

import docker
import pytest

from harness import Mayfly, audit_events, wait_until
from serving import Reply

IMAGE = "mayfly/python"
# The group through which users other than root reach the socket.
SOCKET_GROUP = 54320


def pack(files):
    """Returns a tar. Each name has a file's bytes, or None for a folder."""
    data = io.BytesIO()
    with tarfile.open(fileobj=data, mode="w") as archive:
        for name, content in files.items():
            entry = tarfile.TarInfo(name)
            if content is None:
                entry.type, entry.mode = tarfile.DIRTYPE, 0o755
            else:
                entry.size = len(content)
            archive.addfile(entry, io.BytesIO(content or b""))
    return data.getvalue()


def unpack(data):
    """The reverse of `pack`."""
    with tarfile.open(fileobj=io.BytesIO(data)) as archive:
        return {
            entry.name: None if entry.isdir() else archive.extractfile(entry).read()
            for entry in archive
        }


def download(container, path):
    """Returns the files at a path in a docker-py container."""
    chunks, _ = container.get_archive(path)
    return unpack(b"".join(chunks))


def split_frames(data):
    """Returns the stdout and the stderr in a stream that has Docker's frames."""
    streams = {1: b"", 2: b""}
    while data:
        stream, size = struct.unpack(">BxxxI", data[:8])
        assert len(data) >= 8 + size, "the last frame is cut short"
        streams[stream] += data[8:8 + size]
        data = data[8 + size:]
    return streams[1], streams[2]


def refusal(status, call, *arguments, **options):
    """Expects a docker-py call to fail with the HTTP status, and returns the message."""
    with pytest.raises(docker.errors.APIError) as raised:
        call(*arguments, **options)
    assert raised.value.status_code == status, raised.value
    return raised.value.explanation


@contextlib.contextmanager
def acting_as(uid):
    """Meanwhile this process has only the rights of that user, and of the group of that number."""
    groups, gid = os.getgroups(), os.getegid()
    os.setgroups([SOCKET_GROUP])
    os.setegid(uid)
    os.seteuid(uid)
    try:
        yield
    finally:
        os.seteuid(0)
        os.setegid(gid)
        os.setgroups(groups)


class UnixConnection(http.client.HTTPConnection):
    def __init__(self, path, uid=None):
        super().__init__("docker", timeout=120)
        self.path, self.uid = path, uid

    def connect(self):
        self.sock = socket.socket(socket.AF_UNIX)
        self.sock.settimeout(self.timeout)
        with acting_as(self.uid) if self.uid else contextlib.nullcontext():
            self.sock.connect(self.path)


class Hijacked:
    """A connection that an attach or an exec has turned into a process's streams."""

    def __init__(self, connection):
        self.socket = connection.sock
        self.reader = self.socket.makefile("rb")
        self.status = int(self.reader.readline().split()[1])
        http.client.parse_headers(self.reader)

    def finish(self, stdin=None):
        """Sends the input and its end, if there is one. Returns all that comes until the close."""
        if stdin is not None:
            self.socket.sendall(stdin)
            self.socket.shutdown(socket.SHUT_WR)
        with contextlib.closing(self):
            return self.reader.read()

    def close(self):
        self.reader.close()
        self.socket.close()


class DockerApi:
    """Calls whatever speaks the Docker Engine API at `path`: a real engine, or mayfly."""

    def __init__(self, path, env, uid=None):
        """With a `uid`, the raw calls connect as that user."""
        self.path, self.host, self.uid = str(path), f"unix://{path}", uid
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
        connection = UnixConnection(self.path, self.uid)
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

    def hijack(self, path, body=None):
        return Hijacked(self.open("POST", path, body, Connection="Upgrade", Upgrade="tcp"))

    def create(self, *command, name="", **body):
        """Creates a container with a raw call, and returns its path."""
        body = {"Image": IMAGE, "Cmd": command, **body}
        reply = self.call("POST", f"/containers/create?name={name}", body)
        assert reply.status == 201, reply.body
        return f"/containers/{reply.body['Id']}"

    def start(self, *command, **options):
        """Creates and starts a container, and returns its path."""
        container = self.create(*command, **options)
        reply = self.call("POST", f"{container}/start")
        assert reply.status == 204, reply.body
        return container

    def create_exec(self, container, *command, **body):
        """Returns the new exec's path."""
        body = {"Cmd": command, "AttachStdout": True, "AttachStderr": True, **body}
        reply = self.call("POST", f"{container}/exec", body)
        assert reply.status == 201, reply.body
        return f"/exec/{reply.body['Id']}"

    def execute(self, container, *command):
        """Runs an exec, and returns its exit code, its stdout and its stderr."""
        path = self.create_exec(container, *command)
        stream = self.hijack(f"{path}/start", {})
        assert stream.status == 101
        stdout, stderr = split_frames(stream.finish())
        return self.call("GET", f"{path}/json").body["ExitCode"], stdout, stderr

    def containers(self):
        return self.call("GET", "/containers/json?all=1").body


class SocketServer(DockerApi):
    """Serves the socket under the given policy, with an audit log. Use it in a `with`."""

    def __init__(self, mayfly, *flags, policy="", with_metrics=False):
        self.mayfly = mayfly
        # Not under pytest's folder: socket paths must be short, and other users must reach them.
        self.folder = Path(tempfile.mkdtemp(prefix="mayfly-", dir="/tmp"))
        self.folder.chmod(0o755)
        # The server may run as another user, who then owns the folder of its policies.
        os.chown(self.folder, mayfly.folder.stat().st_uid, -1)
        super().__init__(self.folder / "docker.sock", mayfly.env)
        self.log, self.audit_log = self.folder / "serve.log", self.folder / "audit.log"
        self.command = [
            *mayfly.program,
            "serve",
            "--listen=127.0.0.1:0" if with_metrics else "--listen=none",
            f"--docker-socket={self.path}",
            f"--policy={mayfly.policy(policy)}",
            f"--audit={self.audit_log}",
            *map(str, flags),
        ]
        self.launch()

    def launch(self):
        with self.log.open("w") as log:
            self.process = subprocess.Popen(
                self.command, env=self.mayfly.env, cwd=self.mayfly.folder, stderr=log
            )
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

    def metric(self, name):
        """Needs `with_metrics`, which opens the HTTP port too."""
        found = wait_until(lambda: re.search(r"http://(127.0.0.1:\d+)", self.log.read_text()))
        with contextlib.closing(http.client.HTTPConnection(found[1], timeout=60)) as connection:
            connection.request("GET", "/metrics")
            lines = connection.getresponse().read().decode().splitlines()
        return sum(float(line.split()[-1]) for line in lines if line.startswith(name))

    def as_user(self, uid):
        """Lets another user in, and returns a way to make raw calls as that user."""
        os.chown(self.path, -1, SOCKET_GROUP)
        return DockerApi(self.path, self.env, uid)

    def sandboxes(self):
        """Returns the ids of this server's containers in the test engine."""
        listed = DockerApi(self.mayfly.engine.socket, {}).containers()
        # The label has a boot, a namespace, a process id and a start time.
        owner = f"/{self.process.pid}/"
        return [row["Id"] for row in listed if owner in row["Labels"].get("mayfly.owner", "")]

    @contextlib.contextmanager
    def tidy_client(self):
        """Gives a docker-py client, and afterwards removes every container, for the next test."""
        with contextlib.closing(self.client()) as client:
            yield client
        for row in self.containers():
            self.call("DELETE", f"/containers/{row['Id']}?force=1")


@contextlib.contextmanager
def socket_server(engine, runtime, *flags, **options):
    """Serves the socket over the test engine, and fails if a sandbox is left afterwards.

    It needs no fixture but `engine`, so the tests of a module can share one server.
    """
    with tempfile.TemporaryDirectory(prefix="mayfly-") as folder:
        with SocketServer(Mayfly(engine, runtime, Path(folder)), *flags, **options) as server:
            yield server
    left = server.sandboxes()
    if left:
        engine.docker("rm", "-f", *left)
    assert not left, "the server left containers"
