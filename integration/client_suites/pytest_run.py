"""Runs one suite with the user's Python, and writes nothing into its checkout."""

import contextlib
import json
import os
import signal
import subprocess
import tomllib
from pathlib import Path

from client_suites.report import Expectations, Run
from client_suites.rig import call
from client_suites.suites import CHECKS, Suite

PLUGINS = Path(__file__).resolve().parent / "plugins"
PYTEST_MODULES = ("pytest", "pytest_timeout", "xdist")
SUITE_SECONDS = 1800

PRINT_MISSING_MODULES = """
import importlib.util, sys
for name in sys.argv[1:]:
    parent = name.partition(".")[0]
    if not (importlib.util.find_spec(parent) and importlib.util.find_spec(name)):
        print(name)
"""


def find_lack(suite: Suite, folder: Path, python: Path) -> str:
    """Says what keeps the suite from running. The text is empty if nothing does."""
    tests = Path(suite.directory, suite.tests.partition("::")[0])
    for path in [*suite.sources, str(tests)]:
        if not (folder / path).exists():
            return f"{folder / path} is missing"
    missing = call(python, "-I", "-c", PRINT_MISSING_MODULES, *PYTEST_MODULES, *suite.modules)
    return f"{python} cannot import {', '.join(missing.split())}" if missing else ""


def declare_sdk_version(sdk: Path, site: Path) -> None:
    """E2B's SDK looks up its own version as that of an installed package."""
    version = tomllib.loads((sdk / "pyproject.toml").read_text())["project"]["version"]
    metadata = site / f"e2b-{version}.dist-info/METADATA"
    metadata.parent.mkdir(parents=True)
    metadata.write_text(f"Metadata-Version: 2.1\nName: e2b\nVersion: {version}\n")


def environment_of(suite: Suite, folder: Path, key: str, work: Path) -> dict[str, str]:
    """Has none of the user's variables, so that no real key or proxy reaches a client."""
    site = work / "site"
    if suite.sdk:
        declare_sdk_version(folder / suite.sdk, site)
    paths = [*(folder / source for source in suite.sources), site, PLUGINS]
    bytecode = Path(os.environ["MAYFLY_CACHE"]).absolute() / "client-bytecode"
    return {"PATH": "/usr/bin:/bin", "HOME": str(work), "LANG": "C.UTF-8",
            "PYTHONPATH": os.pathsep.join(map(str, paths)),
            "PYTHONPYCACHEPREFIX": str(bytecode), **suite.variables(key)}


def arguments_of(suite: Suite, expectations: Expectations, outcomes: Path) -> list[str]:
    workers = suite.workers if suite.workers > 1 else 0
    arguments = [suite.tests, "--tb=short", "-rP", "-pno:cacheprovider",
                 f"--numprocesses={workers}", f"--timeout={suite.seconds_per_test}",
                 "-poutcomes", f"--outcomes={outcomes}"]
    arguments += [f"-p{plugin}" for plugin in suite.plugins]
    arguments += [f"--leave-out={pattern}" for pattern in expectations.left_out]
    if Path(suite.tests).parent == CHECKS:
        # The fixtures of mayfly's own integration tests are in a folder above.
        arguments += ["--noconftest", f"--rootdir={CHECKS}"]
    return arguments


def run_pytest(suite: Suite, folder: Path, python: Path, key: str, expectations: Expectations,
               work: Path) -> Run:
    outcomes, log = work / "outcomes.json", work / "pytest.log"
    command = [str(python), "-m", "pytest", *arguments_of(suite, expectations, outcomes)]
    with log.open("wb") as output:
        process = subprocess.Popen(
            command, cwd=folder / suite.directory, env=environment_of(suite, folder, key, work),
            stdin=subprocess.DEVNULL, stdout=output, stderr=output, start_new_session=True)
    try:
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.wait(SUITE_SECONDS)
    finally:
        if process.poll() is None:
            os.killpg(process.pid, signal.SIGKILL)
            process.wait()
    # pytest exits with 1 if tests failed, and with more if it could not run them all.
    is_whole = process.returncode in (0, 1) and outcomes.exists()
    return Run(json.loads(outcomes.read_text()) if outcomes.exists() else {}, is_whole, log)
