"""The same calls go to a real engine and to the Docker socket, and must get the same answers.

INTENDED_DIFFERENCES is the one list of what may differ. The random sequences stay clear of those.
"""

import base64
import json
import os
import random
import time
from collections import namedtuple
from concurrent.futures import ThreadPoolExecutor

import pytest

from docker_socket import IMAGE, DockerApi, pack, socket_server, split_frames, unpack
from harness import FULL, wait_until

SEEDS = range(100 if FULL else 4)
CALLS_PER_SEED = 50
# It marks the tests' containers. The real engine also has the socket's sandboxes.
LABELS = {"differential": "yes"}


@pytest.fixture(scope="module")
def bound_folder(tmp_path_factory):
    return tmp_path_factory.mktemp("bound")


@pytest.fixture(scope="module")
def server(engine, bound_folder):
    policy = f"limits: {{timeout: 300s}}\ndocker: {{folders: ['{bound_folder}']}}"
    with socket_server(engine, "runc", "--pool=1", policy=policy) as started:
        yield started


@pytest.fixture
def on_both(engine, server):
    """Calls a function with each of the two, and returns Docker's result and then mayfly's."""
    both = [DockerApi(engine.socket, engine.env), server]
    with ThreadPoolExecutor(2) as threads:
        yield lambda function: list(threads.map(function, both))
    for api in both:
        for row in api.containers():
            if LABELS.items() <= row["Labels"].items():
                api.call("DELETE", f"/containers/{row['Id']}?force=1")


def start(api, script, **body):
    return api.start("sh", "-c", script, Labels=LABELS, **body)


def logs(api, container):
    return b"".join(split_frames(api.call("GET", f"{container}/logs?stdout=1&stderr=1").body))


def run(api, script, **body):
    container = start(api, script, **body)
    api.call("POST", f"{container}/wait")
    return logs(api, container).decode().strip()


def exit_code_after_stop(api, folder):
    container = start(api, "echo up; exec sleep 300")
    wait_until(lambda: logs(api, container))
    api.call("POST", f"{container}/stop?t=1")
    return api.call("POST", f"{container}/wait").body["StatusCode"]


def log_after_two_starts(api, folder):
    container = start(api, "echo ran")
    for call in ("wait", "start", "wait"):
        api.call("POST", f"{container}/{call}")
    return logs(api, container)


def pids_are_real(api, folder):
    script = "echo up >>/tmp/up; sleep 300; exit"

    def runs_the_script(pid):
        path = f"/proc/{pid}/cmdline"
        return os.path.exists(path) and open(path).read() == f"sh\0-c\0{script}\0"

    container = start(api, script)
    path = api.create_exec(container, "sh", "-c", script)
    api.call("POST", f"{path}/start", {"Detach": True})
    # Docker can answer before a process has become its command.
    wait_until(lambda: api.execute(container, "cat", "/tmp/up")[1] == b"up\nup\n")
    container_pid = api.call("GET", f"{container}/json").body["State"]["Pid"]
    exec_pid = api.call("GET", f"{path}/json").body["Pid"]
    return runs_the_script(container_pid), runs_the_script(exec_pid)


def write_to_read_only_bind(api, folder):
    script = "touch /bound/new 2>/dev/null && echo written || echo refused"
    return run(api, script, HostConfig={"Binds": [f"{folder}:/bound:ro"]}), os.listdir(folder)


def output_of(script):
    return lambda api, folder: run(api, script)


# `observe` gets one of the two and a host folder. The other fields are what it must return.
Difference = namedtuple("Difference", "observe docker mayfly")
INTENDED_DIFFERENCES = {
    "the main process is not PID 1": Difference(
        output_of("[ $$ = 1 ] && echo first || echo later"), "first", "later"
    ),
    "so SIGTERM ends it at once if it has no handler": Difference(exit_code_after_stop, 137, 143),
    "the user is not root": Difference(output_of("id -u"), "0", "65534"),
    "the root is read-only": Difference(
        output_of("touch /var/tmp/new 2>/dev/null && echo written || echo refused"),
        "written",
        "refused",
    ),
    "the variables are the policy's": Difference(
        output_of("echo $HOME $LANG $PYTHONUNBUFFERED"), "/root", "/home/user C.UTF-8 1"
    ),
    "a restarted container starts with an empty log": Difference(
        log_after_two_starts, b"ran\nran\n", b"ran\n"
    ),
    "State.Pid and an exec's Pid are not real": Difference(
        pids_are_real, (True, True), (False, False)
    ),
    "a read-only bind is a copy that is never written back": Difference(
        write_to_read_only_bind, ("refused", []), ("written", [])
    ),
}


@pytest.mark.parametrize("name", INTENDED_DIFFERENCES)
def test_an_intended_difference_is_as_listed(on_both, bound_folder, name):
    observe, docker, mayfly = INTENDED_DIFFERENCES[name]
    assert on_both(lambda api: observe(api, bound_folder)) == [docker, mayfly]


