"""<weft/trace.h> under each compiler and linker."""

import re
from pathlib import Path

import ctf_oracle
import pytest
from harness import BUILD, SOURCE, events, program, require_tool, run, weft
from kernel_support import require
from tracepoint_support import PROGRAMS, STRICT, compile_program, names_and_fields

pytestmark = pytest.mark.unsanitized

INTEGERS = {"s8": -128, "u8": 255, "s16": -32768, "u16": 65535, "s32": -(2**31), "u32": 2**32 - 1}
SCALARS = {
    "yes": True,
    "colour": 7,
    "single": 1.5,
    "twice": -0.1,
    "extended": 2.5,
    "pointer": 0x1234,
    "struct": 1,
}
TEXTS = {"literal": "héllo", "null": "(null)", "empty": "", "bounded": "abcd", "sized": "abc", "tail": "flex"}
ARRAYS = {"shorts": [-1, 2, 3], "doubles": [0.5, -2], "some": [-1, 2], "blob": [0, 1, 255], "none": []}
IN_C = [
    ("test:bare", {}),
    ("test:integers", {**INTEGERS, "s64": -(2**63), "u64": 2**64 - 1, "low": 5, "high": -3}),
    ("test:scalars", SCALARS),
    ("test:texts", TEXTS),
    ("test:arrays", ARRAYS),
    ("test:depth", {"value": 42}),
    ("test:plain", {"message": "100% plain"}),
    ("test:note", {"message": "retry -3 of host,  2.50 ff x ab|7   |0x10"}),
    ("test:trip_begin", {"key": 9, "item": "tea"}),
    ("test:trip_end", {"key": 9}),
    ("test:scope_begin", {"leave": 1}),
    ("test:scope_end", {}),
    ("test:scope_begin", {"leave": 0}),
    ("test:inner_begin", {}),
    ("test:inner_end", {}),
    ("test:scope_end", {}),
    ("test:shared", {"number": 1}),
    ("test:shared", {"number": 2}),
]
IN_CPP = [
    *IN_C,
    ("test:generic_begin", {"value": 1}),
    ("test:generic_end", {}),
    ("test:generic_begin", {"value": "a␀b"}),
    ("test:generic_end", {}),
    ("test:temporary", {"text": "x" * 40}),
    ("test:thrown_begin", {}),
    ("test:thrown_end", {}),
    ("test:caught", {"what": "leaves the span"}),
]
C = ("-std=c11", PROGRAMS / "fields_c.c")
CPP = ("-std=c++17", PROGRAMS / "fields_cpp.cpp")
LANGUAGES = [("gcc", C, IN_C), ("clang-19", C, IN_C), ("g++", CPP, IN_CPP), ("clang++-19", CPP, IN_CPP)]
each_language = pytest.mark.parametrize(
    ("compiler", "source", "expected"), LANGUAGES, ids=[row[0] for row in LANGUAGES]
)


@each_language
@pytest.mark.parametrize("level", ["-O0", "-O3"])
def test_every_field_arrives_without_a_warning(compiler, source, expected, level):
    weft("record", "--", compile_program(compiler, *STRICT, level, *source))
    assert names_and_fields() == expected


@pytest.mark.parametrize("flags", ["-static", "-no-pie", "-s", "-masm=intel"])
def test_ways_of_linking(flags):
    weft("record", "--", compile_program("gcc", "-O2", flags, *C))
    assert names_and_fields() == IN_C
    assert "test:integers" in weft("list", "./program").stdout


