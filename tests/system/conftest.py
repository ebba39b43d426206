"""Fixtures for the tests that drive the built command. WEFT_BUILD names the build folder."""

import signal

import pytest
from browser_support import Browser, headless_chromium

# Under nohup or in a shell's background these are ignored. Programs inherit that, but not a handler.
for number in (signal.SIGHUP, signal.SIGINT, signal.SIGQUIT):
    if signal.getsignal(number) == signal.SIG_IGN:
        signal.signal(number, lambda *_: None)


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    # Some distributions set this for every user, and a server's debug files would change what tests find.
    monkeypatch.delenv("DEBUGINFOD_URLS", raising=False)


@pytest.fixture(scope="module")
def driver():
    with headless_chromium() as chromium:
        yield chromium


@pytest.fixture
def browser(driver):
    yield Browser(driver)
    # Errors in scripts, and whatever the page tried to fetch against its policy.
    assert [entry for entry in driver.get_log("browser") if entry["level"] == "SEVERE"] == []
