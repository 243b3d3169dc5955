"""The server side of the sandbox: a single-threaded process that forks one sandbox process at a time.

A worker has threads, and the fork of such a process can deadlock on a lock that another thread held. The worker
therefore asks this server. Run as a module, it serves the socket that is its standard input.
"""

import faulthandler
import gc
import importlib
import os
import resource
import signal
import traceback
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection
from multiprocessing.reduction import recv_handle
from typing import Any, NoReturn

import psutil

MAX_MEMORY_MEGABYTES = 400  # in addition to the sandbox process's initial size


def serve_fork_requests(control: Connection) -> NoReturn:
    """Forks a sandbox process for each descriptor that `control` receives, and kills it at the next message.

    Exits when the client closes `control` or dies.
    """
    try:
        _detach_from_parent(control.fileno())
        while True:
            descriptor = recv_handle(control)
            if not (pid := os.fork()):
                control.close()
                _serve_calls(Connection(descriptor))
            os.close(descriptor)
            try:
                control.recv()
            finally:
                os.kill(pid, signal.SIGKILL)
                os.waitpid(pid, 0)
            control.send(None)
    finally:
        os._exit(0)


def _detach_from_parent(control_descriptor: int) -> None:
    """Releases the inherited sockets, files and signal handlers."""
    gc.freeze()  # inherited objects must not be finalised here, and their memory stays shared
    faulthandler.disable()
    signal.set_wakeup_fd(-1)
    signal.signal(signal.SIGPROF, signal.SIG_DFL)
    # A service manager sends these to every process of the service, which would look like a parser's crash.
    for signal_number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(signal_number, signal.SIG_IGN)
    null_descriptor = os.open(os.devnull, os.O_RDWR)
    for descriptor in {*map(int, os.listdir("/dev/fd"))} - {control_descriptor, null_descriptor}:  # noqa: PTH208
        os.dup2(null_descriptor, descriptor)


def _serve_calls(pipe: Connection) -> NoReturn:
    try:
        _set_resource_limits()
        while True:
            function, arguments, cpu_seconds = pipe.recv()
            signal.setitimer(signal.ITIMER_PROF, cpu_seconds)
            pipe.send(_execute_call(function, arguments))
    finally:
        os._exit(0)


def _set_resource_limits() -> None:
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    max_bytes = psutil.Process().memory_info().vms + MAX_MEMORY_MEGABYTES * 10**6
    with suppress(ValueError):  # macOS has no such limit, and a lower one may be set already
        resource.setrlimit(resource.RLIMIT_AS, (max_bytes, max_bytes))


def _execute_call(function: Callable[..., Any], arguments: tuple[object, ...]) -> tuple[Any, Exception | None]:
    try:
        return function(*arguments), None
    except MemoryError, RecursionError:
        raise
    except Exception:  # sent as text, because not every exception can be pickled
        return None, RuntimeError(traceback.format_exc())


if __name__ == "__main__":
    importlib.import_module("crawler.tier")  # loads the parsers once, outside the limits of any call
    serve_fork_requests(Connection(0))
