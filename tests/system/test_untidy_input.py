"""Values as people type them, and traces as their editors and file managers leave them."""

import os
import re
import shutil
from pathlib import Path

import ctf_traces
import pytest
from harness import events, info, program, weft
from kernel_support import require


def record(*options, orders="t 3\n", **settings):
    return weft("record", *options, "--", program("puppet"), input=orders, **settings).stderr


def report(*arguments):
    result = weft("report", "--strict", *arguments)
    assert result.stderr == ""
    return result.stdout


@pytest.mark.parametrize(
    "text", ["2min", "2m", "120 s", "120000000µs", "120000 MS", "1m60s", " 120s ", "2 minutes"]
)
def test_every_duration_has_the_same_spellings(text):
    trace = ctf_traces.write("t", ctf_traces.PACKETS, ctf_traces.packet(0, [0, 120 * 10**9 - 1, 120 * 10**9]))
    assert info(trace, "--begin", text)["events"] == info(trace, "--begin", f"+{text}")["events"] == 1
    assert info(trace, "--end", text)["events"] == 3
    assert info(trace, "--offset", f"t=-{text}")["last_ns"] == 0
    record("--duration", text, "--snapshot-interval", text, "--snapshot-on", f"request > {text}")


def test_sizes_and_counts_have_the_same_spellings_everywhere():
    sizes = [
        "--buffer",
        "1.5 MiB",
        "--max-size",
        "1.5 MiB",
        "--keep-free",
        "1.5 MiB",
        "--stack-bytes",
        "1.5 kB",
    ]
    record(*sizes, "--max-snapshots", "1,500", "--blocking", orders="t 2000\n")
    assert len(events("-n", "1,500")) == len(events("-n", "1.5k")) == 1500


@pytest.mark.parametrize("option", ["--begin", "--end"])
def test_a_decimal_comma_is_refused(option):
    assert "'1,5s' is not a time" in weft("info", option, "1,5s", status=2).stderr


def add_stray_files(folder, stream):
    files = {
        "notes.txt": b"slow on Tuesday\n",
        "notes2": b"",
        "README": b"see the notes\n",
        "Thumbs.db": b"\xd0\xcf\x11\xe0" + bytes(600),
        ".DS_Store": b"\0\0\0\1Bud1" + bytes(600),
        "._metadata": b"\0\5\x16\7" + bytes(600),
        "desktop.ini": "[.ShellClassInfo]\r\n".encode("utf-16"),
        "report.html": b"<!doctype html>",
        "picture.png": b"\x89PNG\r\n\x1a\n" + bytes(600),
        "metadata~": (folder / "metadata").read_bytes(),
        "#metadata#": b"/* CTF",
        **{stream.name + ending: stream.read_bytes() for ending in ("~", ".bak", " (1)", " - Copy")},
    }
    for name, content in files.items():
        (folder / name).write_bytes(content)


def own_trace():
    record()
    return Path("weft.trace"), next(Path("weft.trace").glob("user_cpu*"))


def foreign_trace():
    folder = ctf_traces.write("t", ctf_traces.PACKETS, ctf_traces.packet(0, [1, 2]))
    (folder / "stream").rename(folder / "channel_0")
    (folder / "channel_1").write_bytes(ctf_traces.packet(0, [3], stream=1))
    return folder, folder / "channel_0"


@pytest.mark.parametrize("make", [own_trace, foreign_trace])
def test_stray_files_change_nothing(make):
    folder, stream = make()
    before = report(folder)
    weft("convert", folder, "-o", "copy.dat")
    shutil.copy("copy.dat", folder)
    add_stray_files(folder, stream)
    assert report(folder) == before


@pytest.mark.parametrize("make", [own_trace, foreign_trace])
@pytest.mark.parametrize("content", [bytes(500), b"not found\n", b"\xc1\x1f"])
def test_a_ruined_stream_is_still_damage(make, content):
    folder, stream = make()
    add_stray_files(folder, stream)
    stream.write_bytes(content)
    assert str(stream) in weft("info", "--strict", folder, status=1).stderr


def test_notes_beside_streams_with_no_magic_number():
    folder = ctf_traces.write("t", ctf_traces.fragments({"n": ctf_traces.U8}), b"abc")
    (folder / "notes.txt").write_text("three events\n")
    assert info("--strict", folder)["events"] == 3


def test_following_passes_over_stray_files():
    folder, stream = own_trace()
    before = report(folder)
    add_stray_files(folder, stream)
    assert report("--follow", folder) == before


def test_a_file_managers_metadata_does_not_block_the_next_recording():
    record()
    for name in (".DS_Store", "._metadata", "Thumbs.db"):
        Path("weft.trace", name).write_bytes(b"\0")
    record()
    Path("weft.trace/notes.txt").write_text("mine")
    assert "which weft did not write" in record(status=125)


def test_a_folder_that_holds_a_trace_dat():
    os.makedirs("run/guest")
    record("-o", "run/trace.dat")
    record("-o", "run/trace.dat", orders="t 5\n")
    Path("run/table.dat").write_text("1 2 3\n")
    os.symlink("trace.dat", "run/latest.dat")
    assert Path("run/trace.dat.old").exists() and report("run") == report("run/trace.dat")
    record("-o", "run/guest/trace.dat")
    record("-o", "run/weft.trace", orders="t 1\n")
    assert info("--strict", "run")["events"] == 5 + 3 + 1


SAVINGS = {
    "mark": lambda text: text.encode("utf-8-sig"),
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "no last line end": lambda text: text.removesuffix("\n").encode(),
    "utf-16": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
}


