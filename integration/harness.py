"""A private engine, and ways to call mayfly against it."""

import contextlib
import json
import os
import re
import subprocess
import time
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent
BUILD = ROOT / os.environ.get("MAYFLY_BUILD", "build")
MAYFLY = str(BUILD / "mayfly")
SHARED = ROOT.parent / "shared"
NODE = os.environ.get("MAYFLY_NODE", "node")
PROGRAMS = os.environ.get("MAYFLY_PROGRAMS") or "/var/lib/mayfly/programs"
# The tests themselves run in a machine that is many times slower.
EMULATED = bool(os.environ.get("MAYFLY_TEST_EMULATED"))
# The one runtime that is a microVM, if its tests are to run. It is slow, or needs KVM.
MICROVM = os.environ.get("MAYFLY_TEST_MICROVM")
# No engine is started, and the tests that need one are skipped.
WITHOUT_ENGINE = bool(os.environ.get("MAYFLY_TEST_WITHOUT_ENGINE"))
# They run under scripts/nested-kvm or scripts/test-arm64, whose machines have the image ready.
NESTED = EMULATED and WITHOUT_ENGINE
# What is too slow for CI runs too. scripts/test-full sets this.
FULL = bool(os.environ.get("MAYFLY_TEST_FULL"))
# The engines keep the runtime settings that their makers ship.
STOCK = bool(os.environ.get("MAYFLY_TEST_STOCK"))
# Where a test engine finds an image registry, in its own network namespace.
REGISTRY = "127.0.0.1:5000"
RUNTIMES = ["runc", "runsc"]
SLOW_UNDER_RUNSC = ["runc", pytest.param("runsc", marks=pytest.mark.slow)]
# The test engine has no network, and these are the only images that it is given.
IMAGES = {"python": "mayfly/python", "bash": "mayfly/python", "javascript": "mayfly/node",
          "c": "mayfly/gcc", "cpp": "mayfly/gcc"}


def slow_on(names, *slow):
    """Gives the names as a test's parameters, of which CI leaves out those in `slow`."""
    return [pytest.param(name, marks=pytest.mark.slow) if name in slow else name for name in names]


def shared(name):
    if not (SHARED / name).exists():
        pytest.skip(f"../shared/{name} is absent")
    return SHARED / name


def need(present, what):
    """Skips the test where something is missing that only some machines can get. In CI it fails."""
    if not present:
        (pytest.fail if os.environ.get("MAYFLY_CI") else pytest.skip)(f"this needs {what}")


def wait_until(condition, seconds=15):
    deadline = time.monotonic() + seconds * (10 if EMULATED else 1)
    while not (value := condition()):
        assert time.monotonic() < deadline, f"still not so after {seconds} s"
        time.sleep(0.05)
    return value


def write_script(path, text):
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)
    return str(path)


def is_sanitized():
    return "MAYFLY_SANITIZE:STRING=\n" not in (BUILD / "CMakeCache.txt").read_text()


def documented(page, heading, language):
    """Returns the first code block in that language below a heading of a page in docs/."""
    section = (ROOT / "docs" / page).read_text().split(f"# {heading}\n")[1].split("\n##")[0]
    return re.search(f"```{language}\n(.*?)```", section, re.DOTALL)[1]


def check_case(result, expect):
    for key, value in expect.items():
        if key.endswith("_contains"):
            assert value in result[key.removesuffix("_contains")]
        else:
            assert result[key] == value, result["stderr"][-500:]


def cases():
    """Requests, and what every backend must answer to each."""
    lines = (ROOT / "integration/cases.jsonl").read_text().splitlines()
    return [json.loads(line) for line in lines]


