"""Each way to install mayfly runs the main job, outside the checkout."""

import json
import os
import pty
import select
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest
import yaml

from backends import with_file
from harness import PROGRAMS, ROOT, documented, need, wait_until
from packages import ANSWER, JOB, PACKAGES, call, output, with_images

START_OF_LINE = "\x01"  # the key Ctrl-A


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    """Both packages, unpacked."""
    folder = tmp_path_factory.mktemp("root")
    for package in PACKAGES.glob("*.deb"):
        output("dpkg-deb", "-x", package, folder)
    return folder


@pytest.fixture(scope="module")
def host(engine):
    return with_images(engine)


def build_and_run(engine, source, *options):
    output("cmake", "-S", source, "-B", source / "out", *options)
    output(
        "cmake", "--build", source / "out", "--parallel", str(os.cpu_count()), "--target", "hello"
    )
    return output(source / "out/hello", env=engine.env)


def test_find_package_has_the_library_of_the_deb(engine, root, tmp_path):
    source = shutil.copytree(ROOT / "examples", tmp_path / "examples")
    assert build_and_run(engine, source, f"-DCMAKE_PREFIX_PATH={root}/usr") == ANSWER


def test_fetch_content_has_it_from_a_git_url(engine, tmp_path):
    output("git", "clone", "--quiet", ROOT, tmp_path / "mayfly")
    output("git", "checkout", "--quiet", "-B", "main", cwd=tmp_path / "mayfly")
    app = tmp_path / "app"
    app.mkdir()
    shutil.copy(ROOT / "examples/hello.cpp", app)
    (app / "CMakeLists.txt").write_text(
        f"""
cmake_minimum_required(VERSION 3.22)
project(app CXX)
{documented("install.md", "Without installing it", "cmake")}
add_executable(hello hello.cpp)
target_link_libraries(hello PRIVATE mayfly::mayfly)
"""
    )
    assert build_and_run(engine, app) == ANSWER


def test_the_deb_runs_in_a_new_debian_with_its_policies(host):
    assert (
        host.docker(
            "run",
            "--rm",
            "--network=none",
            "--group-add=0",
            f"-v{host.socket}:/var/run/docker.sock",
            "localhost/mayfly/server",
            "run",
            "--policy=/usr/share/mayfly/policies/strict.yaml",
            "-c",
            JOB,
        )
        == ANSWER.strip()
    )


def in_new_debian(suite, script, engine):
    """Runs a script in a new Debian, which has the packages in /dist and the engine's socket."""
    # scripts/fresh-root gives the new system this host's /dev.
    with tempfile.TemporaryDirectory(dir="/dev/shm") as folder:
        for package in PACKAGES.glob("*.deb"):
            shutil.copy(package, folder)
        socket = Path(folder, "docker.sock")
        socket.touch()
        mount = [*with_file(engine.socket, socket), ROOT / "scripts/fresh-root", suite]
        start = f"""
        ln -s {folder} /dist && cd /
        export DOCKER_HOST=unix://{socket}
        apt-get -qq update
        """
        return output(*mount, "bash", "-euc", start + script)


@pytest.mark.parametrize("suite", ["bookworm", "trixie"])
def test_one_deb_installs_and_runs_on_debian_12_and_13(engine, suite):
    script = f"""
    apt-get -qq -y --no-install-recommends install ./dist/mayfly_*.deb >&2
    mayfly run -c '{JOB}' </dev/null
    apt-get --simulate install ./dist/libmayfly-dev_*.deb >&2 && echo fits || echo refused
    """
    library = "fits" if suite == "bookworm" else "refused"
    assert in_new_debian(suite, script, engine) == f"{ANSWER}{library}\n"


def test_the_unit_is_valid_and_hardened(root):
    unit = root / "lib/systemd/system/mayfly.service"
    said = subprocess.run(
        ["systemd-analyze", "verify", "--man=no", unit], capture_output=True, text=True
    ).stderr
    assert [
        line for line in said.splitlines() if "mayfly" in line and "is not executable" not in line
    ] == []
    assert " OK" in output("systemd-analyze", "security", "--offline=yes", "--threshold=25", unit)


def test_the_deb_offers_no_docker_socket_until_the_documented_line_is_turned_on(root):
    line = documented("install.md", "From the .deb's service", "ini").strip()
    settings = (root / "etc/default/mayfly").read_text().splitlines()
    assert [text for text in settings if "DOCKER_SOCKET" in text] == [f"#{line}"]
    # The service can write to no other folder in /run. systemd_service.py runs it with the socket.
    folder = Path(line.partition("=")[2]).parent.relative_to("/run")
    unit = (root / "lib/systemd/system/mayfly.service").read_text()
    assert f"RuntimeDirectory={folder}\n" in unit


def test_the_man_page_has_every_flag_and_no_warning(root):
    done = subprocess.run(
        ["man", "--warnings", "-l", root / "usr/share/man/man1/mayfly.1.gz"],
        env={**os.environ, "MANWIDTH": "200", "LC_ALL": "C"},
        capture_output=True,
        text=True,
    )
    lines = (ROOT / "tests/samples/command-line.txt").read_text().splitlines()
    assert {word for line in lines for word in line.split() if word not in done.stdout} == set()
    assert not done.stderr


