"""weft.span, weft.event and weft.counter in a Python program."""

import re
import sys
import textwrap
from collections import Counter
from pathlib import Path

import pytest
from explain_support import explain, explain_recorder
from harness import BUILD, SOURCE, WEFT, events, run, weft
from omitted_switches import needs_every_switch
from python_support import environment, python
from server_support import part_with, time_in
from service_support import recording
from tracepoint_support import names_and_fields, started, tell

MS = 1_000_000


def interpreter(script):
    """The recorder must not get the variables, which can preload a sanitizer."""
    Path("script.py").write_text("import weft\n" + textwrap.dedent(script))
    return ["env", *(f"{name}={value}" for name, value in environment().items()), sys.executable, "script.py"]


def record(script, *options, recorder=(WEFT,)):
    result = run(*recorder, "record", *options, "--", *interpreter(script))
    assert "Warning" not in result.stderr
    return result


def paired_spans():
    """As the reader pairs them, in the order in which they began."""
    result = explain("--top", 100_000)
    assert result["lost"] == result["unpaired"] == 0
    assert not any(span.get("unfinished") for span in result["spans"])
    return sorted(result["spans"], key=lambda span: span["begin_ns"])


def check_against_own_clock(output):
    """Each line has a span's id, and the times just outside and just inside both of its ends."""
    times = {int(number): list(map(int, rest)) for number, *rest in map(str.split, output.splitlines())}
    spans = paired_spans()
    assert sorted(span["fields"]["id"] for span in spans) == sorted(times)
    for span in spans:
        before, inside, leaving, after = times[span["fields"]["id"]]
        assert before - MS <= span["begin_ns"] <= inside + MS
        assert leaving - MS <= span["begin_ns"] + span["duration_ns"] <= after + MS
    return spans


def test_the_manual_s_examples():
    blocks = re.findall(r"```python\n(.*?)```", (SOURCE / "docs/python-tracepoints.md").read_text(), re.S)
    record("\n".join(blocks))
    assert names_and_fields()[:4] == [
        ("shop:checkout_begin", {"id": 7}),
        ("shop:order", {"item": "tea", "price": 2.5}),
        ("shop:queue_depth", {"value": 3}),
        ("shop:checkout_end", {}),
    ]


def test_importing_loads_nothing_else():
    script = """if 1:
        import encodings.ascii, sys  # Development mode loads the first with any extension.
        before = set(sys.modules)
        import weft
        with weft.span("a:b", c=1): weft.event("a:c"), weft.counter("a:d", 1), weft.__version__
        print(*set(sys.modules) - before)
        assert not hasattr(weft, "opne") and "Reader" in dir(weft) and "weft._native" not in sys.modules
        assert weft.Reader.__module__ == weft.Error.__module__ == "weft" and "numpy" not in sys.modules"""
    loaded = run(sys.executable, "-S", "-c", script, env=environment()).stdout.split()
    assert sorted(loaded) == ["weft", "weft._tracing"]


@pytest.mark.unsanitized
def test_the_module_needs_libc_alone():
    (module,) = BUILD.glob("python/weft/_tracing*.so")
    needed = re.findall(r"Shared library: \[(.*)\]", run("readelf", "-d", module).stdout)
    assert set(needed) <= {"libc.so.6", "ld-linux-x86-64.so.2"}


def test_an_event_has_its_cpu_and_the_interpreter_s_stack():
    script = """
        import os
        for cpu in sorted(os.sched_getaffinity(0)):
            os.sched_setaffinity(0, [cpu]), weft.event("t:moved", to=cpu)
    """
    record(script, "--context", "callstack-user")
    assert all(event["cpu"] == event["fields"]["to"] for event in events())
    assert "Py_RunMain" in weft("report").stdout


