"""JavaScript and Bash keep their state in a session's contexts."""

import functools
import time

import pytest

from harness import SLOW_UNDER_RUNSC, Mayfly
from serving import Server


@pytest.fixture(scope="module", params=SLOW_UNDER_RUNSC)
def server(request, engine, tmp_path_factory):
    engine.build_image("node")
    mayfly = Mayfly(engine, request.param, tmp_path_factory.mktemp("contexts"))
    with Server(mayfly, "--pool=0") as started:
        yield started


@pytest.fixture
def session(server):
    opened = server.session(language="javascript")
    yield opened
    opened.call("DELETE")


@pytest.fixture
def js(session):
    return functools.partial(session.run, context="main")


@pytest.fixture
def value(session):
    return functools.partial(session.value, context="main")


@pytest.fixture
def bash(session):
    return functools.partial(session.run, language="bash", context="main")


def test_javascript_keeps_every_kind_of_declaration_and_gives_the_last_value(session, js, value):
    assert value("var a = 1; let b = 2; const c = 3;\nfunction f() { return a + b + c }") is None
    assert value("class Pond { depth = f() }\nnew Pond()") == "Pond { depth: 6 }"
    assert value("const c = 30; let b = 20; f()") == "51"
    assert value("const late = await new Promise((done) => setTimeout(done, 20, 'é'))") is None
    assert value("(async () => [late, 10n, null])()") == "[ 'é', 10n, null ]"
    assert value("require('fs').readdirSync('.') instanceof Array") == "true"
    assert value("const process = 1, Buffer = 2, setTimeout = 3; process + Buffer") == "3"
    assert value("class Promise {}; class Map {}; const JSON = 0; 4") == "4" and value("5") == "5"
    assert value("typeof a", context="other") == "'undefined'"
    program = session.run("console.log(typeof a); 5")
    assert (program["stdout"], program["results"]) == ("undefined\n", [])


def test_javascript_can_import_and_export(session, value):
    session.call("PUT", "/files/lib/m.mjs", b"export const one = 1; export default 2;")
    session.call("PUT", "/files/lib/c.js", b"exports.three = 3;")
    value("process.chdir('lib')")
    code = """import fs, * as all from 'node:fs';
        import two, {
          one as uno, // the first
        } from "./m.mjs"
        import './m.mjs';
        export const text = "import x from 'y'; import(z); export const q";
        // import gone from 'nowhere'
        const { three } = await import('./c.js');
        export function total() { return uno + two + three + require('./c.js').three }
        export { total };
        export default { total, text }"""
    value(code)
    assert value("[total(), fs.existsSync === all.existsSync]") == "[ 9, true ]"
    session.call("PUT", "/files/lib/d.json", b"[4]")
    keyword = "assert" if value("process.version").startswith("'v18") else "with"
    assert value(f"import data from './d.json' {keyword} {{type: 'json'}}; data") == "[ 4 ]"
    assert value("text") == "\"import x from 'y'; import(z); export const q\""


def test_a_member_named_import_or_export_is_left_alone(value):
    assert value("class Db { import(x) { return x } }; new Db().import(1)") == "1"
    assert value("new class { #import(x) { return x } y = this.#import(3) }().y") == "3"
    assert value("const o = { export: 2 }, v = o.export\nv") == "2"


def test_a_failure_in_javascript_ends_only_the_run(js, value):
    value("let n = 1")
    failed = js("n += 1\nfunction go() {\n  null.x\n}\ngo()")
    assert (failed["status"], failed["exit_code"]) == ("error", 1)
    assert failed["exception"]["name"] == "TypeError"
    assert failed["exception"]["traceback"] == failed["stderr"]
    assert "at go (cell-2:3:8)" in failed["stderr"] and "mayfly" not in failed["stderr"]
    unparsed = js("n += 100\nlet = = 3")
    assert unparsed["exception"]["name"] == "SyntaxError" and "cell-3:2" in unparsed["stderr"]
    assert js("throw 'up'")["stderr"] == "Uncaught 'up'\n"
    for code in ("setTimeout(() => missing, 5)", "void Promise.resolve().then(() => missing)"):
        assert js(code)["exception"]["value"] == "missing is not defined"
    assert js("n += 1; process.exit(3); n += 100")["exit_code"] == 3
    caught = js("try { process.exit(0) } catch (error) { console.log(error); process.exit(1) }")
    assert (caught["exit_code"], caught["stdout"]) == (0, "")
    assert js("process.exitCode = 4")["exit_code"] == 4
    assert value("n") == "3"


def test_each_javascript_run_has_its_own_streams_arguments_variables_and_files(js, value):
    code = "[require('fs').readFileSync(0, 'utf8'), process.argv.slice(2), process.env.A]"
    assert value(code, stdin="one", args=["a"], env={"A": "1"}) == "[ 'one', [ 'a' ], '1' ]"
    assert value(code) == "[ '', [], undefined ]"
    count = "let n = 0; for await (const part of process.stdin) n += part.length; n"
    assert [value(count, stdin="x" * size) for size in (3_000_000, 2)] == ["3000000", "2"]
    result = js("require('child_process').execSync('echo child; echo x >f', {stdio: 'inherit'})")
    assert (result["stdout"], [file["path"] for file in result["files"]]) == ("child\n", ["f"])
    assert js("console.log('y'.repeat(900000))")["stdout"] == "y" * 900_000 + "\n"
    assert value("'" + "z" * 3_000_000 + "'.length") == "3000000"


