import io
from datetime import UTC, datetime, timedelta

import feedparser
import httpx
import pytest
from PIL import Image

from daybrief.demo.outlet_sites import DEMO_NOTICE, iter_demo_outlets, serve_demo_sites
from daybrief.demo.picture_generator import MOTIFS
from db.analysis.categories import list_category_names


def test_demo_articles_are_recent_and_cover_most_categories(conn):
    now = datetime.now(UTC)
    articles = [article for outlet in iter_demo_outlets(now) for article in outlet.articles]
    assert {article.section for article in articles} == set(list_category_names(conn)) - {
        "crime",
        "lifestyle",
    }
    assert {article.picture for article in articles} == {*MOTIFS, None}
    for article in articles:
        assert 120 <= len(" ".join(article.paragraphs).split()) <= 220, article.title
        assert timedelta(0) < now - article.published < timedelta(hours=20)


def test_each_outlet_serves_a_feed_and_pages_with_the_demo_notice():
    with httpx.Client() as client:
        with serve_demo_sites() as feed_urls:
            assert len(set(feed_urls)) == 5
            for feed_url in feed_urls:
                feed = feedparser.parse(io.BytesIO(client.get(feed_url).content))
                assert len(feed.entries) == 8
                assert not feed.bozo
                page = client.get(feed.entries[0].link).text
                assert DEMO_NOTICE in page
                assert feed.entries[0].author in page
                assert client.get(f"{feed_url}.missing").status_code == 404
            picture = client.get(f"{feed.entries[0].link}.jpg")
            assert Image.open(io.BytesIO(picture.content)).size == (1200, 675)
        with pytest.raises(httpx.ConnectError):
            client.get(feed_urls[0])
