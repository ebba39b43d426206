"""trace.dat files that are cut, damaged or past the limits."""

import json
import random
from pathlib import Path

import pytest
from harness import info, weft
from tracedat_writer import STATISTICS, Dat, numbers, ticks


def read(data, status=0):
    """The events and the warnings."""
    Path("bad.dat").write_bytes(data)
    result = weft("report", "--format", "jsonl", "bad.dat", status=status)
    return [json.loads(line) for line in result.stdout.splitlines()], result.stderr


def statistics(counts):
    texts = (f"CPU: {cpu}\nentries: 0\nread events: {counts.get(cpu, 0)}\n\0" for cpu in range(4))
    return [(STATISTICS, text.encode()) for text in texts]


def record_ends(dat, cpu):
    """Where each of a CPU's records ends in an uncompressed file."""
    ends = []
    for index, page in enumerate(dat.instances[""][cpu]):
        at, end = 16, 16 + int.from_bytes(page[8:12], "little")
        while at < end:
            kind, second = page[at] & 31, int.from_bytes(page[at + 4 : at + 8], "little")
            at += {0: 4 + second, 30: 8}.get(kind, 4 + 4 * kind)
            ends += [dat.offsets["", cpu] + index * dat.page_size + at] * (kind != 30)
    return ends


@pytest.mark.parametrize("version", [6, 7])
def test_a_cut_file_gives_every_whole_event_before_the_cut(version):
    counts = {1: 300, 3: 200}
    dat, expected = ticks(counts, version=version, options=statistics(counts))
    data = Path(dat.write()).read_bytes()
    ends = {cpu: record_ends(dat, cpu) for cpu in counts}
    generator = random.Random(version)
    edges = [ends[1][0], ends[1][1] - 1, ends[3][5], dat.offsets["", 3], len(data) - 1]
    for cut in edges + [generator.randrange(ends[1][0], len(data)) for _ in range(25)]:
        found, warnings = read(data[:cut])
        assert numbers(found) == [event for event in expected if ends[event[1]][event[2]] <= cut], cut
        assert "bad.dat" in warnings and str(cut) in warnings, cut
        assert ("inferred" in warnings) == (version == 7 and cut < len(data) - 14), cut
    assert info("bad.dat")["complete"] is False
    weft("report", "--strict", "bad.dat", status=1)


@pytest.mark.parametrize("version", [6, 7])
def test_a_cut_before_the_first_event_is_a_failure_that_says_where(version):
    dat, _ = ticks(version=version)
    data = Path(dat.write()).read_bytes()
    for cut in [*range(1, 40, 3), *range(40, dat.offsets["", 0], 397), dat.offsets["", 0] + 20]:
        found, message = read(data[:cut], status=1)
        assert found == [] and "ends" in message and str(cut) in message, cut


