"""What the callers send, and what the right reply is."""

import http.client
import json
import time

# How often each is picked. The engine's faults reach the first two.
POLICIES = {"runc": 30, "runsc": 5, "bubblewrap": 65}
KINDS = {
    "good": 55,
    "failing": 15,
    "memory": 4,
    "output": 4,
    "timeout": 4,
    "cancelled": 6,
    "session": 12,
}
SESSION_RUNS = 3


def plan(dice, runs):
    """The jobs, each a kind, a policy and a number that is its own."""
    while runs > 0:
        kind, policy = (dice.choices(list(table), table.values())[0] for table in (KINDS, POLICIES))
        kind = "good" if kind == "session" and runs < SESSION_RUNS else kind
        yield kind, policy, runs
        runs -= SESSION_RUNS if kind == "session" else 1


def single_run(kind, n):
    """A request, and the fields that its result must have."""
    return {
        "good": (
            {
                "code": f"print(int(input()) + {n}); open('f', 'w').write('x' * ({n} % 50))",
                "stdin": "1",
            },
            {"status": "ok", "stdout": f"{n + 1}\n", "sizes": [n % 50]},
        ),
        "failing": (
            {"code": f"print({n}); raise SystemExit({n % 99 + 1})"},
            {"status": "error", "stdout": f"{n}\n", "exit_code": n % 99 + 1},
        ),
        "memory": (
            {"code": "blocks = [b'm' * (16 << 20) for _ in range(20)]"},
            {"status": "memory_limit"},
        ),
        "output": (
            {"code": f"while True: print('{n:07}' * 99, end='')"},
            {"status": "output_limit", "stdout": (f"{n:07}" * 586)[:4096]},
        ),
        "timeout": ({"code": "while True: pass", "timeout_ms": 100}, {"status": "timeout"}),
    }[kind]


class Caller:
    """`record` gets each run's outcome, and any result's id and output."""

    def __init__(self, port, record):
        self.port, self.record = port, record

    def send(self, method, path, body):
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=180)
        connection.request(method, path, json.dumps(body), {"Content-Type": "application/json"})
        return connection

    def call(self, method, path, body):
        """A reply's body, or None after an error has been recorded."""
        try:
            reply = self.send(method, path, body).getresponse()
            answer = json.loads(reply.read() or "{}")
        except (ConnectionError, http.client.HTTPException):
            answer = {"code": "no reply"}
        if "code" not in answer:
            return answer
        expected = (
            answer["code"] in ("no reply", "session_ended", "audit_failed") or answer["retryable"]
        )
        self.record(answer["code"] if expected else f"WRONG: {answer}")
        time.sleep(0.5)
        return None

    def run(self, path, request, wanted):
        result = self.call("POST", path, request)
        if result:
            result["sizes"] = [file["size"] for file in result["files"]]
            right = all(result[name] == value for name, value in wanted.items())
            self.record("right" if right else f"WRONG: {request} gave {str(result)[:900]}", result)
        return result

    def do(self, kind, policy, n):
        if kind == "session":
            return self.session(policy, n)
        if kind != "cancelled":
            request, wanted = single_run(kind, n)
            return self.run("/v1/runs", {**request, "policy": policy}, wanted)
        try:
            connection = self.send(
                "POST", "/v1/runs", {"code": "import time; time.sleep(60)", "policy": policy}
            )
            time.sleep(n % 300 / 1000)
            connection.close()
        except ConnectionError:
            pass
        self.record("hung up")

    def session(self, policy, n):
        opened = self.call("POST", "/v1/sessions", {"policy": policy})
        path = opened and f"/v1/sessions/{opened['id']}"
        step = 0
        while opened and step < SESSION_RUNS:
            code = "x += 1; print(x)" if step else f"x = {n}; print(x)"
            if not self.run(
                path + "/runs", {"code": code}, {"status": "ok", "stdout": f"{n + step}\n"}
            ):
                break
            step += 1
        for _ in range(step + 1, SESSION_RUNS):
            self.record("not sent, its session being lost")
        if opened:
            Caller(self.port, lambda *outcome: None).call("DELETE", path, {})
