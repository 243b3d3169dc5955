"""Opens the instance that a command operates on: the configured external services, or the home's embedded ones."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from daybrief.services.home import Home
from daybrief.settings import ServiceUrlSettings
from daybrief.terminal import stderr
from db.backup import build_backup_filename, write_backup
from db.connection import Connection, open_connection
from db.migrate import migrate_database
from db.settings import DirectorySettings


@dataclass(frozen=True)
class Instance:
    database_url: str
    redis_url: str
    home: Home | None = None  # None if the services are external

    def connect(self) -> Connection:
        return open_connection(self.database_url)

    def create_backup(self, name_prefix: str) -> None:
        """Backs up the embedded database to the home's backup directory. Does nothing for an external database."""
        if self.home:
            self.home.backup_directory.mkdir(mode=0o700, exist_ok=True)
            path = self.home.backup_directory / build_backup_filename(name_prefix)
            stderr.print(f"Backing up to {path} first")
            with self.connect() as conn:
                write_backup(conn, path)


@contextmanager
def open_unmigrated_instance() -> Iterator[Instance]:
    """Yields the instance, starting its embedded services if needed. Does not migrate."""
    service_urls = ServiceUrlSettings.load()
    if service_urls.database_url and service_urls.redis_url:
        yield Instance(service_urls.database_url, service_urls.redis_url)
    else:
        with Home(DirectorySettings.load().home).acquire_services() as home:
            if home.site_url_file.exists() and not os.environ.get("DAYBRIEF_PUBLIC_URL"):
                os.environ["DAYBRIEF_PUBLIC_URL"] = home.site_url_file.read_text()
            yield Instance(home.postgres.url, home.redis.url, home)


@contextmanager
def open_instance() -> Iterator[Instance]:
    """Yields the instance with its services running and its schema migrated."""
    with open_unmigrated_instance() as instance:
        with instance.connect() as conn:
            migrate_database(
                conn, before_upgrade=lambda version: instance.create_backup(f"before-upgrade-from-{version}")
            )
        yield instance


@contextmanager
def connect_to_instance() -> Iterator[Connection]:
    with open_instance() as instance, instance.connect() as conn:
        yield conn
