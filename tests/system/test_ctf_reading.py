"""CTF traces written by hand from the specifications: encodings, rotation, losses, clocks and limits."""

import json
import resource
import struct

import ctf_oracle
import pytest
import tracedat_writer
from ctf_traces import PACKETS, U8, fragments, packet, tsdl, write
from harness import events, info, weft


def fields(trace):
    return [event["fields"] for event in events("--strict", trace)]


def event(members):
    return f"event {{ name = e; fields := struct {{ {members} }}; }};"


def metadata_packets(text, order, major):
    packets = b""
    for start in range(0, len(text), 100):
        content = text[start : start + 100]
        size = 37 if major == 1 else 44
        header = struct.pack(f"{order}I20xII3xBB", 0x75D11D57, (size + len(content)) * 8, 200 * 8, major, 0)
        header += b"" if major == 1 else struct.pack(f"{order}3xI", size * 8)
        packets += (header + content).ljust(200, b"\0")
    return packets


@pytest.mark.parametrize("order", ["le", "be"])
def test_every_tsdl_type_reads_as_in_babeltrace2(order):
    members = """
        integer { size = 3; } a; integer { size = 13; signed = true; } b; integer { size = 61; } c;
        integer { size = 3; } d; integer { size = 32; align = 32; byte_order = be; } e;
        floating_point { exp_dig = 11; mant_dig = 53; } f;
        enum : u8 { small, _large = 2 ... 0x10 } tag;
        variant <tag> { u8 small; struct { u8 n; u8 items[n]; } _large; } choice;
        u8 _struct; integer { size = 8; encoding = UTF8; } text[event.fields._struct];
        typedef integer { size = 4; } nibble; nibble grid[2][3];
    """
    data = bytes(range(0xE1, 0xF1)) + struct.pack("<d" if order == "le" else ">d", -2.5)
    trace = write("t", tsdl(event(members), order), data + b"\x05\x02\x07\x08\x04hi\0!\x12\x34\x56")
    [read] = fields(trace)
    assert (read["f"], read["choice"], read["text"]) == (-2.5, {"n": 2, "items": [7, 8]}, "hi")
    assert read == ctf_oracle.read(trace)[0][0]["fields"]


def test_lengths_come_from_earlier_scopes_and_the_environment():
    body = """
        env { width = 0b10; };;
        typealias u8 := pair[env.width];
        stream { event.header := struct { u8 id; }; event.context := struct { u8 n; }; };
        event { name = e; id = 1; fields := struct { u8 a[stream.event.header.id], b[n]; pair c; }; };
    """
    assert fields(write("t", tsdl(body), bytes([1, 2, 3, 4, 5, 6, 7]))) == [
        {"a": [3], "b": [4, 5], "c": [6, 7]}
    ]


def test_a_header_with_more_values_than_a_batch_holds():
    body = "stream { event.header := struct { string words[20000]; }; };" + event("string s;")
    assert fields(write("t", tsdl(body), (bytes(20_000) + b"a\0") * 2)) == [{"s": "a"}] * 2


def test_version_2_field_classes():
    def fixed(sort, length, **more):
        return {"type": f"fixed-length-{sort}", "length": length, "byte-order": "little-endian", **more}

    on = {"path": ["on"]}
    cases = {
        "on": (fixed("boolean", 8), b"\x02", True),
        "some": ({"type": "optional", "selector-field-location": on, "field-class": U8}, b"\x09", 9),
        "half": (fixed("floating-point-number", 16), struct.pack("<e", -1.5), -1.5),
        "nan": (fixed("floating-point-number", 32), struct.pack("<f", float("nan")), "NaN"),
        "reversed": (fixed("signed-integer", 8, **{"bit-order": "last-to-first"}), b"\x03", -64),
        "flags": (fixed("bit-map", 8, flags={"low": [[0, 1]], "high": [[7, 7]]}), b"\x82", 0x82),
        "leb": ({"type": "variable-length-signed-integer"}, b"\xc0\xbb\x78", -123456),
        "n": ({"type": "variable-length-unsigned-integer"}, b"\x02", 2),
        "blob": (
            {"type": "dynamic-length-blob", "length-field-location": {"path": ["n"]}},
            b"\xff\0",
            [255, 0],
        ),
        "wide": (
            {"type": "null-terminated-string", "encoding": "utf-16be"},
            "é😀\0".encode("utf-16be"),
            "é😀",
        ),
        "wider": (
            {"type": "static-length-string", "length": 8, "encoding": "utf-32le"},
            b"a" + bytes(7),
            "a",
        ),
    }
    metadata = fragments({name: case[0] for name, case in cases.items()})
    trace = write("t", metadata, b"".join(case[1] for case in cases.values()))
    assert fields(trace) == [{name: case[2] for name, case in cases.items()}]
    assert "flags=high|low(0x82)" in weft("report", trace).stdout


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize("major", [1, 2])
def test_metadata_in_packets(order, major):
    text = tsdl(event("u8 x;")) if major == 1 else fragments({"x": U8})
    assert fields(write("t", metadata_packets(text, order, major), b"\x07")) == [{"x": 7}]


