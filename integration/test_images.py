"""The cache of unpacked images."""

import hashlib
import io
import json
import subprocess
import tarfile
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import wait_until
from serving import Server

POLICY = "languages: {python: {image: test/imported}}"
EDITION = "import os; print(os.environ.get('EDITION'))"


@pytest.fixture
def cli(on_backend, tmp_path):
    backend = on_backend("bubblewrap")
    backend.cache = tmp_path / "cache"
    backend.env["MAYFLY_CACHE"] = str(backend.cache)
    return backend


def tar(*entries):
    """Each entry is a name and bytes, or a name, a kind and a link's target."""
    data = io.BytesIO()
    with tarfile.open(fileobj=data, mode="w") as archive:
        for name, content, *target in entries:
            info = tarfile.TarInfo(name)
            info.mode = 0o4755
            if target:
                info.type, info.linkname = content, target[0]
            else:
                info.size = len(content)
            archive.addfile(info, None if target else io.BytesIO(content))
    return data.getvalue()


def oci_archive(*layers):
    blobs = {}

    def blob(kind, content):
        content = content if isinstance(content, bytes) else json.dumps(content).encode()
        digest = hashlib.sha256(content).hexdigest()
        blobs[f"blobs/sha256/{digest}"] = content
        return {
            "mediaType": f"application/vnd.oci.image.{kind}",
            "size": len(content),
            "digest": f"sha256:{digest}",
        }

    parts = [blob("layer.v1.tar", layer) for layer in layers]
    config = {
        "os": "linux",
        "config": {"Env": ["PATH=/usr/bin", "EDITION=oci"]},
        "rootfs": {"type": "layers", "diff_ids": [part["digest"] for part in parts]},
    }
    manifest = {"schemaVersion": 2, "config": blob("config.v1+json", config), "layers": parts}
    index = {"schemaVersion": 2, "manifests": [blob("manifest.v1+json", manifest)]}
    return tar(
        ("oci-layout", b'{"imageLayoutVersion": "1.0.0"}'),
        ("index.json", json.dumps(index).encode()),
        *blobs.items(),
    )


def import_archive(cli, archive):
    return cli.call("image", "import", "test/imported", "-", input=archive)


def root_of(cli):
    (root,) = cli.cache.glob("images/*/root")
    return root


@pytest.fixture(scope="module")
def root_tar(engine):
    container = engine.docker("create", "mayfly/python", "true")
    exported = subprocess.check_output(["docker", "export", container], env=engine.env)
    engine.docker("rm", container)
    return exported


@pytest.mark.parametrize(
    "kind, edition", [("rootfs", None), ("zstd", None), ("save", "1"), ("oci", "oci")]
)
def test_each_kind_of_archive_runs_with_no_engine(cli, engine, root_tar, kind, edition):
    file = cli.folder / "image.tar"
    if kind == "save":
        engine.derive_image("test/saved", "ENV EDITION=1")
        engine.docker("save", "-o", file, "test/saved")
    elif kind == "zstd":
        subprocess.run(["zstd", "-1q", "-o", file], input=root_tar, check=True)
    else:
        file.write_bytes(oci_archive(root_tar) if kind == "oci" else root_tar)
    cli.env["DOCKER_HOST"] = f"unix://{cli.folder}/absent"
    assert cli.call("image", "import", "test/imported", file).returncode == 0
    file.unlink()
    assert cli.output(EDITION, POLICY) == f"{edition}\n"
    assert cli.call("image", "remove", "test/imported").returncode == 0
    assert cli.error(policy=POLICY)["code"] == "image_missing"
    assert not list(cli.cache.glob("images/*"))


def test_containerds_own_image_is_found_by_its_name(cli, engine, containerd):
    engine.derive_image("test/imported", "ENV EDITION=ctr")
    engine.docker("save", "-o", cli.folder / "image.tar", "test/imported")
    engine.docker("rmi", "test/imported")
    containerd.ctr("images", "import", "--no-unpack", cli.folder / "image.tar")
    (cli.folder / "image.tar").unlink()
    cli.env.update(MAYFLY_ENGINE="containerd", CONTAINERD_ADDRESS=containerd.socket)
    assert cli.call("image", "import", "test/imported").returncode == 0
    assert cli.output(EDITION, POLICY) == "ctr\n"


def test_first_runs_at_once_share_a_copy_which_follows_the_engine(cli, engine):
    engine.derive_image("test/followed", "ENV EDITION=1")
    command = ["run", "--policy", cli.policy(POLICY.replace("imported", "followed")), "-c", EDITION]
    with ThreadPoolExecutor(4) as callers:
        runs = list(callers.map(lambda _: cli.call(*command), range(4)))
    assert [run.stdout for run in runs] == [b"1\n"] * 4
    assert sum(b"unpacking" in run.stderr for run in runs) == 1
    engine.derive_image("test/followed", "ENV EDITION=2")
    assert cli.call(*command).stdout == b"2\n"


