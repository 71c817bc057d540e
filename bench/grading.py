"""A grade against a request for each case, many small prints, and the rate over HumanEval.

Usage: bench/run grading [ROUNDS [PART...]]    The parts are cases, prints and humaneval.
"""

import gzip
import json
import os
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any, Callable

from common import ANSWER, MAYFLY, RUNTIMES, Contender, check_target, report, time_interleaved
from serving import Client, serve

HUMANEVAL = Path(__file__).resolve().parents[2] / "shared/data/HumanEval.jsonl.gz"
CASES = [{"stdin": f"{n} 1\n", "expected_stdout": f"{n + 1}\n"} for n in range(100)]
# Each request for a case takes about as long as any other, so only so many are timed in a round.
TIMED_REQUESTS = 10
SOLUTIONS = {
    "python": "a, b = map(int, input().split())\nprint(a + b)",
    "cpp": "#include <iostream>\nint main() { int a, b; std::cin >> a >> b; std::cout << a + b; }",
}
CASES_TARGETS = {
    ("python", "runsc"): 5,
    ("python", "runc"): 20,
    ("cpp", "runsc"): 25,
    ("cpp", "runc"): 50,
}
GRID = """
for row in range(300):
    for column in range(600):
        print('#.'[(row + column) % 2], end='')
    print()
"""
GRID_SIZE = 300 * 601
PRINTS_TARGETS = {"runsc": 10, "runc": 3}


def write_default_policy(folder: str, runtime: str) -> str:
    """Writes a policy with the default limits and the images that are built here."""
    path = Path(folder, f"{runtime}.yaml")
    languages = {"python": {"image": "mayfly/python"}, "cpp": {"image": "mayfly/gcc"}}
    path.write_text(json.dumps({"version": 1, "runtime": runtime, "languages": languages}))
    return str(path)


def checked(is_right: Callable[[], bool]) -> Contender:
    """Makes a contender of a function that does the work, and says whether the outcome is right."""
    return lambda: ANSWER if is_right() else "a wrong outcome"


def grades_all_cases(port: int, language: str) -> bool:
    request = {"code": SOLUTIONS[language], "language": language, "cases": CASES}
    grade = Client(port).post("/v1/grades", **request)
    return bool(grade["passed"] == len(CASES))


def runs_some_cases(port: int, language: str) -> bool:
    client = Client(port)
    for case in CASES[:TIMED_REQUESTS]:
        request = {"code": SOLUTIONS[language], "language": language, "stdin": case["stdin"]}
        if client.post("/v1/runs", **request)["stdout"].split() != case["expected_stdout"].split():
            return False
    return True


def measure_cases(folder: str, rounds: int) -> list[bool]:
    checks = []
    for (language, runtime), target in CASES_TARGETS.items():
        name = f"{language} {runtime}"
        with serve(write_default_policy(folder, runtime), pool=0) as server:
            contenders = {
                f"{name}, grade": checked(partial(grades_all_cases, server.port, language)),
                f"{name}, {TIMED_REQUESTS} runs": checked(
                    partial(runs_some_cases, server.port, language)
                ),
            }
            grade, some_runs = report(time_interleaved(contenders, rounds)).values()
        all_runs = some_runs * len(CASES) / TIMED_REQUESTS
        checks.append(check_target(f"{name}, 100 runs / grade", all_runs / grade, at_least=target))
    return checks


def prints_on_host() -> bool:
    """The host's Python buffers its output, as it does by default."""
    printed = subprocess.check_output(["/usr/bin/python3", "-c", GRID], env={"LANG": "C.UTF-8"})
    return len(printed) == GRID_SIZE


def prints_in_sandbox(client: Client) -> bool:
    return len(client.run(GRID)) == GRID_SIZE


def measure_prints(folder: str, rounds: int) -> list[bool]:
    checks = []
    for runtime in RUNTIMES:
        with serve(write_default_policy(folder, runtime), pool=1) as server:
            client = Client(server.port)
            contenders = {
                "prints, host": checked(prints_on_host),
                f"prints, {runtime}": checked(partial(prints_in_sandbox, client)),
            }
            settle = partial(client.wait_for_full_pool, 1)
            host, sandbox = report(time_interleaved(contenders, 4 * rounds, settle)).values()
        target = PRINTS_TARGETS[runtime]
        checks.append(check_target(f"prints, {runtime} / host", sandbox / host, at_most=target))
    return checks


def passes_unsandboxed(task: dict[str, Any]) -> bool:
    program = f"{task['prompt']}{task['canonical_solution']}\n{task['test']}\n"
    program += f"check({task['entry_point']})\n"
    return subprocess.call(["/usr/bin/python3", "-c", program]) == 0


def loop_passes(tasks: list[dict[str, Any]]) -> bool:
    with ThreadPoolExecutor(os.cpu_count()) as workers:
        return all(workers.map(passes_unsandboxed, tasks))


def batch_passes(folder: str, runtime: str, samples: Path) -> bool:
    results = Path(folder, "results.jsonl")
    results.unlink(missing_ok=True)
    command = [MAYFLY, "grade", str(samples), f"--problems={HUMANEVAL}", f"--out={results}"]
    command += ["--engine=oci", f"--policy={write_default_policy(folder, runtime)}"]
    environment = {**os.environ, "MAYFLY_CACHE": f"{folder}/cache"}
    subprocess.run(command, env=environment, check=True, capture_output=True)
    statuses = [json.loads(line)["status"] for line in results.read_text().splitlines()]
    return statuses == ["accepted"] * len(samples.read_text().splitlines())


def measure_humaneval(folder: str, rounds: int) -> list[bool]:
    if not HUMANEVAL.exists():
        print("HumanEval is left out, because ../shared/data/HumanEval.jsonl.gz is absent")
        return []
    with gzip.open(HUMANEVAL, "rt") as lines:
        tasks = [json.loads(line) for line in lines]
    samples = Path(folder, "samples.jsonl")
    with samples.open("w") as out:
        for task in tasks:
            sample = {"task_id": task["task_id"], "completion": task["canonical_solution"]}
            print(json.dumps(sample), file=out)

    contenders = {"unsandboxed python3": checked(partial(loop_passes, tasks))}
    for runtime in ("bubblewrap", "runc", "runsc"):
        contenders[runtime] = checked(partial(batch_passes, folder, runtime, samples))
    for name, millis in report(time_interleaved(contenders, rounds)).items():
        print(f"HumanEval, {name}: {len(tasks) / millis * 1000:.1f} solutions a second")
    return []


PARTS = {"cases": measure_cases, "prints": measure_prints, "humaneval": measure_humaneval}


def main(rounds: int, parts: list[str]) -> bool:
    checks = []
    with tempfile.TemporaryDirectory(prefix="mayfly-", dir="/tmp") as folder:
        os.chmod(folder, 0o755)
        for part in parts:
            checks += PARTS[part](folder, rounds)
    return all(checks)


if __name__ == "__main__":
    round_count = int(sys.argv[1]) if len(sys.argv) > 1 else 5
    sys.exit(0 if main(round_count, sys.argv[2:] or list(PARTS)) else 1)
