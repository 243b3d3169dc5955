from datetime import UTC, datetime, timedelta

import pytest

from crawler import tier
from db.connection import fetch_column
from db.queue.jobs import Priority
from tests.support.feed_actions import add_feed, change_feed
from tests.support.mock_sites import (
    MockResponse,
    build_html_page,
    build_rss_feed,
    build_rss_item,
    generate_article_text,
)

TEASER = "The report on the ferry reached the town council this week, whose members talked."


def format_paragraphs(text):
    return "".join(f"<p>{line}</p>" for line in text.split("\n"))


def list_queued_subject_ids(conn, job_type):
    return fetch_column(conn, "SELECT subject_id FROM jobs WHERE job_type = %s ORDER BY subject_id", [job_type])


def test_page_supplies_text_html_author_and_picture(site, crawl_runner, conn):
    head = '<meta name="author" content="By A. Writer"><meta property="og:image" content="/ferry.jpg">'
    site.routes["/ferry"] = build_html_page("Ferry", generate_article_text("ferry"), head)
    site.items = [build_rss_item("Ferry", "/ferry", text=TEASER)]
    [article] = crawl_runner(site.feed_url)
    assert article.text == generate_article_text("ferry")
    assert article.html == format_paragraphs(generate_article_text("ferry"))
    assert article.author == "A. Writer"
    assert article.image_url == f"{site.base_url}/ferry.jpg"
    assert article.partial is False
    assert list_queued_subject_ids(conn, "words") == [article.id]


@pytest.mark.parametrize(
    "response",
    [
        MockResponse(status=404),
        MockResponse(b"%PDF-1.4 <p>ferry</p>"),
        build_html_page(
            "Just a moment...", "Checking your browser before you get to the site. This can take a few seconds."
        ),
        build_html_page(
            "Ferry",
            generate_article_text("ferry", 2) + "\nSubscribe now to continue reading. Already a subscriber? Sign in.",
        ),
        build_html_page("Ferry", generate_article_text("ferry", 2)).replace(
            "</article>", '<div class="subscribe">Pay to keep reading</div>'
        ),
        build_html_page(
            "Ferry", "Wir verwenden Cookies, um unser Angebot zu verbessern.\nWählen Sie Alle akzeptieren."
        ),
        build_html_page("Etusivu", "Tervetuloa lukemaan päivän uutisia. " * 20),
        "<html>" + "<div>" * 20_000 + generate_article_text("ferry"),
    ],
    ids=["missing", "binary", "challenge", "paywall", "paywall box", "consent", "elsewhere", "too deep"],
)
def test_unusable_page_falls_back_to_partial_feed_text(response, site, crawl_runner, conn):
    site.routes["/ferry"] = response
    site.items = [build_rss_item("Ferry", "/ferry", text=TEASER)]
    [article] = crawl_runner(site.feed_url)
    assert article.text == TEASER
    assert article.partial is True
    assert list_queued_subject_ids(conn, "words") == [article.id]


def test_blocked_page_is_detected_by_text_not_by_topic_or_class(site, crawl_runner):
    cookie_article_text = (
        generate_article_text("ruling on cookies", 3)
        + "\nBanners that say “we use cookies” must offer to reject all of them."
    )
    site.publish_article("Council discusses ruling on cookies", cookie_article_text)
    site.routes["/ferry"] = build_html_page("Ferry", generate_article_text("ferry")).replace(
        "<article>", '<article class="paywall locked">'
    )
    site.items.insert(0, build_rss_item("Ferry", "/ferry"))
    assert [(a.text, a.partial) for a in crawl_runner(site.feed_url)] == [
        (cookie_article_text, False),
        (generate_article_text("ferry"), False),
    ]


def test_page_is_retried_after_transient_failure(site, crawl_runner, conn):
    site.routes["/ferry"] = MockResponse(status=502)
    site.items = [build_rss_item("Ferry", "/ferry", text=TEASER)]
    assert crawl_runner(site.feed_url)[0].text == TEASER
    site.routes["/ferry"] = build_html_page("Ferry", generate_article_text("ferry"))
    conn.execute("UPDATE jobs SET not_before = now() WHERE job_type = 'page'")
    assert [(a.text, a.partial, a.revision) for a in crawl_runner()] == [(generate_article_text("ferry"), False, 2)]


