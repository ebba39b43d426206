"""The Python module gives what `weft report` prints, and what the traces were written with."""

import errno
import importlib
import os
import pickle
import re
import struct
import sys
import threading
import warnings
from pathlib import Path

import harness
import pytest
from ctf_traces import PACKETS, U8, fragments, packet, tsdl, write
from harness import BUILD, SOURCE, WEFT, events, program, require_tool, run
from python_support import PACKAGES, environment, require_module
from tracepoint_support import started, tell, wait_until

pytestmark = pytest.mark.unsanitized


@pytest.fixture
def weft(monkeypatch):
    require_module()
    monkeypatch.syspath_prepend(PACKAGES)
    return importlib.import_module("weft")


@pytest.fixture
def ticks(weft):
    """Times 1 to 4 on CPU 0 and 11 to 14 on CPU 1; `n` counts from 0 on each."""
    write("ticks", PACKETS, packet(0, [1, 2, 3, 4])).joinpath("other").write_bytes(
        packet(0, [11, 12, 13, 14], stream=1)
    )
    return weft.open("ticks")


def times(reader):
    return [event.time_ns for event in reader]


def as_json(value):
    if isinstance(value, dict):
        return {name: as_json(member) for name, member in value.items()}
    if hasattr(value, "symbol"):
        return {"ip": hex(value.address), "symbol": value.symbol, "module": value.module}
    if isinstance(value, float) and value - value != 0:
        return {"nan": "NaN", "inf": "Infinity", "-inf": "-Infinity"}[str(value)]
    return [as_json(item) for item in value] if isinstance(value, list | tuple | bytes) else value


def check_against_report(weft, path, limit=10**9):
    """Events against the command's, and then tables against the events."""
    reader = weft.open(path)
    expected = events("--limit", limit, path)
    own = [event for event, _ in zip(reader, expected, strict=limit == 10**9)]
    assert len(own) == len(expected)
    for event, line in zip(own, expected, strict=True):
        if "ip" in event.context and event.user_stack and "callstack_user" not in line["context"]:
            # JSON repeats LTTng's `ip` as a stack only to name it.
            assert [(frame.address, frame.symbol) for frame in event.user_stack] == [
                (event.context["ip"], None)
            ]
            line["context"]["callstack_user"] = as_json(event.user_stack)
        shown = {
            "ts": event.time_ns,
            "event": event.name,
            "cpu": event.cpu,
            "pid": event.pid,
            "tid": event.tid,
        }
        shown |= {"comm": event.comm, "fields": event.fields, "context": event.context}
        shown |= {"message": event.message, "instance": event.instance, "trace": event.trace}
        if "\\\\x" not in repr(shown):  # The two have their own ways with bytes that are not UTF-8.
            assert as_json(shown) == {
                "instance": None,
                "trace": 0,
                **line,
                "message": line.get("message") or None,
            }
    for name in sorted({event.name for event in own})[:3]:
        rows = [event for event in own if event.name == name]
        table = {key: array[: len(rows)].tolist() for key, array in reader.columns(name).items()}
        for key in ("time_ns", "cpu", "pid", "tid", "comm"):
            assert table.get(f"event_{key}", table[key]) == [getattr(event, key) for event in rows]
        for key in rows[0].fields:
            assert as_json(table[key]) == as_json([event.fields.get(key) for event in rows])
        assert table.get("callstack_user", [None] * len(rows)) == [row.get("callstack_user") for row in rows]


