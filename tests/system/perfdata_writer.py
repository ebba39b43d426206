"""Writes small perf.data files, for what perf cannot be made to record on demand.

As a program, it writes the fuzzer's seeds into the folder that it is given.
"""

import struct
import sys
from pathlib import Path

IP, TID, TIME, READ, CALLCHAIN, CPU, PERIOD, RAW = 1, 2, 4, 0x10, 0x20, 0x80, 0x100, 0x400
BRANCHES, REGISTERS, STACK, WEIGHT, IDENTIFIER = 0x800, 0x1000, 0x2000, 0x4000, 0x10000
USUAL = IDENTIFIER | IP | TID | TIME | CPU | PERIOD
KERNEL, USER = 1, 2
IN_KERNEL, IN_USER = 2**64 - 128, 2**64 - 512
INHERIT, ORIGINS, SWITCHES = 1, 18, 26
FORMAT = b"""name: thing
ID: 7
format:
\tfield:unsigned short common_type;\toffset:0;\tsize:2;\tsigned:0;
\tfield:unsigned char common_flags;\toffset:2;\tsize:1;\tsigned:0;
\tfield:int common_pid;\toffset:4;\tsize:4;\tsigned:1;

\tfield:int size;\toffset:8;\tsize:4;\tsigned:1;

print fmt: "of %d bytes", REC->size
"""


def padded(text):
    return text.encode() + bytes(8 - len(text.encode()) % 8)


class PerfData:
    """The events have the ids 1, 2 and so on."""

    def __init__(self, order="<"):
        self.order = order
        self.attributes, self.records, self.features = [], [], {}

    def pack(self, layout, *values):
        return struct.pack(self.order + layout, *values)

    def event(self, kind=1, config=0, fields=USUAL, period=1, read_format=0, flags=(), registers=0):
        bits = sum(1 << (63 - bit if self.order == ">" else bit) for bit in (ORIGINS, *flags))
        attribute = self.pack(
            "IIQQQQQ32xQ40x", kind, 128, config, period, fields, read_format, bits, registers
        )
        self.attributes.append((attribute, fields))
        return self

    def record(self, kind, body=b"", misc=0):
        self.records.append(self.pack("IHH", kind, misc, 8 + len(body)) + body)
        return self

    def parts(self, event, *values):
        fields = self.attributes[event][1]
        return b"".join(self.pack(layout, *value) for bit, layout, *value in values if fields & bit)

    def sample(self, time, ip=0x1000, pid=10, cpu=0, period=1, event=0, rest=b"", mode=USER):
        head = [(IDENTIFIER, "Q", event + 1), (IP, "Q", ip), (TID, "II", pid, pid), (TIME, "Q", time)]
        return self.record(9, self.parts(event, *head, (CPU, "I4x", cpu), (PERIOD, "Q", period)) + rest, mode)

    def side(self, kind, body, time, pid=10, cpu=0, misc=0):
        origin = [(TID, "II", pid, pid), (TIME, "Q", time), (CPU, "I4x", cpu), (IDENTIFIER, "Q", 1)]
        return self.record(kind, body + self.parts(0, *origin), misc)

    def name(self, time, text, pid=10, is_exec=False):
        return self.side(3, self.pack("II", pid, pid) + padded(text), time, pid, misc=is_exec << 13)

    def map(self, time, path, begin=0x1000, size=0x1000, offset=0, pid=10, mode=USER):
        body = self.pack("IIQQQ", pid, pid, begin, size, offset) + padded(path)
        return self.side(1, body, time, pid, misc=mode)

    def fork(self, time, parent, child):
        return self.side(7, self.pack("IIIIQ", child, parent, child, parent, time), time, parent)

    def lost(self, time, count, cpu=0):
        return self.side(2, self.pack("QQ", 1, count), time, cpu=cpu)

    def chain(self, *addresses):
        return self.pack(f"{len(addresses) + 1}Q", len(addresses), *addresses)

    def text_feature(self, number, text):
        self.features[number] = self.pack("I", len(padded(text))) + padded(text)
        return self

    def tracepoints(self, system=b"some", text=FORMAT):
        def sized(data):
            return self.pack("Q", len(data)) + data

        start = b"\x17\x08\x44tracing0.6\0" + self.pack("BBI", self.order == ">", 8, 4096)
        headers = b"header_page\0" + sized(b"") + b"header_event\0" + sized(b"")
        systems = self.pack("II", 0, 1) + system + b"\0" + self.pack("I", 1) + sized(text)
        self.features[1] = start + headers + systems + self.pack("IIQ", 0, 0, 0)
        return self

    def magic(self):
        return b"PERFILE2"[:: 1 if self.order == "<" else -1]

    def file(self):
        count = len(self.attributes)
        ids = self.pack(f"{count}Q", *range(1, count + 1))
        table = b"".join(
            each + self.pack("QQ", 104 + 8 * n, 8) for n, (each, _) in enumerate(self.attributes)
        )
        data = b"".join(self.records)
        begin = 104 + len(ids) + len(table)
        extents, features = b"", b""
        for _, feature in sorted(self.features.items()):
            extents += self.pack(
                "QQ", begin + len(data) + 16 * len(self.features) + len(features), len(feature)
            )
            features += feature
        present = sum(1 << number for number in self.features)
        header = self.pack("QQQQQQ16xQ24x", 104, 144, 104 + len(ids), len(table), begin, len(data), present)
        return self.magic() + header + ids + table + data + extents + features

    def piped(self):
        start = PerfData(self.order)
        for number, (attribute, _) in enumerate(self.attributes):
            start.record(64, attribute + self.pack("Q", number + 1))
        for number, feature in self.features.items():
            if number == 1:
                start.record(66, self.pack("I4x", len(feature))).records.append(feature)
            else:
                start.record(80, self.pack("Q", number) + feature)
        return self.magic() + self.pack("Q", 16) + b"".join(start.records + self.records)

    def compress(self, piece_bytes=100, is_padded=False):
        """A zstd frame with no end, of blocks that are stored as they are."""
        data, self.records = b"".join(self.records), []
        for at in range(0, len(data), piece_bytes):
            piece = data[at : at + piece_bytes]
            block = b"\x28\xb5\x2f\xfd\0\x50" * (at == 0) + (len(piece) << 3).to_bytes(3, "little") + piece
            if is_padded:
                self.record(83, self.pack("Q", len(block)) + block + bytes(-len(block) % 8))
            else:
                self.record(81, block)
        return self

    def write(self, path="perf.data"):
        Path(path).write_bytes(self.file())
        return path


