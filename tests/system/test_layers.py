"""Only src/formats may learn a meaning from a name. The layers above it ask model/meaning.hpp."""

import re

import pytest
from harness import SOURCE

UPPER_LAYERS = [
    f"src/{name}" for name in ("reader", "analysis", "tables", "sql", "convert", "present", "library", "cli")
]
UPPER_LAYERS.append("python/binding")

# These look at what the user has typed: a path whose format weft is to write, or a command to a session.
READ_THE_USERS_WORDS = {
    f"src/cli/recorder/{name}" for name in ("tracedat_output.hpp", "snapshots.cpp", "session_recorder.cpp")
}

STRING = r'"((?:[^"\\\n]|\\.)*)"'
MATCHING_CALLS = "starts_with|ends_with|r?find|contains|compare|take_prefix|fnmatch|value|field"
COMPARISONS = [
    rf"[=!]=\s*{STRING}",
    rf"{STRING}\s*[=!]=",
    rf"\b(?:{MATCHING_CALLS})\(\s*(?:[\w.>()-]+,\s*)?{STRING}",
]
ROLES = (SOURCE / "src/formats/known_events/roles.cpp").read_text()
EVENTS = set(re.findall(r'"(\w+:\w+)"', ROLES)) | set(re.findall(r'Role::\w+, "(\w+)"', ROLES))
FIELDS = set(re.findall(r'(?:own\.\w+\(|find_in\([\w.]+, )"(\w+)"', ROLES))
SYSTEMS = {name.split(":")[0] for name in EVENTS if ":" in name} | {"probe", "kprobe", "syscalls"}
NAME_PARTS = re.compile(
    rf"({'|'.join(SYSTEMS)}):\w*|(sched|sys_enter|sys_exit|common|callstack)_\w*"  # Events and contexts.
    r"|_(begin|end|lost|late|cpu)|metadata|.*\.dat"  # The endings of spans' events, and files.
    r"|CTF.*|lttng.*|trace-cmd|perf"  # Formats and tracers.
)


def matched_names(code):
    """A known event's name anywhere, and any other name with a meaning where something is compared to it."""
    code = re.sub(rf"""('\\?.'|{STRING})|//.*""", lambda found: found[1] or "", code).replace("'\"'", "")
    compared = {text for pattern in COMPARISONS for text in re.findall(pattern, code)}
    named = EVENTS.intersection(re.findall(STRING, code))
    return named | {text for text in compared if text in FIELDS or NAME_PARTS.fullmatch(text)}


def test_no_layer_above_the_formats_matches_a_name():
    paths = [path for layer in UPPER_LAYERS for path in (SOURCE / layer).rglob("*.[ch]pp")]
    assert len(paths) > 100
    found = {str(path.relative_to(SOURCE)): matched_names(path.read_text()) for path in paths}
    assert {path: names for path, names in found.items() if names and path not in READ_THE_USERS_WORDS} == {}


@pytest.mark.parametrize(
    "code",
    [
        'constexpr std::string_view wanted = "sched:sched_switch";',
        'if (type.name == "sched_waking")',
        'if (type.name.starts_with("probe:"))',
        "take_until(names, '\\0').ends_with(\"_begin\")",
        'event.value("prev_state")',
        'path.find("_lost") != std::string::npos',
        'if (info.format ==\n    "trace.dat")',
    ],
)
def test_the_check_notices(code):
    assert matched_names(code) and not matched_names("// " + code.replace("\n", ""))
