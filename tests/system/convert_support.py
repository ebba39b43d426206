"""Makes traces to convert, and compares traces."""

import json
import random
import re
import struct

import ctf_traces
from harness import weft
from tracedat_writer import Dat, format_text

STACK_RECORDS = ("ftrace:kernel_stack", "ftrace:user_stack")


def convert(*arguments, **options):
    """Converts to the last argument, and returns what weft said."""
    return weft("convert", *arguments[:-1], "-o", arguments[-1], **options).stderr


def contents(*arguments):
    """What weft says of each event, sorted, but for its source and a message that says nothing."""
    text = weft("report", "--format", "jsonl", *arguments).stdout
    return sorted(
        re.sub(r'(,"message":"\[FAILED.*|,"instance":"\w+"|,"trace":\d+)}\n', "}\n", text).split("\n")[:-1]
    )


def check_same(found, expected):
    """pytest would take minutes to word the difference between two long lists."""
    for one, other in zip(found, expected, strict=False):
        assert one == other or one[:1] == "{" and json.loads(one) == json.loads(other), (one, other)
    assert len(found) == len(expected)


ROLES = {
    "[": "span-begin",
    "]": "span-end",
    "<": "keyed-begin",
    ">": "keyed-end",
    "=": "counter",
    ".": "mark",
}
SUFFIXES = {"[": "_begin", "]": "_end", "<": "_begin", ">": "_end", "=": "", ".": ""}


def span_trace(path, script):
    """From (time, tid, "a[", number). The last letter is one of ROLES, and the number is the one field."""
    kinds = sorted({kind for _, _, kind, _ in script})
    body = """clock { name = monotonic; };
        stream { event.header := struct { u8 id; u64 timestamp; }; event.context := struct { u32 pid, tid; }; };"""
    for index, kind in enumerate(kinds):
        field = {"[": "id", "]": "status", "=": "value"}.get(kind[-1], "key")
        body += f"""event {{ id = {index}; name = "t:{kind[:-1]}{SUFFIXES[kind[-1]]}";
            model.emf.uri = "weft:{ROLES[kind[-1]]}"; fields := struct {{ u64 {field}; }}; }};"""
    data = b"".join(
        struct.pack("<BQIIQ", kinds.index(kind), time, 1, tid, number) for time, tid, kind, number in script
    )
    return ctf_traces.write(path, ctf_traces.tsdl(body), data)


def random_text(chance):
    return "".join(chance.choices("ab %s\\\"'\n\té☃", k=chance.choice([0, 1, 5, 130])))


def random_integer(chance, bits, is_signed):
    number = chance.choice([0, 2**bits - 1, 2 ** (bits - 1), chance.getrandbits(bits)])
    return number - 2 ** (bits - 1) if is_signed else number


def integer_class(size, is_signed=False, order="little"):
    kind = "signed" if is_signed else "unsigned"
    return {"type": f"fixed-length-{kind}-integer", "length": 8 * size, "byte-order": f"{order}-endian"}


def structure_class(members):
    return {
        "type": "structure",
        "member-classes": [{"name": name, "field-class": kind} for name, kind in members],
    }


def random_class(chance, depth=0):
    """A CTF 2 field class, and a function that gives a random value of it as (JSON, bytes)."""
    kind = chance.choice(
        ["integer"] * 3 + ["real", "string"] + ["array", "structure", "selected"] * (depth < 3)
    )
    if kind == "integer":
        size, is_signed, order = (
            chance.choice([1, 2, 3, 4, 8]),
            chance.random() < 0.5,
            chance.choice(["little", "big"]),
        )
        extra = chance.choice(
            [{}, {"preferred-display-base": 16}, {"mappings": {"zero": [[0, 0]], "some": [[1, 99]]}}]
        )

        def integer():
            number = random_integer(chance, 8 * size, is_signed)
            return number, number.to_bytes(size, order, signed=is_signed)

        return integer_class(size, is_signed, order) | extra, integer
    if kind == "real":
        layout = chance.choice(["<f", "<d"])

        def real():
            data = struct.pack(layout, chance.choice([0.0, 0.1, -1e30, chance.random()]))
            return struct.unpack(layout, data)[0], data

        bits = 8 * struct.calcsize(layout)
        return {
            "type": "fixed-length-floating-point-number",
            "length": bits,
            "byte-order": "little-endian",
        }, real
    if kind == "string":
        return {"type": "null-terminated-string"}, lambda: (
            text := random_text(chance),
            text.encode() + b"\0",
        )
    if kind == "structure":
        return random_structure(chance, depth + 1)
    (first, make_first), (second, make_second) = (
        random_class(chance, depth + 1),
        random_class(chance, depth + 1),
    )

    def several(count):
        made = [make_first() for _ in range(count)]
        return [value for value, _ in made], b"".join(data for _, data in made)

    if kind == "array":
        length = chance.randint(1, 3)
        return {
            "type": "static-length-array",
            "length": length,
            "element-field-class": first,
        }, lambda: several(length)
    place = {"path": ["n"]}
    options = [
        {"name": name, "selector-field-ranges": [bounds], "field-class": option}
        for name, bounds, option in (("none", [0, 0], first), ("any", [1, 9], second))
    ]
    inner, make = chance.choice(
        [
            (
                {
                    "type": "dynamic-length-array",
                    "length-field-location": place,
                    "element-field-class": first,
                },
                several,
            ),
            (
                {"type": "variant", "selector-field-location": place, "options": options},
                lambda n: make_second() if n else make_first(),
            ),
            (
                {
                    "type": "optional",
                    "selector-field-location": place,
                    "selector-field-ranges": [[1, 9]],
                    "field-class": first,
                },
                lambda n: make_first() if n else (None, b""),
            ),
        ]
    )

    def selected():
        value, data = make(number := chance.randint(0, 3))
        return {"n": number, "it": value}, bytes([number]) + data

    return structure_class([("n", integer_class(1)), ("it", inner)]), selected


