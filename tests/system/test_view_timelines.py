"""The timelines of `weft view`, and the charts and tables that lead to them."""

import json
import re
from pathlib import Path

import pytest
from explain_support import Timeline
from harness import program, weft
from omitted_switches import needs_every_switch
from picture_support import (
    MS,
    record,
    write_many_short_waits,
    write_schedule,
)
from stack_support import require_kernel_events

pytestmark = pytest.mark.unsanitized

ACCENT = [0x2F, 0x5F, 0xD0]


def test_the_timeline_draws_zooms_and_tells(browser):
    browser.view(write_schedule())
    browser.settle()
    assert browser.texts("nav a") == ["Slow wake-ups", "Flame graphs", "Threads", "Events"]
    assert browser.texts(".part summary") == ["runnable2.0 ms waiting for CPU 0, which beta [200] had"]
    assert browser.texts(".command") == ["weft report --begin 1000.003500000 --end 1000.006500000 trace.dat"]
    assert browser.texts(".case") == ["2.0 msalpha woken on CPU 0runnable"]
    alpha, beta = browser.value("currentTab.view.timeline.lanes.map((lane) => lane.statesTop + 2)")
    runnable, running = [0xEA, 0xB0, 0x20], [0x38, 0xA1, 0x69]
    assert [browser.colour_at(5.1 * MS, y) for y in (alpha, beta)] == [runnable, running]
    assert [browser.colour_at(6.3 * MS, y) for y in (alpha, beta)] == [running, runnable]
    # The head of the arrow from beta lies below alpha's states, and reaches left of the ruler's line.
    assert browser.colour_at(3.9 * MS, alpha + 20) == [0, 0, 0] != browser.colour_at(3.994 * MS, alpha + 20)

    browser.on_timeline("pointermove", 3.7 * MS, alpha)
    assert re.fullmatch(r"3.0 ms blocked.*schedule.*do_nap.*Woken by beta \[200\]", browser.texts("#tip")[0])
    shown = "[currentTab.view.timeline.begin, currentTab.view.timeline.end]"
    assert browser.value(shown) == [3.5 * MS, 6.5 * MS]
    browser.on_timeline("wheel", 4 * MS, alpha, deltaY=-208)
    assert browser.value(shown) == pytest.approx([3.75 * MS, 5.25 * MS], abs=0.01 * MS)
    browser.on_timeline("pointermove", 5 * MS, alpha, buttons=1, movementX=5000)
    assert browser.value(shown) == pytest.approx([3.5 * MS, 5 * MS], abs=0.01 * MS)

    browser.go("threads")
    assert browser.texts("td")[:5] == ["alpha 100", "", "5.0 ms", "2.0 ms", "3.0 ms"]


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


def test_a_span_that_crosses_threads_has_its_bar_and_the_notes_are_shown(browser):
    trace = Timeline({1: "producer", 2: "consumer"})
    trace.add(1 * MS, 2, "app:step_end")
    # More than a timeline keeps, all longer than the one that is looked at.
    for key in range(100, 160):
        trace.add(1 * MS + key, 1, "app:job_begin", key)
        trace.add(9 * MS + key, 2, "app:job_end", key)
    trace.add(3 * MS, 1, "app:job_begin", 7)
    trace.add(5 * MS, 2, "app:job_end", 7)
    trace.write()
    browser.view("--filter", "key == 7")
    browser.settle()
    bar = browser.value("currentTab.view.timeline.lanes[0].boxes[0].top") + 1
    assert [browser.colour_at(time * MS, bar) == ACCENT for time in (1.9, 2.1, 3.9, 4.1)] == [0, 1, 1, 0]
    crossing = "It begins on producer [1] and ends on consumer [2]"
    browser.on_timeline("pointermove", 3 * MS, bar)
    assert browser.texts("#tip") == [f"2.0 ms app:job key=7{crossing}"]
    assert browser.texts(".remarks")[0].startswith(f"{crossing}. These pass between threads.")
    assert browser.texts(".remarks")[0].removeprefix(f"{crossing}. ") in weft("explain").stdout
    assert "Left out: 56 items" in browser.texts(".omitted")[0]
    notes = json.loads(weft("explain", "--json").stdout)["notes"]
    assert browser.texts("#notes p") == notes and len(notes) == 2


