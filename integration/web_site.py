"""A web server on loopback for guests to reach, which is also an index of one Python package.

As a program, it serves on the port that it is given.
"""

import http.server
import io
import sys
import threading
import time
import zipfile

WHEEL = "tinystats-1.2.0-py3-none-any.whl"


def wheel():
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as files:
        files.writestr(
            "tinystats.py", "def spread(values):\n    return max(values) - min(values)\n"
        )
        for name, text in {
            "METADATA": "Metadata-Version: 2.1\nName: tinystats\nVersion: 1.2.0\n",
            "WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
            "RECORD": "",
        }.items():
            files.writestr(f"tinystats-1.2.0.dist-info/{name}", text)
    return archive.getvalue()


class Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_GET(self):
        self.server.seen.append((self.path, self.headers["Host"]))
        body = self.rfile.read(int(self.headers.get("Content-Length", 0))) or b"hello"
        if self.path == "/simple/tinystats/":
            body = f'<a href="/{WHEEL}">{WHEEL}</a>'.encode()
        if self.path == f"/{WHEEL}":
            body = wheel()
        if self.path == "/slow":
            time.sleep(20)
        if self.path.startswith("/bytes/"):
            body = bytes(range(256)) * (int(self.path[7:]) // 256)
        self.send_response(200)
        self.send_header("Content-Type", "text/html")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)
        self.close_connection = False  # a server that would take a second request

    do_POST = do_GET

    def log_message(self, *arguments):
        pass


class Site(http.server.ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self, port=0, tls=None):
        super().__init__(("127.0.0.1", port), Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, True, do_handshake_on_connect=False)
        self.seen = []
        self.address = f"127.0.0.1:{self.server_port}"

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.05]).start()
        return self

    def __exit__(self, *error):
        self.shutdown()
        self.socket.close()

    def handle_error(self, *arguments):
        pass


if __name__ == "__main__":
    with Site(int(sys.argv[1])):
        print("ready", flush=True)
        sys.stdin.read()