def test_every_kind_of_field_and_a_stack(weft):
    harness.weft("record", "--context", "callstack-user", "--", program("fields_cpp"))
    check_against_report(weft, "weft.trace")
    reader = weft.open()
    assert next(iter(reader.select("arrays")))["blob"] == b"\0\1\xff"
    assert "main" in [frame.symbol for frame in next(iter(reader)).user_stack]
    integers = reader.dataframe("integers", ["u8", "s64", "u64"])
    assert [str(kind) for kind in integers.dtypes] == ["int64", "int64", "uint64"]
    assert [integers[name][0] for name in integers] == [255, -(2**63), 2**64 - 1]
    scalars = reader.dataframe("scalars", ["yes", "single", "callstack_user_cut"])
    assert [str(kind) for kind in scalars.dtypes] == ["bool", "float64", "bool"]
    assert reader.columns("generic_begin", "value")["value"].tolist() == [1, "a␀b"]
    assert {kind.purpose for kind in reader.select("trip_*").event_types} == {"keyed_begin", "keyed_end"}


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_real_traces(weft):
    corpus = os.environ.get("WEFT_CORPUS")
    if not corpus:
        pytest.skip("WEFT_CORPUS is not set")
    rows = [line.split("\t")[0] for line in Path(corpus, "counts.tsv").read_text().splitlines()[1:]]
    paths = [Path(corpus, name) for name in sorted(set(rows))]
    assert {path.parent.name for path in paths} >= {"ctf1", "ctf2", "tracedat"}
    for path in paths:
        check_against_report(weft, path, limit=150)


def test_selections_narrow_each_other_and_leave_their_parent(weft, ticks):
    assert times(ticks.select(cpus=1, filter="n >= 2")) == [13, 14]
    assert times(ticks.select(filter={"app:*": "n == 0"}).select(cpus=[0, 5])) == [1]
    assert times(ticks.select(begin_ns=3, end_ns=12).select(begin_ns=0, end_ns=11)) == [3, 4, 11]
    assert times(reversed(ticks.select(end_ns=2))) == [2, 1]
    for nothing in (ticks.select(cpus=0).select(cpus=1), ticks.select(end_ns=2).select(begin_ns=3)):
        assert times(nothing) == [] and len(nothing.dataframe("tick")) == 0
    assert times(ticks.select(pids=[])) == []
    assert times(ticks) == times(pickle.loads(pickle.dumps(ticks))) == [1, 2, 3, 4, 11, 12, 13, 14]
    os.chdir("ticks")
    assert len(times(ticks)) == 8
    merged = weft.open(".", [Path(".")], offsets_ns={1: 100}).dataframe()
    assert merged.groupby("trace")["time_ns"].min().tolist() == [1, 101]


def test_followers_are_called_in_order_and_can_stop(weft):
    harness.weft("record", "--", program("fields_c"))
    reader, calls = weft.open(), []
    assert [event.name for event in reader.select("scope_*", "bare").select("*_end")] == [
        "test:scope_end"
    ] * 2
    pid = next(iter(reader)).pid
    assert times(reader.select(pids=pid)) == times(reader) and not times(reader.select(pids=pid + 1))
    reader.follow("test:integers", lambda event: calls.append("first") or weft.STOP)
    reader.follow("i*s", lambda event: calls.append("second"))
    assert reader.iterate() is weft.STOP and calls == ["first", "second"]
    reader.iterate(lambda event: calls.append(event.name))
    assert calls[2:] == ["test:bare", "first", "second", "test:integers"]


def test_absent_values_and_names_that_collide(weft):
    body = """stream { event.header := struct { u8 id; }; event.context := struct { u8 cpu; }; };
        event { name = "a"; id = 0; fields := struct { u8 pid; u64 big; u8 cpu; }; };
        event { name = "b"; id = 1; fields := struct { string text; }; };"""
    write("t", tsdl(body), b"\1\7x\xff\0" + struct.pack("<BBBQB", 0, 8, 5, 2**64 - 1, 3) + b"\1\7\0")
    frame = weft.open("t").dataframe()
    common = ["time_ns", "event", "cpu", "pid", "tid", "comm"]
    assert list(frame) == [*common, "field_pid", "big", "field_cpu", "text", "context_cpu"]
    common[2:4] = ["event_cpu", "event_pid"]
    assert list(weft.open("t").dataframe("a")) == [*common, "pid", "big", "cpu", "context_cpu"]
    assert str(frame["big"].dtype) == "UInt64" and frame["big"].isna().tolist() == [True, False, True]
    assert frame["big"][1] == 2**64 - 1 and frame["time_ns"].isna().all()
    assert frame["text"].tolist() == ["x\\xff", None, ""] and frame["context_cpu"].tolist() == [7, 8, 7]
    frame.loc[0, "context_cpu"] = 1
    assert weft.open("t").columns()["field_pid"].tolist() == [None, 5, None]
    empty = weft.open("t").select(filter="pid == 9").dataframe("a")
    assert len(empty) == 0 and str(empty["big"].dtype) == "uint64"


