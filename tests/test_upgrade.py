"""Upgrades preserve every release's data. `released/` holds a backup of each format and its API responses."""

import ast
import json
import zipfile
import zlib
from pathlib import Path

import orjson
import pytest

import ir.tier
from db import backup, migrate
from db.analysis.category_models import load_category_model_data
from db.analysis.vectors import unpack_vectors
from db.backup import MANIFEST_FILENAME, restore_backup
from db.connection import fetch_column
from db.migrate import MIGRATION_PATHS, load_schema_version, migrate_database
from db.text.documents import load_documents
from ir.categories.model import CategoryModel
from preprocess.pipeline import preprocess_article
from tests.support.term_counts import list_term_count_mismatches
from tests.support.web_client import extract_texts, open_client_factory

PROJECT_DIRECTORY = Path(__file__).parent.parent
RELEASED_DIRECTORY = Path(__file__).with_name("released")
BACKUP_PATHS = {version: RELEASED_DIRECTORY / f"format-{version}.zip" for version in (8, 24)}


def restore_and_migrate(conn, path, monkeypatch):
    restore_backup(conn, path)


def restore_without_migrating(conn, path, monkeypatch):
    released_version = int(path.stem.removeprefix("format-"))
    with monkeypatch.context() as patch:
        patch.setattr(backup, "LATEST_SCHEMA_VERSION", released_version)
        patch.setattr(backup, "_clear_leases", lambda conn: None)  # its SQL needs the latest schema
        restore_backup(conn, path)
    assert load_schema_version(conn) == released_version


def migrate_existing_database(conn, path, monkeypatch):
    restore_without_migrating(conn, path, monkeypatch)
    migrate_database(conn)


def select_released_fields(actual, released):
    """Returns `actual` without the fields that `released` lacks, and without strings added to a list of strings."""
    if isinstance(released, dict) and isinstance(actual, dict):
        return {key: select_released_fields(value, released[key]) for key, value in actual.items() if key in released}
    if isinstance(released, list) and isinstance(actual, list):
        if released and all(isinstance(name, str) for name in released):
            return [name for name in actual if name in released]
        return [select_released_fields(*pair) for pair in zip(actual, released, strict=False)] + actual[len(released) :]
    return actual


def list_project_imports(path):
    """Lists the project modules that the file at `path` imports anywhere, including by relative import."""
    module_names = []
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            module_names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            module_names.append("." * node.level + (node.module or ""))
    package_names = {directory.name for directory in PROJECT_DIRECTORY.iterdir() if any(directory.glob("*.py"))}
    return [name for name in module_names if name.startswith(".") or name.partition(".")[0] in package_names]


def test_migrations_import_only_db_connection_from_the_project():
    """Other modules follow the latest schema, so a change to one would break or alter an old migration."""
    paths = [path for path in MIGRATION_PATHS.values() if path.suffix == ".py"]
    assert paths
    imports = {(path.name, module_name) for path in paths for module_name in list_project_imports(path)}
    assert imports
    assert {(filename, module_name) for filename, module_name in imports if module_name != "db.connection"} == set()


def test_every_released_backup_is_covered_and_has_its_schema_version():
    actual = {}
    for path in RELEASED_DIRECTORY.glob("*.zip"):
        with zipfile.ZipFile(path) as archive:
            actual[json.loads(archive.read(MANIFEST_FILENAME))["schema"]] = path
    assert actual == BACKUP_PATHS


@pytest.mark.parametrize("path", BACKUP_PATHS.values(), ids=lambda path: path.stem)
@pytest.mark.parametrize("upgrade", [restore_and_migrate, migrate_existing_database])
def test_upgraded_release_returns_its_recorded_api_responses(conn, database_url, monkeypatch, upgrade, path):
    recording = json.loads(path.with_suffix(".json").read_text())
    upgrade(conn, path, monkeypatch)
    assert load_schema_version(conn) == migrate.LATEST_SCHEMA_VERSION
    assert not list_term_count_mismatches(conn)

    assert recording["calls"]
    with open_client_factory(database_url) as client_factory:
        client = client_factory()
        for call in recording["calls"]:
            token = recording["tokens"][call["as"]]
            actual = client.get(f"/api/v1{call['path']}", headers={"Authorization": f"Bearer {token}"}).json()
            assert select_released_fields(actual, call["has"]) == call["has"], f"{call['path']} as {call['as']}"

        response = client.post_form("/sign-in", email="reader@example.org", password="example reader password")
        headlines = extract_texts(response, ".story h3")
        assert headlines
        assert headlines[0] in client.get(recording["atom"]).text


