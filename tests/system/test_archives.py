"""Traces that come compressed, in archives or through pipes."""

import gzip
import io
import json
import lzma
import os
import signal
import subprocess
import tarfile
import zipfile
from pathlib import Path

import pytest
from harness import WEFT, events, info, run, weft
from perfdata_writer import PerfData
from tracepoint_support import started, wait_until


@pytest.fixture(autouse=True)
def scratch(monkeypatch, in_scratch_folder):
    """Every test also shows that nothing is left behind."""
    folder = Path.cwd() / "deep/scratch"
    folder.mkdir(parents=True)
    monkeypatch.setenv("TMPDIR", str(folder))
    yield folder
    assert list(folder.parent.rglob("*")) == [folder]


def samples(count=20):
    data = PerfData().event().name(0, "worker").text_feature(3, "host")
    for time in range(1, count + 1):
        data.sample(time, ip=time * 7919)
    return data


def shell(script, **options):
    return run("bash", "-o", "pipefail", "-c", f"weft() {{ '{WEFT}' \"$@\"; }}; {script}", **options)


def member(archive, name, data=b"", **attributes):
    header = tarfile.TarInfo(name)
    header.size = len(data)
    for attribute, value in attributes.items():
        setattr(header, attribute, value)
    archive.addfile(header, io.BytesIO(data))


@pytest.mark.parametrize(
    "packing",
    [
        "gzip <perf.data",
        "xz <perf.data",
        "zstd <perf.data",
        "{ head -c 500 perf.data | gzip; tail -c +501 perf.data | gzip; }",
        "tar c perf.data",
        "mv perf.data 'a copy' && echo hello >README && tar cz README 'a copy'",
        "gzip perf.data && echo hello >README && tar cJ README perf.data.gz",
        "weft convert perf.data -o out.dat && mv out.dat plain && zstd <plain",
        "weft convert perf.data -o out.ctf && tar c --zstd ./out.ctf",
        "mkdir é && weft convert perf.data -o é/out.ctf && python3 -m zipfile -c out.zip é && cat out.zip",
    ],
)
def test_a_packed_trace_reads_as_the_plain_one_from_a_file_or_a_pipe(packing):
    samples().write("plain")
    shell(f"cp plain perf.data; ({packing}) >sent")
    wanted = weft("report", "plain").stdout
    result = weft("report", "--strict", "sent")
    assert (result.stdout, result.stderr) == (wanted, "")
    assert shell("cat sent | weft report -").stdout == wanted
    assert "scratch" not in weft("info", "sent").stdout


@pytest.mark.parametrize(
    "command",
    [
        "profile --json {}",
        "explain --json {}",
        "convert {} --to perfetto -o - | cksum",
        "report --begin +5ns {}",
    ],
)
def test_commands_that_read_twice_take_a_pipe(command):
    data = PerfData().event(flags=[26]).name(0, "worker")
    for time in range(10, 100, 10):
        data.side(14, b"", time).sample(time + 2).side(14, b"", time + 5, misc=1 << 13)
    wanted = shell("weft " + command.format(data.write())).stdout
    assert shell("cat perf.data | weft " + command.format("-")).stdout == wanted != ""
    assert shell("weft " + command.format("<(gzip <perf.data)")).stdout == wanted


