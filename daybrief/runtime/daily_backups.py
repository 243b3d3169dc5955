"""Backs up the embedded database once a day, in a thread of the scheduler, and keeps the newest few files."""

import fcntl
import logging
import shutil
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

import psycopg

from daybrief.instance import Instance
from daybrief.settings import DiskSettings
from db.backup import build_backup_filename, has_user_data, write_backup
from db.errors import DaybriefError, format_error_summary
from db.queue.queue_admin import load_database_size_bytes
from presentation.i18n.formatting import format_byte_size

log = logging.getLogger(__name__)

DAY_SECONDS = 24 * 3600
INITIAL_DELAY_SECONDS = 300  # so that overdue jobs run first, and a short `refresh` creates no backup
BACKUP_CHECK_INTERVAL_SECONDS = 3600
MAX_GROWTH_FACTOR = 1.5  # upper estimate of a backup's size relative to the previous one


class DailyBackups:
    def __init__(self, instance: Instance, settings: DiskSettings) -> None:
        assert instance.home
        self.instance, self.directory = instance, instance.home.backup_directory
        self.retention_count = settings.daily_backups
        # Twice the reserve, so that a backup never triggers the disk-full pause.
        self.reserve_bytes = 2 * settings.disk_reserve_megabytes * 1_000_000
        self.last_error: str | None = None
        self.next_check_at = time.monotonic() + INITIAL_DELAY_SECONDS

    def start_if_due(self) -> None:
        if time.monotonic() >= self.next_check_at:
            self.next_check_at = time.monotonic() + BACKUP_CHECK_INTERVAL_SECONDS
            threading.Thread(target=self.run, daemon=True).start()

    def run(self) -> None:
        """Creates a backup unless the newest is under a day old. Keeps a failure in `last_error` for the queue page."""
        try:
            self.directory.mkdir(mode=0o700, exist_ok=True)
            with self.directory.with_suffix(".lock").open("a") as lock_file:
                fcntl.flock(lock_file, fcntl.LOCK_EX)  # there may be a second scheduler
                backup_paths = self._list_backups()
                if not backup_paths or _get_age_seconds(backup_paths[-1]) >= DAY_SECONDS:
                    self._create_backup(backup_paths)
            self.last_error = None
        except (DaybriefError, OSError, psycopg.Error) as error:
            self.last_error = format_error_summary(error)
            log.warning("The daily backup failed: %s", self.last_error)

    def build_report(self) -> dict[str, Any]:
        report = {"folder": str(self.directory), "problem": self.last_error, "count": 0}
        with suppress(OSError):  # a file may be deleted at any moment
            if backup_paths := self._list_backups():
                return report | {
                    "count": len(backup_paths),
                    "age": _get_age_seconds(backup_paths[-1]),
                    "bytes": backup_paths[-1].stat().st_size,
                }
        return report

    def _create_backup(self, backup_paths: list[Path]) -> None:
        with self.instance.connect() as conn:
            if not has_user_data(conn):
                return
            required_bytes = self.reserve_bytes + (
                MAX_GROWTH_FACTOR * backup_paths[-1].stat().st_size if backup_paths else load_database_size_bytes(conn)
            )
            while (free_bytes := shutil.disk_usage(self.directory).free) < required_bytes:
                if len(backup_paths) <= 1:
                    raise DaybriefError(
                        f"It needs {format_byte_size(required_bytes)} free, "
                        f"and the disk has {format_byte_size(free_bytes)}."
                    )
                backup_paths.pop(0).unlink()
            write_backup(conn, path := self.directory / build_backup_filename("daily"))
        log.info("Backed up to %s", path)
        for expired_path in [*backup_paths, path][: -self.retention_count]:
            expired_path.unlink(missing_ok=True)

    def _list_backups(self) -> list[Path]:
        """Lists daily backups, oldest first. Omits those dated in the future, so they are not counted or deleted."""
        return sorted(
            (path for path in self.directory.glob("daily-*.zip") if _get_age_seconds(path) >= 0),
            key=_get_age_seconds,
            reverse=True,
        )


def _get_age_seconds(path: Path) -> float:
    return time.time() - path.stat().st_mtime
