"""A `mayfly serve` with the audit log on, and a client for it."""

import contextlib
import http.client
import json
import re
import subprocess
import time
from pathlib import Path
from typing import Any, Iterator, NamedTuple, Sequence

from common import JOB, MAYFLY

POOL = 8
POOL_TIMEOUT_SECONDS = 120
POLL_SECONDS = 0.02


class Client:
    """One keep-alive connection to the server. It is not thread-safe."""

    def __init__(self, port: int) -> None:
        self.connection = http.client.HTTPConnection("127.0.0.1", port)

    def call(self, method: str, path: str, body: bytes | None = None) -> bytes:
        self.connection.request(method, path, body, {"Content-Type": "application/json"})
        return self.connection.getresponse().read()

    def post(self, path: str, **fields: object) -> Any:
        return json.loads(self.call("POST", path, json.dumps(fields).encode()))

    def run(self, code: str = JOB, language: str = "python") -> str:
        return str(self.post("/v1/runs", code=code, language=language).get("stdout"))

    def wait_for_full_pool(self, pool: int = POOL) -> None:
        deadline = time.monotonic() + POOL_TIMEOUT_SECONDS
        while time.monotonic() < deadline:
            if re.search(rb"pool_ready\S* %d\n" % pool, self.call("GET", "/metrics")):
                return
            time.sleep(POLL_SECONDS)
        raise SystemExit("the pool did not fill")


def wait_for_port(server: subprocess.Popen[bytes], log: Path) -> int:
    """Returns the port once the server has logged it."""
    while True:
        address = re.search(r"127\.0\.0\.1:(\d+)", log.read_text())
        if address:
            return int(address[1])
        if server.poll() is not None:
            raise SystemExit(log.read_text())
        time.sleep(POLL_SECONDS)


class Server(NamedTuple):
    port: int
    pid: int


@contextlib.contextmanager
def serve(
    policy: str,
    *flags: str,
    pool: int = POOL,
    program: Sequence[str] = (MAYFLY,),
    first_run: dict[str, str] | None = None,
) -> Iterator[Server]:
    """Starts a server, and waits until its pool is full.

    `first_run` is sent before that wait, to start the pool of a language other than Python.
    """
    command = [*program, "serve", "--listen=127.0.0.1:0", f"--policy={policy}", f"--pool={pool}"]
    command += [f"--audit={policy}.audit", *flags]
    log = Path(policy + ".log")
    with log.open("w") as stderr, subprocess.Popen(command, stderr=stderr) as process:
        try:
            port = wait_for_port(process, log)
            if first_run:
                Client(port).run(**first_run)
            Client(port).wait_for_full_pool(pool)
            yield Server(port, process.pid)
        finally:
            process.terminate()


def memory_mib(pid: int, field: str = "VmRSS") -> float:
    status = Path(f"/proc/{pid}/status").read_text()
    kib = int(re.findall(field + r":\s*(\d+)", status)[0])
    return kib / 1024
