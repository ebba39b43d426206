"""The frames of Java and Node, read from programs that have no flag for it, against their own stack traces."""

import itertools
import json
import os
import sys
import time
from pathlib import Path

import pytest
from current_tools import tool_command
from explain_support import explain, explain_recorder, names
from harness import SOURCE, events, require_tool, run, weft
from omitted_switches import needs_every_switch
from server_support import (
    Client,
    explaining,
    has_read_all,
    http_request,
    part_with,
    server_printing_port,
    slowest,
    time_in,
)
from tracepoint_support import started, wait_until

PROGRAMS = SOURCE / "tests/programs/runtimes"


@pytest.fixture(scope="module")
def java(tmp_path_factory):
    """The command for the shop, with some options of the JVM."""
    require_tool("javac")
    classes = tmp_path_factory.mktemp("classes")
    run("javac", "-J-XX:TieredStopAtLevel=1", "-d", classes, *PROGRAMS.glob("*.java"))
    return lambda *options: ["java", "-XX:-UsePerfData", "-Xmx256m", *options, "-cp", classes, "Shop"]


def node(*options, version="debian"):
    return [tool_command("node", version), "--expose-gc", *options, PROGRAMS / "shop.js"]


def request_traces(server, client, paths):
    """For each path, the runtime's own stack trace at its delay."""
    traces = {}
    for path in paths:
        client.get(path)
        frames = [text.rsplit(" ", 2) for text in server.stdout.readline().strip().split("\t")]
        traces[path] = [(name, file, int(line)) for name, file, line in frames]
    return traces


def frames_of(holder, module):
    frames = [frame for frame in holder["stack"] if frame["module"] == module]
    return [(frame["symbol"], frame.get("file"), frame.get("line")) for frame in frames]


def stacks_of(event, module):
    stacks = (each["context"]["callstack_user"] for each in events("-e", event))
    return [[frame["symbol"] for frame in stack if frame["module"] == module] for stack in stacks]


def sampled_calls(module):
    """Pairs of a function and its caller."""
    return {pair for stack in stacks_of("cpu:sample", module) for pair in itertools.pairwise(stack)}


def has_named(function):
    """Whether the recorder has met it yet."""
    frames = Path("weft.trace/weft/frames")
    return frames.exists() and f"\t{function}\t" in frames.read_text()


def check_java_part(path, cause, function, traces):
    part = part_with(slowest(f"GET {path}"), cause)
    assert part["function"] == function
    frames = frames_of(part, "[java]")
    # The stack trace was taken before the call to the JDK. Later JDKs hide one more frame of a thread's start.
    frames = frames[[name for name, _, _ in frames].index(function) :]
    assert [frame for frame in frames if frame[0] != "java.lang.Thread.runWith"] == traces[path]
    assert "JavaCalls::call_helper" in " ".join(filter(None, names(part)))
    return part


def check_node_part(path, cause, function, traces):
    part = part_with(slowest(f"GET {path}"), cause)
    assert part["function"] == function
    frames = frames_of(part, "[node]")
    assert [frame[1:] for frame in frames] == [frame[1:] for frame in traces[path]]
    for (name, _, _), (expected, _, _) in zip(frames, traces[path], strict=True):
        assert name == expected or (expected == "null" and name.startswith("anonymous@shop.js:"))
    assert "uv_run" in names(part)
    return part


# With -Xbatch a method is compiled before the call that made it hot goes on.
@pytest.mark.parametrize("options", [["-XX:+UseG1GC"], ["-Xbatch", "-XX:+UseG1GC", "-XX:-TieredCompilation"]])
@needs_every_switch
def test_java_methods_have_names_and_lines(java, options):
    with server_printing_port(*java(*options)) as server, Client(server.port) as client:
        client.get("/warm" if "-Xbatch" in options else "/")
        with explaining(server.pid) as recorder:
            traces = request_traces(server, client, ["/sleep", "/monitor", "/lock", "/hog"])
    assert "no names" not in recorder.errors
    check_java_part("/sleep", "sleep", "Shop.confirmPayment", traces)
    check_java_part("/hog", "cpu", "Shop.countTags", traces)
    for path, function in (("/monitor", "Shop.lookUpPrice"), ("/lock", "Shop.reserveStock")):
        lock = check_java_part(path, "lock", function, traces)
        assert lock["waker"]["comm"] == "refresher"
        assert part_with(lock["waker"], "sleep")["function"] == "Shop.refresh"
    assert "in Shop.confirmPayment (Shop.java:" in weft("explain").stdout


