"""Loads the sets of well-known public feeds that are offered during initial setup."""

import tomllib
from dataclasses import dataclass
from functools import cache
from pathlib import Path


@dataclass(frozen=True)
class StarterFeed:
    title: str
    url: str


@dataclass(frozen=True)
class StarterSet:
    key: str
    name: str
    description: str
    category: str | None  # the category of most of its articles
    feeds: list[StarterFeed]


@cache
def load_starter_sets() -> list[StarterSet]:
    tables = tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))
    return [
        StarterSet(
            key,
            table["name"],
            table["description"],
            table.get("category"),
            [StarterFeed(*feed) for feed in table["feeds"].items()],
        )
        for key, table in tables.items()
    ]
