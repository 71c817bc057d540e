"""The Docker socket, with the unmodified docker command: Debian's, and a current one."""

import json
import os
import pty
import signal
import subprocess
import termios
from pathlib import Path

import pytest

from docker_socket import IMAGE, socket_server
from harness import PROGRAMS, need

COMMANDS = {
    "debian": Path(PROGRAMS, "usr/bin/docker"),
    # scripts/test installs this one from conda-forge.
    "current": Path(os.environ.get("MAYFLY_CACHE", ""), "docker-cli/bin/docker"),
}
# It says when it is ready for a signal.
POLITE = "trap 'echo bye; exit 5' TERM INT; echo up; sleep 300 & wait"


class Docker:
    def __init__(self, program, server, folder):
        self.program = program
        self.env = {**server.env, "DOCKER_CONFIG": str(folder / "config")}

    def __call__(self, *arguments, input=b""):
        """Returns the exit code, stdout and stderr."""
        done = subprocess.run(
            [self.program, *arguments], env=self.env, input=input, capture_output=True, timeout=120
        )
        return done.returncode, done.stdout, done.stderr

    def output(self, *arguments, input=b""):
        exit_code, stdout, stderr = self(*arguments, input=input)
        assert (exit_code, stderr) == (0, b"")
        return stdout.decode().strip()

    def spawn(self, *arguments, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE):
        return subprocess.Popen(
            [self.program, *arguments], env=self.env, stdin=stdin, stdout=stdout
        )

    def state(self, container):
        return self.output("inspect", "-f", "{{.State.Status}} {{.State.ExitCode}}", container)


@pytest.fixture(scope="module")
def server(engine):
    with socket_server(engine, "runc", "--pool=1", policy="limits: {timeout: 60s}") as started:
        yield started


@pytest.fixture(params=COMMANDS)
def docker(request, server, tmp_path):
    program = COMMANDS[request.param]
    need(program.exists(), "conda-forge's docker-cli, which scripts/test installs")
    with server.tidy_client():
        yield Docker(program, server, tmp_path)


@pytest.fixture
def session(docker):
    return docker.output("run", "-d", IMAGE, "sleep", "300")


def test_version_and_info_can_be_shown(docker):
    assert "Server" in docker.output("version")
    assert docker.output("info", "-f", "{{.OSType}} {{.Containers}}") == "linux 0"
    assert f"{IMAGE}:latest" in docker.output("images", "--format", "{{.Repository}}:{{.Tag}}")


def test_run_gives_both_streams_and_the_exit_code(docker):
    script = "echo $WORD; echo wrong >&2; exit 3"
    result = docker("run", "--rm", "-e", "WORD=hi", IMAGE, "sh", "-c", script)
    assert result == (3, b"hi\n", b"wrong\n")
    assert docker.output("ps", "-aq") == ""


def test_run_passes_stdin_on_only_with_i(docker):
    data = bytes(range(256)) * 2048
    assert docker("run", "--rm", "-i", IMAGE, "cat", input=data) == (0, data, b"")
    assert docker("run", "--rm", IMAGE, "cat", input=b"unread") == (0, b"", b"")


def test_run_with_t_has_a_terminal(docker):
    script = "test -t 0 && test -t 1 && echo $TERM; echo wrong >&2"
    result = docker("run", "--rm", "-t", IMAGE, "sh", "-c", script)
    assert result == (0, b"xterm\r\nwrong\r\n", b"")


def test_an_interactive_shell_has_the_terminals_size_and_ctrl_c(docker):
    def read_until(text):
        seen = b""
        while text not in seen:
            seen += os.read(keyboard, 4096)

    keyboard, terminal = pty.openpty()
    termios.tcsetwinsize(terminal, (31, 97))
    with docker.spawn("run", "--rm", "-it", IMAGE, "sh", stdin=terminal, stdout=terminal) as shell:
        os.close(terminal)
        os.write(keyboard, b"until stty size | grep 31; do sleep 0.05; done\n")
        read_until(b"31 97")
        os.write(keyboard, b"sh -c 'echo $((6 * 7)); exec sleep 300'\n")
        read_until(b"42")
        os.write(keyboard, b"\x03")
        read_until(b"^C")
        os.write(keyboard, b"exit $?\n")
        assert shell.wait(30) == 128 + signal.SIGINT
    os.close(keyboard)


