"""What stock settings cost: runsc with no arguments, and a Python image with no bytecode.

Usage: bench/run stock [ROUNDS]
"""

import contextlib
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Iterator, Sequence

from common import IMAGE, JOB, MAYFLY, RUNTIMES, Contender, report, time_interleaved, write_policy
from serving import Client, serve

SCRIPTS = Path(__file__).resolve().parent.parent / "scripts"
POOL = 2


@contextlib.contextmanager
def stock_engine() -> Iterator[list[str]]:
    """Starts an engine with stock settings, and yields a command prefix that selects it."""
    with tempfile.TemporaryDirectory(prefix="mayfly-", dir="/tmp") as folder:
        subprocess.run([SCRIPTS / "engine", "start", folder, "--stock"], check=True)
        try:
            prefix = ["env", f"DOCKER_HOST=unix://{folder}/docker.sock"]
            subprocess.run([*prefix, str(SCRIPTS / "build-image"), "python"], check=True)
            yield prefix
        finally:
            subprocess.run([SCRIPTS / "engine", "stop", folder], check=True)


def cold_run(program: Sequence[str], policy: str) -> Contender:
    command = [*program, "run", "--policy", policy, "-c", JOB]
    return lambda: subprocess.check_output(command, stdin=subprocess.DEVNULL, text=True)


def importing(client: Client, module: str) -> Contender:
    return lambda: client.run(f"import {module}\n{JOB}")


def compare(contenders: dict[str, Contender], clients: list[Client], rounds: int) -> None:
    def settle() -> None:
        for client in clients:
            client.wait_for_full_pool(POOL)
        time.sleep(0.1)

    report(time_interleaved(contenders, rounds, settle))


def compare_runsc(folder: str, rounds: int) -> None:
    contenders = {}
    clients = []
    with stock_engine() as stock_prefix, contextlib.ExitStack() as servers:
        for name, program in {"stock": [*stock_prefix, MAYFLY], "network=none": [MAYFLY]}.items():
            policy = write_policy(tempfile.mkdtemp(dir=folder), "runsc")
            port, _ = servers.enter_context(serve(policy, pool=POOL, program=program))
            clients.append(Client(port))
            contenders[f"cold, {name}"] = cold_run(program, policy)
            contenders[f"warm, {name}"] = clients[-1].run
        compare(contenders, clients, rounds)


def make_bare_images() -> None:
    """Makes two images without bytecode. mayfly can add it to test/derived, but not to test/bare.

    Every build on test/bare fails, because of its ONBUILD step.
    """
    strip = "find /usr -name __pycache__ -prune -exec rm -r {} +"
    for command in [
        ["run", "--name=strip", "--network=none", IMAGE, "sh", "-c", strip],
        ["commit", "strip", "test/derived"],
        ["commit", "--change=ONBUILD RUN false", "strip", "test/bare"],
        ["rm", "strip"],
    ]:
        subprocess.run(["docker", *command], check=True, stdout=subprocess.DEVNULL)


def compare_images(folder: str, rounds: int) -> None:
    make_bare_images()
    start = time.perf_counter()
    cold_run([MAYFLY], write_policy(folder, "runc", "test/derived"))()
    print(f"the first run, which derives the image: {time.perf_counter() - start:.1f} s")
    contenders = {}
    clients = []
    with contextlib.ExitStack() as servers:
        for runtime in RUNTIMES:
            for image in "bare", "derived":
                policy = write_policy(tempfile.mkdtemp(dir=folder), runtime, f"test/{image}")
                server = servers.enter_context(serve(policy, pool=POOL))
                clients.append(Client(server.port))
                for module in "json", "asyncio":
                    contenders[f"{runtime} {module}, {image}"] = importing(clients[-1], module)
        compare(contenders, clients, rounds)


def main(rounds: int = 20) -> None:
    with tempfile.TemporaryDirectory() as folder:
        compare_runsc(folder, rounds)
        compare_images(folder, rounds)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
