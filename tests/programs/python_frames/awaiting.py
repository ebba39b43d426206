"""An asyncio server in which /NAME runs the coroutine of that name. It replies with where that awaited."""

import asyncio
import json
import time

PAUSE = 0.15


async def back_off():
    await asyncio.sleep(PAUSE)


async def release_later(lock):
    await asyncio.sleep(PAUSE)
    lock.release()


async def reserve(lock=None):
    lock = lock or asyncio.Lock()
    await lock.acquire()
    releasing = asyncio.create_task(release_later(lock))
    async with lock:
        await releasing


async def admit():
    await reserve(asyncio.Semaphore())


async def take_order():
    orders = asyncio.Queue()
    asyncio.get_running_loop().call_later(PAUSE, orders.put_nowait, 1)
    await orders.get()


def resize():
    time.sleep(PAUSE)


async def offload():
    await asyncio.to_thread(resize)


async def rows():
    await asyncio.sleep(PAUSE)
    yield


async def export():
    async for _ in rows():
        pass


async def block():
    time.sleep(PAUSE)


async def be_blocked():
    """Another task stops the loop while this one sleeps."""
    blocking = asyncio.create_task(block())
    await asyncio.sleep(0.001)
    await blocking


async def call():
    reader, writer = await asyncio.open_connection("127.0.0.1", PORTS[0])
    writer.write(b"GET /back_off HTTP/1.1\r\n\r\n")
    await reader.readuntil(b"\nend")
    writer.close()


async def call_in_background():
    calling = asyncio.create_task(call())
    while not calling.done():
        await asyncio.sleep(2 * PAUSE)


async def poll_for_call():
    calling = asyncio.create_task(call())
    while not calling.done():
        await asyncio.sleep(0.002)


async def nap_twice():
    await asyncio.sleep(PAUSE / 3)
    await asyncio.sleep(PAUSE / 3)


async def write_replies():
    while True:
        (await REPLIES.get()).write(b"HTTP/1.1 200 OK\r\nContent-Length: 4\r\n\r\n\nend")


async def ping():
    pass


async def hold():
    await RELEASED.wait()


async def release():
    RELEASED.set()
    RELEASED.clear()


def frames_of(coroutine):
    """Innermost first. Python does not show what is beyond an asynchronous generator."""
    if not hasattr(coroutine, "cr_frame"):
        return []
    frame = coroutine.cr_frame
    return [*frames_of(coroutine.cr_await), [frame.f_code.co_filename, frame.f_lineno]]


class RequestResponseCycle:
    """As uvicorn's on uvloop: each request has a task, and its reply is written outside that."""

    def __init__(self, writer, name):
        self.scope = {"type": "http", "client": writer.get_extra_info("peername")}
        self.name = name
        self.writer = writer

    async def run_asgi(self):
        await globals()[self.name.removesuffix("/linger")]()
        reply = b"HTTP/1.1 200 OK\r\nContent-Length: 4\r\n\r\n\nend"
        asyncio.get_running_loop().call_soon(self.writer.write, reply)
        if self.name.endswith("/linger"):
            await hold()


async def serve(reader, writer):
    while request := await reader.read(1000):
        name = request.split()[1][1:].decode()
        if name.startswith("asgi/"):
            TASKS.append(asyncio.create_task(RequestResponseCycle(writer, name[5:]).run_asgi()))
            continue
        if name == "through_queue":
            await back_off()
            REPLIES.put_nowait(writer)
            continue
        frames = []
        look = asyncio.get_running_loop().call_soon
        look(lambda task, into: into.extend(frames_of(task.get_coro())), asyncio.current_task(), frames)
        await globals()[name]()
        body = json.dumps(frames).encode() + b"\nend"
        writer.write(b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%s" % (len(body), body))


async def main():
    server = await asyncio.start_server(serve, "127.0.0.1", 0)
    PORTS.append(server.sockets[0].getsockname()[1])
    TASKS.append(asyncio.create_task(write_replies()))
    print(PORTS[0], flush=True)
    await server.serve_forever()


PORTS, TASKS = [], []
RELEASED, REPLIES = asyncio.Event(), asyncio.Queue()
asyncio.run(main())
