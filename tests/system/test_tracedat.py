"""Sound trace.dat files of every shape. Where trace-cmd can read one, it must agree."""

import csv
import os
from pathlib import Path

import pytest
from harness import events, info, require_tool, run, weft
from tracedat_oracle import check_fields, check_messages
from tracedat_writer import COMMON, DATE, OFFSET, TIME_SHIFT, TSC, Dat, format_text, numbers, ticks

CORPUS = Path(os.environ.get("WEFT_CORPUS", "/nonexistent"))
CONTAINERS = [(6, "none"), (7, "none"), (7, "zlib"), (7, "zstd")]


def corpus_rows(name):
    with (CORPUS / name).open(newline="") as file:
        return list(csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE))


@pytest.mark.skipif("WEFT_CORPUS" not in os.environ, reason="WEFT_CORPUS is not set")
@pytest.mark.parametrize("path", sorted(CORPUS.glob("tracedat/*.dat")), ids=lambda path: path.name)
def test_the_corpus(path):
    name = f"tracedat/{path.name}"
    summary = info("--strict", path)
    (row,) = (row for row in corpus_rows("MANIFEST.tsv") if row["path"] == name)
    assert all(row[key] in ("-", str(summary[key])) for key in ("events", "first_ns", "last_ns"))
    counts = {row["event"]: int(row["count"]) for row in corpus_rows("counts.tsv") if row["path"] == name}
    assert summary["counts"] == counts
    assert summary["lost"] == sum(max(record["missed"], 0) for record in check_fields(path))
    check_messages(path)
    assert events("--reverse", path) == events(path)[::-1]


@pytest.mark.parametrize(("version", "compression"), CONTAINERS)
@pytest.mark.parametrize(
    ("order", "long_size", "page_size"), [("<", 8, 4096), (">", 8, 65536), (">", 4, 8192)]
)
def test_every_container_and_machine(version, compression, order, long_size, page_size):
    dat, expected = ticks(
        version=version, compression=compression, order=order, long_size=long_size, page_size=page_size
    )
    dat.options.append((999, b"an option from the future"))
    found = events("--strict", dat.write())
    assert numbers(found) == expected
    assert found[3]["fields"] == {"number": 1, "delta": -2, "pair": [1, 513], "note": "x"}
    assert (found[3]["tid"], found[3]["comm"], found[3]["message"]) == (
        100,
        "alpha",
        "n=1 delta=-2 pair=1,513 note=x",
    )
    if compression != "zlib":  # Debian's trace-cmd is built without it.
        check_fields("trace.dat")
        check_messages("trace.dat")


def test_what_trace_cmd_converts_reads_the_same():
    require_tool("trace-cmd")
    dat, expected = ticks({0: 5000, 3: 3000}, version=6)
    run(
        "trace-cmd",
        "convert",
        "-i",
        dat.write(),
        "-o",
        "new.dat",
        "--file-version",
        "7",
        "--compression",
        "zstd",
    )
    assert numbers(events("--strict", "new.dat")) == expected


def test_the_kernels_long_may_be_wider_than_user_spaces():
    dat, expected = ticks(user_long_size=4)
    assert numbers(events("--strict", dat.write())) == expected


def test_a_longer_common_header():
    dat = Dat()
    common = [*COMMON, ("int common_lock_depth", 4)]
    dat.formats["test"] = [format_text("tick", 9, [("u32 number", 4)], '"%u", REC->number', common)]
    dat.instances[""] = {0: dat.pages([(5, dat.record(9, dat.pack("iI", -1, 42)))])}
    (event,) = events(dat.write())
    assert (event["fields"], event["context"]["common_lock_depth"]) == ({"number": 42}, -1)


@pytest.mark.parametrize("version", [6, 7])
def test_instances_are_merged_with_their_real_cpus(version):
    dat, expected = ticks({0: 200, 1: 200, 3: 200}, version=version)
    cpus = dat.instances[""]
    dat.instances = {"": {1: cpus[1]}, "one": {3: cpus[3]}, "two": {0: cpus[0]}}
    assert numbers(events("--strict", dat.write())) == expected
    check_fields("trace.dat")