def test_several_traces_in_one_archive_have_their_own_names():
    with zipfile.ZipFile("both.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        for name in ("a/perf.data", "b/perf.data", "__MACOSX/a/._perf.data"):
            archive.writestr(name, samples().file())
    assert [trace["path"] for trace in info("both.zip")["traces"]] == [
        "both.zip/a/perf.data",
        "both.zip/b/perf.data",
    ]


@pytest.mark.parametrize(
    "compress", [gzip.compress, lambda data: lzma.compress(data, preset=0)], ids=["gzip", "xz"]
)
def test_a_cut_archive_gives_what_is_whole(compress):
    packed = compress(samples(4000).piped())
    Path("cut").write_bytes(packed[: len(packed) // 2])
    result = weft("info", "--json", "--strict", "cut", status=1)
    assert "cut: it cannot be unpacked whole" in result.stderr and "scratch" not in result.stderr
    times = [event["ts"] for event in events("cut")]
    assert times == list(range(1, len(times) + 1)) and 1000 < len(times) < 4000
    assert not json.loads(result.stdout)["complete"]
    Path("cut").write_bytes(packed[:7])
    assert "cannot read any event from 'cut'" in weft("info", "cut", status=1).stderr


def test_a_wrong_checksum_is_damage():
    packed = bytearray(gzip.compress(samples(4000).file(), compresslevel=0))
    packed[2000] ^= 1
    Path("sent.gz").write_bytes(packed)
    assert "its compressed data is wrong" in weft("info", "--strict", "sent.gz", status=1).stderr


def test_an_archive_writes_nothing_outside_its_folder():
    Path("secret").write_bytes(samples(3).file())
    with tarfile.open("sent.tar", "w") as archive:
        member(archive, "../../../escaped", b"x")
        member(archive, "link", type=tarfile.SYMTYPE, linkname=os.getcwd())
        member(archive, "link/through", b"x")
        member(archive, "hard.data", type=tarfile.LNKTYPE, linkname=os.path.abspath("secret"))
        member(archive, "pipe.data", type=tarfile.FIFOTYPE)
        member(archive, os.path.abspath("absolute"), b"x")
        member(archive, "stored", samples().file(), mode=0)
        member(archive, "perf.data", type=tarfile.LNKTYPE, linkname="stored")
    result = weft("info", "--json", "sent.tar")
    assert json.loads(result.stdout)["events"] == 20
    assert "left out 4 members, such as '../../../escaped'" in result.stderr
    assert sorted(os.listdir()) == ["deep", "secret", "sent.tar"]


def test_an_archive_cannot_expand_without_bound():
    limit = {"WEFT_MAX_UNPACKED": "1M"}
    inner = gzip.compress(b"x" * 400_000)
    with zipfile.ZipFile("nested.zip", "w") as archive:
        for name in "abc":
            archive.writestr(name, inner)
    with zipfile.ZipFile("many.zip", "w") as archive:
        for number in range(300):
            archive.writestr(str(number), "")
    for name in ("nested.zip", "many.zip"):
        assert "expands to more than 1.0 MiB" in weft("info", name, status=1, env=limit).stderr
    # By default too. A member that is left out is not written, so this takes no room.
    header = tarfile.TarInfo("../zeros")
    header.size = 2**32
    shell(
        "zstd >bomb; head -c 300M /dev/zero | zstd -1 >>bomb",
        input=header.tobuf(tarfile.USTAR_FORMAT).decode(),
    )
    assert "expands to more than 25" in weft("info", "bomb", status=1).stderr
    for _ in range(10):
        inner = gzip.compress(inner)
    Path("deep.gz").write_bytes(inner)
    assert "'deep.gz' is not a trace" in weft("info", "deep.gz", status=1).stderr


def test_a_killed_reader_leaves_nothing(scratch):
    with started(WEFT, "info", "-") as reader:
        wait_until(lambda: list(scratch.glob("*/*")))
        reader.send_signal(signal.SIGKILL)
    wait_until(lambda: not list(scratch.iterdir()))


def test_what_holds_no_trace_is_refused_by_its_own_name():
    assert "nothing came through it" in weft("info", "-", input="", status=1).stderr
    assert "it is no pipe or file" in weft("info", "-", stdin=subprocess.DEVNULL, status=1).stderr
    assert "'-' is not a trace" in weft("info", "-", input="hello", status=1).stderr
    shell("echo one >a; echo two >b; tar czf sent.tgz a b")
    assert "'sent.tgz' holds no trace" in weft("info", "sent.tgz", status=1).stderr
