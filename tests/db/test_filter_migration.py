"""Migration 027 keeps the feeds that each filter covers, and normalizes stored languages."""

from db.connection import fetch_column
from db.migrate import apply_migrations, migrate_database
from db.reading.filters import list_item_filters
from tests.support.factories import create_test_feed, insert_row


def test_filters_and_languages_are_migrated(conn):
    conn.execute("DROP SCHEMA public CASCADE; CREATE SCHEMA public")
    with conn.transaction():
        apply_migrations(conn, 0, 25)
    user_id = insert_row(conn, "users", email="reader@example.org", role="reader")
    conn.execute(t"INSERT INTO readers (user_id, languages) VALUES ({user_id}, ARRAY['nb', 'nn', 'iw', 'en'])")
    tech_id, subfolder_id, unfiled_id = (
        insert_row(conn, "feeds", url=f"https://feeds.invalid/{index}", host="feeds.invalid", folder=folder)
        for index, folder in enumerate(["Tech", "Tech / AI", ""])
    )
    for folder in ("Tech", "Emptied", None, ""):
        insert_row(conn, "filters", user_id=user_id, folder=folder, action="drop", field="title", phrases=["deal"])

    migrate_database(conn)

    assert [(item_filter.folder, item_filter.covered_feed_ids) for item_filter in list_item_filters(conn, user_id)] == [
        ("Tech", {tech_id}),
        ("Emptied", set()),
        (None, {tech_id, subfolder_id, unfiled_id}),
        (None, {unfiled_id}),
    ]
    assert fetch_column(conn, "SELECT languages FROM readers") == [["en", "he", "no"]]

    new_feed_id = create_test_feed(conn, folder="Tech / AI")
    assert list_item_filters(conn, user_id)[0].covered_feed_ids == {tech_id, new_feed_id}
    conn.execute(t"UPDATE feeds SET folder = 'Tech' WHERE id = {subfolder_id}")
    assert list_item_filters(conn, user_id)[0].covered_feed_ids == {tech_id, subfolder_id, new_feed_id}
