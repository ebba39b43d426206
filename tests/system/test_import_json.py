"""Reading Chrome's JSON."""

import json
import random
import re
from collections import Counter, defaultdict

import import_samples as samples
import pytest
from harness import events, info, weft
from import_support import all_spans, explained, folded, listed, public_file, save

TEXT = json.dumps(samples.chrome_events(), ensure_ascii=False, indent=1)


def test_each_phase():
    path = save("x.json", TEXT)
    assert set(all_spans(path)) == {
        ("shop:checkout", 5000, 45_000),
        ("shop:outer", 10_000, 30_000),
        ("shop:inner", 10_000, 5500),
        ("shop:empty", 40_000, 0),
        ("shop:fetch", 6000, 20_000),
        ("shop:fetch", 7000, 2000),
    }
    rows = listed(path, "event", "comm", "fields")
    assert [row[0][5:] for row in rows if "inner" in row[0] or "outer" in row[0] or "empty" in row[0]] == [
        "outer_begin", "inner_begin", "inner_end", "outer_end", "empty_begin", "empty_end",
    ]  # fmt: skip
    assert ("shop:outer_begin", "worker", {"data_url": 'é"}\\', "data_sizes": "[1,2]"}) in rows
    assert ("shop:checkout_end", "worker", {"ok": True}) in rows
    assert ("shop:heap_used", "worker", {"value": 3}) in rows and (
        "shop:heap_free",
        "worker",
        {"value": 0.5},
    ) in rows
    assert ("shop:kernel", "stream 7", {}) in rows
    assert folded(path) == ["main 1", "main;(anonymous) 2"]
    sample, *others = events(path, "-e", "cpu:sample")
    assert [each["fields"]["period_ns"] for each in (sample, *others)] == [10_000, 20_000, 20_000]
    (frame,) = sample["context"]["callstack_user"]
    assert (sample["ts"], sample["tid"], frame["file"], frame["line"]) == (105_000, 2, "/a.js", 5)


@pytest.mark.parametrize(
    "data",
    [
        TEXT[:-1],
        "[" + ",\n".join(map(json.dumps, samples.chrome_events())) + "]\n",
        TEXT[:-2] + ",\n",
        TEXT[:-1] + ",{}]",
        '{"other": {"traceEvents": "]"}, "traceEvents": ' + TEXT + ', "unit": 1}',
        TEXT.replace("\n", "\r\n").encode("utf-8-sig"),
        TEXT.encode("utf-16"),
        b"\xfe\xff" + TEXT.encode("utf-16-be"),
        TEXT.encode("latin-1"),
    ],
    ids=["open", "lines", "comma", "padded", "object", "windows", "utf-16", "big-endian", "latin-1"],
)
def test_as_people_save_it(data):
    assert events("--strict", save("other", data)) == events(save("x.json", TEXT))


def test_a_cut_or_damaged_file_gives_what_is_whole():
    tick = '{"ph":"i","ts":1,"name":"tick"},'
    for text, words in [
        ("[" + tick * 3 + tick[:15], "ends in the middle of a value"),
        ("[" + tick + '{"ph":i}, 7,' + tick * 2 + "]", "not a valid JSON object, and is skipped (2 times)"),
        ('{"traceEvents":[' + tick * 3, "ends before its object does"),
    ]:
        result = weft("report", "--strict", save("x.json", text), status=1)
        assert words in result.stderr and result.stdout.count("trace:tick") == 3
    assert "is not a trace" in weft("info", save("x.json", '{"name": "a package"}'), status=1).stderr


def test_what_tools_write_though_it_is_not_json():
    path = save(
        "x.json", '[{"ph":"i","ts":1,"tid":2.0,"args":{"loss":NaN,"low":-Infinity,"text":"a\tNaN\\""}}]'
    )
    assert listed(path, "tid", "fields") == [(2, {"loss": "NaN", "low": "-Infinity", "text": 'a\tNaN"'})]


def test_broken_characters_large_numbers_and_last_commas_lose_no_event():
    arguments = (
        rb'"half":"a\ud83d","pair":"\ud83d\ude00\\ud83d","node":"' + b'\xed\xa0\x80","id":' + b"9" * 30
    )
    path = save("x.json", b'[{"ph":"i","ts":1,"args":{' + arguments + b',"list":[1e2, ",]", ], },}]')
    wanted = {
        "half": "a\ufffd",
        "pair": "😀\\ud83d",
        "node": "\ufffd",
        "id": "9" * 30,
        "list": '[100.0,",]"]',
    }
    assert [event["fields"] for event in events("--strict", path)] == [wanted]


