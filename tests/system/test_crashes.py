"""`weft explain` on a crash, and `weft origin`."""

import json
import re
import signal
from pathlib import Path

import pytest
from crash_support import BUILDS, CPP, HEAP, RUST, UNGUARDED, C, crash_of, marks, origin, route, store_at
from harness import program, require_tool, run, weft
from itrace_support import build, instructions, itrace
from kernel_support import require
from python_support import python


@pytest.fixture(params=BUILDS, ids="".join)
def subject(request):
    compiler, level = request.param
    return build(C, level, *UNGUARDED, compiler=compiler)


@pytest.fixture
def plain():
    return build(C, "-O0", *UNGUARDED, compiler="gcc")


def test_an_overflow_into_a_neighbour(subject):
    crash = crash_of(subject, "overflow_strcpy")
    assert (crash["signal"], crash["kind"], crash["address"]) == ("SIGSEGV", "bad_read", "0x4141414141414141")
    assert marks(crash) == ["use"]
    assert route(crash)[-2:] == ["strcpy", "fill"]
    store = store_at(crash, "strcpy")
    assert (store["variable"], store["value"], store["tid"]) == (
        "session.user",
        crash["address"],
        crash["tid"],
    )
    assert (store["written"]["variable"], store["written"]["size"]) == ("session.name", 25)
    assert marks(store["overwritten"]) == ["log_in"]
    assert crash["source"]["kind"] == "constant"
    assert "freed" not in crash


@pytest.mark.parametrize("way", ["loop", "sprintf", "read"])
def test_other_ways_to_overflow(plain, way):
    crash = crash_of(plain, f"overflow_{way}")
    assert store_at(crash, way)["written"]["variable"] == "session.name"
    assert crash["source"]["kind"] == ("kernel" if way == "read" else "constant")


def test_a_value_is_followed_through_copies(subject):
    crash = crash_of(subject, "overflow_and_copies")
    assert route(crash)[-5:] == ["assignment", "long_copy", "short_copy", "strcpy", "fill"]
    assert store_at(crash, "long_copy")["variable"] == "copies[1].user"


@pytest.mark.parametrize("case", ["use_after_free", "use_after_reuse", "use_after_unmapping"])
def test_a_use_after_free_names_the_free(subject, case):
    freed = crash_of(subject, case)["freed"]
    assert (marks(freed), freed["stack"][0]["module"], freed["use"]) == (["free"], "libc.so.6", "read")
    assert freed["size"] == (1 << 20 if case == "use_after_unmapping" else 32)


def test_a_new_pointer_to_a_block_that_was_once_freed_is_sound(subject):
    crash = crash_of(subject, "fresh_pointer")
    assert route(crash)[-1] == "reuse"
    assert "freed" not in crash


def test_the_allocators_aborts(subject):
    crash = crash_of(subject, "double_free")
    assert (crash["signal"], crash["kind"], marks(crash)) == ("SIGABRT", "heap_check", ["again"])
    assert (marks(crash["freed"]), marks(crash["freed"]["allocated"])) == (["free"], ["malloc"])
    crash = crash_of(subject, "heap_header")
    assert (crash["followed"], route(crash)) == ("block_header", ["header"])


def test_a_smashed_return_address(subject):
    crash = crash_of(subject, "return_address")
    assert (crash["kind"], crash["function"], crash["address"]) == (
        "bad_return",
        "smash",
        "0x4141414141414141",
    )
    assert route(crash) == ["smash", "fill"]
    store = crash["origin"][0]
    assert (store["variable"], store["written"]["variable"]) == ("the return address of smash", "buffer")


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_a_smashed_guard(compiler):
    crash = crash_of(
        build(C, "-O2", "-fstack-protector-all", "-U_FORTIFY_SOURCE", compiler=compiler), "return_address"
    )
    assert (crash["signal"], crash["kind"], route(crash)) == ("SIGABRT", "stack_smashed", ["smash", "fill"])


