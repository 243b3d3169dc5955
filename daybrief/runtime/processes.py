"""Helpers for long-running processes: name and title, open-file limit, memory tuning and deregistration."""

import ctypes
import gc
import os
import resource
import socket
import sys
from contextlib import suppress

import psycopg

from daybrief.instance import Instance
from db.queue.heartbeats import delete_heartbeat

M_ARENA_MAX = -8  # in glibc's malloc.h
MAX_OPEN_FILES = 10_240  # the highest limit that every macOS version allows


def format_process_name(role: str, pid: int) -> str:
    return f"{role}@{socket.gethostname()}:{pid}"


def set_process_title(title: str) -> None:
    if sys.platform != "darwin":  # where it would crash a forked process
        from setproctitle import setproctitle

        setproctitle(f"daybrief {title}")


def raise_open_files_limit() -> int:
    """Raises the soft RLIMIT_NOFILE to MAX_OPEN_FILES or the hard limit, whichever is lower, and returns that."""
    soft_limit, hard_limit = resource.getrlimit(resource.RLIMIT_NOFILE)
    target_limit = MAX_OPEN_FILES if hard_limit == resource.RLIM_INFINITY else min(MAX_OPEN_FILES, hard_limit)
    if 0 <= soft_limit < target_limit:
        resource.setrlimit(resource.RLIMIT_NOFILE, (target_limit, hard_limit))
    return target_limit


def configure_gc() -> None:
    """Makes garbage collection rarer and cheaper. Call it once everything is imported."""
    gc.freeze()  # a full collection would traverse every imported object and dirty the pages that forks share
    gc.set_threshold(20_000)  # a batch or a request makes many objects and few cycles


def limit_malloc_arenas() -> None:
    """Limits glibc to one malloc arena, because `trim_heap` cannot release per-thread arenas."""
    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
        mallopt(M_ARENA_MAX, 1)


def trim_heap() -> None:
    """Returns freed memory to the system, which glibc would keep. Other C libraries lack the call."""
    if malloc_trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        malloc_trim(0)


def deregister_process(instance: Instance, role: str, pid: int | None = None) -> bool:
    """Deletes the heartbeat of process `pid` (by default, this one). Returns whether it had one."""
    with suppress(psycopg.Error), instance.connect() as conn:
        return delete_heartbeat(conn, format_process_name(role, pid or os.getpid()))
    return False
