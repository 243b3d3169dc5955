"""An item's kind is detected from its structure."""

import json
from html import escape

import pytest

from crawler.feed.parser import parse_feed, parse_item
from tests.support.mock_sites import build_html_page, build_rss_feed, build_rss_item, generate_article_text

TARGET_URL = "https://paper.example/ferry"
THREAD_URL = "https://board.example/item?id=4"


def parse_test_item(*args, feed_title="Board", **item_fields):
    feed = parse_feed(
        build_rss_feed(build_rss_item(*args, **item_fields), title=feed_title), "https://board.example/feed"
    )
    return parse_item(feed.header, feed.item_sources[0])


def format_submission_html(target_url, commentary=""):
    links_html = f'<a href="{target_url}">[link]</a> <a href="{THREAD_URL}">[comments]</a>'
    return f'{commentary} submitted by <a href="/u">ann</a> {links_html}'


@pytest.mark.parametrize(
    "item_fields",
    [
        {"link": TARGET_URL, "text": f'<a href="{THREAD_URL}">Comments</a>'},
        {"link": TARGET_URL, "extra_xml": f"<comments>{THREAD_URL}</comments>"},
        {
            "link": TARGET_URL,
            "text": f"<p>Article URL: {TARGET_URL}</p><p>Comments URL: {THREAD_URL}</p>"
            "<p>Points: 3</p><p># Comments: 0</p>",
            "extra_xml": f"<comments>{THREAD_URL}</comments>",
        },
        {"link": THREAD_URL, "text": format_submission_html(TARGET_URL)},
    ],
)
def test_link_post_has_target_url_and_discussion_url(item_fields):
    item = parse_test_item("Ferry", **item_fields)
    assert item.kind == "link"
    assert item.url == TARGET_URL
    assert item.discussion_url == THREAD_URL
    assert item.body.text == ""


def test_thread_is_post_without_target_and_picture_with_picture_target():
    post = parse_test_item("Ferry", THREAD_URL, text=format_submission_html(THREAD_URL, "<p>Is it back?</p>"))
    assert post.kind == "post"
    assert post.body.text == "Is it back?"
    assert post.is_complete is True
    picture = parse_test_item("Ferry", THREAD_URL, text=format_submission_html(f"{TARGET_URL}.jpg"))
    assert picture.kind == "picture"
    assert picture.body.html == f'<p><img src="{TARGET_URL}.jpg"></p>'


def test_same_page_comments_url_is_not_discussion_url():
    item = parse_test_item(
        "Ferry", TARGET_URL, text="It is back.", extra_xml=f"<comments>{TARGET_URL}/#respond</comments>"
    )
    assert item.kind == "report"
    assert item.discussion_url is None


def test_aggregator_source_element_becomes_publisher():
    source = '<source url="https://paper.example">The Paper</source>'
    item = parse_test_item(
        "Ferry is back - The Paper",
        TARGET_URL,
        text=f'<a href="{TARGET_URL}">Ferry is back</a> The Paper',
        extra_xml=source,
    )
    assert item.kind == "link"
    assert item.title == "Ferry is back"
    assert item.publisher == "The Paper"
    assert item.body.text == ""


def test_json_link_post_keeps_commentary_and_permalink():
    entry = {"id": "1", "url": THREAD_URL, "external_url": TARGET_URL, "title": "Ferry", "content_text": "At last."}
    feed = parse_feed(json.dumps({"items": [entry]}), "https://board.example/feed")
    item = parse_item(feed.header, feed.item_sources[0])
    assert item.kind == "link"
    assert item.url == TARGET_URL
    assert item.discussion_url == THREAD_URL
    assert item.body.text == "At last."


@pytest.mark.parametrize(
    ("title", "link"),
    [("v2.9.1", "/ann/tidegauge/releases/tag/v2.9.1"), ("v2.9.1", "/7"), ("tidegauge v2.9.1", "/tidegauge/-/tags/2")],
)
def test_release_title_includes_project_and_body_keeps_list(title, link):
    item = parse_test_item(title, link, text="<ul><li>Faster</li></ul>", feed_title="Release notes from tidegauge")
    assert item.kind == "release"
    assert item.title == "tidegauge v2.9.1"
    assert item.body.html == "<ul><li>Faster</li></ul>"


def test_paper_abstract_label_is_removed():
    item = parse_test_item("Lichens", TARGET_URL, text="arXiv:2612.1v1 Announce Type: new\nAbstract: We count them.")
    assert item.kind == "paper"
    assert item.body.text == "We count them."


@pytest.mark.parametrize(
    ("raw_duration", "expected_seconds"), [("47:10", 2830), ("1:00:05", 3605), ("90", 90), ("soon", None)]
)
def test_episode_has_duration_and_is_never_partial(raw_duration, expected_seconds, site, crawl_runner):
    media = f'<enclosure url="/1.mp3"/><itunes:duration>{raw_duration}</itunes:duration>'
    site.items = [build_rss_item("Fog", "/gone", text="We talk about fog…", extra_xml=media)]
    [article] = crawl_runner(site.feed_url)
    assert article.kind == "episode"
    assert article.enclosure_type == "audio/mpeg"
    assert article.duration == expected_seconds
    assert article.partial is False


def test_external_video_is_rendered_as_link_with_thumbnail():
    media = '<media:content url="/v/1" type="application/x-shockwave-flash"/><media:thumbnail url="/1.jpg"/>'
    item = parse_test_item("Fog", "https://tube.example/watch?v=1", text="A foggy day…", extra_xml=media)
    assert item.kind == "video"
    assert item.enclosure_url is None
    assert item.body.text == "A foggy day…"
    assert '<img src="https://board.example/1.jpg" alt="Fog"></a>' in item.body.html


def test_picture_post_uses_title_attribute_unless_page_has_report(site, crawl_runner):
    site.routes |= {
        "/strip": build_html_page("Strip", generate_article_text("licence", 2)),
        "/ferry": build_html_page("Ferry", generate_article_text("ferry")),
    }
    hover_text = escape('Crabs are "right" & <quick>.')
    site.items = [
        build_rss_item("Ferry", "/ferry", text='<img src="/ferry.jpg">'),
        build_rss_item("Strip", "/strip", text=f'<img src="/1.png" title="{hover_text}">'),
    ]
    assert [(a.kind, a.text, a.partial) for a in crawl_runner(site.feed_url)] == [
        ("picture", 'Crabs are "right" & ‹quick›.', False),
        ("report", generate_article_text("ferry"), False),
    ]


def test_link_post_that_only_quotes_target_uses_target_text(site, crawl_runner):
    site.routes["/ferry"] = build_html_page("Ferry", generate_article_text("ferry"))
    site.items = [
        build_rss_item(
            "Ferry", "/ferry", text=f'<p>{generate_article_text("ferry", 1)}</p><p><a href="/item?4">Comments</a></p>'
        )
    ]
    assert [(a.kind, a.text) for a in crawl_runner(site.feed_url)] == [("link", generate_article_text("ferry"))]


def test_aggregator_teaser_is_replaced_by_page_text(site, crawl_runner):
    site.routes["/ferry"] = build_html_page("Ferry", generate_article_text("ferry"))
    site.items = [
        build_rss_item("Ferry - The Paper", "/ferry", text="Boats sail again.", extra_xml="<source>The Paper</source>")
    ]
    assert [(a.kind, a.publisher, a.text) for a in crawl_runner(site.feed_url)] == [
        ("link", "The Paper", generate_article_text("ferry"))
    ]
