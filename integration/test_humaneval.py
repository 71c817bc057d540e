"""A sample of HumanEval; `scripts/test-full data` runs all 164 tasks."""

import gzip
import json
from concurrent.futures import ThreadPoolExecutor

from harness import FULL, shared


def test_reference_solutions_pass_and_empty_ones_fail(mayfly):
    with gzip.open(shared("data/HumanEval.jsonl.gz"), "rt") as lines:
        tasks = [json.loads(line) for line in lines]
    assert len(tasks) == 164
    tasks = tasks if FULL else tasks[::32]
    policy = mayfly.policy()

    def verdict(task, body):
        code = f"{task['prompt']}{body}\n{task['test']}\ncheck({task['entry_point']})\n"
        done = mayfly.call("run", "--policy", policy, "--json", "-", input=code.encode())
        return json.loads(done.stdout)["status"]

    with ThreadPoolExecutor(4) as pool:
        verdicts = pool.map(lambda task: (task["task_id"],
                                          verdict(task, task["canonical_solution"]),
                                          verdict(task, "    return None\n")), tasks)
    assert list(verdicts) == [(task["task_id"], "ok", "error") for task in tasks]
