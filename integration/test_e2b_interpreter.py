"""E2B's code interpreter: its results, its contexts, and a kill during an execution."""

import http.client
import json

import pytest

from harness import ROOT, Mayfly
from serving import Server


class Interpreter:
    def __init__(self, server):
        self.server = server
        created = server.call("POST", "/sandboxes", {"templateID": "base"}).body
        self.id = created["sandboxID"]
        self.headers = {"E2b_Sandbox_Id": self.id, "X_Access_Token": created["envdAccessToken"]}

    def call(self, method, path, body=None):
        return self.server.call(method, path, body, **self.headers).body

    def events(self, kind, code, **request):
        lines = self.call("POST", "/execute", {"code": code, **request}).splitlines()
        return [event for event in map(json.loads, lines) if event["type"] == kind]

    def result(self, code, **request):
        (result,) = self.events("result", code, **request)
        return result

    def printed(self, code, **request):
        return "".join(event["text"] for event in self.events("stdout", code, **request))

    def kill(self):
        self.server.call("DELETE", f"/sandboxes/{self.id}")


@pytest.fixture(scope="module")
def server(engine, tmp_path_factory):
    mayfly = Mayfly(engine, "runc", tmp_path_factory.mktemp("interpreter"))
    with Server(mayfly, "--compat=e2b", "--pool=0") as started:
        yield started


@pytest.fixture
def sandbox(server):
    opened = Interpreter(server)
    yield opened
    opened.kill()


def test_a_result_has_the_forms_that_e2b_gives(sandbox):
    assert sandbox.result("'word'")["text"] == "word"
    assert sandbox.result("{'a': [1, float('nan')], 2: None}")["json"] == {
        "a": [1, None], "2": None
    }
    for code in "[object()]", "list(range(200_000))", "cycle = []; cycle.append(cycle); cycle":
        assert set(sandbox.result(code)) == {"type", "is_main_result", "text"}
    offered = sandbox.result("""
class Offer:
    def _repr_pdf_(self): return b'%PDF'
    def _repr_mimebundle_(self, **options): return {'application/x-own': {'a': 1}}
Offer()""")
    assert (offered["pdf"], offered["extra"]) == ("JVBERg==", {"application/x-own": {"a": 1}})
    assert sandbox.result("import os; 'MAYFLY_RESULT_FORMS' in os.environ")["text"] == "False"


def test_a_native_session_has_none_of_those_forms(server):
    assert server.session().run("[1]")["results"] == [{"text/plain": "[1]"}]


def test_bash_keeps_its_state_in_each_context(sandbox):
    other = sandbox.call("POST", "/contexts", {"language": "bash", "cwd": "/tmp"})["id"]
    sandbox.printed("x=1; mkdir d; cd d", language="bash")
    assert sandbox.printed("echo $x $PWD; ls -A ..", language="bash") == "1 /home/user/d\nd\n"
    assert sandbox.printed("echo $x $y $PWD", context_id=other, env_vars={"y": "2"}) == "2 /tmp\n"
    sandbox.call("POST", "/contexts/default-bash/restart", {})
    assert sandbox.printed("echo $x $PWD", language="bash") == "/home/user\n"


def test_a_kill_cuts_the_reply_of_a_running_execution(server, sandbox):
    body = {"code": "print('up'); import time; time.sleep(9)"}
    response = server.open("POST", "/execute", body, **sandbox.headers).getresponse()
    while b"up" not in response.readline():
        pass
    sandbox.kill()
    with pytest.raises(http.client.IncompleteRead):
        response.read()


@pytest.mark.slow
def test_the_shipped_policy_has_tables_and_javascript_in_one_sandbox(mayfly):
    mayfly.engine.build_image("code-interpreter")
    policy = (ROOT / "policies/code-interpreter.yaml").read_text().replace("version: 1", "")
    with Server(mayfly, "--compat=e2b", "--pool=0", policy=policy) as server:
        sandbox = Interpreter(server)
        table = "pd.DataFrame({'a': [0.1, None], 'on': pd.to_datetime(['2020-01-02', None])})"
        columns = {"a": [0.1, None], "on": ["2020-01-02T00:00:00", None]}
        assert sandbox.result(f"import pandas as pd\n{table}")["data"] == columns
        assert sandbox.result(f"import IPython.display as d\nd.display({table})")["data"] == columns
        assert "data" not in sandbox.result("pd.DataFrame({'a': range(200_000)})")
        assert sandbox.printed("!pip install pillow numpy").count("already satisfied") == 2
        sandbox.printed("let word = 'kept'", language="js")
        assert sandbox.result("word", language="javascript")["text"] == "kept"
        (error,) = sandbox.events("error", "let n: number = 1", language="ts")
        assert "needs Node.js 22.13" in error["value"]


@pytest.mark.slow
def test_typescript_runs_in_a_newer_node(runc, newer_node):
    policy = f"languages: {{python: {{image: {newer_node}}}}}"
    with Server(runc, "--compat=e2b", "--pool=0", policy=policy) as server:
        sandbox = Interpreter(server)
        code = "import { sep } from 'path'\nconst n: number = await Promise.resolve(20)"
        assert sandbox.events("stderr", code, language="ts") == []
        assert sandbox.result("sep + (n as number)", language="typescript")["text"] == "/20"
        assert sandbox.result("enum Side { left, right }\nSide.right", language="ts")["text"] == "1"
        (error,) = sandbox.events("error", "let n: = 1", language="ts")
        assert error["name"] == "SyntaxError"
