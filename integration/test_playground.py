"""The playground, in Chromium. MAYFLY_SCREENSHOT names a file to save the README's picture to."""

import os
import re
import signal

import pytest
from selenium.webdriver import Keys

from browser import Page, chromium
from harness import Mayfly, wait_until
from serving import Server

CHART = """import matplotlib.pyplot as plt
import pandas as pd

sales = pd.DataFrame({"north": [3, 5, 8, 13], "south": [6, 7, 7, 9]},
                     index=["Q1", "Q2", "Q3", "Q4"])
print("total:", sales.sum().sum())
sales.plot.bar(title="Sales", figsize=(5.6, 3.6), rot=0)
plt.show()"""

ATTACK = "<img src=x onerror=top.document.title=1><script>top.document.title=1</script>"
UNREACHABLE = "The server cannot be reached"

# Returns each visible text, with WCAG's contrast ratio between it and what is behind it.
CONTRASTS = """
const channels = (colour) => colour.match(/[\\d.]+/g).map(Number);
const linear = (value) => (value <= 0.04045 ? value / 12.92 : ((value + 0.055) / 1.055) ** 2.4);
function luminance(colour) {
  const [red, green, blue] = colour.map((value) => linear(value / 255));
  return 0.2126 * red + 0.7152 * green + 0.0722 * blue;
}
function contrast(element, pseudo) {
  const style = getComputedStyle(element, pseudo);
  let [red, green, blue, opacity = 1] = channels(style.color);
  let behind;
  for (let around = element; around; around = around.parentElement) {
    opacity *= getComputedStyle(around).opacity;
    const background = channels(getComputedStyle(around).backgroundColor);
    if (background.length === 3) behind ??= background;
  }
  const text = [red, green, blue].map((value, at) => opacity * value + (1 - opacity) * behind[at]);
  const ratio = (luminance(text) + 0.05) / (luminance(behind) + 0.05);
  return Math.max(ratio, 1 / ratio);
}
const hasText = (element) => element.matches("textarea, select") ||
  [...element.childNodes].some((node) => node.nodeType === Node.TEXT_NODE && node.data.trim());
const shown = [...document.querySelectorAll("body *")].filter((element) => element.offsetHeight);
return [
  ["placeholder", contrast(document.getElementById("stdin"), "::placeholder")],
  ...shown.filter(hasText).map((element) => [element.id || element.innerText, contrast(element)]),
];
"""


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    with chromium(tmp_path_factory.mktemp("browser")) as started:
        yield started


@pytest.fixture(scope="module")
def server(engine, tmp_path_factory):
    engine.build_image("node")
    engine.build_image("gcc")
    mayfly = Mayfly(engine, "runc", tmp_path_factory.mktemp("playground"))
    brief = mayfly.policy("limits: {timeout: 1s, output: 1KiB}\nscan: reject", "brief")
    with Server(mayfly, "--pool=0", "--policy", brief, policy="limits: {files: 4KiB}") as started:
        yield started


@pytest.fixture
def tab(browser):
    with Page(browser) as opened:
        yield opened


@pytest.fixture
def page(tab, server):
    tab.open(server)
    yield tab
    for id in session_ids(server):
        server.call("DELETE", f"/v1/sessions/{id}")


def session_ids(server):
    return [session["id"] for session in server.call("GET", "/v1/sessions").body["sessions"]]


def test_it_draws_plots_and_shows_pictures(tab, engine, data_analysis, tmp_path):
    mayfly = Mayfly(engine, "runsc", tmp_path)
    with Server(mayfly, "--pool=1", policy=data_analysis, name="data-analysis") as server:
        tab.open(server)
        wait_until(lambda: tab["#pool"].text == "1 sandbox ready · 1 GiB · 60 s", 90)
        assert tab.run(CHART) == "Finished" and "warm · runsc" in tab["#detail"].text
        assert tab["#results img"].get_property("naturalWidth") > 400
        if os.environ.get("MAYFLY_SCREENSHOT"):
            wait_until(lambda: tab["#pool"].text.startswith("1 sandbox"), 90)
            tab.browser.save_screenshot(os.environ["MAYFLY_SCREENSHOT"])

        tab.run("from PIL import Image\n"
                "Image.new('RGB', (7, 5)).save('a.JPG')\n"
                "open('b.png', 'w').write('no picture')")
        assert tab["#results img"].get_property("naturalWidth") == 7
        wait_until(lambda: "b.png is not a valid image." in tab["#results"].text)