@pytest.mark.parametrize("saving", SAVINGS)
def test_text_files_read_however_they_were_saved(saving):
    require("tracefs")
    options = ["-e", "sched", "--channel", "busy", "-u", "test", "--overwrite"]
    record(*options, "--buffer", "4K", orders="s 1000\nt 1000\n")
    second = ctf_traces.write("second", ctf_traces.fragments({"n": ctf_traces.U8}), b"abc")
    before = report("weft.trace"), info("weft.trace"), report(second)
    assert before[1]["overwritten"] > 0
    side_files = [
        path for path in Path("weft.trace/weft").rglob("*") if path.is_file() and "binaries" not in path.parts
    ]
    for path in [Path("weft.trace/metadata"), second / "metadata", *side_files]:
        path.write_bytes(SAVINGS[saving](path.read_text()))
    assert (report("weft.trace"), info("weft.trace"), report(second)) == before


def test_metadata_with_no_break_spaces():
    metadata = ctf_traces.PACKETS.replace(b"    ", "\u00a0".encode())
    assert info("--strict", ctf_traces.write("t", metadata, ctf_traces.packet(0, [1, 2])))["events"] == 2


def options_in(text):
    return set(re.findall(r"(?<![\w-])--?[a-z][a-z-]*", text))


def test_messages_name_only_the_options_that_were_given():
    assert options_in(record("--snapshot-on", "tick")) == set()
    assert options_in(record("--snapshot-on", "tick", "--max-snapshots", "0")) == set()
    clockless = ctf_traces.write("t", ctf_traces.fragments({"n": ctf_traces.U8}), b"abc")
    assert options_in(weft("info", clockless, "--end", "1", status=1).stderr) == {"--end"}


@pytest.mark.parametrize(
    "words",
    [
        "explain --filter microseconds==77",
        "profile --annotate main --callers",
        "profile --call 1 --off-cpu",
        "profile --off-cpu --cpu 0",
        "report --instructions --reverse",
        "record --sample 1 --no-tracepoints true",
        "record -e sys_enter_reboot --context callstack-user --no-tracepoints true",
    ],
)
def test_a_complaint_names_no_other_option(words):
    if words.startswith("record"):
        require("tracefs")
        require("perf")
    record(orders="s 1\n")
    said = weft(*words.split(), status=None).stderr
    assert re.search("error|no span|no events", said) and options_in(said) <= options_in(words) | {"--help"}


def test_a_list_of_pids_is_not_taken_for_a_count():
    assert "not a process id" in weft("itrace", "main", "-p", "99,999,999", status=125).stderr


def record_with_every_table():
    """Its messages need kallsyms and printk_formats, and its stacks need mappings and stack_symbols."""
    require("tracefs")
    require("perf")
    stacks = ["--context", "callstack-user", "--context", "callstack-kernel", "--buffer", "4M"]
    messages = ["-e", "hrtimer_start", "-e", "rcu_utilization"]
    weft("record", *messages, "--channel", "stacks", "-e", "sched_switch", *stacks, "--", "sleep", "0.01")
    text = report()
    assert "function=hrtimer_wakeup" in text and "do_nanosleep" in text and "clock_nanosleep" in text
    return text


def side_files(pattern):
    return [path for path in Path("weft.trace/weft").glob(pattern) if path.is_file()]


TABLES = ["mappings/*", "stack_symbols", "kallsyms", "printk_formats", "header_page", "formats/*/*"]


def test_tables_read_however_they_were_saved():
    before = record_with_every_table()
    texts = {path: path.read_text() for pattern in TABLES for path in side_files(pattern)}
    for name, save in SAVINGS.items():
        for path, text in texts.items():
            path.write_bytes(save(text))
        assert report() == before, name
    for name in ("stack_symbols", "kallsyms", "printk_formats"):
        (path,) = side_files(name)
        path.write_text(texts[path].replace("\n", "  \n"))
    assert report() == before


def test_an_emptied_or_garbled_side_file_draws_a_warning():
    record_with_every_table()
    Path("weft.trace/weft/overwritten").write_text("user 5 1000\n")
    for pattern in [*TABLES, "overwritten"]:
        path = side_files(pattern)[0]
        original = path.read_bytes()
        for content, problem in [(b"", "is empty"), (b"\r\n", "is empty"), (b"404 Not Found\n", "be parsed")]:
            path.write_bytes(content)
            (warning,) = weft("info").stderr.splitlines()
            assert str(path) in warning and problem in warning
        assert not info()["complete"]
        path.write_bytes(original)


def test_an_empty_table_that_no_event_needs_draws_no_warning():
    require("tracefs")
    record("-e", "sched_process_exit")
    before = report()
    for name in ("kallsyms", "printk_formats", "stack_symbols"):
        Path("weft.trace/weft", name).write_bytes(b"")
    assert report() == before


def test_blocking_is_suggested_only_where_it_helps():
    require("tracefs")
    held_up = "kill -STOP $PPID; {}; kill -CONT $PPID"
    copy = held_up.format("dd if=/dev/zero of=/dev/null bs=1 count=5000 status=none")
    said = weft("record", "-e", "raw_syscalls", "--buffer", "8K", "--", "sh", "-c", copy).stderr
    assert "events were lost" in said and options_in(said) == {"--buffer"}
    ticks = held_up.format(f"{program('hazards')} plain 50000")
    assert "--blocking" in weft("record", "--buffer", "8K", "--", "sh", "-c", ticks).stderr
