"""A Python session acts like a notebook, in an image with IPython and in one without."""

import base64
import json
import re
import struct
import subprocess
import sysconfig
from pathlib import Path

import pytest

from harness import ROOT, SLOW_UNDER_RUNSC, need
from notebook_corpus import DIFFERENCES, IPYTHON_CELLS, PLAIN_CELLS
from serving import Server

HOST_PACKAGES = Path("/usr/lib/python3/dist-packages")
HAS_IPYTHON = "'IPython' in __import__('sys').modules"
TIME = re.compile(r"[\d.]+(e\+\d+)? [nµμum]?s\b|(?<=took )[\d.]+")

either_runtime = pytest.mark.parametrize("mayfly", SLOW_UNDER_RUNSC, indirect=True)


def comparable(result):
    """Leaves out what differs from one run to the next, and how a terminal ends its lines."""

    def text(content):
        content = TIME.sub("TIME", str(content).replace("\r\n", "\n"))
        content = re.sub(r"The slowest run took.*\n", "", content)
        return re.sub(r"0x[0-9a-fA-F]{6,}", "ADDRESS", content)

    def form(mime_type, content):
        is_png = mime_type == "image/png" and base64.b64decode(content).startswith(b"\x89PNG")
        return "PNG" if is_png else text(content)

    exception = result.get("exception", {}).get("name")
    return {
        "stdout": text(result["stdout"]),
        # A session prints the traceback there too.
        "stderr": "" if exception else text(result["stderr"]),
        "results": [
            {mime_type: form(mime_type, content) for mime_type, content in bundle.items()}
            for bundle in result["results"]
        ],
        "exception": exception,
    }


@pytest.fixture(scope="module")
def ipykernel(engine, data_analysis):
    """Gives a real ipykernel's answer to each cell of the corpus, in the corpus's order."""
    need((HOST_PACKAGES / "ipykernel").exists(), "python3-ipykernel")
    if "bookworm" not in Path("/etc/os-release").read_text():
        pytest.skip("the host's ipykernel must be of the image's release, Debian 12")
    cells = PLAIN_CELLS + IPYTHON_CELLS + [cell for cell, _ in DIFFERENCES.values()]
    libraries = "/usr/lib/" + sysconfig.get_config_var("MULTIARCH")
    command = [
        "docker", "run", "--rm", "-i", "--runtime=runc", "--network=none", "--workdir=/workspace",
        # Each `!` line closes every possible descriptor, which is slow under the engine's limit.
        "--ulimit=nofile=1024",
        "--env=LANG=C.UTF-8", f"--env=LD_LIBRARY_PATH={libraries}:/host/libraries",
        f"--volume={libraries}:/host/libraries:ro", f"--volume={HOST_PACKAGES}:/host/packages:ro",
        f"--volume={ROOT}/integration/ipykernel_answers.py:/host/answers.py:ro",
        "mayfly/data-analysis", "python3", "/host/answers.py", "/host/packages",
    ]
    printed = subprocess.check_output(
        command, input=json.dumps(cells).encode(), env=engine.env, timeout=300
    )
    return [comparable(answer) for answer in json.loads(printed)]


@either_runtime
@pytest.mark.parametrize(
    "first_cell",
    [
        pytest.param("", id="lazy"),
        pytest.param("get_ipython();", id="loaded", marks=pytest.mark.slow),
    ],
)
def test_the_corpus_gives_what_ipykernel_gives(mayfly, data_analysis, ipykernel, first_cell):
    answers = iter(ipykernel)
    mismatches = []

    def compare(cell, differences):
        theirs = next(answers)
        expected = {**theirs, **differences}
        assert (expected != theirs) == bool(differences), f"{cell!r} no longer differs"
        ours = comparable(session.run(cell))
        if ours != expected:
            mismatches.append(f"{cell}\n  session:  {ours}\n  expected: {expected}")

    with Server(mayfly, "--pool=0", policy=data_analysis) as server:
        session = server.session()
        session.value(first_cell)
        for cell in PLAIN_CELLS:
            compare(cell, {})
        assert session.value(HAS_IPYTHON, context="other") == str(bool(first_cell))
        for cell in IPYTHON_CELLS:
            compare(cell, {})
        for cell, differences in DIFFERENCES.values():
            compare(cell, differences)
    assert not mismatches, "\n\n".join(mismatches)


