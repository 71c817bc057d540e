"""The code's file neither hides a user's file nor shows in the workspace."""

import base64

import pytest

from harness import SLOW_UNDER_RUNSC, Mayfly
from serving import Server

LIST_IN_C = """#include <stdlib.h>
#include "word.h"
int main() { return system(WORD "; cat main*"); }"""


@pytest.fixture(scope="module", params=SLOW_UNDER_RUNSC)
def server(request, engine, tmp_path_factory):
    engine.build_image("node")
    engine.build_image("gcc")
    mayfly = Mayfly(engine, request.param, tmp_path_factory.mktemp("code-file"))
    policy = """languages:
      perl: {image: mayfly/python, file: main.pl, run: [perl, main.pl]}
      wrapped: {image: mayfly/python, file: main.sh, run: [sh, -c, 'bash main.sh']}"""
    with Server(mayfly, "--pool=0", "--compat=piston", policy=policy) as started:
        yield started


def files(contents):
    return [{"path": path, "content": content} for path, content in contents.items()]


def output(runner, code, language, contents=None, **request):
    result = runner.run(code, language=language, files=files(contents or {}), **request)
    assert result["status"] == "ok", result
    return result["stdout"]


def test_the_workspace_starts_empty(server):
    assert output(server, "import os; print(os.listdir())", "python") == "[]\n"
    assert output(server, "ls -A; pwd", "bash") == "/workspace\n"
    assert output(server, "console.log(require('fs').readdirSync('.'))", "javascript") == "[]\n"


def test_a_request_may_use_the_name_of_the_codes_file(server):
    code = "import main, sys; print(main.word, __name__, sys.argv, sys.path[0])"
    assert output(server, code, "python", {"main.py": "word = 'mine'"}) == (
        "mine __main__ ['main.py'] /workspace\n"
    )
    assert output(server, '. ./main.sh; echo "$0"', "bash", {"main.sh": "echo mine"}) == (
        "mine\nmain.sh\n"
    )
    mine = {"main.js": "exports.word = 'mine'"}
    for code in "console.log(require('./main.js').word)", (
        "import mine from './main.js'; console.log(mine.word)"
    ):
        assert output(server, code, "javascript", mine) == "mine\n"
    mine = {"main.c": "source ", "main": "program ", "word.h": '#define WORD "ls -A"'}
    assert output(server, LIST_IN_C, "c", mine) == "main\nmain.c\nword.h\nprogram source "
    assert output(server, "print `cat main.pl`", "perl", {"main.pl": "mine"}) == "mine"


@pytest.mark.parametrize("program, helper", [("main.py", "app.py"), ("app.py", "main.py")])
def test_a_piston_program_has_its_files_under_their_own_names(server, program, helper):
    code = f"import os, {helper[:-3]}; print(sorted(os.listdir())[-2:], open('{program}').read(6))"
    given = [{"name": program, "content": code}, {"name": helper, "content": "print('helped')"}]
    reply = server.call("POST", "/api/v2/execute", {"language": "python", "files": given})
    assert reply.body["run"]["stdout"] == "helped\n['app.py', 'main.py'] import\n"


def test_commands_that_need_the_name_refuse_such_a_file(server):
    assert output(server, "echo 1", "wrapped") == "1\n"
    refused = server.post({"code": ":", "language": "wrapped", "files": files({"main.sh": ""})})
    assert refused.status == 400 and "taken by the code" in str(refused.body)


def test_a_policys_own_commands_hide_no_file_of_a_session(server):
    session = server.session()
    assert session.run("echo 1", language="wrapped")["stdout"] == "1\n"
    for name in "main.pl", "main.sh":
        session.call("PUT", f"/files/{name}", b"mine")
    assert session.run("print `cat main.pl`", language="perl")["stdout"] == "mine"
    refused = session.call("POST", "/runs", {"code": ":", "language": "wrapped"})
    assert refused.status == 400 and "taken by the code" in str(refused.body)
    assert session.call("GET", "/files/main.sh").body == b"mine"


