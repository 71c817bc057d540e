"""`runtime: wasm`: WASI modules, and C that is compiled to one."""

import base64
import json
import shutil
import subprocess

import pytest

from harness import need, wait_until
from serving import Server
from test_grading import Grader

HEAD = "".join(f"#include <{name}.h>\n" for name in ["stdio", "stdlib", "string", "math"])
HELLO = """(module
  (import "wasi_snapshot_preview1" "fd_write" (func $write (param i32 i32 i32 i32) (result i32)))
  (memory (export "memory") 1) (data (i32.const 0) "\\08\\00\\00\\00\\03\\00\\00\\00hi\\n")
  (func (export "_start")
    (drop (call $write (i32.const 1) (i32.const 0) (i32.const 1) (i32.const 20)))))"""


@pytest.fixture
def wasm(on_backend):
    need(shutil.which("wasmer"), "wasmer")
    return on_backend("wasm")


def run_c(wasm, body, policy="", **request):
    return wasm.run(
        HEAD + "int main(int argc, char** argv) {" + body + "}", policy, language="c", **request
    )


def test_c_has_its_input_arguments_variables_and_files(wasm):
    result = run_c(
        wasm,
        """
        char line[9], cell[9];
        fgets(line, 9, stdin), fgets(cell, 9, fopen("in/a.txt", "r"));
        printf("%s %s %s %s %s %g", line, cell, argv[1], getenv("A"), getenv("B"), sqrt(argc + 7));
        fputs("made", fopen("out.txt", "w")), fputs("oh", stderr);
        return 3;""",
        "env: {B: '2'}",
        stdin="in",
        args=["--net"],
        env={"A": "x=1"},
        files=[{"path": "in/a.txt", "content": "cell"}],
    )
    assert (result["stdout"], result["stderr"]) == ("in cell --net x=1 2 3", "oh")
    assert (result["status"], result["exit_code"], result["runtime"]) == ("error", 3, "wasm")
    assert result["files"] == [{"path": "out.txt", "size": 4, "content_base64": "bWFkZQ=="}]


def test_a_module_is_graded_by_its_output(wasm):
    code = HEAD + 'int main() { int n; scanf("%d", &n); printf("%d", 2 * n); }'
    cases = [{"stdin": "2", "expected_stdout": "4"}, {"stdin": "3", "expected_stdout": "7"}]
    with Server(wasm, "--pool=0") as server:
        grade = Grader(server)
        assert grade.statuses(code, cases, language="c") == ["accepted", "wrong_answer"]
        greetings = [{"args": ["a"], "expected_stdout": "hi"}] * 2
        assert grade(HELLO, greetings, language="wasm")["passed"] == 2


def test_a_module_is_text_base64_or_a_file(wasm):
    assert wasm.output(HELLO, language="wasm") == "hi\n"
    source, module = wasm.folder / "crlf.c", wasm.folder / "crlf.wasm"
    source.write_text(HEAD + r'int main() { fputs("a\r\nb", stdout); }')
    subprocess.run(["clang", "--target=wasm32-wasi", "-o", module, source], check=True)
    assert wasm.cli(module).stdout == b"a\r\nb"
    assert wasm.output(base64.b64encode(module.read_bytes()).decode(), language="wasm") == "a\r\nb"


def test_a_module_sees_no_file_but_the_workspaces(wasm):
    paths = [
        "given",
        "/usr/bin/clang",
        "../usr/bin/clang",
        "/proc/self/maps",
        "/.mayfly/supervisor",
    ]
    body = "".join(f'printf("%d", fopen("{path}", "r") != 0);' for path in paths)
    assert run_c(wasm, body, files=[{"path": "given", "content": ""}])["stdout"] == "10000"


def test_variables_reach_the_module_and_not_wasmer_or_clang(wasm):
    env = {"LD_PRELOAD": "/absent.so", "CCC_OVERRIDE_OPTIONS": "+--absent"}
    result = run_c(wasm, 'puts(getenv("LD_PRELOAD"));', "env: {LD_AUDIT: /absent.so}", env=env)
    assert (result["stdout"], result["stderr"], result["compile_output"]) == (
        "/absent.so\n",
        "",
        "",
    )


@pytest.mark.parametrize(
    "body, status",
    [
        ("oops", "compile_error"),
        ("abort();", "error"),
        ("for (volatile int i = 0;; i++);", "timeout"),
        ('for (;;) printf("%9999d", 1);', "output_limit"),
        (
            'for (int i = 0; i < 40; i++) { char* volatile p = malloc(1e7); memset(p, 1, 1e7); }',
            "memory_limit",
        ),
    ],
)
def test_it_has_the_same_statuses(wasm, body, status):
    result = run_c(wasm, 'puts("so far");' + body, "limits: {timeout: 2s, output: 64k}")
    assert result["status"] == status
    assert result["stdout"].startswith("so far\n") == (status != "compile_error")


@pytest.mark.parametrize(
    "request_, policy, code",
    [
        ({"code": "print(1)"}, "", "invalid_request"),
        ({"code": "wasmer-universal\0", "language": "wasm"}, "", "invalid_request"),
        ({"code": HELLO, "language": "wasm", "env": {"A": ""}}, "", "invalid_request"),
        ({"code": "", "language": "c"}, "languages: {c: null}", "invalid_request"),
        ({"code": "", "language": "c"}, "network: {allow: ['127.0.0.1:9']}", "policy_unsupported"),
        ({"code": "", "language": "c"}, "runtime: [runsc, wasm]", "invalid_policy"),
    ],
)
def test_it_refuses_what_it_cannot_do(wasm, request_, policy, code):
    (wasm.folder / "request.json").write_text(json.dumps(request_))
    assert wasm.error("--request", "request.json", policy=policy)["code"] == code


def test_it_is_pooled_has_no_sessions_and_goes_after_kill_9(wasm):
    with Server(wasm, "--pool=1") as server:
        server.run(HELLO, language="wasm")
        server.wait_for("mayfly_pool_ready", 1)
        assert server.run(HELLO, language="wasm")["warm"]
        assert (
            "no sessions" in server.call("POST", "/v1/sessions", {"language": "c"}).body["message"]
        )
        server.wait_for("mayfly_pool_ready", 1)
        assert wasm.leftovers()
        server.process.kill()
    wait_until(lambda: not wasm.leftovers())
