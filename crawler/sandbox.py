"""Runs parsers in a separate process with limits on time and memory, so that no input can stall or exhaust a worker.

The sandbox process starts at the first call, and serves until `stop_sandbox` or until a call exceeds a limit. The
kernel then kills it, even inside native code, and the next call starts another. `crawler.fork_server` forks each one.
"""

import asyncio
import os
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from multiprocessing.connection import Connection, Pipe
from multiprocessing.reduction import send_handle

import psutil

from crawler.fork_server import MAX_MEMORY_MEGABYTES, serve_fork_requests
from db.messages import Message, MessageCode

MAX_CPU_SECONDS = 5
CALL_TIMEOUT_SECONDS = 60  # wall-clock time, for a busy machine or a call that blocks


class SandboxLimitError(Exception):
    def __init__(self) -> None:
        self.message = Message(
            MessageCode.SANDBOX_LIMIT, {"seconds": MAX_CPU_SECONDS, "megabytes": MAX_MEMORY_MEGABYTES}
        )
        super().__init__(self.message)


class _ForkServerClient:
    """Starts a fork server, and holds the connections to it and to its current sandbox process."""

    def __init__(self) -> None:
        self.control, server_end = Pipe()
        self.pipe: Connection | None = None
        with server_end:
            if psutil.Process().num_threads() > 1:
                command = [sys.executable, "-P", "-m", "crawler.fork_server"]
                redirect_stdin = (os.POSIX_SPAWN_DUP2, server_end.fileno(), 0)
                self.pid = os.posix_spawn(sys.executable, command, os.environ, file_actions=[redirect_stdin])
            elif pid := os.fork():
                self.pid = pid
            else:
                serve_fork_requests(server_end)

    def connect_sandbox(self) -> Connection:
        """Returns the connection to the sandbox process, starting one if none is alive."""
        if self.pipe and self.pipe.poll():  # end of file: it was killed while idle
            self.kill_sandbox()
        if not self.pipe:
            self.pipe, sandbox_end = Pipe()
            with sandbox_end:
                send_handle(self.control, sandbox_end.fileno(), self.pid)
        return self.pipe

    def kill_sandbox(self) -> None:
        if self.pipe:
            self.pipe.close()
            self.pipe = None
            with suppress(EOFError, OSError):  # `start_fork_server` replaces a dead server
                self.control.send(None)
                self.control.recv()


_client: _ForkServerClient | None = None
_executor = ThreadPoolExecutor(1, "sandbox")  # serialises calls; a cancelled one still reads its result


def start_fork_server() -> None:
    """Starts the fork server unless it is running. The first call into the sandbox does so too.

    Call it before starting any thread: the server is then a fork that shares this process's memory. Otherwise it has to
    be a new interpreter, which loads the parsers again.
    """
    global _client
    if _client and _client.control.poll():  # end of file: the server died
        _client.kill_sandbox()
        _client.control.close()
        os.waitpid(_client.pid, 0)
        _client = None
    _client = _client or _ForkServerClient()


async def run_in_sandbox[T](function: Callable[..., T], *arguments: object) -> T:
    """Calls `function` in the sandbox. Raises SandboxLimitError, or RuntimeError with the function's traceback."""
    return await asyncio.wrap_future(_executor.submit(_call_function, function, arguments))


def run_in_sandbox_sync[T](function: Callable[..., T], *arguments: object) -> T:
    start_fork_server()  # before the executor starts its thread
    return _executor.submit(_call_function, function, arguments).result()


def stop_sandbox() -> None:
    """Kills the sandbox process to free the memory that parsing allocated. The fork server keeps running."""
    if _client:
        _executor.submit(_client.kill_sandbox).result()


def _call_function[T](function: Callable[..., T], arguments: tuple[object, ...]) -> T:
    start_fork_server()
    assert _client
    pipe = _client.connect_sandbox()
    with suppress(EOFError, OSError):
        pipe.send((function, arguments, MAX_CPU_SECONDS))
        if pipe.poll(CALL_TIMEOUT_SECONDS):
            result: T
            result, error = pipe.recv()
            if error:
                raise error
            return result
    _client.kill_sandbox()
    raise SandboxLimitError