def test_a_32_bit_program_under_this_recorder():
    sources = [
        *(SOURCE / "src").glob("runtime/*.cpp"),
        *(SOURCE / "src").glob("wire/*.cpp"),
        *(SOURCE / "src").glob("unwind/*.cpp"),
    ]
    flags = ["-m32", f"-I{SOURCE}/include", f"-I{SOURCE}/src", "-fvisibility=hidden"]
    for source in sources:
        command = ["ccache", "g++", *flags, "-std=c++20", "-O1", "-fno-exceptions", "-fno-rtti", "-c", source]
        output = Path(f"{source.parent.name}-{source.stem}.o").resolve()
        run(*command, "-o", output, cwd=SOURCE, env={"CCACHE_BASEDIR": str(SOURCE)})
    run("gcc", *flags, *STRICT, "-O2", *C, *Path().glob("*.o"), "-o", "program")
    weft("record", "--", "./program")
    assert names_and_fields() == IN_C


def test_babeltrace_reads_the_same_values():
    weft("record", "--", program("fields_cpp"))
    theirs = ctf_oracle.read("weft.trace")[0]
    for event in theirs:
        event["fields"] = {
            name: value for name, value in event["fields"].items() if not name.endswith("_length")
        }
    assert [(event["event"], event["fields"]) for event in theirs] == IN_CPP
    assert [(event["ts"], event["cpu"]) for event in theirs] == [
        (event["ts"], event["cpu"]) for event in events()
    ]
    first = events()[0]
    shown = f'pid = {first["pid"]}, tid = {first["tid"]}, procname = "fields_cpp"'
    assert shown in run("babeltrace2", "weft.trace").stdout


@each_language
def test_disabling_leaves_nothing(compiler, source, expected):
    run(compiler, *STRICT, "-DWEFT_DISABLE", f"-I{SOURCE}/include", *source, "-o", "program")
    run("./program")
    assert b"weft" not in Path("program").read_bytes()


@each_language
@pytest.mark.parametrize(
    ("value", "message"), [("point", "field where has a type that weft cannot record"), (None, "at most 16")]
)
def test_a_mistake_is_one_readable_error(compiler, source, expected, value, message):
    fields = f"(where, {value})" if value else ", ".join(f"(f{index}, 1)" for index in range(17))
    path = Path("wrong").with_suffix(source[1].suffix)
    path.write_text(
        f"#include <weft/trace.h>\nstruct P {{ int x; }} point;\nvoid f(void) {{ WEFT_EVENT(a, b, {fields}); }}"
    )
    errors = re.findall("error: .*", run(compiler, f"-I{SOURCE}/include", "-c", path, status=1).stderr)
    assert len(errors) == 1 and message in errors[0], errors


@each_language
@pytest.mark.parametrize(
    "body", ["if (n) WEFT_SPAN(a, b);", "if (n) goto out; WEFT_SPAN(a, b); out: return;"]
)
def test_a_span_that_could_end_without_beginning_does_not_compile(compiler, source, expected, body):
    path = Path("wrong").with_suffix(source[1].suffix)
    for text, status in ((body, 1), ("if (n) { WEFT_SPAN(a, b); }", 0)):
        path.write_text(f"#include <weft/trace.h>\nvoid f(int n) {{ {text} }}\n")
        run(compiler, *STRICT, "-Wvla", f"-I{SOURCE}/include", "-c", path, status=status)


def test_names_that_resemble_each_other_and_an_array_of_one():
    Path("names.c").write_text("""#include <weft/trace.h>
        struct { char tag[1]; char rest[7]; } both = {{'A'}, "secret"};
        int main(void) { WEFT_EVENT(a, b, (_x, 1), (x, 2), (d, WEFT_BYTES("", 1)), (d_length, 3), (tag, both.tag)); }""")
    weft("record", "--", compile_program("gcc", "names.c"))
    fields = {"_x": 1, "x": 2, "d": [0], "d_length": 3, "tag": "A"}
    assert names_and_fields() == [("a:b", fields)]
    assert ctf_oracle.read("weft.trace")[0][0]["fields"] == {**fields, "_d_length": 1}


