"""The base class of the embedded servers: each is a detached process that is located through its pid file."""

import signal
import socket
import subprocess
import time
from abc import ABC, abstractmethod
from contextlib import suppress
from pathlib import Path
from typing import Any

import psutil

from db.errors import DaybriefError

SERVER_START_TIMEOUT_SECONDS = 300  # recovery after a crash can be slow
SERVER_STOP_TIMEOUT_SECONDS = 60
MAX_LOG_BYTES = 5_000_000


class EmbeddedServer(ABC):
    name: str
    stop_signal: signal.Signals

    def __init__(self, directory: Path, socket_path: Path, pid_file: Path) -> None:
        self.directory = directory
        self.socket_path = socket_path
        self.pid_file = pid_file
        self.log_path = directory.with_suffix(".log")
        self._child: subprocess.Popen[bytes] | None = None

    @abstractmethod
    def launch(self) -> None: ...

    def is_ready(self) -> bool:
        with socket.socket(socket.AF_UNIX) as probe:
            return probe.connect_ex(str(self.socket_path)) == 0

    def find_process(self) -> psutil.Process | None:
        if self._child:
            self._child.poll()  # reaps the child if it has exited
        with suppress(OSError, ValueError, IndexError, psutil.Error):
            process = psutil.Process(int(self.pid_file.read_text().split()[0]))
            if self.is_server_process(process):  # after a reboot, the pid may belong to another program
                return process
        return None

    def is_server_process(self, process: psutil.Process) -> bool:
        with suppress(psutil.Error):
            return process.name().startswith(self.name.lower()) and process.cwd() == str(self.directory)
        return False

    def start(self) -> None:
        """Starts the server unless it is running, and waits until it accepts connections."""
        if not self.find_process():
            self.pid_file.unlink(missing_ok=True)
            self.launch()
        deadline = time.monotonic() + SERVER_START_TIMEOUT_SECONDS
        while not (self.find_process() and self.is_ready()):
            is_starting = self.find_process() or (self._child and self._child.poll() is None)
            if not is_starting or time.monotonic() > deadline:
                log_tail = "\n".join(self.log_path.read_text(errors="replace").splitlines()[-5:])
                raise DaybriefError(f"The embedded {self.name} did not start. {self.log_path} ends:\n{log_tail}")
            time.sleep(0.02)

    def spawn(self, command: list[str], **options: Any) -> None:
        if self.log_path.exists() and self.log_path.stat().st_size > MAX_LOG_BYTES:
            self.log_path.replace(self.log_path.with_suffix(".log.old"))
        with self.log_path.open("ab") as log_file:
            self._child = subprocess.Popen(
                command,
                cwd=self.directory,
                stdin=subprocess.DEVNULL,
                stdout=log_file,
                stderr=log_file,
                start_new_session=True,  # Ctrl-C in one command must not stop the server for the others
                **options,
            )

    def stop(self) -> None:
        if not (process := self.find_process()):
            return
        with suppress(psutil.NoSuchProcess):
            process.send_signal(self.stop_signal)
            deadline = time.monotonic() + SERVER_STOP_TIMEOUT_SECONDS
            while process.status() != psutil.STATUS_ZOMBIE and time.monotonic() < deadline:
                time.sleep(0.01)
        if self._child:
            self._child.poll()
