"""Requests and probed calls in Go, which follow their goroutines. Frames are checked against the runtime's own."""

import contextlib
import os
import shutil
import signal
from pathlib import Path

import pytest
from explain_support import explain, explain_recorder, names
from go_support import GO_VERSIONS, build_go
from harness import SOURCE, events, in_guest, run, weft
from omitted_switches import needs_every_switch
from server_support import (
    Client,
    explaining,
    http_request,
    part_with,
    require_requests,
    server_printing_port,
    slowest,
    time_in,
)
from tracepoint_support import started, wait_until

DELAY_NS = 150_000_000


@pytest.fixture(scope="module")
def shops(tmp_path_factory):
    """Debian's has its symbols, and the current one is stripped."""
    folder = tmp_path_factory.mktemp("shops")
    source = SOURCE / "tests/programs/runtimes/shop.go"
    options = {"debian": [], "current": ["-ldflags=-s -w"]}
    return lambda version: (
        folder / version
        if (folder / version).exists()
        else build_go(version, source, *options[version], output=folder / version)
    )


def traceback_of(server):
    frames = [text.rsplit(" ", 2) for text in server.stdout.readline().strip().split("\t")]
    return [(name, file, int(line)) for name, file, line in frames]


def frames_from(holder, function):
    """Without the wrappers that Go's compiler makes for a `go` statement, which its tracebacks leave out."""
    frames = [(frame["symbol"], frame.get("file"), frame.get("line")) for frame in holder["stack"]]
    frames = frames[names(holder).index(function) :]
    return [frame for frame in frames if not frame[0].startswith("net/http.(*Server).Serve.")]


def check_wait(span, cause, function):
    part = part_with(span, cause)
    assert part["function"] == function and part["ns"] > DELAY_NS / 2, span
    return part


def check_waker(wait, cause, function):
    assert wait["waker"]["goroutine"] > 0
    assert part_with(wait["waker"], cause)["function"] == function, wait


def check_lock(span):
    wait = check_wait(span, "lock", "main.reserve")
    assert wait["waker"]["function"] == "main.restock" and wait["waker"]["goroutine"] != span["goroutine"]
    check_waker(wait, "sleep", "main.restock")


@pytest.mark.parametrize("version", GO_VERSIONS)
@needs_every_switch
def test_each_delay_of_a_running_server_has_its_cause_and_function(shops, version):
    with (
        server_printing_port(shops(version)) as server,
        Client(server.port) as client,
        Client(server.port) as hung,
        explaining(server.pid),
    ):
        hung.send(http_request("/hang"))
        tracebacks = {"/hang": traceback_of(server)}
        for path in ("/sleep", "/lock", "/hog", "/channel", "/group"):
            client.get(path)
            tracebacks[path] = traceback_of(server)
        client.get("/timeout")
        client.get("/deadline")
        client.get("/block")
    spans = {span["fields"]["request"][4:]: span for span in explain()["spans"]}
    for path, cause, function in (
        ("/sleep", "sleep", "main.nap"),
        ("/lock", "lock", "main.reserve"),
        ("/channel", "condition", "main.collect"),
        ("/group", "barrier", "main.compare"),
        ("/hang", "condition", "main.hang"),
    ):
        part = part_with(spans[path], cause)
        assert part["function"] == function and frames_from(part, function) == tracebacks[path]
    assert "waker" not in check_wait(spans["/sleep"], "sleep", "main.nap")
    check_lock(spans["/lock"])
    check_waker(part_with(spans["/channel"], "condition"), "cpu", "main.price")
    check_waker(check_wait(spans["/group"], "barrier", "main.compare"), "sleep", "main.quote")
    timeout = check_wait(spans["/timeout"], "condition", "main.expire")
    assert (timeout["channel"], timeout["interrupt"]) == ("select", "timer")
    assert check_wait(spans["/deadline"], "condition", "main.lapse")["interrupt"] == "timer"
    assert check_wait(spans["/block"], "sleep", "main.block")["syscall"] == "nanosleep"
    assert spans["/hang"]["unfinished"] and time_in(spans["/hang"], "condition") > 3 * DELAY_NS
    hog = part_with(spans["/hog"], "cpu")
    assert hog["function"] == "main.price" and frames_from(hog, "main.hog") == tracebacks["/hog"]
    text = weft("explain").stdout
    assert "released by goroutine " in text and ", in chan receive" in text


