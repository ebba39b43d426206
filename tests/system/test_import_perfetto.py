"""Reading Perfetto's traces."""

import json
import zlib
from pathlib import Path

import import_samples as samples
import perfetto_oracle
import pytest
from harness import events, info, require_tool, run, weft
from import_samples import MS, marker, trace
from import_support import all_spans, explained, folded, listed, public_file, save


def saved(packets):
    return save("x.pftrace", trace(packets))


def test_explains_a_slow_frame_from_compact_scheduling_and_markers():
    path = saved(samples.phone_packets())
    (span,) = explained(path, "--span", "atrace:Choreo*")["spans"]
    assert (span["name"], span["duration_ns"]) == ("atrace:Choreographer#doFrame {id}", 30 * MS)
    assert span["fields"] == {"name": "Choreographer#doFrame 81234"}
    assert {part["state"]: part["ns"] for part in span["parts"]} == {
        "blocked": 20 * MS,
        "running": 8 * MS,
        "runnable": 2 * MS,
    }
    assert span["parts"][0]["waker"]["comm"] == "binder"
    assert ("atrace:launch", 3 * MS, 32 * MS) in all_spans(path)
    rows = listed(path, "event", "cpu", "pid", "tid", "comm", "fields")
    assert ("atrace:queued", 1, 100, 100, "ui", {"value": 3}) in rows
    assert ("ftrace:print", 1, 100, 100, "ui", {"buf": "hello\n"}) in rows
    waking = {"comm": "ui", "pid": 100, "prio": 110, "target_cpu": 1}
    assert ("sched:sched_waking", 1, 200, 201, "binder", waking) in rows
    # Nothing says who had the CPU before its first switch.
    assert rows[0][3:] == (
        None,
        None,
        {"prev_state": 0, "next_comm": "swapper/1", "next_pid": 0, "next_prio": 120},
    )


SDK_EVENTS = [
    (
        1_006_000,
        "shop:checkout_begin",
        41,
        {"id": 57, "cart_item": "tea", "cart_prices_0": 1.5, "cart_prices_1": -2},
    ),
    (1_008_000, "db:query_begin", 41, {"track": "connection"}),
    (1_009_000, "trace:bytes", 41, {"value": 50}),
    (1_010_000, "trace:bytes", 41, {"value": 70}),
    (1_011_000, "old:whole_begin", 41, {}),
    (1_013_000, "old:whole_end", 41, {}),
    (1_021_000, "shop:checkout_end", 41, {"ok": True}),
    (1_025_000, "db:query_end", None, {}),
    (1_030_000, "shop:paid", 41, {}),
]


def zstd(data):
    require_tool("zstd")
    run("zstd", "-qf", save("packets", data))
    return Path("packets.zst").read_bytes()


@pytest.mark.parametrize("packing", [None, (50, zlib.compress), (133, zstd)], ids=["plain", "zlib", "zstd"])
def test_track_events_with_interning_and_their_own_clock(packing):
    packets = samples.sdk_packets()
    path = saved([{packing[0]: packing[1](trace(packets))}] if packing else packets)
    rows = listed(path, "ts", "event", "tid", "fields")
    assert [(*row[:3], {k: v for k, v in row[3].items() if k != "key"}) for row in rows] == SDK_EVENTS
    assert listed(path, "pid", "comm")[0] == (40, "worker")
    assert set(all_spans(path)) == {
        ("shop:checkout", 1_006_000, 15_000),
        ("db:query", 1_008_000, 17_000),
        ("old:whole", 1_011_000, 2000),
    }


def test_no_slice_is_paired_across_lost_packets():
    def start():
        return {10: 2, 13: 1, 59: {11: {11: 7}}, 60: {1: 7, 4: {1: 1, 2: 2}}}

    def event(time, body):
        return {10: 2, 13: 2, 8: time, 11: body}

    path = saved([
        start(), event(10, {9: 1, 23: "before"}), event(20, {9: 1, 10: 4}) | {42: 1},
        start(), event(30, {9: 2}), event(40, {9: 1, 23: "after"}), event(45, {9: 2}),
    ])  # fmt: skip
    assert list(all_spans(path)) == [("trace:after", 40, 5)]
    assert [(loss["begin_ns"], loss["end_ns"], loss["tid"]) for loss in info(path)["losses"]] == [(10, 30, 2)]
    assert "packets that rely on others that were lost or overwritten (1)" in weft("info", path).stderr


