import io
from datetime import UTC, datetime

import pytest
from PIL import Image

from crawler.jobs.picture import resize_picture
from db.connection import fetch_column
from db.feeds.pictures import enqueue_picture_fetches, find_picture_content, prefetch_pictures
from db.queue.jobs import JobType, Priority, enqueue_jobs
from db.reading.reactions import record_reaction
from tests.support.factories import create_test_article, create_test_feed, create_test_user
from tests.support.mock_sites import MockResponse


def encode_image(size, image_format="PNG", mode="RGB"):
    Image.new(mode, size).save(data := io.BytesIO(), image_format)
    return data.getvalue()


@pytest.fixture
def article_factory(conn, site):
    """A function that creates an article with one picture for each of `responses`, and returns its id."""
    feed_id = create_test_feed(conn, "Gazette", paused=True)

    def create_article(*responses):
        paths = [f"/{len(site.routes) + n}" for n in range(len(responses))]
        site.routes |= dict(zip(paths, responses, strict=True))
        return create_test_article(
            conn, feed_id, "Charts", html="".join(f'<img src="{site.base_url}{p}">' for p in paths)
        )

    return create_article


def test_pictures_are_fetched_once_and_downscaled(article_factory, site, crawl_runner, conn):
    svg_response = MockResponse("<svg/>", headers={"Content-Type": "image/svg+xml"})
    article_id = article_factory(
        encode_image((2800, 1000), "JPEG"), encode_image((700, 5000)), svg_response, "<html>", MockResponse(status=404)
    )
    for _ in range(2):
        enqueue_picture_fetches(conn, article_id, Priority.URGENT)
        crawl_runner()
    photo, strip, svg, *failed_pictures = sorted(
        enqueue_picture_fetches(conn, article_id, Priority.URGENT).values(), key=lambda p: p.url
    )
    assert Image.open(io.BytesIO(find_picture_content(conn, photo.id).data)).size == (1400, 500)
    assert strip.width == 700
    assert strip.height == 5000
    assert find_picture_content(conn, svg.id).data == b"<svg/>"
    assert [picture.has_failed for picture in failed_pictures] == [True, True]
    assert len(site.requests) == 5


def test_failed_picture_is_refetched_on_request_after_retry_delay(article_factory, site, crawl_runner, conn):
    responses = iter([MockResponse(status=500), encode_image((400, 300))])
    article_id = article_factory(lambda request: next(responses))
    for _ in range(2):
        enqueue_picture_fetches(conn, article_id, Priority.URGENT)
        crawl_runner()
        conn.execute("UPDATE pictures SET retry_at = retry_at - interval '11 minutes'")
    assert [picture.is_stored for picture in enqueue_picture_fetches(conn, article_id, Priority.URGENT).values()] == [
        True
    ]


def test_pictures_skip_host_delay_and_are_fetched_in_document_order(
    article_factory, site, crawl_runner, conn, monkeypatch
):
    monkeypatch.setenv("DAYBRIEF_HOST_DELAY", "60")
    enqueue_picture_fetches(conn, article_factory(*[encode_image((400, 300))] * 8), Priority.URGENT)
    crawl_runner()
    assert [sorted(request.path for request in batch) for batch in (site.requests[:6], site.requests[6:])] == [
        ["/1", "/2", "/3", "/4", "/5", "/6"],
        ["/7", "/8"],
    ]


def test_cache_evicts_least_recently_requested_picture_but_keeps_starred(
    article_factory, crawl_runner, conn, monkeypatch
):
    starred_id, old_id, new_id = (article_factory(encode_image((400, 300))) for _ in range(3))
    record_reaction(conn, create_test_user(conn), starred_id, "star", datetime.now(UTC))
    prefetch_pictures(conn, [old_id, new_id])
    crawl_runner()
    monkeypatch.setenv(
        "DAYBRIEF_PICTURE_MEGABYTES", str(1.5 * len(resize_picture(encode_image((400, 300))).data) / 10**6)
    )
    enqueue_jobs(conn, JobType.PRUNE)
    crawl_runner()
    assert fetch_column(conn, "SELECT article_id FROM pictures WHERE data IS NOT NULL ORDER BY 1") == [
        starred_id,
        new_id,
    ]


def test_oversized_corrupt_and_unsupported_pictures_are_rejected():
    invalid_images = [
        encode_image((6000, 6000), mode="1"),
        encode_image((400, 300))[:60],
        encode_image((400, 300), "TIFF"),
    ]
    assert [resize_picture(data) for data in invalid_images] == [None] * 3


def test_transparent_picture_gets_white_background():
    resized = resize_picture(encode_image((400, 300), mode="RGBA"))
    assert min(Image.open(io.BytesIO(resized.data)).getpixel((0, 0))) > 250
