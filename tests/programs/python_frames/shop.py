"""An HTTP server with planted delays. It prints its port, and each reply is Python's own traceback of the delay."""

import asyncio
import gc
import json
import subprocess
import threading
import time
import traceback
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

stock_lock = threading.Lock()
DELAY = 0.1


def here(lines_on=1):
    """The stack as it will be so many lines on, innermost first."""
    frames = [
        [frame.name, frame.filename, frame.lineno] for frame in reversed(traceback.extract_stack()[:-1])
    ]
    frames[0][2] += lines_on
    return frames


def back_off():
    frames = here()
    time.sleep(DELAY)
    return frames


def restock(has_lock, waiter):
    with stock_lock:
        has_lock.set()
        # Until the other thread has been in futex for a while.
        seen = 0
        while seen < 2:
            time.sleep(DELAY / 2)
            seen += Path(f"/proc/self/task/{waiter}/syscall").read_text().startswith("202 ")
        time.sleep(DELAY / 2)


def reserve():
    has_lock = threading.Event()
    threading.Thread(target=restock, args=[has_lock, threading.get_native_id()]).start()
    has_lock.wait()
    frames = here()
    with stock_lock:
        return frames


def price():
    """Nearly all of its time is in the standard library."""
    frames, end = here(2), time.thread_time() + DELAY
    while time.thread_time() < end:
        json.dumps([{"a": [1]}] * 200, indent=1)
    return frames


def reindex(may_begin):
    may_begin.wait()
    sum(range(10_000_000))  # One call, which keeps the GIL.


def browse():
    may_begin = threading.Event()
    indexer = threading.Thread(target=reindex, args=[may_begin])
    indexer.start()
    may_begin.set()
    while indexer.is_alive():
        time.sleep(0.001)
    return indexer.native_id


def tidy():
    heap, end = [[] for _ in range(20_000)], time.thread_time() + DELAY
    while time.thread_time() < end:
        gc.collect()
    return len(heap)


def convert():
    """With a timeout it sleeps, and with two pipes it polls."""
    for options in ({"timeout": 60}, {"capture_output": True}):
        subprocess.run(["sleep", str(2 * DELAY)], check=True, **options)


def gather():
    asyncio.run(asyncio.sleep(2 * DELAY))


def delegate():
    """Only the pool's own functions are common to both tasks."""
    with ThreadPoolExecutor(1) as pool:
        pool.submit(price)
        pool.submit(lambda: sum(range(10_000_000))).result()


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_GET(self):
        body = json.dumps(globals()[self.path[1:]]()).encode() + b"\nend"
        self.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%s" % (len(body), body))


server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
print(server.server_address[1], flush=True)
server.serve_forever()
