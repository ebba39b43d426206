"""What the tests of Perfetto's format, Chrome's JSON and ftrace's text share."""

import json
import os
from collections import Counter
from pathlib import Path

import pytest
from harness import events, weft


def public_file(name):
    """A real trace from the folder WEFT_CORPUS, or from one beside it."""
    path = Path(os.environ.get("WEFT_CORPUS", "/nonexistent"), name)
    if not path.exists():
        pytest.skip(f"there is no {name} at WEFT_CORPUS")
    return path


def save(name, data):
    Path(name).write_bytes(data.encode() if isinstance(data, str) else data)
    return name


def listed(path, *keys):
    return [tuple(event.get(key) for key in keys) for event in events(path)]


def explained(path, *options):
    return json.loads(weft("explain", "--json", *options, path).stdout)


def all_spans(path):
    """Those that ended, each as its name, beginning and duration."""
    spans = explained(path, "--top", 100_000)["spans"]
    return Counter((s["name"], s["begin_ns"], s["duration_ns"]) for s in spans if not s.get("unfinished"))


def folded(path):
    weft("convert", path, "--to", "folded", "-o", "stacks.folded")
    return sorted(Path("stacks.folded").read_text().splitlines())
