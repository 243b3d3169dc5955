"""Each directory in `cases` is a small synthetic site with one defect. Its `case.json` holds the expected result."""

import json
import mimetypes
from datetime import UTC, datetime
from pathlib import Path

import pytest

from db.export import iter_exported_articles
from tests.support.feed_actions import import_opml_feeds
from tests.support.mock_sites import MockResponse

CASE_DIRECTORIES = sorted((Path(__file__).parent / "cases").iterdir())


def read_case_file(path, base_url):
    return path.read_bytes().replace(b"{{base}}", base_url.encode())


@pytest.mark.parametrize(
    "case_directory",
    [path for path in CASE_DIRECTORIES if not path.name.startswith("opml")],
    ids=lambda path: path.name,
)
def test_feed_case_yields_expected_articles(case_directory, site, crawl_runner, conn):
    case = json.loads(read_case_file(case_directory / "case.json", site.base_url))
    for path in filter(Path.is_file, case_directory.rglob("*")):
        content_type = case.get("content_type", "application/xml") if path.name.startswith("feed.") else None
        headers = {"Content-Type": content_type or mimetypes.guess_type(path)[0]}
        site.routes[f"/{path.relative_to(case_directory)}"] = MockResponse(
            read_case_file(path, site.base_url), headers=headers
        )
    for path, response_fields in case.get("responses", {}).items():
        site.routes[path] = MockResponse(**response_fields)
    started_at = datetime.now(UTC)
    crawl_runner(
        f"{site.base_url}/feed.json" if "/feed.json" in site.routes else site.feed_url,
        *(site.base_url + path for path in case.get("more_feeds", [])),
    )
    finished_at = datetime.now(UTC)
    site.routes["/feed.xml"] = site.routes.get("/feed.2.xml", site.routes["/feed.xml"])
    articles = crawl_runner()
    expected = case["expect"]

    assert sorted(article.title for article in articles) == sorted(expected["titles"])
    articles_by_title = {article.title: article for article in articles}
    for title, url in expected.get("urls", {}).items():
        assert articles_by_title[title].url == url
    for title, date in expected.get("published", {}).items():
        assert articles_by_title[title].published == datetime.fromisoformat(date)
    for title in expected.get("first_seen", []):
        assert started_at <= articles_by_title[title].published <= finished_at
    for title, phrase in expected.get("text_contains", {}).items():
        assert phrase in " ".join(articles_by_title[title].text.split())
    for title, phrase in (expected.get("text_lacks", {}) | expected.get("summary_lacks", {})).items():
        assert phrase not in articles_by_title[title].text
    for title, names in expected.get("authors", {}).items():
        assert articles_by_title[title].author == ", ".join(names)
    pictures = {article["title"]: article["pictures"] for article in iter_exported_articles(conn)}
    assert pictures.items() >= expected.get("pictures", {}).items()
    assert all(articles_by_title[title].partial for title in expected.get("partial", []))
    assert "awaited" not in {article.text_source for article in articles}


@pytest.mark.parametrize(
    "case_directory", [path for path in CASE_DIRECTORIES if path.name.startswith("opml")], ids=lambda path: path.name
)
def test_opml_case_imports_expected_feeds(case_directory, conn):
    base_url = "https://example.org"
    result = import_opml_feeds(conn, read_case_file(case_directory / "list.opml", base_url))
    case = json.loads(read_case_file(case_directory / "case.json", base_url))
    assert [feed.url for feed in result.added_feeds] == case["expect"]["feeds"]
