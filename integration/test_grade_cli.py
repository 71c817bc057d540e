"""`mayfly grade` for folders and batches, `client.grade`, and the reward function for verl."""

import gzip
import importlib
import json
import os
import pty
import signal
import subprocess
import threading
import time

import pytest

from grade_stub import HANG_UP, GradeStub, accept, in_turn, problem
from harness import MAYFLY, ROOT, is_sanitized, wait_until
from serving import Server

ADD = "print(sum(map(int, input().split())))"


def write_files(folder, files):
    for name, content in files.items():
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())


def request_line(id, code=ADD, **fields):
    cases = [{"stdin": "1 2", "expected_stdout": "3"}]
    return json.dumps({"id": id, "code": code, "cases": cases, **fields}) + "\n"


def results_in(folder):
    return [json.loads(line) for line in (folder / "out.jsonl").read_text().splitlines()]


def grade(runc, *arguments, policy=""):
    """Returns the exit code, stdout and stderr."""
    where = [] if "--server" in arguments else ["--policy", runc.policy(policy)]
    done = runc.call("grade", *where, *arguments)
    return done.returncode, done.stdout.decode(), done.stderr.decode()


@pytest.fixture
def stub():
    with GradeStub() as started:
        yield started


def batch_command(stub, folder, *flags):
    return [MAYFLY, "grade", folder / "in.jsonl", "--out", folder / "out.jsonl",
            "--server", stub.url, *flags]


def run_batch(stub, folder, *flags):
    command = batch_command(stub, folder, *flags)
    return subprocess.run(command, capture_output=True, text=True, timeout=20)


def test_a_folder_gives_the_same_verdicts_however_its_files_were_saved(runc):
    write_files(runc.folder, {
        "echo.py": "import sys; sys.stdout.buffer.write(sys.stdin.buffer.read())",
        "data/sample/1.in": "a\r\nb\r\n", "data/sample/1.ans": "a\nb",
        "data/secret/10.in": "\ufeffa\nb", "data/secret/10.out": "a\r\nb\r\n",
        "data/secret/2.in": "é\n", "data/secret/2.out": "é\r\n".encode("utf-16"),
    })
    code, stdout, _ = grade(runc, "echo.py", "--cases", "data", "--compare", "exact")
    assert code == 0
    assert [line.split()[:2] for line in stdout.splitlines()] == [
        ["sample/1", "accepted"], ["secret/2", "accepted"], ["secret/10", "accepted"],
        ["accepted:", "3"]]

    write_files(runc.folder, {"data/secret/2.out": "e\n"})
    code, stdout, _ = grade(runc, "echo.py", "--cases", "data", "--stop-at-first-failure")
    assert code == 1
    assert "    stdout| é\n" in stdout and "secret/10  skipped\n" in stdout
    assert stdout.endswith("wrong_answer: 1 of 3 cases passed\n")


def test_the_flags_reach_the_grade(runc):
    write_files(runc.folder, {
        "main.py": "import time; time.sleep(int(input())); print(open('factor').read())",
        "factor": "0.5001",
        "check.py": "import sys; sys.exit(open(sys.argv[3]).read() != '0.5001\\n')",
        "timed/1.in": "0", "timed/1.out": "0.5", "timed/2.in": "5", "timed/2.out": "0" * 2000,
        "open/1.in": "0",
    })
    _, stdout, _ = grade(runc, "main.py", "--cases", "timed", "--file", "factor", "--json",
                         "--tolerance", "1e-3", "--timeout", "1s", "--audit", "audit.jsonl")
    graded = json.loads(stdout)
    assert [case["status"] for case in graded["cases"]] == ["accepted", "timeout"]
    assert graded["id"] in (runc.folder / "audit.jsonl").read_text()
    code, _, _ = grade(runc, "main.py", "--cases", "open", "--file", "factor",
                       "--checker", "check.py")
    assert code == 0
    code, _, stderr = grade(runc, "main.py", "--cases", "timed", policy="limits: {output: 1KiB}")
    assert code == 125 and "in the case '2', the expected answer is larger" in stderr