@needs_every_switch
def test_requests_that_wait_at_once_get_their_own_causes_and_upstream_calls(shops):
    with (
        server_printing_port(shops("debian")) as upstream,
        server_printing_port(shops("current"), upstream.port) as server,
        contextlib.ExitStack() as stack,
        explaining(server.pid, upstream.pid),
    ):
        clients = {
            path: stack.enter_context(Client(server.port)) for path in ("/lock", "/fetch", "/ask", "/group")
        }
        for path, client in clients.items():
            client.send(http_request(path))
        for client in clients.values():
            client.receive(b"\r\n\r\nok")
    spans = {span["fields"]["request"][4:]: span for span in explain()["spans"]}
    check_lock(spans["/lock"])
    assert time_in(spans["/lock"], "upstream") == time_in(spans["/group"], "upstream") == 0
    for name in ("fetch", "ask"):
        call = check_wait(spans[f"/{name}"], "upstream", f"main.{name}")
        assert call["peer"] == f"127.0.0.1:{upstream.port}" and call["upstream"]["request"] == "GET /sleep"
        check_wait(call["upstream"], "sleep", "main.nap")


def is_followed(program):
    mappings = Path("weft.trace/weft/mappings/stacks")
    return mappings.exists() and str(program) in mappings.read_text()


@needs_every_switch
def test_a_probed_call_in_a_stripped_program_that_is_launched(shops):
    options = ["--explain", "--no-requests", "--probe", "main.reserve", "--keep-slower-than", "50ms"]
    with started(*explain_recorder("bpf"), "record", *options, "--", shops("current")) as recorder:
        with Client(int(recorder.stdout.readline())) as client:
            client.get("/lock")
            client.send(http_request("/exit"))
            assert recorder.wait() == 0
    (span,) = explain()["spans"]
    assert span["name"] == "probe:main.reserve" and "suspendable" not in span
    check_lock(span)


@contextlib.contextmanager
def launched_and_unread(*command):
    """The recorder is stopped from before the server's exec until after the block, so it reads no file in time."""
    require_requests()
    wrapper = ["sh", "-c", 'echo held; read -r line <gate; exec "$@"', "sh"]
    os.mkfifo("gate")
    with started(*explain_recorder("bpf"), "record", "--explain", "--", *wrapper, *command) as recorder:
        recorder.stdout.readline()
        recorder.send_signal(signal.SIGSTOP)
        try:
            os.waitid(os.P_PID, recorder.pid, os.WSTOPPED)
            Path("gate").write_text("\n")
            with Client(int(recorder.stdout.readline())) as client:
                yield client
                recorder.send_signal(signal.SIGCONT)
                wait_until(lambda: is_followed("shops"))
                client.send(http_request("/exit"))
                assert recorder.wait() == 0
        finally:
            recorder.send_signal(signal.SIGCONT)


@needs_every_switch
def test_a_launched_server_is_followed_from_its_first_request(shops):
    with launched_and_unread(shops("debian")) as client:
        client.get("/lock")
    check_lock(slowest("GET /lock"))


def test_a_request_before_its_server_is_known_to_be_go_is_not_blamed_on_a_thread(shops):
    with launched_and_unread("sh", "-c", f"exec {shops('debian')}") as client:
        client.get("/sleep")
    assert time_in(slowest("GET /sleep"), "unknown") >= DELAY_NS


@needs_every_switch
def test_a_request_among_thousands_of_goroutines(shops):
    with server_printing_port(shops("current")) as server, Client(server.port) as client:
        client.get("/crowd")
        with explaining(server.pid):
            client.get("/sleep")
            client.get("/lock")
    check_wait(slowest("GET /sleep"), "sleep", "main.nap")
    assert check_wait(slowest("GET /lock"), "lock", "main.reserve")["waker"]["function"] == "main.restock"


@pytest.mark.parametrize("version", GO_VERSIONS)
@needs_every_switch
def test_a_stop_of_the_world_is_gc_only_if_it_is_for_a_collection(shops, version):
    settings = ["env", "GOMAXPROCS=4", "GOGC=off", "GODEBUG=asyncpreemptoff=1"]
    with (
        server_printing_port(*settings, shops(version)) as server,
        Client(server.port) as client,
        explaining(server.pid),
    ):
        client.get("/pause")
        client.get("/census")
    pause, census = slowest("GET /pause"), slowest("GET /census")
    assert time_in(pause, "gc") > DELAY_NS / 2 and "while the world was stopped" in weft("explain").stdout
    assert census["duration_ns"] > DELAY_NS and time_in(census, "gc") == 0


def count_breakpoints(pid):
    """The bytes of the program's code that differ from its file's."""
    span, _, offset, *_ = next(line for line in open(f"/proc/{pid}/maps") if " r-xp " in line).split()
    begin, end = (int(number, 16) for number in span.split("-"))
    with open(f"/proc/{pid}/mem", "rb", 0) as memory, open(f"/proc/{pid}/exe", "rb") as file:
        live, stored = (
            os.pread(memory.fileno(), end - begin, begin),
            os.pread(file.fileno(), end - begin, int(offset, 16)),
        )
    return live.count(0xCC) - stored.count(0xCC)


