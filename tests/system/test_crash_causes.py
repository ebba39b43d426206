"""Crashes whose trail alone would mislead, and the ways to name a variable to `weft origin`."""

import re

import pytest
from crash_support import STRAYS, UNGUARDED, VARIABLES, crash_of, marks, origin, route
from harness import weft
from itrace_support import build, instructions, itrace


def strays(compiler, level, *options):
    return build(STRAYS, level, "-rdynamic", *(options or UNGUARDED), compiler=compiler)


@pytest.fixture(params=[("gcc", "-O0"), ("clang", "-O2")], ids="".join)
def subject(request):
    return strays(*request.param)


@pytest.fixture
def plain():
    return strays("gcc", "-O0")


@pytest.mark.parametrize(
    ("case", "kind", "use", "used", "made", "words"),
    [
        (
            "unset_block",
            "unset_block",
            "read",
            "use",
            "allocate",
            "never set, at offset 24 of the block of 32",
        ),
        ("fresh_block", "unset_block", "read", "use", "allocate", "never set, at offset 2400"),
        ("read_past_end", "outside_block", "read", "use", "allocate", "16 bytes past the end of the block"),
        ("far_past_end", "outside_block", "read", "use", "allocate", "2,147,483,616 bytes past the end"),
        ("unset_local", "unset_local", "read", "use", None, "left on the stack"),
        ("read_after_return", "after_return", "read", "use", "leak_address", "had returned, read in"),
        ("write_after_return", "after_return", "write", "write", "leak_address", "had returned, written in"),
    ],
)
def test_an_access_that_missed_its_object(subject, case, kind, use, used, made, words):
    stray = crash_of(subject, case)["stray"]
    assert (stray["kind"], stray["use"], marks(stray)[0]) == (kind, use, used)
    assert stray.get("object", {}).get("function") == made
    assert words in weft("explain").stdout


@pytest.mark.parametrize("case", ["zeroed_block", "grown_block", "suspended_frame"])
def test_sound_accesses_are_not_stray(subject, case):
    crash = crash_of(subject, case)
    assert (marks(crash)[0], crash.get("stray")) == ("use", None)


@pytest.mark.parametrize(
    ("case", "words"), [("write_past_end", "past the end of"), ("write_before_start", "before the start of")]
)
def test_one_store_outside_its_block(subject, case, words):
    store = crash_of(subject, case)["origin"][0]
    assert (marks(store), store["overrun"]["size"], marks(store["overrun"])[0]) == (["write"], 32, "malloc")
    assert f"{words} a block of 32 bytes" in weft("explain").stdout


def test_a_global_that_was_never_set(plain):
    source = crash_of(plain, "never_set")["source"]
    assert (source["kind"], source["variable"], source["initial"]) == ("no_store", "pointer", True)
    assert "its initial value" in weft("explain").stdout
    assert "initial" not in crash_of(plain, "never_set", options=("never_set", "--memory"))["source"]


def test_an_index_is_not_multiplied_by_its_elements_size(subject):
    crash = crash_of(subject, "wild_index")
    assert (crash["followed"], route(crash)[0]) == ("index", "index")
    assert "The index, -100000000," in weft("explain").stdout


def test_variables_that_one_line_sets_are_no_overflow(plain):
    (store,) = crash_of(plain, "neighbours")["origin"]
    assert (store["variable"], store["written"]["variable"], store["written"]["size"]) == ("bad", "bad", 8)


def test_a_loops_counter_is_not_part_of_its_array(plain):
    store = crash_of(plain, "counter_beside_array")["origin"][0]
    assert (store["variable"], store["written"]["size"]) == ("local.count", 4)


def test_a_spoilt_jmp_buf(plain):
    assert route(crash_of(plain, "spoilt_jump")) == ["write"]


def test_a_pointer_that_a_tag_has_spoilt(plain):
    source = crash_of(plain, "tagged")["source"]
    assert (source["kind"], source["asm"].split()[0]) == ("computed", "or")


def test_where_a_recursion_began(plain):
    crash = crash_of(plain, "recursion", options=("--last", "1K"))
    assert (marks(crash["recursion"]), crash["depth"] > 1000) == (["recursion"], True)


@pytest.mark.parametrize(("case", "member"), [("past_end_of_file", "unbacked"), ("misaligned", "misaligned")])
def test_why_a_mapped_address_is_bad(plain, case, member):
    assert crash_of(plain, case).keys() & {"unbacked", "misaligned", "protected"} == {member}


def test_the_length_that_the_library_refused():
    crash = crash_of(strays("gcc", "-O2", "-D_FORTIFY_SOURCE=2"), "checked_length")
    assert (crash["kind"], crash["value"], route(crash)) == ("buffer_check", "0x1e", ["length"])


def test_an_abort_in_a_static_program_is_put_in_its_caller():
    crash = crash_of(build(STRAYS, "-O0", "-g0", "-static", compiler="gcc"))
    assert crash["function"] == "failed_assertion"
    assert "0xfffffffd (-3)" in weft("explain").stdout


@pytest.mark.parametrize("case", ["forked", "forked_twice"])
def test_a_value_from_before_a_fork(subject, case):
    crash = crash_of(subject, case)
    store = crash["origin"][-1]
    assert (marks(store)[0], store["value"], store["tid"] != crash["tid"]) == ("write", "0x8", True)
    assert "freed" not in crash


def test_a_block_that_was_freed_before_a_fork(subject):
    assert marks(crash_of(subject, "freed_and_forked")["freed"])[0] == "free"


def test_a_trace_without_a_crash_says_so():
    itrace("--", "true")
    assert "found no crash" in weft("explain").stderr


def test_the_origin_of_a_librarys_own_local_variable():
    itrace("--memory", "--last", "5K", "--", "true")
    spills = [
        line
        for line in instructions()
        if line["module"].startswith(("libc", "ld-"))
        and re.fullmatch(r"mov \[rsp\S*\], r[a-d]x", line["asm"])
    ]
    assert spills
    for line in spills[:5]:
        found = origin(line["memory"][0]["address"], "--before", line["index"] + 1)
        assert found["origin"][0]["index"] == line["index"]


def test_variables_as_the_source_writes_them():
    crash = crash_of(build(VARIABLES, "-O0", compiler="gcc"))
    # The library adds an index of 0 to a pointer that is no larger.
    assert route(crash) == ["title"]
    for text, mark in (
        ("title", "title"),
        ("total", "total"),
        ("next::calls", "calls"),
        ("items[1].price", "price"),
        ("items[order[at]].price", "price"),
        ("owned->price", "owned"),
        ("shared->price", "shared"),
    ):
        assert route(origin(text))[0] == mark, text
    assert origin("counts[1]")["origin"][0]["written"]["size"] == 32
    for text, message in (("items[cart2]", "no variable 'cart2'"), ("items[title]", "not a number")):
        assert message in weft("origin", text, status=1).stderr
