"""A `mayfly serve` with the audit log on, and a client for it."""

import contextlib
import http.client
import json
import re
import subprocess
import time
from pathlib import Path
from typing import Any, Iterator, Sequence

from common import JOB, MAYFLY

POOL = 8


class Client:
    def __init__(self, port: int) -> None:
        self.connection = http.client.HTTPConnection("127.0.0.1", port)

    def call(self, method: str, path: str, body: bytes | None = None) -> bytes:
        self.connection.request(method, path, body, {"Content-Type": "application/json"})
        return self.connection.getresponse().read()

    def post(self, path: str, **fields: object) -> Any:
        return json.loads(self.call("POST", path, json.dumps(fields).encode()))

    def run(self, code: str = JOB, language: str = "python") -> str:
        return str(self.post("/v1/runs", code=code, language=language).get("stdout"))

    def wait_until_full(self, pool: int = POOL) -> None:
        for _ in range(3000):
            if re.search(rb"pool_ready\S* %d\n" % pool, self.call("GET", "/metrics")):
                return
            time.sleep(0.02)
        raise SystemExit("the pool did not fill")


@contextlib.contextmanager
def serve(policy: str, *flags: str, pool: int = POOL, program: Sequence[str] = (MAYFLY,),
          first: dict[str, str] | None = None) -> Iterator[tuple[int, int]]:
    """Gives the server's port and process id. `first` is a run that starts its language's pool."""
    log = Path(policy + ".log")
    with log.open("w") as stderr, subprocess.Popen(
            [*program, "serve", "--listen=127.0.0.1:0", f"--policy={policy}", f"--pool={pool}",
             f"--audit={policy}.audit", *flags], stderr=stderr) as process:
        try:
            while not (found := re.search(r"127\.0\.0\.1:(\d+)", log.read_text())):
                if process.poll() is not None:
                    raise SystemExit(log.read_text())
                time.sleep(0.02)
            if first:
                Client(int(found[1])).run(**first)
            Client(int(found[1])).wait_until_full(pool)
            yield int(found[1]), process.pid
        finally:
            process.terminate()


def memory_mib(pid: int, field: str = "VmRSS") -> float:
    return int(re.findall(field + r":\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[0]) / 1024
