"""`weft query`: its tables against the other commands, and its SQL against SQLite's own tables."""

import csv
import io
import json
import random
import sqlite3
import statistics
from pathlib import Path

import ctf_traces
import pytest
from explain_support import Timeline, explain, explain_recorder
from harness import events, program, run, weft
from query_support import MS, ODD_TEXTS, query, recipes, rows, write_odd_values, write_service
from server_support import Client, explaining, threaded_server


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    folder = tmp_path_factory.mktemp("shop")
    run(*explain_recorder("bpf"), "record", "--explain", "--", program("shop"), cwd=folder)
    return folder / "weft.trace"


def test_events_are_those_of_report(shop):
    expected = events(shop)
    found = query("select time_ns as ts, event, cpu, pid, tid, comm, fields from events", shop)
    for row, event in zip(found, expected, strict=True):
        assert row | {"fields": json.loads(row["fields"])} == {key: event[key] for key in row}
    orders = [event["fields"] for event in expected if event["event"] == "shop:order"]
    assert orders and query(f'select {", ".join(orders[0])} from "shop:order"', shop) == orders
    wakes = [(one["fields"]["pid"], one["pid"]) for one in expected if one["event"] == "sched:sched_waking"]
    assert rows("select pid, event_pid from sched_waking", shop) == wakes


def test_spans_parts_and_threads_are_those_of_explain(shop):
    explained = explain("--top", 100_000, shop)
    spans = {(row["name"], row["begin_ns"]): row for row in query("select * from spans", shop)}
    parts = query("select * from parts", shop)
    assert len(spans) == len(explained["spans"]) == 400
    for span in explained["spans"]:
        row = spans[span["name"], span["begin_ns"]]
        assert json.loads(row["fields"]) == span["fields"]
        assert all(row[key] == span[key] for key in ("duration_ns", "pid", "tid"))
        keys = ("state", "cause", "ns", "count", "function", "syscall", "variable")
        own = [[part[key] for key in keys] for part in parts if part["span_id"] == row["id"]]
        assert own == [[part.get(key) for key in keys] for part in span["parts"]]
    keys = ("tid", "running_ns", "runnable_ns", "blocked_ns", "unknown_ns")
    times = sorted(tuple(thread[key] for key in keys) for thread in explained["threads"])
    assert rows(f"select {', '.join(keys)} from threads where running_ns is not null", shop) == times
    sums = ", ".join(f"sum(duration_ns * (state = '{key[:-3]}'))" for key in keys[1:])
    assert rows(f"select tid, {sums} from thread_states group by tid", shop) == times


def test_every_stack_id_leads_to_its_frames(shop):
    for table in ("events", "parts", "thread_states"):
        ids = f"select user_stack_id as id from {table} union select kernel_stack_id from {table}"
        [(count, known)] = rows(f"select count(id), sum(id in (select id from stacks)) from ({ids})", shop)
        assert count == known > 0
    waits = events("-e", "stack:switch", "--lines", shop)
    found = rows(
        """select e.time_ns, e.tid, f.symbol, f.line from "stack:switch" e join stacks s on s.id = e.user_stack_id
           join frames f on f.id = s.frame_id order by 1, 2, s.depth""",
        shop,
    )
    assert found and found == [
        (event["ts"], event["tid"], frame.get("symbol") or None, frame.get("line"))
        for event in sorted(waits, key=lambda event: (event["ts"], event["tid"]))
        for frame in event["context"].get("callstack_user", [])
    ]
    # Two traces of one program share their stacks, or a join would count everything twice.
    assert rows("select count(*) from stacks", shop, shop) == rows("select count(*) from stacks", shop)


