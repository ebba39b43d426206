"""`weft view`, with its page in headless Chromium."""

import json
import os
import re
import shutil
from pathlib import Path

import pytest
from harness import info, program, require_tool, weft
from picture_support import MARKUP, MS, SUBJECT, page_data, record, record_hostile_names, write_schedule
from stack_support import require_kernel_events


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


@pytest.fixture(scope="module")
def driver():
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


@pytest.fixture
def browser(driver):
    yield Browser(driver)
    # Errors in scripts, and whatever the page tried to fetch against its policy.
    assert [entry for entry in driver.get_log("browser") if entry["level"] == "SEVERE"] == []


@pytest.mark.unsanitized
def test_the_timeline_draws_zooms_and_tells(browser):
    browser.view(write_schedule())
    browser.settle()
    assert browser.texts("nav a") == ["Slow wake-ups", "Flame graphs", "Threads", "Events"]
    assert browser.texts(".case") == ["2.0 msalpha woken on CPU 0runnable"]
    alpha, beta = browser.value("currentTab.view.timeline.lanes.map((lane) => lane.statesTop + 2)")
    runnable, running = [0xEA, 0xB0, 0x20], [0x38, 0xA1, 0x69]
    assert [browser.colour_at(5.1 * MS, y) for y in (alpha, beta)] == [runnable, running]
    assert [browser.colour_at(6.3 * MS, y) for y in (alpha, beta)] == [running, runnable]
    # The head of the arrow from beta lies below alpha's states, and reaches left of the ruler's line.
    assert browser.colour_at(3.9 * MS, alpha + 20) == [0, 0, 0] != browser.colour_at(3.994 * MS, alpha + 20)

    browser.on_timeline("pointermove", 3.7 * MS, alpha)
    assert re.fullmatch(r"3.0 ms blocked.*schedule.*do_nap.*Woken by beta 200", browser.texts("#tip")[0])
    shown = "[currentTab.view.timeline.begin, currentTab.view.timeline.end]"
    assert browser.value(shown) == [3.5 * MS, 6.5 * MS]
    browser.on_timeline("wheel", 4 * MS, alpha, deltaY=-208)
    assert browser.value(shown) == pytest.approx([3.75 * MS, 5.25 * MS], abs=0.01 * MS)
    browser.on_timeline("pointermove", 5 * MS, alpha, buttons=1, movementX=5000)
    assert browser.value(shown) == pytest.approx([3.5 * MS, 5 * MS], abs=0.01 * MS)

    browser.go("threads")
    assert browser.texts("td")[:5] == ["alpha 100", "", "5.0 ms", "2.0 ms", "3.0 ms"]


@pytest.mark.unsanitized
def test_spans_have_a_histogram_and_can_be_chosen(browser):
    record("many", 50, options=[])
    browser.view("--top", 5)
    assert browser.texts(".kind h3") == ["subject:batch", "subject:item"]
    assert "50 spans" in browser.texts(".kind")[1] and "--explain" in browser.texts("#notes")[0]
    spans = json.loads(weft("explain", "--json", "--top", 5).stdout)["spans"]
    labels = [f"id={span['fields']['id']} {span['name']}" for span in spans]
    assert browser.texts(".case .clipped") == labels and len(browser.texts("circle")) == 5
    browser.go("slowest/3")
    assert browser.texts(".chosen h2") == [" ".join(reversed(labels[3].split()))]


@pytest.mark.unsanitized
def test_flame_graphs_zoom_and_search(browser):
    record("allocate")
    widths = """Object.fromEntries([...document.querySelectorAll(".box:not(.hidden)")].reverse().map(
        (box) => [box.lastChild.textContent, Math.round(parseFloat(box.getAttribute("width")))]))"""
    weft("profile", "--flame-graph", "-e", "allocate")
    browser.open("weft.svg")
    assert browser.value(widths)["serve"] == 67
    browser.click_box("serve")
    assert [browser.value(widths)[name] for name in ("main", "serve", "allocate", "recurse")] == [
        100,
        100,
        75,
        25,
    ]
    browser.value(
        "(window.prompt = () => 'RECURSE', document.dispatchEvent(new KeyboardEvent('keydown', {key: '/'})))"
    )
    assert browser.texts("#search") == ['16.7% matches "RECURSE"'] and len(browser.texts(".found")) == 3

    weft("itrace", "serve", "--no-tracepoints", "--", SUBJECT, "allocate")
    browser.view()
    total = info()["instructions"]
    assert browser.texts("h2") == [f"{total:,} instructions in 1 traced call"]
    browser.click_box("recurse")
    assert browser.value(widths)["recurse"] == 100
    browser.driver.find_element("css selector", "input").send_keys("serve")
    assert browser.texts(".matches") == ["100.0% matches"]