def test_throttled_host_blocks_no_article_and_pages_are_fetched_later(site, crawl_runner, conn, monkeypatch):
    monkeypatch.setattr(tier, "CLAIMS_PER_HOST_WITHOUT_DELAY", 1)
    paths = [f"/{n}" for n in range(4)]
    site.routes |= dict.fromkeys(paths, MockResponse(status=429, headers={"Retry-After": "3600"}))
    site.items = [build_rss_item(f"Ferry {path}", path, text=TEASER) for path in paths]
    assert (
        [a.partial for a in crawl_runner(site.feed_url)]
        == [True] * len(list_queued_subject_ids(conn, "words"))
        == [True] * 4
    )
    assert sum(len(site.list_requests(path)) for path in paths) == 1
    site.routes |= {path: build_html_page("Ferry", generate_article_text(f"ferry {path}")) for path in paths}
    conn.execute("DELETE FROM hosts; UPDATE jobs SET not_before = now() WHERE job_type = 'page'")
    assert [a.partial for a in crawl_runner()] == [False] * 4


@pytest.mark.parametrize(
    ("second_page", "expected_text", "expected_partial"),
    [
        (
            build_html_page("Ferry, page 2", generate_article_text("crew")),
            f"{generate_article_text('ferry')}\n{generate_article_text('crew')}",
            False,
        ),
        (build_html_page("Ferry", generate_article_text("ferry")), generate_article_text("ferry"), False),
        (build_html_page("The mill is sold", generate_article_text("mill")), generate_article_text("ferry"), False),
        (MockResponse(status=404), generate_article_text("ferry"), True),
    ],
    ids=["more", "the same", "another article", "missing"],
)
def test_paginated_article_is_concatenated(second_page, expected_text, expected_partial, site, crawl_runner):
    first_page = build_html_page("Ferry", generate_article_text("ferry"), '<link rel="next" href="/ferry?page=2">')
    site.routes |= {"/ferry": first_page, "/ferry?page=2": second_page}
    site.items = [build_rss_item("Ferry", "/ferry")]
    assert [(a.text, a.partial) for a in crawl_runner(site.feed_url)] == [(expected_text, expected_partial)]


def test_feed_text_is_kept_when_better_than_page_text(site, crawl_runner):
    notes = generate_article_text("episode", 2)
    post = generate_article_text("question", 2)
    forum_json_ld = '<script type="application/ld+json">{"@type": "DiscussionForumPosting"}</script>'
    media_xml = '<enclosure url="/1.mp3" type="audio/mpeg"/><media:thumbnail url="/1.jpg"/>'
    site.routes |= {
        "/episode": build_html_page("Episode", notes + "\n" + generate_article_text("other episodes")),
        "/question": build_html_page("Question", post + "\n" + generate_article_text("replies"), forum_json_ld),
        "/essay": build_html_page("Essay", generate_article_text("essay", 3)),
    }
    site.items = [
        build_rss_item("Version 2", "/tool/releases/tag/v2", text="<ul><li>Faster</li></ul>"),
        build_rss_item("Essay", "/essay", text=format_paragraphs(generate_article_text("essay", 8))),
        build_rss_item("Question", "/question", text=format_paragraphs(post)),
        build_rss_item("Episode", "/episode", text=format_paragraphs(notes), extra_xml=media_xml),
    ]
    articles = crawl_runner(site.feed_url)
    assert [(a.text, a.partial) for a in articles] == [
        (t, False) for t in (notes, post, generate_article_text("essay", 8), "Faster")
    ]
    assert articles[0].enclosure_url == f"{site.base_url}/1.mp3"
    assert articles[0].image_url == f"{site.base_url}/1.jpg"


def test_feed_text_only_and_selector_options_override_extraction(site_factory, crawl_runner, conn):
    feed_text_site, selector_site = site_factory(), site_factory()
    feed_text_site.publish_article("Ferry", generate_article_text("ferry"), teaser=TEASER)
    selector_site.routes["/mill"] = build_html_page("Mill", generate_article_text("mill")).replace(
        "Contact us", "<div><div>The real text.</div></div>"
    )
    selector_site.items = [build_rss_item("Mill", "/mill")]
    change_feed(conn, add_feed(conn, feed_text_site.feed_url).feed.id, feed_text_only=True)
    change_feed(conn, add_feed(conn, selector_site.feed_url).feed.id, selector="footer div")
    assert {article.text for article in crawl_runner()} == {TEASER, "The real text."}
    assert len(feed_text_site.requests) == 1


def test_repeated_paragraph_is_removed_from_earlier_articles_too(site, crawl_runner):
    boilerplate = "Our reporting is paid for by readers like you, and we thank them."
    topics = ["ferry", "mill", "pier"]
    for topic in topics:
        site.publish_article(topic, f"{generate_article_text(topic)}\n{boilerplate}")
        articles = crawl_runner(site.feed_url)
    assert [(a.text, a.revision) for a in articles] == list(
        zip(map(generate_article_text, topics), [2, 2, 1], strict=True)
    )
    assert not any(boilerplate in article.html for article in articles)


