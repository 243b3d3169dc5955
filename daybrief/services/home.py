"""Runs a home's Postgres and Redis. Commands share them: the first starts them, and the last to finish stops them."""

import fcntl
import hashlib
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO

from daybrief.services.postgres import (
    POSTGRES_SOCKET_NAME,
    EmbeddedPostgres,
    create_private_directory,
    get_postgres_account,
)
from daybrief.services.redis import EmbeddedRedis
from db.errors import DaybriefError

MAX_SOCKET_PATH_LENGTH = 103  # macOS's limit; Linux allows 107


class Home:
    def __init__(self, directory: Path) -> None:
        self.directory = directory
        self.socket_directory = directory / "sockets"
        is_path_too_long = len(bytes(self.socket_directory / POSTGRES_SOCKET_NAME)) > MAX_SOCKET_PATH_LENGTH
        if is_path_too_long or "," in str(directory):  # libpq splits `host` at commas
            self.socket_directory = Path("/tmp", f"daybrief-{hashlib.sha256(bytes(directory)).hexdigest()[:16]}")
        self.site_url_file = directory / "site-address"  # the public URL of the last `up` or `web`
        self.backup_directory = directory / "backups"
        self._site_lock: IO[str] | None = None
        self.postgres = EmbeddedPostgres(directory, self.socket_directory)
        self.redis = EmbeddedRedis(directory, self.socket_directory)

    @contextmanager
    def acquire_services(self) -> Iterator[Home]:
        self._create_directory()
        with (self.directory / "users.lock").open("a") as usage_lock_file:
            try:
                with self._acquire_startup_lock():
                    fcntl.flock(usage_lock_file, fcntl.LOCK_SH)
                    self._start_services()
                yield self
            finally:
                with self._acquire_startup_lock():
                    try:
                        fcntl.flock(usage_lock_file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    except BlockingIOError:
                        pass  # another command is still using the services
                    else:
                        self._stop_services()
                    fcntl.flock(usage_lock_file, fcntl.LOCK_UN)

    def store_site_url(self, site_url: str) -> None:
        """Stores `site_url` for the links that other commands print, unless another process is serving the site."""
        self._site_lock = (self.directory / "site.lock").open("a")
        with suppress(BlockingIOError):
            fcntl.flock(self._site_lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            self.site_url_file.write_text(site_url)

    def restart_dead_services(self) -> list[str]:
        """Restarts any service that has died, and returns their names."""
        # Download the binaries again if the cache was deleted: each new Postgres connection reads files from it.
        self.postgres.ensure_binaries()
        dead_service_names = [server.name for server in (self.postgres, self.redis) if not server.find_process()]
        if dead_service_names:
            with self._acquire_startup_lock():
                self._start_services()
        return dead_service_names

    def _create_directory(self) -> None:
        try:
            with ExitStack() as stack:
                stack.callback(os.umask, os.umask(0o022))  # as root, Postgres's account must traverse the parents
                self.directory.mkdir(mode=0o711, parents=True, exist_ok=True)
            if os.geteuid() == 0:
                self.directory.chmod(self.directory.stat().st_mode | 0o011)
            tempfile.TemporaryFile(dir=self.directory).close()
        except OSError as error:
            raise DaybriefError(
                f"Cannot write to {self.directory}: {error.strerror}. Set DAYBRIEF_HOME to a folder of your own."
            ) from error

    def _start_services(self) -> None:
        # The sockets need no password, so reject a directory that another user created in /tmp.
        self.socket_directory.mkdir(mode=0o700, exist_ok=True)
        owner_uid = self.socket_directory.lstat().st_uid
        if self.socket_directory.parent != self.directory and owner_uid not in (
            os.geteuid(),
            get_postgres_account().pw_uid,
        ):
            raise DaybriefError(
                f"{self.socket_directory} belongs to another user. Remove it, or use a shorter DAYBRIEF_HOME."
            )
        create_private_directory(self.socket_directory)
        self.redis.start()
        self.postgres.start()

    def _stop_services(self) -> None:
        self.redis.stop()
        self.postgres.stop()
        shutil.rmtree(self.socket_directory, ignore_errors=True)

    @contextmanager
    def _acquire_startup_lock(self) -> Iterator[None]:
        with (self.directory / "starting.lock").open("a") as lock_file:
            fcntl.flock(lock_file, fcntl.LOCK_EX)
            yield