@pytest.mark.parametrize(
    "shell, setup",
    [
        ("bash --norc", ". {}/bash-completion/completions/mayfly"),
        ("zsh -f", "fpath+={}/zsh/vendor-completions; autoload compinit; compinit -uD"),
        ("fish --no-config", "source {}/fish/vendor_completions.d/mayfly.fish"),
    ],
)
def test_a_shell_completes_commands_and_flags(root, tmp_path, shell, setup):
    ours, theirs = pty.openpty()
    env = {"PATH": f"{root}/usr/bin:/usr/bin:/bin", "HOME": str(tmp_path), "TERM": "xterm"}
    with subprocess.Popen(
        ["setsid", "--ctty", *shell.split()],
        stdin=theirs,
        stdout=theirs,
        stderr=theirs,
        env=env,
        cwd=tmp_path,
    ) as process:
        for keys in [
            setup.format(root / "usr/share") + "\n",
            "mayfly ke\t",
            "ad\t",
            "me --ke\t",
            "made.json\n",
            "mayfly serve --e2\t",
            f"{START_OF_LINE}echo >typed \n",
        ]:
            os.write(ours, keys.encode())
            while select.select([ours], [], [], 2)[0]:
                os.read(ours, 9999)
        process.kill()
    assert '"me"' in (tmp_path / "made.json").read_text()
    assert (tmp_path / "typed").read_text() == "mayfly serve --e2b-require-token\n"


@pytest.fixture
def compose(host):
    """Calls Compose on the shipped file. Keyword arguments are environment variables."""
    need(shutil.which("docker-compose"), "docker-compose")
    os.chown(host.socket, 0, 4321)
    env = {**host.env, "DOCKER_SOCKET": host.socket, "DOCKER_GID": "4321"}

    def call_compose(*arguments, **variables):
        file = ROOT / "packaging/compose.yaml"
        return output("docker-compose", "-f", file, *arguments, env={**env, **variables})

    yield call_compose
    call_compose("down", "--volumes")
    wait_until(lambda: not host.containers())


def test_compose_serves_with_a_first_key_and_turns_healthy(host, compose):
    def run(key):
        return call(host.in_network(), "http://127.0.0.1:8470/v1/runs", key, {"code": JOB})

    compose("up", "--detach", "--wait", "--no-build")
    assert run("none")[0] == 401
    key = compose("exec", "-T", "mayfly", "mayfly", "keys", "add", "first").strip()
    assert run(key)[1]["stdout"] == ANSWER
    compose("up", "--detach", "--wait", "--no-build", "--force-recreate")
    assert run(key)[1]["runtime"] == "runsc"
    compose("exec", "-T", "mayfly", "mayfly", "audit", "verify", "audit.log")
    assert compose("exec", "-T", "mayfly", "ls", "/run/mayfly-server") == ""


def test_compose_offers_the_docker_socket_to_the_documented_app(host, compose, tmp_path):
    (tmp_path / "compose.yaml").write_text(documented("install.md", "From Compose", "yaml"))
    # The app is the docker command, run by a user who has no other access to an engine.
    app = {
        "image": "mayfly/python",
        "pull_policy": "never",
        "network_mode": "none",
        "user": "1234:1234",
        "entrypoint": ["docker"],
        "volumes": [f"{PROGRAMS}/usr/bin/docker:/usr/bin/docker:ro"],
    }
    (tmp_path / "compose.override.yaml").write_text(json.dumps({"services": {"app": app}}))

    def run_job(*flags):
        docker_run = ["run", "--rm", *flags, "mayfly/python", "python", "-c", JOB]
        command = ["docker-compose", "run", "--rm", "-T", "app", *docker_run]
        return subprocess.run(
            command, env=host.env, cwd=tmp_path, input="", capture_output=True, text=True
        )

    socket = "/run/mayfly-server/docker.sock"
    compose("up", "--detach", "--wait", "--no-build", MAYFLY_DOCKER_SOCKET=socket)
    assert run_job().stdout == ANSWER
    refused = run_job("--privileged")
    assert refused.returncode == 125 and "Privileged" in refused.stderr
    assert '"uid:1234"' in compose("exec", "-T", "mayfly", "cat", "audit.log")
    # A killed server leaves its socket's file in the volume.
    compose("kill")
    compose("up", "--detach", "--wait", "--no-build", MAYFLY_DOCKER_SOCKET=socket)
    assert run_job().stdout == ANSWER


def test_the_action_lints_with_a_releases_image_and_no_compiler(host, tmp_path):
    host.docker("tag", "localhost/mayfly/server", "localhost/owner/mayfly:v1")
    (tmp_path / "compose.yaml").write_text("services: {a: {image: 'a:1', privileged: true}}")
    env = {
        **host.env,
        "RELEASE_IMAGE": "localhost/Owner/mayfly:v1",
        "RUNNER_TEMP": str(tmp_path),
        "GITHUB_PATH": str(tmp_path / "path"),
        "LINT_PATHS": ".",
        "LINT_FAIL_ON": "error",
    }
    get, lint = yaml.safe_load((ROOT / "action.yml").read_text())["runs"]["steps"]
    output("bash", "-ec", get["run"], env=env)
    env["PATH"] = (tmp_path / "path").read_text().strip() + ":" + env["PATH"]
    done = subprocess.run(
        ["bash", "-ec", lint["run"]], env=env, cwd=tmp_path, capture_output=True, text=True
    )
    assert done.returncode == 1 and "MF001" in done.stdout, done.stderr


def test_the_release_workflow_and_the_deployments_pass_their_linters(root):
    need(shutil.which("actionlint"), "actionlint")
    assert output("actionlint", ROOT / ".github/workflows/release.yml", cwd=ROOT) == ""
    output(root / "usr/bin/mayfly", "lint", ROOT / "packaging")
