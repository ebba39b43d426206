"""What a release has promised: its interface, and what it reads in a trace."""

import json
import re

from harness import BUILD, SOURCE, events, info, run, weft

# What the public headers declare for their own inline code, and no manual shows.
PRIVATE = re.compile(r"::detail::|::State\b|::(noted_|refuse_|packed_element|selected_or_refuse)")


def interface():
    """The library's public functions, and the macros, commands and flags, a line each."""
    lines = set()
    for symbol in run(
        "nm", "-DC", "--defined-only", "--format=just-symbols", BUILD / "lib/libweft.so"
    ).stdout.splitlines():
        if not PRIVATE.search(symbol):
            lines.add(f"symbol {symbol}")
    for name in re.findall(
        r"^#define (WEFT_\w+)\(", (SOURCE / "include/weft/trace.h").read_text(), re.MULTILINE
    ):
        lines.add(f"macro {name}")
    for command in re.findall(r"^  ([a-z]+)  ", weft("--help").stdout, re.MULTILINE):
        lines.add(f"command {command}")
        for spellings in re.findall(r"^  (-\S+)", weft(command, "--help").stdout, re.MULTILINE):
            lines.update(f"flag {command} {flag}" for flag in spellings.split(","))
    return lines


def answers_of(trace):
    summary = info(trace)
    for each in summary["traces"]:
        del each["path"]
    answers = {"info": summary, "events": events(trace, "--losses")}
    if trace.name == "explain":
        spans = json.loads(weft("explain", "--json", trace).stdout)["spans"]
        answers["spans"] = [{key: span[key] for key in ("name", "fields", "duration_ns")} for span in spans]
    if summary["instructions"]:
        answers["instructions"] = events(trace, "--instructions")
        answers["profile"] = json.loads(weft("profile", "--json", trace).stdout)
    # A library's names depend on what is installed where the trace is read.
    for event in answers["events"]:
        for frame in event.get("context", {}).get("callstack_user", []):
            if frame["module"] != "subject":
                frame.pop("symbol")
    return answers
