"""Names and lines from wherever toolchains and distributions put them."""

import contextlib
import functools
import http.server
import os
import re
import shutil
import socket
import threading
from pathlib import Path

import pytest
from harness import SOURCE, events, require_tool, run, weft
from probe_support import build, fields_of, probed_calls, record_probes
from stack_support import STACKS, marks, names, record_marks, require_kernel_events

PROGRAMS = SOURCE / "tests/programs/stacks"
UNITS = [PROGRAMS / "callers.c", PROGRAMS / "callees.c"]
CALLED = ["mark", "leaf", "outer", "main"]
WITH_INLINED = ["mark", "tucked", "leaf", "folded", "outer", "main"]


def own_places(*arguments):
    [event] = events("--lines", *arguments)
    frames = [frame for frame in event["context"]["callstack_user"] if frame["module"] == "subject"]
    return [(frame["symbol"], frame.get("file"), frame.get("line")) for frame in frames][:-1]


def own_names(*arguments):
    return [name for name, _, _ in own_places(*arguments)]


def warnings(**settings):
    return weft("report", "--lines", **settings).stderr


def build_id_of(path):
    return run("readelf", "-n", path).stdout.split("Build ID: ")[1].split()[0]


def replace_section(path, name, change):
    place = re.search(rf" {name} +\w+ +\w+ (\w+) (\w+)", run("readelf", "-SW", path).stdout)
    begin, size = (int(number, 16) for number in place.groups())
    content = bytearray(Path(path).read_bytes())
    content[begin : begin + size] = change(content[begin : begin + size])
    Path(path).write_bytes(content)


def record_rust(*options):
    require_kernel_events()
    subject = build("rustc -O -g -C symbol-mangling-version=v0", *options, PROGRAMS / "shop.rs")
    weft("record", "-e", "sys_enter_getppid", *STACKS, "--", subject)
    return subject


@pytest.mark.unsanitized
def test_rusts_v0_names_in_frames_and_probes():
    subject = record_rust()
    called = [
        "<shop::Cart>::add",
        "<shop::Cart as shop::Priced>::price",
        "shop::total::<shop::Cart>",
        "shop::main",
    ]
    assert [name for name in names(events()[0]) if "shop::" in name][:4] == called
    with_inlined = names(events("--lines")[0])
    assert "shop::folded::<shop::Cart>" in with_inlined
    assert not any(name.startswith("_R") for name in with_inlined if name)
    record_probes(["Cart::add", "shop::Cart::price", "total"], subject)
    assert [name for name, _, end in probed_calls() if end] == ["total", "shop::Cart::price", "Cart::add"]
    record_probes(["shop::Cart::*"], subject)
    assert [name for name, _, end in probed_calls() if end] == called[1::-1]


@pytest.mark.parametrize(
    ("compiler", "packer"),
    [
        ("gcc -gdwarf-4", "dwp"),
        ("gcc -gdwarf-5", "llvm-dwp-19"),
        ("clang-19 -gdwarf-4 -ffunction-sections", "llvm-dwp-19"),
        ("clang-19 -gdwarf-5", "llvm-dwp-19"),
    ],
)
def test_a_package_gives_what_unsplit_dwarf_does(compiler, packer):
    require_tool(packer)
    record_marks("kernel", build(f"{compiler} -O2 -g", *UNITS))
    expected = own_places()
    assert [name for name, _, _ in expected] == WITH_INLINED

    run(*compiler.split(), "-O2", "-g", "-gsplit-dwarf", "-c", *UNITS)
    subject = build(compiler, "callers.o", "callees.o")
    run(packer, "-o", "subject.dwp", "callees.dwo", "callers.dwo")
    for path in Path().glob("*.dwo"):
        path.unlink()
    record_probes(["leaf"], subject)
    assert fields_of("leaf_begin") == [{"count": 7, "word": "seven"}]
    record_marks("kernel", subject)
    assert (own_places(), warnings()) == (expected, "")

    os.renames("subject.dwp", "kept/subject.dwp")
    assert own_places("--symbols", "kept") == expected
    assert own_names() == CALLED and warnings().count(".dwp") == 1
    replace_section("kept/subject.dwp", ".debug_cu_index", lambda old: old[:4] + b"\xff" * (len(old) - 4))
    assert own_names("--symbols", "kept") == CALLED


