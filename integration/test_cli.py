"""Flags, exit codes, and files as people save them."""

import json

import pytest


@pytest.mark.parametrize(
    "code, exit_code",
    [
        ("pass", 0),
        ("raise SystemExit(7)", 7),
        ("while True: pass", 124),
        ("print('x' * (2 << 20))", 123),
        ("b'x' * (1 << 29)", 137),
    ],
)
def test_exit_codes(runc, code, exit_code):
    assert runc.cli("--timeout", "2s", "-c", code).returncode == exit_code


@pytest.mark.parametrize(
    "mark, encoding",
    [("", "utf-8"), ("\ufeff", "utf-8"), ("\ufeff", "utf-16-le"), ("\ufeff", "utf-16-be")],
)
def test_a_saved_file_reads_like_a_clean_one(runc, mark, encoding):
    (runc.folder / "job.sh").write_bytes(f"{mark}word=é\r\necho $word\r\n".encode(encoding))
    assert runc.cli("job.sh").stdout == "é\n".encode()
    request = mark + '{"code": "print(\'é\')"}\r\n'
    assert runc.cli("--request", "-", input=request.encode(encoding)).stdout == "é\n".encode()


def test_source_in_another_encoding_is_left_to_its_language(runc):
    (runc.folder / "job.py").write_bytes("# coding: latin-1\nprint('é')\n".encode("latin-1"))
    assert runc.cli("job.py").stdout == "é\n".encode()


def test_source_may_end_its_lines_in_cr(runc):
    (runc.folder / "job.sh").write_bytes(b"echo a\recho b\r")
    assert runc.cli("job.sh").stdout == b"a\nb\n"


@pytest.mark.parametrize(
    "flags, content, code, words",
    [
        ([], "print(1)".encode("utf-16-be"), "invalid_request", "without a byte-order mark"),
        ([], "print(1)".encode("utf-16-le"), "invalid_request", "without a byte-order mark"),
        ([], "print(1)".encode("utf-16")[:-1], "invalid_request", "odd number of bytes"),
        (["--request"], '{\n"code": "é"}'.encode("latin-1"), "invalid_json", "line 2 is not"),
    ],
)
def test_text_that_does_not_decode_is_refused(runc, flags, content, code, words):
    (runc.folder / "saved").write_bytes(content)
    error = runc.error(*flags, "saved")
    assert error["code"] == code and "UTF-8" in error["fix"]
    assert "'saved'" in error["message"] and words in error["message"]


@pytest.mark.parametrize("line_end", ["\r\n", "\r"])
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"])
def test_a_key_file_opens_however_it_was_saved(runc, encoding, line_end):
    runc.key("app")
    clean = runc.call("keys", "list", "--keys=keys.json").stdout
    assert b"app" in clean
    path = runc.folder / "keys.json"
    path.write_bytes(path.read_text().replace("\n", line_end).encode(encoding))
    assert runc.call("keys", "list", "--keys=keys.json").stdout == clean


def test_files_arguments_and_stdin_go_in_and_bytes_come_out(runc):
    (runc.folder / "data").mkdir()
    (runc.folder / "data/a.txt").write_text("A")
    (runc.folder / "b.txt").write_text("B")
    code = (
        "import os, sys; print(open('data/a.txt').read(), open('b.txt').read(), sys.argv[1:]);"
        "os.write(2, sys.stdin.buffer.read()); open('c.txt', 'w').write('C')"
    )
    done = runc.cli(
        "--file",
        "data",
        "--file",
        runc.folder / "b.txt",
        "--out",
        "new/out",
        "-c",
        code,
        "--",
        "--json",
        "[a,b]",
        input=b"\xff\0",
    )
    assert (done.stdout, done.stderr) == (b"A B ['--json', '[a,b]']\n", b"\xff\0")
    assert (runc.folder / "new/out/c.txt").read_text() == "C"


def test_code_is_taken_as_typed(runc):
    assert runc.cli("-c", "[print(1),print(2)]").stdout == b"1\n2\n"


def test_an_open_stdin_does_not_hold_a_run(runc):
    with runc.spawn("print(1)") as process:
        assert process.wait(15) == 0


@pytest.mark.parametrize(
    "arguments, words",
    [
        (["absent.py"], "absent.py"),
        (["--timeout", "5", "-c", "1"], "--timeout"),
        (["--timeout", "11s", "-c", "1"], "policy's 10s"),
        (["--language", "cobol", "-c", "1"], "cobol"),
        (["--frobnicate"], "--frobnicate"),
        (["a.py", "-c", "1"], "exactly one"),
        (["/dev/zero"], "16MiB"),
        (["--file", "/dev/zero", "-c", "1"], "workspace"),
    ],
)
def test_bad_arguments_are_named(runc, arguments, words):
    assert words in runc.error(*arguments)["message"]


def test_explain_needs_no_engine(runc):
    runc.env["DOCKER_HOST"] = "unix:///absent"
    body = json.loads(runc.call("explain", "--policy", "strict", "--json").stdout)
    assert (body["HostConfig"]["Runtime"], body["HostConfig"]["Memory"]) == ("runsc", 100 << 20)