def of_everything(order="<"):
    """A clock with call chains, a group that its leader samples, a tracepoint, and switches."""
    data = PerfData(order).tracepoints().text_feature(3, "elsewhere").text_feature(6, "x86_64")
    data.event(fields=USUAL | CALLCHAIN, flags=[SWITCHES])
    data.event(0, 0, USUAL | READ | BRANCHES | WEIGHT, read_format=12).event(0, 1, period=0)
    data.event(2, 7, USUAL | RAW).event(1, 2, USUAL | REGISTERS | STACK, registers=0x1C0)
    data.name(0, "first").map(0, "/lib/one.so").map(
        0, "[kernel.kallsyms]_text", 2**63, offset=2**63, mode=KERNEL
    )
    data.sample(100, 2**63, period=5, mode=KERNEL, rest=data.chain(IN_KERNEL, 2**63, IN_USER, 0x1010, 0x1020))
    for time, cycles, instructions in ((200, 10, 7), (400, 30, 8)):
        rest = data.pack("5Q", 2, cycles, 2, instructions, 3) + data.pack("Q24xQ", 1, 9)
        data.sample(time, event=1, rest=rest)
    data.sample(300, cpu=1, event=3, rest=data.pack("IHBxii", 12, 7, 0, 10, -5))
    data.fork(450, 10, 11).lost(500, 3, cpu=1).side(14, b"", 600, misc=3 << 13).record(68)
    return data


if __name__ == "__main__":
    for number, data in enumerate([of_everything(), of_everything(">"), of_everything().compress()]):
        data.sample(700, event=4, rest=data.pack("9Q", 2, 16, 8, 0x1000, 24, 0x1008, 0, 0x1010, 24))
        Path(sys.argv[1], f"file{number}").write_bytes(data.file())
        Path(sys.argv[1], f"piped{number}").write_bytes(data.piped())