@pytest.mark.parametrize(
    ("case", "function", "mark"),
    [
        ("failed_call", "getenv", "getenv"),
        ("failed_fopen", "fopen", "fopen"),
        ("failed_lookup", "find", "lookup"),
    ],
)
def test_a_null_from_a_failed_call(subject, case, function, mark):
    crash = crash_of(subject, case)
    assert (crash["value"], crash["returned"]["by"], marks(crash["returned"])) == ("0x0", function, [mark])


@pytest.mark.parametrize(
    ("case", "kind", "followed", "mark"),
    [
        ("wild_index", "bad_read", "index", "slot"),
        ("wild_call", "bad_jump", "target", "greeting"),
        ("division", "division", "divisor", "count"),
        ("assertion", "aborted", "tested", "count"),
    ],
)
def test_other_bad_values(subject, case, kind, followed, mark):
    crash = crash_of(subject, case)
    assert (crash["kind"], crash["followed"], route(crash)[0]) == (kind, followed, mark)


@pytest.fixture
def optimised():
    return build(C, "-O2", *UNGUARDED, compiler="gcc")


def test_a_tail_call_of_free_has_its_line(optimised):
    assert marks(crash_of(optimised, "tail_call")["freed"]) == ["tail"]


def test_an_allocator_that_ends_in_a_tail_call(optimised):
    assert marks(crash_of(optimised, "zeroed_block")["freed"]["allocated"]) == ["calloc"]
    assert "allocated by calloc" in weft("explain").stdout


def test_a_block_that_realloc_has_moved(optimised):
    crash = crash_of(optimised, "moved_by_realloc")
    assert (marks(crash["freed"]), crash["source"]["kind"]) == (["realloc"], "freed")


def test_a_write_after_free_that_the_allocator_trips_on(optimised):
    freed = crash_of(optimised, "write_after_free")["freed"]
    assert (marks(freed), marks(freed["used"])) == (["free"], ["poison"])


def test_a_null_with_an_offset(optimised):
    crash = crash_of(optimised, "failed_search")
    assert (crash["value"], crash["returned"]["by"], crash["returned"]["value"]) == ("0x1", "strchr", "0x0")
    assert "comes from 0, which was returned by strchr" in weft("explain").stdout


def test_a_pointer_that_runs_off_its_block(optimised):
    source = crash_of(optimised, "run_off")["source"]
    assert (source["kind"], source["size"], marks(source)) == ("allocated", 100, ["block"])


def test_a_wild_length(optimised):
    crash = crash_of(optimised, "wild_length")
    assert (crash["followed"], crash["value"], route(crash)[0]) == ("length", "0xffffffff", "length")


def test_a_string_is_followed_past_its_terminator(optimised):
    crash = crash_of(optimised, "terminated")
    assert (route(crash), crash["source"]["kind"]) == (["terminator", "text"], "read_only")


@pytest.mark.parametrize(
    ("case", "followed", "function", "mark"),
    [
        ("call_astray", "target", "call_astray", "spoil"),
        ("return_astray", "return_address", "return_astray", "poke"),
    ],
)
def test_a_jump_to_the_wrong_code(optimised, case, followed, function, mark):
    crash = crash_of(optimised, case)
    assert (crash["signal"], crash["followed"]) == ("SIGILL", followed)
    assert (crash["detour"]["function"], route(crash)[0]) == (function, mark)


def test_a_smashed_frame_pointer(plain):
    crash = crash_of(plain, "frame_pointer")
    assert (crash["kind"], crash["followed"], route(crash)[0]) == ("bad_return", "stack_pointer", "poke")


def test_an_overflow_that_the_library_stops():
    crash = crash_of(build(C, "-O2", "-D_FORTIFY_SOURCE=2", compiler="gcc"), "return_address")
    assert (crash["kind"], marks(crash)) == ("buffer_check", ["smash"])


def test_a_stack_overflow(plain):
    crash = crash_of(plain, "recursion")
    assert (crash["kind"], crash["function"], crash["origin"]) == ("stack_overflow", "descend", [])
    assert crash["stack_cut"]


