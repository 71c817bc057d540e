"""Stands in front of a real engine, and breaks the calls that a test picks."""

import contextlib
import json
import os
import re
import socket
import socketserver
import threading


class Exchange:
    def __init__(self, head, body, client, proxy):
        self.head, self.body, self.client, self.proxy = head, body, client, proxy

    def send(self):
        self.proxy.flowing.wait()
        upstream = socket.socket(socket.AF_UNIX)
        upstream.connect(self.proxy.engine_socket)
        head = re.sub(rb"Content-Length: \d+", b"Content-Length: %d" % len(self.body), self.head)
        if b"Upgrade" not in head:  # HTTP/1.0 has one reply to a connection, and no chunks
            head = head.replace(b"HTTP/1.1", b"HTTP/1.0", 1)
        upstream.sendall(head + self.body)
        return upstream

    def fetch(self):
        with self.send() as upstream:
            head, _, body = upstream.makefile("rb").read().partition(b"\r\n\r\n")
        return int(head.split()[1]), body

    def reply(self, status, value):
        self.client.sendall(b"HTTP/1.0 %d X\r\n\r\n%s" % (status, json.dumps(value).encode()))

    def forward(self, before_sending=lambda data: None, before_replying=lambda data: None):
        """`before_sending` gets what the client sends after its request, as on an attach.

        `before_replying` gets what the engine sends.
        """
        def copy(source, target, look):
            with contextlib.suppress(OSError):
                while data := source.recv(65536):
                    self.proxy.flowing.wait()
                    look(data)
                    target.sendall(data)
            with contextlib.suppress(OSError):
                target.shutdown(socket.SHUT_RDWR)

        with self.send() as upstream:
            sending = (self.client, upstream, before_sending)
            threading.Thread(target=copy, args=sending, daemon=True).start()
            copy(upstream, self.client, before_replying)


class FaultProxy(socketserver.ThreadingUnixStreamServer):
    daemon_threads = True
    request_queue_size = 128

    def __init__(self, engine_socket):
        self.engine_socket, self.rules = engine_socket, {}
        self.clients, self.flowing = set(), threading.Event()  # clear it to stall every call
        self.flowing.set()
        super().__init__(engine_socket + ".proxy", None)
        self.address = f"unix://{self.server_address}"
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def __exit__(self, *error):
        self.shutdown()
        self.server_close()
        os.unlink(self.server_address)

    def cut(self):
        for client in self.clients.copy():
            with contextlib.suppress(OSError):
                client.shutdown(socket.SHUT_RDWR)

    @contextlib.contextmanager
    def absent(self):
        """Meanwhile there is no socket, as while an engine restarts."""
        os.rename(self.server_address, self.server_address + ".away")
        self.cut()
        try:
            yield
        finally:
            os.rename(self.server_address + ".away", self.server_address)

    def edit_reply(self, pattern, edit):
        def rule(exchange):
            status, body = exchange.fetch()
            value = json.loads(body)
            edit(value)
            exchange.reply(status, value)
        self.rules[pattern] = rule

    def edit_request(self, pattern, edit):
        def rule(exchange):
            value = json.loads(exchange.body)
            edit(value)
            exchange.body = json.dumps(value).encode()
            exchange.forward()
        self.rules[pattern] = rule

    def finish_request(self, client, address):
        reader, head = client.makefile("rb"), b""
        while not head.endswith(b"\r\n\r\n"):
            if not (line := reader.readline()):
                return
            head += line
        length = re.search(rb"Content-Length: (\d+)", head)
        body = reader.read(int(length[1])) if length else b""
        call = head.split(b"\r\n")[0].decode()
        rule = next((rule for pattern, rule in self.rules.items() if re.search(pattern, call)),
                    Exchange.forward)
        self.clients.add(client)
        with contextlib.suppress(OSError):
            rule(Exchange(head, body, client, self))
        self.clients.discard(client)