def test_arguments_are_evaluated_only_for_a_listener():
    Path("lazy.c").write_text(
        "#include <weft/trace.h>\nint main(void) { int n = 0; WEFT_EVENT(a, b, (n, ++n)); return n; }"
    )
    lazy = compile_program("gcc", "lazy.c")
    run(lazy, status=0)
    weft("record", "-u", "other", "--", lazy, status=0)
    weft("record", "--", lazy, status=1)


def test_a_silent_tracepoint_is_one_load_and_one_branch():
    Path("one.c").write_text("#include <weft/trace.h>\nvoid f(int n) { WEFT_EVENT(a, b, (n, n)); }")
    run("gcc", "-O2", "-fPIC", f"-I{SOURCE}/include", "-c", "one.c")
    listing = run("objdump", "-d", "--no-show-raw-insn", "one.o").stdout
    assert re.findall(r":\t(\w+)", listing)[:3] == ["cmpq", "jne", "ret"]


def test_the_runtime_needs_libc_alone():
    needed = re.findall(r"Shared library: \[(.*)\]", run("readelf", "-d", compile_program("gcc", *C)).stdout)
    assert set(needed) <= {"libc.so.6", "ld-linux-x86-64.so.2"}
    # Such an initialiser would run after the runtime has started, and undo its work.
    assert "_GLOBAL__sub_I" not in run("nm", BUILD / "lib/libweft-trace.a").stdout


SHARED_HEADER = """#include <weft/trace.h>
template <class T> T twice(T n) { WEFT_SPAN(t, twice, (n, n)); return 2 * n; }
inline int once(int n) { WEFT_EVENT(t, once, (n, n)); return n; }
int other(int);
"""


@pytest.mark.parametrize(
    "command",
    [
        "g++ -O0 -fuse-ld=bfd",
        "g++ -O2 -fuse-ld=gold",
        "g++ -O2 -flto -fuse-ld=bfd",
        "g++ -O0 -fuse-ld=mold",
        "clang++-19 -O0 -fuse-ld=lld",
        "clang++-19 -O2 -flto=thin -fuse-ld=lld",
    ],
)
def test_probes_in_shared_code_survive_each_linker(command):
    compiler, *flags = command.split()
    Path("shared.hpp").write_text(SHARED_HEADER)
    Path("a.cpp").write_text(
        '#include "shared.hpp"\nint main() { return once(1) + twice(2) + other(3) - 14; }'
    )
    Path("b.cpp").write_text(
        '#include "shared.hpp"\nint other(int n) { return once(n) + (int)twice(n + 0.0); }'
    )
    built = compile_program(compiler, *flags, "-ffunction-sections", "-Wl,--gc-sections", "a.cpp", "b.cpp")
    weft("record", "--", built)
    assert sorted(fields["n"] for _, fields in names_and_fields() if fields) == [1, 2, 3, 3]

    notes = re.findall(r"Location: (\w+), Base: (\w+), Semaphore: (\w+)", run("readelf", "-n", built).stdout)
    table = re.findall(r"\] (\S+) +\w+ +(\w+) \w+ (\w+)", run("readelf", "-SW", built).stdout)
    sections = {
        name: range(int(start, 16), int(start, 16) + int(size, 16)) for name, start, size in table[1:]
    }
    nops = re.findall(
        r"(\w+):\tnop\s*$", run("objdump", "-d", "--no-show-raw-insn", built).stdout, re.MULTILINE
    )
    assert len(notes) >= 4
    for location, base, semaphore in notes:
        assert f"{int(location, 16):x}" in nops
        assert int(base, 16) == sections[".stapsdt.base"].start
        assert int(semaphore, 16) in sections[".probes"]


