"""Exceptions, plots and DataFrames as results, and the image that has their packages."""

import base64
import json
import subprocess
import sys

import pytest

from harness import ROOT, SLOW_UNDER_RUNSC
from serving import Server

PLOT = "import matplotlib.pyplot as plt\nplt.plot([1, 2])\n"


def images(result):
    assert (result["status"], result["stderr"]) == ("ok", "")
    drawn = [
        base64.b64decode(bundle["image/png"])
        for bundle in result["results"]
        if "image/png" in bundle
    ]
    assert all(image.startswith(b"\x89PNG") for image in drawn) and len(set(drawn)) == len(drawn)
    return len(drawn)


def test_an_uncaught_exception_is_in_the_result(mayfly):
    result = mayfly.run(
        "def f():\n    raise KeyError('é')\nf()", files=[{"path": "io.py", "content": "1 / 0"}]
    )
    assert result["exception"] == {
        "name": "KeyError",
        "value": "'é'",
        "traceback": result["stderr"],
    }
    assert mayfly.run("x +")["exception"]["name"] == "SyntaxError"
    assert len(mayfly.run("raise OSError('x' * 500_000)")["exception"]["value"]) < 30_000
    handled = "import code\ncode.InteractiveInterpreter().runsource('1 / 0')\nexit(2)"
    result = mayfly.run(handled)
    assert result["exit_code"] == 2 and "ZeroDivisionError" in result["stderr"]
    assert "exception" not in result


def test_forged_results_are_bounded(runc):
    result = runc.run(
        """
import sys
sys.path.append('/.mayfly/python')
from _mayfly.report import send
send('display', 'image/png', bytes(9 << 20))
send('display', 'application/javascript', 'alert(1)', 'text/html', b'\\xff')
for _ in range(200):
    send('display', 'text/plain', 'a')
"""
    )
    assert result["results"] == [{"text/plain": "a"}] * 100 and "left out" in result["warnings"][0]


def test_results_of_several_processes_and_threads_all_come_back(mayfly):
    result = mayfly.run(
        """
import multiprocessing.pool, sys
sys.path.append('/.mayfly/python')
from _mayfly.report import send
def show(letter):
    send('display', 'text/plain', letter * 300_000)
with multiprocessing.Pool(3) as processes, multiprocessing.pool.ThreadPool(3) as threads:
    show('a')
    processes.map(show, 'bcdefg', 1)
    threads.map(show, 'hijklm', 1)
raise KeyError
"""
    )
    assert result["exception"]["name"] == "KeyError"
    texts = sorted(bundle["text/plain"] for bundle in result["results"])
    assert [(text[0], text.count(text[0])) for text in texts] == [
        (letter, 300_000) for letter in "abcdefghijklm"
    ]


@pytest.mark.parametrize("mayfly", SLOW_UNDER_RUNSC, indirect=True)
def test_figures_come_back_once(mayfly, data_analysis):
    expected = {
        "": 1,
        "plt.show()": 1,
        "plt.show(); plt.close()": 1,
        "plt.close()": 0,
        "plt.show(); plt.plot([3, 1]); plt.show()": 2,
        "plt.figure(); plt.bar([1], [1]); plt.figure();": 2,
        "plt.savefig('a.png')": 0,
        "plt.savefig('a.png', bbox_inches='tight'); plt.show()": 0,
        "plt.savefig('a.png'); plt.title('changed');": 1,
        "plt.gcf()": 1,
        "plt.savefig('a.png'); plt.title('changed'); plt.draw()": 1,
        "plt.savefig('/tmp/a.png'); plt.show()": 1,
        "plt.show(block=False); plt.close()": 1,
        "plt.pause(0.01); plt.plot([3, 1]); plt.pause(0.01)": 1,
        "import matplotlib; matplotlib.use('Agg'); plt.show(); plt.clf()": 1,
    }
    with Server(mayfly, "--pool=1", policy=data_analysis) as server:
        session = server.session()
        assert {code: images(session.run(PLOT + code)) for code in expected} == expected
        assert session.run(PLOT + "while True: pass", timeout_ms=1000)["status"] == "timeout"
        assert images(session.run("1")) == 0
        sizes = [
            session.run(PLOT + f"{show}; plt.savefig('b.png')")["files"][0]["size"]
            for show in ("pass", "plt.show()")
        ]
        assert sizes[0] == sizes[1]
        for code in "", "plt.show(); plt.plot([3, 1])", "plt.savefig('a.png')":
            assert images(server.run(PLOT + code)) == expected.get(code, 2)
        frame = session.run("import pandas\npandas.DataFrame({'a': ['<b>']})")["results"][0]
        assert (
            frame["text/plain"].split() == ["a", "0", "<b>"]
            and "<td>&lt;b&gt;</td>" in frame["text/html"]
        )
        assert (
            session.value(
                """
import numpy, scipy.linalg, scipy.stats
print(scipy.stats.norm.cdf(0))
float(scipy.linalg.det(numpy.eye(300) @ numpy.eye(300)))"""
            )
            == "1.0"
        )


def test_out_saves_the_plots_of_a_cold_run_with_no_preload(runc, data_analysis):
    done = runc.cli(
        "--out=out",
        "-c",
        PLOT + "open('figure-1.png', 'w').write('mine')\n1 / 0",
        policy="languages: {python: {image: mayfly/data-analysis}}",
    )
    assert done.returncode == 1 and (runc.folder / "out/figure-1.png").read_text() == "mine"
    assert (runc.folder / "out/figure-2.png").read_bytes().startswith(b"\x89PNG")


@pytest.fixture
def index(engine):
    """A package index in the engine's own network, where its builds run."""
    subprocess.run([*engine.in_network(), "ip", "link", "set", "lo", "up"], check=True)
    with subprocess.Popen(
        [*engine.in_network(), sys.executable, "-B", ROOT / "integration/web_site.py", "8099"],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
    ) as server:
        assert server.stdout.readline() == b"ready\n"
        yield "--index-url=http://127.0.0.1:8099/simple"


def test_image_build_installs_and_compiles_the_pinned_packages(runc, index):
    def policy(image, package="tinystats==1.2.0"):
        return "languages: " + json.dumps({"python": {"image": image, "packages": [package]}})

    def build(*arguments):
        return runc.call("image", "build", index, "--policy", runc.policy(policy(*arguments)))

    assert "mayfly image build" in runc.error(policy=policy("test/built"))["fix"]
    assert build("test/built").stdout.startswith(b"built test/built sha256:")
    assert (
        runc.output(
            "import os, tinystats\nprint(os.path.exists(tinystats.__cached__), os.getuid())",
            policy("test/built"),
        )
        == "True 65534\n"
    )
    assert build("test/built").returncode == 0
    runc.engine.derive_image("test/theirs", "ENV A=1")
    for arguments, words in (
        (["test/theirs"], b"did not build"),
        (["mayfly/python"], b"its base's"),
        (["test/new", "tinystats"], b"not pinned"),
        (["test/new", "tinystats==9"], b"No matching distribution"),
    ):
        done = build(*arguments)
        assert done.returncode == 125 and words in done.stderr, done.stderr
