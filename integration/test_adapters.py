"""The adapters, with requests shaped as their clients' sources send them."""

import base64
import gzip
import json
import struct
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import FULL, MAYFLY, audit_events, shared, wait_until
from serving import Server


def b64(text):
    return base64.b64encode(text.encode() if isinstance(text, str) else text).decode()


@pytest.fixture
def server(runc):
    with Server(runc, "--compat=all", "--pool=0") as started:
        yield started


def each_protocol(code):
    """A path and a body that run the code, and the header that has the key."""
    call = {"name": "run_code", "arguments": {"code": code}}
    return {
        "mcp": ("/mcp", {"jsonrpc": "2.0", "id": 0, "method": "tools/call", "params": call}, None),
        "sandboxfusion": ("/run_code", {"code": code, "language": "python"}, None),
        "dify": ("/v1/sandbox/run", {"code": code, "language": "python3"}, "X-Api-Key"),
        "piston": (
            "/api/v2/execute",
            {"language": "python", "version": "*", "files": [{"content": code}]},
            None,
        ),
        "judge0": (
            "/submissions?wait=true",
            {"source_code": code, "language_id": 71},
            "X-Auth-Token",
        ),
        "e2b": ("/sandboxes", {"templateID": "base"}, "X-API-Key"),
    }


def test_adapters_are_off_unless_named(runc):
    with Server(runc, "--compat=dify,Judge0", "--pool=0") as server:
        served = {
            name
            for name, (path, body, _) in each_protocol("1").items()
            if server.call("POST", path, body).status != 404
        }
    assert served == {"dify", "judge0"}
    for flags in ["--compat=e2c"], ["--compat=dify", "--open=piston"]:
        assert runc.call("serve", *flags).returncode == 125


def test_keys_origins_the_scan_and_the_audit_log_apply_to_all(runc):
    key = runc.key("app", "--policy=tight")
    code = "print(eval('6 * 7000'))"
    with Server(
        runc,
        "--compat=all",
        "--open=piston",
        "--keys=keys.json",
        "--audit=audit.log",
        "--pool=0",
        "--policy",
        runc.policy("scan: reject", "tight"),
    ) as server:
        for name, (path, body, header) in each_protocol(code).items():
            with_key = {header: key} if header else {"key": key}
            assert server.call("POST", path, body).status == (200 if name == "piston" else 401)
            assert server.call("POST", path, body, Origin="http://a.test", **with_key).status == 403
            if name == "e2b":  # its request only opens a sandbox
                reply = json.dumps(E2b(server, key).execute(code))
            else:
                reply = json.dumps(server.call("POST", path, body, **with_key).body)
            assert "rejected" in reply and "42000\\n" not in reply, name
        path, body, _ = each_protocol("1")["piston"]
        assert server.call("POST", path, body, Host="a.test", Origin="http://a.test").status == 403
        assert server.call("POST", path, body, Host="mayfly.test").status == 200
        assert server.post({"code": "1"}).status == 401
        assert server.post({"code": "1"}, key=key, Content_Type="text/plain").status == 415
    assert sorted(
        (line["caller"], line["policy"])
        for line in audit_events(runc.folder / "audit.log", "start")
    ) == [*[("(piston)", "test")] * 2, *[("app", "tight")] * 6]


def test_the_rate_is_one_for_all_and_each_refuses_in_its_own_way(runc):
    with Server(runc, "--compat=all", "--rate=1/h", "--pool=0") as server:
        server.run("1")
        replies = {
            name: server.call("POST", path, body)
            for name, (path, body, _) in each_protocol("1").items()
        }
    assert {name: reply.status for name, reply in replies.items()} == {
        "mcp": 200,
        "sandboxfusion": 504,
        "dify": 200,
        "piston": 429,
        "judge0": 429,
        "e2b": 429,
    }
    assert all("passed its rate" in json.dumps(reply.body) for reply in replies.values())
    assert replies["mcp"].body["result"]["isError"] and replies["dify"].body["code"] == -429


