"""What an operator does for months: keys, the audit log's rotation and search, and alerts."""

import gzip
import json
import os
import re
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
import yaml

from harness import MAYFLY, ROOT, audit_events, is_sanitized, wait_until
from serving import Server

ALERTS = ROOT / "packaging/prometheus/alerts.yaml"


@pytest.fixture(scope="session")
def promtool():
    assert os.environ.get("MAYFLY_PROMTOOL"), "scripts/test provides promtool"
    return os.environ["MAYFLY_PROMTOOL"]


def search(mayfly, *arguments, input=b""):
    done = mayfly.call("audit", "search", *arguments, input=input)
    assert (done.returncode, done.stderr) == (0, b"")
    return [json.loads(line) for line in done.stdout.splitlines()]


def test_a_key_is_rotated_expires_and_takes_its_session_along(runc):
    def keys(*arguments):
        return runc.call("keys", *arguments, "--keys=keys.json").stdout.decode().strip()

    def is_let_in(key):
        return server.call("GET", session.path + "/processes", key=key).status == 200

    old, scraper = runc.key("web"), runc.key("scraper", "--metrics")
    with Server(runc, "--pool=0", "--keys=keys.json", "--audit=audit.log") as server:
        server.key = scraper
        session = server.session(old)
        session.run("x = 42")
        session.key = keys("rotate", "web", "--grace=2s", "--expires=90d")
        assert is_let_in(old) and "an old secret works until" in keys("list")
        days_left = (server.metric("mayfly_key_expiry_timestamp_seconds") - time.time()) / 86400
        assert round(days_left) == 90
        wait_until(lambda: not is_let_in(old))
        assert session.value("x") == "42"
        assert server.post({"code": "pass"}, key=scraper).body["code"] == "forbidden"

        brief = keys("rotate", "web", "--expires=1s")
        server.wait_for("mayfly_sessions", 0)
        assert "expired" in server.post({"code": "pass"}, key=brief).body["message"]
        assert re.search("^web\t.*\texpired 20", keys("list"))
    (end,) = audit_events(runc.folder / "audit.log", "session_end")
    assert end["reason"] == "its key was revoked or has expired"


@pytest.mark.parametrize(
    "arguments, cause",
    [
        ("keys add a --expires=90", "not a time"),
        ("keys add a --metrics --policy=strict", "no policy"),
        ("keys rotate absent", "no key named"),
        ("keys rotate a --grace=-1h", "not a time"),
        ("audit search log --status=okay", "no run can have"),
        ("audit search log --since=yesterday", "not a time"),
        ("audit search absent", "cannot read"),
        ("audit search .", "Is a directory"),
        ("audit verify cut.gz", "cut short"),
    ],
)
def test_a_bad_command_names_its_cause(tmp_path, arguments, cause):
    log = (ROOT / "tests/samples/audit-v1.jsonl").read_bytes()
    (tmp_path / "cut.gz").write_bytes(gzip.compress(log)[:-20])
    command = [MAYFLY, *arguments.split()]
    done = subprocess.run(command, cwd=tmp_path, env={"MAYFLY_KEYS": "keys"}, capture_output=True)
    assert done.returncode == 125 and cause.encode() in done.stderr, done.stderr


def test_logrotate_under_load_keeps_the_chain_whole_and_search_finds_every_run(fork):
    logs = fork.folder / "logs"
    logs.mkdir()
    shipped = (ROOT / "packaging/debian/logrotate").read_text()
    config = fork.folder / "logrotate.conf"
    as_root = shipped.replace("su mayfly mayfly", "su root root")
    config.write_text(as_root.replace("/var/log/mayfly", str(logs)))
    config.chmod(0o644)
    has_rotated = threading.Event()

    def call(user):
        ids = []
        while not has_rotated.wait(0.01) and len(ids) < 2000:
            ids.append(server.run("import time; time.sleep(0.05)", end_user=user)["id"])
        return ids

    with Server(fork, "--audit", logs / "audit.log") as server, ThreadPoolExecutor(2) as callers:
        calls = callers.map(call, ["ann", "bob"])
        try:
            for _ in range(3):
                time.sleep(1.1)  # The files' names have the second.
                subprocess.run(["logrotate", "--force", "--state=/dev/null", config], check=True)
        finally:
            has_rotated.set()
        anns, bobs = calls
        server.run("1 / 0", end_user="bob")

    files = sorted(logs.glob("audit.log*"))
    assert [path.suffix == ".gz" for path in files] == [False, True, True, False]
    assert fork.call("audit", "verify", *files).stdout.startswith(b"intact: lines 1 to")
    assert fork.call("audit", "verify", *files[:2], files[3]).returncode == 1
    assert [run["id"] for run in search(fork, *files, "--end-user=ann", "--since=1h")] == anns
    assert [run["id"] for run in search(fork, *files, "--end-user=bob", "--status=ok")] == bobs
    (failed,) = search(fork, "-", "--status=error", input=gzip.compress(files[0].read_bytes()))
    assert failed["code"] == "1 / 0" and "ZeroDivisionError" in failed["stderr"]["text"]


