"""Python's frames in the stacks of --explain, checked against Python's own tracebacks."""

import itertools
import json
import os
import re
from pathlib import Path

import pytest
from explain_support import FAVOURED, ORDINARY, explain, explain_recorder
from harness import SOURCE, events, in_guest, run, skip_outside_ci, weft
from omitted_switches import needs_every_switch
from server_support import Client, explaining, part_with, server_printing_port, slowest, time_in
from service_support import recording
from tracepoint_support import started, wait_until

PROGRAMS = SOURCE / "tests/programs/python_frames"
SCENES = PROGRAMS / "scenes.py"
VERSIONS = ["3.11", "3.12", "3.13", "3.14"]


def python_of(version):
    """Debian's 3.11 is stripped. The others are those of scripts/pythons."""
    if version == "3.11":
        return Path("/usr/bin/python3.11")
    if version == "libpython":
        Path("host.c").write_text(
            "int Py_BytesMain(int, char**); int main(int n, char** v) { return Py_BytesMain(n, v); }"
        )
        run("gcc", "host.c", "-o", "host", "-lpython3.11")
        return Path("host").resolve()
    path = Path(
        os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache"), "weft/python", version, "bin/python3"
    )
    if not path.exists():
        skip_outside_ci(f"Python {version} is not installed; scripts/pythons fetches it")
    return path


def python_frames(stack):
    """In the form in which the programs print their tracebacks."""
    return [
        [frame["symbol"], frame["file"], frame["line"]]
        for frame in stack
        if frame["module"] == "[python]" and "file" in frame
    ]


def stacks_of(event_name, *arguments):
    return [event["context"]["callstack_user"] for event in events("-e", event_name, *arguments)]


def naps(*arguments):
    """The stacks of the planted sleeps, in order. A thread may also have been preempted in one."""
    waits = [event["context"] for event in events("-e", "stack:switch", *arguments)]
    return [
        wait["callstack_user"]
        for wait in waits
        if [frame["symbol"] for frame in wait["callstack_user"] if frame["module"] == "[python]"][:1]
        == ["nap"]
        and any("nanosleep" in (frame["symbol"] or "") for frame in wait["callstack_kernel"])
    ]


def play(python, *scenes, options=(), flags=()):
    """Attaches to scenes.py, and returns the tracebacks that it printed."""
    explain_recorder("bpf")
    with started(python, *flags, SCENES, *scenes) as program:
        assert program.stdout.readline() == "ready\n"
        with recording("--explain", "-p", program.pid, *options) as recorder:
            printed, errors = program.communicate("\n")
            assert (program.returncode, errors) == (0, "")
            recorder.wait()
        Path(f"/tmp/perf-{program.pid}.map").unlink(missing_ok=True)
    return [json.loads(line.replace(r"\udcff", r"\ufffd")) for line in printed.splitlines()]


def launch(python, *scenes):
    """Returns the span of the whole command."""
    run(
        *FAVOURED,
        *explain_recorder("bpf"),
        "record",
        "--explain",
        "--",
        *ORDINARY,
        python,
        SCENES,
        *scenes,
        input="\n",
    )
    (span,) = explain()["spans"]
    return span


def check_naps(tracebacks, stacks):
    """The kernel may omit a switch now and then, and with it a wait."""
    # A sleep in which the thread was preempted is two waits.
    found = [frames for frames, _ in itertools.groupby(map(python_frames, stacks))]
    tracebacks = [frames for frames, _ in itertools.groupby(tracebacks)]
    rest = iter(tracebacks)
    for frames in found:
        assert frames in rest, frames
    assert len(found) >= 0.8 * len(tracebacks) > 0


@pytest.mark.parametrize("version", VERSIONS)
def test_the_layouts_are_those_of_the_headers(version):
    include = python_of(version).parents[1] / f"include/python{version}"
    run("gcc", "-w", f"-I{include}", f"-I{include}/internal", PROGRAMS / "layout.c", "-o", "layout")
    rows = re.findall(
        r"\{\.runtime_(?:thread_key|interpreter).*?\}",
        (SOURCE / "src/capture/python/interpreter.cpp").read_text(),
        re.S,
    )
    printed = {line for line in run("./layout").stdout.splitlines() if not line.endswith(" = 0")}
    assert printed == set(
        re.findall(r"\.\w+ = \d+", " ".join(rows[VERSIONS.index(version) :: len(VERSIONS)]))
    )