def test_rotated_chunks_are_one_stream_with_its_losses():
    write("session/z", PACKETS, packet(0, [10, 11]) + packet(1, [20], discarded=250))
    # This one overlaps the one before, as snapshots do, and its 8-bit count of losses has wrapped.
    write("session/a/b", PACKETS, packet(1, [20], discarded=250) + packet(4, [50], discarded=4))
    assert [read["ts"] for read in events("session")] == [10, 11, 20, 50]
    assert [read["ts"] for read in events("session", "--reverse")] == [50, 20, 11, 10]
    summary = info("session")
    assert (summary["lost"], summary["lost_packets"], len(summary["traces"])) == (260, 2, 1)
    assert [(loss["begin_ns"], loss["end_ns"]) for loss in summary["losses"]] == [
        (11, 20),
        (20, 50),
        (20, 50),
    ]


@pytest.mark.parametrize("sizes", [[4096], [3000, 70_000, 100]], ids=["regular", "irregular"])
def test_seeks_and_reverse_over_many_packets(sizes):
    times = range(0, 14_000, 10)
    data = b"".join(packet(n, [time, time + 1], size=sizes[n % len(sizes)]) for n, time in enumerate(times))
    trace = write("t", PACKETS, data)
    assert [read["ts"] for read in events(trace, "--begin=9001ns", "--end=9020ns")] == [
        9001,
        9010,
        9011,
        9020,
    ]
    assert events(trace, "--reverse") == events(trace)[::-1]


def test_time_going_backwards_is_a_warning():
    result = weft("report", "--format=jsonl", "--strict", write("t", PACKETS, packet(0, [30, 10, 40])))
    assert [json.loads(line)["ts"] for line in result.stdout.splitlines()] == [30, 10, 40]
    assert "t/stream, offset 51: time goes backwards" in result.stderr


def test_clocks_with_one_base_are_aligned_and_others_draw_a_warning():
    dated = PACKETS.replace(
        b"name = monotonic;", b"name = monotonic; offset_s = 1700000000; absolute = true;"
    )
    write("dated", dated, packet(0, [10, 30]))
    write("plain", PACKETS, packet(0, [20]))
    write("other", PACKETS.replace(b"monotonic", b"cycles"), packet(0, [5]))
    assert info("dated")["first_ns"] == 1700000000_000000010
    assert [(read["ts"], read["trace"]) for read in events("dated", "plain")] == [(10, 0), (20, 1), (30, 0)]
    assert weft("report", "dated", "plain").stderr == ""
    assert "other: its times cannot be compared" in weft("report", "plain", "other").stderr
    assert [read["ts"] for read in events("plain", "other", "--offset", "other=0.1us")] == [20, 105]


def test_a_dated_trace_keeps_its_order_among_a_trace_dat_files_events():
    dat, ticks = tracedat_writer.ticks({0: 2})
    dat.write("kernel.dat")
    first, second = (tick[0] for tick in ticks)
    dated = PACKETS.replace(
        b"name = monotonic;", b"name = monotonic; offset_s = 1700000000; absolute = true;"
    )
    write("user", dated, packet(0, [first - 1, first + 1, second + 1], stream=3))
    merged = [(read["ts"], read["trace"], read["cpu"]) for read in events("user", "kernel.dat")]
    assert merged == [(first - 1, 0, 3), (first, 1, 0), (first + 1, 0, 3), (second, 1, 0), (second + 1, 0, 3)]


def test_more_streams_than_descriptors():
    trace = write("t", PACKETS, b"")
    for stream in range(1100):
        (trace / f"s{stream}").write_bytes(packet(0, [stream, 5000 - stream], stream=stream))
    result = weft(
        "info", "--json", trace, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (64, 64))
    )
    assert json.loads(result.stdout)["events"] == 2200


def test_a_packet_past_4_gib():
    trace = write("t", PACKETS, packet(0, [1], size=5 << 30, padded=False))
    with open(trace / "stream", "r+b") as file:
        file.seek(5 << 30)
        file.write(packet(1, [2]))
    assert [read["ts"] for read in events("--strict", trace)] == [1, 2]
    assert [read["ts"] for read in events("--strict", "--reverse", trace)] == [2, 1]