def test_no_adapter_opens_the_network_and_each_can_close_it(runc, site):
    code = f"import urllib.request\nprint(urllib.request.urlopen('http://{site.address}').read())"
    with Server(
        runc, "--compat=all", "--pool=0", policy=f"network: {{allow: ['{site.address}']}}"
    ) as server:
        for on in False, True:
            replies = []
            for name in "dify", "judge0":
                path, body, _ = each_protocol(code)[name]
                replies.append(server.call("POST", path, {**body, "enable_network": on}).body)
            replies.append(E2b(server, allow_internet_access=on).execute(code))
            for reply in replies:
                assert ("b'hello'" if on else "HTTP Error 403") in json.dumps(reply)
            assert len(site.seen) == (3 if on else 0)
    with Server(runc, "--compat=dify", "--pool=0") as server:
        reply = server.call(
            "POST", "/v1/sandbox/run", {"language": "python3", "code": code, "enable_network": True}
        )
    assert "Connection refused" in reply.body["data"]["error"] and len(site.seen) == 3


def test_dify(runc):
    runc.engine.build_image("node")
    with Server(runc, "--compat=all", "--pool=0", policy="limits: {timeout: 2s}") as server:

        def run(code, language="python3"):
            return server.call(
                "POST",
                "/v1/sandbox/run",
                {"language": language, "code": code, "preload": "", "enable_network": True},
            )

        assert run(
            "import sys\nprint('<<RESULT>>{}<<RESULT>>')\nprint('w', file=sys.stderr)"
        ).body == {
            "code": 0,
            "message": "success",
            "data": {
                "stdout": "<<RESULT>>{}<<RESULT>>\n",
                "stderr": "w\n",
                "error": "",
                "exit_code": 0,
            },
        }
        assert run("console.log(1)", "nodejs").body["data"]["stdout"] == "1\n"
        for code, exit_code, words in (
            ("1 / 0", 1, "ZeroDivisionError"),
            ("exit(2)", 2, "code 2"),
            ("while True: pass", -1, "error: timeout"),
            ("print('x' * 2 ** 21)", -1, "output_limit"),
        ):
            data = run(code).body["data"]
            assert data["exit_code"] == exit_code and words in data["error"]
        assert (run("1", "bash").status, run(None).status, run(None).body["code"]) == (
            400,
            200,
            -400,
        )
        assert server.call("GET", "/health").body == "ok"


def fusion(server, code, **fields):
    body = {
        "compile_timeout": 60,
        "run_timeout": 60,
        "code": code,
        "stdin": None,
        "memory_limit_MB": 1024,
        "language": "python",
        "files": {},
        "fetch_files": [],
        **fields,
    }
    return server.call("POST", "/run_code", body)


def test_sandboxfusion(server, runc):
    runc.engine.build_image("gcc")
    body = fusion(
        server,
        "open('out', 'w').write(open('in/a').read() + input())",
        stdin="b",
        files={"./in/a": b64("a"), "none": None},
        fetch_files=["out", "in/a", "absent"],
    ).body
    assert (body["status"], body["compile_result"], body["files"]) == (
        "Success",
        None,
        {"out": b64("ab"), "in/a": b64("a")},
    )

    def ending(code, step="run_result", **fields):
        body = fusion(server, code, **fields).body
        return body["status"], body[step]["status"], body[step]["return_code"]

    assert ending("exit(3)") == ("Failed", "Finished", 3)
    assert ending("```python\n1\n```") == ("Failed", "Finished", 1)
    gone = fusion(server, "import os; os.remove('a')", files={"a": ""}, fetch_files=["a"])
    assert (gone.body["status"], gone.body["files"]) == ("Success", {})
    assert ending("while True: pass", run_timeout=0.3) == ("Failed", "TimeLimitExceeded", None)
    assert ending("x = b'x' * (99 << 20)", memory_limit_MB=50) == ("Failed", "Finished", 137)
    assert ending("int main() {}", "compile_result", language="cpp") == ("Success", "Finished", 0)
    assert ending("nonsense", "compile_result", language="cpp") == ("Failed", "Finished", 1)
    assert ending("#include <regex>", "compile_result", language="cpp", compile_timeout=0.05) == (
        "Failed",
        "TimeLimitExceeded",
        None,
    )
    assert [
        fusion(server, "1", **fields).status
        for fields in ({"language": "lean"}, {"files": {"../a": ""}}, {"run_timeout": []})
    ] == [422] * 3


def test_sandboxfusion_sheds_load_only_with_504(runc):
    with Server(
        runc, "--compat=sandboxfusion", "--pool=0", "--max-running=1", "--queue=2"
    ) as server, ThreadPoolExecutor(8) as pool:
        statuses = list(
            pool.map(lambda _: fusion(server, "import time; time.sleep(0.5)").status, range(8))
        )
    assert set(statuses) == {200, 504} and statuses.count(200) >= 3