def test_many_different_strings_and_the_labels_of_an_enumeration(weft):
    members = {"word": {"type": "null-terminated-string"}, "state": {**U8, "mappings": {"busy": [[1, 3]]}}}
    words = [f"w{index * 7 % 9001}" for index in range(70_000)]
    write("t", fragments(members), b"".join(word.encode() + b"\0\2" for word in words))
    columns = weft.open("t").columns()
    assert columns["word"].tolist() == words and columns["state"].tolist() == [2] * len(words)
    assert columns["state"].flags.writeable and columns["cpu"].mask.all()
    assert weft.open("t").event_types[0].fields[1] == ("state", "unsigned_integer", 8, (("busy", 1, 3),))


def test_no_loss_is_silent(weft):
    write("t", PACKETS, packet(0, [1, 2]) + packet(1, [5, 6], discarded=3) + packet(4, [8], discarded=3))
    reader = weft.open("t")
    for read in (list, weft.Reader.columns, lambda reader: reader.iterate(id)):
        with pytest.warns(weft.LossWarning, match="3 events and 2 packets") as caught:
            read(reader)
        assert [warning.filename for warning in caught] == [__file__]
    with pytest.warns(weft.LossWarning, match="3 events"):
        reader.iterate(lambda event: weft.STOP if event.time_ns == 6 else None)
    followed = []
    reader.follow_losses(followed.append)
    with warnings.catch_warnings(action="error"):
        reader.iterate()
        assert reader.losses() == followed
    shown = harness.info("t")["losses"]
    assert [(loss.begin_ns, loss.end_ns, loss.packets) for loss in followed] == [
        (loss["begin_ns"], loss["end_ns"], loss["lost_packets"]) for loss in shown
    ]


def test_damage_is_a_warning_and_the_rest_is_read(weft):
    write("t\x1b", PACKETS, packet(0, [1, 2]) + packet(1, [5, 6])[:-4])
    for read in (times, lambda reader: reader.columns()["time_ns"].tolist()):
        with pytest.warns(weft.TraceWarning, match=r"t\\x1b/stream, offset") as caught:
            assert read(weft.open("t\x1b")) == [1, 2, 5]
        assert caught[0].message.is_damage


def test_mistakes_are_refused_at_once(weft, ticks):
    for kind, words, mistake in [
        (weft.Error, "nowhere", lambda: weft.open("nowhere")),
        (weft.Error, "did you mean app:tick", lambda: ticks.select("app:tock")),
        (weft.Error, "did you mean app:tick", lambda: ticks.follow("app:tock", print)),
        (weft.Error, "did you mean time_ns", lambda: ticks.columns("tick", ["time_n"])),
        (weft.Error, "'absent'", lambda: ticks.select(filter="absent > 1")),
        (weft.Error, "nothing to call", ticks.iterate),
        (weft.Error, "no trace 1", lambda: weft.open("ticks", offsets_ns={1: 5})),
        (weft.Error, "no trace was named", lambda: weft.open([])),
        (TypeError, "begin_ns takes integers", lambda: ticks.select(begin_ns=1.5)),
        (TypeError, "must be a string", lambda: ticks.select(["tick"])),
        (TypeError, "callable", lambda: ticks.follow("tick", None)),
        (ValueError, "out of range", lambda: ticks.select(cpus=2**40)),
        (ValueError, "before begin_ns", lambda: ticks.select(begin_ns=2, end_ns=1)),
        (ValueError, "not a path", lambda: weft.open("ticks\0")),
        (KeyError, "has no field 'm'", lambda: next(iter(ticks))["m"]),
    ]:
        with pytest.raises(kind, match=words):
            mistake()
    with pytest.raises(OSError) as caught:
        weft.open("nowhere")
    assert pickle.loads(pickle.dumps(caught.value)).errno == errno.ENOENT