@pytest.mark.parametrize("kind", ["-pie", "-no-pie", "-shared"])
@pytest.mark.parametrize("linker", ["bfd", "gold", "lld", "mold"])
def test_the_kernel_raises_a_semaphore_where_the_program_reads_it(linker, kind):
    require("uprobes")
    Path("own.c").write_text(
        "#include <weft/trace.h>\nvoid emit(void) { for (int i = 0; i < 3; ++i) { WEFT_SPAN(app, own, (i, i)); } }"
    )
    Path("main.c").write_text("void emit(void); int main(void) { emit(); }")
    flags = ["-O2", "-fPIC", f"-fuse-ld={linker}", "-Wl,-z,now,--gc-sections", kind, "own.c"]
    if kind == "-shared":
        module = compile_program("gcc", *flags, output="libown.so")
        run("gcc", "main.c", module, "-o", "program")
    else:
        module = compile_program("gcc", *flags, "main.c")

    # Every consumer gives the kernel the semaphore's offset in the file, which no other segment may share.
    writable = re.findall(r"LOAD +(\w+) (\w+) \w+ (\w+) \w+ RW", run("readelf", "-lW", module).stdout)
    segments = [[int(number, 16) for number in segment] for segment in writable]
    for text in re.findall(r"Semaphore: (\w+)", run("readelf", "-n", module).stdout):
        semaphore = int(text, 16)
        (page,) = [
            (offset + semaphore - start) // 4096
            for offset, start, size in segments
            if 0 <= semaphore - start < size
        ]
        first = next(
            start for offset, start, size in segments if offset // 4096 <= page <= (offset + size) // 4096
        )
        assert first == max(start for _, start, _ in segments if start <= semaphore)

    probes = ["--probe", "usdt:app:own_begin", "--probe", "usdt:app:own_end"]
    weft("record", "--no-tracepoints", *probes, "--", "./program")
    assert [list(fields.values()) for _, fields in names_and_fields()] == [[0], [], [1], [], [2], []]


@pytest.mark.parametrize(
    ("compiler", "level"), [("gcc", "-O0"), ("gcc", "-O3"), ("clang-19", "-O0"), ("clang-19", "-O3")]
)
def test_gdb_reads_the_arguments_while_weft_records(compiler, level):
    require_tool("gdb")
    Path("probed.c").write_text("""#include <weft/trace.h>
        int global = -5; _Thread_local unsigned local = 6; short table[3] = {1, 2, -7};
        int main(int count, char** words) {
          WEFT_SPAN(p, span, (g, global), (l, local), (e, table[count + 1]), (d, 0.25), (s, WEFT_STRING("abc", 2)));
        }""")
    shown = r'printf "got %d %d %d %lx %s %d\n"' + "".join(f", $_probe_arg{index}" for index in range(6))
    script = [
        "break -probe-stap p:span_begin",
        "break -probe-stap p:span_end",
        "run",
        shown,
        "continue",
        "bt",
        "continue",
    ]
    command = [
        "gdb",
        "-nx",
        "-batch",
        *(word for line in script for word in ("-ex", line)),
        compile_program(compiler, level, "probed.c"),
    ]
    for output in (run(*command).stdout, weft("record", "--", *command).stdout):
        assert "got -5 6 -7 3fd0000000000000 abc 2" in output
        assert "Breakpoint 2, " in output and "exited normally" in output
    assert [name for name, _ in names_and_fields()] == ["p:span_begin", "p:span_end"]


@pytest.mark.parametrize("sanitizer", ["address", "thread"])
def test_sanitizers_have_nothing_to_report(sanitizer):
    Path("busy.cpp").write_text("""#include <thread>
        #include <weft/trace.h>
        void work() { for (int n = 0; n < 20000; ++n) { WEFT_EVENT(a, b, (n, n), (s, "text")); WEFT_MARK(a, c, "%s", "x"); } }
        int main() { for (int round = 0; round < 3; ++round) { std::jthread one(work), two(work); } }""")
    built = compile_program("clang++-19", "-std=c++20", "-O1", f"-fsanitize={sanitizer}", "busy.cpp")
    result = weft("record", "--buffer", "64K", "--blocking", "--", built)
    assert "Sanitizer" not in result.stderr and "240,000 events, 0 lost" in result.stderr