@pytest.mark.parametrize("order", "<>")
def test_padding_and_absolute_times(order):
    dat = Dat(order=order, formats={"test": [format_text("tick", 9, [], '"tick"')]})
    tick = dat.record(9, b"")
    discarded = dat.word(29, 7) + dat.pack("I", 12) + bytes(8)
    absolute = dat.word(31, 5) + dat.pack("I", 3)
    dat.instances[""] = {
        0: [
            dat.page(
                1000, dat.entry(1, tick) + discarded + dat.entry(2, tick) + absolute + dat.entry(0, tick)
            )
        ]
    }
    assert [event["ts"] for event in events("--strict", dat.write())] == [1001, 1010, 3 * 2**27 + 5]
    check_fields("trace.dat")


def time_shift(dat, flags, samples, with_fractions=True):
    """The same (time, offset, scaling, fraction) samples for each of four CPUs."""
    columns = [dat.pack(f"{len(samples)}q", *column) for column in zip(*samples, strict=True)]
    per_cpu = dat.pack("I", len(samples)) + b"".join(columns[:3])
    return TIME_SHIFT, dat.pack("QII", 1, flags, 4) + per_cpu * 4 + columns[3] * 4 * with_fractions


SAMPLES = [(10**12 + 50_000, 900, 1, 0), (10**12 + 2**28, -70_000, 1, 0), (10**12 + 2**29, 5, 1, 0)]


@pytest.mark.parametrize(
    ("options", "first_ns"),
    [
        (lambda dat: [(OFFSET, b"-1500\0")], 10**12 - 1500),
        (lambda dat: [(DATE, b"0x5af3107a4000\0"), (OFFSET, b"7\0")], 10**17 + 10**12 + 7),
        (lambda dat: [(TSC, dat.pack("IIQ", 3 << 29, 31, 0)), (OFFSET, b"1\0")], 75 * 10**10 + 1),
        (lambda dat: [time_shift(dat, 0, SAMPLES[:1], False)], 10**12 + 900),
        (lambda dat: [time_shift(dat, 0, SAMPLES)], 10**12 + 900),
        (lambda dat: [time_shift(dat, 1, SAMPLES, False)], 10**12 + 913),
        (
            lambda dat: [time_shift(dat, 0, [(0, 4, 3, 1), (1, 4, 3, 1)]), (TSC, dat.pack("IIQ", 1, 1, 0))],
            75 * 10**10 + 2,
        ),
    ],
    ids=["offset", "date", "tsc", "one sample", "steps", "interpolated", "scaled"],
)
def test_time_options(options, first_ns):
    dat, _ = ticks()
    dat.options = options(dat)
    assert info("--strict", dat.write())["first_ns"] == first_ns
    check_fields("trace.dat")


def test_the_tscs_ticks_are_not_passed_off_as_time():
    dat, _ = ticks()
    dat.clock = "x86-tsc"
    assert "ticks of unknown length" in weft("info", dat.write()).stderr
    dat.options = [(TSC, dat.pack("IIQ", 1, 1, 0))]
    assert weft("info", dat.write()).stderr == ""


@pytest.mark.parametrize(("order", "long_size"), [("<", 8), (">", 4)])
def test_losses_lie_between_the_events_around_them(order, long_size):
    dat = Dat(order=order, long_size=long_size, formats={"test": [format_text("tick", 9, [], '"tick"')]})
    two = dat.entry(0, dat.record(9, b"")) + dat.entry(10, dat.record(9, b""))
    dat.instances[""] = {1: [dat.page(100, two), dat.page(200, two, lost=55), dat.page(300, two, lost=0)]}
    summary = info(dat.write())
    assert (summary["events"], summary["lost"]) == (6, 55)
    losses = [(loss["begin_ns"], loss["end_ns"], loss["lost"]) for loss in summary["losses"]]
    assert losses == [(110, 200, 55), (210, 300, None)]


