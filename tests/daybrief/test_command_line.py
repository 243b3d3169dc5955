import json
import logging
import os
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from daybrief.instance import Instance
from daybrief.logs import LogFormatter
from daybrief.runtime import idle_wait
from daybrief.runtime.idle_wait import wait_until_idle
from daybrief.runtime.scheduler import Scheduler
from daybrief.settings import describe_settings, list_settings_classes
from db.errors import DaybriefError
from db.queue.jobs import JobType, enqueue_jobs
from db.queue.queue_admin import load_queue_snapshot
from db.queue.scheduling import register_scheduler
from db.settings import Settings
from presentation.services.operations.diagnosis import diagnose_queues
from tests.support.processes import build_home_environment, find_free_port, run_cli_command

PROJECT_ROOT = Path(__file__).parents[2]
TEXT_LIBRARIES = {"nltk", "trafilatura", "feedparser", "lxml", "sentencepiece", "py3langid", "numpy"}


def list_imported_modules(environment, *args):
    argv = [sys.executable, "-X", "importtime", "-m", "daybrief", *args]
    result = subprocess.run(argv, env=environment, capture_output=True, text=True, check=True)
    return {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}


def test_help_and_status_import_no_text_library(environment):
    assert not list_imported_modules(environment, "--help") & {*TEXT_LIBRARIES, "psycopg", "pydantic", "celery"}
    assert not list_imported_modules(environment, "status") & TEXT_LIBRARIES


@pytest.mark.parametrize(
    ("args", "variables", "remedy"),
    [
        (
            ["status"],
            {"DAYBRIEF_DATABASE_URL": "postgresql://me:hunter2@127.0.0.1:{closed_port}/x"},
            "DAYBRIEF_DATABASE_URL",
        ),
        (["status"], {"DAYBRIEF_DATABASE_URL": "postgresql://me:hunter2%@127.0.0.1/x"}, "escaped"),
        (["status"], {"DAYBRIEF_REDIS_URL": ""}, "go together"),
        (["scheduler"], {"DAYBRIEF_REDIS_URL": "redis://:hunter2@127.0.0.1:{closed_port}"}, "DAYBRIEF_REDIS_URL"),
        (["up", "--port", "{closed_port}"], {"DAYBRIEF_LEASE_SECONDS": "soon"}, "DAYBRIEF_LEASE_SECONDS"),
        (["up", "--port", "{used_port}"], {}, "is taken"),
        (["queue", "retry", "9" * 30], {}, "too large"),
        (["users", "add", "jo@example.org", "--name", "Ren\udce9e"], {}, "UTF-8"),
        (
            ["download"],
            {"DAYBRIEF_CACHE": "{empty_directory}", "HF_ENDPOINT": "http://127.0.0.1:{closed_port}"},
            "MODEL_FOLDER",
        ),
    ],
)
def test_expected_error_prints_a_remedy_without_traceback_or_password(cli, tmp_path, args, variables, remedy):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        placeholders = {
            "closed_port": find_free_port(),
            "used_port": listener.getsockname()[1],
            "empty_directory": tmp_path,
        }
        variables = {"DAYBRIEF_MODEL_FOLDER": ""} | variables if args == ["download"] else variables
        overrides = {name: value.format(**placeholders) for name, value in variables.items()}
        error = cli(*(arg.format(**placeholders) for arg in args), status=1, **overrides).stderr
    assert remedy in error
    assert "Traceback" not in error
    assert "hunter2" not in error


def test_unwritable_home_error_names_the_directory_and_setting(tmp_path):
    (tmp_path / "file").touch()
    error = run_cli_command(build_home_environment(tmp_path / "file/home"), "status", expected_status=1).stderr
    assert f"Cannot write to {tmp_path}" in error
    assert "DAYBRIEF_HOME" in error


def test_refresh_fails_if_a_tier_is_paused(cli):
    cli("queue", "pause", "ir")
    assert "daybrief queue resume ir" in cli("refresh", status=1).stderr


def test_idle_wait_times_out_if_a_tier_has_no_worker(conn, home, database_url, monkeypatch):
    monkeypatch.setattr(idle_wait, "UNHEALTHY_TIMEOUT_SECONDS", 0)
    register_scheduler(conn)
    Scheduler(Instance(database_url, home.redis.url)).run_heartbeat(conn)
    with pytest.raises(DaybriefError, match="No crawler worker"):
        wait_until_idle(conn)


def test_full_disk_blocks_job_claims_until_space_is_free(conn, home, database_url, session_factory):
    scheduler = Scheduler(Instance(database_url, home.redis.url, home))
    register_scheduler(conn)
    enqueue_jobs(conn, JobType.PREPROCESS, [1])
    free_bytes = os.statvfs(home.directory).f_bavail * os.statvfs(home.directory).f_frsize

    scheduler.disk_reserve_bytes = free_bytes * 2
    scheduler.run_heartbeat(conn)
    assert "work has stopped" in diagnose_queues(load_queue_snapshot(conn)).headline
    assert not session_factory("preprocess").claim_jobs(JobType.PREPROCESS, 1)

    scheduler.disk_reserve_bytes = free_bytes // 2
    scheduler.run_heartbeat(conn)
    assert any("Work will stop" in finding.text for finding in diagnose_queues(load_queue_snapshot(conn)).findings)
    assert session_factory("preprocess").claim_jobs(JobType.PREPROCESS, 1)


def test_log_lines_include_tier_and_item_and_redact_urls():
    message = "Cannot fetch https://me:p@ss@example.org/feed/abc?key=def\nerror forged\x1b[2J"
    record = logging.makeLogRecord({"msg": message, "levelname": "WARNING", "item": "poll 7"})
    assert (
        LogFormatter("crawler", as_json=False)
        .format(record)
        .endswith("warning crawler [poll 7]: Cannot fetch https://example.org\n    error forged[2J")
    )
    line = json.loads(LogFormatter("crawler", as_json=True).format(record))
    assert (line["tier"], line["item"]) == ("crawler", "poll 7")
    assert "abc" not in line["message"]


def test_every_module_with_a_settings_class_is_registered():
    expected_modules = {
        ".".join(path.relative_to(PROJECT_ROOT).with_suffix("").parts)
        for package in ("crawler", "preprocess", "ir", "presentation", "db", "daybrief")
        for path in (PROJECT_ROOT / package).rglob("*.py")
        if f"({Settings.__name__}):" in path.read_text()
    }
    assert {settings_class.__module__ for settings_class in list_settings_classes()} == expected_modules


def test_settings_manual_matches_the_declared_settings():
    actual_rows = [
        line for line in (PROJECT_ROOT / "docs/settings.md").read_text().splitlines() if line.startswith("| `DAYBRIEF_")
    ]
    expected_rows = [
        f"| `{setting['name']}` | {setting['default'] and '`' + setting['default'] + '`'} | {setting['description']} |"
        for setting in describe_settings()
    ]
    assert sorted(actual_rows) == sorted(expected_rows)
