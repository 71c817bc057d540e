"""The scan in a run, from the command line, and on public solutions."""

import ast
import gzip
import json
import subprocess

from harness import MAYFLY, shared

SHELL = "import os\nos.system('echo ran')"


def test_warn_runs_and_reject_does_not(runc):
    warned = runc.run(SHELL)
    assert (warned["stdout"], warned["findings"][0]["line"]) == ("ran\n", 2)
    assert runc.run(SHELL, "scan: off")["findings"] == []
    assert runc.output(SHELL, "scan: reject\nscan_allow: [os-system]") == "ran\n"
    runc.env["DOCKER_HOST"] = "unix:///absent"
    done = runc.cli("--audit=log", "-c", SHELL, policy="scan: reject")
    assert done.returncode == 126 and b"main.py:2:1: error" in done.stderr
    logged = json.loads((runc.folder / "log").read_text().splitlines()[-1])
    assert (logged["status"], logged["findings"][0]["name"]) == ("rejected", "os-system")


def test_reject_covers_files_and_languages_with_no_scanner(runc):
    helper = runc.run(
        "import helper", "scan: reject", files=[{"path": "helper.py", "content": SHELL}]
    )
    assert (helper["status"], helper["exit_code"]) == ("rejected", None)
    assert helper["findings"][0]["file"] == "helper.py"
    assert runc.run("true", "scan: reject", language="bash")["status"] == "rejected"


def test_its_findings_on_humaneval_and_mbpp_are_those_of_pythons_parser():
    with gzip.open(shared("data/HumanEval.jsonl.gz"), "rt") as lines:
        sources = {
            task["task_id"]: task["prompt"] + task["canonical_solution"]
            for task in map(json.loads, lines)
        }
    mbpp = json.loads(shared("data/sanitized-mbpp.json").read_text())
    sources.update({f"MBPP/{task['task_id']}": task["code"] for task in mbpp})
    flagged = []
    for name, source in sources.items():
        done = subprocess.run(
            [MAYFLY, "scan", "-", "--json"], input=source.encode(), capture_output=True
        )
        found = [
            (finding["line"], finding["column"]) for finding in json.loads(done.stdout)["findings"]
        ]
        assert found == [
            (node.lineno, node.col_offset + 1)
            for node in ast.walk(ast.parse(source))
            if isinstance(node, ast.Name) and node.id in ("eval", "exec")
        ], name
        assert done.returncode == bool(found)
        flagged += [name] * len(found)
    assert (len(sources), flagged) == (591, ["HumanEval/160"])