def test_one_bad_event_class_or_trace_spares_the_others():
    body = """
        stream { event.header := struct { u8 id; }; };
        event { name = bad; id = 1; fields := struct { u8 a[n]; }; };
    """
    write("all/good", tsdl(body + event("u8 x;")), b"\0\x07")
    write("all/broken", b"trace {", b"")
    result = weft("report", "all")
    assert result.stdout == "e: x=7\n"
    assert "the event 'bad' cannot be read: 'n' does not name" in result.stderr
    assert "all/broken: left out" in result.stderr
    weft("report", "--strict", "all", status=1)


DOUBLING = "typealias u8 := t0;" + "".join(
    f"typealias struct {{ t{n} a, b; }} := t{n + 1};" for n in range(60)
)
LONG_LABEL = f"typealias enum : u8 {{ {'x' * 1_000_000} }} := t0;"
CHAIN = "typealias u8 := t0;" + "".join(f"typedef t{n} t{n + 1}[1];" for n in range(5000))
REFUSED = {
    "nesting": (tsdl(event("struct {" * 50_000)), b"", "nested more than 100 deep"),
    "chain": (tsdl(CHAIN), b"", "nested more than 100 deep"),
    "doubling": (tsdl(DOUBLING + event("t60 x;")), b"", "more than 1000000 fields"),
    "long names": (tsdl(LONG_LABEL + DOUBLING.partition(";")[2] + event("t17 x;")), b"", "1000000 fields"),
    "width": (tsdl(event("integer { size = 65; } x;")), b"", "1 to 64"),
    "alignment": (tsdl(event("integer { size = 8; align = 3; } x;")), b"", "not a power of two"),
    "json": (b"\x1e" + b"[" * 200_000, b"", "fragment 1"),
    "extension": (b'\x1e{"type":"preamble","version":2,"extensions":{"x":{"y":1}}}', b"", "extension"),
    "layout": (tsdl("env { weft_layout = 2; };"), b"", "newer weft"),
    "length": (tsdl(event("u64 n; u64 x[n];")), b"\xff" * 64, "in the middle of an event"),
    "empties": (tsdl(event("u8 n; struct {} x[60000][60000];")), b"\0", "empty ones"),
    "no room": (tsdl(event("")), b"\0", "takes up no room"),
    "leb": (
        fragments({"n": {"type": "variable-length-unsigned-integer"}}),
        b"\xff" * 20,
        "more than 64 bits",
    ),
}


@pytest.mark.parametrize("case", REFUSED)
def test_what_is_past_a_limit_is_refused_in_words(case):
    metadata, data, words = REFUSED[case]
    assert words in weft("report", write("t", metadata, data), status=1).stderr


def test_lttngs_callstack_contexts_are_stacks():
    stacks = "".join(
        f"u32 __callstack_{kind}_length; u64 _callstack_{kind}[ __callstack_{kind}_length ];"
        for kind in ("kernel", "user")
    )
    # An address of all ones ends a stack that LTTng has cut.
    data = struct.pack("<I2QI2QB", 2, 0xFFFF_FFFF_B0E1_8758, 0xFFFF_FFFF_B100_0EC6, 2, 0x416A14, 2**64 - 1, 7)
    trace = write("t", tsdl(f"stream {{ event.context := struct {{ {stacks} }}; }};" + event("u8 n;")), data)
    [found] = events(trace)
    context = found["context"]
    assert [frame["ip"] for frame in context["callstack_kernel"]] == [
        "0xffffffffb0e18758",
        "0xffffffffb1000ec6",
    ]
    assert [frame["ip"] for frame in context["callstack_user"]] == ["0x416a14"]
    assert (
        context["callstack_user_cut"]
        and "callstack_kernel_cut" not in context
        and found["fields"] == {"n": 7}
    )


def test_every_form_of_literal_and_definitions_that_share_a_semicolon():
    body = r"""
        env { letter = '\n'; wide = L"a'b"; quote = L'"'; };
        struct inner { u8 x; } struct outer { struct inner L; };
        event { name = 'an "e"'; fields := struct outer; };
    """
    [found] = events("--strict", write("t", tsdl(body), b"\x07"))
    assert (found["event"], found["fields"]) == ('an "e"', {"L": {"x": 7}})
    assert info("t")["traces"][0]["environment"] == {"letter": "\n", "wide": "a'b", "quote": '"'}