def test_a_span_that_never_ends_has_a_least_duration_and_an_open_bar(browser):
    trace = Timeline()
    trace.switch(1 * MS, 0, 1)
    trace.switch(1 * MS, 0, 2, cpu=1)
    trace.add(1 * MS, 1, "app:work_begin", 1)
    trace.add(2 * MS, 1, "app:step_begin", 2)
    trace.add(3 * MS, 1, "app:step_end")
    trace.add(4 * MS, 2, "app:step_begin", 3, cpu=1)
    trace.switch(9 * MS, 1, 0)
    trace.switch(9 * MS, 2, 0, cpu=1)
    trace.write()
    browser.view()
    browser.settle()
    assert browser.texts(".case b") == ["at least 8.0 ms", "at least 5.0 ms", "1.0 ms"]
    assert re.findall(r"at least \S+ ms", weft("explain").stdout) == browser.texts(".case b")[:2]
    assert browser.texts(".kind .grow") == ["1 unfinished", "1 span, 1 more unfinished, on log scales"]
    assert len(browser.texts("circle.unfinished")) == 2 and "unfinished" in browser.texts(".remarks")[0]
    # The bar's point lies beyond its least end.
    bar = browser.value("currentTab.view.timeline.lanes[0].boxes[0].top")
    beyond = browser.value(
        f"(({{ timeline }}) => timeline.timeAt(timeline.x({8 * MS}) + 2))(currentTab.view)"
    )
    assert browser.colour_at(beyond, bar + 7) == ACCENT != browser.colour_at(beyond, bar)
    # It is in the timelines of other spans too.
    browser.go("slowest/2")
    browser.on_timeline("pointermove", 1.5 * MS, bar + 7)
    assert browser.texts("#tip") == ["at least 8.0 ms app:work id=1"]


def test_a_call_that_is_timed_up_to_a_tail_call_says_so(browser):
    events = {"probe:get_begin": ("weft:span-begin", "id"), "probe:get_end": ("weft:span-end", "tail_call")}
    trace = Timeline(more_events=events)
    for number, (begin, end) in enumerate([(1 * MS, 5 * MS), (5 * MS, 6 * MS)]):
        trace.add(begin, 1, "probe:get_begin", number)
        trace.add(end, 1, "probe:get_end", 1)
    trace.write()
    browser.view()
    assert browser.texts(".case b") == ["at least 4.0 ms", "at least 1.0 ms"]
    assert "tail call" in browser.texts(".remarks")[0] and "max at least 4.0 ms" in browser.texts(".kind")[0]
    bars = "currentTab.view.timeline.lanes[0].boxes.filter((box) => box.colour === 'scope')"
    assert browser.value(f"{bars}.map((box) => box.label)") == [
        "probe:get id=0",
        "probe:get id=1 (up to a tail call)",
    ]


def test_a_wait_is_red_only_if_the_text_counts_it(browser):
    trace = Timeline(
        more_events={
            "probe:serve_begin": ("weft:span-begin", "goroutine call_frame"),
            "probe:serve_end": ("weft:span-end", "goroutine call_frame"),
        }
    )
    trace.switch(1 * MS, 0, 1)
    trace.switch(1 * MS, 0, 2, cpu=1)
    trace.add(1 * MS, 1, "probe:serve_begin", 77, 8)
    trace.add(2 * MS, 2, "app:work_begin", 1, cpu=1)
    trace.switch(3 * MS, 2, 0, cpu=1)
    trace.wake(8 * MS, 1, 2)
    trace.switch(8 * MS, 0, 2, cpu=1)
    trace.add(8 * MS, 2, "app:work_end", cpu=1)
    trace.add(9 * MS, 2, "probe:serve_end", 77, 8, cpu=1)
    trace.write()
    metadata = Path("weft.trace/metadata")
    metadata.write_text(
        metadata.read_text().replace("fields := struct { u64 gor", "context := struct { u64 gor")
    )
    browser.view()
    # The goroutine ends on a thread that waited meanwhile, but not for it.
    for index, (cause, colour) in enumerate(
        [("unknown", [0xEC, 0xEE, 0xF1]), ("blocked", [0xE0, 0x68, 0x5C])]
    ):
        browser.go(f"slowest/{index}")
        states = browser.value("currentTab.view.timeline.lanes.find(({ tid }) => tid === 2).statesTop")
        assert (browser.texts(".chosen .cause")[0], browser.colour_at(5 * MS, states + 1)) == (cause, colour)


@needs_every_switch
def test_the_timeline_blames_those_that_the_text_does(browser):
    require_kernel_events()
    record("rwlock", "queue", options=["--explain"], subject=program("contended_service"))
    red = """currentTab.view.timeline.lanes.filter((lane) => lane.boxes.some((box) => box.holdsUp)).map((lane) => lane.comm)"""
    browser.view("--filter", 'scene == "rwlock"')
    assert "the last of several readers" in browser.texts(".parts")[0]
    assert browser.value(red) == [browser.value("data.cases[0].comm")]

    browser.view("--filter", 'scene == "queue"')
    ahead = re.search(r"queued behind \S+ \[(\d+)\]", browser.texts(".parts")[0])[1]
    bold = "currentTab.view.timeline.lanes.filter((lane) => lane.is_involved).map((lane) => lane.tid)"
    assert int(ahead) in browser.value(bold) and "culprit" in browser.value(red)


