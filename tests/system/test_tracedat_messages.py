"""Kernel events' messages, from print formats of every kind."""

import os
import random
import re
import socket

import pytest
from harness import events
from kernel_support import in_tracefs, require_namespaces
from tracedat_oracle import check_messages, message_pairs
from tracedat_writer import Dat, format_text

FIELDS = [
    ("int small", 4),
    ("u32 mask", 4),
    ("unsigned long address", 8),
    ("const char * label", 8),
    ("u8 bytes[16]", 16),
    ("u8 four[4]", 4),
    ("u8 six[6]", 6),
    ("char name[6]", 6),
    ("__data_loc u32[] words", 4),
    ("__rel_loc char[] text", 4),
]
KALLSYMS = "".join(
    f"ffffffff8100{address} T {name}\n"
    for address, name in [("1000", "one"), ("1000", "alias"), ("2000", "two"), ("3000", "end")]
)
FLAGS = '{ 1, "A" }, { 6, "BC" }, { (1 << 4), "E" }'


def write(print_formats, **shape):
    dat = Dat(kallsyms=KALLSYMS, printk='0xffffffff82000000 : "constant"\n', **shape)
    dat.formats["test"] = [format_text("e", 10 + at, FIELDS, text) for at, text in enumerate(print_formats)]
    records = []
    for small, mask, address in [(-5, 0x37, 0xFFFFFFFF81002010), (0, 0, 0), (70, 6, 0xFFFFFFFF81001000)]:
        payload = dat.pack("iIQQ", small, mask, address, 0xFFFFFFFF82000000 + (small == 0))
        payload += bytes(range(250, 234, -1)) + bytes([127, 0, 0, 1]) + b"\0\x1b\x21\xaa\xbb\xccname\0\0"
        payload += dat.pack("IIII", 8 << 16 | 72, 3 << 16 | 8, 0xF0, 9) + b"hi\0"
        records += [dat.record(10 + at, payload) for at in range(len(print_formats))]
    dat.instances[""] = {0: dat.pages(list(enumerate(records, 1)))}
    return dat.write()


def test_as_trace_cmd_words_them():
    integers = [
        "%d",
        "%5d|",
        "%-5d|",
        "%05d",
        "%.3d",
        "%.0d",
        "%u",
        "%#x",
        "%#010x",
        "%X",
        "%#o",
        "%hhd",
        "%hu",
        "%ld",
        "%Lx",
        "%zu",
        "%08llx",
    ]
    check_messages(
        write(
            [f'"{conversion}", REC->small' for conversion in integers]
            + [f'"{conversion}", REC->address' for conversion in ["%p", "%ps", "%pS", "%pF", "%pK"]]
            + [f'"{conversion}", REC->bytes' for conversion in ["%pI6", "%pI6c", "%pi6", "%pU", "%pUL"]]
            + [
                r'"100%% \"sure\"\tand" " joined\n"',
                '"%pI4 %pi4 %pM %pmR", REC->four, REC->four, REC->six, REC->six',
                '"[%s] [%8s] [%-8s] [%.2s] [%.*s]", REC->name, REC->name, REC->name, REC->name, 3, REC->name',
                '"%*d|%s|%s", 6, REC->small, REC->label, __get_rel_str(text)',
                f'"%s", __print_flags(REC->mask, "|", {FLAGS})',
                f'"%s", __print_symbolic(REC->mask, {FLAGS}, {{ HI_SOFTIRQ, "HI" }})',
                '"%s %s", __print_hex(REC->bytes, 4), __print_hex_str(REC->bytes, 3)',
                '"%s", __print_array(__get_dynamic_array(words), __get_dynamic_array_len(words) / 4, 4)',
                '"%s", __get_bitmask(words)',
                '"%s%s", REC->mask & 1 ? "odd" : "even", REC->small == 0 ? "!" : ""',
                '"%d %d", REC->mask & (1 | 8 | 64), ~REC->mask & 0xff | 1 << 9',
                '"%lu %lu %d", (u8)REC->small, (unsigned short)REC->small, REC->mask > 6 || REC->small == 0',
                '"%d %d", REC->bytes[1], REC->common_pid',
                '"%lx", REC->address - two',
                '"%d", no_such_function(REC->small)',
                '"%d %d", REC->small',
            ]
        )
    )


def test_addresses_as_trace_cmd_words_them():
    ipv4 = ["%pI4", "%pi4", "%pI4h", "%pI4l", "%pI4n"]
    others = [
        "%pI6",
        "%pI6c",
        "%pi6",
        "%pM",
        "%pMR",
        "%pMF",
        "%pm",
        "%pmR",
        "%pU",
        "%pUb",
        "%pUB",
        "%pUl",
        "%pUL",
    ]
    sockets = ["%pIS", "%pISc", "%pISp", "%pISpc", "%piS"]
    dat = Dat()
    fields = [("u8 four[4]", 4), ("u8 six[6]", 6), ("u8 sixteen[16]", 16), ("u8 socket[28]", 28)]
    formats = [f'"{conversion}", REC->four' for conversion in ipv4]
    formats += [f'"{each}", REC->{"six" if each[2] in "mM" else "sixteen"}' for each in others]
    formats += [f'"{conversion}", REC->socket' for conversion in sockets]
    dat.formats["test"] = [format_text("e", 10 + at, fields, text) for at, text in enumerate(formats)]
    records = []
    for text in ["::", "::1", "2001:db8::8:0:0:1", "fe80:0:1:2:3:4:5:6", "::ffff:10.1.2.3", "1:2::"]:
        address = socket.inet_pton(socket.AF_INET6, text)
        for family, rest in [
            (socket.AF_INET, address[12:] + bytes(20)),
            (socket.AF_INET6, bytes(4) + address + bytes(4)),
        ]:
            payload = address[12:] + address[10:] + address + dat.pack("H", family) + b"\x1f\x90" + rest
            records += [dat.record(10 + at, payload) for at in range(len(formats))]
    dat.instances[""] = {0: dat.pages(list(enumerate(records, 1)))}
    check_messages(dat.write())


