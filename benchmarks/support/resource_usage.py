"""Measures the CPU and memory of a process tree, grouped by role."""

from collections import Counter
from collections.abc import Callable, Iterable
from contextlib import suppress

import psutil


def get_process_role(process: psutil.Process) -> str:
    argv = " ".join(process.cmdline()).split()
    if argv[:1] == ["daybrief"]:
        return {"worker": argv[-1], "sandbox": "crawler"}.get(argv[1], argv[1])
    return next((name for name in ("postgres", "redis", "miniflux") if name in process.name()), "supervisor")


def sum_by_role(processes: Iterable[psutil.Process], measure: Callable[[psutil.Process], float]) -> Counter[str]:
    totals: Counter[str] = Counter()
    for process in processes:
        with suppress(psutil.Error):
            totals[get_process_role(process)] += measure(process)
    return totals


def measure_cpu_by_role(processes: Iterable[psutil.Process]) -> Counter[str]:
    """Returns CPU seconds by role, including those of children that have exited."""
    return sum_by_role(processes, lambda process: sum(process.cpu_times()[:4]))


def measure_megabytes_by_role(processes: Iterable[psutil.Process]) -> Counter[str]:
    """Returns proportional set size by role, which counts shared pages once."""
    return sum_by_role(processes, lambda process: process.memory_full_info().pss / 2**20)


def measure_server_cpu(server: psutil.Process) -> float:
    """Returns the CPU seconds of `server` and all its children, running or exited."""
    return measure_cpu_by_role([server, *server.children()]).total()
