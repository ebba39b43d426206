"""A probe records an argument or a result rightly, or not at all."""

import json
import re
from pathlib import Path

import pytest
from harness import in_guest, require_tool, run
from probe_support import PROGRAMS, build, fields_of, probed_calls, record_probes

SHAPED = {"pair_low": 30, "pair_high": -31, "wide_first": 32, "large_a": 33, "large_b": 34, "large_c": 35}
C_VALUES = {
    "dead": {"unused": 9, "quantity": 1, "unit": 2, "ret": 102},
    "constant": {"factor": 7, "label": "tea", "amount": 6, "ret": 42},
    "promoted": {"extra": 4, "ret": 34},
    "ignored": {"amount": 8, "ret": 8001},
    "addressed": {"count": 40, "is_urgent": 1, "level": -3, "ret": 38},
    "changed": {"count": 50, "other": 2, "ret": 55},
    "reassigned": {"copy": 60, "original": 61, "ret": 61},
    "overwritten": {"fixed": 62, "copy": 63, "original": 64, "ret": 320},
    "clamped": {"limit": 500, "fixed": 65, "amount": 2, "ret": 209},
    "swapped": {"left": 66, "right": 67, "ret": -65},
    "stacked": {"a": 1, "b": 2, "c": 3, "d": 4, "e": 5, "f": 6, "g": -7, "h": "milk", "ret": 124},
    "shaped": {**SHAPED, "last": 36},
    "unread": {"large_a": 37, "large_b": 38, "large_c": 39, "amount": 41, "ret": 41},
    "foreign": {"left": 70, "right": 71, "ret": -1},
}
RUST_VALUES = {
    "dead": {"_unused": 9, "quantity": 1, "unit": 2, "ret": 102},
    "ignored": {"amount": 8, "ret": 8001},
    "greet": {"name": "tea", "is_loud": 1, "ret": 3},
}
# What an optimiser may leave without a place, or describe only after it has changed.
DISPENSABLE = {
    "dead.unused",
    "dead._unused",
    "ignored.ret",
    "changed.count",
    "reassigned.copy",
    *(f"overwritten.{name}" for name in ("fixed", "copy", "original")),
    *(f"unread.large_{name}" for name in "abc"),
    "unread.ret",
    "clamped.limit",
    "clamped.fixed",
    "swapped.left",
    "swapped.right",
    "constant.factor",
    "constant.label",
    "shaped.pair_low",
    "shaped.pair_high",
}


def recorded_values(subject, names):
    said = record_probes(names, subject).stderr
    values = {name: begin["fields"] | end["fields"] for name, begin, end in probed_calls()}
    # The address of a local variable.
    values.get("promoted", {}).pop("pair", None)
    return values, said


def check_values(subject, truth, is_optimised):
    recorded, said = recorded_values(subject, truth)
    assert {name: {key: truth[name][key] for key in values} for name, values in recorded.items()} == recorded
    missing = {f"{name}.{key}" for name in truth for key in truth[name] if key not in recorded[name]}
    assert missing <= (DISPENSABLE if is_optimised else set())
    assert all(f"'{name.split('.')[0]}' is recorded without" in said for name in missing)
    return recorded


def values_in_gdb(subject, names):
    """The integers that gdb shows at each function's breakpoint."""
    require_tool("gdb")
    orders = [*(f"break {name}" for name in names), "run", *["continue"] * len(names)]
    shown = run("gdb", "-batch", "-nx", *(f"-ex={order}" for order in orders), subject, status=None).stdout
    stops = re.findall(r"^Breakpoint [\d.]+, (?:0x\w+ in )?(\w+)[\w.]* \((.*)\) at", shown, re.MULTILINE)
    return {
        name: {
            key: int(value) for key, value in re.findall(r"(\w+)=(-?\d+)\b", re.sub(r"=\w+@entry", "", rest))
        }
        for name, rest in stops
    }


@pytest.mark.parametrize(
    "compiler",
    [
        "gcc -O0",
        "gcc -O2",
        "gcc -O2 -flto",
        "gcc -Os -gdwarf-4",
        "clang-19 -O0",
        "clang-19 -O0 -fomit-frame-pointer",
        "clang-19 -O3",
        "clang-19 -O2 -flto -fuse-ld=lld",
    ],
)
def test_values_in_c(compiler):
    subject = build(compiler, "-g", PROGRAMS / "values.c")
    recorded = check_values(subject, C_VALUES, "-O0" not in compiler)
    shown = values_in_gdb(subject, ["dead", "constant", "promoted", "stacked"])
    assert len(shown) == 4
    for name, values in shown.items():
        values.pop("x", None)  # A double.
        if "-O0" not in compiler and ("clang" in compiler or "-flto" in compiler):
            values.pop("factor", None)  # Their DWARF does not tell a constant argument from an assigned one.
        assert {key: recorded[name].get(key) for key in values} == values


@pytest.mark.parametrize(
    "compiler", ["gcc -O2 -fno-var-tracking", "gcc -O0 -pg", "gcc -O0 -gdwarf-2 -gstrict-dwarf"]
)
def test_loosely_described_values_are_right_or_absent(compiler):
    recorded, _ = recorded_values(build(compiler, "-g", PROGRAMS / "values.c"), C_VALUES)
    assert all(values.items() <= C_VALUES[name].items() for name, values in recorded.items()), recorded
    assert recorded["stacked"]["a"] == 1


@pytest.mark.parametrize("level", ["0", "2"])
def test_values_in_rust(level):
    check_values(build(f"rustc -g -C opt-level={level}", PROGRAMS / "values.rs"), RUST_VALUES, level != "0")