def test_values_of_every_type():
    record(r"""
        import decimal, enum, numpy, pathlib
        class Broken:
            def __str__(self): raise RuntimeError
        class Level(enum.IntEnum):
            high = 3
        weft.event("t:numbers", yes=True, low=-2**63, high=2**64 - 1, huge=-2**70, real=0.5, level=Level.high)
        weft.event("t:texts", name="é\0x", lone="\udcff", blob=b"\1\2", view=memoryview(b"abc")[::2], absent=None)
        weft.event("t:objects", path=pathlib.Path("/a"), price=decimal.Decimal("1.10"), all=[1], broken=Broken())
        weft.event("t:numpy", a=numpy.int8(-1), b=numpy.float32(0.5), c=numpy.bool_(1), d=numpy.arange(2))
        for value in (1, "one", None, 1):
            weft.event("t:varied", value=value)
        for value in (1, 0.5, True, decimal.Decimal("2.5"), 2**70, numpy.int16(4)):
            weft.counter("t:level", value=value)
        weft.event("t:many", **{f"f{number}": number for number in range(16)})
    """)
    numbers = {
        "yes": True,
        "low": -(2**63),
        "high": 2**64 - 1,
        "huge": str(-(2**70)),
        "real": 0.5,
        "level": 3,
    }
    assert names_and_fields() == [
        ("t:numbers", numbers),
        ("t:texts", {"name": "é␀x", "lone": "\\udcff", "blob": [1, 2], "view": [97, 99]}),
        ("t:objects", {"path": "/a", "price": "1.10", "all": "[1]", "broken": "<unprintable Broken>"}),
        ("t:numpy", {"a": -1, "b": 0.5, "c": True, "d": "[0 1]"}),
        *(("t:varied", fields) for fields in ({"value": 1}, {"value": "one"}, {}, {"value": 1})),
        *(("t:level", {"value": value}) for value in (1, 0.5, 1, 2.5, 2.0**70, 4)),
        ("t:many", {f"f{number}": number for number in range(16)}),
    ]


def test_any_string_is_a_name():
    record(r"""
        for name in ("plain", "", 'web:GET /a "b"', "t:" + "é" * 200, "t:a\0b"):
            weft.event(name, **{"": 1, "a.b": 2})
        for number in range(2000):
            weft.event(f"t:made{number % 700}", number=number)
    """)
    found = names_and_fields()
    names = ["python:plain", "python:_", 'web:GET /a "b"', "t:" + "é" * 119, "t:a"]
    assert found[:5] == [(name, {"_": 1, "a_b": 2}) for name in names]
    assert found[5:] == [(f"t:made{number % 700}", {"number": number}) for number in range(2000)]


def test_mistakes_raise_even_with_no_recorder():
    python("""
        many = {f"f{number}": 0 for number in range(17)}
        for function in (weft.span, weft.event):
            with raises(TypeError, "takes a name"): function()
            with raises(TypeError, "takes a name"): function(print)
            with raises(TypeError, "takes a name"): function("a:b", 1)
            with raises(TypeError, "at most 16"): function("a:b", **many)
        for arguments, keywords in ((["a:b"], {}), (["a:b", "1"], {}), (["a:b"], {"depth": 1}), ([], {"a": 1, "b": 2})):
            with raises(TypeError, "a name and a number"): weft.counter(*arguments, **keywords)
        with raises(TypeError, "decorates a function"): weft.span("a:b")(int)
        assert not weft.is_recorded()
    """)


def test_a_value_is_made_text_only_for_a_tracepoint_that_is_on():
    script = """
        class Loud:
            def __str__(self): return print("converted") or "x"
        class Interrupted:
            def __str__(self): raise KeyboardInterrupt
        with weft.span("off:span", a=Loud()): weft.event("off:event", a=Loud()), weft.event("on:event", a=Loud())
        try:
            with weft.span("on:span", a=Interrupted()): print("entered")
        except KeyboardInterrupt:
            print("interrupted")
    """
    assert run(*interpreter(script)).stdout.split() == ["entered"]
    assert record(script, "-u", "on").stdout.split() == ["converted", "interrupted"]
    assert names_and_fields() == [("on:event", {"a": "x"})]


def test_nothing_leaks():
    record("""
        import gc, sys, weakref
        class Owner: pass
        owner, text = Owner(), "é" * 3
        def work():
            with weft.span("t:a", a=text, b=owner, c=2**70, d=b"b"): weft.event("t:b", a=text, b=owner)
        work()
        before = sys.getrefcount(text), sys.getrefcount(owner), sys.getallocatedblocks()
        for _ in range(2000): work()
        assert (sys.getrefcount(text), sys.getrefcount(owner)) == before[:2]
        assert sys.getallocatedblocks() < before[2] + 100
        owner.span = weft.span("t:cycle", owner=owner)
        watched = weakref.ref(owner)
        del owner
        gc.collect()
        assert watched() is None
    """)