@pytest.mark.parametrize("size", [1, 4, 9, 28, 32])
def test_a_broken_line_costs_only_its_own_event(size):
    line = '{"ph":"i","ts":1,"name":"a tick"},\n'
    result = weft("report", "--strict", save("x.json", f"[{line * 2}{line[:size]}\n{line * 3}]"), status=1)
    assert result.stdout.count("a tick") == 5 and "not a valid JSON object" in result.stderr


def test_an_asynchronous_end_closes_the_slice_of_its_name_or_else_the_latest():
    steps = [("b", "a", 1), ("b", "b", 1), ("b", "c", 1), ("b", "d", 2), ("e", "a", 1), ("e", "x", 1)]
    steps += [("e", None, 1), ("e", None, 1), ("e", None, 2)]
    trace = [
        {"ph": phase, "cat": "net", "id": key, "ts": time, "pid": 1, "tid": 1}
        | ({"name": name} if name else {})
        for time, (phase, name, key) in enumerate(steps)
    ]
    assert set(all_spans(save("x.json", json.dumps(trace)))) == {
        ("net:a", 0, 4000),
        ("net:b", 1000, 6000),
        ("net:c", 2000, 4000),
        ("net:d", 3000, 5000),
    }


def test_counters_of_one_name_are_told_apart_by_their_ids():
    items = [{"ph": "C", "ts": 1, "name": "queue", "id": name, "args": {"size": 2}} for name in ("in", 7)]
    assert listed(save("x.json", json.dumps(items)), "event") == [
        ("trace:queue_in_size",),
        ("trace:queue_7_size",),
    ]


def test_a_system_trace_explains_a_slice():
    def switch(time, prev, state, next_tid):
        return (
            f"t-{prev} [000] d... {time}: sched_switch: prev_comm=t prev_pid={prev} prev_prio=120 prev_state={state}"
            f" ==> next_comm=t next_pid={next_tid} next_prio=120\n"
        )

    lines = (
        switch(0.5, 0, "R", 2) + switch(1.25, 2, "R+", 3) + switch(1.75, 3, "S", 2) + switch(2.5, 2, "S", 0)
    )
    whole = {
        "systemTraceEvents": lines,
        "traceEvents": [{"ph": "X", "ts": 1e6, "dur": 1e6, "name": "a", "pid": 1, "tid": 2}],
    }
    (span,) = explained(save("x.json", json.dumps(whole)))["spans"]
    assert {part["cause"]: part["ns"] for part in span["parts"]} == {
        "cpu": 500_000_000,
        "preempted": 500_000_000,
    }


def test_a_cpu_profile_alone():
    data = samples.chrome_events()[-3]["args"]["data"]
    profile = data["cpuProfile"] | {"startTime": 7, "timeDeltas": data["timeDeltas"]}
    assert folded(save("x.cpuprofile", json.dumps(profile))) == ["main 1", "main;(anonymous) 2"]


def sampled(pid, function):
    """The thread 259 of a process spends a millisecond in one function."""
    nodes = [{"id": 1, "callFrame": {"functionName": function}}]
    profile = {"nodes": nodes, "samples": [1] * 10, "timeDeltas": [100] * 10, "startTime": 0}
    return {
        "ph": "I",
        "ts": 0,
        "name": "CpuProfile",
        "pid": pid,
        "tid": 259,
        "args": {"data": {"cpuProfile": profile}},
    }


def test_an_idle_sample_takes_no_time_on_the_cpu():
    path = save("x.json", json.dumps([sampled(1, "(idle)"), sampled(2, "draw")]))
    assert weft("profile", path).stdout.startswith("1.0 ms on the CPU, in 20 samples")


def test_processes_that_share_a_thread_id_keep_their_own_samples_names_and_tracks():
    items = []
    for pid, name, begin in ((1, "browser", 0), (2, "renderer", 1)):
        thread = {"pid": pid, "tid": 259}
        items += [
            sampled(pid, f"in_{name}"),
            thread | {"ph": "M", "name": "thread_name", "args": {"name": name}},
        ]
        items.append(thread | {"ph": "X", "name": name, "ts": begin, "dur": 1001})
    path = save("x.json", json.dumps(items))
    for name in ("browser", "renderer"):
        (span,) = explained(path, "--span", name)["spans"]
        assert span["comm"] == name
        assert set(re.findall(r"in_\w+er", json.dumps(span))) == {f"in_{name}"}
        assert re.findall(r"in_\w+", weft("profile", "--span", name, path).stdout) == [f"in_{name}"]
    lanes = re.findall(r'"tid":259,"comm":"(\w+)","is_involved":(\w+)', weft("view", "-o", "-", path).stdout)
    assert sorted(lanes) == [(name, flag) for name in ("browser", "renderer") for flag in ("false", "true")]
    threads = weft("query", "--format", "csv", "select pid, tid, comm from threads", path).stdout.split()
    assert threads[1:] == ["1,259,browser", "2,259,renderer"]
    weft("convert", path, "-o", "x.pftrace")
    rows = [row for row in listed("x.pftrace", "event", "pid", "tid", "comm") if "sample" not in row[0]]
    assert rows == [row for row in listed(path, "event", "pid", "tid", "comm") if "sample" not in row[0]]


