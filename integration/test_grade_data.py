"""HumanEval and MBPP through `mayfly grade --problems`.

These are samples of the tasks. `scripts/test-full data` runs all of them.
"""

import ast
import gzip
import json
import re
import subprocess
from collections import namedtuple

import pytest

from harness import FULL, MAYFLY, shared

# `unusable` names each task whose reference solution cannot pass, with the reason.
DataSet = namedtuple("DataSet", "file image size sample unusable")
DATA_SETS = {
    "python": DataSet("HumanEval.jsonl.gz", "python", 164, slice(0, None, 60), {}),
    "mbpp": DataSet("sanitized-mbpp.json", "python", 427, slice(0, None, 150), {}),
    "javascript": DataSet("humaneval_js.jsonl.gz", "node", 164, slice(111, 113), {
        "JavaScript/112": "The reference solution fails its own test.",
        "JavaScript/155": "The reference solution fails its own test.",
        "JavaScript/162": "It needs the package js-md5.",
    }),
    "cpp": DataSet("humaneval_cpp.jsonl.gz", "gcc", 164, slice(23, 24), {
        "CPP/22": "It needs Boost.",
        "CPP/137": "It needs Boost.",
        "CPP/162": "It needs OpenSSL.",
    }),
}


def read_tasks(path):
    if path.suffix == ".json":
        return json.loads(path.read_text())
    return [json.loads(line) for line in gzip.decompress(path.read_bytes()).splitlines()]


def with_empty_functions(code):
    tree = ast.parse(code)
    for node in ast.walk(tree):
        if isinstance(node, ast.FunctionDef):
            node.body = [ast.Pass()]
    return ast.unparse(tree)


def reference_and_emptied(name, task):
    """Returns the two samples of a task."""
    if name == "mbpp":
        return {"solution": task["code"]}, {"solution": with_empty_functions(task["code"])}
    if name == "python":
        return {"completion": task["canonical_solution"]}, {"completion": "    pass\n"}
    # In C++, leaving a function without returning its value is undefined.
    empty = "return {};\n}\n" if name == "cpp" else "}\n"
    return {"generation": task["canonical_solution"]}, {"generation": empty}


def grade_samples(runc, problems, samples, *flags):
    """Returns the summary, and the results in the samples' order."""
    lines = [json.dumps(sample) + "\n" for sample in samples]
    (runc.folder / "samples.jsonl").write_text("".join(lines))
    # MBPP's task 123 computes for several seconds, and a machine may be busy.
    policy = runc.policy("limits: {timeout: 30s}")
    summary = subprocess.check_output(
        [MAYFLY, "grade", "samples.jsonl", "--problems", problems, "--out", "out.jsonl",
         "--policy", policy, *flags],
        env=runc.env, cwd=runc.folder, text=True, timeout=3600)
    results = map(json.loads, (runc.folder / "out.jsonl").read_text().splitlines())
    return summary, sorted(results, key=lambda result: result["line"])


def accepted_tasks(results):
    return {result["task_id"] for result in results if result["status"] == "accepted"}


# Some of MBPP's solutions have such escapes in their strings.
@pytest.mark.filterwarnings("ignore:invalid escape sequence")
@pytest.mark.parametrize("name", DATA_SETS)
def test_every_reference_solution_is_accepted_and_none_that_is_emptied(runc, name):
    data = DATA_SETS[name]
    problems = shared(f"data/{data.file}")
    tasks = read_tasks(problems)
    assert len(tasks) == data.size
    tasks = tasks if FULL else tasks[data.sample]
    if data.image != "python":
        runc.engine.build_image(data.image)

    samples = [{"task_id": task["task_id"], **sample}
               for task in tasks for sample in reference_and_emptied(name, task)]
    summary, results = grade_samples(runc, problems, samples)
    print(summary)
    usable = {task["task_id"] for task in tasks} - set(data.unusable)
    assert accepted_tasks(results[0::2]) == usable
    assert accepted_tasks(results[1::2]) == set()
    assert f"pass@1: {len(usable) / len(samples):.4f}" in summary


def test_samples_are_judged_as_by_the_benchmark_and_gaps_are_named(runc):
    right = "    return len(string)\n"
    completions = {
        right + "if __name__ == '__main__':\n    input()\n": "accepted",
        right + "import sys; sys.exit(0)\n": "wrong_answer",
        "    return 0\n": "wrong_answer",
        "": "wrong_answer",
    }
    samples = [{"task_id": "HumanEval/23", "completion": text} for text in completions]
    summary, results = grade_samples(runc, shared("data/HumanEval.jsonl.gz"), samples, "--k=1,2,5")
    assert [result["status"] for result in results] == list(completions.values())
    assert re.findall(r"^pass@(\d+): (\S+)", summary, re.MULTILINE) == [
        ("1", "0.2500"), ("2", "0.5000")]
    assert "pass@5 needs" in summary and "163 problems of 164 with no sample" in summary
