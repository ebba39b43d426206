"""Makes a trace.dat several times as long, from an uncompressed little-endian one of version 7."""

import struct
from pathlib import Path

FIRST_OPTIONS_POINTER = 24
DONE, BUFFER = 0, 3


def find_cpu_table(data: bytes) -> int:
    """Where the first instance's page size is, which its count and table of CPUs follow."""
    at: int = struct.unpack_from("<Q", data, FIRST_OPTIONS_POINTER)[0] + 16
    while True:
        kind, size = struct.unpack_from("<HI", data, at)
        if kind == BUFFER:
            return data.index(0, data.index(0, at + 14) + 1) + 1
        at = struct.unpack_from("<Q", data, at + 6)[0] + 16 if kind == DONE else at + 6 + size


def enlarge(source: Path, target: Path, times: int) -> None:
    """Repeats each CPU's pages. Time starts again with each repeat, which draws a warning."""
    data = source.read_bytes()
    table = find_cpu_table(data)
    page_size, cpu_count = struct.unpack_from("<II", data, table)
    with target.open("wb") as file:
        file.write(data)
        for entry in range(table + 8, table + 8 + 20 * cpu_count, 20):
            cpu, offset, size = struct.unpack_from("<IQQ", data, entry)
            start = file.seek(-file.seek(0, 2) % page_size, 2)
            file.writelines([data[offset : offset + size]] * times)
            file.seek(entry)
            file.write(struct.pack("<IQQ", cpu, start, size * times))
