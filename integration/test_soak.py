"""The soak's own checks notice what they are there for. scripts/soak runs the soak itself."""

import json
import random
import subprocess
import sys

import pytest

from harness import ROOT
from soak.events import AFTERMATH_SECONDS, Faults
from soak.part import Part
from soak.plan import KINDS, POLICIES, Job, plan
from soak.replies import SLOW_ENGINE, Failed, Replies, digest
from soak.report import report

IDLE = {"MiB": 10, "descriptors": 200, "threads": 80}
GOOD_PART = {
    "operations": 4,
    "seconds": 1,
    "program": "abc",
    "events": {},
    "outcomes": {policy: {"right": 1} for policy in POLICIES},
    "samples": [IDLE] * 3,
    "wrong": [],
    "unlogged": [],
    "broken chain": "",
    "left": {},
}


def test_a_plan_has_every_kind_and_exactly_its_operations():
    jobs = list(plan(random.Random(1), 101, 1000))
    numbers = [job.number + step for job in jobs for step in range(job.operations)]
    assert numbers == list(range(101, 1101))
    assert {job.kind for job in jobs} == set(KINDS)


@pytest.mark.parametrize(
    "change",
    [
        {"wrong": ["a reply"]},
        {"unlogged": ["a result"]},
        {"broken chain": "line 7"},
        {"left": {"containers": ["c"]}},
        {"outcomes": {"runsc": {"no reply": 1}}},
        *({"samples": [IDLE, IDLE, {**IDLE, name: IDLE[name] * 1.3}]} for name in IDLE),
    ],
)
def test_one_flaw_in_one_part_fails_the_soak(change):
    assert report([GOOD_PART])
    assert not report([GOOD_PART, {**GOOD_PART, **change}])


@pytest.mark.parametrize("slow, passes", [(1, True), (2, False)])
def test_a_slow_engine_may_cost_only_one_operation_in_a_hundred(slow, passes):
    outcomes = {**GOOD_PART["outcomes"], "runsc": {"right": 100 - slow, SLOW_ENGINE: slow}}
    assert report([{**GOOD_PART, "outcomes": outcomes}]) == passes


@pytest.mark.parametrize(
    "policy, message, engine_was_broken, outcome",
    [
        ("runc", "the engine did not answer", True, "engine_timeout"),
        ("runc", "the engine did not answer", False, SLOW_ENGINE),
        ("runc", "the engine refused", False, "wrong"),
        ("fork", "the engine did not answer", False, "wrong"),
    ],
)
def test_a_failure_is_counted_by_what_explains_it(policy, message, engine_was_broken, outcome):
    part = Part(rig=None, dice=None)
    if engine_was_broken:
        part.faults.repaired["engine"] = 100
    part.judge(Job("good", policy, 1), began=99, failure=Failed("engine_timeout", message))
    assert part.replies.outcomes[policy] == {outcome: 1}


def test_a_reply_that_the_log_lacks_or_has_otherwise_is_found(tmp_path):
    lines = [
        {"event": "start", "id": "a"},
        {"event": "result", "id": "a", "status": "ok", "stdout": {"sha256": digest("1")}},
        {"event": "refused", "error": {"code": "not_ready"}},
    ]
    log = tmp_path / "audit.log"
    log.write_text("\n".join(map(json.dumps, lines)))
    replies = Replies()
    replies.note_result("a", ("ok", digest("1")))
    replies.note_error("not_ready")
    assert replies.missing_from([log]) == []
    replies.note_result("a", ("ok", digest("2")))
    replies.note_result("b", ("ok", digest("1")))
    replies.note_error("not_ready")
    assert len(replies.missing_from([log])) == 3


def test_an_engines_fault_explains_only_the_failures_on_docker_at_that_time():
    faults = Faults(rig=None)
    faults.repaired["engine"] = 100
    assert faults.can_explain(Job("good", "runc", 1), began=101)
    assert not faults.can_explain(Job("good", "runc", 1), began=101 + AFTERMATH_SECONDS)
    assert not faults.can_explain(Job("good", "fork", 1), began=99)


def test_parts_that_were_kept_are_judged_and_not_run_again(tmp_path):
    (tmp_path / "seed-7-operations-1-to-4.json").write_text(json.dumps(GOOD_PART))
    flawed = {**GOOD_PART, "wrong": ["an earlier reply"]}
    (tmp_path / "seed-7-operations-5-to-6.json").write_text(json.dumps(flawed))
    command = [sys.executable, "-B", "-m", "soak", "6", "7", "--part=4", "--keep", tmp_path]
    done = subprocess.run(command, cwd=ROOT / "integration", capture_output=True, text=True)
    assert done.returncode == 1 and "an earlier reply" in done.stdout, done.stderr