def test_it_streams_and_keeps_a_guests_text_as_text(page, server):
    page.start(f"print('\\x1b[31m' + {ATTACK!r})\nimport time; time.sleep(30)")
    wait_until(lambda: page["#output"].text == ATTACK)
    assert page["#verdict"].text == "Running…"
    page["#stop"].click()
    assert page.wait_for_verdict() == "Stopped by you"

    page["#keep"].click()
    name = ATTACK.partition("<script>")[0]
    page.run(f"open({name!r}, 'w')\nraise type({name!r}, (Exception,), {{}})")
    assert page["#verdict"].text == f"Failed with {name}" and name in page["#results"].text
    page.run(f"class A:\n    def _repr_html_(self): return {ATTACK + '<p>shown'!r}\nA()")
    assert page["#results iframe"].get_attribute("sandbox") == ""
    page.browser.switch_to.frame(page["#results iframe"])
    assert page["p"].text == "shown" and page.browser.title == "mayfly playground"

    rules = server.call("GET", "/").headers["Content-Security-Policy"]
    assert re.match(r"default-src 'none'; script-src 'nonce-\w+';", rules)


def test_it_asks_for_a_key_and_offers_that_keys_policies(tab, runc):
    key, stranger = runc.key("a", "--policy=second"), runc.key("b", "--policy=absent")
    second = runc.policy(name="second")
    with Server(runc, "--pool=0", "--keys=keys.json", "--policy", second) as server:
        tab.open(server)
        assert tab["#pool"].text == "This server needs a key. Paste yours into the Key box."
        assert tab.run() == "This server needs a key." and "Bearer" not in tab["body"].text
        for typed, words in (
            ("wrong", "The server does not know this key."),
            (stranger, "This key may use none of the server's policies."),
            ("ключ", "The server does not know this key."),
            (key, "0 sandboxes ready"),
        ):
            tab["#key"].clear()
            tab["#key"].send_keys(typed)
            wait_until(lambda: tab["#pool"].text.startswith(words))
        assert tab["#policy"].text.strip() == "second" and tab.output_of("print(6 * 7)") == "42"
        assert key not in tab.browser.execute_script("return JSON.stringify(sessionStorage)")


def test_it_says_that_the_server_is_gone_and_recovers(tab, runc):
    with Server(runc, "--pool=0") as server:
        tab.open(server)
        tab["#keep"].click()
        tab.run("x = 1")
    wait_until(lambda: tab["#pool"].text.startswith(UNREACHABLE))
    assert tab.run() == UNREACHABLE + "."

    with Server(runc, "--pool=0", port=server.port) as server:
        wait_until(lambda: tab["#verdict"].text == "The server is back.")
        assert tab["#pool"].text.startswith("0 sandboxes ready")
        assert tab.output_of("print('x' in dir())") == "False"
        assert "new session" in tab["#session-notes"].text

        # A stopped server accepts connections and never answers, so only a timeout can tell.
        server.process.send_signal(signal.SIGSTOP)
        try:
            wait_until(lambda: tab["#pool"].text.startswith(UNREACHABLE))
        finally:
            server.process.send_signal(signal.SIGCONT)
        wait_until(lambda: tab["#pool"].text.startswith("0 sandboxes ready"))