def test_an_earlier_name_in_the_engine_beats_a_later_one_in_the_cache(cli, engine):
    engine.derive_image("test/first", "ENV EDITION=first")
    assert cli.call("image", "import", "mayfly/python").returncode == 0
    policy = "languages: {python: {image: [test/first, mayfly/python]}}"
    assert cli.cli("-c", EDITION, policy=policy).stdout == b"first\n"


def test_a_session_keeps_its_files_when_the_image_is_removed(cli, root_tar):
    import_archive(cli, root_tar)
    with Server(cli, "--pool=0", policy=POLICY) as server:
        session = server.session()
        assert cli.call("image", "remove", "test/imported").returncode == 0
        assert session.value("import fractions; str(fractions.Fraction(2, 4))") == "'1/2'"
    assert list(cli.cache.glob("images/*"))
    cli.call("sweep", "--all")
    assert not list(cli.cache.glob("images/*"))


@pytest.mark.slow
def test_a_server_removes_a_replaced_image_once_its_last_session_has_ended(cli, root_tar):
    import_archive(cli, root_tar)
    replaced = root_of(cli)
    with Server(cli, "--pool=0", policy=POLICY) as server:
        session = server.session()
        assert import_archive(cli, oci_archive(root_tar)).returncode == 0
        assert replaced.exists()
        session.call("DELETE")
        # The server sweeps once a minute.
        wait_until(lambda: not replaced.parent.exists(), 90)
        assert server.run(EDITION)["stdout"] == "oci\n"


def test_layers_obey_whiteouts_and_lose_setuid_and_devices(cli):
    lower = tar(
        ("usr/gone", b""), ("usr/kept", b""), ("opt/old", b""), ("usr/disk", tarfile.BLKTYPE, "")
    )
    upper = tar(("usr/.wh.gone", b""), ("opt/new", b""), ("opt/.wh..wh..opq", b""))
    assert import_archive(cli, oci_archive(lower, upper)).returncode == 0
    found = [path for folder in ("opt", "usr") for path in (root_of(cli) / folder).iterdir()]
    assert [(path.name, path.stat().st_mode & 0o7777) for path in found] == [
        ("new", 0o755),
        ("kept", 0o755),
    ]


@pytest.mark.parametrize(
    "entries, refusal",
    [
        (lambda outside: [("../" * 9 + f"{outside}/file", b"changed")], "has '..'"),
        (lambda outside: [(f"{outside}/file", b"changed")], None),
        (lambda outside: [("door", tarfile.SYMTYPE, outside), ("door/file", b"changed")], None),
        (
            lambda outside: [
                ("door", tarfile.SYMTYPE, "../" * 9 + outside),
                ("door/.wh.file", b""),
            ],
            None,
        ),
        (
            lambda outside: [("door", tarfile.LNKTYPE, f"{outside}/file"), ("door", b"changed")],
            "'door'",
        ),
        (lambda outside: [("etc", tarfile.SYMTYPE, outside)], None),
        (lambda outside: [("etc/hosts", tarfile.SYMTYPE, f"{outside}/file")], None),
    ],
)
def test_nothing_is_written_outside_the_cache(cli, entries, refusal):
    outside = cli.folder / "outside"
    outside.mkdir()
    (outside / "file").write_text("mine")
    done = import_archive(cli, oci_archive(tar(("usr/a", b""), *entries(str(outside)))))
    if refusal:
        assert done.returncode == 125 and refusal in done.stderr.decode()
    else:
        assert done.returncode == 0, done.stderr
    assert [(path.name, path.read_text(), path.stat().st_nlink) for path in outside.iterdir()] == [
        ("file", "mine", 1)
    ]


@pytest.mark.parametrize(
    "archive",
    [
        b"",
        b"not an archive",
        tar(("notes.txt", b"")),
        tar(("usr/a", bytes(9000)))[:2000],
        tar(("oci-layout", b""), ("index.json", b'{"manifests": [7]}')),
        tar(("manifest.json", b'[{"Config": "c.json", "Layers": ["../x"]}]'), ("c.json", b"{}")),
    ],
    ids=["empty", "text", "no-root", "cut", "bad-index", "no-layer"],
)
def test_a_bad_archive_is_named_and_the_old_image_stays(cli, archive):
    import_archive(cli, tar(("usr/old", b"")))
    done = import_archive(cli, archive)
    assert done.returncode == 125 and b"cannot unpack" in done.stderr and b"fix:" in done.stderr
    assert (root_of(cli) / "usr/old").exists()