@needs_every_switch
def test_each_of_the_jdk_s_primitives_has_its_cause(java):
    with server_printing_port(*java()) as server, Client(server.port) as client, explaining(server.pid):
        client.get("/waits")
        client.get("/pool")
    for cause in ("future", "join", "semaphore", "barrier", "condition", "child"):
        assert part_with(slowest("GET /waits"), cause)["function"] == f"Waits.{cause}"
    text = weft("explain", "--filter", 'request == "GET /pool"', "--stacks").stdout
    assert "on a condition as an idle thread of a pool" in text, text


@pytest.mark.parametrize("version", ["debian", "current"])
@needs_every_switch
def test_javascript_functions_have_names_and_lines(version):
    command = node(version=version)
    with server_printing_port(*command) as server, Client(server.port) as client, explaining(server.pid):
        traces = request_traces(server, client, ["/sleep", "/lock", "/hog"])
    assert check_node_part("/sleep", "condition", "confirmPayment", traces)["interrupt"] == "timer"
    check_node_part("/hog", "cpu", "countTags", traces)
    lock = check_node_part("/lock", "condition", "lookUpPrice", traces)
    assert lock["waker"]["function"] == "refreshCatalogue"


@needs_every_switch
def test_waits_and_work_inside_node():
    run("gcc", "-g", "-shared", "-fPIC", PROGRAMS / "addon.c", "-o", "addon.node")
    with server_printing_port(*node()) as server, Client(server.port) as client, explaining(server.pid):
        for path in ("/addon", "/child", "/password", "/timer"):
            client.get(path)
    assert part_with(slowest("GET /addon"), "sleep")["function"] == "loadAddon"
    parts = [part for part in slowest("GET /child")["parts"] if part["state"] == "blocked"]
    waits = {
        (part["cause"], part["function"]) for part in parts if part.get("syscall", "").startswith("epoll")
    }
    assert waits == {("child", "convertImage")}
    hottest = part_with(slowest("GET /password"), "cpu")["functions"][0]
    assert (hottest["function"], hottest["callee"]) == ("checkPassword", "pbkdf2Sync")
    assert "s in an idle event loop" in weft("explain", "--filter", 'request == "GET /timer"').stdout


@needs_every_switch
def test_optimised_javascript_keeps_its_inlined_functions():
    command = node("--no-concurrent-recompilation")
    with server_printing_port(*command) as server, Client(server.port) as client:
        client.get("/warm")
        with explaining(server.pid):
            traces = request_traces(server, client, ["/sleep"])
    check_node_part("/sleep", "condition", "confirmPayment", traces)


@pytest.mark.parametrize(
    ("version", "how"),
    [
        *itertools.product(["debian", "current"], ["sparkplug", "turbofan deoptimised"]),
        *itertools.product(["current"], ["maglev", "maglev deoptimised", "turbofan"]),
    ],
)
@needs_every_switch
def test_the_code_of_each_of_v8_s_compilers_has_its_functions_and_lines(version, how):
    command = [tool_command("node", version), "--allow-natives-syntax", PROGRAMS / "tiers.js", *how.split()]
    with started(*explain_recorder("bpf"), "record", "--explain", "--", *command) as recorder:
        wait_until(lambda: has_named("awaitInput"))
        output, _ = recorder.communicate("")
    wait = max(explain()["spans"][0]["parts"], key=lambda part: part.get("function") == "pause")
    assert [[name, line] for name, _, line in frames_of(wait, "[node]")[2:5]] == json.loads(output)


