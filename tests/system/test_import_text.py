"""Reading the text of ftrace and of trace-cmd report."""

import re

import import_samples as samples
import pytest
from harness import events, info, require_tool, run, weft
from import_support import all_spans, listed, public_file, save
from query_support import query

TEXT = samples.KERNEL_TEXT


def test_the_kernels_text():
    path = save("trace", TEXT)
    switch = {"prev_comm": "swapper/0", "prev_pid": 0, "prev_prio": 120, "prev_state": 256}
    assert listed(path, "event", "fields") == [
        ("sched:sched_waking", {"comm": "a b", "pid": 9, "prio": 120, "target_cpu": 1}),
        ("syscalls:sys_enter_read", {"fd": 3, "buf": 0x7FFE10, "count": 16}),
        ("syscalls:sys_exit_read", {"ret": -11}),
        ("ftrace:kernel_stack", {}),
        ("sched:sched_switch", switch | {"next_comm": "a b", "next_pid": 9, "next_prio": -1}),
        ("atrace:draw_begin", {}),
        ("ftrace:function", {"ip": "vfs_read", "parent_ip": "ksys_read"}),
        ("irq:softirq_entry", {"vec": 7, "action": "SCHED"}),
        ("ext4:ext4_sync_file_exit", {"dev": "8,13", "ino": 58, "ret": -5}),
        ("atrace:draw_end", {}),
        ("ftrace:print", {"buf": "café"}),
    ]
    first, _, leaving, *_ = events(path)
    assert [first[key] for key in ("ts", "cpu", "pid", "tid", "comm")] == [
        10_000_001_000,
        1,
        70,
        71,
        "Web [Content]",
    ]
    assert first["context"] == {"common_flags": 9}
    assert [frame["symbol"] for frame in leaving["context"]["callstack_kernel"]] == [
        "ksys_read",
        "do_syscall_64",
    ]
    assert info(path)["lost"] == 12 and weft("info", "--strict", path).stderr == ""


def test_the_latency_format():
    assert listed(save("trace", samples.LATENCY_TEXT), "ts", "cpu", "tid", "event", "context") == [
        (30_000, 1, 42, "irq:irq_handler_entry", {"common_flags": 13})
    ]


def test_a_function_graph_without_times():
    path = save("trace", samples.GRAPH_TEXT)
    assert set(all_spans(path)) == {
        ("kernel:vfs_read", 0, 112_500),
        ("kernel:rw_verify_area", 0, 250),
        ("kernel:ext4_read", 250, 12_000),
    }
    assert set(listed(path, "tid", "comm")) == {(42, "sh")}
    assert "only their durations are real" in weft("info", path).stderr


@pytest.mark.parametrize(
    "data",
    [
        TEXT.replace("\n", "\r\n").encode("utf-8-sig"),
        TEXT.replace("\n", "\r\r\n").encode("utf-16"),
        TEXT.replace("\n", "\r"),
        TEXT.replace("\n", "  \n\n"),
        TEXT.encode("latin-1"),
        TEXT.rstrip(),
        TEXT.replace("  ", "\u00a0\u00a0"),
        "capturing trace... done\nTRACE:\n" + TEXT,
        f"<!DOCTYPE html>\n<script>a-1 [000] 1.0: b: c</script>\n<script>\n{TEXT}  </script>\n</html>",
    ],
    ids=[
        "windows",
        "adb-in-powershell",
        "returns",
        "blanks",
        "latin-1",
        "no-newline",
        "web-page",
        "atrace",
        "systrace",
    ],
)
def test_as_people_save_it(data):
    assert events("--strict", save("other", data)) == events(save("trace", TEXT))


def test_a_cut_or_damaged_file_gives_what_is_whole():
    result = weft("report", "--strict", save("trace", TEXT[: TEXT.index("next_pid=9")]), status=1)
    assert "ends in the middle of a line" in result.stderr and "sched_switch" not in result.stdout
    result = weft(
        "report",
        save("trace", TEXT.replace("CPU:0", "no event\nnor this\nCPU:0").replace("<stack trace>", "a: b")),
    )
    assert "lines that are no events (4)" in result.stderr and "ftrace:print" in result.stdout


def lines_of(*messages):
    return "".join(f"  sh-7 [000] ..... 1.{time:06}: {text}\n" for time, text in enumerate(messages))


def test_a_last_line_that_lacks_its_events_usual_fields_is_cut():
    text = lines_of(*["sched_waking: comm=a pid=12 prio=120 target_cpu=001"] * 2)
    for end in range(text.rindex("sched_waking"), text.rindex("target_cpu=") + 10):
        result = weft("report", "--strict", save("trace", text[:end]), status=1)
        assert result.stdout.count("\n") == 1


def test_a_counters_ticks_are_not_passed_off_as_time():
    text = lines_of(*["sched_waking: comm=a pid=12 prio=120 target_cpu=001"] * 2)
    assert weft("info", save("trace", text)).stderr == ""
    result = weft("info", save("trace", text.replace("1.", "1")))
    assert "counter clock" in result.stdout and result.stderr.count("ticks of unknown length") == 1


