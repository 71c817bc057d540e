"""A guest that attacks the supervisor or the host's side gains nothing."""

import json
import re
import subprocess
import time

import pytest

from harness import MAYFLY, ROOT, is_sanitized
from test_isolation import ERRNO

FRAME_TYPES = re.findall(
    r"^  (\w+)(?: = 1)?, +//", (ROOT / "src/wire/frames.hpp").read_text(), re.M
)
EVERY_FD = (
    f"TYPES = {FRAME_TYPES}"
    + """
import os, struct
def to_host(data):
    os.write(os.open('/proc/1/fd/1', os.O_WRONLY), data)
def to_supervisor(data):
    for fd in range(12):
        try:
            os.write(os.open(f'/proc/1/fd/{fd}', os.O_WRONLY | os.O_NONBLOCK), data)
        except OSError:
            pass
def frame(kind, payload, process=1):
    return struct.pack('<BII', TYPES.index(kind) + 1, process, len(payload)) + payload
"""
)


@pytest.mark.parametrize("signal", ["SIGKILL", "SIGSTOP", "SIGALRM", "SIGTERM", "SIGSEGV"])
def test_signals_to_pid_1_cannot_outlast_the_clock(mayfly, signal):
    start = time.monotonic()
    result = mayfly.run(
        f"import os, signal\nos.kill(1, signal.{signal})\nwhile True: pass", timeout_ms=500
    )
    assert (result["status"], result["signal"]) in [("timeout", None), ("error", 9)]
    assert time.monotonic() - start < 15


def test_junk_on_its_descriptors_is_no_frame(mayfly):
    result = mayfly.run(
        EVERY_FD + "to_supervisor(b'\\xff' * 999)\nos.write(1, frame('exit', bytes(40)))"
        "\nos._exit(3)"
    )
    assert result["status"] == "error"
    assert result["exit_code"] in ([3] if mayfly.runtime == "runc" else [3, 137])


def test_a_forged_file_cannot_leave_out(runsc):
    def forge(path):
        code = EVERY_FD + f"""
header = struct.pack('<q', {len(path)}) + {path!r} + bytes(48)
to_host(frame('exit', bytes(40)) + frame('file', header) + frame('done', bytes(8)))
import time; time.sleep(5)
"""
        return json.loads(runsc.cli("-c", code, "--out", "out", "--json").stdout)

    # The forgery does reach the host, which cannot tell a valid name from an honest one.
    assert forge(b"forged")["status"] == "ok" and (runsc.folder / "out/forged").exists()
    result = forge(b"../escaped")
    assert (result["status"], result["signal"], result["files"]) == ("error", 9, [])
    assert not (runsc.folder / "escaped").exists()


def test_under_runc_the_supervisors_descriptors_cannot_be_opened(runc):
    assert runc.output(ERRNO.format("open('/proc/1/fd/1', 'w')")) == "EACCES\n"


def test_a_forged_fault_is_the_guests_error_and_not_mayflys(runsc):
    code = EVERY_FD + """
import time
print('so far'); time.sleep(0.2)
to_host(frame('fault', struct.pack('<qq1sq', 1, 1, b'x', 2)))
time.sleep(5)
"""
    result = runsc.run(code)
    assert (result["status"], result["signal"], result["stdout"]) == ("error", 9, "so far\n")


def test_acknowledging_input_that_was_never_sent_ends_the_run(runsc):
    code = EVERY_FD + """
import time
os.kill(1, 19)
stream = os.open('/proc/1/fd/1', os.O_WRONLY)
for _ in range(300):
    data = frame('input_taken', struct.pack('<q', 1)) * 10_000
    while data:
        try:
            data = data[os.write(stream, data):]
        except BlockingIOError:
            time.sleep(0.001)
time.sleep(60)
"""
    result = runsc.run(code, "limits: {timeout: 20s}", stdin="x" * (8 << 20))
    assert (result["status"], result["signal"]) == ("error", 9)


def test_odd_files_are_left_or_listed(mayfly):
    (mayfly.folder / "out").mkdir()
    (mayfly.folder / "victim").write_text("mine")
    (mayfly.folder / "out/kept").symlink_to("../victim")
    done = mayfly.cli(
        "--out",
        "out",
        "--json",
        "-c",
        """
import os
os.symlink('/etc/passwd', 'link'); os.symlink('/', 'root'); os.mkfifo('fifo')
open('sparse', 'w').truncate(1 << 40)
open(b'bad\\xff', 'w').close()
open('kept', 'w').write('guest')
os.mkdir('locked'); open('locked/inner', 'w').write('x')
os.chmod('locked/inner', 0); os.chmod('locked', 0)
""",
    )
    result = json.loads(done.stdout)
    assert [file["path"] for file in result["files"]] == ["kept", "locked/inner"]
    assert result["files_omitted"] == [
        {"path": "bad\ufffd", "size": 0, "reason": "name_not_utf8"},
        {"path": "sparse", "size": 1 << 40, "reason": "too_large"},
    ]
    assert (mayfly.folder / "victim").read_text() == "mine"
    assert (mayfly.folder / "out/kept").read_text() == "guest"


def test_a_linked_folder_in_out_is_not_followed(runc):
    (runc.folder / "out").mkdir()
    (runc.folder / "out/up").symlink_to("..")
    error = runc.error("--out", "out", "-c", "import os; os.mkdir('up'); open('up/x', 'w')")
    assert error["code"] == "unwritable_file" and not (runc.folder / "x").exists()


def test_files_by_the_thousand_are_capped(mayfly):
    result = mayfly.run("for n in range(2500): open(str(n), 'w').close()")
    assert (len(result["files"]), len(result["files_omitted"])) == (1000, 1000)
    assert "500 more" in result["warnings"][0]


def test_a_flood_does_not_grow_mayfly(mayfly):
    code = "import os\nwhile True: os.write(1, bytes(1 << 20)); os.write(2, bytes(1 << 20))"
    with mayfly.spawn(code) as process:
        assert len(process.stdout.read()) == 1 << 20
    assert process.returncode == 123
    done = subprocess.run(
        ["/usr/bin/time", "-qf", "\n%M", MAYFLY, "run", "--policy", mayfly.policy(), "-c", code],
        env=mayfly.env,
        capture_output=True,
        stdin=subprocess.DEVNULL,
    )
    assert is_sanitized() or int(done.stderr.split()[-1]) < 32 * 1024
