"""tracedat_seeds.py FUZZER FOLDER: writes small inputs for a fuzzer to start from. fuzz/run calls it."""

import itertools
import sys
from pathlib import Path

from tracedat_writer import OFFSET, STATISTICS, TIME_SHIFT, TSC, format_text, ticks

PRINT_FORMATS = [
    r'"%d %#08lx %-*.*s %c %%\n" "!", REC->a, (unsigned long)REC->p, 9, REC->a, REC->s, REC->b[1]',
    '"%s", REC->a & (1 << 3) ? __print_flags(REC->a, "|", { 1, "A" }, { (2 | 4), "B" }) : "none"',
    '"%s %s", __print_symbolic(REC->a % 3, { HI_SOFTIRQ, "HI" }, { -1, ((void *)0) }), __get_rel_str(r)',
    '"%s %pS", __print_hex(REC->b, sizeof(int)), (void *)REC->p',
    '"%s", __print_array(__get_dynamic_array(d), __get_dynamic_array_len(d) / 4, 4)',
    '"%pI4 %pI6c %pISpc %pM %pUb %*phC", REC->b, REC->b, REC->b, REC->b, REC->b, 4, REC->b',
    '"%s %s", __get_bitmask(d), __get_cpumask(d)',
    '"%s %s", __print_dynamic_array(d, 1), __print_hex_str(REC->b, 2)',
    "\"%llu %s\", __builtin_expect(~REC->a > -b & 'x' != ((u32 *)__get_dynamic_array(d))[1], 0), REC->p",
]


def write_files(folder):
    containers = [(6, "none"), (7, "none"), (7, "zlib"), (7, "zstd")]
    for number, ((version, compression), order) in enumerate(itertools.product(containers, "<>")):
        shape = {"version": version, "compression": compression, "order": order, "page_size": 256}
        dat, _ = ticks({0: 30, 1: 6}, long_size=8 if order == "<" else 4, **shape)
        ip, pointer = ("unsigned long ip", dat.long_size), ("const char * fmt", dat.long_size)
        dat.formats["ftrace"] = [
            format_text(
                "kernel_stack", 4, [("int size", 4), ("unsigned long caller[]", 0)], '"%ps", REC->caller[0]'
            ),
            format_text("bprint", 6, [ip, pointer, ("u32 buf[]", 0)], '""'),
        ]
        dat.kallsyms, dat.printk = "1000 T a\n2000 T b\t[m]\n", '0x10 : "%d %s %*lx %pI4\\n"\n'
        printk = dat.entry(1, dat.record(6, dat.pack("LLi4siL", 0x1001, 0x10, 1, b"abc", 2, 3)))
        stack = dat.entry(1, dat.record(4, dat.pack("iLL", 2, 0x1001, 0x1002)))
        dat.instances["other"] = {2: [dat.page(9, printk + stack, lost=3), dat.page(20, stack)]}
        dat.options = [
            (OFFSET, b"5\0"),
            (TSC, dat.pack("IIQ", 3, 1, 0)),
            (TIME_SHIFT, dat.pack("QIII8Q", 1, 1, 1, 2, 1, 9, 5, 6, 1, 1, 0, 0)),
            (STATISTICS, b"CPU: 0\nentries: 0\nread events: 30\nBuffer: other\n\0"),
        ]
        data = Path(dat.write(folder / f"whole{number}")).read_bytes()
        (folder / f"cut{number}").write_bytes(data[: dat.offsets["", 1] + 100])


if __name__ == "__main__":
    if sys.argv[1] == "tracedat":
        write_files(Path(sys.argv[2]))
    else:
        for index, text in enumerate(PRINT_FORMATS):
            Path(sys.argv[2], f"seed{index}").write_text(text)
