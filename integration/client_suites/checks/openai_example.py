"""Runs the E2B example of OpenAI's Agents SDK, with each of its two types of sandbox.

The example saves a workspace and restores it in a new sandbox. Then it asks a model about some
files. Here the model is a script: it calls the example's shell tool, and then ends the turn.
"""

import contextlib
import json
import os
import subprocess
import sys
import threading
from collections.abc import Iterator
from http.server import BaseHTTPRequestHandler, HTTPServer
from typing import Any

EXAMPLE = "examples/sandbox/extensions/e2b_runner.py"
ANSWER = "The scripted model has read the workspace."
# Each command, with the output and the exit code that it must have in the example's workspace.
COMMANDS = {
    "pwd": ("/workspace\n", 0),
    "ls -A | LC_ALL=C sort": ("README.md\ncustomer.md\nnext_steps.md\n", 0),
    "grep Name customer.md": ("- Name: Northwind Health.\n", 0),
    "echo kept > note.txt": ("", 0),
    "cat note.txt; exit 3": ("kept\n", 3),
}

SHELL_CALL = {"type": "shell_call", "id": "sh_1", "call_id": "call_1", "status": "completed",
              "action": {"commands": list(COMMANDS)}}
MESSAGE = {"type": "message", "id": "msg_1", "role": "assistant", "status": "completed",
           "content": [{"type": "output_text", "text": ANSWER, "annotations": []}]}


@contextlib.contextmanager
def scripted_model(tool_outputs: list[Any]) -> Iterator[str]:
    """Serves the Responses API, and gives its URL. It adds the tool's outputs to the list."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            results = [item for item in request["input"] if item.get("type") == "shell_call_output"]
            for result in results:
                tool_outputs.extend(result["output"])
            body = json.dumps({"id": "resp_1", "object": "response", "status": "completed",
                               "created_at": 0, "model": request["model"],
                               "output": [MESSAGE if results else SHELL_CALL]}).encode()
            self.send_response(200)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/v1"
        finally:
            server.shutdown()


def check_example(sandbox_type: str) -> None:
    tool_outputs: list[Any] = []
    with scripted_model(tool_outputs) as url:
        variables = {"OPENAI_BASE_URL": url, "OPENAI_API_KEY": "unused",
                     "OPENAI_AGENTS_DISABLE_TRACING": "true"}
        printed = subprocess.check_output([sys.executable, EXAMPLE, "--sandbox-type", sandbox_type],
                                          env={**os.environ, **variables}, text=True)
    assert printed.splitlines() == [f"snapshot round-trip ok ({sandbox_type}, tar)", ANSWER]
    endings = [(output["stdout"], output["outcome"]["exit_code"]) for output in tool_outputs]
    assert endings == list(COMMANDS.values())


def test_plain_sandbox() -> None:
    check_example("e2b")


def test_code_interpreter_sandbox() -> None:
    check_example("e2b_code_interpreter")