@pytest.mark.parametrize(
    "arguments, exit_code, words",
    [
        (["--privileged", IMAGE, "true"], 125, b"Leave out --privileged"),
        ([IMAGE, "/etc/passwd"], 126, b"permission denied"),
        ([IMAGE, "no-such-program"], 127, b"executable file not found"),
    ],
    ids=["refused", "denied", "missing"],
)
def test_a_run_that_cannot_start_has_dockers_exit_code(docker, arguments, exit_code, words):
    result = docker("run", "--rm", *arguments)
    assert result[:2] == (exit_code, b"") and words in result[2]
    assert docker.output("ps", "-aq") == ""


def test_a_lowered_setting_is_shown_as_a_warning(docker):
    exit_code, stdout, stderr = docker("run", "--rm", "--user=root", IMAGE, "id", "-u")
    assert (exit_code, stdout) == (0, b"65534\n")
    assert stderr.startswith(b"WARNING: User") and stderr.count(b"\n") == 1


def test_a_signal_to_the_command_reaches_the_container(docker):
    with docker.spawn("run", "--rm", IMAGE, "sh", "-c", POLITE) as run:
        assert run.stdout.readline() == b"up\n"
        run.send_signal(signal.SIGINT)
        assert (run.stdout.read(), run.wait(30)) == (b"bye\n", 5)


def test_a_detached_container_is_followed_listed_stopped_and_removed(docker):
    container = docker.output("run", "-d", "--name=job", IMAGE, "sh", "-c", POLITE)
    with docker.spawn("logs", "-f", "job") as logs:
        assert logs.stdout.readline() == b"up\n"
        row = docker.output("ps").splitlines()[1].split()
        assert (row[0], row[1], row[-1]) == (container[:12], IMAGE, "job") and "Up" in row
        assert docker.state("job") == "running 0"
        exit_code, _, stderr = docker("rm", "job")
        assert exit_code == 1 and b"running" in stderr
        assert docker.output("stop", "job") == "job"
        assert (logs.stdout.read(), logs.wait(30)) == (b"bye\n", 0)
    assert docker.output("ps", "-q") == ""
    assert "Exited (5)" in docker.output("ps", "-a")
    assert (docker.output("wait", "job"), docker.output("logs", "--tail=1", "job")) == ("5", "bye")
    (details,) = json.loads(docker.output("inspect", "job"))
    assert (details["Id"], details["Path"], details["Args"]) == (container, "sh", ["-c", POLITE])
    assert docker.output("rm", "job") == "job"
    exit_code, _, stderr = docker("inspect", "job")
    assert exit_code == 1 and b"no such object" in stderr.lower()


def test_kill_ends_a_run_with_137(docker):
    with docker.spawn("run", "--name=job", IMAGE, "sh", "-c", POLITE) as run:
        assert run.stdout.readline() == b"up\n"
        assert docker.output("kill", "job") == "job"
        assert docker.state("job") == "exited 137"
        assert (run.stdout.read(), run.wait(30)) == (b"", 137)
    exit_code, _, stderr = docker("kill", "job")
    assert exit_code == 1 and b"is not running" in stderr


def test_stop_kills_what_ignores_the_signal(docker):
    script = "trap '' TERM; echo up; sleep 300"
    with docker.spawn("run", "--name=job", IMAGE, "sh", "-c", script) as run:
        assert run.stdout.readline() == b"up\n"
        assert docker.output("stop", "-t", "1", "job") == "job"
        assert docker.state("job") == "exited 137"


def test_exec_has_streams_a_terminal_and_exit_codes(docker, session):
    script = "tr a-z A-Z; echo wrong >&2; exit 4"
    assert docker("exec", "-i", session, "sh", "-c", script, input=b"hi") == (4, b"HI", b"wrong\n")
    script = "test -t 1 && echo $WORD $PWD"
    result = docker("exec", "-t", "-e", "WORD=hi", "-w", "/usr", session, "sh", "-c", script)
    assert result == (0, b"hi /usr\r\n", b"")
    assert docker("exec", session, "no-such-program")[0] == 126
    assert docker("exec", session, "sh", "-c", "kill -9 $$")[0] == 137
    assert docker.output("rm", "-f", session) == session
    exit_code, _, stderr = docker("exec", session, "true")
    assert exit_code == 1 and b"No such container" in stderr


