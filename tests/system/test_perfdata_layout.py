"""perf.data files that are written here: the layouts, the order, the damage and the limits."""

import json
import random
from pathlib import Path

import pytest
from harness import events, info, run, weft
from perfdata_writer import (
    CALLCHAIN,
    CPU,
    IN_KERNEL,
    IP,
    KERNEL,
    PERIOD,
    RAW,
    READ,
    SWITCHES,
    TID,
    USUAL,
    PerfData,
    of_everything,
)
from python_support import python


def times(*arguments):
    return [event["ts"] for event in events(*arguments)]


def modules(*arguments):
    return [event["context"]["callstack_user"][0]["module"] for event in events(*arguments)]


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize("form", ["file", "piped", "compressed", "padded"])
def test_every_form_gives_the_same_events(order, form):
    data = of_everything(order)
    if form in ("compressed", "padded"):
        data.compress(is_padded=form == "padded")
    Path("perf.data").write_bytes(data.piped() if form == "piped" else data.file())
    found = events("perf.data", "--strict")
    counted = {"ip": 0x1000, "in_kernel": False, "weight": 9}
    assert [(event["ts"], event["event"], event["cpu"], event["fields"]) for event in found] == [
        (100, "cpu:sample", 0, {"ip": 2**63, "period_ns": 5, "in_kernel": True}),
        (200, "cpu:cycles", 0, {**counted, "period": 10, "instructions": 7}),
        (300, "some:thing", 1, {"size": -5}),
        (400, "cpu:cycles", 0, {**counted, "period": 20, "instructions": 1}),
        (600, "cpu:switch", 0, {"is_out": True, "is_preempted": True, "has_ended": False}),
    ]
    assert {(event["pid"], event["tid"], event["comm"]) for event in found} == {(10, 10, "first")}
    stack = found[0]["context"]["callstack_user"]
    assert [(frame["ip"], frame["module"]) for frame in stack] == [("0x1010", "one.so"), ("0x1020", "one.so")]
    assert "of -5 bytes" in weft("report", "perf.data").stdout
    assert "3 events from 0.000000300 to 0.000000500 on CPU 1" in weft("info", "perf.data").stdout


def test_buffers_are_merged_by_time_in_both_directions_and_from_any_time():
    chance = random.Random(1)
    data = PerfData().event(fields=USUAL | READ, read_format=4)
    stamps = []
    for begin in range(1, 300_000, 100_000):
        for cpu in range(4):
            # Neighbours within one buffer can be out of order too.
            run = sorted(chance.choices(range(begin, begin + 120_000), k=chance.choice([3, 1500])))
            run[:2] = run[1::-1]
            for time in run:
                stamps.append(time)
                data.sample(time, cpu=cpu, rest=data.pack("QQ", 7 * len(stamps), 1))
    data.write()
    forwards = events("perf.data")
    assert [event["ts"] for event in forwards] == sorted(stamps)
    assert events("perf.data", "--reverse") == forwards[::-1]
    middle = events("perf.data", "--begin", "0.00011", "--end", "0.00021")
    assert middle == [event for event in forwards if 110_000 <= event["ts"] <= 210_000] != []
    assert {event["fields"]["period_ns"] for event in forwards} == {7}


def test_names_and_mappings_follow_forks_and_execs_whatever_the_order_stored():
    data = (
        PerfData().event().name(1, "parent").map(2, "/old").map(3, "/kept").fork(10, 10, 11).map(12, "/later")
    )
    data.sample(11).sample(13, pid=11).sample(14).name(20, "child", 11, is_exec=True).map(21, "/new", pid=11)
    data.sample(22, pid=11).fork(30, 10, 11).sample(31, pid=11)
    data.records.reverse()
    assert [event["comm"] for event in events(data.write())] == ["parent"] * 3 + ["child", "parent"]
    assert modules("perf.data") == ["kept", "kept", "later", "new", "later"]


def test_without_times_two_files_at_one_address_give_no_name():
    data = PerfData().event(fields=IP | TID).map(0, "/one").map(0, "/other").map(0, "/alone", 0x5000)
    assert modules(data.sample(0).sample(0, 0x5000).write()) == [None, "alone"]