def test_the_recipes_for_requests():
    with threaded_server("http") as server, Client(server.port) as client, explaining(server.pid):
        for number in range(5):
            client.get(f"/items/{number}")
        client.get("/lock")
    results = {name: query(sql) for name, sql in recipes().items()}
    assert {row["endpoint"]: row["spans"] for row in results["Latency by endpoint"]} == {
        "GET /lock": 1,
        "GET /items/{id}": 5,
    }
    # Whatever the machine did meanwhile, the recipes say what `weft explain` says.
    spans = explain()["spans"]
    [slow] = (span for span in spans if span["fields"]["request"] == "GET /lock")
    causes = {
        row["cause"]: row["total_ns"]
        for row in results["Causes by endpoint"]
        if row["endpoint"] == "GET /lock"
    }
    assert causes == {
        cause: sum(part["ns"] for part in slow["parts"] if part["cause"] == cause)
        for cause in {part["cause"] for part in slow["parts"]}
    }
    lock = results["Locks by wait"][0]
    assert (lock["variable"], lock["waiter"], lock["holder"]) == (
        "cache_lock",
        "lookup_cache",
        "refresher",
    )
    assert "cache_lock" in [row["variable"] for row in results["Futexes by wait"]]
    assert "lookup_cache" in [row["function"] for row in results["The stack of the longest wait for a lock"]]
    assert "request:http_end" in [row["event"] for row in results["The events of the slowest span"]]


def test_each_machine_is_explained_by_itself():
    """The traces have the same thread ids and times."""
    write_service("a", "alpha", [("sleep", 30 * MS), ("poll", 20 * MS), ("poll", 9 * MS), ("poll", 9 * MS)])
    write_service("b", "beta", [("child", 15 * MS)])
    write_service("c", "beta", [("futex", 20 * MS), ("child", 15 * MS)])
    question = recipes()["The main cause of slow requests, by host"]
    assert rows(question, ".") == [("alpha", "sleep", 30 * MS), ("beta", "child", 30 * MS)]
    joined = "select s.trace, sum(p.ns) - s.duration_ns from spans s join parts p on p.span_id = s.id group by s.id"
    assert rows(joined, "a", "b", "c") == [("a", 0)] * 4 + [("b", 0)] + [("c", 0)] * 2
    assert rows("select count(*) from spans where host = 'beta' and trace != 'b'", "a", "b", "c") == [(2,)]
    assert (
        "host" in query("select * from spans", "a", "b")[0]
        and "host" not in query("select * from spans", "a")[0]
    )


def test_a_trace_of_spans_joins_its_machine_s_trace_of_switches():
    kernel, user = Timeline(), Timeline()
    user.events = {name: fields for name, fields in user.events.items() if name.startswith("app:")}
    kernel.switch(90, 0, 1)
    user.add(100, 1, "app:work_begin", 7)
    kernel.switch(110, 1, 2, state=0)
    kernel.switch(190, 2, 1, state=0)
    user.add(200, 1, "app:work_end")
    kernel.switch(210, 1, 0)
    kernel.write("kernel", 'hostname = "one";')
    user.write("user", 'hostname = "one";')
    write_service("other", "two", [("sleep", 500)])
    found = rows("select cause, ns, trace from parts where host = 'one'", "kernel", "other", "user")
    assert found == [("preempted", 80, "user"), ("cpu", 20, "user")]


@pytest.mark.unsanitized
def test_parts_has_every_span_of_several_pages():
    timeline, count = Timeline(), 26_000
    for number in range(count):
        timeline.add(100 * number, 1, "app:work_begin", number)
        timeline.add(100 * number + 1 + number % 3, 1, "app:work_end")
    timeline.add(100 * count, 1, "app:work_begin", count)
    timeline.add(100 * count + 50, 1, "app:step_begin", 0)
    timeline.write()
    total = sum(1 + number % 3 for number in range(count))
    assert rows("select count(*), count(distinct span_id), sum(ns) from parts") == [(count, count, total)]


def test_a_command_is_a_span():
    run(*explain_recorder("bpf"), "record", "--explain", "--", "true")
    [span] = explain()["spans"]
    found = rows(
        "select name, duration_ns, fields ->> 'command', sum(ns) from spans join parts on span_id = id"
    )
    assert found == [("process:command", span["duration_ns"], "true", span["duration_ns"])]


