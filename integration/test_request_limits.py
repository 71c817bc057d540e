"""The limits that a JSON request can tighten, through `mayfly run --request`."""

import json

import pytest

from harness import audit_events
from test_egress import GUEST_HELPERS, allowing

# This language's compile step is a script too, so that no compiler's image is needed.
SLOW_COMPILER = """
languages:
  bash: {compile: [bash, main.sh, compiling]}
"""


def test_cpu_time_stops_a_busy_program_but_not_a_sleeping_one(runc):
    busy = "import time\nwhile time.process_time() < 3: pass"
    result = runc.run(busy, cpu_time_ms=500)
    assert (result["status"], result["step"]) == ("timeout", "run")
    assert runc.run("import time; time.sleep(1)", cpu_time_ms=500)["status"] == "ok"


def test_the_step_tells_a_compile_timeout_from_a_run_that_fails(runc):
    code = '[ "$1" = compiling ] && exec sleep 1; exit 3'
    stopped = runc.run(code, SLOW_COMPILER, language="bash", compile_timeout_ms=200)
    assert (stopped["status"], stopped["step"]) == ("timeout", "compile")
    failed = runc.run(code, SLOW_COMPILER, language="bash")
    assert (failed["exit_code"], failed["step"]) == (3, "run")


def test_memory_bytes_gives_the_verdict_and_is_logged(runc):
    request = {"code": "x = b'x' * (80 << 20)", "memory_bytes": 40 << 20}
    done = runc.cli("--request", "-", "--audit", "audit.log", input=json.dumps(request).encode())
    assert done.returncode == 137 and b"the request's 40MiB" in done.stderr
    (start,) = audit_events(runc.folder / "audit.log", "start")
    assert start["memory_bytes"] == 40 << 20 and "cpu_time_ms" not in start
    assert runc.call("audit", "verify", "audit.log").returncode == 0
    assert runc.run(request["code"], memory_bytes=200 << 20)["status"] == "ok"


def test_network_can_close_the_allowlist_but_not_open_it(runc, site):
    code = GUEST_HELPERS + f"print(get('http://{site.address}/'))"
    assert runc.output(code, allowing(site.address), network=True) == "b'hello'\n"
    assert runc.output(code, allowing(site.address), network=False).startswith("403")
    closed = runc.run(code, network=True)
    assert closed["exception"]["name"] == "URLError"


def test_a_fence_can_be_left_in_place(runc):
    code = "```python\nprint(1)\n```"
    assert runc.output(code, unwrap_fence=True) == "1\n"
    assert runc.run(code, unwrap_fence=False)["exception"]["name"] == "SyntaxError"


@pytest.mark.parametrize(
    "field, value, words",
    [
        ("cpu_time_ms", 10_001, "policy's 10s"),
        ("compile_timeout_ms", 30_001, "policy's 30s"),
        ("memory_bytes", (256 << 20) + 1, "policy's 256MiB"),
    ],
)
def test_a_value_above_the_policys_is_refused(runc, field, value, words):
    (runc.folder / "request.json").write_text(json.dumps({"code": "", field: value}))
    error = runc.error("--request", "request.json")
    assert error["code"] == "invalid_request" and words in error["message"]