@pytest.mark.parametrize("version", [*VERSIONS, "libpython"])
@needs_every_switch
def test_a_server_is_explained_by_its_own_functions(version):
    requests = ["back_off", "reserve", "price", "browse", "tidy"]
    with (
        server_printing_port(python_of(version), PROGRAMS / "shop.py") as server,
        Client(server.port) as client,
    ):
        with explaining(server.pid):
            replies = {
                name: json.loads(client.get(f"/{name}", b"\nend").split(b"\r\n\r\n")[1][:-3])
                for name in requests
            }
    spans = {span["fields"]["request"][5:]: span for span in explain("--top", 20)["spans"]}

    sleep = part_with(spans["back_off"], "sleep")
    assert (sleep["function"], python_frames(sleep["stack"])) == ("back_off", replies["back_off"])
    assert {frame["module"] for frame in sleep["stack"]} == {"[python]", "libc.so.6"}

    lock = part_with(spans["reserve"], "lock")
    assert (lock["function"], python_frames(lock["stack"])) == ("reserve", replies["reserve"])
    assert lock["waker"]["function"] == part_with(lock["waker"], "sleep")["function"] == "restock"

    hog = part_with(spans["price"], "cpu")
    assert (hog["function"], hog["functions"][0]["callee"]) == ("price", "dumps")
    assert python_frames(hog["stack"])[-len(replies["price"]) :] == replies["price"]

    gil = part_with(spans["browse"], "gil")
    assert (gil["function"], gil["waker"]["tid"]) == ("browse", replies["browse"])
    assert part_with(gil["waker"], "cpu")["function"] == "reindex"

    assert part_with(spans["tidy"], "gc")["function"] == "tidy"
    if version != "3.11":
        return
    text = weft("explain", "--top", 20, "--stacks").stdout
    assert f"in back_off (shop.py:{replies['back_off'][0][2]}) from do_GET" in text
    assert re.search(r" gil .* in browse \(shop.py:\d+\)", text) and "held by" in text, text


@needs_every_switch
def test_waits_and_work_inside_the_standard_library():
    command = [python_of("3.11"), PROGRAMS / "shop.py"]
    with server_printing_port(*command) as server, Client(server.port) as client, explaining(server.pid):
        for name in ("convert", "gather", "delegate"):
            client.get(f"/{name}", b"\nend")
    waits = [
        part
        for part in slowest("GET /convert")["parts"]
        if part["state"] == "blocked" and part.get("syscall") in ("clock_nanosleep", "poll")
    ]
    assert {(part["cause"], part["function"]) for part in waits} == {("child", "convert")}
    text = weft("explain").stdout
    assert re.search(r"in gather \(shop.py:\d+\) from do_GET, in an idle event loop", text), text
    waker = part_with(slowest("GET /delegate"), "future")["waker"]
    assert "within" not in part_with(waker, "cpu")


@pytest.mark.parametrize("version", VERSIONS)
def test_frames_are_those_of_the_traceback(version):
    run("gcc", "-O2", "-shared", "-fPIC", PROGRAMS / "relay.c", "-o", "relay.so")
    tracebacks = play(python_of(version), "calls", "reuse", "forks", *["extension"] * 3)
    stacks = naps()
    check_naps(tracebacks, stacks)
    names = [frame["symbol"] for frame in stacks[-1]]
    assert names.index("<lambda>") < names.index("relay") < names.index("extension")
    assert not any(frame["module"].startswith("python") for frame in stacks[-1])


def test_a_program_with_the_interpreter_linked_in_keeps_its_own_frames():
    library = "/usr/lib/python3.11/config-3.11-x86_64-linux-gnu/libpython3.11.a"
    Path("host.c").write_text(
        "int Py_BytesMain(int, char**); int main(int n, char** v) { return Py_BytesMain(n, v); }"
    )
    linking = ["-no-pie", "-rdynamic", "-fno-lto", library, "-lm", "-lz", "-lexpat"]
    run("gcc", "host.c", PROGRAMS / "relay.c", "-o", "host", *linking)
    check_naps(play(Path("host").resolve(), *["host_s_function"] * 3), stacks := naps())
    names = [frame["symbol"] for frame in stacks[-1]]
    assert (
        names.index("<lambda>") < names.index("relay") < names.index("host_s_function") < names.index("main")
    )


@needs_every_switch
def test_a_stripped_extension_s_wait_is_not_taken_for_one_of_python_s_locks():
    run(
        "gcc",
        "-s",
        "-shared",
        "-fPIC",
        PROGRAMS / "waiting.c",
        "-I/usr/include/python3.11",
        "-o",
        "waiting.so",
    )
    span = launch(python_of("3.11"), "stripped_extension")
    assert part_with(span, "condition")["function"] == "stripped_extension"


def test_the_trampolines_for_perf_add_no_frames():
    check_naps(play(python_of("3.13"), "reuse", flags=["-X", "perf"]), stacks := naps())
    assert not any((frame["symbol"] or "").startswith("py::") for stack in stacks for frame in stack)


def test_early_waits_in_many_places_leave_room_for_a_later_one():
    sleeps = [
        part for part in launch(python_of("3.11"), "scattered")["parts"] if part.get("function") == "poll"
    ]
    assert sum(part["count"] for part in sleeps if part["cause"] == "sleep") > 100