def test_humaneval_and_mbpp_from_32_threads(runc):
    """A sample; `scripts/test-full data` runs every task."""
    with gzip.open(shared("data/HumanEval.jsonl.gz"), "rt") as lines:
        tasks = [
            (
                task["prompt"] + task["canonical_solution"],
                f"{task['test']}\ncheck({task['entry_point']})",
            )
            for task in map(json.loads, lines)
        ]
    for task in json.loads(shared("data/sanitized-mbpp.json").read_text()):
        tasks.append(
            ("\n".join([*task["test_imports"], task["code"]]), "\n".join(task["test_list"]))
        )
    assert len(tasks) == 164 + 427
    tasks = tasks if FULL else tasks[::16]
    # The wrong solution: every function that it defines raises.
    spoil = (
        "for name, value in list(globals().items()):\n"
        "    if type(value).__name__ == 'function': globals()[name] = lambda *_: 1 / 0"
    )
    programs = [f"{code}\n{change}\n{test}\n" for code, test in tasks for change in ("", spoil)]
    with Server(
        runc, "--compat=sandboxfusion", policy="limits: {timeout: 60s}"
    ) as server, ThreadPoolExecutor(32) as pool:
        verdicts = list(pool.map(lambda code: fusion(server, code).body["status"], programs))
    assert verdicts == ["Success", "Failed"] * len(tasks)


def judge(server, code, query="", language_id=71, **fields):
    return server.call(
        "POST",
        f"/submissions/?wait=true&{query}",
        {"source_code": code, "language_id": language_id, **fields},
    )


def test_judge0_verdicts(mayfly):
    mayfly.engine.build_image("gcc")
    with Server(mayfly, "--compat=judge0", "--pool=0") as server:
        reply = judge(
            server,
            "import sys; print(input(), sys.argv[1:], ' ')",
            stdin="hi",
            cpu_time_limit="2.0",
            command_line_arguments="a 'b c' d\\ e",
            expected_output="hi ['a', 'b c', 'd e']\r\n\n",
        )
        assert (
            reply.status == 201
            and float(reply.body.pop("time")) < 2
            and reply.body.pop("memory") > 1000
        )
        assert reply.body == {
            "token": reply.body["token"],
            "stdout": "hi ['a', 'b c', 'd e']  \n",
            "stderr": None,
            "compile_output": None,
            "message": None,
            "status": {"id": 3, "description": "Accepted"},
        }
        for status, code, fields in [
            (4, "print(1)", {"expected_output": "2"}),
            (3, "import time; time.sleep(1)", {"cpu_time_limit": 0.5}),
            (5, "import time; time.sleep(9)", {"wall_time_limit": 0.3}),
            (6, "nonsense", {"language_id": 50}),
            (7, "kill -SEGV $$", {"language_id": 46}),
            (10, "import os; os.abort()", {}),
            (11, "exit(3)", {}),
            (8, "print('x' * 2 ** 21)", {}),
            (12, "x = b'x' * (99 << 20)", {"memory_limit": 60000}),
            (
                3,
                "echo a >&2",
                {"language_id": 46, "redirect_stderr_to_stdout": True, "expected_output": "a"},
            ),
        ]:
            assert judge(server, code, **fields).body["status"]["id"] == status, code
        busy = judge(server, "while True: pass", "fields=status_id,time", cpu_time_limit=0.3).body
        assert busy["status_id"] == 5 and 0.3 < float(busy["time"]) < 1


def test_judge0_encodings_and_refusals(server):
    code = "import sys; sys.stdout.buffer.write(b'\\xff')"
    plain = judge(server, code).body
    assert (
        "base64_encoded=true" in plain["error"]
        and server.call("GET", f"/submissions/{plain['token']}").status == 400
    )
    assert (
        server.call("GET", f"/submissions/{plain['token']}?base64_encoded=true").body["stdout"]
        == "/w=="
    )
    everything = judge(
        server,
        base64.encodebytes(code.encode() + b" " * 80).decode(),
        "base64_encoded=true&fields=*",
        expected_output="/w==",
    ).body
    assert (everything["status_id"], everything["language"]["id"], everything["exit_code"]) == (
        3,
        71,
        0,
    )
    for name, value in {
        "language_id": 72,
        "cpu_time_limit": 11,
        "memory_limit": 999_999,
        "enable_network": True,
        "callback_url": "http://127.0.0.1:1",
        "compiler_options": "-O3",
        "additional_files": "UEs=",
    }.items():
        reply = judge(server, "1", **{name: value})
        assert (reply.status, list(reply.body)) == (422, [name])
    assert (
        judge(server, "1", "fields=nope").status == 400
        and server.call("GET", "/submissions/absent").status == 404
    )
    languages = server.call("GET", "/languages").body
    assert {language["id"] for language in languages} >= {46, 50, 52, 54, 63, 71}
    assert {language["name"] for language in languages} == {
        "Bash", "C", "C++", "JavaScript", "Python"
    }


