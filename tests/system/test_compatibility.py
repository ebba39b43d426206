"""Holds this version to every release in tests/compatibility: a later one may add, but not take away or change."""

import json
import lzma
import tarfile
from pathlib import Path

import pytest
from compatibility_support import answers_of, interface
from harness import SOURCE

RELEASES = sorted(path.parent for path in SOURCE.glob("tests/compatibility/*/interface.txt"))
each_release = pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.name)


def narrowed(now, then):
    """`now` without the keys that have been added since."""
    if isinstance(now, dict) and isinstance(then, dict):
        return {key: narrowed(value, then[key]) for key, value in now.items() if key in then}
    if isinstance(now, list) and isinstance(then, list) and len(now) == len(then):
        return [narrowed(*pair) for pair in zip(now, then, strict=True)]
    return now


def test_there_is_a_release_to_keep_to():
    assert RELEASES


@each_release
def test_its_traces_read_as_they_did(release):
    with tarfile.open(release / "traces.tar.xz") as archive:
        archive.extractall()
    stored = json.loads(lzma.decompress((release / "answers.json.xz").read_bytes()))
    assert sorted(stored) == sorted(path.name for path in Path().iterdir())
    for name, then in stored.items():
        assert then["events"] and narrowed(answers_of(Path(name)), then) == then, name


@pytest.mark.unsanitized
@each_release
def test_its_symbols_macros_commands_and_flags_remain(release):
    assert set((release / "interface.txt").read_text().splitlines()) - interface() == set()
