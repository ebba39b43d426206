"""Which frame is named as the place of a wait."""

import shutil
import sys
from pathlib import Path

import pytest
from explain_support import explain, names
from harness import SOURCE, events, require_tool, run, weft
from kernel_support import require
from omitted_switches import needs_every_switch
from stack_support import STACKS, SUBJECT, require_kernel_events
from tracepoint_support import compile_program

PROGRAMS = SOURCE / "tests/programs/explain"

BUSY_DATABASE = """
import sqlite3
holder, reader = (sqlite3.connect("db", isolation_level=None, timeout=0.03) for _ in range(2))
holder.executescript("create table t(a); begin exclusive")
try:
    reader.execute("select * from t")
except sqlite3.OperationalError:
    pass
"""


def sleeps(*options):
    require_kernel_events()
    weft("record", "--explain", *options)
    return [part for span in explain()["spans"] for part in span["parts"] if part["cause"] == "sleep"]


@needs_every_switch
def test_in_a_probed_function_of_a_system_library():
    require("uprobes")
    parts = sleeps("--probe", "libsqlite3:sqlite3_prepare_v2", "--", sys.executable, "-c", BUSY_DATABASE)
    assert parts
    for part in parts:
        inside = names(part)[: names(part).index("sqlite3_prepare_v2") + 1]
        assert part["function"] in inside and part["function"].startswith("sqlite3")


@needs_every_switch
def test_in_a_probed_function_of_the_c_library():
    require("uprobes")
    run("cc", "-O2", "-g", "-o", "sleeper", PROGRAMS / "sleeper.c")
    (part,) = sleeps("--probe", "libc:nanosleep", "--", "./sleeper", "once")
    assert part["function"].endswith("nanosleep")


@pytest.mark.parametrize(("function", "place"), [("jump_within", "doze"), ("jump_to_libc", "usleep")])
@needs_every_switch
def test_in_a_probed_function_that_has_made_a_tail_call(function, place):
    require("uprobes")
    run("cc", "-O2", "-g", "-o", "jumper", PROGRAMS / "tail_caller.c")
    (part,) = sleeps("--probe", function, "--", "./jumper")
    assert part["function"] == place and function not in names(part)


@needs_every_switch
def test_in_a_span_without_lines_in_a_program_with_them():
    run("cc", "-O2", f"-I{SOURCE}/include", "-c", PROGRAMS / "span_without_lines.c")
    built = compile_program("cc", "-g", PROGRAMS / "library_user.c", "span_without_lines.o")
    assert [part["function"] for part in sleeps("--", built)] == ["library_call"]


@needs_every_switch
def test_in_a_span_of_a_library_without_names():
    Path("hidden.c").write_text("void inner(void); void library_call(void) { inner(); }")
    options = ["-O2", "-fPIC", "-fvisibility=hidden", "-Dlibrary_call=inner", f"-I{SOURCE}/include"]
    run("cc", *options, "-c", PROGRAMS / "span_without_lines.c")
    library = compile_program(
        "cc", "-O2", "-shared", "-fPIC", "-s", "hidden.c", "span_without_lines.o", output="lib.so"
    )
    run("cc", "-g", "-o", "user", PROGRAMS / "library_user.c", library)
    assert [part["function"] for part in sleeps("--", "./user")] == ["lib.so"]


@pytest.mark.parametrize(
    ("linker", "helper"), [("bfd", "emit_lines"), ("lld", "login"), ("mold", "spell_it_out")]
)
@needs_every_switch
def test_a_static_c_library_is_passed_over_and_the_caller_named(linker, helper):
    require_kernel_events()
    require("uprobes")
    require_tool(f"ld.{linker}")
    options = ["-O1", "-static", f"-fuse-ld={linker}", f"-DHELPER={helper}"]
    run("cc", *options, "-o", "writer", PROGRAMS / "buffered_writer.c")
    weft("record", "--explain", "--probe", "write_report", "--", "./writer")
    parts = [part for part in explain()["spans"][0]["parts"] if part["cause"] == "pipe"]
    assert parts and all(names(part).index(helper) > 3 and part["function"] == helper for part in parts)
    assert f" in {helper} from write_report, in write" in weft("explain", "--stacks").stdout


def releaser_of_lock(*compiler):
    require_kernel_events()
    require("uprobes")
    require_tool(compiler[0])
    run(*compiler, "-o", "releaser")
    weft("record", "--explain", "--probe", "wait_for_lock", "--", "./releaser")
    return explain()["spans"][0]["parts"][0]["waker"]


@pytest.mark.parametrize("options", ["cc -O2 -g", "cc -O2 -static", "rustc -O -g", "rustc -O"])
@needs_every_switch
def test_a_lock_is_released_in_the_program_s_own_function(options):
    source = PROGRAMS / ("lock_releaser.rs" if "rustc" in options else "lock_releaser.c")
    assert releaser_of_lock(*options.split(), source)["function"].endswith("hold_lock")


@needs_every_switch
def test_a_lock_that_is_released_by_a_tail_call_has_no_place():
    releaser = releaser_of_lock("cc", "-O2", "-g", "-DTAIL_CALL", PROGRAMS / "lock_releaser.c")
    assert releaser["stack"] and "hold_lock" not in names(releaser) and "function" not in releaser
    assert releaser["parts"][0]["function"] == "hold_lock"


@pytest.fixture
def made_code():
    """The file in /tmp in which a recorded program has named the code that it made."""
    weft("record", *STACKS, "--", SUBJECT, "made")
    path = Path(f"/tmp/perf-{events()[0]['pid']}.map")
    yield path
    path.unlink()


def has_name(*options):
    return "made at run time" in weft("report", *options).stdout


def test_made_code_is_named_from_the_trace_or_a_given_folder_alone(made_code):
    assert has_name()
    Path("weft.trace/weft", made_code.name).unlink()
    assert not has_name()
    Path("maps").mkdir()
    shutil.copy(made_code, "maps")
    assert has_name("--symbols", "maps")


def test_names_that_an_earlier_process_has_left_are_not_recorded():
    script = f"""
        echo "1 7fffffffffff stale" >/tmp/perf-$$.map
        touch -d '1 hour ago' /tmp/perf-$$.map
        exec {sys.executable} -c "$0" """
    code = """if True:
        import ctypes, mmap
        page = mmap.mmap(-1, 4096, flags=mmap.MAP_PRIVATE, prot=7)
        page.write(bytes.fromhex("b9 00e1f505 ffc9 75fc c3"))  # Counts down from 100 million.
        ctypes.CFUNCTYPE(None)(ctypes.addressof(ctypes.c_char.from_buffer(page)))()"""
    require("perf")
    weft("record", "--sample", 1000, "--", "sh", "-c", script, code)
    samples = events("-e", "cpu:sample")
    Path(f"/tmp/perf-{samples[-1]['pid']}.map").unlink()
    frames = [frame for sample in samples for frame in sample["context"]["callstack_user"][:1]]
    assert any(frame.get("module") is None for frame in frames)
    assert not list(Path("weft.trace/weft").glob("perf-*.map"))
