"""More scratch folders than the standard four, and specs that a Docker socket changes."""

import io
import json
import shutil
import subprocess
import tarfile
from pathlib import Path

import pytest

from harness import BUILD, wait_until

THROUGH_A_LINK = "/var/lock/mayfly-scratch-test"  # In Debian, /var/lock is a link to /run/lock.
FOLDERS = [
    "/sandbox",  # The image lacks these three.
    "/a/b/c",
    "/usr/share/with space",
    "/sandbox/deep/inner",
    "/workspace/data",
    "/home",  # It is above a standard one.
    "/root",  # The image has it, with files and with the mode 0700.
    THROUGH_A_LINK,
]
TRY_EACH = """
import errno, os, subprocess, sys

def write(path, size):
    try:
        with open(path, "wb") as file:
            file.write(b"#!/bin/sh\\necho ran\\n".ljust(size))
    except OSError as error:
        return errno.errorcode[error.errno]
    return "written"

for folder in sys.argv[1:]:
    status = os.stat(folder)
    write(f"{folder}/script", 100)
    os.chmod(f"{folder}/script", 0o755)
    ran = subprocess.check_output([f"{folder}/script"], text=True).strip()
    full = write(f"{folder}/big", 2 << 20)
    os.remove(f"{folder}/big")
    print(status.st_uid == os.getuid(), oct(status.st_mode & 0o7777), ran, full)
print(os.listdir("/root"), write("/home/user/big", 2 << 20))
print(*(bool(os.statvfs(folder).f_flag & os.ST_RDONLY) for folder in ("/", "/a/b", "/usr/share")))
"""


def scratch_policy(*folders):
    return f"filesystem: {json.dumps({'scratch': dict.fromkeys(folders, '1MiB')})}"


def test_each_folder_is_the_guests_own_capped_and_executable(backend):
    result = backend.run(TRY_EACH, scratch_policy(*FOLDERS), args=FOLDERS)
    assert result["stdout"].splitlines() == [
        *["True 0o755 ran ENOSPC"] * len(FOLDERS),
        "['script'] written",
        "True True True",
    ], result
    assert not Path(THROUGH_A_LINK).exists()
    for made in ("sandbox", "a", "run/lock/mayfly-scratch-test", "usr/share/with space"):
        assert not list(backend.cache.glob(f"images/*/root/{made}"))


@pytest.mark.parametrize("name", ["docker-runc", "docker-runsc", "podman-runc", "bubblewrap"])
def test_a_folder_where_the_image_has_a_file_is_refused(on_backend, name):
    error = on_backend(name).error(policy=scratch_policy("/etc/debian_version/folder"))
    assert error["code"] == "bad_image", error
    assert "'/etc/debian_version' is a file" in error["message"]


@pytest.mark.parametrize(
    "folder, outcome",
    [(THROUGH_A_LINK, "ok"), ("/etc/debian_version/folder", "bad_image"), ("/var/run", "ok")],
)
def test_gvisor_is_not_started_with_a_folder_that_it_cannot_mount(
    on_backend, engine, folder, outcome
):
    """Docker before version 23 never ends the shim of a gVisor sandbox that failed to start."""
    def shims():
        command = ["pgrep", "--full", f"containerd-shim.* {engine.folder}/"]
        return set(subprocess.run(command, stdout=subprocess.PIPE).stdout.split())

    earlier = shims()
    backend = on_backend("docker-runsc")
    if outcome == "ok":
        result = backend.run(f"open('{folder}/file', 'w')", scratch_policy(folder))
        assert result["status"] == "ok", result
    else:
        assert backend.error(policy=scratch_policy(folder))["code"] == outcome
    wait_until(lambda: shims() <= earlier)


def provide_described_image(backend):
    """Puts an image of one file where the backend looks first."""
    root = io.BytesIO()
    with tarfile.open(fileobj=root, mode="w") as archive:
        entry = tarfile.TarInfo("bin/start")
        entry.size = 1
        archive.addfile(entry, io.BytesIO(b"1"))
    (backend.folder / "root.tar").write_bytes(root.getvalue())
    changes = ['ENTRYPOINT ["start", "now"]', 'CMD ["--fast"]', "ENV EDITION=1", "WORKDIR /app",
               "VOLUME /data", "LABEL made-by=test"]
    engine = backend.engine
    engine.docker("import", *(f"--change={change}" for change in changes),
                  backend.folder / "root.tar", "test/described")
    if backend.kind != "containerd" and not backend.is_rootless:
        return
    saved = backend.folder / "image.tar"
    engine.docker("save", "-o", saved, "test/described")
    engine.docker("rmi", "test/described")
    if backend.kind == "containerd":
        backend.containerd.ctr("images", "import", "--no-unpack", saved)
    else:
        done = backend.call("image", "import", "test/described", "-", input=saved.read_bytes())
        assert done.returncode == 0, done.stderr


def test_images_are_described_and_a_changed_spec_resets(backend):
    provide_described_image(backend)
    # The test program takes the place of mayfly. A user may be unable to enter the build's folder.
    program = shutil.copy(BUILD / "tests/launch_tests", backend.folder)
    done = subprocess.run([*backend.program[:-1], program, "--gtest_filter=RealBackend.*"],
                          env={**backend.env, "MAYFLY_TEST_POLICY": backend.policy()},
                          timeout=900, capture_output=True, text=True)
    assert done.returncode == 0 and "[  PASSED  ] 2 tests" in done.stdout, done.stdout + done.stderr