def test_a_javascript_run_waits_for_its_callbacks_but_not_for_a_server(js, value):
    code = """setTimeout(() => require('fs').readdir('.', () => console.log('read')), 30);
        void require('child_process').exec('sleep 0.2; echo ran', (_, out) => console.log(out))"""
    assert js(code)["stdout"] == "read\nran\n\n"
    js("require('child_process').exec('sleep 0.2'); throw 1")
    assert js("setTimeout(() => console.log('late'), 600)")["stdout"] == "late\n"
    value("""let ticks = 0; setInterval(() => ticks++, 5);
        const web = require('http').createServer((_, reply) => reply.end('served'));
        await new Promise((done) => web.listen(8000, '127.0.0.1', done))""")
    value("setTimeout(() => console.log('between runs'), 100).unref()")
    time.sleep(0.4)
    result = js("[await (await fetch('http://127.0.0.1:8000')).text(), ticks > 3]")
    assert (result["stdout"], result["results"]) == ("", [{"text/plain": "[ 'served', true ]"}])


def test_an_interrupt_stops_javascript_and_keeps_the_context_if_it_can(js, value):
    value("let n = 0; const pause = () => new Promise((done) => setTimeout(done, 10))")
    for code, limit in [
        ("while (true) n++", "timeout_ms"),
        ("while (true) n++", "cpu_time_ms"),
        ("while (true) { n++; await pause() }", "timeout_ms"),
        ("import {setTimeout as sleep} from 'timers/promises'; await sleep(1e6)", "timeout_ms"),
    ]:
        result = js(code, **{limit: 300})
        assert (result["status"], result["warnings"]) == ("timeout", []), result
        assert value("const seen = n; await pause(); await pause(); n > 0 && n === seen") == "true"
    flood = js("while (true) console.log('x'.repeat(1000))")
    assert flood["status"] == "output_limit", flood["stderr"]
    assert js("console.log(n > 0)")["stdout"] == "true\n"

    value("var safe = 1", context="other")
    stuck = js("await pause(); while (true) {}", timeout_ms=300)
    assert (stuck["status"], stuck["session_alive"]) == ("timeout", True)
    assert "the variables of the context 'main' are gone" in stuck["warnings"][0]
    assert (value("typeof n"), value("safe", context="other")) == ("'undefined'", "1")


def test_a_context_whose_node_was_killed_between_runs_says_so(js, bash, value):
    bash(f"kill -9 {value('process.pid')}; sleep 0.2")
    assert "its variables are gone" in js("1")["stderr"]
    assert js("1")["stderr"] == ""


def test_bash_keeps_its_variables_functions_and_directory(session, bash):
    first = """mkdir -p 'a b' && cd 'a b'; umask 077; shopt -s extglob
        text=$'two\\nlines'; export SHARED=yes; list=(1 '2 3'); declare -A map=([k]=v); unset LANG
        greet() { case $1 in +([a-z])) echo "hi $1" ;; esac; }"""
    assert bash(first)["stderr"] == ""
    second = """echo "$PWD|$text|${list[1]}|${map[k]}|${LANG-none}|$(umask)"
        greet you; printenv SHARED; printenv text || env | grep -ci _mayfly"""
    expected = "/workspace/a b|two\nlines|2 3|v|none|0077\nhi you\nyes\n0\n"
    assert [bash(second)["stdout"] for _ in range(2)] == [expected, expected]
    for context in ("other", None):
        assert bash('echo "$PWD $SHARED"', context=context)["stdout"] == "/workspace \n"
    assert [file["path"] for file in session.call("GET", "/files").body["files"]] == ["a b"]


def test_exit_and_traps_in_bash_end_only_the_run(bash):
    assert bash("x=1; f() { local x=inner y=inner; exit 3; }; f")["exit_code"] == 3
    failed = bash("set -euo pipefail; trap 'echo bye $?' EXIT; x=$((x + 1)); false; x=100")
    assert (failed["exit_code"], failed["stdout"]) == (1, "bye 1\n")
    assert bash("trap 'echo oops' ERR; false; trap - ERR; false")["stdout"] == "oops\n"
    constants = "set -e; readonly A=$'r\\nr'; declare -rxa B=(1 2)"
    assert [bash(constants)["stderr"] for _ in range(2)] == ["", ""]
    assert bash('echo "$A" ${B[1]}')["stdout"] == "r\nr 2\n"
    assert bash("set -o posix")["stderr"] == ""
    assert bash("x=100; sleep 60", timeout_ms=300)["status"] == "timeout"
    result = bash('false; echo "$x ${y-none}"\nmissing')
    assert (result["exit_code"], result["stdout"]) == (127, "2 none\n")
    assert result["stderr"] == "./main.sh: line 2: missing: command not found\n"


def test_each_bash_run_has_its_own_input_arguments_and_variables(bash):
    bash("A=kept; sleep 60 & sleeper=$!")
    code = 'echo "$(cat) $* $A ${B-none}"'
    result = bash(code, stdin="in", args=["x", "y"], env={"A": "1", "B": "2"})
    assert result["stdout"] == "in x y 1 2\n"
    assert bash(code + "; kill $sleeper")["stdout"] == "  kept none\n"


def test_bash_says_when_its_state_is_lost(bash):
    bash("mkdir gone; cd gone; x=1; rmdir ../gone")
    moved = bash('echo "$PWD $x"')
    assert moved["stdout"] == "/workspace 1\n" and "/workspace/gone: No such" in moved["stderr"]
    full = bash("head -c 17M /dev/zero >/dev/shm/filler; big=$(printf %99999s)")
    assert "/dev/shm is full, so this context's variables are lost" in full["stderr"]
    assert bash("rm /dev/shm/filler; echo ${x-none}")["stdout"] == "none\n"
