"""Writes trace.dat files of any shape, from trace-cmd.dat.v6(5) and v7(5)."""

import struct
import subprocess
import zlib
from dataclasses import dataclass, field
from pathlib import Path

from harness import require_tool

COMMON = [
    ("unsigned short common_type", 2),
    ("unsigned char common_flags", 1),
    ("unsigned char common_preempt_count", 1),
    ("int common_pid", 4),
]
DATE, STATISTICS, BUFFER, TRACE_CLOCK, OFFSET, CPU_COUNT, TIME_SHIFT, TSC = 1, 2, 3, 4, 7, 8, 12, 14


def format_text(name, number, fields, print_format, common=COMMON):
    """The fields are (declaration, size), and follow each other with no padding."""
    text, offset = f"name: {name}\nID: {number}\nformat:\n", 0
    for group in (common, fields):
        for declaration, size in group:
            signed = int(declaration.startswith(("int ", "long ", "short ", "s64 ")))
            text += f"\tfield:{declaration};\toffset:{offset};\tsize:{size};\tsigned:{signed};\n"
            offset += size
        text += "\n"
    return f"{text}print fmt: {print_format}\n"


@dataclass
class Dat:
    version: int = 7
    compression: str = "none"
    order: str = "<"
    long_size: int = 8
    user_long_size: int = 0
    page_size: int = 4096
    cpu_count: int = 4
    clock: str = "mono"
    kallsyms: str = ""
    printk: str = ""
    names: str = "100 alpha\n200 beta gamma\n"
    formats: dict = field(default_factory=dict)  # System to texts.
    options: list = field(default_factory=list)  # (id, bytes)
    instances: dict = field(default_factory=dict)  # Name to CPU to pages. A number is a hole of that size.
    offsets: dict = field(default_factory=dict)  # Set by write: where each (instance, CPU) starts.

    def pack(self, layout, *values):
        return struct.pack(self.order + layout.replace("L", "Q" if self.long_size == 8 else "I"), *values)

    def record(self, number, payload, tid=100, flags=0):
        return self.pack("HBBi", number, flags, 0, tid) + payload

    def word(self, kind, delta):
        return self.pack("I", kind | delta << 5 if self.order == "<" else kind << 27 | delta)

    def entry(self, delta, record):
        record += bytes(-len(record) % 4)
        extension = self.word(30, delta % 2**27) + self.pack("I", delta >> 27) if delta >> 27 else b""
        delta = 0 if extension else delta
        if len(record) <= 112:
            return extension + self.word(len(record) // 4, delta) + record
        return extension + self.word(0, delta) + self.pack("I", len(record) + 4) + record

    def page(self, time, data, lost=None):
        """A `lost` of 0 is a loss with no count."""
        flags = 0 if lost is None else 3 << 30 if lost else 1 << 31
        tail = self.pack("L", lost) if lost else b""
        return (self.pack("QL", time, len(data) | flags) + data + tail).ljust(self.page_size, b"\0")

    def pages(self, records):
        """From (time, record) pairs."""
        pages, data, start, latest = [], b"", records[0][0], records[0][0]
        for time, record in records:
            entry = self.entry(time - latest, record)
            if 8 + self.long_size + len(data) + len(entry) > self.page_size:
                pages.append(self.page(start, data))
                data, start, entry = b"", time, self.entry(0, record)
            data, latest = data + entry, time
        return [*pages, self.page(start, data)]

    def sized(self, layout, text):
        return self.pack(layout, len(text.encode())) + text.encode()

    def descriptions(self):
        """The sections 16 to 21, which version 6 has in the same order."""
        size, start = self.long_size, 8 + self.long_size
        page = (
            "\tfield: u64 timestamp;\toffset:0;\tsize:8;\tsigned:0;\n"
            f"\tfield: local_t commit;\toffset:8;\tsize:{size};\tsigned:1;\n"
            "\tfield: int overwrite;\toffset:8;\tsize:1;\tsigned:1;\n"
            f"\tfield: char data;\toffset:{start};\tsize:{self.page_size - start};\tsigned:0;\n"
        )
        lists = {
            system: self.pack("I", len(texts)) + b"".join(self.sized("Q", text) for text in texts)
            for system, texts in {"ftrace": [], **self.formats}.items()
        }
        return [
            b"header_page\0" + self.sized("Q", page) + b"header_event\0" + self.sized("Q", "#\n"),
            lists.pop("ftrace"),
            self.pack("I", len(lists))
            + b"".join(name.encode() + b"\0" + data for name, data in lists.items()),
            self.sized("I", self.kallsyms),
            self.sized("I", self.printk),
            self.sized("Q", self.names),
        ]

    def compress(self, data):
        if self.compression == "zlib":
            packed = zlib.compress(data)
        else:
            require_tool("zstd")
            command = ["zstd", f"--stream-size={len(data)}"]
            packed = subprocess.run(command, input=data, capture_output=True, check=True).stdout
        return self.pack("II", len(packed), len(data)) + packed

    def option(self, number, data):
        return self.pack("HI", number, len(data)) + data

    def write_cpu(self, file, name, cpu, pages):
        start = self.offsets[name, cpu] = file.seek(-file.tell() % self.page_size, 1)
        if self.compression != "none":
            chunks = [self.compress(b"".join(pages[at : at + 10])) for at in range(0, len(pages), 10)]
            return start, file.write(self.pack("I", len(chunks)) + b"".join(chunks)) - 4
        for page in pages:
            file.seek(page, 1) if isinstance(page, int) else file.write(page)
        return start, file.tell() - start

    def patch(self, file, offset, layout, *values):
        end = file.tell()
        file.seek(offset)
        file.write(self.pack(layout, *values))
        file.seek(end)

    def write_version_6(self, file, options):
        file.write(b"".join(self.descriptions()) + self.pack("I", self.cpu_count) + b"options  \0" + options)
        pointers = {}
        for name in filter(None, self.instances):
            pointers[name] = file.tell() + 6
            file.write(self.option(BUFFER, bytes(8) + name.encode() + b"\0"))
        file.write(bytes(2))
        for name, cpus in {"": {}, **self.instances}.items():
            if name:
                self.patch(file, pointers[name], "Q", file.tell())
            table = file.tell() + 10
            file.write(b"flyrecord\0" + bytes(16 * self.cpu_count) + self.sized("Q", f"[{self.clock}]"))
            for cpu, pages in cpus.items():
                self.patch(file, table + 16 * cpu, "QQ", *self.write_cpu(file, name, cpu, pages))

    def write_version_7(self, file, options):
        file.write(self.compression.encode() + b"\0\0" + bytes(8))
        link, flags = file.tell() - 8, int(self.compression != "none")

        def add_options(data):
            self.patch(file, link, "Q", file.tell())
            file.write(self.pack("HHIQ", 0, 0, 0, len(data) + 14) + data + self.option(0, bytes(8)))
            return file.tell() - 8

        for number, data in enumerate(self.descriptions(), 16):
            options += self.option(number, self.pack("Q", file.tell()))
            stored = self.compress(data) if flags else data
            file.write(self.pack("HHIQ", number, flags, 0, len(stored)) + stored)
        link = add_options(options + self.option(CPU_COUNT, self.pack("I", self.cpu_count)))
        for name, cpus in self.instances.items():
            section = file.tell()
            file.write(self.pack("HHIQ", BUFFER, flags, 0, 0))
            table = [self.pack("IQQ", cpu, *self.write_cpu(file, name, cpu, cpus[cpu])) for cpu in cpus]
            self.patch(file, section + 8, "Q", file.tell() - section - 16)
            head = self.pack("Q", section) + f"{name}\0{self.clock}\0".encode()
            table.insert(0, head + self.pack("II", self.page_size, len(cpus)))
            link = add_options(self.option(BUFFER, b"".join(table)))

    def write(self, path="trace.dat"):
        options = [(TRACE_CLOCK, f"[{self.clock}]\0".encode()), *self.options]
        with Path(path).open("wb") as file:
            file.write(b"\x17\x08\x44tracing%d\0" % self.version)
            file.write(
                self.pack("BBI", self.order == ">", self.user_long_size or self.long_size, self.page_size)
            )
            write = self.write_version_6 if self.version == 6 else self.write_version_7
            write(file, b"".join(self.option(*option) for option in options))
        return path


def ticks(cpus=None, **shape):
    """A file of numbered events, and its (time, CPU, number) in order. `cpus` gives each CPU's count."""
    dat = Dat(**shape)
    fields = [
        ("long number", dat.long_size),
        ("short delta", 2),
        ("u16 pair[2]", 4),
        ("__data_loc char[] note", 4),
    ]
    message = '"n=%lu delta=%hd pair=%u,%u note=%s", REC->number, REC->delta, '
    message += "REC->pair[0], REC->pair[1], __get_str(note)"
    dat.formats["test"] = [format_text("tick", 300, fields, message)]
    expected = []
    for cpu, count in (cpus or {0: 300, 2: 200}).items():
        records = []
        for number in range(count):
            # Some need the long form of a record, and some the long form of a time.
            note = b"x" * (150 if number % 50 == 7 else number % 5) + b"\0"
            place = len(note) << 16 | 18 + dat.long_size
            payload = dat.pack("LhHHI", number, -cpu, 1, 513, place) + note
            records.append((10**12 + number * 1000 + number // 90 * 2**28 + cpu, dat.record(300, payload)))
            expected.append((records[-1][0], cpu, number))
        dat.instances.setdefault("", {})[cpu] = dat.pages(records)
    return dat, sorted(expected)


def numbers(found):
    return [(event["ts"], event["cpu"], event["fields"]["number"]) for event in found]