@pytest.mark.parametrize(
    "compiler", ["gcc -g1", "g++ -g1 -xc++", "gcc -g1 -flto", "clang-19 -gline-tables-only"]
)
def test_debug_information_without_parameters_counts_as_none(compiler):
    Path("price.c").write_text("""volatile long id = 4242;
        __attribute__((noinline, used)) long price(long id) { return id + 1; }
        int main(void) { return price(id) != 4243; }""")
    record_probes(["price"], build(f"{compiler} -O2", "price.c"))
    assert (fields_of("price_begin")[0]["arg0"], fields_of("price_end")) == (4242, [{"ret": 4243}])


def test_a_signature_is_not_applied_to_changed_parameters():
    subject = build("clang-19 -O2 -g", PROGRAMS / "values.c")
    said = record_probes(["dead"], subject, options=["--signature", "s32 a, s32 b, s32 c"]).stderr
    assert "--signature does not apply" in said
    assert fields_of("dead_begin") == [{"quantity": 1, "unit": 2}]


def test_strings_of_cpp():
    Path("view.cpp").write_text("""#include <string_view>
        __attribute__((noipa)) int count(std::string_view word, const char* none, int last) { return last; }
        int main() { return count(std::string_view("tea and milk", 3), nullptr, 7) != 7; }""")
    record_probes(["count"], build("g++ -O2 -g", "view.cpp"))
    assert fields_of("count_begin") == [{"word": "tea", "none": "(null)", "last": 7}]


def test_strings_with_a_nul_or_a_wild_address():
    Path("odd.cpp").write_text(r"""#include <string_view>
        __attribute__((noipa)) int count(std::string_view word, const char* wild) { return 0; }
        int main() { return count(std::string_view("a\0b", 3), (const char*)-1); }""")
    record_probes(["count"], build("g++ -O2 -g", "odd.cpp"))
    assert fields_of("count_begin") == [{"word": "a␀b", "wild": "(fault)"}]


def test_a_signature_reads_no_more_than_a_usdt_operand_holds():
    Path("narrow.c").write_text(r"""int main(void) {
        const int pair[2] = {-3, 7};
        __asm__ volatile("1: nop; .pushsection .note.stapsdt, \"\", @note; .long 8, 3f - 2f, 3;"
                         ".asciz \"stapsdt\"; 2: .quad 1b, 0, 0; .asciz \"a\", \"b\", \"-4@%0\";"
                         "3: .balign 4; .popsection" : : "m"(pair[0]), "m"(pair[1])); }""")
    record_probes(["usdt:a:b"], build("gcc -O0", "narrow.c"), options=["--signature", "s64 level"])
    assert fields_of("a:b") == [{"level": -3}]


def test_folded_functions_are_reported_and_do_not_borrow_parameters():
    Path("twins.c").write_text("""volatile int one = 1;
        __attribute__((noinline)) int first(int apples) { return apples * 7 + one; }
        __attribute__((noinline)) unsigned second(unsigned pears) { return pears * 7 + one; }
        int main(void) { return first(one) + second(one) != 16; }""")
    subject = build("clang-19 -O2 -g -ffunction-sections -fuse-ld=lld -Wl,--icf=all", "twins.c")
    said = record_probes(["first", "second", "libc:open"], subject).stderr
    assert "'first' shares its code with second" in said and "'open' shares" not in said
    assert "pears" not in fields_of("first_begin")[0] and "apples" not in fields_of("second_begin")[0]


LENGTHS = [0, 5, 511, 512, 1023, 1024, 4090, 5000, 100_000, -1]
LONG_STRINGS = f"""
weft record -o /dev/shm/trace --buffer 1M --probe query \\
  --probe usdt:db:query --signature 'string sql, string user, s32 number' \\
  --probe kernel:do_mount --signature 'string source, string target, string type, s32 flags' \\
  -- ./subject {" ".join(map(str, LENGTHS))}
weft report /dev/shm/trace --format jsonl >events
cat /proc/sys/kernel/tainted >tainted
"""


@pytest.mark.guest
@pytest.mark.unsanitized
def test_long_strings_are_cut_and_leave_the_kernel_and_other_arguments_alone():
    build("gcc -O2 -g", PROGRAMS / "strings.c")
    in_guest(LONG_STRINGS)
    assert Path("tainted").read_text() == "0\n"
    recorded = {}
    for event in map(json.loads, Path("events").read_text().splitlines()):
        recorded.setdefault(event["event"], []).append(event["fields"])

    def text(length, most):
        return "(null)" if length < 0 else "x" * length if length <= most else "x" * most + "...(cut)"

    assert recorded["probe:query_begin"] == [
        {"sql": text(length, 511), "user": "alice", "again": text(length, 511), "number": length}
        for length in LENGTHS
    ]
    assert recorded["probe:query_end"] == [{"ret": text(length, 1023)} for length in LENGTHS]
    assert [(fields["user"], fields["number"]) for fields in recorded["db:query"]] == [
        ("alice", n) for n in LENGTHS
    ]
    assert [fields["sql"].endswith("...(cut)") for fields in recorded["db:query"]] == [
        n > 767 for n in LENGTHS
    ]
    # The kernel refuses a longer source before it gets there.
    assert recorded["kprobe:do_mount_begin"] == [
        {"source": text(length, 1023), "target": text(length, 1023), "type": "alice", "flags": 0}
        for length in LENGTHS
        if length < 4096
    ]
