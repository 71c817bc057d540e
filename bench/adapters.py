"""What each adapter adds to a warm run under runc. Usage: bench/run adapters [ROUNDS]"""

import json
import sys
import tempfile
import time

from common import JOB, Contender, check_target, report, time_interleaved, write_policy
from serving import Client, serve

NATIVE_RUN = "/v1/runs"
SESSION_RUN = "a session's run"


def posting(client: Client, path: str, stdout_field: str, **body: object) -> Contender:
    """Returns a contender that posts the body. `stdout_field` is a dotted path into the reply."""

    def run() -> str:
        value = client.post(path, **body)
        for key in stdout_field.split("."):
            value = value[key]
        return str(value)

    return run


def e2b(client: Client) -> Contender:
    sandbox = client.post("/sandboxes", templateID="base", timeout=3600)
    headers = {"E2b-Sandbox-Id": sandbox["sandboxID"], "X-Access-Token": sandbox["envdAccessToken"]}

    def run() -> str:
        client.connection.request("POST", "/execute", json.dumps({"code": JOB}).encode(), headers)
        # The reply has one event a line, and the second event is the output.
        events = client.connection.getresponse().read().splitlines()
        return str(json.loads(events[1])["text"])

    return run


def adapter_contenders(client: Client) -> dict[str, Contender]:
    return {
        "mcp": posting(
            client,
            "/mcp",
            "result.structuredContent.stdout",
            jsonrpc="2.0",
            id=1,
            method="tools/call",
            params={"name": "run_code", "arguments": {"code": JOB}},
        ),
        "sandboxfusion": posting(
            client, "/run_code", "run_result.stdout", code=JOB, language="python"
        ),
        "dify": posting(client, "/v1/sandbox/run", "data.stdout", code=JOB, language="python3"),
        "piston": posting(
            client, "/api/v2/execute", "run.stdout", language="python", files=[{"content": JOB}]
        ),
        "judge0": posting(
            client, "/submissions?wait=true", "stdout", source_code=JOB, language_id=71
        ),
        "e2b": e2b(client),
    }


def main(rounds: int = 60) -> bool:
    with tempfile.TemporaryDirectory() as folder:
        with serve(write_policy(folder, "runc"), "--compat=all") as server:
            client = Client(server.port)
            session = "/v1/sessions/" + client.post("/v1/sessions")["id"]
            adapters = adapter_contenders(client)
            contenders = dict(adapters)
            contenders[NATIVE_RUN] = client.run
            contenders[SESSION_RUN] = posting(client, session + "/runs", "stdout", code=JOB)

            def settle() -> None:
                client.wait_for_full_pool()
                time.sleep(0.1)

            p50 = report(time_interleaved(contenders, rounds, settle))
    checks = []
    for name in adapters:
        # E2B runs code in a session, so it is compared with a session's run, which is faster.
        native = SESSION_RUN if name == "e2b" else NATIVE_RUN
        checks.append(check_target(f"{name}, ms added", p50[name] - p50[native], at_most=2))
    return all(checks)


if __name__ == "__main__":
    sys.exit(0 if main(*map(int, sys.argv[1:])) else 1)
