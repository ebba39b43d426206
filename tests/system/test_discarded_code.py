"""What the debugging information says of code that the linker discarded names no real code."""

from pathlib import Path

import pytest
from harness import events
from probe_support import build, record_probes

LONG = "".join(f"sink += {number};" + "tally();" * (number % 50 == 0) + "\n" for number in range(1200))
STEP = (
    "extern volatile long sink; static inline __attribute__((always_inline)) void tally(void) { ++sink; }\n"
)
UNUSED = "".join(f"void unused_{number}(int wrong) {{ sink += wrong; tally(); }}\n" for number in range(400))
LIVE = """volatile long sink;
__attribute__((noinline, section(".text.price"))) long price(long id) { return id + sink; }
__attribute__((section(".text.main"))) int main(int count, char** words) { return price(count) != 1; }
"""


@pytest.mark.parametrize(
    "compiler",
    [
        "gcc -ffunction-sections -fuse-ld=bfd",
        "gcc -fuse-ld=gold",
        "gcc -ffunction-sections -gdwarf-4 -gz -fuse-ld=mold",
        "clang-19 -fuse-ld=lld",
        "clang-19 -ffunction-sections -fuse-ld=lld -Wl,-z,dead-reloc-in-nonalloc=.debug_*=0xffffffffffffffff",
    ],
)
def test_lines_and_parameters_are_those_of_the_code_that_is_there(compiler):
    source = f"{STEP}void unused(void) {{\n{LONG}}}\n{UNUSED}"
    Path("shop.c").write_text(source + LIVE)
    Path("other.c").write_text(source.replace("unused", "spare"))
    subject = build(f"{compiler} -O1 -g -Wl,--gc-sections", "shop.c", "other.c")
    record_probes(["price"], subject, options=["--context", "callstack-user"])
    begin, end = events("--lines")
    assert (begin["fields"], end["fields"]) == ({"id": 1}, {"ret": 1})
    line = source.count("\n") + 2
    for event in (begin, end):
        frames = [
            (frame["symbol"], Path(frame["file"]).name, frame["line"])
            for frame in event["context"]["callstack_user"][:2]
        ]
        assert frames == [("price", "shop.c", line), ("main", "shop.c", line + 1)]
    assert "inlined into" not in record_probes(["tally"], subject, status=125).stderr
