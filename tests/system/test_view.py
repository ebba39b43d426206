"""`weft view`: making and opening its page."""

import os
from pathlib import Path

import pytest
from harness import weft
from picture_support import (
    MARKUP,
    record,
    record_hostile_names,
)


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
        ("events", "subject:note"),
        ("profiles", "<b>&.bin"),
    ]:
        browser.go(fragment)
        assert name in browser.texts("main")[0]
        assert browser.value("[document.images.length, document.scripts.length, window.ran]") == [0, 2, None]
    browser.press("/", "]]", "ENTER")
    assert browser.texts("#tip b")[0].startswith(MARKUP[:20]) and browser.value("document.images.length") == 0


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