def test_a_written_file_of_that_name_comes_back(server):
    for code in "open('main.py', 'w').write('new')", "open(__file__, 'w').write('new')":
        (file,) = server.run(code)["files"]
        assert (file["path"], base64.b64decode(file["content_base64"])) == ("main.py", b"new")


def test_a_program_that_looks_for_its_own_file_finds_it_in_the_workspace(server):
    code = "print(__file__, open(__file__).read(5)); 1 / 0"
    result = server.run(code)
    assert result["stdout"] == "/workspace/main.py print\n" and result["files"] == []
    assert f'"/workspace/main.py", line 1, in <module>\n    {code}' in result["stderr"]
    assert output(server, 'head -c 4 "$0"', "bash") == "head"
    code = "console.log(require('fs').existsSync(__filename))"
    assert output(server, code, "javascript") == "true\n"


def test_a_spawned_python_finds_the_program_and_its_modules(server):
    code = """
import multiprocessing, helper
def work():
    print(helper.word)
if __name__ == '__main__':
    multiprocessing.get_context('spawn').Process(target=work).start()
"""
    assert output(server, code, "python", {"helper.py": "word = 'helped'"}) == "helped\n"


def test_messages_name_the_codes_file(server):
    assert server.run("\nmissing", language="bash")["stderr"].startswith("main.sh: line 2: ")
    assert "main.c:2:1: error" in server.run("\n}", language="c")["compile_output"]
    assert "/workspace/main.js:2" in server.run("\nmissing", language="javascript")["stderr"]


def test_a_grade_leaves_the_name_to_the_requests_file(server):
    request = {
        "code": "import main\nf = lambda: main.value",
        "files": files({"main.py": "value = 1"}),
        "cases": [{"test": "assert f() == 1"}, {"call": "f", "arguments": [], "expected": 1}],
    }
    assert server.call("POST", "/v1/grades", request).body["passed"] == 2
    request = {"code": "def f(): return 1", "cases": [
        {"test": "import os; assert os.listdir() == []"},
        {"test": "from main import f as g; assert g() == 1"},
        {"test": "import os; assert os.listdir() == []"},
    ]}
    assert server.call("POST", "/v1/grades", request).body["passed"] == 3


@pytest.mark.parametrize("context", ["", "main"])
def test_a_sessions_script_leaves_the_workspace_alone(server, context):
    session = server.session()
    in_context = {"context": context} if context else {}
    assert output(session, "ls -A . ~", "bash", **in_context) == ".:\n\n/home/user:\n"
    session.call("PUT", "/files/main.sh", b"mine\n")
    code = 'cd "$(dirname "$0")"; [ "$0" = "$BASH_SOURCE" ] && cat main.sh; echo new >main.sh'
    assert output(session, code, "bash", **in_context) == "mine\n"
    assert session.run("(", language="bash", **in_context)["exit_code"] == 2
    assert output(session, "cat main.sh; pwd", "bash", **in_context) == "new\n/workspace\n"
    session.call("DELETE")


def test_a_sessions_compiled_program_leaves_the_workspace_alone(server):
    session = server.session(language="c")
    for name, content in {"main": "program ", "word.h": '#define WORD "ls -A"'}.items():
        session.call("PUT", f"/files/{name}", content.encode())
    assert output(session, LIST_IN_C, "c") == "main\nword.h\nprogram "
    session.call("DELETE")


@pytest.mark.slow
def test_a_newer_node_runs_scripts_and_modules_under_the_same_name(runc, newer_node):
    policy = f"languages: {{javascript: {{image: {newer_node}}}}}"
    mine = files({"main.js": "exports.word = 'mine'"})
    for code in (
        "console.log(require.main === module && require('./main').word)",
        "import mine from './main.js'; console.log(mine.word)",
        "const module = 'mine'; console.log(module)",
    ):
        result = runc.run(code, policy, language="javascript", files=mine)
        assert (result["stdout"], result["stderr"]) == ("mine\n", "")