def random_structure(chance, depth, names=("a", "b", "event", "string", "_c", "common_pid")):
    members = {name: random_class(chance, depth) for name in chance.sample(names, chance.randint(1, 4))}

    def make():
        made = {name: make_member() for name, (_, make_member) in members.items()}
        return {name: value for name, (value, _) in made.items()}, b"".join(data for _, data in made.values())

    return structure_class([(name, kind) for name, (kind, _) in members.items()]), make


def random_ctf(path, seed, count=150):
    """A CTF 2 trace of random types. Returns each event's (time, name, fields, context)."""
    chance = random.Random(seed)
    context, make_context = random_structure(chance, 1, ("w", "x", "y", "z"))
    header = [
        ("id", integer_class(1) | {"roles": ["event-record-class-id"]}),
        ("time", integer_class(8) | {"roles": ["default-clock-timestamp"]}),
    ]
    origin = chance.choice([0, -5, 1_700_000_000])
    parts = [
        {"type": "preamble", "version": 2},
        {
            "type": "clock-class",
            "id": "c",
            "name": "c",
            "frequency": 10**9,
            "offset-from-origin": {"seconds": origin},
        },
        {
            "type": "data-stream-class",
            "default-clock-class-id": "c",
            "event-record-header-field-class": structure_class(header),
            "event-record-common-context-field-class": context,
        },
    ]
    kinds = [
        (name, *random_structure(chance, 0)) for name in ("app:one", "two", "odd name:with-marks", "app:one")
    ]
    for index, (name, payload, _) in enumerate(kinds):
        parts.append(
            {"type": "event-record-class", "id": index, "name": name, "payload-field-class": payload}
        )
    data, expected, time = b"", [], 0
    for _ in range(count):
        time += chance.choice([0, 1, 1000, 2**27, 2**32, 2**45])
        name, _, make = kinds[index := chance.randrange(len(kinds))]
        (context_value, context_data), (fields, field_data) = make_context(), make()
        data += struct.pack("<BQ", index, time) + context_data + field_data
        expected.append((origin * 10**9 + time, name, fields, context_value))
    ctf_traces.write(path, "".join(f"\x1e{json.dumps(part)}\n" for part in parts).encode(), data)
    return expected


def random_tracedat(path, seed):
    """A trace.dat of a random machine and random formats, with losses."""
    chance = random.Random(seed)
    dat = Dat(
        order=chance.choice("<>"), long_size=chance.choice([4, 8]), clock=chance.choice(["mono", "local"])
    )
    choices = [
        ("s64 {}", 8),
        ("u8 {}", 1),
        ("short {}", 2),
        ("char {}[6]", 6),
        ("u16 {}[3]", 6),
        ("void * {}", dat.long_size),
    ]
    sizes = {}

    def noise(size):
        """Readers differ in how they show what is not UTF-8."""
        return (
            "".join(chance.choices("\0\1 az\x7fé", k=size))
            .encode()[:size]
            .decode(errors="ignore")
            .encode()
            .ljust(size)
        )

    for number in range(300, 304):
        fields = [
            (text.format(f"f{index}"), size)
            for index, (text, size) in enumerate(chance.choices(choices, k=4))
        ]
        sizes[number] = [size for _, size in fields]
        fields.append((chance.choice(["__data_loc char[] rest", "__data_loc u32[] rest"]), 4))
        dat.formats.setdefault("test", []).append(format_text(f"e{number}", number, fields, '"hello"'))
    for cpu in chance.sample(range(4), 3):
        records, time = [], 10**9
        for _ in range(200):
            time += chance.choice([1, 50, 2**27, 2**33])
            number, rest = chance.choice(list(sizes)), noise(4 * chance.choice([0, 2, 40]))
            payload = (
                b"".join(noise(size) for size in sizes[number])
                + dat.pack("I", len(rest) << 16 | 12 + sum(sizes[number]))
                + rest
            )
            records.append(
                (time, dat.record(number, payload, chance.choice([0, 100, 200, 300]), chance.choice([0, 1])))
            )
        lost = dat.page(time + 5, dat.entry(0, records[0][1]), lost=chance.randint(1, 1000))
        dat.instances.setdefault("", {})[cpu] = [*dat.pages(records), lost]
    return dat.write(path)
