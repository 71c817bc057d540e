"""A `mayfly serve` of this process's own."""

from __future__ import annotations

import atexit
import functools
import json
import os
import re
import shutil
import subprocess
import tempfile
import threading
import time
from pathlib import Path

from ._results import MayflyError

# The server ends once its stdin has a line or closes, which it does even if we are killed.
WATCHED = '"$@" & read -r _; kill $!; wait'
START_SECONDS = 30

lock = threading.Lock()


def program() -> str:
    found = shutil.which(os.environ.get("MAYFLY_PROGRAM", "mayfly"))
    if not found:
        raise MayflyError(
            "program_missing",
            "no URL is given, and the mayfly program is not found",
            "Put it on the PATH, set MAYFLY_PROGRAM, or give a server's URL.",
        )
    return found


@functools.lru_cache(maxsize=None)
def start(policy: str) -> tuple[str, str]:
    folder = Path(tempfile.mkdtemp(prefix="mayfly-"))
    log, owner = folder / "log", os.getpid()
    atexit.register(lambda: shutil.rmtree(folder, True) if owner == os.getpid() else None)
    if policy.startswith("{"):
        (folder / "local.yaml").write_text(policy)
        policy = str(folder / "local.yaml")
    keys = f"--keys={folder / 'keys.json'}"  # keeps the machine's other users out
    key = subprocess.run(
        [program(), "keys", "add", "local", keys], check=True, text=True, capture_output=True
    ).stdout.strip()
    with log.open("w") as stderr:
        process = subprocess.Popen(
            [
                "sh",
                "-c",
                WATCHED,
                "sh",
                program(),
                "serve",
                "--listen=127.0.0.1:0",
                "--pool=2",
                "--log-level=info",
                keys,
                f"--policy={policy}",
            ],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=stderr,
            start_new_session=True,
        )
    atexit.register(lambda: owner == os.getpid() and process.communicate(b"\n"))
    deadline = time.monotonic() + START_SECONDS
    while not (found := re.search(r"listening on (http://[\d.:]+),", log.read_text())):
        if "fix:" in log.read_text() or time.monotonic() > deadline:
            raise MayflyError(
                "start_failed", "the local server did not start", log.read_text().strip()
            )
        time.sleep(0.01)
    return found[1], key


def local_server(policy: str | dict[str, object]) -> tuple[str, str]:
    """The URL and key of a server with this policy. It is started once, and stopped at exit."""
    with lock:
        return start(policy if isinstance(policy, str) else json.dumps(policy))
