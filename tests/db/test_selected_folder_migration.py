"""The migration of watches' and briefings' folder names to folder ids."""

from db.digests.briefings import list_briefings
from db.migrate import LATEST_SCHEMA_VERSION, apply_migrations
from db.users.selected_folders import load_selected_feed_ids
from db.users.watches import list_watches
from tests.support.factories import insert_row


def test_watches_and_briefings_keep_their_folder_names_and_feeds(conn):
    conn.execute("DROP SCHEMA public CASCADE; CREATE SCHEMA public")
    with conn.transaction():
        apply_migrations(conn, 0, 25)
    user_id = insert_row(conn, "users", email="reader@example.org", role="reader")
    tech_id, subfolder_id, unfiled_id, _ = (
        insert_row(conn, "feeds", url=f"https://feeds.invalid/{index}", host="feeds.invalid", folder=folder)
        for index, folder in enumerate(["Tech", "Tech / AI", "", "Technique"])
    )
    for name, folders in (("A", ["Tech", "Emptied", "Tech"]), ("B", [""]), ("C", [])):
        insert_row(conn, "watches", user_id=user_id, name=name, aliases=[], exclusions=[], folders=folders)
    conn.execute("""
        INSERT INTO briefings (
            owner_id, name, folders, feeds, categories, languages, topics, watches, length, top_stories, weekdays,
            hours, zone, reviewed
        )
        SELECT user_id, name, folders, '{}', '{}', '{}', '{}', '{}', 15, true, '{1}', '{7}', 'UTC', false FROM watches
    """)
    with conn.transaction():
        apply_migrations(conn, 25, LATEST_SCHEMA_VERSION)
    for records in (list_watches(conn, user_id), list_briefings(conn, user_id)):
        assert [(record.folders, load_selected_feed_ids(conn, user_id, record.folder_ids)) for record in records] == [
            (["Tech", "Emptied"], {tech_id, subfolder_id}),
            ([""], {unfiled_id}),
            ([], set()),
        ]
