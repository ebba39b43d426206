"""weft diff on two recordings of events. The traces are generated, so that every figure is known."""

import json
import random
from xml.etree import ElementTree

import pytest
from harness import weft
from import_samples import MS, marker, trace
from import_support import save

US = 1000


def spans(name, durations_by_kind):
    items, time = [], 0
    for kind, durations in durations_by_kind.items():
        for duration in durations:
            items.append(
                {"ph": "X", "cat": "shop", "name": kind, "tid": 1, "ts": time, "dur": round(duration)}
            )
            time += round(duration) + 1
    return save(name, json.dumps(items))


def diff(*arguments, **options):
    return json.loads(weft("diff", "--json", *arguments, **options).stdout)


def verdicts(before, after):
    kinds = diff(spans("a.json", before), spans("b.json", after))["kinds"]
    return {kind["name"][5:]: (kind["median"]["verdict"], kind["p99"]["verdict"]) for kind in kinds}


def steady(generator, count, median_us=2000, spread=0.05):
    return [median_us * generator.lognormvariate(0, spread) for _ in range(count)]


def noisy_run(generator, kind):
    """Durations of one program, in a run that has its own speed, stalls and length."""
    speed = generator.uniform(0.96, 1.04)
    durations = steady(generator, generator.randint(30, 400), 2000 * speed, [0.02, 0.3, 1][kind % 3])
    if kind % 4 == 0:
        durations = [duration * generator.choice([1, 10]) for duration in durations]
    if generator.random() < 0.5:
        start = generator.randrange(len(durations))
        length = len(durations) // 20
        durations[start : start + length] = [duration * 50 for duration in durations[start : start + length]]
    return durations


def test_two_runs_of_one_program_are_not_a_change():
    generator = random.Random(21)
    before, after = ({f"k{kind}": noisy_run(generator, kind) for kind in range(60)} for _ in range(2))
    found = verdicts(before, after)
    assert len(found) == 60 and {verdict for pair in found.values() for verdict in pair} == {
        "noise",
        "too_few",
    }


def test_changes_are_found():
    generator = random.Random(22)
    before = {kind: steady(generator, 400) for kind in ("slower", "faster", "tail", "little", "stall")}
    after = {
        "slower": steady(generator, 400, 2500),
        "faster": steady(generator, 400, 500),
        "tail": [duration * (10 if index % 20 == 0 else 1) for index, duration in enumerate(before["tail"])],
        "little": steady(generator, 400, 2100),
        "stall": [duration * (10 if index < 20 else 1) for index, duration in enumerate(before["stall"])],
    }
    assert verdicts(
        before | {"rare": [1000] * 9, "short": [2] * 400}, after | {"rare": [9000] * 9, "short": [3] * 400}
    ) == {
        "slower": ("slower", "noise"),
        "faster": ("faster", "faster"),
        "tail": ("noise", "slower"),
        "little": ("noise", "noise"),
        "stall": ("noise", "noise"),
        "rare": ("too_few", "too_few"),
        "short": ("noise", "noise"),
    }


def test_the_threshold_sets_the_status():
    before = spans("a.json", {"pay": [1000] * 20, "gone": [5], "\x1b[2J": [7] * 20})
    after = spans("b.json", {"pay": [1500] * 20, "\x1b[2J": [7] * 20})
    text = weft("diff", before, after).stdout
    assert "1.0 ms -> 1.5 ms    +50% SLOWER" in text and "5.0 us -> none" in text and "\x1b" not in text
    assert "more than 20% slower" in weft("diff", before, after, "--threshold", "20%", status=1).stderr
    for arguments in ([before, after, "--threshold", "50"], [after, before, "--threshold", "0"]):
        weft("diff", *arguments)
    for options, status, words in [
        (["--threshold", "much"], 2, "not a percentage"),
        (["--threshold", "nan"], 2, "not a percentage"),
        (["--calls", "1,1", "--span", "pay"], 2, "--calls is for instructions"),
        (["--span", "gone"], 1, "b.json: no kind of span matches"),
        (["--off-cpu"], 2, "needs --flame-graph"),
    ]:
        assert words in weft("diff", before, after, *options, status=status).stderr
    assert [kind["name"] for kind in diff(before, after, "--span", "pay")["kinds"]] == ["shop:pay"]
    few = spans("c.json", {"pay": [9000] * 3})
    assert "cannot be checked" in weft("diff", before, few, "--threshold", "20", status=1).stderr
    empty = save("d.json", '[{"ph": "i", "ts": 1}]')
    assert "nothing to compare" in weft("diff", empty, empty, status=1).stderr


