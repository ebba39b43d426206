"""Flame graphs, in the page and as SVG."""

import pytest
from harness import info, require_tool, run, weft
from picture_support import (
    SUBJECT,
    record,
)

pytestmark = pytest.mark.unsanitized

# The share of the width that each visible box of a flame graph has, by its label.
WIDTHS = """Object.fromEntries([...document.querySelectorAll(".box:not(.hidden)")].reverse().map(
    (box) => [box.lastChild.textContent, Math.round(parseFloat(box.getAttribute("width")))]))"""


@pytest.mark.parametrize("picture", ["weft.svg", "weft.html"])
def test_flame_graphs_work_by_keyboard(browser, picture):
    record("allocate")
    weft("profile", "--flame-graph", "-e", "allocate")
    weft("view", "--no-open")
    browser.open(picture)
    if picture == "weft.html":
        browser.click("nav a", "Flame graphs")
    focused = "document.activeElement?.matches('.box') && document.activeElement.lastChild.textContent"

    def press_until(label, key):
        for _ in range(12):
            if browser.value(focused) != label:
                browser.press(key)
        assert browser.value(focused) == label

    whole = browser.value(WIDTHS)
    press_until("all", "TAB")
    press_until("serve", "DOWN")
    browser.press("DOWN", "RIGHT")
    assert browser.value(focused) == "recurse"
    assert browser.texts("#tip, #status")[0].startswith("recurse")
    browser.press("ENTER")
    assert browser.value(WIDTHS)["recurse"] == 100 > whole["recurse"]
    browser.press("LEFT", "UP", "SPACE")
    assert (browser.value(focused), browser.value(WIDTHS)["recurse"]) == ("serve", 25)
    browser.press("ESCAPE")
    assert browser.value(WIDTHS) == whole


def test_flame_graphs_search_the_labels_shown(browser):
    require_tool("objcopy")
    # pool<int>::take(long), whose label has neither the template's arguments nor the parameters.
    run("objcopy", "--strip-debug", "--redefine-sym", "recurse=_ZN4poolIiE4takeEl", SUBJECT, "renamed")
    record("allocate", subject="./renamed")
    weft("profile", "--flame-graph", "-e", "allocate")
    browser.view()
    browser.click("nav a", "Flame graphs")
    searches = {"pool::take": ["pool::take"] * 3, "long": [], "renamed": []}
    for text, labels in searches.items():
        browser.press("ESCAPE", "/", text, "ENTER")
        assert browser.texts(".found text") == labels
    browser.press("ESCAPE", "take", "ENTER", "ENTER")
    browser.click("nav a", "Events")
    browser.click("nav a", "Flame graphs")
    assert browser.value(WIDTHS)["pool::take"] == 100 and len(browser.texts(".found")) == 3
    browser.press("ESCAPE")
    assert browser.value(WIDTHS)["pool::take"] < 100 and browser.texts(".found") == []

    browser.open("weft.svg")
    for text, labels in searches.items():
        browser.press("/")
        question = browser.driver.switch_to.alert
        question.send_keys(text)
        question.accept()
        assert browser.texts(".found text") == labels


def test_flame_graphs_zoom_and_search(browser):
    record("allocate")
    weft("profile", "--flame-graph", "-e", "allocate")
    browser.open("weft.svg")
    assert browser.value(WIDTHS)["serve"] == 67
    browser.click_box("serve")
    assert [browser.value(WIDTHS)[name] for name in ("main", "serve", "allocate", "recurse")] == [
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
    assert browser.value(WIDTHS)["recurse"] == 100
    browser.driver.find_element("css selector", "input").send_keys("serve")
    assert browser.texts(".matches") == ["100.0% matches"]
