"""An instruction trace as tables, as columns and for ChampSim. The listing is the reference."""

import struct
from itertools import pairwise
from pathlib import Path

import pytest
from convert_support import convert
from harness import weft
from itrace_support import build, instructions, itrace
from python_support import python
from query_support import rows

STACK_POINTER, FLAGS, IP = 6, 25, 26


@pytest.fixture
def listing():
    itrace("count", "--memory", "--", build("itrace/work_and_naps.c", "-O0"))
    return instructions()


def accesses_in(listing):
    return [(line, access) for line in listing for access in line.get("memory", [])]


def test_accesses_have_their_variables_names(listing):
    names = {access.get("variable") for _, access in accesses_in(listing)}
    assert names == {None, "slot", "round", "totals.hits[3]"}
    stored = [
        int(access["value"], 16)
        for _, access in accesses_in(listing)
        if (access["access"], access.get("variable")) == ("write", "totals.hits[3]")
    ]
    assert stored == list(range(2, 2001, 2))
    assert "(totals.hits[3])" in weft("report", "--instructions", "-n", 30).stdout


def test_the_tables(listing):
    keys = "index", "call", "tid", "depth", "asm", "symbol", "offset", "module"
    columns = ", ".join(f'"{key}"' for key in keys)
    assert rows(f"select ip, size, {columns} from instructions") == [
        (int(line["ip"], 16), len(line["bytes"].replace(" ", "")) // 2, *map(line.get, keys))
        for line in listing
    ]
    assert rows('select "index", ip, is_write, address, size, value from accesses') == [
        (
            line["index"],
            int(line["ip"], 16),
            access["access"] == "write",
            int(access["address"], 16),
            access["size"],
            int(access["value"], 16),
        )
        for line, access in accesses_in(listing)
    ]
    assert rows('select "index" from instructions where "index" between 5000 and 5002') == [
        (5000,),
        (5001,),
        (5002,),
    ]
    assert rows('select count(*) from accesses join instructions using ("index")') == [
        (len(accesses_in(listing)),)
    ]


@pytest.mark.unsanitized
def test_pythons_columns(listing):
    script = """
        reader = weft.open("weft.trace")
        print(reader.columns(table="instructions")["ip"].tolist())
        print(reader.dataframe(table="accesses")["address"].tolist())
    """
    assert python(script).stdout.splitlines() == [
        str([int(line["ip"], 16) for line in listing]),
        str([int(access["address"], 16) for _, access in accesses_in(listing)]),
    ]


def champsims_kind(written, read):
    """ChampSim has no field for a branch's kind, and works it out from the registers."""
    others = set(read) - {0, STACK_POINTER, FLAGS, IP}
    if IP not in written:
        return None
    if STACK_POINTER in read and STACK_POINTER in written:
        return "call" if IP in read else "ret"
    return "conditional" if IP in read and FLAGS in read and not others else "jmp"


def test_champsims_format():
    itrace("serve", "--memory", "--", build("itrace/work_and_naps.c", "-O0"))
    listing = instructions()
    convert("out.champsim")
    records = list(struct.iter_unpack("<QBB2s4s2Q4Q", Path("out.champsim").read_bytes()))
    assert [record[0] for record in records] == [int(line["ip"], 16) for line in listing]
    kinds = set()
    for (line, following), record in zip(pairwise(listing), records, strict=False):
        ip, is_branch, is_taken, written, read, *addresses = record
        name = line["asm"].removeprefix("bnd ").removeprefix("notrack ").split()[0]
        kind = name if name in ("call", "ret", "jmp") else "conditional" if name[0] == "j" else None
        assert (champsims_kind(written, read), is_branch) == (kind, kind is not None), line
        if kind == "conditional":
            assert is_taken == (int(following["ip"], 16) != ip + len(line["bytes"].replace(" ", "")) // 2)
        kinds.add((kind, is_taken))
        if line["module"] == "naps":
            for access, slots in ("write", addresses[:2]), ("read", addresses[2:]):
                expected = [
                    int(one["address"], 16) for one in line.get("memory", []) if one["access"] == access
                ]
                assert [address for address in slots if address] == expected
    assert kinds == {(None, 0), ("conditional", 0), ("conditional", 1), ("call", 1), ("ret", 1), ("jmp", 1)}