def test_another_threads_store(plain):
    crash = crash_of(plain, "other_thread")
    assert store_at(crash, "clear")["tid"] != crash["tid"]


def test_racing_stores_are_not_put_in_order(plain):
    # If the tracer happens to stop both threads between their stores, the order is known.
    for _ in range(10):
        crash = crash_of(plain, "race")
        if crash["source"]["kind"] != "constant":
            break
    assert (crash["source"]["kind"], route(crash)) == ("unordered", ["use"])
    assert sorted(marks(rival)[0] for rival in crash["source"]["rivals"]) == ["racer", "rival"]
    assert "is not known" in weft("explain").stdout


def test_the_end_of_the_history():
    subject = build(C, "-O2", *UNGUARDED, compiler="gcc")
    assert route(crash_of(subject, "long_ago")) == ["early"]
    crash = crash_of(subject, "long_ago", options=("--memory", "--last", "100K"))
    assert (crash["origin"], crash["source"]["kind"], crash["source"]["variable"]) == (
        [],
        "no_store",
        "shared",
    )
    assert "main" in [frame["symbol"] for frame in crash["stack"]]
    assert "The history ends here" in weft("explain").stdout


def test_a_local_variable_of_a_call_that_began_before_the_history(plain):
    itrace("--memory", "--last", "10K", "--", plain, "long_ago", status=None)
    store = origin("round", "--before", 5000)["origin"][0]
    assert (store["variable"], marks(store)) == ("round", ["round"])


def test_a_handler_that_raises_the_signal_again(plain):
    crash = crash_of(plain, "handled")
    assert (marks(crash), route(crash)[-2:]) == (["use"], ["strcpy", "fill"])


def test_without_memory_there_is_still_a_stack(plain):
    crash = crash_of(plain, "overflow_strcpy", options=("overflow_strcpy",))
    assert ([frame["symbol"] for frame in crash["stack"]], crash["origin"]) == (
        ["id_of", "overflow", "overflow_strcpy"],
        [],
    )
    assert "--memory" in weft("explain").stdout
    assert "--memory" in weft("origin", "session", status=1).stderr


@pytest.fixture(params=BUILDS, ids="".join)
def heap(request):
    compiler, level = request.param
    return build(HEAP, level, "-rdynamic", *UNGUARDED, compiler=compiler)


@pytest.fixture
def plain_heap():
    return build(HEAP, "-O0", "-rdynamic", *UNGUARDED, compiler="gcc")


def story_of(freed):
    return [marks(freed["allocated"])[0], marks(freed)[0], freed["use"], marks(freed["used"])[0]]


@pytest.mark.parametrize(
    ("case", "story"),
    [
        ("unmapped", ["mmap", "munmap", "read", "use"]),
        ("unloaded", ["dlopen", "dlclose", "call", "use"]),
        ("stale_after_remap", ["malloc", "realloc", "read", "use"]),
        ("large_double_free", ["malloc", "free", "free", "use"]),
    ],
)
def test_a_use_of_unmapped_memory_names_the_call(heap, case, story):
    crash = crash_of(heap, case)
    assert story_of(crash["freed"]) == story
    assert crash["followed"] != "index"


def test_a_double_free_through_a_tail_call(heap):
    assert story_of(crash_of(heap, "double_free_by_jump")["freed"]) == ["malloc", "free", "free", "member"]


def test_another_thread_unmaps_the_memory(plain_heap):
    crash = crash_of(plain_heap, "unmapped_meanwhile")
    freed = crash["freed"]
    assert (story_of(freed), freed["size"]) == (["mmap", "munmap", "read", "use"], 8192)
    assert freed["tid"] != crash["tid"]


def test_a_pointer_that_runs_into_a_hole_is_not_stale(heap):
    crash = crash_of(heap, "run_into_hole")
    assert marks(crash["returned"]) == ["mmap"]
    assert "freed" not in crash and "protected" not in crash


