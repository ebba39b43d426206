"""Suspends /wait until /resume comes, as a runtime does a virtual thread or a task, and serves others meanwhile.

The argument says whether the thread that has read /wait also answers it ("same"), or another ("other").
"""

import socket
import sys
import threading

listener = socket.create_server(("127.0.0.1", 0))
print(listener.getsockname()[1], flush=True)


def take_request():
    connection, _ = listener.accept()
    return connection, connection.recv(4096)


def answer(connection):
    connection.sendall(b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok")


def serve_others(suspended):
    while True:
        connection, request = take_request()
        answer(connection)
        if request.startswith(b"GET /resume"):
            answer(suspended)


suspended, _ = take_request()
if sys.argv[1] == "same":
    serve_others(suspended)
else:
    threading.Thread(target=serve_others, args=[suspended]).start()
