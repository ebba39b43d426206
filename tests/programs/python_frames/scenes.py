"""scenes.py SCENE...: plays each once it has read a line. It prints Python's own traceback of each planted wait."""

import gc
import json
import os
import sys
import threading
import time
import traceback


def nap(seconds=0.004):
    frames = [[frame.name, frame.filename, frame.lineno] for frame in reversed(traceback.extract_stack())]
    frames[0][2] += 3
    os.write(1, json.dumps(frames).encode() + b"\n")
    time.sleep(seconds)


def calls():
    """The ways in which one function leads to another."""
    import asyncio

    def numbers():
        yield nap()

    def outer():
        yield from numbers()

    async def handle():
        await asyncio.sleep(0)
        nap()

    class Item:
        def __init__(self):
            nap()

        @property
        def größe(self):
            return [nap() for _ in range(1)]

    list(outer())
    asyncio.run(handle())
    sorted([Item()], key=lambda item: item.größe)
    # These are specialised once they have run a few times.
    for _ in range(12):
        Item()
    exec(
        compile("\n" * 5000 + "def 価格():\n" + " x = 1\n" * 300 + " nap()\n価格()", "/😀/\udcff.py", "exec")
    )


def extension():
    import ctypes

    ctypes.CDLL("./relay.so").relay(ctypes.CFUNCTYPE(None)(lambda: nap()))


def host_s_function():
    import ctypes

    ctypes.CDLL(None).relay(ctypes.CFUNCTYPE(None)(lambda: nap()))


def stripped_extension():
    sys.path.append(".")
    import waiting

    waiting.wait()


def reuse():
    """Each code object is freed before the next is made. They differ in one thing at a time."""
    for name, file, gap in [(f"f{n // 3}", f"m{(n + 1) // 3}.py", (n + 2) // 3) for n in range(18)]:
        scope = {"nap": nap}
        exec(compile(f"def {name}():" + "\n" * (gap + 1) + " nap()", file, "exec"), scope)
        scope.pop(name)()


def forks():
    """The children have ended before the recorder hears of them."""
    for number in range(3):
        if os.fork() == 0:
            exec(f"def child{number}(): nap()\nchild{number}()")
            os._exit(0)
        os.wait()


def deep(depth=600):
    return deep(depth - 1) if depth else nap()


def waiting():
    threading.Thread(target=nap, args=[600], daemon=True).start()
    nap(600)


def primitives():
    import concurrent.futures

    def play(wait, end):
        """Another thread ends the wait, once the first is asleep in it."""
        first = threading.main_thread()

        def is_waiting():
            functions = [frame.name for frame in traceback.extract_stack(sys._current_frames()[first.ident])]
            with open(f"/proc/self/task/{first.native_id}/syscall") as call:
                return wait.__name__ in functions and call.read().startswith("202 ")

        def act():
            for _ in range(2):
                while not is_waiting():
                    time.sleep(0.001)
                time.sleep(0.01)
            end()

        thread = threading.Thread(target=act)
        thread.start()
        wait(thread)
        thread.join()

    lock, event, semaphore = threading.Lock(), threading.Event(), threading.Semaphore(0)
    barrier, future = threading.Barrier(2), concurrent.futures.Future()

    def on_lock(_):
        lock.acquire()

    def on_condition(_):
        event.wait()

    def on_semaphore(_):
        semaphore.acquire()

    def on_barrier(_):
        barrier.wait()

    def on_future(_):
        future.result()

    def on_join(thread):
        thread.join()

    lock.acquire()
    play(on_lock, lock.release)
    play(on_condition, event.set)
    play(on_semaphore, semaphore.release)
    play(on_barrier, barrier.wait)
    play(on_future, lambda: future.set_result(1))
    play(on_join, int)


def finaliser():
    """Another thread runs in the middle of a collection."""
    has_begun, has_spun = threading.Event(), threading.Event()

    def spin():
        has_begun.wait()
        end = time.thread_time() + 0.05
        while time.thread_time() < end:
            pass
        has_spun.set()

    class Slow:
        def __del__(self):
            has_begun.set()
            has_spun.wait()

    gc.disable()
    threading.Thread(target=spin).start()
    time.sleep(0.02)
    garbage = Slow()
    garbage.itself = garbage
    del garbage
    gc.collect()


def poll():
    for _ in range(150):
        time.sleep(0.003)


def scattered():
    """Brief waits in more places than explain has parts, and then many in one place."""
    exec("time.sleep(0.0003)\n" * 200)
    poll()


def crowd():
    may_begin = threading.Event()

    def spin():
        may_begin.wait()
        end = time.monotonic() + 0.7
        while time.monotonic() < end:
            pass

    for _ in range(30):
        threading.Thread(target=spin, daemon=True).start()
    sys.setswitchinterval(0.001)
    may_begin.set()
    spin()
    os._exit(0)


print("ready", flush=True)
sys.stdin.readline()
for scene in sys.argv[1:]:
    globals()[scene]()