def test_a_write_to_a_protected_page(plain_heap):
    assert crash_of(plain_heap, "protected_page")["protected"]
    assert "which is mapped but not writable" in weft("explain").stdout


def test_a_value_is_followed_through_mremap(heap):
    assert route(crash_of(heap, "value_through_remap")) == ["early"]


def test_a_string_that_is_copied_to_a_freed_block(plain_heap):
    assert story_of(crash_of(plain_heap, "copy_after_free")["freed"]) == ["malloc", "free", "write", "use"]


def test_pointers_that_the_allocator_did_not_return(plain_heap):
    crash_of(plain_heap, "inner_free")
    assert "not the start of that block, but 16 bytes further on" in weft("explain").stdout
    crash = crash_of(plain_heap, "half_a_pointer")
    assert crash["returned"]["value"] == crash["source"]["address"] != crash["value"]


def member(kind, address, offset, name):
    return f"(({kind}*){int(address, 16) - offset:#x})->{name}"


def test_members_of_objects_on_the_heap_have_names(heap):
    store = crash_of(heap, "overflow_of_member")["origin"][0]
    assert store["variable"] == member("entry", store["address"], 16, "count")
    assert store["written"]["variable"] == member("entry", store["address"], 16, "name")
    assert "overrun" not in store

    store = crash_of(heap, "overflow_into_next_block")["origin"][0]
    assert store["variable"] == member("entry", store["address"], 16, "count")
    assert "variable" not in store["written"]
    overrun = store["overrun"]
    assert (overrun["address"], overrun["size"], marks(overrun)) == (
        store["written"]["address"],
        8,
        ["small"],
    )

    store = crash_of(heap, "off_by_one")["origin"][0]
    assert store["variable"] == member("table", store["address"], 32, "done")


def test_a_null_is_told_from_an_index_of_0(heap):
    assert marks(crash_of(heap, "null_with_index")["returned"])[0] == "getenv"


def test_what_an_earlier_call_left_in_a_frame_was_not_destroyed(plain_heap):
    store = crash_of(plain_heap, "reused_frame")["origin"][0]
    assert (store["variable"], store["written"]["variable"]) == ("local.count", "local.name")
    assert "overwritten" not in store


def test_an_abort_that_outlasts_the_history(plain_heap):
    crash = crash_of(plain_heap, "long_abort", options=("--memory", "--last", "10K"))
    assert (crash["kind"], crash["source"]["kind"]) == ("aborted", "history_begins")
    assert "a larger --last" in weft("explain").stdout


def test_templates_that_are_not_optimised():
    subject = build(CPP, "-O0", compiler="gcc")
    *others, store = crash_of(subject, "reset")["origin"]
    assert store["variable"] == member("Holder", store["address"], 8, "shape")
    # The value has also passed through the library's own local variables.
    assert [other["variable"] for other in others] == ["shape"]
    crash_of(subject, "owned")
    assert re.search(r"freed by .* Shape::~Shape \S+ from Holder::clear", weft("explain").stdout)
    crash = crash_of(subject, "bounds")
    assert (crash["value"], route(crash)) == ("0x63", ["index"])


@pytest.mark.parametrize(("compiler", "level"), [("gcc", "-O0"), ("clang", "-O2")])
def test_cpp(compiler, level):
    subject = build(CPP, level, compiler=compiler)
    assert marks(crash_of(subject, "deleted")["freed"]) == ["delete"]
    freed = crash_of(subject, "invalidated")["freed"]
    assert (marks(freed), marks(freed["used"])) == (["grow"], ["stale"])
    assert route(crash_of(subject, "missing"))[-2:] == ["grow", "missing"]


def test_rust():
    require_tool("rustc")
    run("rustc", "-g", "-O", RUST, "-o", "subject")
    crash = crash_of("./subject")
    assert (crash["signal"], marks(crash), route(crash)[0]) == ("SIGSEGV", ["use"], "copy")


