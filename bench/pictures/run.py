#!/usr/bin/python3
"""Flame graphs beside `perf report`, and the page of a trace of ten million events. Needs root."""

import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[1]))
from measuring import SOURCE, figures, measure, options_parser

Words = list[str | Path]


def run(*command: str | Path) -> str:
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout


def profile(build: Path, folder: Path) -> None:
    """Samples of a large C++ program: clang, compiling one of weft's files."""
    weft, trace, data = build / "bin/weft", folder / "clang.trace", folder / "perf.data"
    work: Words = ["clang++-19", "-std=c++20", "-O2", "-c", "-o", "/dev/null", f"-I{SOURCE}/src"]
    work += [f"-I{SOURCE}/include", SOURCE / "src/present/page/page_data.cpp"]
    run(weft, "record", "-o", trace, "--sample", "10000", "--", *work)
    run(
        "perf",
        "record",
        "-q",
        "-N",
        "-o",
        data,
        "-e",
        "cpu-clock",
        "-F",
        "1000",
        "--call-graph",
        "dwarf,32768",
        "--",
        *work,
    )
    count = figures(weft, "profile", "--json", "-n", "1", trace)["count"]
    ours = measure([weft, "profile", "--flame-graph", "-o", folder / "clang.svg", trace], 3)
    their_count = len(run("perf", "script", "-i", data, "-F", "tid", "-G").splitlines())
    theirs = measure(
        ["perf", "report", "-i", data, "--stdio", "--no-inline", "--no-children", "-g", "folded"], 1
    )
    print(
        f"flame graph of {count:,} samples: {ours.seconds:.2f} s, {ours.resident_mb:.0f} MB resident, "
        f"{(folder / 'clang.svg').stat().st_size / 1e6:.1f} MB; {count / ours.seconds:,.0f} samples/s; "
        f"perf report {their_count / theirs.seconds:,.0f} samples/s; target: 100,000 in seconds"
    )


def first_drawing_ms(page: Path, folder: Path) -> float:
    """From the start of the page's loading until its scripts have built and drawn it, as Chromium counts."""
    timed = folder / "timed.html"
    probe = "<script>currentTab.view.timeline.draw(); console.log(`drawn ${performance.now()}`)</script>"
    timed.write_text(page.read_text() + probe)
    switches = "headless disable-gpu disable-quic no-first-run disable-background-networking disable-sync"
    switches += " disable-component-update enable-logging=stderr dump-dom" + " no-sandbox" * (
        os.geteuid() == 0
    )
    command = ["chromium", *(f"--{name}" for name in switches.split()), f"--user-data-dir={folder}/browser"]
    log = subprocess.run([*command, timed.as_uri()], capture_output=True, text=True, check=True).stderr
    return float(re.findall(r'"drawn ([\d.]+)"', log)[0])


def view(build: Path, folder: Path) -> None:
    """Requests of 20 system calls and a round trip to another thread, which are about 60 events each."""
    weft, trace, page = build / "bin/weft", folder / "weft.trace", folder / "weft.html"
    for requests in (17_500, 175_000):
        run(weft, "record", "--explain", "-o", trace, "--", build / "bin/bench_explain", str(requests), "20")
        summary = figures(weft, "info", "--json", trace)
        ours = measure([weft, "view", "--no-open", "-o", page, trace], 3)
        explaining = measure([weft, "explain", trace], 3).seconds
        drawing_ms = min(first_drawing_ms(page, folder) for _ in range(3))
        print(
            f"page of {summary['events']:,} events, {summary['lost']:,} lost: {ours.seconds:.2f} s, "
            f"{ours.seconds / explaining:.1f} times weft explain; {ours.resident_mb:.0f} MB resident; "
            f"{page.stat().st_size / 1e3:.0f} KB, drawn in {drawing_ms:.0f} ms"
        )


def main() -> None:
    parts = {"profile": profile, "view": view}
    parser = options_parser(__doc__)
    parser.add_argument("--part", choices=parts, action="append")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        for part in options.part or parts:
            parts[part](options.build, Path(folder))


if __name__ == "__main__":
    main()
