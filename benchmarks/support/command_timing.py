"""Times every command against a running instance. `benchmarks.capacity` does so before and after its import."""

import itertools
import json
import time
from collections.abc import Callable, Iterator
from html import escape
from pathlib import Path
from typing import Any

import typer

from daybrief.cli import app
from daybrief.miniflux.api import MINIFLUX_PAGE_SIZE
from db.connection import Connection, fetch_scalar
from tests.support.mock_sites import MockSite, RecordedRequest
from tests.support.processes import (
    BackgroundCommand,
    BackgroundInstance,
    build_home_environment,
    create_shared_directory,
    run_cli_command,
    wait_until,
)

_id_counter = itertools.count()


class CommandTimer:
    def __init__(self, home_directory: Path, durations: dict[str, float]) -> None:
        self.environment, self.durations = build_home_environment(home_directory), durations

    def time_command(self, name: str, *args: object, expected_status: int = 0) -> str:
        start_time = time.monotonic()
        output: str = run_cli_command(self.environment, *name.split(), *args, expected_status=expected_status).stdout
        self.durations[name] = time.monotonic() - start_time
        return output

    def time_startup(
        self, name: str, start_command: Callable[[], BackgroundCommand], is_ready: Callable[[Any], object]
    ) -> None:
        """Records under `name` the time from starting a long-running command until `is_ready` is true."""
        start_time = time.monotonic()
        with start_command() as background_command:
            wait_until(lambda: is_ready(background_command))
            self.durations[name] = time.monotonic() - start_time


def time_commands(home_directory: Path, conn: Connection, temporary_directory: Path) -> dict[str, float]:
    """Returns the seconds of each command. Input files come from export commands, so they grow with the instance."""
    durations: dict[str, float] = {}
    timer, feed_id = CommandTimer(home_directory, durations), fetch_scalar(conn, "SELECT max(feed_id) FROM articles")
    _time_update_commands(timer, feed_id, fetch_scalar(conn, "SELECT max(url) FROM articles"))
    for name in ("--help", "settings", "download", "status", "feeds list", "users list", "categories list", "refresh"):
        timer.time_command(name)
    timer.time_command("healthcheck", "ir")
    timer.time_command("digest", "reader@example.org")
    (opml_path := temporary_directory / "feeds.opml").write_text(timer.time_command("feeds export"))
    (articles_path := temporary_directory / "articles.jsonl").write_text(timer.time_command("export"))
    timer.time_command("analyze", "--json", articles_path)
    backup_path = timer.time_command("backup", temporary_directory).strip()
    timer.time_startup("web", lambda: BackgroundInstance(timer.environment, "web"), BackgroundInstance.is_healthy)
    timer.time_startup(
        "worker",
        lambda: BackgroundCommand(timer.environment, "worker", "ir"),
        lambda worker: worker.wait_for_output("Ready"),
    )
    scheduler_count_query = "SELECT count(*) FROM workers WHERE role = 'scheduler'"
    timer.time_startup(
        "scheduler",
        lambda: BackgroundCommand(timer.environment, "scheduler"),
        lambda _: fetch_scalar(conn, scheduler_count_query) > 1,
    )
    timer.time_startup(
        "demo", lambda: BackgroundInstance(timer.environment, "demo"), lambda demo: demo.wait_for_output("/join/")
    )
    with create_shared_directory() as empty_directory:
        restore_timer = CommandTimer(empty_directory, durations)
        restore_timer.time_command("feeds import", opml_path)
        restore_timer.time_command("restore", backup_path, "--replace")
        restore_timer.time_startup(
            "up", lambda: BackgroundInstance(restore_timer.environment), BackgroundInstance.is_healthy
        )
        restore_timer.time_command("feeds add", "https://news.invalid/feed")
        restore_timer.time_command("reprocess")
        restore_timer.time_command("feeds remove", feed_id, "--yes")
        _time_imports(restore_timer, articles_path, temporary_directory)
    untimed_commands = set(_iter_command_names(typer.main.get_command(app))) - durations.keys()
    assert not untimed_commands, f"these commands are not timed: {sorted(untimed_commands)}"
    return durations


def _time_imports(timer: CommandTimer, articles_path: Path, temporary_directory: Path) -> None:
    """Times importing one entry per exported article from a mock Miniflux, and a tenth as many starred entries."""
    entries = [
        {
            "id": entry_id,
            "url": f"https://moved.invalid/{entry_id}",
            "title": record["title"],
            "content": escape(record["text"]),
        }
        | {"starred": False, "status": "read"}
        for entry_id, record in enumerate(map(json.loads, articles_path.read_bytes().splitlines()), 1)
    ]

    def get_entries_page(request: RecordedRequest) -> str:
        after_entry_id = int(request.path.rpartition("=")[2])
        return json.dumps({"entries": entries[after_entry_id : after_entry_id + MINIFLUX_PAGE_SIZE]})

    reader_args = "--reader", "reader@example.org"
    with MockSite() as miniflux_site:
        feed = {"id": 1, "title": "Moved", "feed_url": "https://moved.invalid/feed", "category": {"title": "All"}}
        miniflux_site.routes |= {
            "/v1/me": "{}",
            "/v1/feeds": json.dumps([feed]),
            "/v1/feeds/1/entries": get_entries_page,
        }
        timer.time_command("import miniflux", miniflux_site.base_url, "--api-key", "key", *reader_args)
    starred_entries = [
        record | {"url": f"https://starred.invalid/{record['id']}", "starred": True} for record in entries[::10]
    ]
    (starred_path := temporary_directory / "starred.json").write_text(json.dumps(starred_entries))
    timer.time_command("import stars", starred_path, *reader_args)
    timer.time_command("stars", *reader_args)


def _time_update_commands(timer: CommandTimer, feed_id: int, article_url: str) -> None:
    old_email, new_email = (f"reader{next(_id_counter)}@example.org" for _ in range(2))
    for name, *args in (
        ("users add", old_email),
        ("users role", old_email, "operator"),
        ("users reset", old_email),
        ("users enable", old_email),
        ("users email", old_email, new_email),
        ("watches set", new_email, "harbour"),
        ("watches list", new_email),
        ("watches mentions", new_email, "harbour"),
        ("watches remove", new_email, "harbour"),
        ("briefings set", new_email, "Timed"),
        ("briefings list", new_email),
        ("briefings recipients", new_email, "Timed", "--add", new_email),
        ("briefings preview", new_email, "Timed"),
        ("briefings send", new_email, "Timed"),
        ("briefings remove", new_email, "Timed"),
        ("users disable", new_email),
        ("users delete", new_email),
        ("users recover", "reader@example.org"),
        ("feeds edit", feed_id, "--folder", "Timed"),
        ("feeds declare-public", feed_id),
        ("feeds pause", feed_id),
        ("feeds resume", feed_id),
        ("categories add", "timed"),
        ("categories correct", article_url, "timed"),
        ("categories remove", "timed"),
        ("queue pause", "ir"),
        ("queue resume", "ir"),
        ("queue retry",),
    ):
        timer.time_command(str(name), *args)
    timer.time_command("queue discard", 0, expected_status=1)  # there are no dead letters


def _iter_command_names(group: Any) -> Iterator[str]:
    for name, subcommand in group.commands.items():
        yield from (
            (f"{name} {nested_name}" for nested_name in _iter_command_names(subcommand))
            if hasattr(subcommand, "commands")
            else [name]
        )