@pytest.mark.parametrize("compression", ["zlib", "zstd"])
def test_a_cut_compressed_file_gives_every_whole_chunk(compression):
    dat, expected = ticks({0: 4000, 1: 4000}, compression=compression)
    data = Path(dat.write()).read_bytes()
    second = dat.offsets["", 1]
    found, warnings = read(data[: (second + len(data)) // 2])
    assert "inferred from their order" in warnings
    kept = sum(event["cpu"] == 1 for event in found)
    assert 1000 <= kept < 4000
    assert numbers(found) == [event for event in expected if event[1] == 0 or event[2] < kept]


def test_lost_cpu_numbers_come_from_the_statistics_even_if_time_never_goes_back():
    dat, expected = ticks({0: 600})
    pages = dat.instances[""][0]
    dat.write()
    split = sum(end <= dat.offsets["", 0] + 2 * dat.page_size for end in record_ends(dat, 0))
    dat.instances[""] = {1: pages[:2], 3: pages[2:]}
    dat.options = statistics({1: split, 3: 600 - split})
    found, _ = read(Path(dat.write()).read_bytes()[:-60])
    assert numbers(found) == [(time, 1 if number < split else 3, number) for time, _, number in expected]


@pytest.mark.parametrize(
    ("offset", "junk"),
    [
        (0, bytes(4096)),
        (0, b"\xff" * 4096),
        (8, b"\xff\xff\x0f"),
        (4, b"\x7f\x7f"),
        (1000, bytes(200)),
        (1000, random.Random(1).randbytes(300)),
    ],
    ids=["blank", "ones", "length", "late", "zeros", "noise"],
)
def test_damage_costs_only_its_own_page(offset, junk):
    dat, expected = ticks({0: 900, 1: 300})
    data = bytearray(Path(dat.write()).read_bytes())
    page = dat.offsets["", 0] + 3 * dat.page_size
    data[page + offset : page + offset + len(junk)] = junk
    found, warnings = read(data)
    ends = record_ends(dat, 0)
    assert numbers(found) == [
        event for event in expected if event[1] == 1 or not page < ends[event[2]] <= page + 4096
    ]
    assert str(page) in warnings


@pytest.mark.parametrize("compression", ["zlib", "zstd"])
@pytest.mark.parametrize(
    ("offset", "junk"),
    [(0, b"\x10\0"), (0, b"\xff\x7f"), (0, b"\xff" * 12), (4, b"\xff\xff\xff\x7f"), (100, b"\x55" * 50)],
    ids=["short", "long", "header", "bomb", "body"],
)
def test_damage_costs_only_its_own_chunk(compression, offset, junk):
    dat, expected = ticks({0: 9000}, compression=compression)
    data = bytearray(Path(dat.write()).read_bytes())
    first = dat.offsets["", 0] + 4
    chunk = first + 8 + int.from_bytes(data[first : first + 4], "little")
    data[chunk + offset : chunk + offset + len(junk)] = junk
    found, warnings = read(data)
    kept = numbers(found)
    assert set(kept) <= set(expected) and kept[:1000] == expected[:1000] and kept[-6000:] == expected[-6000:]
    assert len(kept) > 9000 - 1300 and (str(chunk) in warnings or kept == expected)


def test_a_damaged_section_of_names_costs_no_event():
    dat, expected = ticks(compression="zlib")
    data = Path(dat.write()).read_bytes()
    names = dat.compress(dat.descriptions()[5])
    found, warnings = read(data.replace(names, names[:12] + bytes(len(names) - 12)))
    assert numbers(found) == expected and "thread names" in warnings


def test_options_that_run_in_a_circle():
    dat, expected = ticks()
    data = Path(dat.write()).read_bytes()
    found, warnings = read(data[:-8] + data[24:32])
    assert numbers(found) == expected and "circle" in warnings


def test_records_with_no_format_are_kept():
    dat, _ = ticks({0: 1})
    dat.instances[""][1] = dat.pages([(5, dat.record(999, b"abcd", tid=200))])
    found, warnings = read(Path(dat.write()).read_bytes())
    assert (found[0]["event"], found[0]["fields"]["id"], found[0]["comm"]) == (
        "ftrace:unknown",
        999,
        "beta gamma",
    )
    assert len(found) == 2 and "no format" in warnings


def patched(version, find, offset, value):
    dat, _ = ticks(version=version)
    data = bytearray(Path(dat.write()).read_bytes())
    at = data.index(find) + offset
    data[at : at + len(value)] = value
    return data


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: patched(6, b"tracing", 7, b"9"), "version '9'"),
        (lambda: patched(7, b"none", 0, b"lzma"), "'lzma'"),
        (lambda: patched(6, b"tracing", 11, b"\0\0\0\x80"), "limits"),
        (lambda: patched(6, b"options  ", -4, b"\xff" * 4), "limit of 8,192"),
        (lambda: patched(6, b"header_page", 12, b"\xff" * 7), "limit of 128"),
        (lambda: patched(6, b"flyrecord", 0, b"latency  "), "trace-cmd report"),
    ],
    ids=["version", "compression", "page size", "cpus", "size", "latency"],
)
def test_what_cannot_be_read_is_refused_in_words(make, words):
    assert words in read(make(), status=1)[1]


def test_a_file_with_no_events_is_sound():
    summary = info("--strict", Dat(version=6).write())
    assert (summary["events"], summary["complete"]) == (0, True)
