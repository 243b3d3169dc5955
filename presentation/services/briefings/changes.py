"""Applies `WatchChanges` or `BriefingChanges` to its record."""

from dataclasses import fields, replace

from db.connection import Connection
from db.digests.briefings import Briefing
from db.users.watches import Watch
from presentation.services.briefings.folder_selection import select_folders


def apply_changes[T: (Briefing, Watch)](conn: Connection, owner_id: int, record: T, changes: object) -> T:
    """Returns `record` with each field replaced by the attribute of that name in `changes`, unless that is None."""
    values = {field.name: getattr(changes, field.name, None) for field in fields(record)}
    record = select_folders(conn, owner_id, record, values.pop("folders"))
    return replace(record, **{name: value for name, value in values.items() if value is not None})
