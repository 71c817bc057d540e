"""The allowlist proxy. Every destination here is on loopback; egress_test.cpp has the rest."""

import json
import os
import signal
import socket
import ssl
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

from forking import descendants_of, is_named
from harness import ROOT, audit_events, wait_until
from serving import Server
from web_site import Site

# Guest code starts with these helpers. get() fetches a URL, and ask() sends raw text to the proxy
# and returns the socket and the status line.
GUEST_HELPERS = """
import os, socket, urllib.request
def get(url, data=None):
    try:
        return urllib.request.urlopen(url, data).read()
    except urllib.error.HTTPError as error:
        return f'{error.code} {error.read().decode()}'
def ask(text):
    proxy = socket.create_connection(('127.0.0.1', os.environ['https_proxy'].split(':')[2]))
    proxy.sendall(text.encode())
    return proxy, proxy.recv(4096).decode().splitlines()[0]
"""


def allowing(*hosts, more=""):
    return f"network: {{allow: {json.dumps(hosts)}, {more}}}"


def test_a_connection_that_cannot_be_logged_is_refused_and_the_result_withheld(runc, site):
    log = runc.folder / "audit.log"
    code = f"print('up'); input(); print(get('http://{site.address}/')); input()"
    with runc.spawn(GUEST_HELPERS + code, allowing(site.address), "--audit", log) as run:
        assert run.stdout.readline() == b"up\n"
        # The log looks rotated, and its new file cannot be made.
        log.unlink()
        log.mkdir()
        run.stdin.write(b"\n")
        run.stdin.flush()
        assert b"cannot be written to the audit log" in run.stdout.readline()
        log.rmdir()
        run.communicate(b"\n")
    assert run.returncode == 125 and not site.seen
    assert [line["error"]["code"] for line in audit_events(log, "error")] == ["audit_failed"]


def test_a_grade_is_withheld_if_one_of_its_connections_cannot_be_logged(on_backend, site):
    backend = on_backend("bubblewrap")
    log = backend.folder / "audit.log"
    pause = "os.system('sleep 60')"
    code = f"{GUEST_HELPERS}{pause}; print(get('http://{site.address}/')); {pause}"
    request = {"code": code, "cases": [{"expected_stdout": "b'hello'\n"}]}
    policy = allowing(site.address) + "\nlimits: {timeout: 2m}"

    with Server(backend, "--pool=0", "--audit", log, policy=policy) as server:
        def pauses():
            return {pid for pid in descendants_of(server.process.pid) if is_named(pid, "sleep")}

        with ThreadPoolExecutor(1) as caller:
            graded = caller.submit(server.call, "POST", "/v1/grades", request)
            (before,) = wait_until(pauses)
            log.unlink()
            log.mkdir()
            os.kill(before, signal.SIGKILL)
            (after,) = wait_until(lambda: pauses() - {before})
            log.rmdir()
            os.kill(after, signal.SIGKILL)
    assert graded.result().body.get("code") == "audit_failed" and not site.seen
    assert [line["error"]["code"] for line in audit_events(log, "error")] == ["audit_failed"]


def test_a_reply_with_no_proper_head_is_passed_on(runc):
    def answer(listener):
        with listener.accept()[0] as guest:
            guest.recv(4096)
            guest.sendall(b"HTTP/1.0 200 OK\n\nhello")

    with socket.create_server(("127.0.0.1", 0)) as listener, ThreadPoolExecutor(1) as server:
        listener.settimeout(60)
        server.submit(answer, listener)
        address = "%s:%d" % listener.getsockname()
        code = f"{GUEST_HELPERS}print(get('http://{address}/'))"
        assert runc.run(code, allowing(address))["stdout"] == "b'hello'\n"


def test_only_what_is_listed_is_reached_and_each_try_is_audited(mayfly, site):
    with Site() as other:
        done = mayfly.cli(
            "--json",
            "--audit",
            "audit.log",
            "-c",
            GUEST_HELPERS
            + f"""
print(get('http://{site.address}/a'), get('http://{other.address}/b'), socket.if_nameindex())
print(ask('CONNECT {other.address} HTTP/1.1\\r\\n\\r\\n')[1])
print(socket.socket().connect_ex(('127.0.0.1', {site.server_port})) != 0)
""",
            policy=allowing(site.address),
        )
    result = json.loads(done.stdout)
    why = f"{other.address}: it is not in the policy's network.allow"
    assert result["stdout"] == (
        f"b'hello' 403 mayfly: {why}\n [(1, 'lo')]\n" f"HTTP/1.1 403 Forbidden ({why})\nTrue\n"
    )
    assert (site.seen, other.seen) == ([("/a", site.address)], [])
    assert other.address in result["warnings"][0]
    assert [
        (line["id"], line["port"], line["allowed"])
        for line in audit_events(mayfly.folder / "audit.log", "egress")
    ] == [(result["id"], site.server_port, True), *[(result["id"], other.server_port, False)] * 2]


