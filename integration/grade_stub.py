"""A stand-in for `mayfly serve` on loopback, whose replies to grade requests a test can script."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

ACCEPTED = {
    "id": "0123456789abcdef",
    "status": "accepted",
    "passed": 1,
    "total": 1,
    "compile_output": "",
    "warnings": [],
    "cases": [
        {"name": "1", "status": "accepted", "exit_code": 0, "wall_ms": 1.0, "cpu_ms": 1.0,
         "peak_memory_bytes": 1}
    ],
}
# A scripted answer that closes the connection with no reply.
HANG_UP = (None, None)


def accept(request):
    return 200, ACCEPTED


def problem(status, code, retryable):
    return status, {"code": code, "message": f"scripted {code}", "fix": "-", "retryable": retryable}


def in_turn(*answers):
    """Returns a script that gives these answers, and then accepts everything."""
    left = list(answers)
    return lambda request: left.pop(0) if left else accept(request)


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.count += 1
        status, body = self.server.answer(request)
        if status is None:
            self.close_connection = True
            return
        data = json.dumps(body).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/problem+json" if status >= 400
                         else "application/json")
        self.send_header("Content-Length", str(len(data)))
        if status == 429:
            self.send_header("Retry-After", "1")
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, *arguments):
        pass


class GradeStub(ThreadingHTTPServer):
    """`answer` turns a request's JSON into the reply's status and JSON."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.answer = accept
        self.count = 0

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.02]).start()
        return self

    def __exit__(self, *error):
        self.shutdown()
        self.server_close()

    def handle_error(self, request, address):
        """The tests kill their clients, so a broken connection is no news."""