def test_more_names_than_there_are_kinds_of_event():
    many = [{"ph": "i", "ts": 0, "name": f"n{number}"} for number in range(8192)]
    path = save("x.json", json.dumps([*many, {"ph": "X", "ts": 1, "dur": 2, "name": "late", "tid": 1}]))
    assert list(all_spans(path)) == [("trace:late", 1000, 2000)]


def spans_by_python(items):
    spans, stacks = Counter(), defaultdict(list)
    for event in sorted(items, key=lambda event: event.get("ts", 0)):
        phase, name = event["ph"], f"{event.get('cat', 'trace').split(',')[0]}:{event.get('name')}"
        key = (
            (event["pid"], event["tid"]) if phase in "BE" else (name, event.get("id"), str(event.get("id2")))
        )
        if phase == "X" and "dur" in event:
            spans[name, event["ts"] * 1000, event["dur"] * 1000] += 1
        elif phase in "BbS":
            stacks[key].append((name, event["ts"]))
        elif phase in "EeF" and stacks[key]:
            name, begin = stacks[key].pop()
            spans[name, begin * 1000, (event["ts"] - begin) * 1000] += 1
    return spans


def test_shuffled_slices_of_processes_that_share_thread_ids():
    generator = random.Random(21)
    items = []
    for number in range(300):
        common = {"name": f"s{number % 7}", "pid": generator.randint(1, 3), "tid": 1}
        begin, duration = generator.randrange(0, 200), generator.randrange(0, 30)
        items.append(common | {"ph": "X", "ts": begin, "dur": duration})
        items += [common | {"ph": "B", "ts": number * 2}, common | {"ph": "E", "ts": number * 2 + 1}]
    generator.shuffle(items)
    assert all_spans(save("x.json", json.dumps(items))) == spans_by_python(items)


@pytest.mark.parametrize("name", ["big_trace", "chrome69", "chrome116", "chrome141"])
def test_real_traces(name):
    path = public_file(f"../imports/chromejson/{name}.json")
    document = json.loads(path.read_text())
    items = document["traceEvents"] if isinstance(document, dict) else document
    assert all_spans(path) == spans_by_python(items)
    chunks = [event["args"].get("data", {}) for event in items if event["name"] == "ProfileChunk"]
    counts = info("--strict", path)["counts"]
    assert counts.get("cpu:sample", 0) == sum(len(chunk.get("timeDeltas", [])) for chunk in chunks)


@pytest.mark.parametrize("seam", [",", ", ", ",\n", ",\r\n"])
def test_a_long_file_has_every_event_whatever_looks_like_the_end_of_one(seam):
    chance = random.Random(1)
    tricks = [{}, {}, {"text": "},{ }, { },\n{"}, {"list": [{"a": 1}, {"a": 2}]}]
    made = [
        {
            "ph": "i",
            "name": "tick",
            "pid": 1,
            "tid": 1 + 256 * (n % 2),
            "ts": n,
            "args": {"n": n} | chance.choice(tricks),
        }
        for n in range(3000)
    ]
    texts = [json.dumps(event, separators=(",", ":")) for event in made]
    texts[1500:1500] = ["7"]
    path = save("x.json", "[" + seam.join(texts) + "]")
    found = [(event["tid"], event["fields"]["n"], event["fields"].get("text")) for event in events(path)]
    assert found == [(event["tid"], event["ts"], event["args"].get("text")) for event in made]
    assert "not a valid JSON object" in weft("info", path).stderr


def test_series_that_come_one_at_a_time_stay_apart():
    counters = [{"ph": "C", "name": "mem", "ts": 1, "args": {key: 1}} for key in ("heap", "stack", "value")]
    names = [event["event"] for event in events(save("x.json", json.dumps(counters)))]
    assert names == ["trace:mem_heap", "trace:mem_stack", "trace:mem"]