def test_a_closure_that_has_moved_never_gets_another_name():
    command = node("--max-semi-space-size=1")
    with server_printing_port(*command) as server, Client(server.port) as client, explaining(server.pid):
        client.get("/churn")
    calls = sampled_calls("[node]")
    assert {("even", "callEven"), ("odd", "callOdd")} <= calls
    assert not {("even", "callOdd"), ("odd", "callEven")} & calls


def test_a_method_that_takes_another_ones_place_has_its_own_name(java):
    with server_printing_port(*java("-XX:+UseSerialGC")) as server, Client(server.port) as client:
        with explaining(server.pid):
            wait_until(lambda: client.get("/even") and has_named("Shop$Even.run"))
            wait_until(lambda: client.get("/odd") and has_named("Shop$Odd.run"))
    calls = sampled_calls("[java]")
    assert {("Shop$Even.run", "Shop.callEven"), ("Shop$Odd.run", "Shop.callOdd")} <= calls
    assert not {("Shop$Even.run", "Shop.callOdd"), ("Shop$Odd.run", "Shop.callEven")} & calls


@pytest.mark.parametrize("collector", ["G1", "Serial"])
@needs_every_switch
def test_a_java_collection_is_gc_for_every_thread_that_it_stops(java, collector):
    with server_printing_port(*java(f"-XX:+Use{collector}GC")) as server, Client(server.port) as client:
        client.get("/fill")
        with explaining(server.pid):
            for path in ("/gc", "/bystander", "/sleep"):
                client.get(path)
    assert part_with(slowest("GET /gc"), "gc")["function"] == "Shop.tidyUp"
    stopped = part_with(slowest("GET /bystander"), "gc")
    assert (stopped["state"], stopped["waker"]["comm"]) == ("blocked", "VM Thread")
    assert time_in(slowest("GET /sleep"), "gc") == 0


@needs_every_switch
def test_a_wait_for_zgc_is_not_one_for_a_lock_s_holder(java):
    with server_printing_port(*java("-XX:+UseZGC")) as server, Client(server.port) as client:
        client.get("/fill")
        with explaining(server.pid):
            client.get("/gc")
    wait = part_with(slowest("GET /gc"), "gc")
    assert wait["function"] == "Shop.tidyUp" and "variable" not in wait
    assert "among_others" not in wait.get("waker", {})


def test_a_javascript_collection_is_gc():
    with server_printing_port(*node()) as server, Client(server.port) as client:
        client.get("/fill")
        with explaining(server.pid):
            client.get("/gc")
    span = slowest("GET /gc")
    assert part_with(span, "gc")["function"] == "tidyUp"
    assert time_in(span, "gc") > time_in(span, "cpu")


@pytest.mark.parametrize("thread", ["same", "other"])
def test_a_suspended_request_is_not_queued_behind_those_that_its_carrier_serves(thread):
    with server_printing_port(sys.executable, PROGRAMS / "suspending_server.py", thread) as server:
        with explaining(server.pid), Client(server.port) as suspended:
            suspended.send(http_request("/wait"))
            wait_until(lambda: has_read_all(suspended))
            for path in ("/", "/", "/", "/resume"):
                time.sleep(0.05)
                with Client(server.port) as other:
                    other.get(path)
            suspended.receive(b"\r\n\r\nok")
    span = slowest("GET /wait")
    assert sum(part["ns"] for part in span["parts"] if part.get("parked")) >= 100_000_000


@needs_every_switch
def test_a_suspended_request_is_not_queued_while_its_carrier_is_idle(java):
    with server_printing_port(*java()[:-1], "Carrier") as server, explaining(server.pid):
        with Client(server.port) as first, Client(server.port) as second:
            for client, path in ((first, "/first"), (second, "/second")):
                client.send(http_request(path))
                wait_until(lambda client=client: has_read_all(client))
            first.receive(b"\r\n\r\nok")
    parts = slowest("GET /first")["parts"]
    assert sum(part["ns"] for part in parts if part.get("parked")) >= 200_000_000


