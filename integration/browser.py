"""Chromium, and the playground's page in it."""

import contextlib
import os
import shutil

from selenium import webdriver
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.support.select import Select

from harness import wait_until


@contextlib.contextmanager
def chromium(folder):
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
        f"user-data-dir={folder}",
        "host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
        *(["no-sandbox"] if os.geteuid() == 0 else []),
    ):
        options.add_argument(f"--{flag}")
    service = Service(shutil.which("chromedriver"))
    with webdriver.Chrome(service=service, options=options) as browser:
        yield browser


class Page:
    """The playground in a new tab, which has stored nothing. Leaving the block closes the tab."""

    def __init__(self, browser):
        self.browser = browser

    def __enter__(self):
        self.first_tab = self.browser.current_window_handle
        self.browser.switch_to.new_window("tab")
        return self

    def __exit__(self, *error):
        self.browser.close()
        self.browser.switch_to.window(self.first_tab)

    def __getitem__(self, selector):
        return self.browser.find_element("css selector", selector)

    def all(self, selector):
        return self.browser.find_elements("css selector", selector)

    def open(self, server):
        self.browser.get(server.url)
        wait_until(lambda: self["#pool"].text)

    def reload(self):
        self.browser.refresh()
        wait_until(lambda: self["#pool"].text)

    def use_scheme(self, scheme):
        features = [{"name": "prefers-color-scheme", "value": scheme}]
        self.browser.execute_cdp_cmd("Emulation.setEmulatedMedia", {"features": features})

    def use_phone(self):
        screen = {"width": 360, "height": 640, "deviceScaleFactor": 2, "mobile": True}
        self.browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", screen)

    def click_again(self, selector):
        """Makes the second click of a double click, however long ago the first one was."""
        box = self[selector].rect
        click = {"x": box["x"] + 5, "y": box["y"] + 5, "button": "left", "clickCount": 2}
        for event in "mousePressed", "mouseReleased":
            self.browser.execute_cdp_cmd("Input.dispatchMouseEvent", {"type": event, **click})

    def choose(self, selector, value):
        Select(self[selector]).select_by_value(value)

    @property
    def code(self):
        return self["#code"].get_property("value")

    @code.setter
    def code(self, code):
        script = "arguments[0].value = arguments[1]; arguments[0].dispatchEvent(new Event('input'))"
        self.browser.execute_script(script, self["#code"], code)

    def start(self, code=None):
        if code is not None:
            self.code = code
        self["#run"].click()

    def wait_for_verdict(self):
        wait_until(lambda: not self["#stop"].is_enabled(), 60)
        return self["#verdict"].text

    def run(self, code=None):
        self.start(code)
        return self.wait_for_verdict()

    def output_of(self, code=None):
        assert self.run(code) == "Finished", self["#panel"].text
        return self["#output"].text