@pytest.mark.parametrize("arguments, words", [
    ("a.py", "either --cases or --out"),
    ("a.py --cases cases --out out.jsonl", "does not go with"),
    ("a.py --cases absent", "cannot read 'absent'"),
    ("a.java --cases cases", "names no known language"),
    ("a.py --cases cases --file .", "would let the solution read"),
    ("a.py --cases cases --tolerance 0,1", "not a number"),
    ("in.jsonl --out ./in.jsonl", "the same file"),
    ("in.jsonl --out a.py", "is not a result"),
    ("in.jsonl --out out.jsonl --jobs 0", "from 1 to 256"),
    ("cut.jsonl.gz --out out.jsonl", "cannot read 'cut.jsonl.gz'"),
    ("utf16.jsonl --out out.jsonl", "is in UTF-16"),
    ("array.json --out out.jsonl", "is one JSON array"),
])
def test_a_mistake_is_named_and_changes_no_file(stub, tmp_path, arguments, words):
    line = request_line(1)
    write_files(tmp_path, {
        "a.py": ADD, "a.java": "", "cases/1.in": "", "cases/1.out": "", "in.jsonl": line,
        "cut.jsonl.gz": gzip.compress(line.encode())[:-20], "utf16.jsonl": line.encode("utf-16"),
        "array.json": f"[\n{line}]",
    })
    before = {path: path.read_bytes() for path in tmp_path.glob("*.*")}
    done = subprocess.run([MAYFLY, "grade", "--server", stub.url, *arguments.split()],
                          cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 125 and words in done.stderr
    assert {path: path.read_bytes() for path in tmp_path.glob("*.*")} == before


def test_a_server_takes_a_key_and_a_folder_past_its_body_limit(runc):
    write_files(runc.folder, {"size.py": "print(len(input()))", "in.jsonl": request_line(1)})
    for number in range(4):
        write_files(runc.folder, {f"big/{number}.in": "x" * 400_000, f"big/{number}.out": "400000"})
    key = runc.key("grader")
    with Server(runc, "--pool=0", "--keys=keys.json", "--max-body=1MiB") as server:
        code, _, stderr = grade(runc, "in.jsonl", "--out", "out.jsonl", "--server", server.url)
        assert code == 125 and "MAYFLY_API_KEY" in stderr

        runc.env["MAYFLY_API_KEY"] = key
        code, stdout, _ = grade(runc, "size.py", "--cases", "big", "--server", server.url)
        assert code == 0 and stdout.endswith("accepted: 4 of 4 cases passed\n")

        write_files(runc.folder, {"big/0.in": "x" * 2_000_000})
        code, _, stderr = grade(runc, "size.py", "--cases", "big", "--server", server.url)
        assert code == 125 and "in the case '0'" in stderr and "--max-body" in stderr


@pytest.mark.slow
def test_a_folder_of_thirty_inputs_of_20_mb(runc):
    write_files(runc.folder, {"size.py": "import sys; print(len(sys.stdin.buffer.read()))",
                              "input": "123456789\n" * 2_000_000})
    for number in range(30):
        write_files(runc.folder, {f"big/{number}.out": "20000000"})
        (runc.folder / f"big/{number}.in").symlink_to("../input")
    code, stdout, _ = grade(runc, "size.py", "--cases", "big")
    assert code == 0 and stdout.endswith("accepted: 30 of 30 cases passed\n")


def test_a_batch_reports_its_bad_lines_and_ends_well_once_they_are_mended(runc):
    good = request_line("a", task_id="t") + "\r\n" + request_line(2, "print(4)", task_id="t")
    write_files(runc.folder, {"in.jsonl": good + "{\n" + request_line("c", language="cobol")})
    code, stdout, stderr = grade(runc, "in.jsonl", "--out", "out.jsonl")
    assert code == 1
    assert "in.jsonl, line 4: invalid JSON" in stderr and "in.jsonl, line 5: " in stderr
    assert "pass@1: 0.5000" in stdout and "leave out 2 lines with no verdict" in stdout

    write_files(runc.folder, {"in.jsonl": good + request_line("c", task_id="t")})
    code, stdout, _ = grade(runc, "in.jsonl", "--out", "out.jsonl", "--json")
    summary = json.loads(stdout)
    assert (code, summary["graded"], summary["resumed"]) == (0, 1, 2)
    assert summary["pass_at_k"] == {"1": pytest.approx(2 / 3)}
    assert {result["id"]: result["status"] for result in results_in(runc.folder)} == {
        "a": "accepted", 2: "wrong_answer", "c": "accepted"}


@pytest.mark.parametrize("cause", ["engine_unreachable", "image_missing", "invalid_request"])
def test_an_error_that_every_line_would_get_stops_the_batch(runc, cause):
    write_files(runc.folder, {"in.jsonl": "".join(map(request_line, range(1000)))})
    if cause == "engine_unreachable":
        runc.env["DOCKER_HOST"] = f"unix://{runc.folder}/absent.sock"
    policy = "languages: {python: {image: mayfly/absent}}" if cause == "image_missing" else ""
    flags = ["--timeout", "1h"] if cause == "invalid_request" else []
    code, stdout, stderr = grade(runc, "in.jsonl", "--out", "out.jsonl", "--json", *flags,
                                 policy=policy)
    assert (code, json.loads(stdout)["error"]["code"]) == (125, cause)
    assert ", line " not in stderr and results_in(runc.folder) == []


def test_sigint_removes_the_sandboxes_and_scores_no_unfinished_line(runc):
    sleeper = "import time; time.sleep(9)"
    write_files(runc.folder, {"in.jsonl": request_line(1) + request_line(2, sleeper)})
    command = [MAYFLY, "grade", "in.jsonl", "--out", "out.jsonl", "--policy", runc.policy()]
    out = runc.folder / "out.jsonl"
    with subprocess.Popen(command, env=runc.env, cwd=runc.folder) as process:
        wait_until(lambda: out.exists() and out.read_text())
        process.send_signal(signal.SIGINT)
        assert process.wait(8) == 130
    assert [result["id"] for result in results_in(runc.folder)] == [1]


def test_a_killed_batch_goes_on_with_no_lost_or_repeated_result(stub, tmp_path):
    lines = [request_line(number, str(number)) for number in range(300)]
    write_files(tmp_path, {"in.jsonl": "".join(lines)})
    was_killed = threading.Event()

    def stall_halfway(request):
        if int(request["code"]) >= 150:
            was_killed.wait(30)
        return accept(request)

    stub.answer = stall_halfway
    out = tmp_path / "out.jsonl"
    with subprocess.Popen(batch_command(stub, tmp_path)) as process:
        try:
            wait_until(lambda: out.exists() and out.read_text().count("\n") == 150)
            second = run_batch(stub, tmp_path)
        finally:
            process.kill()
            was_killed.set()
    assert second.returncode == 125 and "another process is writing" in second.stderr

    os.truncate(out, out.stat().st_size - 40)
    assert json.loads(run_batch(stub, tmp_path, "--json").stdout)["graded"] == 151
    assert sorted(result["id"] for result in results_in(tmp_path)) == list(range(300))


def test_passing_faults_are_retried_and_progress_is_one_line_on_a_terminal(stub, tmp_path):
    write_files(tmp_path, {"in.jsonl": request_line(1) + request_line(2)})
    stub.answer = in_turn(accept(None), problem(429, "rate_limited", True), (502, "proxy"), HANG_UP)
    screen, terminal = pty.openpty()
    start = time.monotonic()
    code = subprocess.call(batch_command(stub, tmp_path, "--jobs=1"), stderr=terminal,
                           env={**os.environ, "TERM": "xterm"}, timeout=60)
    seconds = time.monotonic() - start
    shown = os.read(screen, 65536).decode()
    os.close(terminal)
    os.close(screen)
    assert code == 0 and [result["status"] for result in results_in(tmp_path)] == ["accepted"] * 2
    assert seconds > 1.4, "Retry-After asks for a second, and the back-off then for 0.4"
    assert "\r\x1b[K1/2 lines (50%), " in shown and "s left\r\x1b[K" in shown


def test_a_wait_for_a_busy_server_leaves_the_patience_with_faults_whole(stub, tmp_path):
    write_files(tmp_path, {"in.jsonl": request_line(1)})
    stub.answer = in_turn(problem(429, "rate_limited", True), (502, "proxy"))
    assert run_batch(stub, tmp_path, "--retry-for=900ms").returncode == 0


def test_a_batch_sends_no_answers_as_files_and_no_altered_checker(stub, tmp_path):
    write_files(tmp_path, {"in.jsonl": request_line(1), "problems.jsonl": "", "check.py": b"\xe9"})
    for flags, words in [
        (["--file", tmp_path / "in.jsonl"], "read the answers"),
        (["--file", tmp_path, "--problems", tmp_path / "problems.jsonl"], "read the answers"),
        (["--checker", tmp_path / "check.py"], "not UTF-8"),
    ]:
        done = run_batch(stub, tmp_path, *flags)
        assert done.returncode == 125 and words in done.stderr


def test_a_folder_is_sent_without_the_input_the_checker_and_the_results(stub, tmp_path):
    def note_files(request):
        sent.extend(file["path"] for file in request["files"])
        return accept(request)

    sent, stub.answer = [], note_files
    write_files(tmp_path, {
        "in.jsonl": request_line(1), "out.jsonl": "", "check.py": "pass", "data.txt": "",
    })
    done = run_batch(stub, tmp_path, "--file", tmp_path, "--checker", tmp_path / "check.py")
    assert (done.returncode, sent) == (0, [f"{tmp_path.name}/data.txt"])


def peak_memory_of(command):
    """Returns the most memory that the command had, in bytes."""
    # A child's ru_maxrss would start at the size of this process.
    peak = 0
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        while process.poll() is None:
            with open(f"/proc/{process.pid}/status") as status:
                sizes = [int(line.split()[1]) for line in status if line.startswith("VmHWM")]
            peak = max([peak, *sizes])
            time.sleep(0.005)
    assert process.returncode == 0
    return peak * 1024


@pytest.mark.slow
def test_memory_stays_flat_over_100000_lines(stub, tmp_path):
    if is_sanitized():
        pytest.skip("a sanitizer holds on to freed memory")

    def peak_for(count):
        with (tmp_path / "in.jsonl").open("w") as lines:
            for number in range(count):
                lines.write(request_line(f"{number:0100}", "#" * 1000, task_id=number // 10))
        return peak_memory_of(batch_command(stub, tmp_path))

    small = peak_for(1000)
    large = peak_for(100_000)
    resumed = peak_for(100_000)
    print(f"peak bytes: {small} for 1,000 lines, {large} for 100,000, {resumed} to resume those")
    assert len(results_in(tmp_path)) == 100_000
    assert max(large, resumed) - small < 64 * 100_000


@pytest.fixture
def package(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "clients/python")
    return importlib.import_module("mayfly")


@pytest.fixture
def compute_score(package, monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "examples")
    return importlib.import_module("verl_reward").compute_score


def test_the_python_client_grades(package, runc, monkeypatch):
    monkeypatch.setenv("MAYFLY_API_KEY", runc.key("grader"))
    with Server(runc, "--pool=0", "--keys=keys.json") as server:
        client = package.Client(server.url)
        graded = client.grade("def same(x): print('seen'); return x", [
            {"call": "same", "arguments": [10**30], "expected": 10**30},
            {"call": "same", "arguments": [None], "expected": None},
            {"name": "last", "test": "assert same(1) == 2"},
        ], timeout=5)
        assert (graded.status, graded.passed, graded.total) == ("wrong_answer", 2, 3)
        assert (graded.cases[2].name, graded.cases[2].stdout) == ("last", "seen\n")
        checker = package.Checker("import sys; sys.exit(open(sys.argv[3]).read() != '1\\n')")
        assert client.grade("print(1)", [{}], checker=checker).accepted


def test_the_reward_for_verl_is_the_share_of_tests_passed(compute_score, runc):
    function = "def first(items: List[int], n): return items[:n]"
    one_sum = {"inputs": ["1 2"], "outputs": ["3"]}
    examples = [
        (f"Like this:\n```python\nwrong\n```\nOr:\n```python\n{ADD}\n```\n```\n3\n```",
         json.dumps({"inputs": ["1 2\n", ["2 2"]], "outputs": ["3\n", ["5"]]}), 0.5),
        (f"```python\nclass Solution:\n  {function.replace('(', '(self, ')}\n```",
         json.dumps({"fn_name": "first", "inputs": ["[7, 8]\n1"], "outputs": ["[7]"]}), 1),
        (function, {"fn_name": "first", "inputs": [[[7, 8], 2]], "outputs": [[[7, 8]]]}, 1),
        (function, {"assert_case": ["assert first([7], 1) == [7]", "assert first([], 1)"]}, 0.5),
        (f"```c++\nint a;\n```\nIn Python:\n```python\n{ADD}\n```", one_sum, 1),
        (f"1. Add:\n   ``` python\n   {ADD}\n   ```", one_sum, 1),
        (f"</think>```python\n{ADD}\n```", one_sum, 1),
        ("I cannot \0 say \ud83d", {"inputs": ["1"], "outputs": ["1"]}, 0),
    ]
    with Server(runc, "--pool=0") as server:
        for answer, truth, reward in examples:
            assert reward == compute_score(data_source="taco", solution_str=answer,
                                           ground_truth=truth, extra_info={}, url=server.url)


def test_the_reward_for_verl_is_never_0_for_a_fault_of_mayfly(compute_score, package, stub):
    truth = {"inputs": ["1 2"], "outputs": ["3"]}
    stub.answer = in_turn(problem(503, "sandbox_lost", True))
    assert compute_score("taco", ADD, truth, url=stub.url) == 1
    for lasting in (problem(503, "image_missing", False), HANG_UP):
        stub.answer = lambda request: lasting
        with pytest.raises(package.MayflyError):
            compute_score("taco", ADD, truth, url=stub.url, retry_for=0)