def test_keep_variables_opens_a_new_session_when_it_must_and_says_so(page, server):
    page["#keep"].click()
    page.run("x = 20")
    assert page.output_of("print(x + 1)") == "21" and page["#session-notes"].text == ""

    (ended,) = session_ids(server)
    server.call("DELETE", f"/v1/sessions/{ended}")
    assert page.output_of("print('x' in dir())") == "False"
    assert page["#session-notes"].text.startswith("The last session has ended, so this run is in")

    page.choose("#language", "javascript")
    assert page.output_of("console.log(1)") == "1"
    assert page["#session-notes"].text.startswith("The language has changed, so this run is in")
    server.wait_for("mayfly_sessions", 1)

    page.reload()
    server.wait_for("mayfly_sessions", 0)
    assert page.output_of() == "1" and "reloaded" in page["#session-notes"].text


def test_keep_variables_works_in_javascript_and_bash_and_tells_of_a_restart(page):
    page["#keep"].click()
    for language, first, second in (
        ("javascript", "let x = 21", "console.log(x * 2)"),
        ("bash", "x=21", "echo $((x * 2))"),
        ("python", "x = 21; open('kept', 'w')", "print(x * 2)"),
    ):
        page.choose("#language", language)
        page.run(first)
        assert page.output_of(second) == "42"
    page.run("b'x' * (400 << 20)")
    assert page["#session-notes"].text == "The session was restarted, so its variables are gone."
    assert page.output_of("import os; print(os.listdir(), 'x' in dir())") == "['kept'] False"
    assert page["#session-notes"].text == ""


def test_a_run_right_after_stop_waits_for_the_session(page):
    page["#keep"].click()
    page.start("import time\ntry:\n    print('up'); time.sleep(30)\n"
               "finally:\n    import signal; signal.signal(2, signal.SIG_IGN); time.sleep(1)")
    wait_until(lambda: page["#output"].text == "up")
    page["#stop"].click()
    page.wait_for_verdict()
    assert page.output_of("print(time.__name__)") == "time"


def test_it_lists_files_with_their_sizes_and_those_left_out(page):
    page.run("for name, size in ('a', 1), ('b', 1536), ('large', 8192):\n"
             "    open(name, 'w').write('x' * size)")
    assert [link.text for link in page.all("#results a")] == ["a (1 byte)", "b (1.5 KiB)"]
    assert page["#notes"].text.startswith("large (8 KiB) was left out, because it does not fit")


def test_it_shows_colours_and_progress_as_a_terminal_does(page):
    code = r"""import time
print("\x1b[1;32mgreen\x1b[0m \x1b[38;5;196;48;5;4mred\x1b[m\x1b[2K\x1b(B", end="\r\n")
print("\x1b]8;;https://a.test\x1b\\link\x1b]8;;\x07 \x1b[3", end=""); time.sleep(0.2)
print("4msplit\x1b[39m\n10%", end=""); time.sleep(0.2)
print("\r100%")"""
    assert page.output_of(code) == "green red\nlink split\n100%"
    for selector, text in (".green.bold", "green"), (".red", "red"), (".blue", "split"):
        assert page["#output " + selector].text == text


def test_long_output_scrolls_in_its_own_area(page):
    page.run("print(*range(100_000), sep='\\n')")
    output = page["#output"]
    top, height, whole = map(output.get_property, ("scrollTop", "clientHeight", "scrollHeight"))
    assert height < 500 and top > 0 and top + height >= whole - 1
    text = output.get_property("textContent")
    assert len(text) == 100_000 and text.endswith("\n99999\n")
    assert page["#output-cut"].is_displayed()
    assert page["#results a"].get_attribute("href").partition(",")[2].startswith("0%0A1%0A")

    page["#keep"].click()
    page.run("class Long:\n    def _repr_markdown_(self): return '# a\\n' * 30_000\nLong()")
    assert page["#results p"].text == "This text is long, so only its end is shown."
    assert page["#results pre"].size["height"] < 500