def test_a_name_or_wildcard_reaches_no_internal_address_that_is_not_listed(runc, site):
    port = site.server_port
    code = (
        GUEST_HELPERS
        + f"""
for host in 'localhost', '127.0.0.1', '[::ffff:127.0.0.1]', '[::1]', '2130706433':
    print(ask(f'GET http://{{host}}:{port}/ HTTP/1.1\\r\\n\\r\\n')[1].split()[1], end=' ')
"""
    )
    assert runc.output(code, allowing(f"*:{port}")) == "403 403 403 403 400 "
    assert site.seen == []
    assert runc.output(code, allowing(f"localhost:{port}", site.address)) == "200 200 403 403 400 "


def test_a_request_cannot_name_another_host_or_bring_a_second(runc, site):
    request = (
        f"GET http://{site.address}/one HTTP/1.1\r\nHost: other.localhost\r\n\r\n"
        "GET /two HTTP/1.1\r\nHost: other.localhost\r\n\r\n"
    )
    runc.output(
        GUEST_HELPERS + f"proxy, _ = ask({request!r})\nimport time; time.sleep(0.3)",
        allowing(site.address),
    )
    assert site.seen == [("/one", site.address)]


def test_the_tls_name_must_be_the_allowed_host(mayfly):
    subprocess.run(
        "openssl req -x509 -newkey ed25519 -nodes -subj /CN=localhost".split()
        + ["-keyout", "key", "-out", "cert"],
        cwd=mayfly.folder,
        check=True,
        capture_output=True,
    )
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(mayfly.folder / "cert", mayfly.folder / "key")
    names = []
    tls.sni_callback = lambda connection, name, context: names.append(name)
    with Site(tls=tls) as site:
        result = mayfly.run(
            GUEST_HELPERS
            + f"""
import ssl
for name in 'localhost', 'other.localhost', None:
    proxy, _ = ask('CONNECT localhost:{site.server_port} HTTP/1.1\\r\\n\\r\\n')
    try:
        with ssl._create_unverified_context().wrap_socket(proxy, server_hostname=name) as tls:
            tls.sendall(b'GET / HTTP/1.1\\r\\n\\r\\n')
            print(tls.recv(12))
    except ssl.SSLError as error:
        print(error.reason)
""",
            allowing(f"localhost:{site.server_port}", site.address),
        )
    assert result["stdout"].split("\n") == [
        "b'HTTP/1.1 200'",
        *["TLSV1_ALERT_ACCESS_DENIED"] * 2,
        "",
    ]
    assert names == ["localhost"] and "'other.localhost' is another host" in result["warnings"][0]


def test_many_connections_and_large_bodies_arrive_whole(mayfly, site):
    assert (
        mayfly.output(
            GUEST_HELPERS
            + f"""
from concurrent.futures import ThreadPoolExecutor
data = os.urandom(20 << 20)
print(get('http://{site.address}/', data) == data)
for _ in range(40):
    urllib.request.urlopen('http://{site.address}/bytes/4000000').close()
with ThreadPoolExecutor(48) as pool:
    bodies = set(pool.map(get, ['http://{site.address}/bytes/512000'] * 96))
print(bodies == {{bytes(range(256)) * 2000}})
""",
            allowing(site.address) + "\nlimits: {timeout: 60s}",
        )
        == "True\nTrue\n"
    )


def test_requests_that_are_given_up_free_their_tunnels(runc, site):
    assert (
        runc.output(
            GUEST_HELPERS
            + f"""
for _ in range(34):
    try:
        urllib.request.urlopen('http://{site.address}/slow', timeout=0.01)
    except OSError:
        pass
print(get('http://{site.address}/'))
""",
            allowing(site.address),
        )
        == "b'hello'\n"
    )


def test_connections_and_bytes_are_capped(runc, site):
    code = GUEST_HELPERS + f"print([get('http://{site.address}/') for _ in range(40)][2:4])"
    runc.cli(
        "--audit", "audit.log", "-c", code, policy=allowing(site.address, more="connections: 3")
    )
    assert len(site.seen) == 3 and len(audit_events(runc.folder / "audit.log", "egress")) < 20
    result = runc.run(
        GUEST_HELPERS + f"get('http://{site.address}/bytes/4000000')",
        allowing(site.address, more="bytes: 1MiB"),
    )
    assert (
        result["exception"]["name"] == "IncompleteRead" and "network.bytes" in result["warnings"][0]
    )


