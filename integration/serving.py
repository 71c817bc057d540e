"""A running `mayfly serve`, and a client that holds each reply against the OpenAPI document."""

import http.client
import json
import re
import signal
import socket
import subprocess
from collections import namedtuple

import jsonschema

from harness import EMULATED, ROOT, wait_until

Reply = namedtuple("Reply", "status headers body")


def closed(schema):
    """The document allows new fields; the test wants every field that is sent to be in it."""
    if isinstance(schema, dict):
        schema = {key: closed(value) for key, value in schema.items()}
        return {"additionalProperties": False, **schema} if "properties" in schema else schema
    return schema


OPENAPI = closed(json.loads((ROOT / "src/http/openapi.json").read_text()))


def check_against_openapi(method, path, reply):
    path = re.sub(r"/files/.+", "/files/{path}", re.sub(r"/sessions/[^/]+", "/sessions/{id}", path))
    path = re.sub(r"/processes/[^/]+", "/processes/{pid}", path)
    path = re.sub(r"/runs/[^/]+/", "/runs/{run}/", path)
    operation = OPENAPI["paths"].get(path, {}).get(method.lower())
    if operation:
        response = operation["responses"][str(reply.status)]
        if "$ref" in response:
            response = OPENAPI["components"]["responses"][response["$ref"].split("/")[-1]]
        assert all(name in reply.headers for name in response.get("headers", ()))
        if "content" not in response:
            assert not reply.body
            return
        schema = response["content"][reply.headers.get_content_type()]["schema"]
        jsonschema.validate(reply.body, {**schema, "components": OPENAPI["components"]})


class Server:
    def __init__(self, mayfly, *flags, policy="", name="test", port=0, tls=None):
        """`tls` is the client's SSL context, for a server that has a certificate."""
        self.tls = tls
        if EMULATED:
            # A server starts sandboxes side by side, which can take an emulated CPU longer than
            # the engine is given by default.
            flags = (*flags, "--engine-timeout=100s")
        self.log = mayfly.folder / "serve.log"
        with self.log.open("w") as log:
            self.process = subprocess.Popen(
                [
                    *mayfly.program,
                    "serve",
                    f"--listen=127.0.0.1:{port}",
                    "--policy",
                    mayfly.policy(policy, name),
                    *map(str, flags),
                ],
                env=mayfly.env,
                cwd=mayfly.folder,
                stderr=log,
            )
        found = wait_until(lambda: re.search(r"127\.0\.0\.1:(\d+)", self.log.read_text()))
        self.port, self.url, self.key = int(found[1]), f"http://{found[0]}", None

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self.process.terminate()
        assert self.process.wait(90) in (0, -9), self.log.read_text()[-6000:]

    def open(self, method, path, body=None, key=None, **headers):
        headers = {
            "Content-Type": "application/json",
            **{name.replace("_", "-"): value for name, value in headers.items()},
            **({"Authorization": f"Bearer {key}"} if key else {}),
        }
        address = ("127.0.0.1", self.port)
        if self.tls:
            connection = http.client.HTTPSConnection(*address, timeout=180, context=self.tls)
        else:
            connection = http.client.HTTPConnection(*address, timeout=180)
        connection.request(
            method, path, json.dumps(body) if isinstance(body, dict) else body, headers
        )
        return connection

    def call(self, method, path, body=None, **headers):
        connection = self.open(method, path, body, **headers)
        response = connection.getresponse()
        data, kind = response.read(), response.headers.get("Content-Type", "")
        connection.close()
        reply = Reply(
            response.status,
            response.headers,
            json.loads(data)
            if data and kind.endswith(("/json", "problem+json"))
            else data
            if kind.endswith(("octet-stream", "connect+json"))
            else data.decode(),
        )
        check_against_openapi(method, path, reply)
        return reply

    def post(self, body, **headers):
        return self.call("POST", "/v1/runs", body, **headers)

    def run(self, code, **request):
        reply = self.post({"code": code, **request})
        assert reply.status == 200, reply.body
        return reply.body

    def session(self, key=None, **body):
        reply = self.call("POST", "/v1/sessions", body, key=key)
        assert reply.status == 201, reply.body
        return Session(self, reply.body["id"], key)

    def raw(self, data):
        """The status line's code for bytes sent as they are."""
        with socket.create_connection(("127.0.0.1", self.port), 30) as client:
            client.sendall(data)
            return int(client.makefile("rb").readline().split()[1])

    def metric(self, name):
        lines = self.call("GET", "/metrics", key=self.key).body.splitlines()
        return sum(float(line.split()[-1]) for line in lines if line.startswith(name))

    def wait_for(self, name, value):
        wait_until(lambda: self.metric(name) == value, 60)

    def policy_hash(self):
        metrics = self.call("GET", "/metrics", key=self.key).body
        return re.search(r'mayfly_policy_info\{policy="test",hash="(.*)"', metrics)[1]

    def reload(self):
        """Sends SIGHUP, waits for the reload's end, and tells whether it worked."""
        count = self.metric("mayfly_reloads_total")
        self.process.send_signal(signal.SIGHUP)
        self.wait_for("mayfly_reloads_total", count + 1)
        return self.metric("mayfly_last_reload_failed") == 0


class Session:
    def __init__(self, server, id, key=None):
        self.server, self.id, self.key = server, id, key
        self.path = f"/v1/sessions/{id}"

    def call(self, method, path="", body=None):
        return self.server.call(method, self.path + path, body, key=self.key)

    def run(self, code, **request):
        reply = self.call("POST", "/runs", {"code": code, **request})
        assert reply.status == 200, reply.body
        return reply.body

    def value(self, code, **request):
        result = self.run(code, **request)
        assert result["status"] == "ok" and result["session_alive"], result
        return result["results"][0]["text/plain"] if result["results"] else None

    def has_ended(self):
        return self.call("GET", "/files").status == 404
