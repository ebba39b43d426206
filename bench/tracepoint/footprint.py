"""What one more tracepoint adds to a program's size and compile time."""

import subprocess
import time
from collections.abc import Callable
from pathlib import Path

INCLUDE = Path(__file__).resolve().parents[2] / "include"
COUNT = 50


def with_weft(folder: Path, count: int) -> str:
    uses = (f"void f{n}(int a, int b) {{ WEFT_EVENT(p, e{n}, (a, a), (b, b)); }}" for n in range(count))
    return "\n".join(["#include <weft/trace.h>", *uses])


def with_lttng(folder: Path, count: int) -> str:
    fields = "LTTNG_UST_TP_FIELDS(lttng_ust_field_integer(int, a, a) lttng_ust_field_integer(int, b, b))"
    provider = [
        "#undef LTTNG_UST_TRACEPOINT_PROVIDER\n#define LTTNG_UST_TRACEPOINT_PROVIDER p",
        '#undef LTTNG_UST_TRACEPOINT_INCLUDE\n#define LTTNG_UST_TRACEPOINT_INCLUDE "p.h"',
        "#if !defined(P_H) || defined(LTTNG_UST_TRACEPOINT_HEADER_MULTI_READ)\n#define P_H",
        "#include <lttng/tracepoint.h>",
        *(
            f"LTTNG_UST_TRACEPOINT_EVENT(p, e{n}, LTTNG_UST_TP_ARGS(int, a, int, b), {fields})"
            for n in range(count)
        ),
        "#endif\n#include <lttng/tracepoint-event.h>\n",
    ]
    (folder / "p.h").write_text("\n".join(provider))
    uses = (f"void f{n}(int a, int b) {{ lttng_ust_tracepoint(p, e{n}, a, b); }}" for n in range(count))
    head = '#define LTTNG_UST_TRACEPOINT_CREATE_PROBES\n#define LTTNG_UST_TRACEPOINT_DEFINE\n#include "p.h"'
    return "\n".join([head, *uses])


def cost_of_one(folder: Path, write_source: Callable[[Path, int], str]) -> tuple[float, float, float]:
    """Bytes of code, bytes of data, and milliseconds of gcc -O2."""
    costs = []
    for count in (1, 1 + COUNT):
        (folder / "p.c").write_text(write_source(folder, count))
        start = time.perf_counter()
        subprocess.run(["gcc", "-O2", "-c", "-I.", f"-I{INCLUDE}", "p.c"], cwd=folder, check=True)
        milliseconds = (time.perf_counter() - start) * 1000
        table = subprocess.check_output(["size", "-A", folder / "p.o"], text=True).splitlines()
        sizes = [
            (words[0], int(words[1]))
            for line in table
            if len(words := line.split()) == 3 and words[1].isdigit()
        ]
        code = sum(size for name, size in sizes if name.startswith(".text"))
        data = sum(size for name, size in sizes if not name.startswith((".text", ".group", ".eh_frame")))
        costs.append((code, data, milliseconds))
    one, many = costs
    return (many[0] - one[0]) / COUNT, (many[1] - one[1]) / COUNT, (many[2] - one[2]) / COUNT
