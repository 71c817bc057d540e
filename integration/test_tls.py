"""The server over TLS, with a certificate that is renewed while it runs."""

import contextlib
import json
import socket
import ssl
import subprocess
import time

import pytest

from harness import MAYFLY, wait_until
from serving import Server


def openssl(folder, command):
    subprocess.run(["openssl", *command.split()], cwd=folder, check=True, capture_output=True)


def issue(folder, name, signer=None, days=30, is_authority=True):
    """Makes NAME.key and NAME.pem. The server's file has its signer's certificate too."""
    command = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes"
    command += f" -keyout {name}.key -out {name}.pem -subj /CN={name} -days {days}"
    if signer:
        command += f" -CA {signer}.pem -CAkey {signer}.key"
    if is_authority:
        return openssl(folder, command + " -addext keyUsage=keyCertSign")
    openssl(folder, command + " -addext subjectAltName=IP:127.0.0.1")
    with (folder / f"{name}.pem").open("a") as chain:
        chain.write((folder / f"{signer}.pem").read_text())


@pytest.fixture
def files(tmp_path):
    issue(tmp_path, "root")
    issue(tmp_path, "middle", "root")
    issue(tmp_path, "server", "middle", is_authority=False)
    return tmp_path


@pytest.fixture
def start(runc, files):
    def serve(*flags):
        trust = ssl.create_default_context(cafile=files / "root.pem")
        tls_flags = ["--tls-cert=server.pem", "--tls-key=server.key", "--pool=0"]
        return Server(runc, *tls_flags, *flags, tls=trust)

    return serve


def shown_certificate(server):
    with contextlib.closing(server.open("GET", "/healthz")) as connection:
        return connection.sock.getpeercert(binary_form=True)


def test_runs_streams_and_refusals_pass_through_tls(runc, start):
    key = runc.key("web")
    with start("--keys=keys.json", "--max-body=4MiB") as server:
        assert "https://127.0.0.1" in server.log.read_text()
        text = "é" * 400_000
        echo = {"code": "print(input())", "stdin": text}
        assert server.post(echo, key=key).body["stdout"] == text + "\n"
        events = server.post({"code": "print(42)"}, key=key, Accept="text/event-stream").body
        assert "event: stdout" in events and "event: result" in events
        # These two are refused while their bodies are still arriving.
        assert server.post(echo).body["code"] == "unauthorized"
        assert server.post({"code": "#" * (5 << 20)}, key=key).body["code"] == "request_too_large"


def test_a_caller_that_hangs_up_cancels_its_run(start):
    with start() as server:
        connection = server.open("POST", "/v1/runs", {"code": "import time; time.sleep(9)"})
        server.wait_for("mayfly_running", 1)
        connection.close()
        server.wait_for('mayfly_errors_total{code="cancelled"', 1)


def test_plain_http_an_old_protocol_and_a_silent_client_get_nothing(start):
    with start("--read-timeout=300ms") as server:
        for request in (b"GET /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n", b""):
            with socket.create_connection(("127.0.0.1", server.port), 10) as client:
                client.sendall(request)
                with contextlib.suppress(ConnectionResetError):
                    assert b"HTTP" not in client.recv(1000)

        def shakes_hands(version):
            command = f"openssl s_client -connect 127.0.0.1:{server.port} -{version}"
            command += " -cipher DEFAULT@SECLEVEL=0"
            return subprocess.run(command.split(), input=b"", capture_output=True).returncode == 0

        assert not shakes_hands("tls1_1") and shakes_hands("tls1_2") and shakes_hands("tls1_3")


def test_a_reload_takes_a_renewed_certificate_and_no_bad_one(runc, start, files):
    def days_left():
        expiry = server.metric("mayfly_certificate_expiry_timestamp_seconds")
        return round((expiry - time.time()) / 86400)

    with start() as server:
        first = shown_certificate(server)
        slow_run = {"code": "import time; time.sleep(2); print(1)"}
        under_way = server.open("POST", "/v1/runs", slow_run)
        wait_until(lambda: server.metric("mayfly_running"))
        old_key = (files / "server.key").read_text()
        issue(files, "server", "middle", days=20, is_authority=False)
        new_key = (files / "server.key").read_text()
        old_hash = server.policy_hash()
        runc.policy("limits: {memory: 100m}")

        (files / "server.key").write_text(old_key)
        assert not server.reload()
        assert (shown_certificate(server), days_left()) == (first, 30)
        assert server.policy_hash() == old_hash
        (files / "server.key").write_text(new_key)
        renewed = (files / "server.pem").read_text()
        openssl(files, "x509 -new -subj /CN=late -key server.key -days 0 -out server.pem")
        assert not server.reload() and "valid only from" in server.log.read_text()
        (files / "server.pem").write_text(renewed)
        assert server.reload()
        assert shown_certificate(server) != first and days_left() == 20
        assert json.load(under_way.getresponse())["stdout"] == "1\n"


@pytest.mark.parametrize(
    "chain, key, cause",
    [
        ("server.pem", None, "needs both"),
        ("absent.pem", "server.key", "--tls-cert: cannot read"),
        ("server.key", "server.pem", "has no certificate"),
        ("server.pem", "root.key", "is not the key of the first certificate"),
        ("server.der", "server.key", "not in the PEM format"),
        ("server.pem", "locked.key", "passphrase"),
        ("cut.pem", "server.key", "damaged"),
        ("root.pem", "root.key", "does not allow its key to sign"),
    ],
)
def test_a_bad_certificate_stops_the_start(files, chain, key, cause):
    openssl(files, "x509 -in server.pem -outform DER -out server.der")
    openssl(files, "pkey -in server.key -aes256 -passout pass:secret -out locked.key")
    (files / "cut.pem").write_text((files / "server.pem").read_text()[:200])
    command = [MAYFLY, "serve", "--listen=127.0.0.1:0", "--pool=0", "--tls-cert", chain]
    command += ["--tls-key", key] if key else []
    done = subprocess.run(command, cwd=files, env={}, capture_output=True, text=True, timeout=20)
    assert done.returncode == 125 and cause in done.stderr, done.stderr
