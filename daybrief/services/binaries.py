"""Downloads Postgres and Redis from conda-forge, once for all homes."""

import fcntl
import os
import shutil
import subprocess
import sys
from pathlib import Path

from daybrief.terminal import stderr
from db.errors import DaybriefError
from db.settings import DirectorySettings

POSTGRES_MAJOR_VERSION = 17
REDIS_PACKAGE_SPEC = "redis-server=8"


def build_package_specs(postgres_major: int) -> list[str]:
    return [f"postgresql={postgres_major}", REDIS_PACKAGE_SPEC]


def ensure_service_binaries(postgres_major: int = POSTGRES_MAJOR_VERSION) -> Path:
    """Returns the directory of `postgres`, `pg_dump`, `redis-server` and the rest, downloading them if needed."""
    prefix = DirectorySettings.load().cache / f"services-{postgres_major}"
    completion_marker = prefix / "complete"
    if not completion_marker.exists():
        previous_umask = os.umask(0o022)  # as root, Postgres runs under another account
        try:
            prefix.parent.mkdir(parents=True, exist_ok=True)
            with prefix.with_suffix(".lock").open("w") as lock_file:
                fcntl.flock(lock_file, fcntl.LOCK_EX)
                if not completion_marker.exists():
                    _install_binaries(prefix, postgres_major)
                    completion_marker.touch()
        except OSError as error:
            raise DaybriefError(
                f"Cannot write to {prefix.parent}: {error.strerror}. Set DAYBRIEF_CACHE to a folder of your own."
            ) from error
        finally:
            os.umask(previous_umask)
    return prefix / "bin"


def _install_binaries(prefix: Path, postgres_major: int) -> None:
    stderr.print(f"Downloading Postgres {postgres_major} and Redis to {prefix.parent} (about 55 MB, once)")
    shutil.rmtree(prefix, ignore_errors=True)  # left by an interrupted download
    # In a subprocess: the installer leaves threads running, which could deadlock a fork or crash the exit.
    command = [sys.executable, "-P", "-m", "daybrief.services.conda", str(prefix), *build_package_specs(postgres_major)]
    result = subprocess.run(command, stdout=subprocess.PIPE, text=True)
    if result.returncode:
        raise DaybriefError(
            f"Could not download Postgres and Redis from conda-forge: {result.stdout.strip()}\n"
            "Check the network and try again, or set DAYBRIEF_DATABASE_URL and DAYBRIEF_REDIS_URL to your own."
        )
