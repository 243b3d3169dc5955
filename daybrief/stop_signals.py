"""Ctrl-C and SIGTERM unwind the stack, so that whatever a command started is stopped."""

import signal
from contextlib import AbstractContextManager, suppress


class SignalExit(SystemExit):
    pass


def install_stop_handlers() -> None:
    signal_numbers = [signal.SIGINT, signal.SIGTERM]
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # as it is under nohup
        signal_numbers.append(signal.SIGHUP)

    def handle_signal(received_signal: int, _frame: object) -> None:
        for signal_number in signal_numbers:  # a second Ctrl-C must not interrupt the cleanup
            signal.signal(signal_number, signal.SIG_IGN)
        raise SignalExit(128 + received_signal)

    for signal_number in signal_numbers:
        signal.signal(signal_number, handle_signal)


def suppress_signal_exit() -> AbstractContextManager[None]:
    """Makes a stop signal exit with status 0, for commands that run until they are stopped."""
    return suppress(SignalExit)
