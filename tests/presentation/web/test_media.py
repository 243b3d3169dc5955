"""Pictures and players on an article's page."""

import threading
from datetime import UTC, datetime, timedelta

import pytest

from db.connection import fetch_column, open_connection
from db.feeds.pictures import (
    PictureContent,
    enqueue_picture_fetches,
    load_lead_pictures,
    record_picture_failure,
    store_picture_content,
)
from db.queue.jobs import Priority
from tests.support.factories import create_test_article, create_test_picture
from tests.support.web_client import extract_texts

CHART_URL = "https://gazette.invalid/chart.png?a=1&b=2"
FIGURE_HTML = (
    '<figure><img src="https://gazette.invalid/chart.png?a=1&amp;b=2" alt="Tides &lt;by&gt; hour"><figcaption>Monday'
)


@pytest.fixture
def article_factory(conn, sample_news):
    return lambda **columns: create_test_article(conn, sample_news.gazette_id, "Tides", **columns)


def test_inline_picture_keeps_its_position_and_is_served_once_fetched(
    reader_client, conn, article_factory, database_url
):
    article_id = article_factory(html=f"<p>Before</p>{FIGURE_HTML}</figure><p>After</p>")
    page = reader_client.get_page(f"/articles/{article_id}")
    image = page.css_first(".prose p + figure > a > img")
    assert (image.attributes["alt"], image.parent.attributes["href"]) == ("Tides <by> hour", CHART_URL)
    assert extract_texts(page, "figcaption") == ["Monday"]
    [picture_id] = fetch_column(
        conn, "SELECT subject_id FROM jobs WHERE job_type = 'picture' AND priority = %s", [Priority.URGENT]
    )

    def store_picture():
        with open_connection(database_url) as crawler_conn:
            store_picture_content(crawler_conn, picture_id, PictureContent("image/svg+xml", None, None, b"<svg/>"))

    (timer := threading.Timer(0.2, store_picture)).start()
    response = reader_client.get(image.attributes["src"])
    timer.join()
    assert response.content == b"<svg/>"
    assert response.headers["content-security-policy"].startswith("sandbox;")


def test_failed_picture_is_replaced_by_link_with_alt_text(reader_client, conn, article_factory):
    article_id = article_factory(html=FIGURE_HTML)
    picture_url = reader_client.get_page(f"/articles/{article_id}").css_first(".prose img").attributes["src"]
    conn.execute("UPDATE pictures SET retry_at = now() + interval '1 day'")
    page = reader_client.get_page(f"/articles/{article_id}")
    assert extract_texts(page, f'.prose a[href="{CHART_URL}"]') == ["Tides <by> hour"]
    assert page.css(".prose img") == []
    assert reader_client.get(picture_url).status_code == 404


def test_stored_picture_is_served_after_failed_refetch(reader_client, conn, sample_news):
    picture_url = create_test_picture(conn, sample_news.ferry_id)
    record_picture_failure(
        conn,
        load_lead_pictures(conn, [sample_news.ferry_id])[sample_news.ferry_id].id,
        datetime.now(UTC) + timedelta(days=7),
    )
    assert reader_client.get(picture_url).content == b"picture"


@pytest.mark.parametrize(("text", "expected_note"), [("", "Its text"), ("Tides rose.", "This may be only a part")])
def test_link_item_links_to_target_and_notes_missing_text(reader_client, conn, article_factory, text, expected_note):
    article_id = article_factory(kind="link", partial=True, url="https://tides.invalid/tables")
    conn.execute("UPDATE articles SET text = %s WHERE id = %s", [text, article_id])
    page = reader_client.get_page(f"/articles/{article_id}")
    assert extract_texts(page, "#onward [data-original]") == ["Open the linked page at tides.invalid"]
    assert extract_texts(page, ".note")[0].startswith(expected_note)
    assert ("1 min" in extract_texts(page, ".byline span")) == bool(text)


def test_picture_is_not_served_under_another_article(reader_client, conn, article_factory, sample_news):
    picture_url = create_test_picture(conn, article_id := article_factory())
    mismatched_url = picture_url.replace(f"/articles/{article_id}/", f"/articles/{sample_news.ferry_id}/")
    assert reader_client.get(mismatched_url).status_code == 404


def test_tracking_pixel_is_removed_and_lead_picture_is_not_duplicated(reader_client, conn, article_factory):
    article_id = article_factory(
        html=f'{FIGURE_HTML}</figure><img src="https://counter.invalid/1.gif">', image_url=CHART_URL
    )
    for url, picture in enqueue_picture_fetches(conn, article_id, Priority.NORMAL).items():
        store_picture_content(
            conn, picture.id, PictureContent("image/webp", *((900, 600) if url == CHART_URL else (1, 1)), b"")
        )
    images = reader_client.get_page(f"/articles/{article_id}").css("article img")
    assert [image.attributes["width"] for image in images] == ["900"]


@pytest.mark.parametrize(
    ("kind", "media_type", "expected_tag"),
    [("episode", "audio/mpeg", "audio"), ("episode", "video/mp4", "video"), ("video", None, "video")],
)
def test_media_player_does_not_preload(reader_client, article_factory, kind, media_type, expected_tag):
    media_url = "https://gazette.invalid/1"
    page = reader_client.get_page(
        f"/articles/{article_factory(kind=kind, enclosure_url=media_url, enclosure_type=media_type, duration=3750)}"
    )
    [player] = page.css("audio, video")
    assert (player.tag, player.attributes["src"], player.attributes["preload"]) == (expected_tag, media_url, "none")
    assert "1:02:30" in extract_texts(page, ".byline > span")


def test_stored_markup_triggers_no_automatic_requests(reader_client, article_factory):
    html = """<video src="https://gazette.invalid/1.mp4" poster="https://gazette.invalid/1.jpg" autoplay preload="auto">
        <source src="https://gazette.invalid/2.mp4"></video>
        <a href="/sign-out">Out</a><img src="/sign-out" srcset="x">"""
    page = reader_client.get_page(f"/articles/{article_factory(html=html)}")
    video = page.css_first(".prose video")
    assert sorted(video.attributes) == ["controls", "poster", "preload", "src"]
    assert video.attributes["preload"] == "none"
    assert video.attributes["poster"].startswith("/articles/")
    assert not page.css('.prose source, .prose [srcset], .prose [href="/sign-out"], .prose [src="/sign-out"]')
