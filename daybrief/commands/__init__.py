"""One module per command group. Commands import their dependencies lazily, so that `--help` stays fast."""

from contextlib import AbstractContextManager
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from db.connection import Connection


def open_database() -> AbstractContextManager[Connection]:
    """Connects to the instance's database. The driver is imported lazily, so that `--help` stays fast."""
    from daybrief.instance import connect_to_instance

    return connect_to_instance()
