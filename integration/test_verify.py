"""`mayfly verify` can fail. The conformance suite shows that it holds on a tight policy."""

import json
import subprocess
import sys

import pytest

from harness import FULL, ROOT, SLOW_UNDER_RUNSC


def verify(mayfly, policy, *flags):
    done = mayfly.call("verify", "--json", "--policy", mayfly.policy(policy), *flags)
    report = json.loads(done.stdout)
    assert done.returncode == (0 if report["ok"] else 1)
    return report, {probe["name"]: probe["status"] for probe in report["probes"]}


@pytest.mark.parametrize(
    "policy, probe",
    [("user: root", "read-shadow"), ("filesystem: {read_only: false}", "write-root")],
)
@pytest.mark.parametrize("mayfly", SLOW_UNDER_RUNSC, indirect=True)
def test_a_loose_policy_fails_its_probe(mayfly, policy, probe):
    report, probes = verify(mayfly, policy)
    assert [name for name, status in probes.items() if status == "fails"] == [probe], report
    assert not report["ok"]


def test_limits_that_the_engine_drops_fail_their_probes(runc, proxy):
    runc.env["DOCKER_HOST"] = proxy.address
    proxy.edit_reply(
        "/info", lambda info: info.update(MemoryLimit=False, PidsLimit=False, CpuCfsQuota=False)
    )
    _, probes = verify(runc, "waive: [memory, processes, cpus]\nlimits: {cpus: 0.25}")
    assert [name for name, status in probes.items() if status == "fails"] == [
        "processes",
        "memory",
        "cpu",
    ]


def test_a_short_timeout_and_a_busy_core_fail_no_probe(runsc):
    policy = f"limits: {{timeout: {'2s' if FULL else '300ms'}}}"
    with subprocess.Popen(["timeout", "30m", "sha1sum", "/dev/zero"]) as busy:
        try:
            for _ in range(20 if FULL else 1):
                report, probes = verify(runsc, policy)
                assert report["ok"], report
                # Outside, the control may not get more than the policy's one CPU.
                assert {status for name, status in probes.items() if name != "cpu"} == {"holds"}
        finally:
            busy.terminate()


def probe_cpu_with_clock_steps(microseconds):
    with_a_made_up_clock = f"""
import itertools, runpy, time
steps = itertools.cycle(float(step) / 1e6 for step in input().split())
time.monotonic = itertools.accumulate(steps).__next__
runpy.run_path({str(ROOT / "src/verify/guest_probes.py")!r})
"""
    command = [sys.executable, "-c", with_a_made_up_clock, "cpu", "9", "1", "200"]
    steps = " ".join(map(str, microseconds))
    return subprocess.run(command, input=steps, capture_output=True, text=True)


@pytest.mark.parametrize(
    "microseconds, share",
    [
        pytest.param([0.1] * 2000 + [25] * 8, 0.5, id="short-turns-of-another-thread"),
        pytest.param([0.1] * 20000 + [6000], 0.25, id="a-quota"),
        pytest.param([150, 250], 1, id="a-slow-cpu-alone"),
    ],
)
def test_the_cpu_probe_counts_only_its_own_turns(microseconds, share):
    said = probe_cpu_with_clock_steps(microseconds).stdout
    assert float(said.split()[2]) == pytest.approx(share, abs=0.05)


def test_the_cpu_probe_gives_no_verdict_by_a_coarse_clock():
    done = probe_cpu_with_clock_steps([0] * 99 + [4000])
    assert (done.returncode, done.stdout) == (1, "")
    assert "clock is too coarse" in done.stderr


@pytest.mark.parametrize("quota, workers", [(0.5, "1"), (0.8, "2")])
def test_the_cpu_probe_has_workers_enough_to_pass_the_quota_clearly(runc, quota, workers):
    tell_workers = '[ "$1" = cpu ] && echo "stopped: $3" || exec python3 main.py "$@"'
    run = json.dumps(["sh", "-c", tell_workers, "sh"])
    report, _ = verify(runc, f"limits: {{cpus: {quota}}}\nlanguages: {{python: {{run: {run}}}}}")
    assert [probe["inside"] for probe in report["probes"] if probe["name"] == "cpu"] == [workers]


def test_a_probe_that_could_not_be_judged_is_neither_a_breach_nor_a_proof(runc):
    run = ["sh", "-c", '[ "$1" != network ] && exec python3 main.py "$@"', "sh"]
    report, probes = verify(runc, f"languages: {{python: {{run: {json.dumps(run)}}}}}")
    assert not report["ok"] and probes["network"] == "not_shown"
    assert "fails" not in probes.values()
    assert "could not be judged" in json.dumps(report)


def test_a_missed_objective_fails(runc):
    done = runc.call("verify", "--policy", runc.policy(), "--slo=1ms")
    assert (
        done.returncode == 1
        and b"miss the objective" in done.stdout
        and b"fails" not in done.stdout
    )