def test_judge0_caps_a_batchs_reply(server):
    token = judge(server, "1", stdin="x" * (2 << 20)).body["token"]
    path = "/submissions/batch?fields=stdin&tokens="
    assert [server.call("GET", path + ",".join([token] * n)).status for n in (2, 20)] == [200, 413]


def test_batches_of_one_program_share_a_sandbox(runc):
    code = "import os; print(int(input()) * 2, os.path.exists('trace')); open('trace', 'w')"
    pairs = [("1", "2 False"), ("2", "4 False"), ("3", "7 False")]
    submissions = [{"source_code": code, "language_id": 71, "stdin": given, "expected_output": out}
                   for given, out in pairs]
    tests = [{"input": {"stdin": given}, "output": {"stdout": out}} for given, out in pairs]
    config = {"dataset_type": "CommonOJDataset", "language": "python",
              "provided_data": {"test": tests}}
    log = runc.folder / "audit.log"
    with Server(runc, "--compat=all", "--pool=0", "--audit", log) as server:
        created = server.call("POST", "/submissions/batch", {"submissions": submissions}).body
        path = "/submissions/batch?tokens=" + ",".join(entry["token"] for entry in created)

        def statuses():
            return [shown["status"]["id"] for shown in server.call("GET", path).body["submissions"]]

        wait_until(lambda: min(statuses()) > 2)
        assert statuses() == [3, 3, 4]
        assert len({record["sandbox_id"] for record in audit_events(log, "result")}) == 1

        body = {"dataset": "mine", "id": 1, "completion": f"```py\n{code}\n```", "config": config}
        reply = server.call("POST", "/submit", body).body
    assert not reply["accepted"]
    assert [test["passed"] for test in reply["tests"]] == [True, True, False]


def test_judge0_batches_are_polled_by_their_own_key(runc):
    key, other = runc.key("a"), runc.key("b")
    with Server(
        runc, "--compat=judge0", "--keys=keys.json", "--pool=0", "--max-running=2"
    ) as server:
        batch = [{"source_code": f"print({number})", "language_id": 71} for number in range(6)]
        created = server.call(
            "POST",
            "/submissions/batch",
            {"submissions": [*batch, {"language_id": 71}]},
            X_Auth_Token=key,
        )
        assert (created.status, created.body.pop()) == (201, {"source_code": ["can't be blank"]})
        tokens = ",".join(entry["token"] for entry in created.body)

        def poll(key):
            return server.call(
                "GET", f"/submissions/batch?tokens={tokens},absent&X-Auth-Token={key}"
            ).body["submissions"]

        wait_until(lambda: all(entry["status"]["id"] == 3 for entry in poll(key)[:-1]))
        assert [entry and entry["stdout"] for entry in poll(key)] == [
            *(f"{number}\n" for number in range(6)),
            None,
        ]
        assert poll(other) == [None] * 7
        assert (
            server.call("POST", "/submissions/batch", {"submissions": batch * 4}, key=key).status
            == 400
        )
        slow = server.call(
            "POST",
            "/submissions",
            {"source_code": "import time; time.sleep(9)", "language_id": 71},
            key=key,
        ).body
        wait_until(
            lambda: server.call("GET", f"/submissions/{slow['token']}", key=key).body["status"][
                "id"
            ]
            == 2
        )


class E2b:
    """Calls as the Python SDK makes them."""

    def __init__(self, server, key="e2b_00", **fields):
        self.server = server
        reply = server.call(
            "POST",
            "/sandboxes",
            {
                "templateID": "code-interpreter-v1",
                "timeout": 300,
                "autoPause": False,
                "autoResume": {"enabled": False},
                "secure": True,
                "allow_internet_access": True,
                "metadata": {},
                "envVars": {},
                **fields,
            },
            X_API_KEY=key,
        )
        assert reply.status == 201 and {"templateID", "clientID", "envdVersion"} < set(reply.body)
        self.id = reply.body["sandboxID"]
        self.headers = {
            "E2b_Sandbox_Id": self.id,
            "E2b_Sandbox_Port": "49983",
            "X_Access_Token": reply.body["envdAccessToken"],
        }

    def call(self, method, path, body=None, **headers):
        return self.server.call(method, path, body, **{**self.headers, **headers})

    def execute(self, code):
        lines = self.call(
            "POST",
            "/execute",
            {"code": code, "context_id": None, "language": None, "env_vars": None},
        ).body
        return [json.loads(line) for line in lines.splitlines()]


