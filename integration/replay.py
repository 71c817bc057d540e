"""Sends a client's recorded calls again, and checks that the replies are the ones that Docker gave.

A recording in recordings/ has one JSON object on each line, with these keys:

  call            The method and the path.
  body, tar       The request's JSON, or the one file of the archive that it uploads.
  stdin           What the client sends on an upgraded connection, before it closes its half.
  status, reply   The expected status, and the expected fields of the reply's JSON.
  stdout, stderr  The expected output on an upgraded connection.
  id              A name for the reply's Id. Later lines refer to it as <name>.
  write, text     In place of a call: a file that the client writes to <folder> on the host.

The calls are as the client sent them, but for shorter names and for the programs and files in them,
which are equivalents that need no network.
"""

import io
import json
import re
import socket
import tarfile

from docker_socket import split_frames
from harness import ROOT


def archive_of(name, text, mode, uid, mtime):
    entry = tarfile.TarInfo(name)
    entry.size, entry.mode, entry.uid, entry.mtime = len(text.encode()), mode, uid, mtime
    archive = io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w") as tar:
        tar.addfile(entry, io.BytesIO(text.encode()))
    return archive.getvalue()


def only_fields_of(expected, actual):
    if not isinstance(expected, dict):
        return actual
    return {key: only_fields_of(value, actual[key]) for key, value in expected.items()}


class Replay:
    def __init__(self, api, folder):
        self.api, self.folder = api, folder
        self.variables = {"folder": str(folder)}
        # Upgraded connections, by the path of their container or exec. Each is read when the client
        # inspects that path, so execs that overlapped in the recording overlap here too.
        self.streams = {}

    def play(self, name):
        for line in (ROOT / f"integration/recordings/{name}.jsonl").read_text().splitlines():
            step = json.loads(re.sub(r"<(\w+)>", lambda found: self.variables[found[1]], line))
            if "write" in step:
                (self.folder / step["write"]).write_text(step["text"])
            elif step["status"] == 101:
                self.open_stream(step)
            else:
                self.call(step)
        assert not self.streams

    def open_stream(self, step):
        path = step["call"].removeprefix("POST ")
        stream = self.api.hijack(path, step.get("body"))
        assert stream.status == 101, step
        if "stdin" in step:
            stream.socket.sendall(step["stdin"].encode())
            stream.socket.shutdown(socket.SHUT_WR)
        self.streams[path.rpartition("/")[0]] = stream, step

    def finish_stream(self, subject):
        stream, step = self.streams.pop(subject)
        stdout, stderr = split_frames(stream.finish())
        assert (stdout.decode(), stderr.decode()) == (step["stdout"], step["stderr"]), step

    def call(self, step):
        method, path = step["call"].split()
        if (subject := path.removesuffix("/json")) in self.streams:
            self.finish_stream(subject)
        if "tar" in step:
            archive = archive_of(**step["tar"])
            reply = self.api.call(method, path, archive, Content_Type="application/x-tar")
        else:
            reply = self.api.call(method, path, step.get("body"))
        assert reply.status == step["status"], (step, reply.body)
        if "reply" in step:
            assert only_fields_of(step["reply"], reply.body) == step["reply"], step
        if "id" in step:
            self.variables[step["id"]] = reply.body["Id"]
