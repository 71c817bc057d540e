"""The .deb's service under systemd. It changes the system, so only scripts/cgroup-v2 runs it."""

import json
import os
import shutil
import subprocess
import urllib.request
from pathlib import Path

from harness import EMULATED, MAYFLY, documented, wait_until

APP_USER = 54331
AUDIT_LOG = Path("/var/log/mayfly/audit.log")
# docs/install.md lets the service write to this folder.
APP_FOLDER = Path("/srv/app/coding")
POLICY = f"""\
version: 1
runtime: runc
limits: {{timeout: 100s}}
docker: {{images: [mayfly/python], folders: [{APP_FOLDER}]}}
"""


def start_service(engine):
    """Starts it with the Docker socket and binds, as docs/install.md turns them on."""
    subprocess.run(["groupadd", "--force", "docker"], check=True)
    shutil.chown(engine.socket, group="docker")
    Path("/run/docker.sock").touch()
    subprocess.run(["mount", "--bind", engine.socket, "/run/docker.sock"], check=True)
    APP_FOLDER.mkdir(parents=True)
    os.chown(APP_FOLDER, APP_USER, APP_USER)

    Path("/etc/mayfly.yaml").write_text(POLICY)
    with open("/etc/default/mayfly", "a") as settings:
        settings.write("MAYFLY_POLICY=/etc/mayfly.yaml\nMAYFLY_POOL=1\n")
        settings.write(documented("install.md", "From the .deb's service", "ini"))
    override = Path("/etc/systemd/system/mayfly.service.d/override.conf")
    override.parent.mkdir()
    override.write_text(documented("install.md", "Allowing binds", "ini"))
    subprocess.run(["systemctl", "daemon-reload"], check=True)
    subprocess.run(["systemctl", "start", "mayfly"], check=True)
    wait_until(lambda: os.system("curl -fso /dev/null http://127.0.0.1:8470/readyz") == 0)


def run_over_http(code):
    key = subprocess.check_output(
        "mayfly keys add web --keys /var/lib/mayfly-server/keys.json".split(), text=True
    )
    request = urllib.request.Request(
        "http://127.0.0.1:8470/v1/runs",
        json.dumps({"code": code}).encode(),
        {"Content-Type": "application/json", "Authorization": f"Bearer {key.strip()}"},
    )
    return json.load(urllib.request.urlopen(request))["stdout"]


def run_as_the_app(engine, script):
    """Runs a container through the service's Docker socket, with the app's folder at /data."""
    as_app = ["setpriv", f"--reuid={APP_USER}", f"--regid={APP_USER}", "--groups=mayfly"]
    run = ["docker", "run", "--rm", f"--volume={APP_FOLDER}:/data", "mayfly/python"]
    env = {"PATH": engine.env["PATH"], "DOCKER_HOST": "unix:///run/mayfly-server/docker.sock"}
    subprocess.run([*as_app, *run, "sh", "-c", script], env=env, check=True, timeout=300)


def test_the_service_runs_jobs_and_leaves_nothing(engine):
    assert EMULATED
    start_service(engine)
    assert run_over_http("print(285)") == "285\n"

    Path("/etc/mayfly.yaml").write_text(POLICY + "env: {EDITION: two}\n")
    subprocess.run(["systemctl", "reload", "mayfly"], check=True)
    wait_until(lambda: '"event":"reload"' in AUDIT_LOG.read_text())
    subprocess.run(["logrotate", "--force", "/etc/logrotate.d/mayfly"], check=True)
    run_as_the_app(engine, "test $EDITION = two")

    run_as_the_app(engine, "echo 42 >/data/answer")
    assert (APP_FOLDER / "answer").read_text() == "42\n"
    assert (APP_FOLDER / "answer").stat().st_uid == APP_USER

    subprocess.run(["dpkg", "--remove", "mayfly"], check=True)
    assert engine.containers() == []
    (rotated,) = AUDIT_LOG.parent.glob("audit.log-*")
    assert "print(285)" in rotated.read_text() and f"uid:{APP_USER}" in AUDIT_LOG.read_text()
    subprocess.run([MAYFLY, "audit", "verify", rotated, AUDIT_LOG], check=True)
