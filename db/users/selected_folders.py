"""Stores the folders that watches and briefings select, and resolves them to feeds."""

from collections.abc import Sequence
from dataclasses import dataclass
from string.templatelib import Template

from db.connection import Connection, fetch_column
from db.feeds.folders import list_folder_feed_ids

type SelectedFolderId = int | None  # None selects the feeds that are in no folder; its path is empty


@dataclass(frozen=True, slots=True)
class FolderSelectionTable:
    """A table of selected folders. Its `key_column` refers to `parent_table`."""

    name: str
    key_column: str
    parent_table: str

    def build_columns(self) -> Template:
        """Builds the columns `folder_ids` and `folders` (their paths) for a query on `parent_table`."""
        rows = t"""
            {self.name:i} s LEFT JOIN folders o ON o.id = s.folder_id
            WHERE s.{self.key_column:i} = {self.parent_table:i}.id ORDER BY s.position, o.id
        """
        return t"""
            ARRAY(SELECT o.id FROM {rows:q}) AS folder_ids, ARRAY(SELECT coalesce(o.path, '') FROM {rows:q}) AS folders
        """

    def replace_rows(self, conn: Connection, parent_id: int, folder_ids: Sequence[SelectedFolderId]) -> None:
        conn.execute(t"DELETE FROM {self.name:i} WHERE {self.key_column:i} = {parent_id}")
        conn.execute(t"""
            INSERT INTO {self.name:i} ({self.key_column:i}, folder_id, position)
            SELECT {parent_id}, * FROM unnest({list(folder_ids)}::bigint[]) WITH ORDINALITY
        """)


def load_selected_feed_ids(conn: Connection, user_id: int, folder_ids: Sequence[SelectedFolderId]) -> set[int]:
    """Loads the ids of the feeds in `folder_ids` that `user_id` may see, whether followed or not."""
    feed_ids = set(list_folder_feed_ids(conn, user_id, filter(None, folder_ids)))
    if None in folder_ids:
        feed_ids.update(fetch_column(conn, t"SELECT feed_id FROM reader_feeds({user_id}) WHERE folder_id IS NULL"))
    return feed_ids