def test_where_trace_cmd_fails_the_kernels_wording_is_kept():
    cases = {
        '"%c%+d", REC->name[0], REC->mask': "n+55",
        '"%d %d", REC->mask / REC->four[1], REC->mask % 0': "0 0",
        '"%s", __print_hex(REC->four, 1000000)': "7f 00 00 01",
        '"%*ph %*phC", 3, REC->bytes, 2, REC->bytes': "fa f9 f8 fa:f9",
        '"%s", __print_hex(REC->bytes, sizeof(int))': "fa f9 f8 f7",
        '"%d %d", (REC->mask + 2) * 3 - (REC->mask >> 1) % 4, REC->bytes[REC->mask & 3]': "168 247",
        '"%s", REC->mask & 1 ? "odd" : REC->mask ? "even" : "zero"': "odd",
        '"%d", 110 / (REC->mask - 44)': "10",
        '"%d", REC->bytes[1000000]': "0",
        '"%s", __print_dynamic_array(words, 1)': "f0 00 00 00 09 00 00 00",
        '"%s", __get_cpumask(words)': "4-7,32,35",
    }
    assert [event["message"] for event in events(write(cases))[: len(cases)]] == list(cases.values())


@pytest.mark.parametrize(
    "broken",
    ['"%d", (((', '"%d", ' + "(" * 5000 + "1" + ")" * 5000, '"%d", ' + "-" * 60000 + "1", "", '"open'],
    ids=range(5),
)
def test_a_broken_format_costs_only_its_own_wording(broken):
    first, second = events("--strict", write([broken, '"%d", REC->small']))[:2]
    assert first["fields"] == second["fields"]
    assert first["message"].startswith("[FAILED TO PARSE] small=-5 mask=55 address=0xffffffff81002010 ")
    assert second["message"] == "-5"


@pytest.mark.parametrize(("order", "long_size"), [("<", 8), (">", 4)])
def test_trace_printk(order, long_size):
    dat = Dat(order=order, long_size=long_size, kallsyms="00001000 T caller\t[module]\n00002000 T end\n")
    dat.printk = '0x10 : "%d %s %llx %5lu|%*d %pS\\n"\n0x20 : "%c%hd %pI4 done"\n'
    fields = [("unsigned long ip", long_size), ("const char * fmt", long_size), ("u32 buf[]", 0)]
    dat.formats["ftrace"] = [format_text("bprint", 6, fields, '"%ps: %s", (void *)REC->ip, REC->fmt')]
    first = dat.pack("i8sQLiiL", -1, b"hello", 2**40, 7, 3, 9, 0x1004)
    second = dat.pack("cxh9s", b"z", -2, b"10.0.0.1")
    payloads = [
        dat.pack("LL", 0x1001, address) + rest
        for address, rest in [(0x10, first), (0x20, second), (0x30, b"")]
    ]
    dat.instances[""] = {
        0: dat.pages([(1 + at, dat.record(6, payload)) for at, payload in enumerate(payloads)])
    }
    pairs = message_pairs(dat.write())
    assert [ours["message"] for ours, _ in pairs] == [
        "caller: -1 hello 10000000000     7|  9 caller+0x4",
        "caller: z-2 10.0.0.1 done",
        "caller: (NO FORMAT FOUND at 30)",
    ]
    assert pairs[0][0]["message"] + "\n" == pairs[0][1]["message"]


def test_every_format_of_the_running_kernel():
    require_namespaces()
    dat = Dat(long_size=os.sysconf("SC_LONG_BIT") // 8)
    # Other recordings' probes come and go.
    listing = (
        "find events -path 'events/weft*' -prune -o -name format ! -path 'events/ftrace/*' -print | xargs cat"
    )
    texts = in_tracefs(listing).split("\nname: ")
    dat.formats["kernel"] = ["name: " + text.removeprefix("name: ") + "\n" for text in texts]
    generator, records = random.Random(1), []
    for text in dat.formats["kernel"]:
        payload = bytes(generator.choice([0, 0, 1, 65, 255]) for _ in range(generator.choice([4, 600])))
        records.append(dat.record(int(re.search(r"^ID: (\d+)", text, re.MULTILINE)[1]), payload))
    dat.instances[""] = {0: dat.pages(list(enumerate(records, 1)))}
    found = events("--strict", dat.write())
    assert [len(event["fields"]) for event in found] == [
        len(re.findall(r"\tfield:", text.split("\n\n")[1])) for text in texts
    ]
    assert sum("FAILED TO PARSE" in event["message"] for event in found) < len(found) / 5