@pytest.mark.parametrize("compression", ["none", "zlib"])
def test_stacks_go_to_their_event_across_pages_and_interrupts(compression):
    dat = Dat(
        compression=compression, page_size=256, kallsyms="0000000000001000 T first\n0000000000900000 T last\n"
    )
    dat.formats = {
        "test": [format_text("tick", 9, [("u64 number", 8)], '"tick"')],
        "ftrace": [
            format_text("kernel_stack", 4, [("s64 size", 8), ("unsigned long caller[8]", 64)], '"stack"'),
            format_text("user_stack", 5, [("u64 tgid", 8), ("unsigned long caller[8]", 64)], '"stack"'),
        ],
    }

    def with_stacks(number, flags=0):
        depth = 1 + number % 12
        kernel = dat.pack(f"q{depth}Q", depth, *[0x1000 + number] * depth)
        user = dat.pack("9Q", 100, number + 1, *[0] * 7)
        payloads = [(9, dat.pack("Q", number)), (4, kernel), (5, user)]
        return [dat.record(kind, payload, flags=flags) for kind, payload in payloads]

    records = []
    for number in range(0, 3000, 3):
        records += with_stacks(number) + with_stacks(number + 1)[:1]
        records += with_stacks(number + 2, flags=0x08) + with_stacks(number + 1)[1:]
    dat.instances[""] = {0: dat.pages(list(enumerate(records, 1)))}
    assert info(dat.write())["counts"]["ftrace:kernel_stack"] == 3000
    for direction in ([], ["--reverse"]):
        found = events("-e", "tick", *direction, "trace.dat")
        assert len(found) == 3000
        for event in found:
            number, context = event["fields"]["number"], event["context"]
            frames = [(frame["ip"], frame["symbol"]) for frame in context["callstack_kernel"]]
            assert frames == [(hex(0x1000 + number), "first")] * (1 + number % 12)
            assert [frame["ip"] for frame in context["callstack_user"]] == [hex(number + 1)]


def seconds(time_ns):
    return f"{time_ns // 10**9}.{time_ns % 10**9:09}"


@pytest.mark.parametrize("compression", ["none", "zlib"])
def test_time_ranges_in_both_directions(compression):
    dat, expected = ticks({0: 30000, 1: 20000}, compression=compression)
    dat.write()
    for first, last in [(0, 5), (12345, 13000), (39990, 40100), (49990, 49999)]:
        bounds = ["--begin", seconds(expected[first][0]), "--end", seconds(expected[last][0]), "trace.dat"]
        assert numbers(events(*bounds)) == expected[first : last + 1]
        assert numbers(events("--reverse", *bounds)) == expected[first : last + 1][::-1]


@pytest.mark.parametrize("version", [6, 7])
def test_data_past_4_gib(version):
    dat, expected = ticks(version=version)
    dat.instances[""][0].insert(2, 5 << 30)
    assert os.path.getsize(dat.write()) > 5 << 30
    assert numbers(events("--strict", "trace.dat")) == expected
    assert numbers(events("--reverse", "trace.dat")) == expected[::-1]
    assert numbers(events("--begin", seconds(expected[-3][0]), "trace.dat")) == expected[-3:]


def test_time_that_goes_backwards_is_a_warning():
    dat, expected = ticks({0: 900})
    dat.instances[""][0] *= 2
    report = weft("report", "--format", "csv", dat.write())
    assert report.stdout.count("test:tick") == 2 * len(expected)
    assert "backwards" in report.stderr


def test_events_of_an_earlier_boot_draw_a_warning():
    dat, _ = ticks()
    dat.options = [(24, b"boot_mapped:ffffffff8e000000\t[kernel]\n\0")]
    assert "functions may be misnamed" in weft("info", "--strict", dat.write()).stderr
