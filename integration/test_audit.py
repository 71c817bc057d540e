"""What the audit log holds after real runs. tests/audit_test.cpp has the file's own faults."""

import hashlib
import json
import subprocess
from concurrent.futures import ThreadPoolExecutor

from harness import MAYFLY, wait_until
from serving import Server
from test_access import add_key


def records(runc):
    assert runc.call("audit", "verify", "audit.log").returncode == 0
    return [json.loads(line) for line in (runc.folder / "audit.log").read_text().splitlines()]


def digest(data):
    return {"size": len(data), "sha256": hashlib.sha256(data).hexdigest()}


def test_a_served_run_and_the_refusals_are_logged(runc, engine):
    key = add_key(runc, "app")
    request = {
        "code": "print('y' * 70000)",
        "end_user": "ann\n{}",
        "stdin": "private-stdin",
        "env": {"TOKEN": "private-value"},
        "files": [{"path": "a", "content": "private-file"}],
    }
    with Server(runc, "--keys=keys.json", "--audit=audit.log", "--rate=1/h") as server:
        assert [
            server.post(request, key=k).status for k in (key, key, "private-a", "private-b")
        ] == [200, 429, 401, 401]
    start, result, refused, strangers = records(runc)
    assert (start["code"], start["caller"], start["end_user"]) == (
        request["code"],
        "app",
        "ann\n{}",
    )
    assert start["policy_hash"].startswith("sha256:") and start["id"] == result["id"]
    assert (start["env"], start["stdin"]) == (["TOKEN"], digest(b"private-stdin"))
    assert start["files"] == [{"path": "a", **digest(b"private-file")}]
    assert result["stdout"] == {"text": "y" * 65536, **digest(b"y" * 70000 + b"\n")}
    assert result["image_id"] == engine.docker("image", "inspect", "-f{{.Id}}", "mayfly/python")
    assert (result["runtime"], result["status"]) == ("runc", "ok")
    assert (refused["caller"], refused["error"]["code"]) == ("app", "rate_limited")
    assert strangers["counts"] == {"unauthorized": 2}
    log = runc.folder / "audit.log"
    assert "private" not in log.read_text() and key not in log.read_text()
    assert log.stat().st_mode & 0o777 == 0o600


def test_the_code_is_there_before_it_ends_and_kill_9_breaks_nothing(runc, engine):
    with subprocess.Popen(
        [MAYFLY, "run", "--policy", runc.policy(), "--audit=audit.log", "-c", "print(1); input()"],
        env=runc.env,
        cwd=runc.folder,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
    ) as process:
        process.stdout.readline()
        process.kill()
    runc.cli("--audit=audit.log", "-c", "input()", input=b"piped\n")
    killed, _, result = records(runc)
    assert (killed["code"], result["piped_stdin"]) == ("print(1); input()", digest(b"piped\n"))
    wait_until(lambda: not engine.containers())


def test_with_a_full_disk_nothing_runs_and_the_log_stays_whole(runc):
    runc.policy()
    script = f"""mkdir disk && mount -t tmpfs -o size=16k none disk || exit
        {MAYFLY} run --policy test.yaml --audit disk/log -c 'print("first")'
        {MAYFLY} run --policy test.yaml --audit disk/log -c 'print("second") #{"x" * 20000}'
        echo $?; {MAYFLY} audit verify disk/log"""
    done = subprocess.run(
        ["unshare", "--mount", "bash", "-c", script],
        env=runc.env,
        cwd=runc.folder,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
    )
    assert done.stdout.startswith("first\n125\nintact: lines 1 to 2") and "No space" in done.stderr


def test_a_server_and_the_cli_share_one_log(runc):
    with Server(runc, "--audit=audit.log") as server, ThreadPoolExecutor(8) as callers:
        for _ in range(6):
            callers.submit(server.run, "pass")
            callers.submit(
                runc.call, "run", "--policy=test.yaml", "--audit=audit.log", "-c", "pass"
            )
    assert [record["seq"] for record in records(runc)] == list(range(1, 25))
    log = runc.folder / "audit.log"
    log.write_text(log.read_text().replace('"pass"', '"evil"', 1))
    done = runc.call("audit", "verify", "audit.log")
    assert done.returncode == 1 and done.stdout.startswith(b"audit.log:1: ")


def test_no_refusal_logs_a_secret_and_no_forged_end_passes_as_torn(runc):
    key, log = runc.key("a"), runc.folder / "audit.log"
    with Server(runc, "--pool=0", "--keys=keys.json", "--audit=audit.log") as server:
        assert server.call("GET", f"/v1/runs/{key}", key=key).status == 404
        assert server.post({"code": "1", "env": {"PIN": 123456789}}, key=key).status == 400
    text = log.read_text()
    assert text.count("refused_code") == 2 and key[:20] not in text and "123456789" not in text
    for changed, code in (text.replace("\n", "\r"), 0), (text + '{"version":1,"event":"a"}', 1):
        log.write_text(changed)
        done = runc.call("audit", "verify", log)
        assert done.returncode == code and (b"lines 1 to 2" in done.stdout) == (code == 0)
