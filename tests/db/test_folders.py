"""Folder rows, their link to the default folders, and the SQL functions that list a reader's feeds."""

from db.connection import fetch_column, fetch_scalar
from db.feeds.folders import ensure_folder, list_folder_feed_ids, load_folder_tree
from db.users.accounts import delete_user, insert_user, set_user_role


def insert_feed(conn, host, folder="", visibility="shared", owner_id=None):
    query = t"""
        INSERT INTO feeds (url, host, folder, visibility, owner_id)
        VALUES ({f"https://{host}/"}, {host}, {folder}, {visibility}, {owner_id}) RETURNING id
    """
    return fetch_scalar(conn, query)


def test_a_folder_includes_its_subfolders_for_existing_and_new_readers(conn):
    existing_user = insert_user(conn, "ann@example.org")
    feed_ids = [insert_feed(conn, f"{n}.example", path) for n, path in enumerate(["News", "News / UK", "Newsletters"])]
    for user in (existing_user, insert_user(conn, "bob@example.org")):
        tree = load_folder_tree(conn, user.id)
        assert tree.list_paths() == ["News", "News / UK", "Newsletters"]
        assert list_folder_feed_ids(conn, user.id, [tree.find_id("News")]) == feed_ids[:2]
        assert set(map(tree.get_path, tree.expand_ids([tree.find_id("News")]))) == {"News", "News / UK"}
        assert ensure_folder(conn, user.id, "News / UK") == tree.find_id("News / UK")
        delete_user(conn, user.id)
    assert not fetch_column(conn, "SELECT id FROM folders")


def test_the_folder_of_a_private_feed_exists_only_for_its_owner(conn):
    owner, other_user = insert_user(conn, "ann@example.org"), insert_user(conn, "bob@example.org")
    insert_feed(conn, "a.example", "Health", "private", owner.id)
    insert_feed(conn, "b.example", "Admins", "private")
    assert load_folder_tree(conn, owner.id).list_paths() == ["Health"]
    assert not fetch_column(conn, t"SELECT path FROM folders WHERE user_id = {other_user.id}")
    set_user_role(conn, other_user.id, "admin")
    assert load_folder_tree(conn, other_user.id).list_paths() == ["Admins"]


def test_a_personal_feed_is_visible_only_to_the_readers_who_added_it(conn):
    reader, admin = insert_user(conn, "ann@example.org"), insert_user(conn, "bob@example.org", "admin")
    feed_id = insert_feed(conn, "a.example", visibility="personal")
    conn.execute(t"INSERT INTO subscriptions (user_id, feed_id, added_url) VALUES ({reader.id}, {feed_id}, 'a')")
    conn.execute(t"INSERT INTO subscriptions (user_id, feed_id, choice) VALUES ({admin.id}, {feed_id}, 'follow')")
    for function_name in ("visible_feeds", "followed_feeds", "reader_feeds"):
        assert fetch_column(conn, t"SELECT feed_id FROM {function_name:i}({reader.id})") == [feed_id]
        assert fetch_column(conn, t"SELECT feed_id FROM {function_name:i}({admin.id})") == []
