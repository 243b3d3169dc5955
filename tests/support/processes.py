"""Runs real Daybrief subprocesses for tests and benchmarks."""

import os
import re
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx
import psutil

LOOPBACK_ENVIRONMENT = {"DAYBRIEF_ALLOW_NETWORKS": "127.0.0.0/8", "DAYBRIEF_HOST_DELAY": "0"}


@contextmanager
def create_shared_directory():
    """Yields a temporary directory that, unlike `tmp_path`, the Postgres account can access when tests run as root."""
    with tempfile.TemporaryDirectory(prefix="daybrief-test-") as directory:
        Path(directory).chmod(0o755)
        yield Path(directory).resolve()


def build_home_environment(home_directory, **settings):
    """Returns the environment for commands that use the embedded services in `home_directory`."""
    inherited_variables = {
        name: value for name, value in os.environ.items() if name not in ("DAYBRIEF_DATABASE_URL", "DAYBRIEF_REDIS_URL")
    }
    return inherited_variables | LOOPBACK_ENVIRONMENT | {"DAYBRIEF_HOME": str(home_directory)} | settings


def run_cli_command(environment, *args, expected_status=0):
    argv = [sys.executable, "-m", "daybrief", *map(str, args)]
    result = subprocess.run(argv, env=environment, capture_output=True, text=True, timeout=900)
    assert result.returncode == expected_status, result.stderr
    return result


def find_free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def wait_until(condition, timeout_seconds=120):
    """Polls `condition` until it returns a truthy value, and returns that value. Fails after `timeout_seconds`."""
    deadline = time.monotonic() + timeout_seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"{condition!r} was still false after {timeout_seconds} seconds"
        time.sleep(0.05)
    return result


def is_process_alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


def send_signal_to_all(processes, signal_number):
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.send_signal(signal_number)


class BackgroundCommand:
    """A background subprocess. Exiting the context terminates it and kills any remaining descendants."""

    def __init__(self, environment, *args, python_args=("-m", "daybrief")):
        self._log_file = tempfile.NamedTemporaryFile("a")  # noqa: SIM115
        argv = [sys.executable, *python_args, *map(str, args)]
        self.process = psutil.Popen(argv, env=environment, stdout=self._log_file, stderr=self._log_file)

    @property
    def output(self):
        return Path(self._log_file.name).read_text()

    def list_processes(self):
        with suppress(psutil.NoSuchProcess):
            return [self.process, *self.process.children(recursive=True)]
        return []

    def find_processes_by_title(self, title_prefix):
        """Returns the processes in this process tree whose command line starts with `title_prefix`."""
        matching_processes = []
        for process in self.list_processes():
            with suppress(psutil.Error):
                if " ".join(process.cmdline()).startswith(title_prefix):
                    matching_processes.append(process)
        return matching_processes

    def wait_for_output(self, pattern):
        def search_output():
            assert self.process.poll() is None, self.output
            return re.search(pattern, self.output)

        return wait_until(search_output)[0]

    def __enter__(self):
        return self

    def __exit__(self, exc_type, *_):
        processes = self.list_processes()
        send_signal_to_all(processes, signal.SIGCONT)
        send_signal_to_all(processes[:1], signal.SIGTERM)
        with suppress(psutil.TimeoutExpired):
            self.process.wait(60)
        send_signal_to_all(processes, signal.SIGKILL)
        if exc_type:
            print(self.output[-6000:], file=sys.stderr)
        self._log_file.close()


class BackgroundInstance(BackgroundCommand):
    def __init__(self, environment, command_name="up", port=None):
        port = port or find_free_port()
        self.base_url = f"http://127.0.0.1:{port}"
        super().__init__(environment, command_name, "--port", port)

    def is_healthy(self):
        assert self.process.poll() is None, self.output
        with suppress(httpx.TransportError):
            return httpx.get(f"{self.base_url}/healthz", trust_env=False, verify=False).is_success
        return False