def test_hexadecimal_numbers_that_look_decimal():
    text = lines_of(
        "task_newtask: pid=8 comm=sh clone_flags=1200000 oom_score_adj=0",
        "mm_filemap_fault: dev=0:11 ino=1640 ofs=0",
        "sys_exit_read: __syscall_nr=0 ret=0xfffffffffffffff5",
    )
    new_task, fault, leaving = (fields for (fields,) in listed(save("trace", text), "fields"))
    assert (new_task["clone_flags"], fault["i_ino"], leaving["ret"]) == (0x1200000, 0x1640, -11)


def test_system_calls_with_what_their_arguments_point_to():
    assert re.findall(r"\d: (.*) <", weft("report", save("trace", samples.SYSCALL_TEXT)).stdout) == [
        r'openat(AT_FDCWD, "/a, b:\"c", "O_RDONLY|O_CLOEXEC", 000) = 3',
        'openat(AT_FDCWD, "/d", "O_WRONLY|O_CREAT", 0644) = -1 EACCES (Permission denied)',
        r'write(3, "h)\n", 3) = 3',
    ]


def test_a_function_graph_without_durations_is_counted():
    path = save("trace", "# tracer: function_graph\n 1.1 | 1) sh-7 | vfs_read() {\n 1.2 | 1) sh-7 | }\n")
    assert "a call graph that has no durations (2)" in weft("info", path).stderr


def report_of(name, *options):
    require_tool("trace-cmd")
    original = public_file(f"tracedat/{name}.dat")
    return original, save("report.txt", run("trace-cmd", "report", "-t", *options, original).stdout)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("guest-instances", []),
        ("guest-lost", ["--ts-diff"]),
        ("guest-v6", ["-N"]),
        ("guest-plain-v7", ["-l"]),
        ("lisa-arm64-sched-load", []),
    ],
)
def test_trace_cmds_report_reads_as_its_file(name, options):
    original, text = report_of(name, *options)
    assert info(text)["lost"] == info(original)["lost"]
    pairs = list(zip(events(text), events(original), strict=True))
    compared = 0
    for read, wanted in pairs:
        assert [read[key] for key in ("ts", "cpu", "tid")] == [wanted[key] for key in ("ts", "cpu", "tid")]
        assert read["event"] == wanted["event"]
        if wanted["event"].startswith(("sched:", "raw_syscalls:", "syscalls:", "power:")):
            common = (read["fields"].keys() & wanted["fields"].keys()) - {"prev_state", "group_dead"}
            assert {key: read["fields"][key] for key in common} == {
                key: wanted["fields"][key] for key in common
            }
            assert read["fields"].get("prev_state", 0) & 0xFF == wanted["fields"].get("prev_state", 0) & 0xFF
            compared += len(common)
    assert compared > len(pairs) / 10


@pytest.mark.parametrize("options", [[], ["-O", "fgraph:depth"]])
def test_trace_cmds_function_graph(options):
    original, text = report_of("guest-graph", *options)
    assert info(text)["events"] == info(original)["events"]
    ours, theirs = sorted(all_spans(text).elements()), sorted(all_spans(original).elements())
    assert [span[0] for span in ours] == [span[0] for span in theirs] and len(ours) > 50
    # The file has both the times of the events and the tracer's own reading of the duration.
    assert sum(span[2] for span in ours) == pytest.approx(sum(span[2] for span in theirs), rel=0.02)


@pytest.mark.parametrize(
    ("name", "event", "count"),
    [
        ("ftrace_syscalls.txt", "sched:sched_switch", 60),
        ("trace-critical-path", "sched:sched_switch", 28),
        ("trace-func-graph", "ftrace:funcgraph_entry", 113),
        ("trappy-filesystem.txt", "ext4:ext4_da_write_end", 18),
        ("lisa-trace.txt", "sched:sched_switch", 1856),
    ],
)
def test_real_traces(name, event, count):
    path = public_file(f"../imports/ftracetext/{name}")
    assert len(events("--strict", path, "-e", event)) == count
    assert info(path)["events"] == sum("] " in line for line in path.read_text().splitlines())


@pytest.mark.parametrize("order", [1, -1], ids=["raw first", "named first"])
def test_a_call_that_is_both_raw_and_named_counts_once(order):
    entries = ["sys_enter: NR 3 (7, 0, 0, 0, 0, 0)", "sys_close(fd: 7)"][::order]
    exits = ["sys_exit: NR 3 = 0", "sys_close -> 0x0"][::order]
    only_raw = ["sys_enter: NR 39 (0, 0, 0, 0, 0, 0)", "sys_exit: NR 39 = 100"]
    lines = enumerate([*entries, *exits, *only_raw] * 2)
    path = save("x.txt", "".join(f" cat-100 [000] ..... 10.{n:06}: {line}\n" for n, line in lines))
    calls = query("select name, duration_ns from syscalls", path)
    assert [tuple(call.values()) for call in calls] == [("close", 2000), ("syscall_39", 1000)] * 2
    assert weft("report", path, "-e", "sys_enter*").stdout.count("syscall_39(") == 2
