"""Drives a page in headless Chromium. Tests get one as the fixture `browser`."""

import contextlib
import os
import shutil
from pathlib import Path

from harness import require_tool, weft


class Browser:
    def __init__(self, driver):
        self.driver = driver

    def open(self, path):
        self.driver.get("about:blank")
        self.driver.get(Path(path).resolve().as_uri())

    def view(self, *arguments):
        weft("view", "--no-open", *arguments)
        self.open("weft.html")

    def value(self, expression):
        return self.driver.execute_script(f"return {expression}")

    def texts(self, selector):
        return self.value(f"[...document.querySelectorAll({selector!r})].map((node) => node.textContent)")

    def settle(self):
        """Lets the page see a new fragment, and draw."""
        self.driver.execute_async_script("requestAnimationFrame(() => requestAnimationFrame(arguments[0]))")

    def go(self, fragment):
        self.driver.execute_script("history.replaceState(null, '', '#' + arguments[0]); route()", fragment)
        self.settle()

    def click(self, selector, text=None):
        """With the mouse, on the first such element that has the text."""
        index = 0 if text is None else self.texts(selector).index(text)
        self.driver.find_elements("css selector", selector)[index].click()
        self.settle()

    def press(self, *keys):
        """Each is a text, or the name of a key such as ESCAPE."""
        from selenium.webdriver import ActionChains, Keys

        ActionChains(self.driver).send_keys(*(getattr(Keys, key, key) for key in keys)).perform()

    def click_box(self, name):
        box = f"[...document.querySelectorAll('.box')].find((box) => box.lastChild.textContent === {name!r})"
        self.value(f"{box}.dispatchEvent(new MouseEvent('click', {{bubbles: true}}))")

    def on_timeline(self, kind, time, y, **details):
        """Sends the timeline an event of the pointer, at a time."""
        self.driver.execute_script(
            """const [kind, time, y, details] = arguments, { timeline } = currentTab.view;
            const { left, top } = timeline.canvas.getBoundingClientRect();
            const place = { clientX: left + timeline.x(time), clientY: top + y, ...details };
            timeline.canvas.dispatchEvent(new (kind === "wheel" ? WheelEvent : PointerEvent)(kind, place))""",
            *(kind, time, y, details),
        )

    def colour_at(self, time, y):
        return self.value(
            f"""(({{ timeline }}) => [...timeline.canvas.getContext("2d").getImageData(timeline.x({time}), {y}, 1, 1).data])
            (currentTab.view)"""
        )[:3]


@contextlib.contextmanager
def headless_chromium():
    require_tool("chromium")
    require_tool("chromedriver")
    from selenium import webdriver
    from selenium.webdriver.chrome.service import Service

    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    switches = "headless disable-gpu disable-quic no-first-run disable-background-networking disable-sync"
    switches += " disable-component-update disable-dev-shm-usage window-size=1280,900"
    for switch in switches.split() + ["no-sandbox"] * (os.geteuid() == 0):
        options.add_argument(f"--{switch}")
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    with webdriver.Chrome(service=Service(shutil.which("chromedriver")), options=options) as chromium:
        chromium.set_script_timeout(120)
        yield chromium
