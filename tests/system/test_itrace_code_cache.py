"""A program with more code than the translator's cache holds."""

import pytest
from harness import events, run
from itrace_support import build, itrace

PIECES = 20_000
INSTRUCTIONS_IN_A_PIECE = 104


def trace(program, pieces, *options):
    """Returns the program's result, the MiB of the cache that were used, and the count of instructions."""
    result, mebibytes = itrace("traced", "--calls", "all", *options, "--", program, pieces).stdout.split()
    (end,) = events("-e", "itrace:call_end")
    assert end["fields"]["end"] == "returned"
    return result, int(mebibytes), end["fields"]["instructions"]


@pytest.mark.unsanitized
@pytest.mark.parametrize("options", [[], ["--memory"]], ids=["path", "memory"])
def test_a_full_cache_starts_afresh(options):
    program = build("itrace/much_code.c", "-O1")
    _, _, overhead = trace(program, 0, *options)
    result, mebibytes, count = trace(program, PIECES, *options)
    assert mebibytes >= 95
    assert result == run(program, PIECES).stdout.split()[0]
    assert count == overhead + 2 * PIECES * INSTRUCTIONS_IN_A_PIECE