def test_upgrade_privatises_leaking_feeds_and_splits_divergent_shared_articles(conn, monkeypatch):
    restore_without_migrating(conn, BACKUP_PATHS[8], monkeypatch)
    conn.execute(
        """
        UPDATE feeds SET url = url || '?t=Zk3vQ9xLm2Pw7RtY' WHERE id = 1;
        UPDATE articles SET url = url || '?t=Zk3vQ9xLm2Pw7RtY' WHERE feed_id = 1;
        INSERT INTO items (feed_id, article_id, title, body)
        SELECT 5, article_id, title + (id % 2), body FROM items WHERE feed_id = 2 ORDER BY id LIMIT 2
        """
    )
    migrate_database(conn)
    assert conn.execute("SELECT visibility, previous_visibility FROM feeds WHERE id = 1").fetchone() == (
        "private",
        "shared",
    )
    assert fetch_column(conn, "SELECT DISTINCT scope FROM articles WHERE feed_id = 1") == [1]
    assert fetch_column(conn, "SELECT count(*) FROM items GROUP BY article_id HAVING count(*) > 1") == [2]
    assert not list_term_count_mismatches(conn)


def test_upgrade_reembeds_vectors_and_refits_categories_without_changing_analyses(conn, session_factory, monkeypatch):
    restore_without_migrating(conn, BACKUP_PATHS[8], monkeypatch)
    conn.execute(
        """
        DELETE FROM work;
        UPDATE feeds SET category = 'science' WHERE id = 1;
        INSERT INTO category_models (made_at, examples, data) VALUES (now(), 1, 'of the English model');
        UPDATE lessons SET article_id = 999 WHERE article_id = (SELECT min(article_id) FROM lessons)
        """
    )
    analyses_query = "SELECT article_id, story_id, predicted_category, sentences, analysed_at FROM analyses ORDER BY 1"
    migrate_database(conn)
    expected = conn.execute(analyses_query).fetchall()
    ir.tier.run_jobs(session_factory("ir"))
    assert not fetch_column(conn, "SELECT job_type FROM jobs WHERE tier = 'ir'")
    assert conn.execute(analyses_query).fetchall() == expected
    for table in ("analyses", "profile_signals"):
        vectors = unpack_vectors(fetch_column(conn, t"SELECT vector FROM {table:i}"))
        assert len(vectors) > 0
        assert vectors.any(axis=1).all()
    assert CategoryModel.from_bytes(load_category_model_data(conn)).weights.values.any()


def test_upgrade_restems_stored_documents_and_signals(conn, session_factory, monkeypatch):
    restore_without_migrating(conn, BACKUP_PATHS[8], monkeypatch)
    packed_document = zlib.compress(orjson.dumps([[], ["University", "added", "2nd"], [1, 0, 0], [], []]))
    conn.execute(t"UPDATE documents SET stems = 'univers ad 2nd', words = {packed_document:b} WHERE article_id = 1")
    conn.execute("""UPDATE lessons SET keywords = '{"univers": 0.8}', words = '{"univers": "University"}'""")
    migrate_database(conn)
    expected = list(preprocess_article("", "University added 2nd", "en").stem_spellings)
    assert expected == ["universiti", "add", "2nd"]
    assert list(load_documents(conn, [1])[1].document.stem_spellings) == expected
    assert conn.execute("SELECT keywords, keyword_spellings FROM profile_signals").fetchone() == (
        {"universiti": 0.8},
        {"universiti": "University"},
    )
    assert not list_term_count_mismatches(conn)
