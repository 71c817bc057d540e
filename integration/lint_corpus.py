"""Checks `mayfly lint` against the real Compose on every project below a folder.

Each project is linted twice: by its folder, and by the name of its file. Only the second follows
includes into the rest of a git checkout, so keep each repository in one.
"""

import argparse
import json
import os
import re
import subprocess
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

import real_compose
from real_compose import Json

# Compose takes the first of these that exists.
MAIN_FILES = ["compose.yaml", "compose.yml", "docker-compose.yml", "docker-compose.yaml"]
ENGINE_SOCKET = re.compile(r"(^|/)(docker|podman|containerd|crio)\.sock$|^(/var)?/run/?$")

CRASHES = "crashes"
FALSE_INVALIDS = "accepted files called invalid"
MISSES = "privileged services and sockets missed"
FAULTS = [CRASHES, FALSE_INVALIDS, MISSES]
COUNTS = ["projects", "accepted by Compose", "privileged services", "services with a socket"]


@dataclass
class Outcome:
    """What one project adds to the counts, and a line of text for each fault."""

    counts: Counter[str] = field(default_factory=Counter)
    faults: list[str] = field(default_factory=list)

    def add_fault(self, kind: str, detail: str) -> None:
        self.counts[kind] += 1
        self.faults.append(f"{kind}: {detail}")


class Crashed(Exception):
    """The linter hung, died or printed no report."""


def find_projects(corpus: Path) -> list[Path]:
    return sorted({path.parent for path in corpus.rglob("*.y*ml") if path.name in MAIN_FILES})


def first_file(folder: Path) -> Path:
    """Returns the file from which Compose learns what the project is."""
    env_file = folder / ".env"
    if env_file.is_file() and re.search(rb"^COMPOSE_FILE=.", env_file.read_bytes(), re.MULTILINE):
        return env_file
    return next(folder / name for name in MAIN_FILES if (folder / name).exists())


def run_lint(mayfly: Path, path: Path) -> list[Json]:
    """Returns the findings, with those that a comment suppresses."""
    try:
        done = subprocess.run([mayfly, "lint", "--format=json", path],
                              stdin=subprocess.DEVNULL, capture_output=True, timeout=60)
    except subprocess.TimeoutExpired as error:
        raise Crashed("it did not end within a minute") from error
    if done.returncode == 2 and b"mayfly: found no " in done.stderr:
        return []
    if done.returncode not in (0, 1):
        raise Crashed(f"it ended with {done.returncode}: {done.stderr[-200:]!r}")
    try:
        report = json.loads(done.stdout)
    except ValueError as error:
        raise Crashed("its output is not JSON") from error
    return [*report["findings"], *report["suppressed"]]


def mounts_engine_socket(service: Json) -> bool:
    sources = [mount["source"] for mount in service.get("volumes", []) if mount["type"] == "bind"]
    return bool(service.get("use_api_socket")) or any(map(ENGINE_SOCKET.search, sources))


def is_reported(findings: list[Json], rule: str, service: str) -> bool:
    subject = f"service '{service}'"
    return any(found["name"] == rule and subject in found["message"] for found in findings)


def invalid_files(findings: list[Json]) -> dict[str, str]:
    """Returns a message for each file that is called invalid."""
    return {found["file"]: "{file}:{line}: {message}".format(**found)
            for found in findings if found["name"] == "invalid-file"}


def compose_accepts(file: Path) -> bool:
    try:
        real_compose.resolve(file.parent, [file.name])
    except real_compose.Refused:
        return False
    return True


def check_services(project: Json, reports: list[list[Json]], outcome: Outcome) -> None:
    """Each report must have every privileged service and every socket of the project."""
    for name, service in project.get("services", {}).items():
        if service.get("privileged"):
            outcome.counts["privileged services"] += 1
            if not all(is_reported(findings, "privileged", name) for findings in reports):
                outcome.add_fault(MISSES, f"{name} is privileged")
        if mounts_engine_socket(service):
            outcome.counts["services with a socket"] += 1
            if not all(is_reported(findings, "docker-socket", name) for findings in reports):
                outcome.add_fault(MISSES, f"{name} mounts an engine's socket")


def check_project(mayfly: Path, folder: Path) -> Outcome:
    outcome = Outcome()
    outcome.counts["projects"] += 1
    try:
        by_folder = run_lint(mayfly, folder)
        by_name = run_lint(mayfly, first_file(folder))
    except Crashed as crash:
        outcome.add_fault(CRASHES, str(crash))
        return outcome
    # The folder can hold files that are no part of the project, and they are judged on their own.
    for file, message in invalid_files(by_folder).items():
        if compose_accepts(Path(file)):
            outcome.add_fault(FALSE_INVALIDS, message)
    try:
        project = real_compose.resolve(folder)
    except real_compose.Refused:
        return outcome

    outcome.counts["accepted by Compose"] += 1
    for message in invalid_files(by_name).values():
        outcome.add_fault(FALSE_INVALIDS, message)
    leaves_folder = any(
        found["message"].startswith("the include is not checked") for found in by_folder)
    check_services(project, [by_name] if leaves_folder else [by_name, by_folder], outcome)
    return outcome


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="scripts/check-lint-corpus", description=__doc__)
    parser.add_argument("folder", metavar="FOLDER", type=Path, help="holds the projects")
    parser.add_argument("--mayfly", type=Path, required=True, help="the program to check")
    arguments = parser.parse_args()
    if not arguments.folder.is_dir():
        parser.error(f"{arguments.folder} is not a folder")
    if not arguments.mayfly.is_file():
        parser.error(f"there is no {arguments.mayfly}; build mayfly first")
    if not real_compose.PROGRAM.is_file():
        parser.error("this needs conda-forge's docker-compose, and so micromamba")
    return arguments


def main() -> int:
    arguments = parse_arguments()
    mayfly = arguments.mayfly.resolve()
    folders = find_projects(arguments.folder.resolve())
    totals: Counter[str] = Counter()
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        outcomes = pool.map(lambda folder: check_project(mayfly, folder), folders)
        for folder, outcome in zip(folders, outcomes):
            totals.update(outcome.counts)
            for fault in outcome.faults:
                print(f"{folder}: {fault}", flush=True)
    for name in COUNTS + FAULTS:
        print(f"{totals[name]:6} {name}")
    if not totals["accepted by Compose"]:
        print("Compose accepted no project, so nothing was compared.", file=sys.stderr)
        return 1
    return 1 if any(totals[name] for name in FAULTS) else 0


if __name__ == "__main__":
    sys.exit(main())
