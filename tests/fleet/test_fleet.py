"""The tables in pyarrow, DuckDB and Spark."""

import random
import re
import shutil
import warnings
from collections import Counter, defaultdict
from decimal import Decimal
from pathlib import Path

import duckdb
import pyarrow
import pyarrow.parquet
import pytest
import weft
from explain_support import Timeline, explain_recorder
from harness import SOURCE, program, run
from query_support import MS, ODD_EVENT, WAITS, query, recipes, rows, write_odd_values, write_service


def test_three_engines_find_the_main_cause_of_slow_requests_on_each_host(spark, tmp_path):
    choose, planted, paths = random.Random(21), defaultdict(Counter), []
    Path("fleet").mkdir()
    for number in range(200):
        host = f"web-{number % 20:02}"
        # The cause with the most time is that of the fast requests, which must not count.
        waits = [
            (choose.choice(["sleep", "futex", "child"]), choose.randint(11 * MS, 90 * MS)) for _ in range(3)
        ]
        for cause, ns in waits:
            planted[host][cause] += ns
        paths.append(write_service(tmp_path / f"fleet/{number}", host, waits + [("poll", 9 * MS)] * 30))
    expected = [(host, *causes.most_common(1)[0]) for host, causes in sorted(planted.items())]
    assert {cause for _, cause, _ in expected} == set(WAITS) - {"poll"}
    question = recipes()["The main cause of slow requests, by host"]

    assert rows(question, "fleet") == expected

    for path in paths:
        weft.open(path).to_parquet("tables", "parts")
    with duckdb.connect() as database:
        database.sql("create view parts as from 'tables/parts/*.parquet'")
        assert database.sql(question).fetchall() == expected

    parts = weft.spark.read(spark, paths, "parts")
    parts.createOrReplaceTempView("parts")
    assert [tuple(row) for row in spark.sql(question).collect()] == expected
    assert parts.rdd.getNumPartitions() == 200 and weft.spark.problems(parts) == []


def test_damaged_traces_are_reported_and_the_job_goes_on(spark, tmp_path):
    for name in ("whole", "cut", "garbled"):
        write_service(name, name, [("sleep", MS)] * 10)
    data = Path("cut/events").read_bytes()
    Path("cut/events").write_bytes(data[: len(data) // 2])
    Path("garbled/metadata").write_text("/* CTF 1.8 */ trace {")
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        spans = weft.spark.read(spark, ["whole", "cut", "garbled", "missing"], "spans")
        assert dict(spans.groupBy("host").count().collect()) == {"whole": 10, "cut": 4}
    for reported in (
        weft.spark.problems(spans),
        [one.message for one in caught if one.category is weft.TraceWarning],
    ):
        damaged = {Path(one.path).relative_to(tmp_path).parts[0] for one in reported if one.is_damage}
        assert damaged == {"cut", "garbled", "missing"}
    with pytest.raises(weft.Error, match="did you mean spans"), pytest.warns(weft.TraceWarning):
        weft.spark.read(spark, "whole", "span")


def test_spark_takes_events_whose_fields_differ(spark):
    for name, fields, values in (("old", "id", [1]), ("new", "id size", [2, 2**64 - 1])):
        timeline = Timeline(more_events={"app:put": ("", fields)})
        timeline.add(100, 1, "app:put", *values)
        timeline.write(name)
    found = weft.spark.read(spark, ["old", "new"], "app:put").select("id", "size").collect()
    assert sorted(map(tuple, found)) == [(1, None), (2, Decimal(2**64 - 1))]
    odd = weft.spark.read(spark, write_odd_values(), ODD_EVENT, ["pair", "list", "blob"]).collect()[5]
    assert odd.asDict(recursive=True) == {"pair": {"a": 5, "b": "b"}, "list": [5, 7], "blob": b"\5\xff"}


def test_parquet_folders(tmp_path):
    names = ["../up", "..", "_hidden", "x" * 300]
    timeline = Timeline(more_events={name: ("", "n") for name in names})
    for time, name in enumerate(names):
        timeline.add(time, 1, name, time)
    timeline.write("names")
    for _ in range(2):
        counts = weft.open("names").to_parquet("out/tables")
    assert [counts[name] for name in (*names, "events", "spans")] == [
        1,
        1,
        1,
        1,
        4,
        0,
    ] and "app:work_end" not in counts
    files = [path.relative_to("out") for path in Path("out").rglob("*") if path.is_file()]
    assert len(files) == len(counts) and all(
        len(path.parts) == 3 and path.parts[1][0] not in "._" for path in files
    )
    # A later recording under the same path adds to the folder.
    shutil.rmtree("names")
    weft.open(write_service("names", "later", [("sleep", 5)])).to_parquet("out/tables")
    found = duckdb.sql("select distinct host, trace from 'out/tables/events/*.parquet'").fetchall()
    assert set(found) == {(host, str(tmp_path / "names")) for host in (None, "later")}
    odd = weft.open(write_odd_values())
    odd.to_parquet("odd-tables", ODD_EVENT)
    [path] = Path("odd-tables").rglob("*.parquet")
    with path.open("rb") as file:
        stored = pyarrow.parquet.read_table(file)
    assert stored.to_pylist() == pyarrow.table(odd.arrow(ODD_EVENT, origin=True)).to_pylist()


def test_a_recording_and_the_manual_s_examples(spark, capsys):
    run(*explain_recorder("bpf"), "record", "--explain", "--", program("shop"))
    reader = weft.open()
    for name in reader.tables:
        table = pyarrow.table(reader.arrow(name))
        table.validate(full=True)
        assert table.to_pylist() == query(f'select * from "{name}"'), name
    exec("\n".join(re.findall(r"```python\n(.*?)```", (SOURCE / "docs/fleet.md").read_text(), re.DOTALL)), {})
    assert re.search(
        r"shop:checkout.*'spans': 400.*sum\(ns\).*\| *lock\|", capsys.readouterr().out, re.DOTALL
    )