@pytest.mark.parametrize("order", ["little", "big"])
def test_numbers_wider_than_64_bits_read_as_their_bytes(order):
    data = bytes(range(33))
    expected = [{"whole": list(data[:16]), "real": list(data[16:32]), "after": 32}]
    members = (
        "integer { size = 128; } whole; floating_point { exp_dig = 15; mant_dig = 113; } real; u8 after;"
    )
    assert fields(write("one", tsdl(event(members), order[0] + "e"), data)) == expected
    wide = {**U8, "length": 128, "byte-order": f"{order}-endian"}
    classes = {"whole": wide, "real": {**wide, "type": "fixed-length-floating-point-number"}, "after": U8}
    assert fields(write("two", fragments(classes), data)) == expected


def test_an_event_class_that_cannot_be_parsed_spares_those_after_it():
    bad = 'event { name = "};"; id = 1; fields := struct { struct { u8 a, a; } s; }; };'
    stream = "stream { event.header := struct { u8 id; }; };"
    write("one", tsdl(stream + bad + event("u8 x;")), b"\0\x07")
    good = fragments({"x": U8})
    write("two", fragments({"x": {**U8, "length": 65}}) + good[good.rindex(b"\x1e") :], b"\x07")
    for trace, reason in (
        ("one", "line 6: two members are named 'a'"),
        ("two", "fragment 3: an integer has 65"),
    ):
        result = weft("report", "--strict", trace, status=1)
        assert result.stdout == "e: x=7\n"
        assert f"an event cannot be read: {reason}" in result.stderr
    many = write("many", tsdl(stream + event("u8 x;") + bad * 101), b"\0\x07")
    assert info(many)["events"] == 1


def test_version_2_as_its_last_drafts_had_it():
    def structure(**members):
        classes = [{"name": name, "field-class": value} for name, value in members.items()]
        return {"type": "structure", "member-classes": classes}

    header = structure(time={**U8, "roles": ["default-clock-timestamp"]})
    payload = structure(
        n={**U8, "type": "fixed-length-unsigned-enumeration", "mappings": {"two": [[2, 2]]}},
        text={"type": "dynamic-length-string", "length-field-location": ["event-record-payload", "n"]},
    )
    parts = [
        {"type": "preamble", "version": 2},
        {"type": "clock-class", "name": "slow", "frequency": 1000},
        {
            "type": "data-stream-class",
            "default-clock-class-name": "slow",
            "event-record-header-field-class": header,
        },
        {"type": "event-record-class", "name": "e", "payload-field-class": payload},
    ]
    trace = write("t", "".join(f"\x1e{json.dumps(part)}" for part in parts).encode(), b"\x05\x02hi")
    assert weft("report", "--strict", trace).stdout.strip() == '0.005000000: e: n=two(2) text="hi"'


def test_short_times_go_on_from_the_end_of_the_packet_before():
    stream = """
        clock { name = c; };
        stream {
            packet.context := struct { u32 packet_size; u64 timestamp_end; };
            event.header := struct { u8 timestamp; };
        };
    """
    packets = [(0x1010, 0x05), (0x2000, 0x20), (0x2010, 0x01)]
    data = b"".join(struct.pack("<IQBB", 14 * 8, end, time, 0) for end, time in packets)
    trace = write("t", tsdl(stream + event("u8 x;")), data)
    assert [read["ts"] for read in events(trace)] == [0x05, 0x1020, 0x2001]
    assert events(trace, "--reverse") == events(trace)[::-1]


def test_a_clock_offset_that_no_time_can_hold_costs_no_event():
    far = PACKETS.replace(b"name = monotonic;", b"name = monotonic; offset_s = 1700000000000000000;")
    result = weft("report", "--format=jsonl", write("t", far, packet(0, [10])))
    assert json.loads(result.stdout)["ts"] == 10 and "292 years, and is not added" in result.stderr


def test_perfs_dated_conversion_lines_up_with_its_base_clock():
    clock = b'name = perf_clock; description = "monotonic"; offset = 1700000000000000000;'
    converted = PACKETS.replace(b"name = monotonic;", clock) + b'env { tracer_name = "perf"; host = "a"; };'
    write("perf", converted, packet(0, [10, 30]))
    write("here", PACKETS + b'env { hostname = "a"; };', packet(0, [20]))
    write("there", PACKETS + b'env { hostname = "b"; };', packet(0, [20]))
    assert [(read["ts"], read["trace"]) for read in events("perf", "here")] == [(10, 0), (20, 1), (30, 0)]
    assert weft("report", "perf", "here").stderr == ""
    assert "it is from 'a' and the other from 'b'" in weft("report", "perf", "there").stderr