@pytest.mark.parametrize("flags, without_token", [([], 200), (["--e2b-require-token"], 401)])
def test_e2b_contexts_refuse_a_wrong_token_and_can_require_one(runc, flags, without_token):
    key = runc.key("a")
    with Server(runc, "--compat=e2b", "--keys=keys.json", "--pool=0", *flags) as server:
        sandbox = E2b(server, key)
        assert sandbox.call("GET", "/contexts").status == 200
        for method in "GET", "POST":
            assert sandbox.call(method, "/contexts", {}, X_Access_Token="wrong").status == 401
        assert server.call("GET", "/contexts", E2b_Sandbox_Id=sandbox.id).status == without_token


def test_e2b_as_the_python_sdk_calls_it(runc):
    key = runc.key("a")
    with Server(
        runc, "--compat=e2b", "--keys=keys.json", "--pool=0", policy="limits: {timeout: 1s}"
    ) as server:
        sandbox = E2b(server, key, timeout=999_999)
        count, out, result, _ = sandbox.execute("print('é'); 1 + 1")
        assert count["execution_count"] == 1 and abs(out["timestamp"] / 1e9 - time.time()) < 60
        assert result == {"type": "result", "is_main_result": True, "text": "2"}
        assert sandbox.execute("while True: pass")[1]["name"] == "TimeoutError"

        form = (
            b'--bb\r\nContent-Disposition: form-data; name="file"; filename="a%22b"\r\n'
            b'Content-Type: text/plain\r\n\r\nhi\r\n--bb--\r\n'
        )
        assert (
            sandbox.call(
                "POST", "/files", form, Content_Type="multipart/form-data; boundary=bb"
            ).body[0]["path"]
            == '/home/user/a"b'
        )
        assert (
            sandbox.call(
                "POST", "/files", form[:-10], Content_Type="multipart/form-data; boundary=bb"
            ).status
            == 400
        )
        message = json.dumps(
            {"process": {"cmd": "/bin/bash", "args": ["-l", "-c", "cat a*"]}, "stdin": False}
        ).encode()
        frames = sandbox.call(
            "POST",
            "/process.Process/Start",
            struct.pack(">BI", 0, len(message)) + message,
            Content_Type="application/connect+json",
            Connect_Timeout_Ms="60000",
        ).body
        assert b'{"stdout":"aGk="}' in frames and frames.endswith(b"\2\0\0\0\2{}")

        (listed,) = server.call("GET", "/v2/sandboxes?state=running,paused", X_API_KEY=key).body
        assert {
            "startedAt",
            "endAt",
            "cpuCount",
            "memoryMB",
            "diskSizeMB",
            "state",
            "envdVersion",
        } < set(listed)
        assert listed["endAt"] < time.strftime("%FT%T", time.gmtime(time.time() + 3700))
        assert sandbox.call("GET", "/files?path=a%22b", X_Access_Token="wrong").status == 401
        assert sandbox.call("GET", "/files?path=a%22b").body == b"hi"
        runc.call("keys", "revoke", "a", "--keys=keys.json")
        assert sandbox.call("GET", "/files?path=a%22b").status == 401


def test_keyless_callers_cannot_find_each_others_sandboxes(runc):
    with Server(runc, "--compat=e2b", "--open=e2b", "--keys=/dev/null", "--pool=0") as server:
        assert E2b(server).execute("1")[1]["text"] == "1"
        assert server.call("GET", "/v2/sandboxes").status == 403


def test_mcp_keeps_no_session_that_nobody_can_name(runc):
    with Server(runc, "--compat=mcp", "--rate=3/h", "--pool=0") as server:
        path, body, _ = each_protocol("1")["mcp"]
        for ends in True, False:
            body["params"]["arguments"].update(session="new", end_session=ends)
            assert server.call("POST", path, body).body["result"]["isError"] != ends
            server.wait_for("mayfly_sessions", 0)