def test_it_has_a_box_for_stdin_and_a_reload_loses_nothing(page):
    page.choose("#policy", "brief")
    page.choose("#language", "bash")
    page["#code"].clear()
    page["#code"].send_keys("tr a-z A-Z")
    page["summary"].click()
    page["#stdin"].send_keys("one\ntwo")
    page.reload()
    assert page["#policy"].get_property("value") == "brief" and page["#stdin"].is_displayed()
    page.choose("#policy", "test")
    assert page.output_of() == "ONE\nTWO"

    page.code = "x" * (6 << 20)
    assert page["#unsaved"].is_displayed()


def test_a_double_click_runs_the_code_once(page):
    page["#keep"].click()
    page.run("import time; runs = 0")
    page.start("runs += 1; time.sleep(1)")
    page.click_again("#run")
    assert page.wait_for_verdict() == "Finished"
    # A quick run is over before the second click.
    page.run("runs += 1")
    page.click_again("#run")
    page.wait_for_verdict()
    page.code = "print(runs)"
    page["#code"].send_keys(Keys.CONTROL, Keys.ENTER)
    assert page.wait_for_verdict() == "Finished" and page["#output"].text == "2"


def test_the_example_follows_the_language_but_never_replaces_the_users_code(page):
    for language, name in (
        ("bash", "Bash"), ("c", "C,"), ("cpp", "C++"), ("javascript", "Node"), ("python", "Python")
    ):
        page.choose("#language", language)
        assert page.output_of().startswith(f"Hello from {name}")
    page["#code"].send_keys("# mine")
    page.choose("#language", "bash")
    assert "# mine" in page.code


def test_verdicts_are_in_words(page):
    assert page.run("exit(3)") == "Failed with exit code 3"
    assert page.run("import os; os.kill(os.getpid(), 11)") == "Killed by signal 11"
    assert page.run("b'x' * (400 << 20)") == "Stopped at the memory limit of 256 MiB"
    page.choose("#language", "c")
    assert page.run("int main() { oops }") == "Did not compile" and "oops" in page["#output"].text
    assert page.run("#warning careful\nint main() {}") == "Finished"
    assert "careful" in page["#results"].text
    page.choose("#language", "python")
    page.choose("#policy", "brief")
    assert page.run("while True: pass") == "Stopped at the time limit of 1 s"
    assert page.run("print('x' * 5000)") == "Stopped for printing too much"
    assert page.run("eval(input())") == "Not run: the policy's scan refused the code"
    assert page["#notes"].text.startswith("Line 1: ")


def test_on_a_phone_code_stays_as_typed_and_targets_are_large(page):
    page.use_phone()
    page["summary"].click()
    page.run(f"print('{'x' * 300}'); open('{'y' * 100}', 'w')")
    assert page["#code"].get_property("scrollWidth") > 2000
    for box in page.all("textarea"):
        assert box.get_property("autocapitalize") == "none"
        assert box.get_dom_attribute("autocorrect") == "off"
        assert box.value_of_css_property("font-size") == "16px"
    for target in page.all("main :is(button, select, label, summary, a)"):
        assert min(target.size.values()) >= 44, target.text
    assert page["html"].get_property("scrollWidth") == 360
    script = "return arguments[0].getBoundingClientRect().top < innerHeight - 100"
    assert page.browser.execute_script(script, page["#output"])


def test_all_text_has_enough_contrast_in_both_schemes(page):
    page["summary"].click()
    page["#keep"].click()
    page.reload()
    colours = "for n in range(30, 38): print(f'\\x1b[{n}m{n}\\x1b[0m')\n"
    files = "open('a', 'w').write('a'); open('b', 'w').write('b' * 8192)\n"
    for ending in "1 / 0", "":
        page.run(colours + files + ending)
        for scheme in "light", "dark":
            page.use_scheme(scheme)
            contrasts = dict(page.browser.execute_script(CONTRASTS))
            assert {"verdict", "detail", "pool", "31", "a (1 byte)"} <= contrasts.keys()
            assert {text: ratio for text, ratio in contrasts.items() if ratio < 4.5} == {}
