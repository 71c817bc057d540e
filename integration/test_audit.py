"""What the audit log holds after real runs. tests/audit_test.cpp has the file's own faults."""

import hashlib
import json
import os
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from harness import MAYFLY, audit_events, wait_until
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
    killed, crash, _, result = records(runc)
    assert (crash["event"], crash["runs"]) == ("crash", [killed["id"]])
    assert (killed["code"], result["piped_stdin"]) == ("print(1); input()", digest(b"piped\n"))
    wait_until(lambda: not engine.containers())


def test_a_start_after_a_crash_names_what_was_open_and_no_other_start_does(runc, engine):
    log = runc.folder / "audit.log"
    with Server(runc, "--pool=0", "--audit=audit.log") as server:
        server.run("pass")
        server.session().call("DELETE")
        session = server.session()
        assert runc.cli("--audit=audit.log", "-c", "pass").returncode == 0
        assert audit_events(log, "crash") == []
        server.process.kill()
    wait_until(lambda: not engine.containers())
    for _ in range(2):
        with Server(runc, "--pool=0", "--audit=audit.log"):
            (crash,) = audit_events(log, "crash")
    assert (crash["runs"], crash["sessions"]) == ([], [session.id])
    assert records(runc)[-1] == crash


@pytest.mark.parametrize(
    "mount",
    [
        "mount -t tmpfs -o size=1m none disk",
        # When it is full, ext4 still counts free blocks that not even root may use.
        "mkfs.ext4 -q -b 4096 -m 0 -O ^has_journal image 4m >&2 && mount -o loop image disk",
    ],
    ids=["tmpfs", "ext4"],
)
def test_a_server_with_a_full_disk_is_not_ready_and_starts_no_run(runc, mount):
    (runc.folder / "disk").mkdir()
    runc.program[:0] = ["unshare", "--mount", "sh", "-c", f'{mount} && exec "$@"', "sh"]
    with Server(runc, "--pool=0", "--audit=disk/log") as server:
        disk = Path(f"/proc/{server.process.pid}/cwd/disk")
        server.run("pass")
        # Block by block, since one large write that fails can leave some free.
        with open(disk / "filler", "wb", buffering=0) as filler, pytest.raises(OSError):
            for _ in range(1024):
                filler.write(bytes(4096))
        assert os.statvfs(disk).f_bavail == 0
        assert server.call("GET", "/readyz").status == 503
        # Its first line would still fit into the log's last block.
        assert server.post({"code": "print('x' * 9999)"}).body["code"] == "audit_failed"
        assert len(audit_events(disk / "log", "start")) == 1

        # With room for a short line alone, one result is lost, and then nothing runs.
        os.truncate(disk / "filler", (disk / "filler").stat().st_size - 8192)
        for _ in range(3):
            assert server.post({"code": "print('x' * 60000)"}).body["code"] == "audit_failed"
        assert len(audit_events(disk / "log", "start")) == 2
        assert server.call("GET", "/readyz").status == 503

        (disk / "filler").unlink()
        assert server.call("GET", "/readyz").status == 200
        assert server.run("print(1)")["stdout"] == "1\n"
        assert audit_events(disk / "log", "resumed")[0]["lost_lines"] >= 1


def test_verify_reads_every_input_even_a_pipe(runc):
    for name in "audit.log.1", "audit.log.2":
        runc.cli("--audit=audit.log", "-c", "pass")
        (runc.folder / "audit.log").rename(runc.folder / name)

    def verify(inputs):
        return subprocess.run(["bash", "-c", f"{MAYFLY} audit verify {inputs}"],
                              cwd=runc.folder, capture_output=True, text=True)

    assert verify("<(cat audit.log.1) audit.log.2").stdout.startswith("intact: lines 1 to 5")
    changed = verify("<(sed s/pass/evil/ audit.log.1) audit.log.2")
    assert changed.returncode == 1 and "was changed" in changed.stdout


def test_control_characters_of_unicode_are_escaped_in_the_log_and_in_messages(runc):
    name = "a\u009b\u202e\u2028\u0085\u2066é"
    request = json.dumps({"code": "", "end_user": name, "files": [{"path": name, "content": ""}]})
    runc.cli("--audit=audit.log", "--request", "-", input=request.encode())
    text = (runc.folder / "audit.log").read_text()
    assert len(text.splitlines()) == 2 and records(runc)[0]["end_user"] == name
    for done in runc.cli(name), runc.call("lint", name), runc.call("audit", "verify", name):
        assert done.returncode != 0
        text += (done.stdout + done.stderr).decode()
    assert {character for character in text if not character.isascii()} == {"é"}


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
        command = ["run", "--policy=test.yaml", "--audit=audit.log", "-c", "pass"]
        calls = [
            (callers.submit(server.run, "pass"), callers.submit(runc.call, *command))
            for _ in range(6)
        ]
    for served, called in calls:
        assert (served.result()["status"], called.result().returncode) == ("ok", 0)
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
