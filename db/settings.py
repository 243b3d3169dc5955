"""The base class of every tier's settings, and the settings that the tiers share."""

import os
from ipaddress import IPv4Network, IPv6Network, ip_network
from pathlib import Path
from typing import Annotated, Self

from pydantic import BeforeValidator, Field, ValidationError, field_validator
from pydantic_settings import BaseSettings, SettingsConfigDict

from db.errors import DaybriefError

ENV_PREFIX = "DAYBRIEF_"


class Settings(BaseSettings):
    """Each field is a DAYBRIEF_* variable. Its description is its entry in the manual."""

    model_config = SettingsConfigDict(env_prefix=ENV_PREFIX, env_ignore_empty=True, frozen=True, enable_decoding=False)

    @classmethod
    def load(cls) -> Self:
        try:
            return cls()
        except ValidationError as error:
            # Omit the invalid value from the message: it may be a password.
            messages = [
                (f"{ENV_PREFIX}{str(detail['loc'][0]).upper()}: " if detail["loc"] else "")
                + detail["msg"].removeprefix("Value error, ")
                for detail in error.errors()
            ]
            raise DaybriefError(f"Bad setting. {'; '.join(messages)}. Correct it or unset it.") from None


def _parse_ip_networks(value: object) -> object:
    if not isinstance(value, str):
        return value
    try:
        return [ip_network(entry, strict=False) for entry in value.replace(",", " ").split()]
    except ValueError:
        raise ValueError("it should list addresses or ranges, like 127.0.0.1,192.168.1.0/24") from None


IpNetworkList = Annotated[tuple[IPv4Network | IPv6Network, ...], BeforeValidator(_parse_ip_networks)]


def get_default_directory(root_user_directory: str, xdg_variable: str, home_relative_path: str) -> Path:
    # Postgres refuses to run as root, and the account that it runs under cannot read root's home directory.
    if os.geteuid() == 0:
        return Path(root_user_directory, "daybrief")
    return Path(os.environ.get(xdg_variable) or Path.home() / home_relative_path, "daybrief")


class DirectorySettings(Settings):
    home: Path = Field(
        default_factory=lambda: get_default_directory("/var/lib", "XDG_DATA_HOME", ".local/share"),
        description="Where the embedded Postgres and Redis keep their data. "
        "By default `~/.local/share/daybrief`, or `/var/lib/daybrief` for root.",
    )
    cache: Path = Field(
        default_factory=lambda: get_default_directory("/var/cache", "XDG_CACHE_HOME", ".cache"),
        description="Where downloads are kept, for all homes. "
        "By default `~/.cache/daybrief`, or `/var/cache/daybrief` for root.",
    )

    @field_validator("home", "cache")
    @classmethod
    def resolve_directory(cls, directory: Path) -> Path:
        return directory.expanduser().resolve()


class QueueSettings(Settings):
    lease_seconds: float = Field(
        30, ge=1, le=3600, description="How long a silent worker keeps its work before another may take it."
    )
    task_seconds: float = Field(
        300, ge=1, description="The longest that a worker may spend on one batch. Past it, its process is replaced."
    )
    task_megabytes: int = Field(
        1500, ge=100, description="The most memory that a worker process may use. Past it, the process is replaced."
    )