class Engine:
    def __init__(self, folder, *options, within=()):
        """`within` is the start of a command that gives the daemon namespaces of its own."""
        self.folder, self.options, self.within = Path(folder), options, within
        self.socket = f"{folder}/docker.sock"
        self.env = {name: value for name, value in os.environ.items()
                    if not name.startswith("DOCKER_")}
        self.env["DOCKER_HOST"] = f"unix://{self.socket}"
        self.env["PATH"] = f"{PROGRAMS}/usr/bin:{PROGRAMS}/usr/sbin:{self.env['PATH']}"

    def start(self):
        subprocess.run([*self.within, ROOT / "scripts/engine", "start", self.folder, *self.options],
                       check=True)

    def stop(self):
        subprocess.run([ROOT / "scripts/engine", "stop", self.folder], check=True)

    def build_image(self, name):
        subprocess.run([ROOT / "scripts/build-image", name], env=self.env, check=True)

    def docker(self, *arguments):
        return subprocess.run(["docker", *arguments], env=self.env, check=True, timeout=120,
                              stdout=subprocess.PIPE, text=True).stdout.strip()

    def ctr(self, *arguments):
        return subprocess.check_output(["ctr", "-a", self.socket, "-n", "mayfly", *arguments],
                                       env=self.env, timeout=120, text=True)

    def containers(self, *filters):
        return self.docker("ps", "-aq", "--no-trunc", *(f"--filter={f}" for f in filters)).split()

    def pid_of(self, container):
        return int(self.docker("inspect", "--format={{.State.Pid}}", container))

    def derive_image(self, name, *changes):
        container = self.docker("create", "mayfly/python", "true")
        self.docker("commit", *(f"--change={change}" for change in changes), container, name)
        self.docker("rm", container)

    def in_network(self):
        """The start of a command that runs in the engine's own network namespace."""
        return ["nsenter", f"--net=/proc/{self.pid()}/ns/net"]

    @contextlib.contextmanager
    def registry(self, folder):
        """Serves an image registry that only this engine can reach, and gives its address."""
        config = folder / "registry.yaml"
        config.write_text(json.dumps({
            "version": "0.1",
            "http": {"addr": REGISTRY},
            "log": {"level": "error"},
            "storage": {"filesystem": {"rootdirectory": str(folder / "registry")}},
        }))
        serve = [*self.in_network(), "docker-registry", "serve", config]
        ping = [*self.in_network(), "curl", "-so/dev/null", f"http://{REGISTRY}/v2/"]
        with subprocess.Popen(serve, stdout=subprocess.DEVNULL, stderr=subprocess.STDOUT) as server:
            try:
                wait_until(lambda: subprocess.call(ping) == 0)
                yield REGISTRY
            finally:
                server.terminate()

    def pid(self):
        return (self.folder / "docker.pid").read_text().strip()


class Mayfly:
    """The CLI, under policies that start from one runtime and the test images."""

    def __init__(self, engine, runtime, folder):
        self.engine, self.runtime, self.folder = engine, runtime, folder
        self.env, self.program = dict(engine.env), [MAYFLY]
        self.emulated = EMULATED or "emulated" in runtime
        languages = {name: {"image": image} for name, image in IMAGES.items()}
        base = {"version": 1, "runtime": runtime, "languages": languages}
        if self.emulated:
            base["limits"] = {"timeout": "100s"}
        (folder / "base.yaml").write_text(json.dumps(base))

    def policy(self, yaml="", name="test"):
        path = self.folder / f"{name}.yaml"
        path.write_text(f"version: 1\nextends: base.yaml\n{yaml}\n")
        return str(path)

    def call(self, *arguments, input=b""):
        return subprocess.run([*self.program, *map(str, arguments)], input=input, env=self.env,
                              cwd=self.folder, capture_output=True,
                              timeout=900 if EMULATED else 240)

    def doctor(self, policy=""):
        """Whether the policy can run, and each check by its name."""
        report = json.loads(self.call("doctor", "--json", "--policy", self.policy(policy)).stdout)
        return report["ok"], {check["name"]: check for check in report["checks"]}

    def key(self, name, *flags):
        return self.call("keys", "add", name, "--keys=keys.json", *flags).stdout.decode().strip()

    def cli(self, *arguments, policy="", input=b""):
        return self.call("run", "--policy", self.policy(policy), *arguments, input=input)

    def run(self, code, policy="", **request):
        done = self.cli("--request", "-", "--json", policy=policy,
                        input=json.dumps({"code": code, **request}).encode())
        assert done.returncode in range(256) and not done.stderr, done.stderr
        return json.loads(done.stdout)

    def output(self, code, policy="", **request):
        result = self.run(code, policy, **request)
        assert result["status"] == "ok", result
        return result["stdout"]

    def error(self, *arguments, policy=""):
        done = self.cli("--json", *(arguments or ["-c", "print(1)"]), policy=policy)
        error = json.loads(done.stdout)["error"]
        assert done.returncode == 125 and error["fix"]
        assert done.stderr.decode().endswith(f"mayfly: {error['message']}\n  fix: {error['fix']}\n")
        return error

    def spawn(self, code, policy="", *flags):
        command = [*self.program, "run", "--policy", self.policy(policy), *flags, "-c", code]
        return subprocess.Popen(command, env=self.env, stdin=subprocess.PIPE,
                                stdout=subprocess.PIPE)

    def sleeper(self, policy=""):
        """A run whose guest has started, and goes on until its stdin is closed."""
        process = self.spawn("import sys; print('up'); sys.stdin.read()", policy)
        assert process.stdout.readline() == b"up\n"
        return process


def audit_events(path, event):
    records = map(json.loads, path.read_text().splitlines())
    return [record for record in records if record["event"] == event]