def test_counters_are_weighed_by_their_periods_and_never_added_together():
    data = PerfData().event(0, 0).event(0, 1).event(0, 0)
    data.sample(1, period=100).sample(2, period=11).sample(3, period=5, event=1).sample(4, period=7, event=2)
    result = weft("profile", "--json", data.write())
    assert [json.loads(result.stdout)[name] for name in ("total", "count", "unit")] == [111, 2, "period"]
    assert "of cpu:cycles; -e picks another of its samples: cpu:cycles_2, cpu:instructions" in result.stderr
    assert json.loads(weft("profile", "--json", "-e", "instructions", "perf.data").stdout)["total"] == 5
    weft("convert", "perf.data", "-o", "out.ctf")
    assert weft("profile", "--json", "out.ctf").stdout == result.stdout


def test_page_faults_alone_are_weighed_by_their_periods():
    data = PerfData().event(1, 2).sample(1, period=30).sample(2, period=1)
    assert json.loads(weft("profile", "--json", data.write()).stdout)["total"] == 31
    assert weft("profile", "perf.data").stdout.startswith("31 cpu:page_fault, in 2 samples")


def switches(period, *changes):
    """Each is a time, a CPU, the thread that goes to sleep and the one that arrives."""
    names = ["common_pid", "prev_pid", "prev_state", "next_pid"]
    fields = "".join(f"field:int {name}; offset:{4 * n}; size:4; signed:1;\n" for n, name in enumerate(names))
    text = f'name: sched_switch\nID: 7\nformat:\n{fields}\nprint fmt: ""\n'
    data = PerfData().tracepoints(b"sched", text.encode()).event(2, 7, USUAL & ~PERIOD | RAW, period)
    for time, cpu, leaving, arriving in changes:
        data.sample(time, pid=leaving, cpu=cpu, rest=data.pack("5I4x", 20, leaving, leaving, 1, arriving))
    return data.write()


def test_a_followed_thread_is_not_taken_to_run_on_after_its_unrecorded_exit():
    path = switches(1, (100, 0, 10, 0), (200, 0, 10, 11), (300, 1, 10, 0), (900, 1, 10, 0))
    threads = json.loads(weft("explain", "--json", path).stdout)["threads"]
    assert {thread["tid"]: thread["running_ns"] for thread in threads}.get(11, 0) == 0
    path = switches(1, (100, 0, 10, 12), (200, 0, 12, 11), (300, 1, 13, 10), (900, 1, 10, 0))
    threads = json.loads(weft("explain", "--json", path).stdout)["threads"]
    assert {thread["tid"]: thread["running_ns"] for thread in threads}[11] == 700


def test_nor_is_it_taken_to_sleep_on():
    path = switches(1, (100, 0, 11, 0), (200, 0, 10, 0), (300, 1, 10, 0), (900, 1, 10, 0))
    threads = json.loads(weft("explain", "--json", path).stdout)["threads"]
    assert {thread["tid"]: thread["blocked_ns"] for thread in threads}.get(11, 0) == 0


def test_switches_that_lack_their_cpu_give_each_threads_time():
    out, preempted = 1 << 13, 3 << 13
    data = PerfData().event(fields=USUAL & ~CPU, flags=[SWITCHES]).sample(90)
    for time, pid, misc in (
        (100, 11, 0),
        (150, 10, preempted),
        (200, 11, out),
        (250, 10, 0),
        (700, 11, 0),
        (900, 10, out),
    ):
        data.side(14, b"", time, pid, misc=misc)
    threads = json.loads(weft("explain", "--json", data.write()).stdout)["threads"]
    assert {
        each["tid"]: (each["running_ns"], each["runnable_ns"], each["blocked_ns"]) for each in threads
    } == {
        10: (710, 100, 0),
        11: (300, 0, 500),
    }


def test_a_mere_sample_of_the_switches_explains_nothing():
    result = weft("explain", "--json", switches(100, (100, 0, 10, 12), (200, 0, 12, 11)), status=None)
    assert "only a sample of sched:sched_switch" in result.stderr and "running_ns" not in result.stdout


@pytest.mark.parametrize("name", ["perf.data", "perf.data.gz"])
def test_python_reads_it(name):
    run("gzip", "-k", of_everything().write())
    script = """
        reader = weft.open(sys.argv[1])
        print([event.name for event in reader][:2], reader.profile()["total"])
    """
    assert python(script, name).stdout == "['cpu:sample', 'cpu:cycles'] 5\n"


def test_a_loss_that_perf_repeats_at_the_end_counts_once():
    data = PerfData().event().sample(10).lost(20, 4).sample(30).sample(40, cpu=1)
    data.side(13, data.pack("Q", 6), 0).side(13, data.pack("Q", 50), 0, misc=1 << 15)
    text = weft("info", data.write()).stdout
    assert "lost      6 events" in text and "2 events from 0.000000030 to 0.000000040" in text