@pytest.fixture
def plain():
    """A trace, and a database of SQLite's own with the same rows."""
    choose, timeline, database = random.Random(21), Timeline(), sqlite3.connect(":memory:")
    database.execute("create table events(time_ns integer, event text, cpu integer, tid integer, comm text)")
    database.execute("create table spans(name text, begin_ns integer, duration_ns integer, tid integer)")
    for number in range(600):
        tid, cpu, kind = choose.randint(1, 5), choose.randint(0, 2), choose.choice(["app:work", "app:step"])
        begin, duration = 10 * number, choose.randint(1, 9)
        timeline.add(begin, tid, kind + "_begin", number, cpu=cpu)
        timeline.add(begin + duration, tid, kind + "_end", cpu=cpu)
        for time, name in ((begin, kind + "_begin"), (begin + duration, kind + "_end")):
            database.execute("insert into events values (?, ?, ?, ?, ?)", (time, name, cpu, tid, f"t{tid}"))
        database.execute("insert into spans values (?, ?, ?, ?)", (kind, begin, duration, tid))
    timeline.write()
    return database


CONDITIONS = """
    time_ns > 100 and time_ns < 200; time_ns >= 100 and time_ns <= 200; time_ns = 100; time_ns = 100.5; time_ns > 99.5
    time_ns < -0.5; time_ns > '5900'; time_ns < 'a'; time_ns > 1e30; time_ns > null; time_ns between 9 and 3
    time_ns in (10, 20, 7); cpu = 1; cpu = '1'; cpu = 1.0; cpu = -1; cpu = 4294967297; cpu in (0, '2'); cpu in (null)
    cpu in (1, 2) and cpu in (0, 1); cpu not in (1); cpu < 2; tid = 1; tid in (2, 3) and cpu = 0; tid is 2; tid = 0
    event = 'app:work_end'; event = 'APP:WORK_END' collate nocase; event in ('app:step_end', 'none'); event = 'app'
    event like 'app:s%'; event > 'app:t'; event = 5; cpu = 1 or tid = 2; (cpu = 1 and tid = 3) or (time_ns < 90 and cpu = 1)
    (cpu = 1 and tid = 3 and comm = 't3') or (time_ns < 900 and time_ns > 5 and cpu = 1); tid in (select tid from spans where begin_ns < 15)
"""
JOINS = """
    spans s join events e on e.tid = s.tid and e.time_ns between s.begin_ns and s.begin_ns + s.duration_ns
    spans s join events e on e.time_ns > s.begin_ns and e.time_ns < s.begin_ns + 25 and e.cpu = 1
    spans s join events e on e.time_ns = s.begin_ns or e.time_ns = s.begin_ns + s.duration_ns or e.tid = s.duration_ns + 4
    spans s left join events e on e.time_ns = s.begin_ns + 3 and e.event = s.name || '_end'
    spans s full join events e on e.time_ns = s.begin_ns + 3 and e.tid in (1, 2)
    spans s join events e on e.time_ns = cast(s.begin_ns as text) where s.begin_ns between 100 and 3000
    events e join spans s on s.begin_ns = e.time_ns where s.duration_ns > (select avg(duration_ns) from spans o where o.tid = s.tid)
"""


def test_conditions_and_joins_give_what_they_give_on_plain_tables(plain):
    conditions = [one for line in CONDITIONS.strip().split("\n") for one in line.split(";")]
    statements = [f"select count(*) as n, sum(time_ns) as sum from events where {one}" for one in conditions]
    statements += [
        f"select count(*) as n, sum(e.time_ns + s.tid) as sum from {one}" for one in JOINS.strip().split("\n")
    ]
    found = rows(";".join(statements))
    assert dict(zip(statements, found, strict=True)) == {
        sql: plain.execute(sql).fetchone() for sql in statements
    }


def test_a_range_of_time_is_sought_and_the_rest_is_not_read():
    packets = [ctf_traces.packet(n, range(1000 * n + 1, 1000 * n + 101), size=4096) for n in range(1000)]
    packets[20] = b"\xff" * 4096
    ctf_traces.write("weft.trace", ctf_traces.PACKETS, b"".join(packets))
    assert weft("query", "--strict", "select count(*) from events", status=1).stderr
    late = weft("query", "--strict", "select count(*) from tick where time_ns >= 900000")
    assert (late.stdout.split(), late.stderr) == (["count(*)", "10000"], "")