def test_symbols_that_are_compressed_into_a_stripped_file():
    subject = build("gcc -O2", *UNITS)
    run("objcopy", "--only-keep-debug", subject, "symbols")
    run("xz", "symbols")
    run("objcopy", "--strip-all", "--add-section", ".gnu_debugdata=symbols.xz", subject)
    record_probes(["outer"], subject)
    assert len(probed_calls()) == 1
    record_marks("kernel", subject)
    assert (marks()[0][:4], warnings()) == (CALLED, "")
    replace_section(subject, ".gnu_debugdata", lambda old: old[:100] + bytes(len(old) - 100))
    assert own_names() == [None] * 4 and ".gnu_debugdata" in warnings()


@pytest.mark.parametrize("compression", ["zlib", "zlib-gnu", "zstd"])
def test_compressed_debug_information_gives_lines(compression):
    subject = build("gcc -O2 -g", *UNITS)
    record_marks("kernel", subject)
    plain = weft("report", "--lines", "--format", "jsonl").stdout
    run("objcopy", f"--compress-debug-sections={compression}", subject)
    assert (own_names(), warnings()) == (WITH_INLINED, "")
    assert '"line":' in plain and weft("report", "--lines", "--format", "jsonl").stdout == plain


@pytest.mark.parametrize("compression", ["zlib", "zstd"])
def test_debug_information_that_cannot_be_decompressed_gets_a_message(compression):
    subject = build("gcc -O2 -g", *UNITS)
    run("objcopy", f"--compress-debug-sections={compression}", subject)
    record_marks("kernel", subject)
    replace_section(subject, ".debug_info", lambda old: old[:60] + bytes(len(old) - 60))
    assert own_names() == CALLED and warnings().count("debug information cannot be read") == 1


@pytest.mark.parametrize("options", ["", "-gz=zlib"])
def test_damaged_debug_information_gets_a_message(options):
    subject = build(f"gcc -O2 -g {options}", *UNITS)
    replace_section(subject, ".debug_info", lambda old: b"\xfe" * len(old))
    assert "debug information cannot be read" in record_probes(["leaf"], subject).stderr
    record_marks("kernel", subject)
    assert own_names() == CALLED and warnings().count("debug information cannot be read") == 1


@contextlib.contextmanager
def debuginfod_server(monkeypatch, files):
    """Serves debug files by their build ids, and lists the paths that are asked for."""
    asked = []

    class Handler(http.server.SimpleHTTPRequestHandler):
        def log_request(self, *_):
            asked.append(self.path)

    for path in files:
        os.renames(path, f"served/buildid/{build_id_of(path)}/debuginfo")
    with http.server.HTTPServer(("127.0.0.1", 0), functools.partial(Handler, directory="served")) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        monkeypatch.setenv("DEBUGINFOD_URLS", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("DEBUGINFOD_CACHE_PATH", os.path.abspath("cache"))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        try:
            yield asked
        finally:
            server.shutdown()


def test_debuginfod_serves_the_reader_and_not_the_recorder(monkeypatch):
    require_tool("dwz")
    subject = build("gcc -O2 -g", *UNITS)
    # As distributions do, this moves the functions' names to a file that two programs share.
    shutil.copy(subject, "twin")
    run("dwz", "-m", "shared.debug", subject, "twin")
    run("objcopy", "--only-keep-debug", subject, "subject.debug")
    run("objcopy", "--strip-all", subject)
    with debuginfod_server(monkeypatch, ["subject.debug", "shared.debug"]) as asked:
        record_marks("kernel", subject)
        assert asked == []
        assert (own_names(), warnings()) == (WITH_INLINED, "")
        assert asked.count(f"/buildid/{build_id_of(subject)}/debuginfo") == 1
        os.rename(subject, "gone")
        assert own_names() == WITH_INLINED
    os.rename("gone", subject)
    monkeypatch.delenv("DEBUGINFOD_URLS")
    assert own_names() == [None] * 4
    assert "shared.debug" in weft("report", "--lines", "--symbols", folder_with_debug_file(subject)).stderr


def folder_with_debug_file(subject):
    os.renames(f"served/buildid/{build_id_of(subject)}/debuginfo", "debug/subject.debug")
    return "debug"


def test_debuginfod_that_fails_gets_one_message(monkeypatch):
    subject = build("gcc -O2 -s", *UNITS)
    record_marks("kernel", subject)
    os.renames(
        build("gcc -O1 -g", *UNITS, output="other"), f"served/buildid/{build_id_of(subject)}/debuginfo"
    )
    with debuginfod_server(monkeypatch, []):
        assert own_names() == [None] * 4 and warnings().count("is not that build's") == 1
    shutil.rmtree("cache")
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        monkeypatch.setenv("DEBUGINFOD_URLS", f"http://127.0.0.1:{deaf.getsockname()[1]}")
        assert warnings().count("DEBUGINFOD_URLS") == 1
