"""What each adapter adds to a warm run under runc. Usage: bench/run adapters [ROUNDS]"""

import functools
import json
import sys
import tempfile
import time
from operator import getitem

from common import JOB, Contender, interleave, judge, report, write_policy
from serving import Client, serve


def main(rounds: int = 60) -> bool:
    with tempfile.TemporaryDirectory() as folder, serve(
        write_policy(folder, "runc"), "--compat=all"
    ) as (port, _):
        client = Client(port)
        post = client.post
        session = "/v1/sessions/" + post("/v1/sessions")["id"]
        sandbox = post("/sandboxes", templateID="base", timeout=3600)

        def e2b() -> str:
            client.connection.request(
                "POST",
                "/execute",
                json.dumps({"code": JOB}).encode(),
                {
                    "E2b-Sandbox-Id": sandbox["sandboxID"],
                    "X-Access-Token": sandbox["envdAccessToken"],
                },
            )
            return str(json.loads(client.connection.getresponse().read().splitlines()[1])["text"])

        def posting(path: str, stdout_at: str, **body: object) -> Contender:
            return lambda: str(functools.reduce(getitem, stdout_at.split(), post(path, **body)))

        call = {"name": "run_code", "arguments": {"code": JOB}}
        contenders = {
            "mcp": posting(
                "/mcp",
                "result structuredContent stdout",
                jsonrpc="2.0",
                id=1,
                method="tools/call",
                params=call,
            ),
            "sandboxfusion": posting("/run_code", "run_result stdout", code=JOB, language="python"),
            "dify": posting("/v1/sandbox/run", "data stdout", code=JOB, language="python3"),
            "piston": posting(
                "/api/v2/execute", "run stdout", language="python", files=[{"content": JOB}]
            ),
            "judge0": posting("/submissions?wait=true", "stdout", source_code=JOB, language_id=71),
            "e2b": e2b,
        }

        def settle() -> None:
            client.wait_until_full()
            time.sleep(0.1)

        p50 = report(
            interleave(
                {
                    **contenders,
                    "/v1/runs": client.run,
                    "a session's run": posting(session + "/runs", "stdout", code=JOB),
                },
                rounds,
                settle,
            )
        )
    # E2B's runs are a session's, so that is the stricter one to hold it against.
    return all(
        [
            judge(
                f"{name}, ms added",
                p50[name] - p50["a session's run" if name == "e2b" else "/v1/runs"],
                most=2,
            )
            for name in contenders
        ]
    )


if __name__ == "__main__":
    sys.exit(0 if main(*map(int, sys.argv[1:])) else 1)
