"""The embedded Redis. Persistence is off, because losing its contents loses no jobs."""

import mmap
import os
import shutil
import signal
import sys
from pathlib import Path
from urllib.parse import quote

from daybrief.services.binaries import ensure_service_binaries
from daybrief.services.server import EmbeddedServer
from db.errors import DaybriefError


def find_redis_binary() -> str:
    """Returns conda-forge's Redis, or the system's on Linux with pages over 4 kB, where conda-forge's aborts."""
    if sys.platform != "linux" or mmap.PAGESIZE == 4096:
        return str(ensure_service_binaries() / "redis-server")
    if system_binary := shutil.which("redis-server"):
        return system_binary
    raise DaybriefError(
        f"This machine has memory pages of {mmap.PAGESIZE // 1024} kB, on which the downloaded Redis cannot run. "
        "Install the system's own (`sudo apt install redis-server`), and Daybrief will start a private copy of that."
    )


class EmbeddedRedis(EmbeddedServer):
    name = "Redis"
    stop_signal = signal.SIGTERM

    def __init__(self, home_directory: Path, socket_directory: Path) -> None:
        super().__init__(home_directory / "redis", socket_directory / "redis.sock", home_directory / "redis/redis.pid")
        self.url = f"unix://{quote(str(self.socket_path))}"

    def launch(self) -> None:
        self.directory.mkdir(mode=0o700, exist_ok=True)
        settings = {
            "port": "0",
            "unixsocket": str(self.socket_path),
            "unixsocketperm": "600",
            "pidfile": str(self.pid_file),
            "save": "",
            "hz": "2",
            "loglevel": "warning",
        }
        options = [argument for name, value in settings.items() for argument in (f"--{name}", value)]
        self.spawn([find_redis_binary(), *options], env={"PATH": os.defpath, "LC_ALL": "C"})