# It runs until SIGTERM, and says when it is ready for signals and when it has had SIGUSR1.
SERVICE = """
trap 'echo term; exit 7' TERM
trap 'echo usr1' USR1
sleep 300 &
echo up
while :; do wait; done
"""
SHORT_COMMANDS = [
    ["true"],
    ["sh", "-c", "echo out; echo err >&2; exit 3"],
    ["sh", "-c", 'printf "%s|" "$WORD" "$PWD" "$0"', "a b"],
    ["sh", "-c", "seq 3000; exit 255"],
    ["sh", "-c", "mkdir -p /tmp/data && echo more >>/tmp/data/made && ls /tmp/data"],
    ["python", "-c", "import sys; print('é', sys.argv); sys.exit('failed')", "x"],
    ["python", "-c", "import os; print(os.isatty(0), os.isatty(1), os.isatty(2))"],
]
UNSTARTABLE_COMMANDS = [["no-such-program"], ["/etc/passwd"]]
READER = ["sh", "-c", "tr a-z A-Z; exit 9"]
PATHS = ["/tmp/data", "/tmp/data/made", "/tmp/data/sent", "/tmp/absent", "/etc/debian_version"]


class Sequence:
    """Makes a seed's calls on one container name. It lets each call take effect before the next.

    Each call returns what is compared. Ids, times and the wording of errors are left out of that.
    """

    def __init__(self, api, seed):
        self.api, self.random = api, random.Random(seed)
        self.name = f"sequence-{seed}"
        self.path = f"/containers/{self.name}"
        self.body = {}
        self.started_at = 0

    def play(self):
        transcript = []
        for _ in range(CALLS_PER_SEED):
            call = self.random.choice(self.likely_calls())
            transcript.append((call.__name__, call(), self.state()))
        return transcript

    def likely_calls(self):
        """Any call can come in any state, but those that move things on are more likely."""
        every = [self.create, self.start, self.start_attached, self.inspect, self.list, self.logs,
                 self.wait, self.execute, self.kill, self.stop, self.remove, self.put, self.get]
        return every + {
            "absent": [self.create] * 30,
            "created": [self.start, self.start_attached] * 4,
            "running": [self.execute] * 6,
            "exited": [self.logs, self.get, self.remove] * 2,
        }[self.status()]

    def call(self, method, path="", body=None, **headers):
        reply = self.api.call(method, self.path + path, body, **headers)
        assert reply.status < 400 or method == "HEAD" or reply.body["message"]
        return reply

    def state(self):
        reply = self.call("GET", "/json")
        if reply.status == 404:
            return {"Status": "absent"}
        names = ["Status", "Running", "Paused", "Restarting", "Dead", "OOMKilled", "ExitCode"]
        return {name: reply.body["State"][name] for name in names}

    def status(self):
        return self.state()["Status"]

    def is_service(self):
        return SERVICE in self.body["Cmd"]

    def removes_itself(self):
        return self.body["HostConfig"]["AutoRemove"]

    def await_end(self):
        ends = ["absent"] if self.removes_itself() else ["created", "exited"]
        wait_until(lambda: self.status() in ends, 60)

    def read_log(self, streams="stdout=1&stderr=1"):
        """Reads only what the latest start has printed."""
        reply = self.call("GET", f"/logs?{streams}&since={self.started_at:.9f}")
        if reply.status != 200:
            return reply.status
        return (reply.body, b"") if self.body["Tty"] else split_frames(reply.body)

    def settings(self, command):
        return {
            "Cmd": command,
            "Tty": command != READER and self.random.random() < 0.3,
            "Env": self.random.choice([None, ["WORD=one two"], ["WORD=a=b", "WORD=c"]]),
            "WorkingDir": self.random.choice(["", "", "/usr", "/tmp"]),
        }

    def create(self):
        commands = [*SHORT_COMMANDS, *UNSTARTABLE_COMMANDS, READER, *[["sh", "-c", SERVICE]] * 8]
        body = self.settings(self.random.choice(commands))
        body.update(Image=IMAGE, Labels=LABELS)
        body["HostConfig"] = {"AutoRemove": self.random.random() < 0.2}
        body["OpenStdin"] = body["StdinOnce"] = body["Cmd"] == READER
        reply = self.api.call("POST", f"/containers/create?name={self.name}", body)
        if reply.status == 201:
            self.body = body
        return body, reply.status

    def start(self):
        if self.status() in ("created", "exited") and self.body["Cmd"] == READER:
            return self.start_attached()
        return self.start_and_settle()

    def start_and_settle(self, send_input=lambda: None):
        if self.status() != "running":
            self.started_at = time.time()
        status = self.call("POST", "/start").status
        send_input()
        if status == 204 and self.is_service():
            wait_until(lambda: b"up" in self.read_log()[0], 60)
        elif status not in (304, 404):
            self.await_end()
        return status

    def start_attached(self):
        if self.status() in ("absent", "running") or self.is_service():
            return self.start_and_settle()
        if self.body["Cmd"] in UNSTARTABLE_COMMANDS:
            return self.start_and_settle()
        has_input = self.body["Cmd"] == READER
        stream = self.api.hijack(f"{self.path}/attach?stream=1&stdout=1&stderr=1&stdin={has_input}")
        output = []
        status = self.start_and_settle(
            lambda: output.append(stream.finish(b"typed\n" if has_input else None))
        )
        return stream.status, status, output[0] if self.body["Tty"] else split_frames(output[0])

    def inspect(self):
        reply = self.call("GET", "/json")
        if reply.status != 200:
            return reply.status
        details, config = reply.body, reply.body["Config"]
        return (
            [details[name] for name in ("Name", "Path", "Args", "Image", "RestartCount")],
            [config[name] for name in ("Image", "Cmd", "Tty", "OpenStdin", "StdinOnce", "Labels")],
            [details["HostConfig"]["AutoRemove"], details["HostConfig"]["LogConfig"]["Type"]],
            [details["State"][name].startswith("0001-") for name in ("StartedAt", "FinishedAt")],
        )

    def list(self):
        rows = self.api.call("GET", f"/containers/json?all={self.random.choice([0, 1])}").body
        names = ["Names", "Image", "ImageID", "State", "Labels"]
        return [[row[name] for name in names] for row in rows if row["Names"] == [f"/{self.name}"]]

    def logs(self):
        choices = ["stdout=1&stderr=1", "stdout=1", "stderr=true", "stdout=1&tail=0", "stdout=0"]
        streams = self.random.choice(choices)
        if self.status() == "exited":
            streams += self.random.choice(["", "&follow=1"])
        return streams, self.read_log(streams)

    def wait(self):
        if self.status() == "running":
            return None
        reply = self.call("POST", "/wait")
        return reply.status, reply.body.get("StatusCode")

    def execute(self):
        command = self.random.choice([*SHORT_COMMANDS, *UNSTARTABLE_COMMANDS, READER])
        body = self.settings(command)
        body.update(AttachStdin=command == READER, AttachStdout=True)
        body["AttachStderr"] = self.random.random() < 0.8
        reply = self.call("POST", "/exec", body)
        if reply.status != 201:
            return body, reply.status
        path = f"/exec/{reply.body['Id']}"
        before = self.api.call("GET", f"{path}/json").body
        stream = self.api.hijack(f"{path}/start", {"Tty": body["Tty"]})
        output = stream.finish(b"typed\n" if command == READER else None)
        if command in UNSTARTABLE_COMMANDS:
            output = [b"executable file not found" in output, b"permission denied" in output]
        elif not body["Tty"]:
            output = split_frames(output)
        wait_until(lambda: not self.api.call("GET", f"{path}/json").body["Running"])
        exit_code = self.api.call("GET", f"{path}/json").body["ExitCode"]
        return body, before["Running"], before["ExitCode"], stream.status, output, exit_code

    def kill(self):
        signal = self.random.choice(["", "KILL", "SIGTERM", "15", "usr1", "usr1", "nonsense"])
        is_handled = signal == "usr1" and self.status() == "running"
        handled = self.read_log()[0].count(b"usr1") if is_handled else 0
        status = self.call("POST", f"/kill?signal={signal}").status
        if is_handled:
            wait_until(lambda: self.read_log()[0].count(b"usr1") > handled)
        elif status == 204:
            self.await_end()
        return signal, status

    def stop(self):
        status = self.call("POST", "/stop").status
        if status == 204:
            self.await_end()
        return status

    def remove(self):
        force = self.random.choice(["", "force=1", "force=False"])
        status = self.call("DELETE", f"?{force}").status
        if status == 204:
            wait_until(lambda: self.status() == "absent")
        return force, status

    def put(self):
        folder = self.random.choice(["/tmp", "/tmp", "/tmp", "/tmp/absent"])
        archive = pack({"data": None, "data/sent": self.random.randbytes(20)})
        reply = self.call(
            "PUT", f"/archive?path={folder}", archive, Content_Type="application/x-tar"
        )
        return folder, reply.status

    def get(self):
        method, path = self.random.choice(["GET", "GET", "HEAD"]), self.random.choice(PATHS)
        reply = self.call(method, f"/archive?path={path}")
        if reply.status != 200:
            return method, path, reply.status
        stat = json.loads(base64.b64decode(reply.headers["X-Docker-Container-Path-Stat"]))
        # A folder's size depends on its filesystem.
        size = None if path == "/tmp/data" else stat["size"]
        files = unpack(reply.body) if method == "GET" else None
        return method, path, stat["name"], stat["mode"], size, files


@pytest.mark.parametrize("seed", SEEDS)
def test_a_random_sequence_gets_the_same_answers(on_both, seed):
    docker, mayfly = on_both(lambda api: Sequence(api, seed).play())
    for number, (expected, answer) in enumerate(zip(docker, mayfly)):
        earlier = "\n".join(str(call)[:300] for call in docker[:number])
        assert answer == expected, f"after these calls:\n{earlier}"
