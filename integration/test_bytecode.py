"""A Python image with no bytecode, as Docker Hub's are, is compiled once."""

import json

import pytest

from serving import Server

POLICY = "languages: {python: {image: test/bare}}"
IS_COMPILED = "import asyncio, os; print(os.path.exists(asyncio.__cached__), os.getuid())"


@pytest.fixture(scope="module")
def bare_image(engine):
    strip = "find /usr -name __pycache__ -prune -exec rm -r {} +"
    engine.docker("run", "--name=strip", "--network=none", "mayfly/python", "sh", "-c", strip)
    engine.docker("commit", "strip", "test/bare")
    engine.docker("rm", "strip")


@pytest.fixture(autouse=True)
def nothing_compiled(engine, bare_image):
    yield
    for image in compiled_images(engine):
        engine.docker("rmi", image)


def compiled_images(engine):
    return engine.docker("images", "-q", "localhost/mayfly/compiled").split()


def test_it_is_compiled_once_with_progress_and_swept(runc, engine):
    before = engine.docker("images", "-q", "test/bare")
    first = runc.cli("-c", IS_COMPILED, policy=POLICY)
    assert first.stdout == b"True 65534\n"
    assert b"has no Python bytecode" in first.stderr and b"test/bare: compiled " in first.stderr
    assert runc.output(IS_COMPILED, POLICY) == "True 65534\n"
    assert len(compiled_images(engine)) == 1
    assert engine.docker("images", "-q", "test/bare") == before
    assert b"compiled images removed: 1" in runc.call("sweep", "--all").stdout
    assert compiled_images(engine) == []


def test_a_backend_without_docker_gets_the_compiled_image(on_backend):
    backend = on_backend("bubblewrap")
    assert backend.cli("-c", IS_COMPILED, policy=POLICY).stdout == b"True 65534\n"
    assert backend.output(IS_COMPILED, POLICY) == "True 65534\n"
    assert backend.call("image", "remove", "test/bare").returncode == 0


def test_where_it_cannot_be_built_the_stock_image_runs(faulty, proxy):
    proxy.rules["/build"] = lambda exchange: exchange.reply(403, {"message": "no builds here"})
    done = faulty.cli("--json", "-c", IS_COMPILED, policy=POLICY)
    assert json.loads(done.stdout)["stdout"] == "False 65534\n"
    assert b"used as it is" in done.stderr and b"no builds here" in done.stderr


def test_an_engines_fault_during_the_build_is_not_the_last_try(faulty, proxy):
    proxy.rules["/build"] = lambda exchange: None
    with Server(faulty, "--pool=0", policy=POLICY) as server:
        assert server.run(IS_COMPILED)["stdout"] == "False 65534\n"
        proxy.rules.clear()
        assert server.run(IS_COMPILED)["stdout"] == "True 65534\n"


def test_an_image_that_has_bytecode_is_left_alone(runc, engine):
    assert runc.output(IS_COMPILED) == "True 65534\n" and compiled_images(engine) == []