def test_mcp_refusals_of_the_stateless_era(server):
    def status_and_code(method, version="2026-07-28", meta=True, **headers):
        fields = {
            "io.modelcontextprotocol/protocolVersion": version,
            "io.modelcontextprotocol/clientCapabilities": {},
        }
        body = {
            "jsonrpc": "2.0",
            "id": 1,
            "method": method,
            "params": {"_meta": fields if meta else {}, "name": "other", "uri": "a:b"},
        }
        reply = server.call(
            "POST",
            "/mcp",
            body,
            **{"MCP_Protocol_Version": version, "Mcp_Method": method, **headers},
        )
        return reply.status, reply.body["error"]["code"]

    assert status_and_code("tools/list", meta=False) == (400, -32602)
    assert (
        status_and_code("tools/list", Mcp_Method="ping")
        == status_and_code("tools/call")
        == (400, -32020)
    )
    assert status_and_code("tools/call", Mcp_Name=f"=?base64?{b64('other')}?=") == (200, -32602)
    assert status_and_code("resources/read", Mcp_Name="other") == (400, -32020)
    assert status_and_code("resources/read", Mcp_Name="a:b") == (200, -32602)
    assert status_and_code("tools/list", "1999-01-01") == (400, -32022)
    assert status_and_code("ping") == (404, -32601)
    assert (
        server.call("POST", "/mcp", "{").body["error"]["code"] == -32700
        and server.call("GET", "/mcp").status == 405
    )


def test_mcp_clients_do_not_share_a_sessions_name(server):
    def run(client, code):
        call = {"name": "run_code", "arguments": {"code": code, "session": "main"}}
        reply = server.call(
            "POST",
            "/mcp",
            {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": call},
            Mcp_Session_Id=client,
        )
        return reply.body["result"]["structuredContent"]

    run("a", "x = 1")
    assert (run("a", "x")["result"], run("b", "x")["status"]) == ("1", "error")
    assert server.call("DELETE", "/mcp", Mcp_Session_Id="a").status == 204
    assert "session is new" in run("a", "x")["notes"][0]


def test_mcp_sessions_keep_state_and_outlive_a_kill_for_memory(runc):
    runc.engine.build_image("node")

    def run(session, code, **arguments):
        call = {"name": "run_code", "arguments": {"code": code, "session": session, **arguments}}
        message = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": call}
        return server.call("POST", "/mcp", message).body["result"]["structuredContent"]

    with Server(runc, "--compat=mcp", "--pool=0") as server:
        run("node", "let x = 21", language="javascript")
        assert run("node", "x * 2")["result"] == "42"
        run("main", "x=21; cd /tmp", language="bash")
        assert run("main", "echo $x $PWD", language="bash")["stdout"] == "21 /tmp\n"

        killed = run("main", "b'x' * (400 << 20)", files=[{"path": "a", "content": "kept"}])
        assert killed["restarted"] and killed["session"] == "main"
        assert "variables are gone" in killed["notes"][0] and "imports again" in killed["notes"][-1]
        after = run("main", "open('a').read()")
        assert after["result"] == "'kept'" and "restarted" not in after


def test_mcp_on_stdio_answers_what_it_can_and_leaves_nothing(runc):
    def call(id, code):
        return json.dumps(
            {
                "jsonrpc": "2.0",
                "id": id,
                "method": "tools/call",
                "params": {"name": "run_code", "arguments": {"code": code}},
            }
        )

    lines = [
        "not json",
        "",
        "x" * (33 << 20),
        call(2, "print(2)"),
        call(3, "while True: pass"),
        '{"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": 1}}',
    ]
    with subprocess.Popen(
        [MAYFLY, "mcp", "--pool=0", "--policy", runc.policy("limits: {timeout: 200s}")],
        env=runc.env,
        text=True,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
    ) as process:
        print("\ufeff" + call(1, "while True: pass"), end="\r\n", file=process.stdin, flush=True)
        (cancelled,) = wait_until(lambda: runc.engine.containers("status=running"))
        print(*lines, sep="\r\n", file=process.stdin, flush=True)
        replies = [json.loads(process.stdout.readline()) for _ in range(3)]
        # The end of stdin stops every run, so the cancellation must show before it.
        wait_until(lambda: cancelled not in runc.engine.containers())
        assert process.communicate(timeout=60)[0] == "" and process.returncode == 0
    assert [reply["error"]["code"] for reply in replies[:2]] == [-32700, -32600]
    assert (replies[2]["id"], replies[2]["result"]["structuredContent"]["stdout"]) == (2, "2\n")