def test_samples():
    path = saved(samples.profile_packets())
    assert folded(path) == ["main 1", "main;shop+0x40;schedule 2"]
    assert "30.0 ms on the CPU" in weft("profile", path).stdout
    assert [frame["symbol"] for frame in events(path)[0]["context"]["callstack_kernel"]] == ["schedule"]
    assert info(path)["lost"] == 9
    for name in ("x.ctf", "x.dat", "y.pftrace"):
        weft("convert", path, "-o", name)
        assert [count for event, count in info(name)["counts"].items() if "sample" in event] == [3]
        assert folded(name) == folded(path)


def test_other_kernel_events_and_what_is_left_out():
    path = saved(samples.kernel_packets())
    assert listed(path, "event", "fields") == [
        ("tcp:tcp_probe", {"srtt": 7, "state": "open"}),
        ("gpu:job_done", {"ring": "gfx", "error": -5}),
        ("raw_syscalls:sys_enter", {"id": 63, "args": [3, 4096]}),
        ("sched:sched_blocked_reason", {"pid": 6, "caller": "io_schedule", "io_wait": 1}),
        ("unknown:ftrace_event_9999", {"field_1": 4}),
        ("power:cpu_idle", {"state": 0, "cpu_id": 2}),
        ("meminfo:MemAvailable", {"value": 4096}),
    ]
    assert [(loss["begin_ns"], loss["end_ns"], loss["cpu"]) for loss in info(path)["losses"]] == [(5, 50, 2)]
    warnings = weft("info", "--strict", path).stderr
    assert "packets of heap profiles (1)" in warnings and "system statistics other than" in warnings


def test_after_overwriting_states_are_unknown_until_every_cpu_has_events():
    packets = [
        *samples.phone_packets(),
        {10: 2, 1: {1: 2, 2: marker(12 * MS, 7, "late")}},
        {10: 1, 35: {1: {3: 5}}},
    ]
    (span,) = explained(saved(packets), "--span", "atrace:Choreo*")["spans"]
    assert sum(part["ns"] for part in span["parts"] if part["state"] == "unknown") >= 10 * MS


def test_a_cut_or_damaged_file_gives_what_is_whole():
    packets = [{10: 1, 8: time, 11: {9: 3, 23: "tick"}} for time in range(1, 9)]
    whole = trace(packets)
    for data, count, words in [
        (whole[:-3], 7, "ends in the middle of a packet"),
        (whole + b"\xff" * 20, 8, "no packet starts here"),
        (trace([*packets[:4], {11: b"\x0a\x7f"}, *packets[4:]]), 8, "a packet is malformed"),
        (whole + trace([{50: zlib.compress(whole * 50)[:20]}]), 8, "compressed packets are damaged"),
    ]:
        result = weft("report", "--strict", save("x.pftrace", data), status=1)
        assert words in result.stderr and count <= result.stdout.count("trace:tick") <= count + 1


def test_a_trace_that_is_larger_than_the_memory_for_sorting(tmp_path):
    count = 3000
    times = [number * 1237 % count for number in range(count)]
    path = saved(
        {10: 1, 8: time, 11: {9: 3, 23: "big", 4: {10: "text", 6: f"{time:04}" * 1000}}} for time in times
    )
    rows = weft("report", "--format", "csv", "--fields", "text", path).stdout.splitlines()[1:]
    assert [(row.split(",")[0], row[-8:]) for row in rows] == [(str(n), f"{n:04}" * 2) for n in range(count)]
    refusal = weft("info", path, env={"TMPDIR": str(tmp_path / "missing")}, status=1)
    assert "set TMPDIR" in refusal.stderr