def service(name, parse_ms=2, sleep_ms=1, preempted_ms=0):
    """Thirty spans that run in parse() and then in render(), sleep, and lose their CPU to another process."""
    functions = ["main", "parse", "render"]
    interned = {
        5: [{1: index + 1, 2: function} for index, function in enumerate(functions)],
        17: {1: 1, 2: "shop"},
        19: {1: 1, 7: 1},
        6: [{1: number, 2: number, 3: 1} for number in (1, 2, 3)],
        7: [{1: 1, 2: [1, 2]}, {1: 2, 2: [1, 3]}],
    }
    packets = [{10: 5, 13: 1, 59: {12: {1: {1: 250 * US, 4: 1}}}, 12: interned}]
    time, kernel = MS, []

    def switch(prev, state, next_tid):
        kernel.append(
            {1: time, 2: prev, 4: {1: f"t{prev}", 2: prev, 4: state, 5: f"t{next_tid}", 6: next_tid}}
        )

    switch(0, 0, 9)
    for _ in range(30):
        kernel.append(marker(time := time + MS, 9, "B|9|serve"))
        for stack, milliseconds in ((1, parse_ms), (2, 2)):
            for _ in range(milliseconds * 4):
                time += 250 * US
                packets.append({10: 5, 13: 2, 8: time - 1, 66: {1: 0, 2: 9, 3: 9, 4: stack}})
        switch(9, 1, 0)
        time += sleep_ms * MS
        kernel.append({1: time, 5: 8, 20: {2: 9}})
        switch(0, 0, 9)
        if preempted_ms:
            switch(9, 256, 77)
            time += preempted_ms * MS
            switch(77, 1, 9)
        kernel.append(marker(time, 9, "E|9"))
    time += MS
    switch(9, 1, 0)
    return save(name, trace([*packets, {10: 2, 1: {1: 0, 2: kernel}}]))


def test_the_causes_and_functions_account_for_a_change():
    result = diff(service("a"), service("b", parse_ms=8, sleep_ms=3))
    median = result["kinds"][0]["median"]
    assert (median["verdict"], median["before_ns"], median["after_ns"]) == ("slower", 5 * MS, 13 * MS)
    cpu, wait = median["causes"]
    assert (cpu["cause"], cpu["before_ns"], cpu["after_ns"]) == ("cpu", 4 * MS, 10 * MS)
    assert wait["after_ns"] - wait["before_ns"] == 2 * MS
    functions = [(each["name"], each["after_ns"] - each["before_ns"]) for each in cpu["functions"]]
    assert functions == [("parse", 6 * MS), ("render", 0)]
    shares = [
        (each["name"], each["before_percent"], each["after_percent"]) for each in result["cpu"]["functions"]
    ]
    assert shares == [("parse", 50, 80)]
    text = weft("diff", "a", "b").stdout
    assert "the median is 8.0 ms longer" in text and "+6.0 ms  in parse" in text and "in render" not in text


def test_a_busier_machine_is_not_the_programs_change():
    (kind,) = diff(service("a"), service("b", preempted_ms=6), "--threshold", "10")["kinds"]
    assert (kind["changed"], kind["median"]["verdict"]) == (False, "machine")
    assert kind["median"]["causes"][0]["cause"] == "preempted"
    assert diff("a", service("c", parse_ms=4, preempted_ms=6), "--threshold", "10", status=1)["kinds"][0][
        "changed"
    ]


def test_the_flame_graph_shows_what_grew_and_shrank():
    svg = weft("diff", service("a"), service("b", parse_ms=8), "--flame-graph", "-o", "-").stdout
    boxes = {
        box[2].text: box
        for box in ElementTree.fromstring(svg).iter()
        if "box" in box.get("class", "").split()
    }
    assert {name: box.get("class") for name, box in boxes.items()} == {
        "all": "box same",
        "main": "box same",
        "parse": "box grew",
        "render": "box shrank",
    }
    assert float(boxes["parse"].get("width")[:-1]) == pytest.approx(65)
    assert "60.0 ms (50.00%) before, 240.0 ms (80.00%) after; +30.00 points" in boxes["parse"][0].text
    assert "wrote weft.svg" in weft("diff", "a", "b", "--flame-graph", "--off-cpu").stderr