@pytest.mark.unsanitized
def test_names_stay_text(browser):
    record_hostile_names()
    Path("weft.trace").rename("<img src=x>")
    browser.view("<img src=x>")
    assert browser.driver.title == "<img src=x> · weft"
    assert browser.texts(".chosen h2") == [rf"subject:named text={MARKUP}\x1b[2J\xff" + "\uffff" + r"\u202e"]
    every_tip = """currentTab.view.timeline.lanes.flatMap((lane) => lane.boxes).map(
        (box) => (showTip({}, box.describe()), tip.querySelector("img, script") ? "" : tip.textContent))"""
    span, marker, event = browser.value(every_tip)
    assert MARKUP in span and MARKUP in marker and "<b>&.bin" in event
    for fragment, name in [
        ("slowest", "</script><b>"),
        ("profiles", MARKUP[:20]),
        ("events", "subject:note"),
    ]:
        browser.go(fragment)
        assert name in browser.texts("main")[0]
        assert browser.value("[document.images.length, document.scripts.length, window.ran]") == [0, 2, None]


def test_the_page_has_what_explain_says():
    require_kernel_events()
    record(100, options=["--explain"], subject=program("shop"))
    explained = json.loads(weft("explain", "--json", "--top", 20).stdout)
    data = page_data()
    assert data["events"] == info()["events"] == sum(count for _, count in data["counts"])
    for case, span in zip(data["cases"], explained["spans"], strict=True):
        assert (case["name"], case["ns"]) == (span["name"], span["duration_ns"])
        parts = [(part["state"], part["ns"]) for part in span["parts"]]
        assert [(part["state"], part["ns"]) for part in case["parts"]] == parts[:10]
        assert case["timeline"]["lanes"][0]["tid"] == case["tid"]
    counts = {kind["name"]: sum(bucket[2] for bucket in kind["buckets"]) for kind in data["kinds"]}
    assert counts == {kind["name"]: kind["count"] for kind in explained["kinds"]} and len(counts) == 2
    assert [profile["name"] for profile in data["profiles"]].count("Off the CPU, by thread") == 1


def test_a_busy_span_keeps_the_page_small_and_counts_the_rest():
    record("many", 20_000, options=[])
    data = page_data("--span", "batch")
    (lane,) = data["cases"][0]["timeline"]["lanes"]
    assert len(lane["scopes"]) + len(lane["program"]) + lane["omitted"] == 40_001
    assert "subject:batch id=0" in [data["texts"][text] for *_, text in lane["scopes"]]
    assert len(json.dumps(data)) < 30_000


def test_too_many_switches_become_shares():
    data = page_data("--top", 1, write_schedule(extra_rounds=3000))
    gamma, alpha, beta = data["cases"][0]["timeline"]["lanes"]
    assert (gamma["comm"], gamma["omitted"], gamma["slices"]) == ("gamma", 0, [])
    for lane in (alpha, beta):
        running, runnable, *rest = lane["slices"][150]
        assert (
            lane["omitted"] > 5000 and abs(running - 50) <= 2 and abs(runnable - 50) <= 2 and rest == [0, 0]
        )


def test_the_page_is_opened():
    record("allocate", options=[])
    os.mkfifo("opened")
    Path("browser").write_text('#!/bin/sh\necho "$@" > opened\n')
    Path("browser").chmod(0o755)
    weft("view", "-o", "a b.html", env={"BROWSER": "./browser --new-tab"})
    assert Path("opened").read_text() == f"--new-tab {Path('a b.html').resolve()}\n"
    assert "cannot start './missing'" in weft("view", env={"BROWSER": "./missing"}).stderr
    assert "cannot start" not in weft("view", "--no-open", env={"BROWSER": "./missing"}).stderr
    assert (
        "no display" in weft("view", env=dict.fromkeys(["BROWSER", "DISPLAY", "WAYLAND_DISPLAY"], "")).stderr
    )
    assert "will not be replaced" in weft("view", "-o", "weft.trace/metadata", status=1).stderr
    assert "1 to 200" in weft("view", "--top", 201, status=2).stderr
