import subprocess
import sys
import zipfile

import pytest

from db.backup import restore_backup, write_backup
from db.connection import fetch_column, fetch_scalar, open_connection
from db.errors import DaybriefError
from db.reading.reactions import record_reaction
from db.users.readers import load_reader_preferences
from tests.support.factories import create_test_article, create_test_digest, create_test_feed, create_test_user
from tests.support.reader_actions import change_phrase_choice
from tests.support.term_counts import list_term_count_mismatches


def dump_tables(conn):
    tables = fetch_column(
        conn, "SELECT tablename FROM pg_tables WHERE schemaname = 'public' AND tablename <> 'migrations'"
    )
    return {table: fetch_column(conn, t"SELECT t::text FROM {table:i} t ORDER BY 1") for table in tables}


@pytest.fixture
def backup_path(conn, tmp_path):
    user_id, feed_id = create_test_user(conn), create_test_feed(conn, "Tabs\tand\\slashes\n\\.")
    article_id = create_test_article(conn, feed_id, "Ωμέγα 😀")
    record_reaction(conn, user_id, article_id, "star", fetch_scalar(conn, "SELECT now()"))
    change_phrase_choice(conn, user_id, "harbour", "follow")
    create_test_digest(conn, user_id, [article_id])
    write_backup(conn, tmp_path / "backup.zip")
    return tmp_path / "backup.zip"


def test_restore_recovers_all_rows_sequences_and_constraints(conn, backup_path):
    expected = dump_tables(conn)
    create_test_user(conn)
    conn.execute("DELETE FROM feeds")
    restore_backup(conn, backup_path)
    assert dump_tables(conn) == expected
    assert not list_term_count_mismatches(conn)
    assert load_reader_preferences(conn, create_test_user(conn)), "sequences continue from their backed-up values"
    conn.execute("DELETE FROM users")
    assert fetch_scalar(conn, "SELECT count(*) FROM digests") == 0


def test_backup_file_is_readable_only_by_its_owner(backup_path):
    assert backup_path.stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize("corruption", ["truncated", "flipped byte", "unrelated zip", "text"])
def test_corrupt_backup_leaves_database_unchanged(conn, backup_path, corruption):
    expected, data = dump_tables(conn), bytearray(backup_path.read_bytes())
    with zipfile.ZipFile(backup_path) as archive:
        data[archive.getinfo("users.tsv").header_offset + 70] ^= 0xFF
    backup_path.write_bytes({"truncated": data[:-200], "flipped byte": data}.get(corruption, b"hello"))
    if corruption == "unrelated zip":
        zipfile.ZipFile(backup_path, "w").close()
    with pytest.raises(DaybriefError, match="Nothing was changed"):
        restore_backup(conn, backup_path)
    assert dump_tables(conn) == expected


def test_restore_refuses_to_drop_unrelated_tables(conn, backup_path):
    conn.execute("CREATE TABLE recipes ()")
    with pytest.raises(DaybriefError, match="recipes"):
        restore_backup(conn, backup_path)


def test_commands_do_not_overwrite_by_default(cli, conn, backup_path):
    assert "already exists" in cli("backup", backup_path, status=1).stderr
    create_test_user(conn, "later@example.org")
    assert "--replace" in cli("restore", backup_path, status=1).stderr
    assert fetch_scalar(conn, "SELECT count(*) FROM users") == 2
    cli("restore", backup_path, "--replace")
    assert fetch_scalar(conn, "SELECT count(*) FROM users") == 1


def test_backup_includes_renamed_tables_and_excludes_unrelated_ones(conn, tmp_path):
    conn.execute("CREATE TABLE recipes ()")
    write_backup(conn, tmp_path / "backup.zip")
    with zipfile.ZipFile(tmp_path / "backup.zip") as archive:
        backed_up_tables = {name.removesuffix(".tsv") for name in archive.namelist()}
    assert "profile_signals" in backed_up_tables
    assert dump_tables(conn).keys() - backed_up_tables == {"recipes", "workers"}


def test_backup_deletes_stale_temp_files_but_not_active_ones(conn, database_url, tmp_path):
    crash_script = (
        "import os, sys, pathlib, db.backup as b, db.connection as c;"
        "b.write_backup(c.open_connection(sys.argv[1]), pathlib.Path(sys.argv[2]), lambda _: os.kill(os.getpid(), 9))"
    )
    subprocess.run([sys.executable, "-c", crash_script, database_url, tmp_path / "killed.zip"])
    assert [path.suffix for path in tmp_path.iterdir()] == [".part"]

    def write_concurrent_backup(tables):
        with open_connection(database_url) as other_conn:
            write_backup(other_conn, tmp_path / "inner.zip")
        return tables

    write_backup(conn, tmp_path / "outer.zip", write_concurrent_backup)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["inner.zip", "outer.zip"]
