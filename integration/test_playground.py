"""The playground, in Chromium. MAYFLY_SCREENSHOT names a file to save the README's picture to."""

import os
import shutil

import pytest
from selenium import webdriver
from selenium.webdriver.chrome.service import Service

from harness import Mayfly, wait_until
from serving import Server

CHART = """import matplotlib.pyplot as plt
import pandas as pd

sales = pd.DataFrame({"north": [3, 5, 8, 13], "south": [6, 7, 7, 9]},
                     index=["Q1", "Q2", "Q3", "Q4"])
print("total:", sales.sum().sum())
sales.plot.bar(title="Sales", figsize=(5.6, 3.6), rot=0)
plt.show()"""


class Page:
    def __init__(self, browser):
        self.browser = browser

    def __getitem__(self, selector):
        return self.browser.find_element("css selector", selector)

    def start(self, code):
        self.browser.execute_script("arguments[0].value = arguments[1]", self["#code"], code)
        self["#run"].click()

    def run(self, code):
        self.start(code)
        wait_until(lambda: self["#run"].text == "Run", 60)
        return self["#verdict"].text


@pytest.fixture
def page(tmp_path):
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    for flag in (
        "headless",
        "disable-gpu",
        "no-first-run",
        "disable-background-networking",
        "disable-component-update",
        "disable-sync",
        "window-size=1280,720",
        f"user-data-dir={tmp_path}/browser",
        "host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
        *(["no-sandbox"] if os.geteuid() == 0 else []),
    ):
        options.add_argument(f"--{flag}")
    with webdriver.Chrome(
        service=Service(shutil.which("chromedriver")), options=options
    ) as browser:
        yield Page(browser)


def test_it_streams_draws_and_keeps_a_guests_text_as_text(page, engine, data_analysis, tmp_path):
    mayfly = Mayfly(engine, "runsc", tmp_path)
    with Server(mayfly, "--pool=2", policy=data_analysis, name="data-analysis") as server:
        page.browser.get(f"http://127.0.0.1:{server.port}/")
        wait_until(lambda: page["#pool"].text.startswith("Sandboxes ready: 2"), 90)
        assert page.run(CHART) == "ok" and "warm · runsc" in page["#timing"].text
        assert page["#results img"].get_property("naturalWidth") == 560
        if os.environ.get("MAYFLY_SCREENSHOT"):
            page.browser.save_screenshot(os.environ["MAYFLY_SCREENSHOT"])

        attack = "<img src=x onerror=top.document.title=1><script>top.document.title=1</script>"
        page.start(f"print({attack!r})\nimport time; time.sleep(30)")
        wait_until(lambda: page["#output"].text == attack)
        assert page["#verdict"].text == "running"
        page["#run"].click()
        wait_until(lambda: page["#verdict"].text == "stopped")

        page["#keep"].click()
        assert (
            page.run(f"class A:\n    def _repr_html_(self): return {attack + '<p>shown'!r}\n1 / 0")
            == "error (exit 1)"
        )
        assert page.run("A()") == "ok" and page["#results iframe"].get_attribute("sandbox") == ""
        page.browser.switch_to.frame(page["#results iframe"])
        assert page["p"].text == "shown" and page.browser.title == "mayfly playground"


def test_it_asks_for_a_key_and_offers_that_keys_policies(page, runc):
    key = runc.key("a", "--policy=second")
    with Server(
        runc, "--pool=0", "--keys=keys.json", "--policy", runc.policy(name="second")
    ) as server:
        page.browser.get(f"http://127.0.0.1:{server.port}/")
        wait_until(lambda: page["#key"].is_displayed())
        page["#key"].send_keys(key)
        wait_until(lambda: page["#policy"].text.strip() == "second")
        assert page.run("print(6 * 7)") == "ok" and page["#output"].text == "42"