def check_commands_and_magics(session):
    def printed(code, **request):
        result = session.run(code, **request)
        assert (result["status"], result["stderr"]) == ("ok", ""), result
        return result["stdout"]

    # A file of the workspace must not take the place of a module that the magics import.
    printed("for name in 'shlex', 'timeit', 'decorator': open(name + '.py', 'w').write('1 / 0')")
    assert printed("n = 4\nprint(0)\n!echo {n + 1} $n $$n {{n}} {'abc'[1:]}") == "0\n5 4 {n} bc\n"
    assert printed("!echo $A; cat", env={"A": "set"}, stdin="piped") == "set\npiped"
    assert session.value("def f(k):\n  a = !echo $k; exit 2\n  return a\nf(1), _exit_code") == (
        "(['1'], 2)"
    )
    assert printed("!rm shlex.py timeit.py decorator.py") == ""
    assert session.value("s = '''\n%pwd\nx = !a'''\n!true\n(s, 7\n% 4\n!= 0)") == (
        "('\\n%pwd\\nx = !a', True)"
    )
    assert session.value("%matplotlib inline\n%time m = n + 1\nm") == "5"
    assert "Wall time: " in printed("%%time\n!true\nm += 1") and session.value("m") == "6"
    assert session.value("%%time\nm * 2") == "12" and session.value("%%time\nm;") is None
    assert "per loop" in printed("%timeit -n 2 -r2 m + 1")
    assert "per loop" in printed("%%timeit -n1 -r1 k = m\nk + 1")
    assert printed("%pip --version").startswith("pip ")
    assert printed("%mkdir 'a b'\n%cd 'a b'") == "/workspace/a b\n"
    assert session.value("%pwd") == "'/workspace/a b'"
    assert printed("%env B=2 3") == "env: B=2 3\n" and session.value("%env B") == "'2 3'"
    assert printed("%%writefile job{n}.py\nimport sys") == "Writing job4.py\n"
    assert printed("%%writefile -a job4.py\ngiven = sys.argv[1:]") == "Appending to job4.py\n"
    assert session.value("%run job4.py x\ngiven") == "['x']"
    assert printed("%%bash -s {n}\necho $1 {n}\nls") == "4 {n}\njob4.py\n"
    assert session.run("%%bash\nfalse")["exception"]["name"] == "CalledProcessError"
    captured = session.run("%%capture out\nprint(1)\n!echo 2; echo 3 >&2\ndisplay(4)")
    assert (captured["stdout"], captured["stderr"], captured["results"]) == ("", "", [])
    assert session.value("out.stdout, out.stderr, len(out.outputs)") == "('1\\n2\\n', '3\\n', 1)"
    assert "Return the number of items" in printed("len?")
    assert session.value("get_ipython().run_line_magic('env', 'B')") == "'2 3'"


def check_display(session):
    result = session.run(
        "from IPython.display import *\nfrom IPython.core.display import HTML\n"
        "open('a.jpg', 'wb').write(b'\\xff\\xd8a')\n"
        "display(HTML('<p>'), Markdown('*a*'), Math('x'), Image('a.jpg'), JSON({'a': 1}))\n"
        "display({'text/latex': 'raw'}, raw=True)\nclear_output()\n"
        "display(1, display_id=True).update(2)"
    )
    assert (result["stdout"], result["stderr"]) == ("", "")
    assert [sorted(bundle.items())[0] for bundle in result["results"]] == [
        ("text/html", "<p>"),
        ("text/markdown", "*a*"),
        ("text/latex", "$\\displaystyle x$"),
        ("image/jpeg", "/9hh"),
        ("text/plain", '{"a": 1}'),
        ("text/latex", "raw"),
        ("text/plain", "1"),
        ("text/plain", "2"),
    ]
    assert session.value("import IPython\nIPython.get_ipython() is get_ipython()") == "True"


def check_promises_of_a_session(session):
    """These hold after the magics have loaded too."""
    session.value("%time own = 1", context="other")
    assert session.value("%time 'own' in globals()") == "False"
    assert session.value("%pwd", context="other") == "'/workspace'"
    failed = session.run("def half(n):\n    return n / 0\n!echo \\\n a\n%time half(1)")
    assert failed["exception"]["traceback"] == failed["stderr"]
    assert re.search(r'>", line 5, in <module>\n    %time half\(1\)\n', failed["stderr"])
    assert "return n / 0" in failed["stderr"]
    assert not re.search("mayfly|IPython|\x1b", failed["stderr"])
    assert 'line 2\n    x +\n' in session.run("!true\nx +")["stderr"]
    assert session.run("%pwd\nexit(3)")["exit_code"] == 3
    assert session.value("%pwd\ninput(), sys.argv[1:]", stdin="a", args=["b"]) == "('a', ['b'])"
    for code in "!sleep 60", "x = !sleep 60", "%%bash\nsleep 60", "%time while True: pass":
        result = session.run(code, timeout_ms=300)
        assert (result["status"], result["session_alive"]) == ("timeout", True), code


@either_runtime
@pytest.mark.parametrize("has_ipython", [False, True], ids=["basic", "ipython"])
def test_commands_magics_and_display_work_in_both_images(mayfly, data_analysis, has_ipython):
    policy = "languages: {python: {image: mayfly/data-analysis}}" if has_ipython else ""
    with Server(mayfly, "--pool=0", policy=policy) as server:
        session = server.session()
        check_commands_and_magics(session)
        check_display(session)
        check_promises_of_a_session(session)
        assert session.value("import asyncio\n%pwd\nawait asyncio.sleep(0, 7)") == "7"


