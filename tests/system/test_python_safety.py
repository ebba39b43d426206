"""Nothing that Python code does to the module's objects can crash or hang the interpreter."""

import shutil

import pytest
from ctf_traces import PACKETS, packet, write
from harness import program, weft
from python_support import python


@pytest.fixture(autouse=True)
def ticks(in_scratch_folder):
    """10,000 events, whose times count from 1."""
    data = b"".join(packet(number, range(number * 200 + 1, number * 200 + 201)) for number in range(50))
    write("weft.trace", PACKETS, data)


def test_events_and_columns_outlive_their_reader_and_its_files():
    shutil.rmtree("weft.trace")
    weft("record", "--context", "callstack-user", "--", program("fields_cpp"))
    python("""
        import copy, gc, pickle, shutil
        with weft.open() as reader:
            as_they_came = [repr(event) for event in reader]
            kept, columns, types = list(reader), reader.columns("test:texts"), reader.event_types
        del reader
        gc.collect()
        shutil.rmtree("weft.trace")
        assert [repr(event) for event in kept] == as_they_came and kept[0].user_stack[0].module == "fields_cpp"
        assert pickle.loads(pickle.dumps((kept, types))) == copy.deepcopy((kept, types)) == (kept, types)
        times = columns["time_ns"][:]
        assert columns["literal"][0] == "héllo"
        del columns
        assert times[0] == next(event.time_ns for event in kept if event.name == "test:texts")
    """)


def test_a_closed_reader_refuses_everything():
    python("""
        import os, pickle
        descriptors = len(os.listdir("/proc/self/fd"))
        reader = weft.open()
        narrow = reader.select("tick")
        begun, unbegun = iter(narrow), iter(reader)
        next(begun)
        reader.close()
        reader.close()
        assert narrow.closed and len(os.listdir("/proc/self/fd")) == descriptors
        uses = [begun.__next__, unbegun.__next__, narrow.columns, reader.losses, reader.select, reader.__iter__,
                lambda: reader.traces, lambda: reader.iterate(print), lambda: pickle.dumps(reader)]
        for use in uses:
            with raises(ValueError, "closed"):
                use()
    """)


def test_callbacks_may_reenter_fail_and_close():
    python("""
        reader = weft.open().select(end_ns=3)
        inner = []
        def reenter(event):
            if event.time_ns == 2 and not inner:
                inner.append(len(reader.columns()["n"]))
                reader.iterate(lambda event: inner.append(event.time_ns))
                reader.follow("tick", lambda event: inner.append("late"))
        reader.follow("tick", reenter)
        assert reader.iterate() is weft.Flow.PROCEED and inner == [3, 1, 2, 3]
        with raises(ZeroDivisionError):
            reader.iterate(lambda event: 1 / 0)
        with raises(StopIteration):
            reader.iterate(lambda event: next(iter(())))
        assert len(list(reader)) == 3
        with raises(ValueError, "closed"):
            reader.iterate(lambda event: reader.close())
    """)


def test_the_native_classes_cannot_be_half_made():
    python("""
        from weft._native import Buffer, Cursor, open_cursor
        for kind in (Buffer, Cursor):
            for make in (kind, lambda: kind.__new__(kind), lambda: object.__new__(kind),
                         lambda: kind.__base__.__new__(kind), lambda: type("Child", (kind,), {})):
                with raises(TypeError):
                    make()
        for method in (Cursor.next, Cursor.close):
            with raises((TypeError, RuntimeError)):
                method(None)
        with raises(TypeError):
            open_cursor(weft.open()._query, weft.Frame).__class__ = Buffer
        with raises(weft.Error, "named tuple"):
            open_cursor(weft.open()._query, int)
    """)


def test_a_finalizer_that_runs_inside_a_call_can_close_or_use_the_cursor():
    python("""
        import gc
        from weft._native import open_cursor
        cursor = open_cursor(weft.open()._query, weft.Frame)
        outcomes, kept = [], []
        def meddle(phase, info):
            try:
                cursor.take_notices()
            except weft.Error as error:
                outcomes.append(error.problem)
                cursor.close()
            except ValueError:
                pass
        gc.callbacks.append(meddle)
        gc.set_threshold(1)
        # From Python 3.12 on, the collector runs between calls alone.
        with raises(ValueError, "closed") if sys.version_info < (3, 12) else contextlib.nullcontext():
            while item := cursor.next():
                kept.append(item)
        gc.callbacks.clear()
        assert outcomes == ["this iteration is in use"] or sys.version_info >= (3, 12)
    """)


def test_threads_share_a_reader_and_one_closes_it():
    python("""
        import threading
        from concurrent.futures import ThreadPoolExecutor
        sys.setswitchinterval(1e-5)
        reader = weft.open()
        passes = [lambda: sum(event.time_ns for event in reader), lambda: reader.columns()["time_ns"].sum()]
        ready = threading.Barrier(5)
        def until_closed(work):
            assert work() == 10_000 * 10_001 // 2
            ready.wait(100)
            with raises(ValueError, "closed"):
                while True:
                    assert work() == 10_000 * 10_001 // 2
        with ThreadPoolExecutor(4) as pool:
            results = [pool.submit(until_closed, work) for work in passes * 2]
            ready.wait(100)
            reader.close()
            for result in results:
                result.result()
    """)


def test_the_interpreter_exits_under_daemon_threads_and_unfinished_loops():
    result = python("""
        import threading, time
        reader = weft.open()
        unfinished = iter(reader)
        next(unfinished)
        ready = threading.Semaphore(0)
        def search():
            while True:
                list(reader.select(filter="n > 250"))
                ready.release()
        for _ in range(3):
            threading.Thread(target=search, daemon=True).start()
        ready.acquire()
        class Slow:
            def __del__(self, sleep=time.sleep):
                sleep(0.1)  # Gives the threads a turn during the shutdown.
        sys.modules["slow"] = Slow()
    """)
    assert result.stderr == ""


@pytest.mark.parametrize("search", ["list(nothing)", "nothing.columns()", "nothing.losses()"])
def test_ctrl_c_ends_a_search_that_finds_nothing(search):
    """The handler raises only once it has interrupted one native call three times, so it ran inside it."""
    python(f"""
        import signal
        nothing = weft.open(["weft.trace"] * 50).select(filter="n > 250")
        ticks = None
        def watch(frame, what, function):
            global ticks
            if what.startswith("c_") and function.__name__ in ("next", "columns"):
                ticks = 0 if what == "c_call" else None
        def interrupt(number, frame):
            global ticks
            if ticks is not None and frame.f_code.co_name in ("_read", "_table", "losses"):
                ticks += 1
                if ticks == 3:
                    raise KeyboardInterrupt
        signal.signal(signal.SIGALRM, interrupt)
        signal.setitimer(signal.ITIMER_REAL, 0.0005, 0.0005)
        with raises(KeyboardInterrupt):
            sys.setprofile(watch)
            for _ in range(100):
                {search}
        sys.setprofile(None)
        signal.setitimer(signal.ITIMER_REAL, 0)
        assert not nothing._cursors and len(nothing.traces) == 50
    """)


def test_a_forked_child_starts_afresh():
    python("""
        import os
        reader = weft.open()
        begun = iter(reader)
        next(begun)
        if os.fork() == 0:
            with raises(weft.Error, "after a fork"):
                next(begun)
            sys.exit(7 if len(list(reader)) == 10_000 else 1)
        assert os.waitstatus_to_exitcode(os.wait()[1]) == 7 and next(begun).time_ns == 2
    """)