def test_parts_and_times_are_worded_as_in_the_text(browser):
    write_many_short_waits()
    browser.view()
    assert browser.texts(".case .cause") == ["blocked"]
    assert browser.texts(".parts > .part > summary .cause") == ["blocked"] * 9 + ["cpu"]
    assert "and 6.0 ms in 3 more such parts" in browser.texts(".parts > .part > summary")

    trace, durations = Timeline(), [2_125_000_000, 3_750_000, 1350, 1250, 1150, 999]
    for tid, ns in enumerate(durations, 1):
        trace.add(MS, tid, "app:work_begin", tid)
        trace.add(MS + ns, tid, "app:work_end")
    trace.write("ties")
    browser.view("ties")
    assert browser.texts(".case b") == re.findall(r"id=\d +(\S+ \w+)", weft("explain", "ties").stdout)


@pytest.mark.parametrize("width", [1280, 500])
def test_each_of_many_close_dots_opens_its_own_span(browser, width):
    trace = Timeline()
    for number in range(200):
        trace.add(100 * MS * number, 1, "app:work_begin", number)
        trace.add(100 * MS * number + (10 * MS - number // 3 if number < 150 else 1000), 1, "app:work_end")
    trace.write()
    browser.driver.set_window_size(width, 900)
    try:
        browser.view("--top", 200)
        browser.settle()
        hits = """[...document.querySelectorAll("circle")].map((dot) => {
            const { x, y, width } = dot.getBoundingClientRect();
            return [[0.5, 0.5], [0.1, 0.5], [0.9, 0.5], [0.5, 0.1], [0.5, 0.9]].every(
                ([right, down]) => document.elementFromPoint(x + right * width, y + down * width) === dot)})"""
        assert browser.value(hits) == [True] * 200
        for index in (1, 2, 77, 199):
            browser.click(f"circle[data-case='{index}']")
            assert browser.texts(".chosen h2") == [f"app:work id={index}"]
    finally:
        browser.driver.set_window_size(1280, 900)


def write_three_workers():
    """Worker N runs a span of N ms, in which it has an event, after waiting 4 - N microseconds for a CPU."""
    trace = Timeline({1: "w9", 2: "w10", 3: "a"}, {"app:retry": ("", "id")})
    for tid in (1, 2, 3):
        start = 20 * MS * tid
        trace.switch(start - 2 * MS, 0, tid)
        trace.switch(start - MS, tid, 0)
        trace.wake(start - (4 - tid) * 1000, 0, tid)
        trace.switch(start, 0, tid)
        trace.add(start, tid, "app:work_begin", tid)
        if tid == 1:
            trace.add(start + MS // 2, tid, "app:retry", 5)
        trace.add(start + tid * MS, tid, "app:work_end")
        trace.switch(start + tid * MS, tid, 0)
    trace.write()


def test_the_chosen_span_survives_a_change_of_tab(browser):
    write_three_workers()
    browser.view()
    browser.click(".case[data-case='1']")
    browser.click("button.control", "+")
    shown = "[currentTab.view.timeline.begin, currentTab.view.timeline.end]"
    zoomed = browser.value(shown)
    browser.click("nav a", "Slow wake-ups")
    browser.click(".case[data-case='2']")
    browser.click("nav a", "Threads")
    browser.click("nav a", "Slow spans")
    assert browser.texts(".chosen h2") == ["app:work id=2"] and browser.value(shown) == zoomed
    assert browser.driver.current_url.endswith("#slowest/1")
    browser.click("nav a", "Slow wake-ups")
    assert browser.texts(".chosen h2") == ["a woken on CPU 0"]


def test_tables_sort_and_lead_to_timelines(browser):
    write_three_workers()
    browser.view()
    browser.click("nav a", "Threads")
    assert browser.texts("td.name") == ["a 3", "w10 2", "w9 1"]
    browser.click("th button", "slowest wake-up")
    assert browser.texts("td:last-child") == ["3.0 us", "2.0 us", "1.0 us"]
    browser.click("th button", "thread")
    assert browser.texts("td.name") == ["a 3", "w9 1", "w10 2"]
    browser.press("ENTER")
    assert browser.texts("td.name") == ["w10 2", "w9 1", "a 3"]
    assert browser.texts("th[aria-sort=descending]") == ["thread"]

    for tab, link, heading in [
        ("Threads", "w10 2", "app:work id=2"),
        ("Threads", "2.0 us", "w10 woken on CPU 0"),
        ("Events", "app:work_begin", "app:work id=3"),
        ("Events", "app:retry", "app:work id=1"),
    ]:
        browser.click("nav a", tab)
        browser.click("td a", link)
        assert browser.texts(".chosen h2") == [heading]
    mark = browser.value("currentTab.view.timeline.lanes[0].boxes.find((box) => box.mark)")
    assert browser.colour_at(mark["begin"], mark["top"] + 8) == [0xB4, 0x37, 0xD6]