def test_an_image_without_ipython_says_what_it_lacks(runc):
    with Server(runc, "--pool=0") as server:
        session = server.session()
        # A library that found the stand-in would expect the rest of IPython.
        for code in "import IPython", "import importlib; importlib.import_module('IPython')":
            library = f"exec(compile({code!r}, '/lib/site-packages/a.py', 'exec'))"
            assert session.run(library)["exception"]["name"] == "ModuleNotFoundError"
        for code in "%who", "%%javascript\n1", "from IPython.display import Audio":
            message = session.run(code)["exception"]["value"]
            assert "needs IPython" in message and "data-analysis" in message
        assert "first line" in session.run("# slow\n%%time\n1")["exception"]["value"]


def test_pillow_and_matplotlib_work_with_the_stand_in(runc, data_analysis):
    docker = runc.engine.docker
    container = docker(
        "create", "--runtime=runc", "--network=none", "mayfly/data-analysis",
        "rm", "-r", "/usr/lib/python3/dist-packages/IPython",
    )
    docker("start", "--attach", container)
    docker("commit", container, "test/without-ipython")
    docker("rm", container)
    policy = "languages: {python: {image: test/without-ipython}}"
    with Server(runc, "--pool=0", policy=policy) as server:
        result = server.session().run(
            "from PIL import Image\nImage.new('L', (2, 2)).show()\n"
            "import matplotlib.pyplot as plt\nplt.plot([1]);"
        )
    assert ["image/png" in bundle for bundle in result["results"]] == [True, True], result


def test_ipython_survives_an_interrupted_import_and_can_be_preloaded(runc, data_analysis):
    image = "languages: {python: {image: mayfly/data-analysis, preload: %s}}"
    with Server(runc, "--pool=0", policy=image % "[]") as server:
        session = server.session()
        assert session.run("import IPython", timeout_ms=50)["status"] == "timeout"
        assert session.value("import IPython\nIPython.core.magic\n%who_ls int") == "[]"
        assert session.value("a = 1\n%reset -f\n%cd -q /tmp\n'a' in globals()") == "False"
        session.value("get_ipython().events.register('pre_execute', lambda: 1 / 0)")
        assert session.value("import pandas\npandas.get_option('display.max_columns')") == "20"
    with Server(runc, "--pool=0", policy=image % "[IPython]") as server:
        result = server.session().run("from IPython.display import display\ndisplay(1)")
        assert (result["stdout"], result["results"]) == ("", [{"text/plain": "1"}])


def test_the_labels_of_a_figure_are_not_cut_off(runc, data_analysis):
    def size(code):
        [bundle] = session.run(code)["results"]
        return struct.unpack(">II", base64.b64decode(bundle["image/png"])[16:24])

    plot = "import matplotlib.pyplot as plt\nplt.barh(['a'], [1], label='b')\n"
    long_label = plot + "plt.yticks([0], ['a long label ' * 4])\n"
    with Server(runc, "--pool=0", policy=data_analysis) as server:
        session = server.session()
        assert size(plot + "plt.show()") == (640, 480)
        for ending in "pass", "plt.gcf()", "plt.savefig('a.png'); plt.show()":
            assert size(long_label + ending)[0] > 800, ending
        assert size(plot + "plt.legend(loc=(1.3, 0));")[0] > 700
        assert size(plot + "plt.text(100, 100, 'astray');") == (640, 480)


def test_the_scan_covers_commands_and_magics(runc, data_analysis):
    escapes = [
        "!touch ran",
        "x = !touch ran",
        "    !!touch ran",
        "%sx touch ran",
        "%%bash\ntouch ran",
        "%%capture\n%%sh\ntouch ran",
        "%run job.txt",
        "%timeit -n1 -r1 os.system('touch ran')",
        "%time !touch ran",
        "%cd {os.system('touch ran') or '.'}",
        "%config InlineBackend.a = __import__('os').system('touch ran')",
        "get_ipython().system('touch ran')",
        "from IPython import get_ipython as shell\nshell().system('touch ran')",
    ]
    image = "languages: {python: {image: mayfly/data-analysis}}\n"
    prepare = "import os\nopen('job.txt', 'w').write('import os; os.system(\"touch ran\")')"
    # Under `warn` each of them runs its command, which shows that there is something to refuse.
    with Server(runc, "--pool=0", policy=image + "scan: warn") as server:
        session = server.session()
        session.value(prepare)
        for code in escapes:
            result = session.run(code)
            assert result["findings"] and "ran" in [file["path"] for file in result["files"]], code
            session.value("os.remove('ran')")
    with Server(runc, "--pool=0", policy=image + "scan: reject") as server:
        session = server.session()
        session.value(prepare)
        assert {session.run(code)["status"] for code in escapes} == {"rejected"}
        # Jupyter would run these too. The scan does not know them, so a session must not either.
        for code in "sx touch ran", ">>> !touch ran", "\N{NO-BREAK SPACE}%%bash\ntouch ran":
            session.run(code)
        harmless = "%matplotlib inline\nfrom IPython.display import HTML\n%time os.listdir()"
        assert session.value(harmless) == "['job.txt']"
