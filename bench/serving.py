"""A `mayfly serve` with the audit log on, and a client for it."""

import contextlib
import http.client
import json
import re
import subprocess
import time
from pathlib import Path
from typing import Iterator

from common import JOB, MAYFLY

POOL = 8


class Client:
    def __init__(self, port: int) -> None:
        self.connection = http.client.HTTPConnection("127.0.0.1", port)
        self.body = json.dumps({"code": JOB}).encode()

    def run(self) -> str:
        self.connection.request("POST", "/v1/runs", self.body, {"Content-Type": "application/json"})
        return str(json.load(self.connection.getresponse()).get("stdout"))

    def wait_until_full(self) -> None:
        for _ in range(3000):
            self.connection.request("GET", "/metrics")
            if re.search(rb"pool_ready\S* %d\n" % POOL, self.connection.getresponse().read()):
                return
            time.sleep(0.02)
        raise SystemExit("the pool did not fill")


@contextlib.contextmanager
def serve(policy: str) -> Iterator[tuple[int, int]]:
    """Gives the server's port and process id."""
    log = Path(policy + ".log")
    with log.open("w") as stderr, subprocess.Popen(
            [MAYFLY, "serve", "--listen=127.0.0.1:0", f"--policy={policy}", f"--pool={POOL}",
             f"--audit={policy}.audit"], stderr=stderr) as process:
        try:
            while not (found := re.search(r"127\.0\.0\.1:(\d+)", log.read_text())):
                if process.poll() is not None:
                    raise SystemExit(log.read_text())
                time.sleep(0.02)
            Client(int(found[1])).wait_until_full()
            yield int(found[1]), process.pid
        finally:
            process.terminate()
