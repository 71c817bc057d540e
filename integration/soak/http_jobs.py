"""The jobs that use the HTTP routes.

Each is a generator that yields once for each operation with the right reply. It yields the result's
name and summary in the audit log, and raises Failed or Wrong for any other reply.
"""

import contextlib
import http.client
import json
import time

from soak.replies import Failed, Wrong, digest, expect

NO_REPLY = (ConnectionError, http.client.HTTPException)
STREAM = {"Accept": "text/event-stream"}


def failure(error):
    if error["retryable"] or error["code"] in ("session_ended", "audit_failed"):
        return Failed(error["code"], error["message"], code=error["code"])
    return Wrong(error)


@contextlib.contextmanager
def sent(rig, method, path, body=None, **headers):
    """Gives the connection of a request. Bytes are sent as they are, and the rest as JSON."""
    headers.update({"Authorization": f"Bearer {rig.key}", "Content-Type": "application/json"})
    data = body if body is None or isinstance(body, bytes) else json.dumps(body)
    connection = http.client.HTTPConnection("127.0.0.1", rig.server.port, timeout=180)
    try:
        connection.request(method, path, data, headers)
        yield connection
    except NO_REPLY as error:
        raise Failed("no reply", repr(error))
    finally:
        connection.close()


def successful(connection):
    reply = connection.getresponse()
    if reply.status >= 400:
        raise failure(json.load(reply))
    return reply


def call(rig, method, path, body=None):
    with sent(rig, method, path, body) as connection:
        return json.loads(successful(connection).read() or "{}")


def events(rig, method, path, body=None):
    """Yields the name and data of each event. A caller stops at the last one."""
    with sent(rig, method, path, body, **STREAM) as connection:
        for line in successful(connection):
            field, _, value = line.decode().rstrip("\n").partition(": ")
            if field == "event":
                name = value
            elif field == "data" and line.endswith(b"\n"):
                if name == "error":
                    raise failure(json.loads(value))
                yield name, json.loads(value)
    raise Failed("no reply", "the stream ended early")


def checked(result, **wanted):
    result["sizes"] = [file["size"] for file in result["files"]]
    expect(result, **wanted)
    return result["id"], (result["status"], digest(result["stdout"]))


def run(rig, job, code, **request):
    return call(rig, "POST", "/v1/runs", {"code": code, "policy": job.policy, **request})


@contextlib.contextmanager
def new_session(rig, job):
    """Gives the session's id. One that cannot be closed ends when it has been idle."""
    session = call(rig, "POST", "/v1/sessions", {"policy": job.policy})["id"]
    try:
        yield session
    finally:
        with contextlib.suppress(Failed):
            call(rig, "DELETE", f"/v1/sessions/{session}")


def good(rig, job):
    size = job.number % 50
    code = f"print(int(input()) + {job.number}); open('f', 'w').write('x' * {size})"
    result = run(rig, job, code, stdin="1")
    yield checked(result, status="ok", stdout=f"{job.number + 1}\n", sizes=[size])


def failing(rig, job):
    exit_code = job.number % 99 + 1
    result = run(rig, job, f"print({job.number}); raise SystemExit({exit_code})")
    yield checked(result, status="error", stdout=f"{job.number}\n", exit_code=exit_code)


def memory(rig, job):
    result = run(rig, job, "blocks = [b'm' * (16 << 20) for _ in range(20)]")
    yield checked(result, status="memory_limit")


def output(rig, job):
    piece = f"{job.number:07}"
    result = run(rig, job, f"while True: print('{piece}' * 99, end='')")
    yield checked(result, status="output_limit", stdout=(piece * 586)[:4096])


def timeout(rig, job):
    yield checked(run(rig, job, "while True: pass", timeout_ms=100), status="timeout")


def cancelled(rig, job):
    request = {"code": "import time; time.sleep(60)", "policy": job.policy}
    with sent(rig, "POST", "/v1/runs", request):
        time.sleep(job.number % 300 / 1000)
    yield None


def session(rig, job):
    with new_session(rig, job) as opened:
        for step in range(job.operations):
            code = "x += 1; print(x)" if step else f"x = {job.number}; print(x)"
            result = call(rig, "POST", f"/v1/sessions/{opened}/runs", {"code": code})
            yield checked(result, status="ok", stdout=f"{job.number + step}\n")


def grade(rig, job):
    """The solution of a job with an odd number fails its last case."""
    mistake = job.number % 2
    request = {
        "policy": job.policy,
        "code": f"def add(n): return n + {job.number}\n"
        "if __name__ == '__main__': print(add(int(input())))",
        "cases": [
            {"stdin": "1", "expected_stdout": f"{job.number + 1}\n"},
            {"call": "add", "arguments": [2], "expected": job.number + 2 + mistake},
        ],
    }
    graded = call(rig, "POST", "/v1/grades", request)
    expect(graded, status="wrong_answer" if mistake else "accepted", passed=2 - mistake, total=2)
    yield graded["id"], (graded["status"], graded["passed"])


def process(rig, job):
    with new_session(rig, job) as opened:
        processes = f"/v1/sessions/{opened}/processes"
        number = call(rig, "POST", processes, {"command": ["sort"], "stdin": True})["id"]
        path = f"{processes}/{number}"
        call(rig, "POST", f"{path}/stdin", f"z\n{job.number}\n".encode())
        call(rig, "POST", f"{path}/stdin", b"")
        printed = ""
        for name, data in events(rig, "GET", path):
            if name == "exit":
                break
            printed += data["text"]
        if any("session" in warning for warning in data["warnings"]):
            raise Failed("a process's stated error", data["warnings"])
        expect({**data, "stdout": printed}, status="ok", stdout=f"{job.number}\nz\n")
        # The output has been sent, so a result that cannot be logged has only a warning.
        is_logged = not any("audit log" in warning for warning in data["warnings"])
        yield (f"{opened}/{number}", ("ok", digest(printed))) if is_logged else None


def tool(rig, job):
    request = {
        "policy": job.policy,
        "code": f"print(tools.double(n={job.number}) + 1)",
        "tools": [{"name": "double"}],
    }
    for name, data in events(rig, "POST", "/v1/runs", request):
        if name == "tool_call":
            answer = {"call": data["call"], "result": 2 * data["arguments"]["n"]}
            # If the run has been lost meanwhile, its stream says why.
            with contextlib.suppress(Failed, Wrong):
                call(rig, "POST", f"/v1/runs/{data['run']}/tool-results", answer)
        elif name == "result":
            break
    yield checked(data, status="ok", stdout=f"{2 * job.number + 1}\n")
