"""E2B's file calls on real sandboxes: metadata, links, compressed uploads and watchers."""

import gzip
import json
import struct

import pytest

from harness import SLOW_UNDER_RUNSC, Mayfly, audit_events, wait_until
from serving import Server
from test_adapters import E2b

SERVICE = "/filesystem.Filesystem/"
HOME = "/home/user"


class Files(E2b):
    def rpc(self, name, **message):
        return self.call("POST", SERVICE + name, message)

    def write(self, path, content, **headers):
        return self.call(
            "POST", f"/files?path={path}", content,
            Content_Type="application/octet-stream", **headers
        )

    def stat(self, path):
        return self.rpc("Stat", path=path).body["entry"]

    def python(self, code):
        events = self.execute("import os\n" + code)
        assert not [event for event in events if event["type"] == "error"], events
        return "".join(event["text"] for event in events if event["type"] == "stdout")

    def watch(self, path, **options):
        return self.rpc("CreateWatcher", path=path, **options).body["watcherId"]

    def events(self, watcher):
        events = self.rpc("GetWatcherEvents", watcherId=watcher).body["events"]
        return [f"{event['type'].removeprefix('EVENT_TYPE_')} {event['name']}" for event in events]

    def stream(self, **message):
        """Yields the messages of WatchDir as they arrive."""
        text = json.dumps(message).encode()
        connection = self.server.open(
            "POST", SERVICE + "WatchDir", struct.pack(">BI", 0, len(text)) + text,
            Content_Type="application/connect+json", **self.headers
        )
        try:
            response = connection.getresponse()
            while header := response.read(5):
                yield json.loads(response.read(struct.unpack(">BI", header)[1]))
        finally:
            connection.close()


@pytest.fixture(scope="module", params=SLOW_UNDER_RUNSC)
def server(request, engine, tmp_path_factory):
    mayfly = Mayfly(engine, request.param, tmp_path_factory.mktemp("files"))
    flags = "--compat=e2b", "--pool=0", "--audit=audit.log", "--max-body=1MiB"
    with Server(mayfly, *flags, policy="limits: {timeout: 60s}") as started:
        started.audit = mayfly.folder / "audit.log"
        yield started


@pytest.fixture
def files(server):
    sandbox = Files(server)
    yield sandbox
    server.call("DELETE", f"/sandboxes/{sandbox.id}")


def test_metadata_is_shared_with_the_guest_and_bounded(files, server):
    assert files.write("a", b"1", X_Metadata_Author="me").body[0]["metadata"] == {"author": "me"}
    assert audit_events(server.audit, "file")[-1]["metadata"] == ["author"]
    assert files.python("print(os.getxattr('a', 'user.e2b.author'))") == "b'me'\n"
    files.python(
        "os.setxattr('a', 'user.e2b.own', b'x'); os.setxattr('a', 'user.other', b'y')\n"
        "os.setxattr('a', 'user.e2b.bytes', b'\\xff'); os.chmod('a', 0o400)"
    )
    moved = files.rpc("Move", source="a", destination="b").body["entry"]
    assert moved["metadata"] == {"author": "me", "own": "x"}

    assert files.write("b", b"2", X_Metadata_K="v" * 4086).status == 200
    assert (list(files.stat("b")["metadata"]), files.stat("b")["mode"]) == (["k"], 0o400)
    assert "at most 4096 bytes" in files.write("b", b"3", X_Metadata_K="v" * 4087).body["message"]
    assert files.write("b", b"3", X_Metadata_K="é").status == 400
    assert files.call("GET", "/files?path=b").body == b"2"

    files.python("os.chmod('b', 0o600); os.setxattr('b', 'user.e2b.more', b'x')")
    assert "/b' has more than 4KiB" in files.rpc("ListDir", path=HOME).body["message"]


def test_a_link_has_the_type_of_its_target(files):
    files.python(
        "os.makedirs('d/__pycache__'); os.symlink('d', 'to-d'); os.symlink('gone', 'broken')\n"
        "os.mkfifo('d.pipe')"
    )
    entries = files.rpc("ListDir", path=HOME, depth=2).body["entries"]
    assert [
        (entry["name"], entry["type"][10:], entry["permissions"][0], entry.get("symlinkTarget"))
        for entry in entries
    ] == [
        ("broken", "UNSPECIFIED", "L", f"{HOME}/broken"),
        ("d", "DIRECTORY", "d", None),
        ("__pycache__", "DIRECTORY", "d", None),
        ("d.pipe", "UNSPECIFIED", "p", None),
        ("to-d", "DIRECTORY", "L", f"{HOME}/d"),
    ]
    assert files.stat("to-d") == entries[-1]
    below = files.rpc("ListDir", path="to-d").body["entries"]
    assert [entry["path"] for entry in below] == [f"{HOME}/to-d/__pycache__"]
    assert files.rpc("ListDir", path="d.pipe").body["code"] == "invalid_argument"