def test_versions_of_one_story_keep_their_common_paragraphs(site, crawl_runner):
    texts = [
        f"{generate_article_text('ferry')}\nThis is version {n} of the story, which has little that is new."
        for n in range(3)
    ]
    for n, text in enumerate(texts):
        site.publish_article(f"Ferry {n}", text)
    assert [article.text for article in crawl_runner(site.feed_url)] == texts


def test_link_in_two_feeds_is_deduplicated_unless_private_or_authenticated(site, crawl_runner, conn):
    path = site.publish_article("Ferry", generate_article_text("ferry")).removeprefix(site.base_url)
    site.routes["/other.xml"] = build_rss_feed(build_rss_item("Ferry", f"{path}?utm_source=other"))
    [article] = crawl_runner(site.feed_url, f"{site.base_url}/other.xml")
    assert fetch_column(conn, "SELECT article_id FROM items") == [article.id] * 2
    crawl_runner(f"{site.feed_url}?mine", visibility="private")
    articles = crawl_runner(site.feed_url.replace("://", "://a:b@"), visibility="shared")
    assert [(a.feed_id, a.scope) for a in articles[1:]] == [(3, 3), (4, 0)]


def test_edited_item_updates_article_in_place_and_is_reanalysed(site, crawl_runner, conn):
    site.routes["/ferry"] = build_html_page("Ferry", generate_article_text("ferry"))
    site.items = [build_rss_item("Fery", "/ferry", guid="1", text="A")]
    [before] = crawl_runner(site.feed_url)
    conn.execute("UPDATE jobs SET tier = 'ir', job_type = 'analyse' WHERE job_type = 'words'")
    assert crawl_runner() == [before]
    assert not list_queued_subject_ids(conn, "words")
    site.routes["/ferry"] = build_html_page("Ferry", generate_article_text("ferry", 6))
    site.items = [build_rss_item("Ferry", "/ferry", guid="1", text="B")]
    [after] = crawl_runner()
    assert after.id == 1
    assert after.title == "Ferry"
    assert after.text == generate_article_text("ferry", 6)
    assert after.published == before.published
    assert after.revision > 1
    assert list_queued_subject_ids(conn, "words") == [1]
    assert list_queued_subject_ids(conn, "analyse") == []
    site.routes["/ferry"] = MockResponse(status=404)
    site.items = [build_rss_item("Ferry", "/ferry", guid="1", text="C")]
    assert [(a.text, a.partial, a.revision) for a in crawl_runner()] == [(after.text, False, after.revision)]


def test_relisted_item_is_not_duplicated(site, crawl_runner):
    for titles in (["A", "B"], ["B"], ["A", "B"], ["C", "A"]):
        site.items = [build_rss_item(title, text=f"About {title}") for title in titles]
        articles = crawl_runner(site.feed_url)
    assert sorted(article.title for article in articles) == ["A", "B", "C"]


def test_old_and_undated_items_of_first_poll_are_backfill(site, crawl_runner, conn):
    now = datetime.now(UTC)
    site.items = [
        build_rss_item("Today", published=now),
        build_rss_item("Old", published=now - timedelta(days=3)),
        build_rss_item("Undated"),
    ]
    crawl_runner(site.feed_url)
    site.items.append(build_rss_item("Undated, but later"))
    crawl_runner()
    rows = conn.execute(
        "SELECT title, is_backfill, priority FROM articles a JOIN jobs ON jobs.job_type = 'words' AND subject_id = a.id"
    )
    assert {title: values for title, *values in rows} == {
        "Today": [False, Priority.NORMAL],
        "Old": [True, Priority.BACKFILL],
        "Undated": [True, Priority.BACKFILL],
        "Undated, but later": [False, Priority.NORMAL],
    }


def test_oversized_fields_and_invalid_characters_are_accepted(site, crawl_runner):
    long_link = "/" + "".join(str(n) for n in range(5000))
    tags = "".join(f"<category>{n}\x01</category>" for n in range(500))
    site.routes["/feed.xml"] = build_rss_feed(
        build_rss_item("word " * 5000, long_link, guid="g" * 50_000, text="&#0; &#xD800; \uffff", extra_xml=tags),
        "<item><title>&#0;&#xD800;&#99999999999;Odd</title><link>http://[bad</link></item>",
    )
    malformed_article, oversized_article = crawl_runner(site.feed_url)
    assert malformed_article.title.endswith("Odd")
    assert malformed_article.url is None
    assert oversized_article.url == site.base_url + long_link
    assert len(oversized_article.title) <= 500
    assert len(oversized_article.tags) == 20