def test_between_a_sessions_runs_an_open_connection_moves_no_byte(mayfly):
    def bytes_arrived():
        time.sleep(1)
        try:
            return len(connection.recv(65536))
        except BlockingIOError:
            return 0

    with socket.create_server(("127.0.0.1", 0)) as listener:
        address = f"127.0.0.1:{listener.getsockname()[1]}"
        background = GUEST_HELPERS + f"""
import select, threading, time
tunnel, _ = ask('CONNECT {address} HTTP/1.1\\r\\n\\r\\n')
heard = []
def chat():
    for _ in range(1000):
        tunnel.sendall(b'.')
        if select.select([tunnel], [], [], 0.05)[0]:
            heard.append((tunnel.recv(100), time.time()))
threading.Thread(target=chat).start()
time.sleep(0.3)
"""
        with Server(mayfly, "--pool=0", policy=allowing(address)) as server:
            session = server.session()
            session.value(background)
            listener.settimeout(10)
            with listener.accept()[0] as connection:
                connection.setblocking(False)
                assert bytes_arrived() > 0
                connection.sendall(b"between")
                assert bytes_arrived() == 0
                reopened = time.time()
                said = f"time.sleep(0.5); [(text, at > {reopened - 0.3}) for text, at in heard]"
                assert session.value(said) == "[(b'between', True)]"
                assert bytes_arrived() > 0


def test_an_empty_allowlist_starts_no_proxy(runc, site):
    code = """
import os, socket
print(sorted(name for name in os.environ if name.lower().endswith('p_proxy')),
      socket.socket().connect_ex(('127.0.0.1', 47128)) == 0)
"""
    assert runc.output(code) == "[] False\n"
    assert runc.output(code, allowing(site.address)) == "['HTTP_PROXY', 'http_proxy'] True\n"


def test_pip_installs_a_package_that_imports_in_the_same_run(mayfly, site):
    (mayfly.folder / "base.yaml").write_text(
        f"version: 1\nextends: pypi\nruntime: {mayfly.runtime}\n{allowing(site.address)}\n"
        f"env: {{PIP_INDEX_URL: 'http://{site.address}/simple'}}\n"
        "languages: {python: {image: mayfly/python}}"
    )
    assert (
        mayfly.output(
            """
import subprocess
subprocess.run('pip install -q --retries=0 tinystats==1.2.0'.split(), check=True)
import tinystats
print(tinystats.spread([1, 5]), tinystats.__file__.startswith('/home/user/.local/'))
"""
        )
        == "4 True\n"
    )


def test_the_tutorial(mayfly, site, data_analysis):
    """Runs docs/tutorial.md as written, except for the server's address and the package."""
    policy = (
        f"{data_analysis}\n{allowing(site.address)}\n"
        f"env: {{PIP_INDEX_URL: 'http://{site.address}/simple'}}"
    )
    blocks = [
        block.split("\n```")[0]
        for block in (ROOT / "docs/tutorial.md").read_text().split("```python\n")[1:]
    ]
    with Server(mayfly, "--pool=1", policy=policy) as server:
        program = "\n".join(blocks).replace(":8470", f":{server.port}")
        program = (
            program.replace("humanize==4.12.3", "tinystats==1.2.0")
            .replace("humanize.intword(total)", "tinystats.spread([0, total])")
            .replace("import humanize", "import tinystats")
        )
        done = subprocess.run(
            ["/usr/bin/python3", "-c", program],
            cwd=mayfly.folder,
            text=True,
            env={"PYTHONPATH": ROOT / "clients/python", "PYTHONDONTWRITEBYTECODE": "1"},
            capture_output=True,
        )
    assert done.stdout.splitlines() == [
        "(400000, 4)",
        "'north'",
        "24.5",
        "49",
        "4",
        "9800000",
        "[(1, 'lo')]",
    ], done.stderr
    assert (mayfly.folder / "sales.csv").stat().st_size > 11_000_000
    assert (mayfly.folder / "chart.png").read_bytes().startswith(b"\x89PNG")


def test_a_process_has_the_network_while_it_runs_unless_another_turns_it_off(runc, site):
    with Server(runc, "--pool=0", "--audit=audit.log", policy=allowing(site.address)) as server:
        session = server.session()

        def start(code, **request):
            request["command"] = ["python3", "-c", GUEST_HELPERS + code]
            return "/processes/" + session.call("POST", "/processes", request).body["id"]

        def output_of(process):
            return server.call("GET", session.path + process, Accept="text/event-stream").body

        fetch = f"print(get('http://{site.address}/a'))"
        waiting = start("input()\n" + fetch, stdin=True)
        session.run("'The end of this run leaves the network open.'")
        session.call("POST", waiting + "/stdin", b"\n")
        assert '"status":"ok"' in output_of(waiting) and "403 " not in output_of(waiting)

        closing = start("input()", stdin=True, network=False)
        assert "turned the network off" in output_of(start(fetch))
        session.call("DELETE", closing)
        assert "403 " not in output_of(start(fetch))
    allowed = [line["allowed"] for line in audit_events(runc.folder / "audit.log", "egress")]
    assert allowed == [True, False, True]