def test_a_busy_probe_is_taken_out_for_a_while_and_none_outlives_the_recorder(shops):
    with server_printing_port(shops("current")) as server, Client(server.port) as client:
        with started(*explain_recorder("bpf"), "record", "--explain", "-p", server.pid) as recorder:
            wait_until(lambda: is_followed(shops("current")))
            count = count_breakpoints(server.pid)
            assert count >= 6
            wait_until(lambda: client.get("/chatter") and count_breakpoints(server.pid) < count)
            wait_until(lambda: count_breakpoints(server.pid) == count)
            recorder.send_signal(signal.SIGKILL)
        wait_until(lambda: count_breakpoints(server.pid) == 0)
        client.get("/chatter")


def test_an_unknown_runtime_gives_unknown_and_a_message(shops):
    program = Path(shutil.copy(shops("current"), "future")).resolve()
    program.write_bytes(program.read_bytes().replace(b"atomicstatus", b"futurestatus"))
    with server_printing_port(program) as server, Client(server.port) as client:
        with explaining(server.pid) as recorder:
            assert count_breakpoints(server.pid) == 0
            client.get("/sleep")
    assert f"the goroutines of {program} cannot be followed" in recorder.errors
    assert time_in(slowest("GET /sleep"), "unknown") >= DELAY_NS
    assert not any(event["event"].startswith("go:") for event in events())


@needs_every_switch
def test_a_wait_in_the_kernel_is_not_blamed_on_the_idleness_of_its_waker_s_thread():
    Path("ledger.go").write_text("""package main
import ("fmt"; "os"; "strings"; "syscall"; "time")
//go:noinline
func acquire(file *os.File) { syscall.Flock(int(file.Fd()), syscall.LOCK_EX) }
func release(file *os.File) {
	var status syscall.Stat_t
	syscall.Fstat(int(file.Fd()), &status)
	// A lock is listed again for its waiter.
	for locks := []byte{}; strings.Count(string(locks), fmt.Sprintf(":%d ", status.Ino)) < 2; {
		time.Sleep(10 * time.Millisecond)
		locks, _ = os.ReadFile("/proc/locks")
	}
	time.Sleep(150 * time.Millisecond)
	syscall.Flock(int(file.Fd()), syscall.LOCK_UN)
}
func main() {
	held, _ := os.Create("ledger")
	wanted, _ := os.Open("ledger")
	syscall.Flock(int(held.Fd()), syscall.LOCK_EX)
	go release(held)
	acquire(wanted)
}""")
    subject = build_go("current", "ledger.go")
    run(*explain_recorder("bpf"), "record", "--explain", "--probe", "main.acquire", "--", subject)
    waker = part_with(explain()["spans"][0], "lock")["waker"]
    assert waker["function"] == "main.release"
    assert not any("runtime.schedule" in names(part) for part in waker.get("parts", [])[:1])


@pytest.mark.guest
def test_on_linux_6_1(shops):
    """That has no tracepoints on sockets."""
    in_guest(
        f"""busybox ip link set lo up
        {shops("current")} >port &
        until [ -s port ]; do sleep 0.1; done
        weft record --explain --sample 100 --probe main.reserve -p $! & recorder=$!
        until [ -e weft.trace ]; do sleep 0.1; done
        busybox wget -q -O - "http://127.0.0.1:$(head -1 port)/lock"
        kill -TERM $recorder && wait $recorder""",
        kernel="debian",
    )
    check_lock(explain()["spans"][0])


@pytest.mark.parametrize("options", [[], ["-trimpath"]])
@needs_every_switch
def test_vendored_code_and_the_library_s_closures_are_not_the_user_s(options):
    files = {
        "go.mod": "module shop\ngo 1.22\nrequire example.com/dep v1.0.0\n",
        "vendor/modules.txt": "# example.com/dep v1.0.0\n## explicit\nexample.com/dep\n",
        "vendor/example.com/dep/dep.go": 'package dep\nimport "time"\nfunc Retry() { time.Sleep(3e8) }\n',
        "main.go": """package main
            import ("example.com/dep"; "sync"; "time")
            var load = sync.OnceFunc(func() { time.Sleep(2e8) })
            //go:noinline
            func work() { dep.Retry(); go load(); time.Sleep(2e7); load() }
            func main() { time.Sleep(2e8); work(); time.Sleep(5e7) }
        """,
    }
    for name, text in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)
    subject = build_go("current", ".", *options)
    run(*explain_recorder("bpf"), "record", "--explain", "--probe", "main.work", "--", subject)
    (span,) = explain("--span", "probe:*")["spans"]
    assert [part_with(span, cause)["function"] for cause in ("sleep", "lock")] == ["main.work"] * 2