@pytest.mark.parametrize("count", [1, 2, 101, 140_000])
def test_percentiles_are_exact(count):
    write_service("weft.trace", "a", [])
    numbers = sorted(n * 7919 % 10007 - 5000.5 for n in range(1, count + 1))
    series = f"with recursive s(n) as (select 1 union all select n + 1 from s where n < {count})"
    [found] = rows(
        f"""{series} select median(x), percentile(x, 0), percentile_cont(x, 1), percentile(x, 99), percentile_disc(x, 0.9)
            from (select n * 7919 % 10007 - 5000.5 as x from s union all select null)"""
    )
    high = statistics.quantiles(numbers, n=100, method="inclusive")[98] if count > 1 else numbers[0]
    expected = (statistics.median(numbers), numbers[0], numbers[-1], high, numbers[-(-9 * count // 10) - 1])
    assert found == pytest.approx(expected, abs=1e-6)


def test_text_from_a_trace_stays_text():
    trace, table = write_odd_values(), '"odd ""one""; --"'
    found = query(f"select * from {table}", trace)
    assert [row["text"] for row in found] == [text.decode(errors="replace") for text in ODD_TEXTS]
    assert list(found[1].items())[6:] == [
        *{"text": "", "Text_": 1, "big": 2**64 - 2, "blob": "01ff", "list": "[1,7]"}.items(),
        *{"pair": '{"a":1,"b":"b"}', "host": 9, "real": 0.5, "tag": 1, "either": "w"}.items(),
    ]
    assert rows(f"select either, list ->> 1 from {table} where big = 0xffffffffffffffff", trace) == [(5, 7)]
    cells = csv.reader(
        io.StringIO(weft("query", "--format", "csv", f"select text from {table}", trace).stdout)
    )
    assert [cell for [cell] in cells] == [
        *("text", "plain", "", "'=1+1", "'; drop table spans; --", r'a,"b"\n\x1b[2J', r"café \xff")
    ]
    text = weft("query", f"select text, Text_ from {table}", trace).stdout.splitlines()
    assert len(text) == 7 and len({len(line) for line in text}) == 1 and "\x1b" not in "".join(text)
    listed = query("--tables", trace)
    assert {"table": 'odd "one"; --', "column": "big", "type": "UNSIGNED INTEGER", "hidden": False} in listed
    assert "\nspans(id INTEGER, name TEXT, begin_ns" in weft("query", "--tables", trace).stdout


@pytest.mark.parametrize(
    ("sql", "words"),
    [
        ("select * from span", "did you mean spans"),
        ('select "nmae" from spans', "no such column: nmae"),
        ("select * from app:work_end", "in double quotes"),
        ("select percentile(duration_ns, 101) from spans", "from 0 to 100"),
        ("select median(name) from spans", "takes only numbers"),
        ("delete from spans", "may not be modified"),
        ("/* */ ;", "the query is empty"),
    ],
)
def test_a_bad_query_is_refused_in_words(sql, words):
    write_service("weft.trace", "a", [("sleep", 5)])
    result = weft("query", sql, status=1)
    assert words in result.stderr and result.stdout == ""


def test_losses_are_reported_and_results_can_be_saved():
    timeline = Timeline()
    for time in (100, 300):
        timeline.add(time, 1, "app:work_begin", time)
        timeline.add(time + 50, 1, "app:work_end")
    timeline.lose(200, 210)
    timeline.write()
    for table in ("events", "spans", "parts", "thread_states"):
        assert "lost events" in weft("query", f"select count(*) from {table}").stderr
    weft(
        "query",
        "\ufeffattach 'out.db' as out;\r\ncreate table out.kept as select * from spans;\r\n",
        "--begin",
        "+100ns",
    )
    assert sqlite3.connect(Path("out.db")).execute("select begin_ns, fields from kept").fetchall() == [
        (300, '{"id":300}')
    ]
