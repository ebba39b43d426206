"""The tables as Arrow streams and as NumPy's columns. tests/fleet reads them with Arrow's own libraries."""

import ctypes
import errno
import json
from pathlib import Path

import ctf_traces
import pytest
from arrow_support import Stream, batches_of
from explain_support import Timeline
from harness import BUILD, SOURCE
from python_support import python
from query_support import ODD_EVENT, query, write_odd_values, write_service

PRELUDE = f"""
        sys.path.append({str(SOURCE / "tests/system")!r})
        from arrow_support import *
        import json, warnings
"""
TABLES = ["events", "spans", "parts", "threads", "thread_states", "syscalls", "app:work_begin"]


def test_arrow_numpy_and_sql_have_the_same_rows():
    traces = [
        write_service("a", "alpha", [("sleep", 500), ("poll", 70)]),
        write_service("b", "beta", [("child", 9)]),
    ]
    script = """
        reader = weft.open("a", "b")
        found = {table: rows_of(reader.arrow(table)) for table in sys.argv[1:]}
        for table, rows in found.items():
            columns = {name: cells.tolist() for name, cells in reader.columns(table=table).items()}
            assert rows and columns == {name: [row[name] for row in rows] for name in rows[0]}, table
        assert set(found) < set(reader.tables)
        print(json.dumps(found))
    """
    found = json.loads(python(PRELUDE + script, *TABLES).stdout)
    paths = [Path(trace).resolve() for trace in traces]
    assert found == {table: query(f'select * from "{table}"', *paths) for table in TABLES}


def test_every_form_of_value():
    script = r"""
        rows = rows_of(weft.open("odd").arrow(sys.argv[1]))
        assert [row["text"] for row in rows] == [event["text"] for event in weft.open("odd")]
        assert rows[5] == {
            "time_ns": None, "event": sys.argv[1], "cpu": None, "pid": None, "tid": None, "comm": None,
            "text": r"café \xff", "Text": 5, "big": 2**64 - 6, "blob": b"\5\xff", "list": [5, 7],
            "pair": {"a": 5, "b": "b"}, "host": 9, "real": 2.5, "tag": 1, "either": "w",
        }, rows[5]
        assert rows[0]["either"] == "5"
        # Where one kind of event lacks another's fields, they are absent.
        mixed = rows_of(weft.open("odd", "service").arrow("*", ["event", "pair", "list", "blob", "either"]))
        others = [set(row.values()) for row in mixed if row["event"] == "app:work_end"]
        assert others == [{"app:work_end", None}] and [row["pair"] for row in mixed if row["list"]][5]["a"] == 5
    """
    write_odd_values()
    write_service("service", "a", [("sleep", 5)])
    python(PRELUDE + script, ODD_EVENT)


def test_selections_errors_and_warnings():
    timeline = Timeline()
    for number in range(4):
        timeline.add(100 * number, 1, "app:work_begin", number)
        timeline.add(100 * number + 50, 1, "app:work_end")
    timeline.lose(170, 180)
    timeline.write()
    script = """
        reader = weft.open()
        warnings.simplefilter("ignore", weft.LossWarning)
        assert rows_of(reader.select(filter="id > 1").arrow("app:work_begin", "id")) == [{"id": 2}, {"id": 3}]
        assert rows_of(reader.select(begin_ns=200).arrow("spans", "begin_ns")) == [{"begin_ns": 200}, {"begin_ns": 300}]
        assert rows_of(reader.select("app").select("*_end").arrow("events", "event")) == [{"event": "app:work_end"}] * 4
        assert rows_of(reader.select("*_end").arrow("app:work_begin")) == []
        assert list(rows_of(reader.arrow("threads", origin=True))[0])[-2:] == ["host", "trace"]
        with raises(weft.Error, "did you mean spans"):
            reader.arrow("span")
        with raises(weft.Error, "did you mean begin_ns"):
            reader.arrow("spans", ["begin"])
        with raises(weft.Error, "needs every event"):
            reader.select(cpus=0).arrow("spans")
        warnings.simplefilter("error", weft.LossWarning)
        with raises(OSError, "the tracer lost 5 events"):
            rows_of(reader.arrow("parts"))
        capsule, unused = (reader.arrow("events").__arrow_c_stream__() for _ in range(2))
        reader.close()
        with raises(OSError, "the reader is closed"):
            batches_of(stream_in(capsule))
    """
    python(PRELUDE + script)


@pytest.mark.unsanitized
def test_the_library_s_stream_has_batches_and_outlives_its_reader():
    packets = [ctf_traces.packet(n, range(1000 * n, 1000 * n + 250)) for n in range(300)]
    ctf_traces.write("ticks", ctf_traces.PACKETS, b"".join(packets))
    library = ctypes.CDLL(BUILD / "lib/libweft.so", use_errno=True)
    library.weft_open.restype = ctypes.c_void_p
    reader = ctypes.c_void_p(library.weft_open((ctypes.c_char_p * 1)(b"ticks"), ctypes.c_size_t(1)))
    stream = Stream()

    def export(table, column):
        names = (ctypes.c_char_p * 1)(column)
        return library.weft_export_arrow(
            reader, table, names, ctypes.c_size_t(1), None, None, ctypes.byref(stream)
        )

    assert (export(b"app:tock", b"n"), ctypes.get_errno(), bool(stream.release)) == (-1, errno.ENOENT, False)
    assert export(b"app:tick", b"n") == 0
    library.weft_close(reader)
    batches = batches_of(stream)
    assert [len(batch) for batch in batches] == [65_536, 75_000 - 65_536]
    assert [row["n"] for batch in batches for row in batch] == list(range(250)) * 300