def test_a_live_trace_is_followed_until_it_ends_or_is_closed(weft):
    with started(WEFT, "record", "--", program("puppet")) as puppet:
        tell(puppet, "t 2")
        wait_until(Path("weft.trace/metadata").exists)
        reader, doomed = weft.open(live=True), weft.open(live=True)
        coming, ending = iter(reader), iter(doomed)
        seen = [next(coming), next(coming)]
        assert [next(ending), next(ending)] == seen
        threading.Timer(0.05, doomed.close).start()
        with pytest.raises(ValueError, match="closed"):
            next(ending)
        tell(puppet, "t 3")
        puppet.stdin.close()
        seen += coming
        assert puppet.wait(60) == 0
    assert len(seen) == 5 and seen == list(weft.open())


def test_the_manual_s_examples_run():
    blocks = re.findall(r"```(\w+)\n(.*?)```", (SOURCE / "docs/python.md").read_text(), re.DOTALL)
    commands, script = (
        "\n".join(text for kind, text in blocks if kind == wanted) for wanted in ("sh", "python")
    )
    run("sh", "-ec", commands, env={"PATH": f"{BUILD}/bin:{os.environ['PATH']}"})
    output = run(sys.executable, "-c", script, env=environment()).stdout
    for words in (
        "Name: price",
        "the longest queue:",
        "was slow",
        "shop.cpp",
        "} mostly ",
        " ns in ",
        "did you mean shop:order",
    ):
        assert words in output


def test_the_stubs_describe_the_module(weft):
    """stubtest compares names. It cannot see the parameters of pybind11's functions, whose docstrings list them."""
    require_tool("stubtest")
    Path("allowed").write_text(
        r"weft\._native\.(Buffer|Cursor)(\.__init__|\.__pybind11_.*)?"
    )  # pybind11's own
    run(
        "stubtest",
        "--allowlist",
        "allowed",
        "weft._native",
        "weft._tracing",
        env={"PYTHONPATH": str(PACKAGES), "MYPYPATH": str(PACKAGES)},
    )

    def parameters(signature):
        return re.findall(r"(\w+): ", re.sub(r"self: [\w.]+", "", signature))

    stubs = re.findall(
        r"^( *)def (\w+)\((.*?)\) ->", (PACKAGES / "weft/_native.pyi").read_text(), re.M | re.S
    )
    assert len(stubs) >= 8
    native = importlib.import_module("weft._native")
    for indent, name, signature in stubs:
        function = getattr(native.Cursor if indent else native, name)
        assert parameters(function.__doc__) == parameters(signature), name


def test_pip_installs_the_module_with_nothing_fetched():
    require_module()
    options = ["--no-index", "--no-cache-dir", "--target", "site", "--config-settings", f"prebuilt={BUILD}"]
    run(sys.executable, "-m", "pip", "--isolated", "install", "--disable-pip-version-check", *options, SOURCE)
    script = "import importlib.metadata as m, weft; print('weft', m.version('weft'), weft.__version__, weft.__file__)"
    name, listed, own, path = run(sys.executable, "-c", script, env={"PYTHONPATH": "site"}).stdout.split()
    assert [name, listed] == [name, own] == harness.weft("--version").stdout.split()
    assert Path(path).resolve().parent == Path("site/weft").resolve() and Path("site/weft/py.typed").exists()
