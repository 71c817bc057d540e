"""Starts a private `mayfly serve` that lives as long as this process."""

from __future__ import annotations

import atexit
import contextlib
import json
import os
import re
import shutil
import subprocess
import tempfile
import threading
import time
from pathlib import Path
from typing import Callable

from ._http import Server
from ._results import MayflyError

# This shell script runs the server, and stops it when a line arrives on stdin or stdin closes. The
# pipe closes even if this process is killed.
WATCHDOG = '"$@" & read -r _; kill $!; wait'
START_SECONDS = 30
# These are meant for a server that others use. They would open the private one to them.
SHARED_SERVER_SETTINGS = (
    "MAYFLY_COMPAT",
    "MAYFLY_CONFIG",
    "MAYFLY_DOCKER_SOCKET",
    "MAYFLY_OPEN",
    "MAYFLY_TLS_CERT",
    "MAYFLY_TLS_KEY",
)

lock = threading.Lock()
# This maps a policy and its file's version to its server's URL and key.
started: dict[tuple[str, bytes], tuple[str, str]] = {}


def program() -> str:
    found = shutil.which(os.environ.get("MAYFLY_PROGRAM", "mayfly"))
    if not found:
        raise MayflyError(
            "program_missing",
            "no URL is given, and the mayfly program is not found",
            "Put it on the PATH, set MAYFLY_PROGRAM, or give a server's URL.",
        )
    return found


def at_exit(clean_up: Callable[[], object]) -> None:
    """Registers a clean-up for this process only. A forked child inherits it, but skips it."""
    owner = os.getpid()

    def clean_up_in_owner() -> None:
        if os.getpid() == owner:
            clean_up()

    atexit.register(clean_up_in_owner)


def add_key(key_file: Path) -> str:
    command = [program(), "keys", "add", "local", f"--keys={key_file}"]
    added = subprocess.run(command, text=True, capture_output=True)
    if added.returncode != 0:
        raise not_started(added.stderr)
    return added.stdout.strip()


def wait_for_url(log: Path) -> str:
    deadline = time.monotonic() + START_SECONDS
    while True:
        text = log.read_text()
        listening = re.search(r"listening on (http://[\d.:]+),", text)
        if listening:
            return listening[1]
        has_failed = "fix:" in text
        if has_failed or time.monotonic() > deadline:
            raise not_started(text)
        time.sleep(0.01)


def server_environment() -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if name not in SHARED_SERVER_SETTINGS}


def start(policy: str) -> tuple[str, str]:
    """Starts a server, and returns its URL and key. `policy` is a name, a path or JSON text."""
    with contextlib.ExitStack() as clean_ups:
        folder = Path(tempfile.mkdtemp(prefix="mayfly-"))
        clean_ups.callback(shutil.rmtree, folder, ignore_errors=True)
        if policy.startswith("{"):
            policy_file = folder / "local.yaml"
            policy_file.write_text(policy)
            policy = str(policy_file)

        # The key keeps the machine's other users out.
        key_file = folder / "keys.json"
        key = add_key(key_file)

        serve = [program(), "serve", "--listen=127.0.0.1:0", "--pool=2", "--log-level=info"]
        serve += [f"--keys={key_file}", f"--policy={policy}"]
        log = folder / "log"
        with log.open("w") as stderr:
            watchdog = subprocess.Popen(
                ["sh", "-c", WATCHDOG, "sh", *serve],
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                stderr=stderr,
                env=server_environment(),
                start_new_session=True,
            )
        clean_ups.callback(watchdog.communicate, b"\n")
        url = wait_for_url(log)
        at_exit(clean_ups.pop_all().close)
    return url, key


def not_started(words: str) -> MayflyError:
    return MayflyError("start_failed", "the local server did not start", words.strip())


def answers(url: str, key: str) -> bool:
    try:
        return bool(Server(url, key, START_SECONDS).call("GET", "/v1/policies"))
    except MayflyError:
        return False


def file_version(policy: str) -> bytes:
    """Tells one file of that name from another, and from itself after an edit."""
    if not os.path.isfile(policy):
        return b""
    return os.fsencode(os.path.abspath(policy)) + b"\0" + Path(policy).read_bytes()


def local_server(policy: str | dict[str, object]) -> tuple[str, str]:
    """Returns the URL and key of a server with this policy, and starts one if none is running."""
    text = policy if isinstance(policy, str) else json.dumps(policy)
    wanted = (text, file_version(text))
    with lock:
        if wanted not in started or not answers(*started[wanted]):
            started[wanted] = start(text)
        return started[wanted]
