"""A `mayfly serve` of this process's own."""

from __future__ import annotations

import atexit
import json
import os
import re
import shutil
import subprocess
import tempfile
import threading
import time
from pathlib import Path

from ._http import Server
from ._results import MayflyError

# The server ends once its stdin has a line or closes, which it does even if we are killed.
WATCHED = '"$@" & read -r _; kill $!; wait'
START_SECONDS = 30

lock = threading.Lock()
started: dict[str, tuple[str, str]] = {}


def program() -> str:
    found = shutil.which(os.environ.get("MAYFLY_PROGRAM", "mayfly"))
    if not found:
        raise MayflyError(
            "program_missing",
            "no URL is given, and the mayfly program is not found",
            "Put it on the PATH, set MAYFLY_PROGRAM, or give a server's URL.",
        )
    return found


def start(policy: str) -> tuple[str, str]:
    folder = Path(tempfile.mkdtemp(prefix="mayfly-"))
    log, owner = folder / "log", os.getpid()
    atexit.register(lambda: shutil.rmtree(folder, True) if owner == os.getpid() else None)
    if policy.startswith("{"):
        (folder / "local.yaml").write_text(policy)
        policy = str(folder / "local.yaml")
    keys = f"--keys={folder / 'keys.json'}"  # keeps the machine's other users out
    made = subprocess.run([program(), "keys", "add", "local", keys], text=True, capture_output=True)
    if made.returncode != 0:
        raise not_started(made.stderr)
    serve = [program(), "serve", "--listen=127.0.0.1:0", "--pool=2", "--log-level=info", keys]
    with log.open("w") as stderr:
        process = subprocess.Popen(
            ["sh", "-c", WATCHED, "sh", *serve, f"--policy={policy}"],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=stderr,
            start_new_session=True,
        )
    atexit.register(lambda: owner == os.getpid() and process.communicate(b"\n"))
    deadline = time.monotonic() + START_SECONDS
    while not (found := re.search(r"listening on (http://[\d.:]+),", log.read_text())):
        if "fix:" in log.read_text() or time.monotonic() > deadline:
            raise not_started(log.read_text())
        time.sleep(0.01)
    return found[1], made.stdout.strip()


def not_started(words: str) -> MayflyError:
    return MayflyError("start_failed", "the local server did not start", words.strip())


def answers(url: str, key: str) -> bool:
    try:
        return bool(Server(url, key, START_SECONDS).call("GET", "/v1/policies"))
    except MayflyError:
        return False


def local_server(policy: str | dict[str, object]) -> tuple[str, str]:
    """The URL and key of a server with this policy, which is started unless it runs."""
    text = policy if isinstance(policy, str) else json.dumps(policy)
    with lock:
        if text not in started or not answers(*started[text]):
            started[text] = start(text)
        return started[text]