@pytest.mark.parametrize("is_compressed", [False, True])
def test_a_cut_file_gives_each_whole_record(is_compressed):
    data = PerfData().event().text_feature(3, "host")
    for time in range(1, 21):
        data.sample(time)
    size = len(data.records[0])
    whole = (data.compress(size) if is_compressed else data).file()
    begin = whole.index(data.records[0])
    for count, extra in ((1, 1), (7, 9), (19, size - 1), (20, 0), (20, 20)):
        Path("cut").write_bytes(whole[: begin + len(b"".join(data.records[:count])) + extra])
        assert times("cut") == list(range(1, count + 1))
        assert "ends" in weft("info", "--strict", "cut", status=1).stderr
    for length in (8, 50, 200):
        Path("cut").write_bytes(whole[:length])
        assert "cannot read any event" in weft("info", "cut", status=1).stderr


@pytest.mark.parametrize("junk", [bytes(4096), b"\xff" * 1001, b"\x09\0\0\0\0\0\0\0"])
def test_reading_goes_on_after_damage(junk):
    data = PerfData().event()
    for time in range(1, 21):
        data.sample(time)
    data.records.insert(10, junk)
    assert times(data.write()) == list(range(1, 21))
    assert f"{len(junk):,} bytes make no sense" in weft("info", "--strict", "perf.data", status=1).stderr


def test_what_is_skipped_is_counted_and_named():
    data = PerfData().event().sample(1).record(71, PerfData().pack("Q32x", 64))
    data.records.append(b"\xff" * 64)
    data.sample(2).side(5, bytes(24), 3).side(40, b"", 3).side(40, b"", 3).record(9, bytes(8)).sample(
        2**64 - 9
    )
    assert times(data.write()) == [1, 2]
    warnings = weft("info", "perf.data").stderr
    for what in (
        "1 AUXTRACE record",
        "1 THROTTLE record",
        "2 type 40 records",
        "1 record: too short",
        "1 sample",
    ):
        assert f"skipped {what}" in warnings
    assert info("perf.data")["traces"][0]["environment"]["tracer_records_skipped"].startswith("1 THROTTLE, ")


def test_the_kernels_symbols_are_moved_to_the_recorded_boot():
    text, module = 0xFFFFFFFF9000_0000, 0xFFFFFFFFC000_0000
    data = PerfData().event(fields=USUAL | CALLCHAIN).text_feature(3, "elsewhere")
    data.map(0, "[kernel.kallsyms]_text", text, offset=text, mode=KERNEL)
    data.map(0, "/lib/modules/my-fs.ko.xz", module, mode=KERNEL).map(
        0, "[last]", module + 0x1000, mode=KERNEL
    )
    data.sample(
        1, mode=KERNEL, rest=data.chain(IN_KERNEL, text + 0x110, module + 0x20, module + 0x1020)
    ).write()

    def names(base):
        lines = [f"{base:x} T _text", f"{base + 0x100:x} t work", f"{base + 0x200:x} T _etext"]
        Path("saved").write_text(" \r\n".join([*lines, f"{module:x} t my_read\t[my_fs]", ""]))
        stack = events("perf.data", "--symbols", "saved")[0]["context"]["callstack_kernel"]
        return [frame["symbol"] for frame in stack]

    assert names(text) == ["work", "my_read", None]
    assert names(text - 0x4000000) == ["work", "[my_fs]", None]
    assert events("perf.data")[0]["context"]["callstack_kernel"][0]["symbol"] is None


def test_compressed_records_cannot_expand_without_bound():
    data = PerfData().event().record(81, b"\x28\xb5\x2f\xfd\0\x50" + b"\x02\0\x10\0" * 100)
    result = weft("info", data.write(), status=1, env={"WEFT_MAX_UNPACKED": "1M"})
    assert "it expands to more than 1.0 MiB" in result.stderr


def test_a_group_whose_second_member_is_sampled():
    group_with_ids = 8 | 4
    data = PerfData()
    for config in (2, 0, 1):  # page-faults, cpu-clock and task-clock
        data.event(config=config, fields=USUAL | READ, read_format=group_with_ids)
    for n in (1, 2):
        data.sample(n, event=1, rest=data.pack("7Q", 3, 500 * n, 1, 70 * n, 2, 9 * n, 3))
    found = [event["fields"] for event in events(data.write())]
    assert [(each["period_ns"], each["page_faults"], each["task_clock"]) for each in found] == [
        (70, 500, 9)
    ] * 2