@pytest.mark.parametrize("gigabytes", [0.02, pytest.param(1, marks=pytest.mark.slow)])
def test_search_reads_a_large_log_from_a_pipe_in_bounded_memory(runc, gigabytes):
    runc.cli("--audit=audit.log", "-c", "print('x' * 500)")
    run = (runc.folder / "audit.log").read_text()
    its_id = json.loads(run.splitlines()[0])["id"]
    count = int(gigabytes * 2**30 / len(run))
    command = ["time", "-f%M", MAYFLY, "audit", "search", "/dev/stdin", "--status=ok"]
    with (runc.folder / "found").open("w+") as found:
        pipes = {"stdin": subprocess.PIPE, "stdout": found, "stderr": subprocess.PIPE}
        with subprocess.Popen(command, text=True, **pipes) as process:
            process.stdin.writelines(run.replace(its_id, f"{number:x}") for number in range(count))
            kibibytes = int(process.communicate()[1])
        found.seek(0)
        assert sum(1 for _ in found) == count
        found.truncate(0)
    assert is_sanitized() or kibibytes < 32 << 10


def test_promtool_accepts_the_metrics_and_the_alerts_use_only_those(runc, promtool):
    with Server(runc, "--pool=0") as server:
        server.run("pass")
        server.post({})
        metrics = server.call("GET", "/metrics").body
    subprocess.run([promtool, "check", "metrics"], input=metrics, text=True, check=True)
    subprocess.run([promtool, "check", "rules", ALERTS], check=True)
    used = set(re.findall(r"mayfly_\w+", ALERTS.read_text()))
    assert used <= set(re.findall(r"# TYPE (\w+)", metrics))


# Each alert's series, with a value for each minute: first while all is well, and then not.
SYMPTOMS = {
    "MayflyDown": ('up{job="mayfly"}', "1x30 0x30"),
    "MayflyCannotStartSandboxes": ("mayfly_pool_failing", "0x30 1x30"),
    "MayflyFailsRuns": ('mayfly_errors_total{code="engine_timeout"}', "1x18 2x11 3+1x30"),
    "MayflyOverloaded": ('mayfly_errors_total{code="queue_full"}', "1x30 2+1x30"),
    "MayflyReloadFailed": ("mayfly_last_reload_failed", "0x30 1x30"),
    "MayflyCertificateExpires": ("mayfly_certificate_expiry_timestamp_seconds", "9e6x30 1e6x30"),
    "MayflyKeyExpires": ('mayfly_key_expiry_timestamp_seconds{key="web"}', "9e6x30 5e5x30"),
}


def test_each_alert_fires_for_its_symptom_alone(tmp_path, promtool):
    def firing(minutes, selector, count):
        samples = [{"labels": "{}", "value": count}]
        expression = f'count(ALERTS{{alertstate="firing"{selector}}}) or vector(0)'
        return {"expr": expression, "eval_time": f"{minutes}m", "exp_samples": samples}

    rules = yaml.safe_load(ALERTS.read_text())["groups"][0]["rules"]
    assert [rule["alert"] for rule in rules] == list(SYMPTOMS)
    tests = [
        {
            "interval": "1m",
            "input_series": [{"series": series, "values": values}],
            "promql_expr_test": [
                firing(29, "", 0),
                firing(55, "", 1),
                firing(55, f',alertname="{alert}"', 1),
            ],
        }
        for alert, (series, values) in SYMPTOMS.items()
    ]
    (tmp_path / "test.yaml").write_text(json.dumps({"rule_files": [str(ALERTS)], "tests": tests}))
    subprocess.run([promtool, "test", "rules", tmp_path / "test.yaml"], check=True)


def test_the_guide_has_every_alert_and_every_error_code_of_the_server():
    guide = (ROOT / "docs/operations.md").read_text()
    pages = "".join((ROOT / "docs" / name).read_text() for name in ("server.md", "requests.md"))
    tables = "".join(re.findall(r"(?s)#+ Errors\n.*?(?=\n#|\Z)", pages))
    cells = re.findall(r"(?m)^\| (?:\d+ \| )?(`.*?)\|", tables)
    codes = set(re.findall(r"`([a-z_]+)`", "".join(cells)))
    codes -= {"code", "message", "fix", "retryable"}  # An error's fields have a table there too.
    assert len(codes) > 30
    assert [name for name in [*SYMPTOMS, *codes] if f"`{name}`" not in guide] == []