def test_decorated_functions_keep_their_kind():
    record('''
        import asyncio, inspect
        @weft.span("t:plain", depth=1)
        def plain(number, *, fail=False):
            """Text."""
            if fail: raise KeyError
            return plain(number - 1) + 1 if number else 0
        @weft.span("t:generator")
        def generator():
            weft.event("t:in")
            return (yield 1)
        @weft.span("t:coroutine")
        async def coroutine():
            await asyncio.sleep(0)
            return weft.event("t:in") or 5
        @weft.span("t:stream")
        async def stream():
            try:
                yield (yield 1)
            except KeyError:
                yield "caught"
            finally:
                weft.event("t:in")
        class Holder:
            @weft.span("t:method")
            @classmethod
            def method(cls): return cls

        assert (plain.__name__, plain.__doc__, str(inspect.signature(plain))) == ("plain", "Text.", "(number, *, fail=False)")
        assert inspect.iscoroutinefunction(coroutine) and inspect.isasyncgenfunction(stream)
        assert plain(1) == 1 and list(generator()) == [1] and Holder().method() is Holder
        try: plain(0, fail=True)
        except KeyError: weft.event("t:raised")
        async def main():
            assert await coroutine() == 5
            items = stream()
            assert [await anext(items), await items.asend(2), await items.athrow(KeyError())] == [1, 2, "caught"]
            await items.aclose()
        asyncio.run(main())
    ''')
    expected = """plain_begin plain_begin plain_end plain_end generator_begin in generator_end method_begin method_end
        plain_begin plain_end raised coroutine_begin in coroutine_end stream_begin in stream_end"""
    assert [name[2:] for name, _ in names_and_fields()] == expected.split()
    assert len(paired_spans()) == 7


def test_a_span_can_be_pickled():
    record("""
        import pickle
        with pickle.loads(pickle.dumps(weft.span("t:sent", id=7).__copy__))():
            pass
    """)
    assert names_and_fields()[0] == ("t:sent_begin", {"id": 7})


def test_what_a_signal_s_handler_raises_is_not_swallowed():
    said = record("""
        import signal
        def time_out(number, frame):
            raise TimeoutError
        class Slow:
            def __str__(self):
                signal.raise_signal(signal.SIGALRM)
        signal.signal(signal.SIGALRM, time_out)
        try:
            weft.event("t:slow", value=Slow())
        except TimeoutError:
            print("timed out")
    """)
    assert said.stdout == "timed out\n"


def test_an_unfinished_asynchronous_generator_is_closed_once():
    said = record("""
        import asyncio
        @weft.span("t:rows")
        async def rows():
            try:
                yield 1
            finally:
                await asyncio.sleep(0)
                print("closed")
        unfinished = rows()
        async def main():
            await anext(unfinished)
        asyncio.run(main())
    """)
    assert said.stdout == "closed\n" and "Error" not in said.stderr


def test_threads():
    output = record("""
        import sys, threading, time
        sys.setswitchinterval(1e-5)
        now, lines = time.monotonic_ns, []
        def work(first):
            for number in range(first, first + 50):
                before = now()
                with weft.span("t:work", id=number, tid=threading.get_native_id()):
                    inside = now()
                    time.sleep(number % 3 * 0.002)
                    leaving = now()
                lines.append(f"{number} {before} {inside} {leaving} {now()}")
        threads = [threading.Thread(target=work, args=[50 * index]) for index in range(8)]
        for thread in threads: thread.start()
        for thread in threads: thread.join()
        print(*lines, sep="\\n")
    """).stdout
    for span in check_against_own_clock(output):
        assert span["tid"] == span["fields"]["tid"] and "suspendable" not in span


@pytest.mark.parametrize("maker", ["weft.span", "by_generator"])
def test_tasks_that_take_turns(maker):
    output = record(f"""
        import asyncio, contextlib, time
        now = time.monotonic_ns
        @contextlib.contextmanager
        def by_generator(name, **fields):
            with weft.span(name, **fields): yield
        async def work(number):
            await asyncio.sleep(number % 5 * 0.003)
            before = now()
            with {maker}("t:work", id=number):
                inside = now()
                await asyncio.sleep(number % 7 * 0.005)
                leaving = now()
            print(number, before, inside, leaving, now())
        async def main():
            await asyncio.gather(*map(work, range(200)))
        asyncio.run(main())
    """).stdout
    assert all(span["suspendable"] for span in check_against_own_clock(output))