def test_the_origin_of_variables(plain):
    itrace("--memory", "--", plain, "sound")
    assert "crash" not in json.loads(weft("explain", "--json").stdout)
    kept = origin("copies[1].user")
    assert route(kept) == ["keep", "log_in"]
    assert [store["variable"] for store in kept["origin"]] == ["copies[1].user", "local.user"]
    assert origin(kept["address"]) == kept
    assert route(origin("local.user")) == ["log_in"]
    assert (origin("shared->greet")["value"], route(origin(" shared -> greet "))) == ("0x18", ["greeting"])
    assert route(origin("input")) == ["fill"]
    earlier = origin("copies[1].user", "--before", kept["origin"][0]["index"])
    assert (earlier["origin"], earlier["source"]["kind"]) == ([], "no_store")

    line = instructions("--range", f"{kept['origin'][0]['index']}:", "-n", "1")[0]
    assert [(access["variable"], access["value"]) for access in line["memory"]] == [
        ("copies[1].user", kept["value"])
    ]
    assert (
        "(local.user)"
        in weft("report", "--instructions", "--range", f"{kept['origin'][1]['index'] - 5000}:").stdout
    )

    for text, message in (
        ("sesion", "session"),
        ("alice.age", "no member 'age'"),
        ("1 + 2", "neither"),
        ("copies[", "neither"),
    ):
        assert message in weft("origin", text, status=1).stderr


@pytest.mark.unsanitized
def test_the_libraries_give_what_the_commands_do(plain):
    crash = crash_of(plain, "overflow_strcpy")
    expected = origin("session.user")
    assert route(expected) == ["strcpy", "fill"]
    assert (
        json.loads(run(program("print_analyses"), "origin", "weft.trace", "session.user").stdout) == expected
    )
    script = """
        import json
        reader = weft.open("weft.trace")
        found = reader.origin("session.user")
        with raises(weft.Error, "no member"):
            reader.origin("session.age")
        print(json.dumps([reader.explain()["crash"], found, reader.origin(int(found["address"], 16))]))
    """
    assert json.loads(python(script).stdout) == [crash, expected, expected]


def snapshot_of_crash(subject, *options):
    weft(
        "record",
        "--overwrite",
        "--snapshot-on",
        "crash",
        *options,
        "--",
        subject,
        "failed_call",
        status=128 + signal.SIGSEGV,
    )
    (snapshot,) = Path().glob("weft.trace.snapshot-*")
    assert "crashed with SIGSEGV" in weft("explain", snapshot).stdout.splitlines()[0]
    return json.loads(weft("explain", "--json", snapshot).stdout)["crash"]


def test_a_fault_in_a_stripped_library_is_not_put_in_its_caller():
    Path("part.c").write_text(
        "static int inner(int* at) { return *at; }\nint outer(int* at) { return inner(at) + 1; }\n"
    )
    Path("main.c").write_text("int outer(int*);\nint main(void) { return outer(0); }\n")
    run("gcc", "-shared", "-fPIC", "-s", "part.c", "-o", "libpart.so")
    run("gcc", "-g", "main.c", Path("libpart.so").resolve(), "-o", "main")
    itrace("--", "./main", status=None)
    assert re.fullmatch(r"  in libpart\.so\S*, called in outer.*", weft("explain").stdout.splitlines()[1])


def test_a_snapshot_opens_with_the_crash(plain):
    crash = snapshot_of_crash(plain)
    assert (crash["signal"], crash["stack"], crash["origin"]) == ("SIGSEGV", [], [])


def test_a_snapshot_under_explain_has_the_crashs_line(plain):
    require("bpf")
    crash = snapshot_of_crash(plain, "--explain")
    assert (crash["address"], crash["tid"], marks(crash)) == ("0x0", crash["pid"], ["use"])


def test_the_tutorials_program():
    crash = crash_of(program("accounts"))
    (store,) = crash["origin"]
    assert (crash["function"], store["function"]) == ("monthly_income", "set_name")
    assert (store["variable"], store["written"]["variable"]) == ("accounts[1].plan", "accounts[1].name")