def test_a_go_collection_is_gc():
    require_tool("go")
    run("go", "build", "-o", "garbage", PROGRAMS / "garbage.go")
    run(*explain_recorder("bpf"), "record", "--explain", "--", "./garbage", env={"GOMAXPROCS": "1"})
    part = part_with(explain()["spans"][0], "gc")
    assert any(name.startswith(("runtime.gc", "runtime.bgsweep", "runtime.sweep")) for name in names(part))


@pytest.mark.parametrize("language, source", [("java", "bpf"), ("node", "bpf"), ("node", "fallback")])
@needs_every_switch
def test_a_program_that_a_script_launches_is_named_up_to_its_last_wait(java, language, source):
    program = [*(java() if language == "java" else node()), "once"]
    script = ["sh", "-c", 'env | grep "^JAVA\\|^JDK\\|^NODE"; "$@"', "sh", *program]
    function = "Shop.awaitInput" if language == "java" else "awaitInput"
    environment = {"PATH": os.environ["PATH"], "NODE_OPTIONS": "--no-warnings"}
    with started(
        *explain_recorder(source), "record", "--explain", "--", *script, env=environment
    ) as recorder:
        wait_until(lambda: has_named("java.io.FileInputStream.readBytes" if language == "java" else function))
        wait_until(lambda: has_named(function))
        time.sleep(0.3)
        output, errors = recorder.communicate("")
    assert (output, recorder.returncode) == ("NODE_OPTIONS=--no-warnings\n", 0)
    assert errors.startswith("weft: ") and os.listdir() == ["weft.trace"]
    assert any(function in stack for stack in stacks_of("stack:switch", f"[{language}]"))


@pytest.mark.parametrize(
    ("url", "file"),
    [
        ("data:text/javascript,hunter2", "data:"),
        ("https://shop.test/a.js?key=hunter2", "https://shop.test/a.js"),
    ],
)
def test_a_script_s_url_keeps_no_text_or_query(url, file):
    require_tool("node")
    code = "(function awaitInput() { fs.readSync(0, Buffer.alloc(1)); })()"
    Path("main.js").write_text(f"fs = require('fs'); require('vm').runInThisContext('{code}', '{url}')")
    with started(*explain_recorder("bpf"), "record", "--explain", "--", "node", "main.js") as recorder:
        wait_until(lambda: has_named("awaitInput"))
        recorder.communicate("")
    frames = Path("weft.trace/weft/frames").read_text()
    assert f"\t{file}\n" in frames and "hunter2" not in frames


@needs_every_switch
def test_a_native_program_that_is_named_node_has_its_own_place():
    Path("node.cpp").write_text(
        """#include <thread>
        void back_off() { std::this_thread::sleep_for(std::chrono::milliseconds(100)); }
        int main() { back_off(); }"""
    )
    run("g++", "node.cpp", "-o", "node")
    run(*explain_recorder("bpf"), "record", "--explain", "--", "./node")
    assert part_with(explain()["spans"][0], "sleep")["function"].startswith("back_off")


def test_an_unknown_version_gets_one_line_with_the_flags():
    run("gcc", "-rdynamic", "-o", "future", PROGRAMS / "future_node.c")
    with started(*explain_recorder("bpf"), "record", "--explain", "--", "./future") as recorder:
        warning = recorder.stderr.readline()
        rest = recorder.communicate("")[1]
    assert "does not know this version" in warning and "--perf-basic-prof" in warning
    assert "version" not in rest and not any(stacks_of("cpu:sample", "[node]"))


def test_a_frame_that_is_deoptimised_names_no_function_that_is_not_running():
    require_tool("node")
    run(
        *explain_recorder("bpf"),
        "record",
        "--explain",
        "--",
        "node",
        "--no-concurrent-recompilation",
        PROGRAMS / "deoptimised.js",
    )
    waits = [each["context"] for each in events("-e", "stack:switch")]
    found = [(names({"stack": wait["callstack_user"]}), wait) for wait in waits if "callstack_user" in wait]
    in_reload = [(stack, wait) for stack, wait in found if "reload" in stack]
    assert in_reload
    for stack, wait in in_reload:
        assert "audit" not in stack and "handle" in stack
        assert "call" in stack or wait["callstack_user_guessed"]
