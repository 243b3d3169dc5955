"""Measurements of Daybrief's quality and speed. Each module is a command: `python -m benchmarks.speed --help`."""

from daybrief.threads import limit_numeric_threads

limit_numeric_threads()