def test_a_compressed_upload_has_the_limit_of_any_body(files):
    def upload(body, encoding="gzip"):
        return files.write("a", body, Content_Encoding=encoding)

    for content in b"", gzip.compress(b"twice"), b"x" * (1 << 20):
        assert upload(gzip.compress(content)).status == 200
        assert files.call("GET", "/files?path=a").body == content
    assert upload(gzip.compress(b"x" * ((1 << 20) + 1))).status == 413
    whole = gzip.compress(bytes(range(256)) * 999)
    for body in b"", b"plain", whole[:-4], whole[:200], whole[:10]:
        assert upload(body).status == 400, body
    assert upload(whole, "br").status == 400
    assert files.stat("a")["size"] == str(1 << 20)


def test_an_upload_gives_the_events_of_a_write_in_place(files, server):
    files.rpc("MakeDir", path="w")
    flat, deep = files.watch("w"), files.watch("w", recursive=True, includeEntry=True)
    record = audit_events(server.audit, "file")[-1]
    assert (record["action"], record["path"], record["recursive"]) == ("watch", f"{HOME}/w", True)
    files.write("w/a", b"1")
    files.write("w/a", b"2")
    files.write("w/x/y/b", b"3")
    top = ["CREATE a", "CHMOD a", "WRITE a", "CHMOD a", "WRITE a", "CREATE x"]
    assert files.events(flat) == top
    assert files.events(deep) == [*top, "CREATE x/y", "CREATE x/y/b", "CHMOD x/y/b", "WRITE x/y/b"]

    files.rpc("RemoveWatcher", watcherId=flat)
    files.python("os.chmod('w/a', 0o600); os.remove('w/x/y/b')")
    changed, removed = files.rpc("GetWatcherEvents", watcherId=deep).body["events"]
    assert (changed["entry"], "entry" in removed) == (files.stat("w/a"), False)
    assert files.rpc("CreateWatcher", path="w/a").body["code"] == "invalid_argument"
    assert files.rpc("CreateWatcher", path="none").body["code"] == "not_found"


def test_a_recursive_watcher_follows_folders(files):
    files.python("os.makedirs('w/a/deep'); os.makedirs('outside/in'); os.symlink('/', 'w/link')")
    watcher = files.watch("w", recursive=True)
    files.python("os.rename('w/a', 'w/b'); open('w/b/deep/f', 'w').close()")
    assert files.events(watcher) == ["RENAME a", "CREATE b", "CREATE b/deep/f"]
    files.python("os.rename('w/b', 'left'); os.remove('left/deep/f'); os.rename('outside', 'w/c')")
    assert files.events(watcher) == ["RENAME b", "CREATE c", "CREATE c/in"]
    files.python("for n in range(50): os.makedirs(f'w/c/{n}/d'); open(f'w/c/{n}/d/f', 'w').close()")
    assert {f"CREATE c/{n}/d/f" for n in range(50)} <= set(files.events(watcher))
    files.rpc("Remove", path="w")
    assert files.events(watcher)[-1] == "REMOVE ."


def test_lost_events_and_too_many_folders_are_errors(files):
    files.python("os.mkdir('w'); os.mkdir('quiet')")
    watcher, other = files.watch("w"), files.watch("quiet")
    files.python("for n in range(10_001): os.mkdir(f'w/{n}')\nos.mkdir('quiet/a')")
    for _ in range(2):
        assert "lost events" in files.rpc("GetWatcherEvents", watcherId=watcher).body["message"]
    assert "8192 folders" in files.rpc("CreateWatcher", path="w", recursive=True).body["message"]
    files.python("os.mkdir('quiet/b')")
    assert files.events(other) == ["CREATE a", "CREATE b"]


def test_a_stream_has_events_during_a_cell_and_ends_with_the_sandbox(files, server):
    stream = files.stream(path=HOME)
    assert next(stream) == {"start": {}}
    code = "import os, time\nos.mkdir('a'); time.sleep(50); os.mkdir('b')"
    cell = server.open("POST", "/execute", {"code": code}, **files.headers)
    assert next(stream) == {"filesystem": {"name": "a", "type": "EVENT_TYPE_CREATE"}}
    server.call("DELETE", f"/sandboxes/{files.id}")
    assert [message["error"]["code"] for message in stream] == ["unavailable"]
    cell.close()


def test_a_client_that_hangs_up_frees_its_watcher(files):
    for _ in range(31):
        files.watch(HOME)
    stream = files.stream(path=HOME)
    assert next(stream) == {"start": {}}
    assert "32 watchers" in next(files.stream(path=HOME))["error"]["message"]
    stream.close()
    wait_until(lambda: files.rpc("CreateWatcher", path=HOME).status == 200)


def test_a_saved_workspace_keeps_metadata(mayfly):
    """A grade puts the compile step's files back for each case, as a resume does."""
    code = """python3 - "$@" <<'END'
import os, sys
if sys.argv[1:] == ['compiling']:
    os.mkdir('d'); open('d/f', 'w').close()
    for path in 'd', 'd/f':
        os.setxattr(path, 'user.e2b.name', path.encode())
    os.chmod('d/f', 0o444)
else:
    print(*(os.getxattr(path, 'user.e2b.name').decode() for path in ['d', 'd/f']))
END"""
    policy = "languages: {bash: {compile: [bash, main.sh, compiling]}}"
    request = {"code": code, "language": "bash", "cases": [{"expected_stdout": "d d/f\n"}] * 2}
    with Server(mayfly, "--pool=0", policy=policy) as started:
        graded = started.call("POST", "/v1/grades", request).body
    assert graded["passed"] == 2, graded
