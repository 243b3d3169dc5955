"""Settings for the services, the disk and the logs, and the list of all settings."""

import importlib
from contextlib import suppress
from typing import Literal, Self
from urllib.parse import urlsplit

from psycopg import ProgrammingError
from psycopg.conninfo import conninfo_to_dict
from pydantic import DirectoryPath, Field, field_validator, model_validator

from db.settings import ENV_PREFIX, Settings

SETTINGS_MODULES = [
    "daybrief.settings",
    "db.settings",
    "crawler.settings",
    "presentation.settings",
    "presentation.services.accounts.settings",
    "presentation.delivery.mail.settings",
    "ir.settings",
]


class ServiceUrlSettings(Settings):
    database_url: str | None = Field(
        None, description="An outside Postgres, 15 or later: `postgresql://user:password@host/database`."
    )
    redis_url: str | None = Field(
        None, description="An outside Redis: `redis://host:6379/0`, `rediss://` for TLS, or `unix:///path`."
    )

    @field_validator("database_url")
    @classmethod
    def validate_database_url(cls, url: str | None) -> str | None:
        try:
            if not url or (url.startswith(("postgresql://", "postgres://")) and conninfo_to_dict(url)):
                return url
        except ProgrammingError:
            pass  # its message would quote the password
        raise ValueError("it should look like postgresql://user:password@host/database, with any % @ / escaped")

    @field_validator("redis_url")
    @classmethod
    def validate_redis_url(cls, url: str | None) -> str | None:
        with suppress(ValueError):  # a non-numeric port
            if not url or (urlsplit(url).scheme in ("redis", "rediss", "unix") and urlsplit(url).port != 0):
                return url
        raise ValueError("it should look like redis://host:6379/0")

    @model_validator(mode="after")
    def require_both_urls(self) -> Self:
        if bool(self.database_url) != bool(self.redis_url):
            raise ValueError("DAYBRIEF_DATABASE_URL and DAYBRIEF_REDIS_URL go together, and only one is set")
        return self


class DiskSettings(Settings):
    disk_folder: DirectoryPath | None = Field(
        None,
        description="A folder on the disk of an outside Postgres, for the scheduler to watch. "
        "The embedded one's disk is always watched.",
    )
    disk_reserve_megabytes: int = Field(
        200, ge=0, description="Work stops while that disk has less free. The queue page warns at ten times this."
    )
    daily_backups: int = Field(
        3, ge=0, le=365, description="How many daily backups of the embedded database are kept. 0 makes none."
    )


class LogSettings(Settings):
    log_level: Literal["debug", "info", "warning", "error"] = Field(
        "info", description="`debug`, `info`, `warning` or `error`. At `debug`, errors come with a traceback."
    )
    log_format: Literal["text", "json"] = Field("text", description="`text`, or `json` for one object a line.")


def list_settings_classes() -> list[type[Settings]]:
    """Imports SETTINGS_MODULES and returns their Settings subclasses, in that order."""
    for module in SETTINGS_MODULES:
        importlib.import_module(module)
    return sorted(
        Settings.__subclasses__(), key=lambda settings_class: SETTINGS_MODULES.index(settings_class.__module__)
    )


def describe_settings() -> list[dict[str, str]]:
    """Returns each setting's variable name, default and description, as the manual lists them."""
    return [
        {
            "name": ENV_PREFIX + name.upper(),
            "default": _format_default(field.default),
            "description": field.description or "",
        }
        for settings_class in list_settings_classes()
        for name, field in settings_class.model_fields.items()
    ]


def _format_default(default: object) -> str:
    if isinstance(default, bool):
        return str(default).lower()
    return str(default) if isinstance(default, str | int | float) else ""
