"""Tracepoints as the kernel's user events and as USDT probes, read by trace-cmd and perf in the guest."""

import re

import pytest
from harness import events, in_guest, run

pytestmark = pytest.mark.guest

SCRIPT = r"""
bin=$(dirname "$(command -v puppet)")
tracing=/sys/kernel/tracing
start() { coproc "$@"; puppet=$COPROC_PID; tell t 0; }
tell() { echo "$*" >&"${COPROC[1]}"; read -r _ <&"${COPROC[0]}"; }
stop() { eval "exec ${COPROC[1]}>&-"; wait "$puppet"; }
turn() { echo "$1" > "$tracing/events/user_events/$2/enable"; }
keep() { grep -v '^#' $tracing/trace > "$1" || true; : > $tracing/trace; }
holdings() { echo "$(ls /proc/$puppet/task | wc -l) $(ls /proc/$puppet/fd | awk '$1 > 800' | wc -l)"; }
# Holds a program's events registered, and so able to be turned on before it runs again.
hold() {
  mkfifo /dev/shm/gate
  LD_PRELOAD=$PWD/hold.so "$@" > /dev/null < /dev/shm/gate & holder=$!
  exec 7> /dev/shm/gate
  until [ "$(cut -d ' ' -f 1,2 /proc/$holder/syscall)" = "0 0x0" ]; do sleep 0.1; done
}
release() { exec 7>&-; wait $holder; rm /dev/shm/gate; }

start puppet
holdings > plain.holdings
trace-cmd list -e user_events > listed
tell t 1; turn 1 test_tick; tell t 2; tell f; turn 0 test_tick; tell t 3; keep toggled
stop

hold fields_cpp
trace-cmd record -o fields.dat -e user_events fields_cpp > /dev/null 2>&1
trace-cmd report -N -i fields.dat > fields.report
WEFT_USER_EVENTS=0 trace-cmd record -o off.dat -e user_events fields_cpp > /dev/null 2>&1
trace-cmd report -i off.dat > off.report
perf record -q --no-bpf-event --synth=no -B -N -o /dev/shm/perf.data -e user_events:test_texts fields_cpp
perf script -i /dev/shm/perf.data -F event,trace > perf.report 2> /dev/null
perf probe -q -x "$bin/fields_cpp" %sdt_test:integers
weft record -o three.trace -e user_events:test_integers -e sdt_test -u integers -- fields_cpp 2> /dev/null
perf probe -q -d 'sdt_test:*'
release

hold hazards plain 0
echo 8192 > $tracing/buffer_size_kb
turn 1 test_tick; hazards daemon 50 | cat > daemon.count; turn 0 test_tick; keep daemon.events
turn 1 test_sized; hazards sizes > sizes.count; turn 0 test_sized; keep sizes.events
release

start bare_puppet
tell l "$bin/plugin_one.so"; holdings > loaded.holdings
turn 1 test_shared; tell c 1; tell f; keep late.events
tell u; holdings > unloaded.holdings
turn 0 test_shared
tell l "$bin/plugin_one.so"; tell l "$bin/plugin_two.so"
echo 1 > $tracing/events/user_events/enable; tell c 3; keep clash.events; echo 0 > $tracing/events/user_events/enable
stop
loader 30 "$bin/plugin_one.so" "$bin/plugin_two.so"

mkdir /dev/shm/elsewhere /dev/shm/alone; touch /dev/shm/alone/user_events_data
for mount in "-t tracefs none /dev/shm/elsewhere" "--bind $tracing/user_events_data /dev/shm/alone/user_events_data" ""; do
  start unshare -m sh -c "${mount:+mount $mount;} umount $tracing; exec puppet"
  holdings >> moved.holdings
  stop
done
"""
HOLD = "#include <unistd.h>\n__attribute__((destructor)) void hold(void) { char c; (void)!read(0, &c, 1); }"


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    folder = tmp_path_factory.mktemp("user_events")
    (folder / "hold.c").write_text(HOLD)
    run("gcc", "-shared", "-fPIC", "hold.c", "-o", "hold.so", cwd=folder)
    in_guest(SCRIPT, folder)
    return folder


def records(path):
    """Each event of a textual trace, from its name on."""
    return [" ".join(line.split()) for line in re.findall(r"\d\.\d+: +(.*)", path.read_text())]


def numbers(name, path):
    return [int(number) for number in re.findall(rf"\b{name}=(?:0x\w+ \()?(-?\d+)", path.read_text())]


def test_an_untraced_program_is_listed_and_holds_one_descriptor(results):
    assert {"user_events:test_tick", "user_events:test_request_end"} <= set(
        (results / "listed").read_text().split()
    )
    assert (results / "plain.holdings").read_text() == "1 1\n"


def test_turning_an_event_on_and_off_takes_effect_at_once(results):
    assert numbers("sequence", results / "toggled") == [1, 2, 3]


def test_trace_cmd_prints_the_right_values(results):
    printed = records(results / "fields.report")
    assert len(printed) == 26
    assert printed[1:5] == [
        "test_integers: s8=-128 u8=255 s16=-32768 u16=65535 s32=-2147483648 u32=4294967295 "
        "s64=-9223372036854775808 u64=18446744073709551615 low=5 high=-3",
        "test_scalars: yes=1 colour=7 single=1.5 twice=-0.1 extended=2.5 pointer=4660 struct=1",
        "test_texts: literal=héllo null=(null) empty= bounded=abcd sized=abc tail=flex",
        "test_arrays: shorts=[-1,2,3] doubles=[0.5,-2] some=[-1,2] blob=0001ff none=",
    ]
    assert "test_note: message=retry -3 of host, 2.50 ff x ab|7 |0x10" in printed
    assert {"test_depth: value=42", "test_scope_begin: leave=1", "test_trip_end: key=9"} <= set(printed)
    assert records(results / "off.report") == []


def test_perf_captures_them(results):
    assert "bounded=abcd sized=abc" in (results / "perf.report").read_text()


def test_all_three_listeners_at_once(results):
    seen = {event["event"]: event["fields"] for event in events(results / "three.trace")}
    assert seen["test:integers"]["s32"] == seen["user_events:test_integers"]["s32"] == -(2**31)
    assert seen["sdt_test:integers"]["arg5"] == -(2**31)


def test_a_daemon_that_reuses_the_descriptor(results):
    assert numbers("sequence", results / "daemon.events") == list(
        range(int((results / "daemon.count").read_text()))
    )


def test_long_text_is_cut_and_marked(results):
    lines = (results / "sizes.events").read_text().splitlines()
    assert len(lines) == int((results / "sizes.count").read_text())
    for line, size in zip(lines, numbers("size", results / "sizes.events"), strict=True):
        text = re.search(r"text=(\S*)", line)[1]
        assert len(text) == size or (size > 3900 and text.endswith("...(cut)"))


def test_a_plugin_loaded_by_a_thread_that_has_ended(results):
    assert numbers("round", results / "late.events") == [1, -1]
    assert (results / "loaded.holdings").read_text() == "2 1\n"
    assert (results / "unloaded.holdings").read_text() == "1 0\n"


def test_a_name_taken_with_other_fields(results):
    assert re.fullmatch(r"test_shared_[0-9a-f]{8}: text=two half=1.5", *records(results / "clash.events"))


def test_tracefs_elsewhere_in_part_or_absent(results):
    assert (results / "moved.holdings").read_text() == "1 1\n1 1\n1 0\n"