def test_cp_copies_files_and_folders_both_ways(docker, session, tmp_path):
    (tmp_path / "source/inner").mkdir(parents=True)
    (tmp_path / "source/inner/data").write_bytes(bytes(range(256)) * 4096)
    (tmp_path / "source/run").write_text("#!/bin/sh\necho made >/tmp/copy/new\n")
    (tmp_path / "source/run").chmod(0o755)
    docker.output("cp", tmp_path / "source", f"{session}:/tmp/copy")
    docker.output("cp", tmp_path / "source/run", f"{session}:/tmp/renamed")
    docker.output("exec", session, "/tmp/renamed")

    docker.output("cp", f"{session}:/tmp/copy/new", tmp_path / "source")
    assert (tmp_path / "source/new").read_text() == "made\n"
    docker.output("kill", session)
    docker.output("cp", f"{session}:/tmp/copy/.", tmp_path / "back")
    assert subprocess.call(["diff", "-r", tmp_path / "source", tmp_path / "back"]) == 0
    assert docker("cp", f"{session}:/tmp/absent", tmp_path)[0] == 1


def test_cp_follows_the_links_of_a_container_that_has_ended(docker, session, tmp_path):
    docker.output("exec", session, "sh", "-c", "cd /tmp; mkdir real; ln -s real a; ln -s /tmp/a b")
    docker.output("kill", session)
    (tmp_path / "sent").write_text("text")
    docker.output("cp", tmp_path / "sent", f"{session}:/tmp/b")
    docker.output("cp", "-L", f"{session}:/tmp/b", tmp_path / "back")
    assert [path.name for path in (tmp_path / "back").iterdir()] == ["sent"]


@pytest.mark.parametrize("has_ended", [False, True], ids=["running", "ended"])
def test_cp_goes_through_a_link_among_the_folders(docker, session, tmp_path, has_ended):
    layout = "mkdir -p runs/7/out; ln -s runs/7 latest; ln -s loop loop; ln -s /etc settings"
    docker.output("exec", session, "sh", "-c", f"cd /tmp; {layout}; echo made >runs/7/out/made")
    if has_ended:
        docker.output("kill", session)
    (tmp_path / "sent").write_text("text")
    docker.output("cp", tmp_path / "sent", f"{session}:/tmp/latest/out")
    for number, folder in enumerate(["/tmp/latest/out", "/tmp/runs/7/out"]):
        back = tmp_path / f"back-{number}"
        docker.output("cp", f"{session}:{folder}", back)
        files = {path.name: path.read_text() for path in back.iterdir()}
        assert files == {"made": "made\n", "sent": "text"}
    docker.output("cp", f"{session}:/tmp/settings/passwd", tmp_path)
    assert "root:" in (tmp_path / "passwd").read_text()
    assert docker("cp", tmp_path / "sent", f"{session}:/tmp/settings/")[0] == 1
    assert docker("cp", f"{session}:/tmp/loop/file", tmp_path)[0] == 1


def test_a_created_container_gets_files_and_then_starts(docker, tmp_path):
    (tmp_path / "main.py").write_text("print(input() * 2)")
    container = docker.output("create", "-i", "-w", "/app", IMAGE, "python", "main.py")
    docker.output("cp", tmp_path / "main.py", f"{container}:/app")
    assert docker("start", "-ai", container, input=b"ab\n") == (0, b"abab\n", b"")


def test_cp_keeps_the_times_of_files(docker, session, tmp_path):
    (tmp_path / "source").mkdir()
    (tmp_path / "source/old").write_text("old")
    os.utime(tmp_path / "source/old", (1_500_000_000, 1_500_000_000))
    docker.output("cp", tmp_path / "source", f"{session}:/tmp")
    assert docker.output("exec", session, "stat", "-c", "%Y", "/tmp/source/old") == "1500000000"
    docker.output("kill", session)
    docker.output("cp", f"{session}:/tmp/source", tmp_path / "back")
    assert (tmp_path / "back/old").stat().st_mtime == 1_500_000_000


def test_an_exec_in_a_missing_folder_names_the_folder(docker, session):
    exit_code, _, stderr = docker("exec", "--workdir=/absent", session, "pwd")
    assert exit_code == 126 and b"/absent: No such file" in stderr


def test_another_platform_is_refused(docker):
    own = docker.output("version", "-f", "{{.Server.Os}}/{{.Server.Arch}}")
    assert docker.output("run", "--rm", f"--platform={own}", IMAGE, "echo", "ran") == "ran"
    for command in "create", "pull":
        exit_code, _, stderr = docker(command, "--platform=linux/s390x", IMAGE)
        assert exit_code != 0 and own.encode() in stderr


def test_a_name_filter_with_a_regular_expression_is_refused(docker):
    exit_code, _, stderr = docker("ps", "--filter=name=one|two")
    assert exit_code == 1 and b"Repeat the filter" in stderr