def test_a_crowd_waits_for_the_gil():
    """It makes more waits than get stacks, and has more holders than get parts."""
    span = launch(python_of("3.11"), "crowd")
    assert time_in(span, "gil") > time_in(span, "futex") + time_in(span, "blocked")


@pytest.mark.parametrize("version", ["3.11", "3.14"])
def test_a_deep_stack_is_cut(version):
    traceback = play(python_of(version), *["deep"] * 3, options=["--stack-depth", 1024])[-1]
    frames = python_frames(naps()[-1])
    assert len(frames) > 200 and frames == traceback[: len(frames)]
    assert naps()[-1][-1]["symbol"] == "deep"
    assert "(cut short)" in weft("report", "-e", "stack:switch").stdout


@pytest.mark.parametrize("version", VERSIONS)
def test_threads_that_wait_at_the_attach(version):
    explain_recorder("bpf")
    with started(python_of(version), "-u", SCENES, "waiting") as program:
        program.stdin.write("\n")
        program.stdin.flush()
        assert program.stdout.readline() == "ready\n"
        tracebacks = [json.loads(program.stdout.readline()) for _ in range(2)]
        tasks = list(Path(f"/proc/{program.pid}/task").iterdir())
        wait_until(lambda: all((task / "syscall").read_text().startswith("230 ") for task in tasks))
        with recording("--explain", "-p", program.pid):
            pass
    assert sorted(map(python_frames, stacks_of("stack:waiting"))) == sorted(tracebacks)


@pytest.mark.parametrize("version", ["3.11", "3.14"])
@needs_every_switch
def test_a_launched_script_waits_on_each_kind_of_lock(version):
    span = launch(python_of(version), *["primitives"] * 2)
    causes = {}
    for part in span["parts"]:
        if part["state"] == "blocked" and part["cause"] != "gil":
            causes.setdefault(part.get("function"), part["cause"])
    for cause in ("lock", "condition", "semaphore", "barrier", "future", "join"):
        assert causes[f"on_{cause}"] == cause


def test_a_thread_that_runs_during_a_finaliser_is_not_the_collector():
    play(python_of("3.11"), "finaliser")
    spinning = [
        names
        for stack in stacks_of("cpu:sample")
        if "spin" in (names := [frame["symbol"] for frame in stack])
    ]
    assert spinning and not any("[gc]" in names for names in spinning)


@pytest.mark.parametrize(("version", "cause"), [("3.10", "older than 3.11"), ("3.14t", "free-threaded")])
def test_an_unknown_build_gets_native_frames_and_a_message(version, cause):
    explain_recorder("bpf")
    with started(python_of(version), SCENES) as program:
        program.stdout.readline()
        with recording("--explain", "-p", program.pid) as recorder:
            pass
    assert cause in recorder.errors and "native frames" in recorder.errors
    (stack,) = stacks_of("stack:waiting")
    assert "_PyEval_EvalFrameDefault" in [frame["symbol"] for frame in stack]
    assert not python_frames(stack)


def test_the_frames_reach_every_output():
    tracebacks = play(python_of("3.11"), "calls", "finaliser")
    for name in ("copy.trace", "copy.dat"):
        weft("convert", "weft.trace", "-o", name)
        assert naps(name) == naps()
    check_naps(tracebacks, naps())
    rows = json.loads(weft("profile", "--json").stdout)["functions"]
    (spin,) = (row for row in rows if row["symbol"] == "spin")
    assert (spin["module"], spin["file"]) == ("[python]", str(SCENES))
    for name in ("stacks.folded", "trace.pftrace"):
        weft("convert", "weft.trace", "-o", name)
        assert b"spin" in Path(name).read_bytes()
    assert "spin" in weft("profile", "--flame-graph", "-o", "-").stdout
    weft("view", "-o", "page.html")
    assert "spin" in Path("page.html").read_text()
    assert "stack:switch" in run("babeltrace2", "weft.trace").stdout


@pytest.mark.guest
def test_on_linux_6_1():
    """There a waiter's stack is saved as it leaves its CPU."""
    in_guest(
        f"""echo | weft record --explain --sample 20 -- {python_of("3.11")} {SCENES} reuse forks >printed""",
        kernel="debian",
    )
    check_naps([json.loads(line) for line in Path("printed").read_text().splitlines()[1:]], naps())


@pytest.mark.parametrize("version", ["3.11", "3.14"])
@needs_every_switch
def test_a_simple_queue_is_a_condition_in_every_version(version):
    script = "import queue\ndef take(): queue.SimpleQueue().get(timeout=0.3)\ntry: take()\nexcept queue.Empty: pass"
    run(*explain_recorder("bpf"), "record", "--explain", "--", python_of(version), "-c", script)
    (span,) = explain()["spans"]
    assert part_with(span, "condition")["function"] == "take"
