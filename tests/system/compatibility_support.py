"""What a release has promised: its interface, and what it reads in a trace."""

import json
import re

from harness import BUILD, SOURCE, events, info, run, weft
from python_support import python

# Exported for the headers' inline code or by the compiler, and not for users to name.
PRIVATE = re.compile(
    r"::detail::|::State\b|::(noted_|refuse_|packed_element|selected_or_refuse)|^typeinfo|^vtable"
)
CPP_FUNCTION = re.compile(r"symbol (weft(?:::\w+)*)::([^:(\[]+)(?:\[abi:\w+\])?\((.*)\)( const)?")
PYTHON_NAMES = """
    for name in weft.__all__:
        print("python", name)
        item = getattr(weft, name)
        for member in vars(item) if isinstance(item, type) else ():
            if not member.startswith("_"):
                print("python", f"{name}.{member}")
"""


def library_functions():
    symbols = run("nm", "-DC", "--defined-only", "--format=just-symbols", BUILD / "lib/libweft.so").stdout
    return {f"symbol {symbol}" for symbol in symbols.splitlines() if not PRIVATE.search(symbol)}


def macros():
    header = (SOURCE / "include/weft/trace.h").read_text()
    return {f"macro {name}" for name in re.findall(r"^#define (WEFT_\w+)\(", header, re.MULTILINE)}


def commands_and_flags():
    lines = set()
    for command in re.findall(r"^  ([a-z]+)  ", weft("--help").stdout, re.MULTILINE):
        lines.add(f"command {command}")
        for spellings in re.findall(r"^  (-\S+)", weft(command, "--help").stdout, re.MULTILINE):
            lines.update(f"flag {command} {flag}" for flag in spellings.split(","))
    return lines


def python_names():
    return set(python(PYTHON_NAMES).stdout.splitlines())


def interface():
    """Everything that a release documents by name, a line each."""
    words = set(re.findall(r"\w+", (SOURCE / "docs/python.md").read_text()))
    documented = {line for line in python_names() if re.split("[ .]", line)[-1] in words}
    return library_functions() | macros() | commands_and_flags() | documented


def use_of(line):
    """C++ that compiles if a program can still use this macro or C++ function as it did."""
    if line.startswith("macro "):
        return f"#ifndef {line.split()[1]}\n#error {line}\n#endif"
    scope, name, parameters, const = CPP_FUNCTION.fullmatch(line).groups("")
    if name.startswith("~"):
        return f"static_assert(std::is_destructible_v<{scope}>);"
    if scope == "weft":
        call = f"weft::{name}"
    elif scope.endswith(f"::{name}"):
        call = scope
    else:
        call = f"std::declval<{scope}{const}&>().{name}"
    check = f"[]<class... Types>(void (*)(Types...)) {{ using Result = decltype({call}(std::declval<Types>()...)); }}"
    return f"static_assert(({check}(static_cast<void (*)({parameters})>(nullptr)), true));"


def answers_of(trace):
    summary = info(trace)
    for each in summary["traces"]:
        del each["path"]
    answers = {"info": summary, "events": events(trace, "--losses")}
    if trace.name == "explain":
        # Only the program's own spans, and not their causes: a later release may find more, and explain better.
        spans = json.loads(weft("explain", "--json", "--span", "shop:*", trace).stdout)["spans"]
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