def test_a_small_file_cannot_fill_the_disk():
    text = {10: 1, 13: 1, 12: {29: {1: 1, 2: "x" * 500_000}}}
    event = {10: 1, 8: 1, 11: {9: 3, 4: [{10: "a", 17: 1}] * 100}}
    path = saved([{50: zlib.compress(trace([text, event]))}])
    assert "4096 times as large as the file" in weft("info", path, status=1).stderr


def own_fields(event):
    return {
        name: value for name, value in event["fields"].items() if not name.startswith(("common_", "track"))
    }


def test_round_trip_of_kernel_events():
    original = public_file("tracedat/lisa-arm64-sched-load.dat")
    weft("convert", original, "-o", "x.pftrace")

    def rows(path):
        found = events(path, "-e", "sched_switch", "-e", "cpu_idle", "-e", "sched_migrate_task")
        return [(e["ts"], e["event"], e["cpu"], own_fields(e)) for e in found]

    assert rows("x.pftrace") == rows(original) and len(rows(original)) > 500
    switches = [
        (time, cpu, fields)
        for time, cpu, name, fields in perfetto_oracle.read("x.pftrace").kernel
        if name == "sched_switch"
    ]
    assert [(row[0], *row[2:]) for row in rows(original) if row[1] == "sched:sched_switch"] == sorted(
        switches, key=lambda row: row[:2]
    )


@pytest.mark.parametrize("output", ["y.pftrace", "y.ctf", "y.dat"])
def test_spans_survive_conversion(output):
    path = saved(samples.sdk_packets() + samples.phone_packets())
    weft("convert", path, "-o", output)
    assert all_spans(output) == all_spans(path) and len(all_spans(path)) == 5


def test_real_traces():
    phone = public_file("../imports/perfetto/test_trace.perfetto-trace")
    assert [
        info(phone)["counts"][name] for name in ("sched:sched_switch", "sched:sched_wakeup", "power:cpu_idle")
    ] == [15267, 8743, 11687]
    assert "traced_probes" in weft("explain", phone).stdout
    chrome = public_file("../imports/perfetto/chrome.pftrace")
    assert (
        sum(count for name, count in info(chrome)["counts"].items() if name.endswith("_begin"))
        == 142164 + 496 + 374
    )


def switches_on(cpu, *changes):
    """Each change is a time, the thread that leaves and the one that arrives."""
    made = [
        {1: time, 2: old, 4: {1: f"t{old}", 2: old, 4: 1, 5: f"t{new}", 6: new}} for time, old, new in changes
    ]
    return {10: 2, 1: {1: cpu, 2: made}}


def test_nothing_is_claimed_of_the_time_after_a_buffer_filled_up():
    packets = [switches_on(0, (MS, 0, 5), (2 * MS, 5, 0)), switches_on(1, (MS, 0, 6), (500 * MS, 6, 0))]

    def blocked_ns(path):
        threads = json.loads(weft("explain", "--json", path).stdout)["threads"]
        return next(thread["blocked_ns"] for thread in threads if thread["tid"] == 5)

    assert blocked_ns(saved(packets)) == 498 * MS
    path = saved([*packets, {35: {1: {18: 500}}}])
    assert blocked_ns(path) == 0 and "buffer filled up" in weft("info", path).stderr


def test_the_system_s_statistics_are_of_the_boot_clock():
    snapshot = {6: {1: [{1: 6, 2: 1000 * MS}, {1: 3, 2: 400 * MS}], 2: 3}}
    (event,) = events(saved([snapshot, {10: 3, 8: 1001 * MS, 7: {1: {1: 2, 2: 10}}}]))
    assert event["ts"] == 401 * MS


def test_the_number_of_a_kernel_symbol_is_not_shown_as_an_address():
    (event,) = events(saved([{10: 2, 1: {1: 0, 2: {1: MS, 2: 5, 58: {1: 4096, 2: 1}}}}]))
    assert event["fields"]["function"] == "[unknown]"
