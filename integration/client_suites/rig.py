"""What the suites run against: an engine, a network with only loopback, and a server."""

import contextlib
import ctypes
import json
import os
import shutil
import socket
import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PROGRAM = ROOT / os.environ.get("MAYFLY_BUILD", "build") / "mayfly"
# The network is the run's own, so the port is free.
HOST, PORT = "127.0.0.1", 8470
URL = f"http://{HOST}:{PORT}"
CLONE_NEWNET = 0x40000000
START_SECONDS = 60


class SetupError(Exception):
    """Something that the suites need is missing. The message says what."""


def check_program() -> None:
    if not PROGRAM.is_file():
        raise SetupError("build mayfly first: cmake -B build && cmake --build build")


def call(*command: str | Path, env: dict[str, str] | None = None) -> str:
    done = subprocess.run(command, env=env, stdout=subprocess.PIPE, text=True)
    if done.returncode != 0:
        raise SetupError(f"this failed: {' '.join(map(str, command))}")
    return done.stdout.strip()


def environment_for(engine: Path) -> dict[str, str]:
    kept = {name: value for name, value in os.environ.items() if not name.startswith("DOCKER_")}
    return {**kept, "DOCKER_HOST": f"unix://{engine.absolute()}"}


@contextlib.contextmanager
def private_engine(images: set[str]) -> Iterator[Path]:
    """Starts an engine with those images of scripts/build-image, and gives its socket."""
    # A socket's path must be short.
    folder = Path(tempfile.mkdtemp(prefix="mayfly-", dir="/tmp"))
    engine = folder / "docker.sock"
    try:
        call(ROOT / "scripts/engine", "start", folder)
        for image in sorted(images):
            call(ROOT / "scripts/build-image", image, env=environment_for(engine))
        yield engine
    finally:
        call(ROOT / "scripts/engine", "stop", folder)
        shutil.rmtree(folder)


def leave_only_loopback() -> None:
    """Moves this process, and those that it starts from now on, into a network of their own.

    Several clients call their makers' services by default. The engine's socket is a file, so it
    can still be reached.
    """
    if ctypes.CDLL(None, use_errno=True).unshare(CLONE_NEWNET) != 0:
        cause = os.strerror(ctypes.get_errno())
        raise SetupError(f"cannot make a network namespace, so no suite may run: {cause}")
    call("ip", "link", "set", "lo", "up")


def wait_until_listening(process: "subprocess.Popen[bytes]", log: Path) -> None:
    deadline = time.monotonic() + START_SECONDS
    while process.poll() is None and time.monotonic() < deadline:
        with contextlib.suppress(ConnectionRefusedError), socket.create_connection((HOST, PORT)):
            return
        time.sleep(0.1)
    raise SetupError(f"the server did not start:\n{log.read_text()}")


@contextlib.contextmanager
def server(engine: Path, policy: dict[str, object], work: Path) -> Iterator[str]:
    """Serves the policy at URL, and gives a key. verl and Judge0's preview client send none."""
    policy_file, keys, log = work / "policy.yaml", work / "keys.json", work / "server.log"
    policy_file.write_text(json.dumps(policy))
    key = call(PROGRAM, "keys", "add", "suites", f"--keys={keys}")
    command = [str(PROGRAM), "serve", f"--listen={HOST}:{PORT}", f"--policy={policy_file}",
               f"--keys={keys}", "--compat=e2b,judge0,sandboxfusion", "--open=judge0,sandboxfusion",
               "--pool=1"]
    with log.open("wb") as output:
        process = subprocess.Popen(command, env=environment_for(engine), stderr=output)
    try:
        wait_until_listening(process, log)
        yield key
    finally:
        process.terminate()
        process.wait()
