"""The engine's door: JSON over HTTP on loopback, for whoever can read the token in the home folder."""

import ctypes
import gc
import json
import os
import secrets
import select
import socket
import threading
import time
import traceback
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

import pyspark

from .executor import Execution, Executor
from .queries import run_query
from .sessions import Sessions

_REST_SECONDS = 10


class EngineServer(ThreadingHTTPServer):
    request_queue_size = 64

    def __init__(self, sessions: Sessions, idle_seconds: float | None) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.sessions = sessions
        self.idle_seconds = idle_seconds
        self.token = secrets.token_hex(32)
        self.id = secrets.token_hex(8)
        self.stop_asked = threading.Event()
        self.clients: set[socket.socket] = set()
        self.threads: dict[str, threading.Thread] = {}
        self.last_used = time.monotonic()
        self.has_worked = False

    @property
    def executing(self) -> int:
        return len(self.threads)

    def is_idle(self, orphaned: bool) -> bool:
        if self.idle_seconds is None:
            return orphaned and not self.clients
        return not self.clients and not self.threads and time.monotonic() - self.last_used > self.idle_seconds

    def rests_after_work(self) -> bool:
        is_kept = self.idle_seconds is not None
        return is_kept and self.has_worked and not self.clients and time.monotonic() - self.last_used > _REST_SECONDS

    def interrupt(self, execution: str, signal: type[BaseException]) -> None:
        """Raises in the notebook's thread, as a platform does to a cell when its run is cancelled."""
        thread = self.threads.get(execution)
        if thread and thread.ident:
            ctypes.pythonapi.PyThreadState_SetAsyncExc(ctypes.c_ulong(thread.ident), ctypes.py_object(signal))


class _Handler(BaseHTTPRequestHandler):
    server: EngineServer

    def do_POST(self) -> None:
        if not secrets.compare_digest(
            self.headers.get("Authorization", "").encode(), f"Bearer {self.server.token}".encode()
        ):
            return self.send_error(401)
        self.server.clients.add(self.connection)
        try:
            request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            try:
                reply = self._answer(request)
            except Exception as error:
                reply = {"error": str(error)}
            body = json.dumps(reply).encode()
            self.send_response(200)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)
        except OSError:
            pass  # the command that asked has gone
        finally:
            if self.path == "/execute":
                gc.collect()  # a notebook's namespace is a cycle, and through it Java keeps what its frames hold
            self.server.last_used = time.monotonic()
            self.server.clients.discard(self.connection)

    def _answer(self, request: dict[str, Any]) -> dict[str, Any]:
        server = self.server
        if self.path == "/execute":
            return self._execute(Execution(**request))
        if self.path == "/query":
            return run_query(server.sessions.open(request["home"]), request["sql"], request["limit"])
        if self.path == "/interrupt":
            server.interrupt(request["id"], KeyboardInterrupt)
        elif self.path == "/stop":
            server.stop_asked.set()
        elif self.path == "/keep":
            server.idle_seconds = request["idle_seconds"]
        return {"id": server.id, "pid": os.getpid(), "spark": pyspark.__version__, "idle_seconds": server.idle_seconds}

    def _execute(self, execution: Execution) -> dict[str, Any]:
        server, key = self.server, execution.id or secrets.token_hex(8)
        executor = Executor(execution, lambda: server.sessions.open(execution.home))
        reply: dict[str, Any] = {"exit_value": None, "failure": None, "trace": None}

        def work() -> None:
            try:
                reply["exit_value"] = executor.run(execution.entry, execution.parameters)
            except BaseException as error:
                reply.update(failure=f"{type(error).__name__}: {error}", trace=traceback.format_exc())

        thread = server.threads[key] = threading.Thread(target=work, daemon=True)
        thread.start()
        while thread.is_alive():
            thread.join(0.05)
            if self.connection in server.clients and select.select([self.connection], [], [], 0)[0]:
                server.clients.discard(self.connection)  # it can only have hung up: the command was killed
                server.interrupt(key, SystemExit)
        server.threads.pop(key, None)
        server.has_worked |= reply["failure"] is None
        return {**reply, "output": executor.output()}

    def log_message(self, format: str, *args: Any) -> None:
        pass
