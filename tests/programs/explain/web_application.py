"""Servers with no tracepoints, one for each argument: threads, asyncio or tls. Each prints its port."""

import asyncio
import http.server
import socket
import ssl
import sys
import time


class Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *arguments):
        pass

    def do_GET(self):
        if self.path.startswith("/sleep"):
            time.sleep(0.2)
        if self.path.startswith("/update"):
            import psycopg2

            with psycopg2.connect(host=sys.argv[2], user="postgres") as database:
                database.cursor().execute("update t set a = 2")
            database.close()
        if self.path == "/hang-up":
            self.close_connection = True
            return
        self.send_response(200)
        if self.path == "/chunks":
            self.send_header("Transfer-Encoding", "chunked")
            self.end_headers()
            self.wfile.write(b"13\r\nHTTP/1.1 500 no\r\n\r\n\r\n")
            time.sleep(0.1)
            self.wfile.write(b"0\r\n\r\n")
        elif self.path == "/until-close":
            self.close_connection = True
            self.end_headers()
            time.sleep(0.1)
            self.wfile.write(b"ok")
        else:
            self.send_header("Content-Length", "2")
            self.end_headers()
            self.wfile.write(b"ok")


redis = []


async def call_redis(port, seconds):
    """All requests share one connection, and none waits to send."""
    if not redis:
        redis.extend([*await asyncio.open_connection("127.0.0.1", int(port)), asyncio.Lock()])
    replies, calls, turn = redis
    calls.write(b"DEBUG SLEEP %s\r\n" % seconds)
    async with turn:
        await replies.readline()


async def serve(reader, writer):
    """One event loop's own work, waits for a timer, and calls to the port in the path."""
    while not reader.at_eof():
        head = await reader.readuntil(b"\r\n\r\n")
        path = head.split()[1]
        if path == b"/timer":
            await asyncio.sleep(0.3)
        if path == b"/compute":
            end = time.thread_time() + 0.2
            while time.thread_time() < end:
                sum(range(1000))
        if path.startswith(b"/call/"):
            replies, calls = await asyncio.open_connection("127.0.0.1", int(path[6:]))
            calls.write(b"GET /sleep HTTP/1.1\r\n\r\n")
            await replies.readuntil(b"\r\n\r\nok")
            calls.close()
        if path.startswith(b"/shared/"):
            await call_redis(*path.split(b"/")[2:])
        writer.write(b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok")


async def run_event_loop():
    asyncio.get_running_loop().set_exception_handler(lambda loop, context: None)
    listener = socket.create_server(("127.0.0.1", 0))
    server = await asyncio.start_server(serve, sock=listener)
    print(listener.getsockname()[1], flush=True)
    await server.serve_forever()


if sys.argv[1] == "asyncio":
    asyncio.run(run_event_loop())
server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler)
if sys.argv[1] == "tls":
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(sys.argv[2])
    server.socket = context.wrap_socket(server.socket, server_side=True)
print(server.server_port, flush=True)
server.serve_forever()
