"""Who may run, under which policy, and how often."""

import contextlib
import json
import os
import shutil
import subprocess

import pytest

from harness import MAYFLY
from serving import Server

JOB = {"code": "pass"}


def add_key(runc, name, *policies):
    done = runc.call("keys", "add", name, "--keys=keys.json", *(f"--policy={p}" for p in policies))
    (key,) = done.stdout.decode().splitlines()
    return key


def test_keys_come_and_go_without_a_restart(runc):
    keys = runc.folder / "keys.json"
    keys.touch(0o600)
    with Server(runc, "--pool=0", "--keys", keys) as server:
        assert [server.post(JOB, key=key).status for key in (None, "guess")] == [401, 401]
        assert [server.call("GET", path).status for path in ("/metrics", "/x", "/healthz")] == [
            401,
            401,
            200,
        ]
        key = add_key(runc, "app")
        assert server.post(JOB, key=key, Host="mayfly.example").status == 200
        assert key not in keys.read_text() and keys.stat().st_mode & 0o777 == 0o600
        assert runc.call("keys", "list", "--keys", keys).stdout.startswith(b"app\t")
        good = keys.read_text()
        keys.write_text("{")
        assert server.post(JOB, key=key).status == 503
        keys.write_text(good)
        assert runc.call("keys", "revoke", "app", "--keys", keys).returncode == 0
        assert server.post(JOB, key=key).status == 401
    assert key not in server.log.read_text()


def test_a_key_has_only_its_policies(runc):
    plain, special = add_key(runc, "plain"), add_key(runc, "special", "other")
    other = runc.policy("env: {WHICH: other}", "other")
    with Server(runc, "--pool=0", "--keys=keys.json", "--policy", other) as server:
        asking = {"code": "import os; print(os.environ['WHICH'])", "policy": "other"}
        assert server.post(asking, key=special).body["stdout"] == "other\n"
        assert server.post(asking, key=plain).status == 403
        assert server.post(JOB, key=special).status == 403


@pytest.mark.parametrize(
    "flag, words",
    [
        ("--listen=0.0.0.0:0", "loopback only"),
        ("--keys=absent", "absent"),
        ("--rate=5", "60/min"),
        ("--pool=-1", "--pool"),
        ("--audit=/dev/full", "regular file"),
    ],
)
def test_a_bad_setting_stops_the_start(runc, flag, words):
    done = runc.call("serve", flag)
    assert done.returncode == 125 and words in done.stderr.decode()


def test_a_web_page_cannot_drive_a_server_without_keys(runc):
    with Server(runc, "--pool=0") as server:
        for host in ("evil.example", "localhost.evil.example", "127.0.0.1.evil.example:80"):
            assert server.post(JOB, Host=host).status == 403
        for origin in ("http://evil.example", "null", "http://127.0.0.1:1"):
            assert server.post(JOB, Origin=origin).status == 403
        assert server.post(JOB, Content_Type="text/plain; application/json").status == 415
        assert (
            server.post(JOB, Origin=f"http://127.0.0.1:{server.port}", key="ignored").status == 200
        )


def test_rates_count_per_end_user_under_a_ceiling_per_key(runc):
    first, second = add_key(runc, "first"), add_key(runc, "second")
    with Server(runc, "--keys=keys.json", "--rate=1/h", "--key-rate=3/h") as server:
        assert (
            server.post({"code": "", "timeout_ms": 10**6, "end_user": "a"}, key=first).status
            == 400
        )
        replies = [server.post({**JOB, "end_user": user}, key=first) for user in "aabcd"]
        assert [reply.status for reply in replies] == [200, 429, 200, 200, 429]
        assert 3500 < int(replies[1].headers["Retry-After"]) <= 3600
        assert server.post({**JOB, "end_user": "a"}, key=second).status == 200


def test_idle_connections_shut_nobody_out(runc):
    limit = 1 + 768
    with Server(runc, "--pool=0", "--queue=0", "--max-running=1") as server:
        with contextlib.ExitStack() as idle:
            for _ in range(limit + 10):
                connection = idle.enter_context(contextlib.closing(server.open("GET", "/healthz")))
                assert connection.getresponse().read()
            assert server.run("print(1)")["stdout"] == "1\n"


def test_a_key_file_keeps_its_readers_or_is_not_changed(runc, open_folder):
    folder = open_folder / "shared keys"
    folder.mkdir()
    folder.chmod(0o777)
    keys = folder / "keys.json"
    add = [shutil.copy(MAYFLY, folder), "keys", "add", "--keys", keys]
    subprocess.run([*add, "first"], check=True)
    keys.chmod(0o664)
    os.chown(keys, 54321, 54322)
    subprocess.run([*add, "second"], check=True)
    assert keys.stat().st_mode & 0o777 == 0o664
    before = keys.read_text()
    done = subprocess.run([*add, "third"], user=54323, group=54322, capture_output=True, text=True)
    assert done.returncode != 0 and "its owner" in done.stderr and keys.read_text() == before


def test_a_key_takes_policies_with_commas_and_fails_if_it_cannot_be_shown(runc):
    keys = runc.folder / "keys.json"
    with open("/dev/full", "w") as full:
        command = [MAYFLY, "keys", "add", "web", "--keys", keys, "--policy=strict,pypi"]
        done = subprocess.run(command, stdout=full, stderr=subprocess.PIPE, text=True)
    assert done.returncode != 0 and "No space left" in done.stderr
    assert json.loads(keys.read_text())["keys"][0]["policies"] == ["strict", "pypi"]