def test_tasks_and_threads_can_share_one_object():
    record("""
        import asyncio, threading
        shared = weft.span("t:shared")
        def block(number, entered, go):
            with shared:
                weft.event("t:entered", id=number), entered.set(), go.wait(), weft.event("t:leaving", id=number)
        async def work(number, go):
            with shared:
                weft.event("t:entered", id=number), await go.wait(), weft.event("t:leaving", id=number)
        async def main():
            entered, release, gates = threading.Event(), threading.Event(), [asyncio.Event() for _ in range(3)]
            thread = threading.Thread(target=block, args=[3, entered, release])
            thread.start(), entered.wait()
            tasks = [asyncio.create_task(work(*pair)) for pair in enumerate(gates)]
            await asyncio.sleep(0)
            release.set(), thread.join()
            for number in (1, 0, 2): gates[number].set(), await tasks[number]
        asyncio.run(main())
    """)
    found = events()
    begun = {
        inner["fields"]["id"]: begin["context"]["span_token"]
        for begin, inner in zip(found[:8:2], found[1:8:2], strict=True)
    }
    ended = {
        inner["fields"]["id"]: end["context"]["span_token"]
        for inner, end in zip(found[8::2], found[9::2], strict=True)
    }
    assert begun == ended and len(set(begun.values())) == 4


@pytest.mark.parametrize("method", ["fork", "forkserver", "spawn"])
def test_child_processes(method):
    record(f"""
        import multiprocessing, os
        def work(number):
            with weft.span(f"t:child{{number}}", pid=os.getpid()): pass
        if __name__ == "__main__":
            with weft.span("t:parent", pid=os.getpid()):
                children = [multiprocessing.get_context("{method}").Process(target=work, args=[n]) for n in range(2)]
                for child in children: child.start()
                for child in children: child.join()
                pid = os.fork()
            work(2) if pid == 0 else os.waitpid(pid, 0)
    """)
    spans = paired_spans()
    assert sorted(span["name"] for span in spans) == ["t:child0", "t:child1", "t:child2", "t:parent"]
    assert all(span["tid"] == span["fields"]["pid"] for span in spans) and len(events()) == 8


def test_attaching_twice_to_a_program_that_is_in_a_span():
    script = """
        import os, sys
        for line in sys.stdin:
            with weft.span("t:outer"):
                print("done", flush=True)
                for line in iter(sys.stdin.readline, "leave\\n"):
                    with weft.span("t:order", text=line.strip()):
                        if line == "fork\\n" and os.fork() == 0: weft.event("t:child"), os._exit(0)
                        if line == "fork\\n": os.wait()
                    print("done" if weft.is_recorded() == (line != "off\\n") else "wrong", flush=True)
            print("done", flush=True)
    """
    with started(*interpreter(script)) as process:
        tell(process, "enter", "off")
        with recording("-p", process.pid):
            tell(process, "first", "leave", "enter", "fork", "leave")
        assert Counter(span["name"] for span in paired_spans()) == {"t:order": 2, "t:outer": 1}
        assert [event["pid"] != process.pid for event in events("-e", "t:child")] == [True]
        Path("weft.trace").rename("first.trace")
        tell(process, "enter", "off")
        with recording("-p", process.pid):
            tell(process, "second")
        assert names_and_fields() == [("t:order_begin", {"text": "second"}), ("t:order_end", {})]


@needs_every_switch
def test_a_task_s_span_is_blamed_for_its_own_waits_and_not_for_another_s():
    script = """
        import asyncio, time
        def helper():
            with weft.span("t:helper"): time.sleep(0.1)
        def make_culprit():
            @weft.span("t:decorated")
            async def culprit(done):
                await asyncio.sleep(0)
                with weft.span("t:block"): helper()
                done.set()
            return culprit
        @weft.span("t:decorated_victim")
        async def run(done):  # asyncio has frames of this name too.
            with weft.span("t:victim"): await done.wait()
        async def main():
            done = asyncio.Event()
            await asyncio.gather(run(done), make_culprit()(done))
        asyncio.run(main())
    """
    record(script, "--explain", recorder=explain_recorder("bpf"))
    spans = {span["name"]: span for span in explain("--span", "t:*")["spans"]}
    for name in ("t:helper", "t:block", "t:decorated"):
        assert part_with(spans[name], "sleep")["function"] == "helper"
    for name in ("t:victim", "t:decorated_victim"):
        assert time_in(spans[name], "sleep") == 0 and time_in(spans[name], "unknown") > 50 * MS
