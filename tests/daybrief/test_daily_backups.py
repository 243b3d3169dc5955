import os
import shutil
import time
from types import SimpleNamespace

import pytest

from daybrief.instance import Instance
from daybrief.runtime.scheduler import Scheduler
from daybrief.services.home import Home
from db.backup import restore_backup
from db.connection import fetch_column
from db.queue.queue_admin import load_queue_snapshot
from db.queue.scheduling import register_scheduler
from presentation.services.operations.diagnosis import diagnose_queues
from tests.support.factories import create_test_user
from tests.support.processes import wait_until
from tests.support.web_client import open_client_factory


@pytest.fixture
def scheduler(conn, home, database_url, tmp_path):
    (tmp_path / "postgres").mkdir()
    create_test_user(conn, "first@example.org")
    register_scheduler(conn)
    return Scheduler(Instance(database_url, home.redis.url, Home(tmp_path)))


def create_backup_files(directory, **age_days_by_name):
    directory.mkdir()
    for name, age_days in age_days_by_name.items():
        path = directory / f"{name.replace('_', '-')}.zip"
        path.write_bytes(b"x" * 1000)
        os.utime(path, (time.time() - age_days * 86_400,) * 2)


def list_seeded_backup_names(directory):
    """Lists the remaining files of `create_backup_files`. A real backup's name ends in a UTC timestamp."""
    return sorted(path.stem for path in directory.iterdir() if not path.stem.endswith("Z"))


def test_scheduler_creates_a_restorable_backup_and_reports_it(scheduler, conn, database_url):
    scheduler.backups.next_check_at = 0
    scheduler.run_heartbeat(conn)
    [backup_path] = wait_until(lambda: list(scheduler.backups.directory.glob("daily-*.zip")))
    scheduler.run_heartbeat(conn)
    with open_client_factory(database_url) as client_factory:
        assert (
            "1 daily backup in" in client_factory(conn, create_test_user(conn, role="admin")).get("/admin/queues").text
        )
    restore_backup(conn, backup_path)
    assert fetch_column(conn, "SELECT email FROM users") == ["first@example.org"]


def test_one_backup_is_created_per_day_and_only_expired_daily_backups_are_deleted(scheduler):
    backups = scheduler.backups
    create_backup_files(backups.directory, daily_a=3, daily_b=2, daily_c=1.1, daily_ahead=-365, before_upgrade=90)
    backups.run()
    backups.run()
    assert list_seeded_backup_names(backups.directory) == ["before-upgrade", "daily-ahead", "daily-b", "daily-c"]
    assert backups.build_report()["count"] == 3


def test_low_disk_space_keeps_the_newest_backup_and_reports_the_failure(scheduler, conn, monkeypatch):
    backups = scheduler.backups
    create_backup_files(backups.directory, daily_a=3, daily_b=2)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=backups.reserve_bytes))
    backups.run()
    scheduler.run_heartbeat(conn)
    assert [path.stem for path in backups.directory.iterdir()] == ["daily-b"]
    assert any("daily backup failed" in finding.text for finding in diagnose_queues(load_queue_snapshot(conn)).findings)
