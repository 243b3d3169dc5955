"""The reading pages, without JavaScript."""

from dataclasses import replace
from datetime import UTC, date, datetime, timedelta
from html import escape

import pytest
from hypothesis import given
from hypothesis import strategies as st
from selectolax.lexbor import LexborHTMLParser

from db.analysis.stories import merge_stories
from db.connection import fetch_scalar
from db.digests.digest_records import DigestWatchMatch, WatchReport
from db.digests.digests import DigestHistory, load_recent_digests, upsert_digest
from db.feeds.pictures import prefetch_pictures
from db.queue.jobs import JobType, enqueue_jobs
from db.reading.interests import load_reader_interests
from db.reading.profile_signals import list_profile_signals
from presentation.services.reading import search
from presentation.web.reading.highlight import highlight_sentences
from tests.support.factories import (
    create_test_article,
    create_test_digest,
    create_test_feed,
    create_test_picture,
    get_article_story_id,
    get_reaction_types,
)
from tests.support.reader_actions import change_category_choice
from tests.support.web_client import SCRIPT_REQUEST_HEADERS, extract_texts


def submit_undo(client, response):
    return client.post_form(LexborHTMLParser(response.text).css_first("#toast").attributes["action"])


def test_today_shows_each_story_once_and_an_end_marker(reader_client, sample_news):
    page = reader_client.get_page("/")
    assert extract_texts(page, ".story h3") == ["Ferry returns", "Rovers win the cup", "Comet passes close"]
    assert extract_texts(page, ".lead .summary") == [
        "The ferry sailed again on Monday. Islanders cheered. Repairs took a year."
    ]
    assert extract_texts(page, ".lead .byline") == ["Gazette and Courier just now"]
    assert extract_texts(page, ".lead .kicker") == ["New today"]
    assert extract_texts(page, ".ending h2") == ["You’re up to date"]


def test_picture_is_shown_only_after_it_is_stored(reader_client, conn, sample_news):
    conn.execute("UPDATE readers SET provisional_until = now()")
    prefetch_pictures(conn, [sample_news.ferry_id])
    pending_page = reader_client.get_page("/")
    assert pending_page.css("[data-live]")
    assert not pending_page.css(".picture")
    create_test_picture(conn, sample_news.ferry_id)
    response = reader_client.get(reader_client.get_page("/").css_first(".picture").attributes["src"])
    assert (response.content, response.headers["content-type"]) == (b"picture", "image/webp")
    assert not reader_client.get_page("/").css("[data-live]")


@pytest.mark.parametrize(("width", "expected_class"), [(900, "banner"), (240, "thumbnail")])
def test_picture_layout_depends_on_width(reader_client, conn, sample_news, width, expected_class):
    create_test_picture(conn, sample_news.ferry_id, width, 135)
    assert [image.attributes["class"] for image in reader_client.get_page("/").css(".lead img")] == [
        f"picture {expected_class}"
    ]


def test_past_digest_is_shown_after_its_articles_are_deleted(reader_client, conn, user_ids, sample_news):
    article_id = create_test_article(conn, sample_news.gazette_id, "Old news", url="https://gazette.invalid/old")
    create_test_digest(conn, user_ids.reader, [article_id], day=date(2020, 2, 29))
    conn.execute("DELETE FROM articles WHERE id = %s", [article_id])
    page = reader_client.get_page(reader_client.get_page("/").css_first("[rel=prev]").attributes["href"])
    assert extract_texts(page, "h1") == ["Saturday 29 February 2020"]
    assert page.css_first(".story h3 a").attributes["href"] == "https://gazette.invalid/old"
    assert extract_texts(reader_client.get_page("/digests"), ".news-section h2")[-1] == "February 2020"


def test_calendar_links_to_every_digest_once(reader_client, conn, user_ids):
    days = [date(2020, 1, 1) + timedelta(days=index) for index in range(0, 300, 7)]
    expected_paths = [f"/digests/{create_test_digest(conn, user_ids.reader, [], day=day)}" for day in days]
    first_page = reader_client.get_page("/digests")
    second_page = reader_client.get_page(first_page.css_first("[rel=next]").attributes["href"])
    assert sorted(
        link.attributes["href"] for page in (first_page, second_page) for link in page.css(".days a")
    ) == sorted(expected_paths)
    assert not second_page.css("[rel=next]")


def test_today_shows_pipeline_status_before_first_digest(reader_client, client_factory, conn, user_ids):
    assert "A paper needs sources" in extract_texts(reader_client.get_page("/"), ".empty")[0]
    assert "Add sources" in extract_texts(client_factory(conn, user_ids.operator).get_page("/"), ".empty")[0]

    feed_id = create_test_feed(conn, polled_at=datetime.now(UTC))
    create_test_feed(conn)
    enqueue_jobs(conn, JobType.ANALYSE, [create_test_article(conn, feed_id)])
    assert extract_texts(reader_client.get_page("/"), "[data-live] .arriving") == [
        "1 of 2 feeds checked · 1 article ready · 1 on the way"
    ]

    conn.execute("DELETE FROM jobs; UPDATE feeds SET polled_at = now(), failures = 1")
    assert "2 of your 2 feeds could not be read" in extract_texts(reader_client.get_page("/"), ".empty")[0]


def test_feedback_and_undo_work_without_javascript(reader_client, conn, user_ids, sample_news):
    def load_reactions():
        return get_reaction_types(conn, user_ids.reader, sample_news.ferry_id)

    reader_client.post_form(f"/articles/{sample_news.ferry_id}/reactions/less")
    response = reader_client.post_form(
        f"/articles/{sample_news.ferry_id}/reactions/more", back=f"/#story-{sample_news.story_id}"
    )
    assert response.url.fragment == f"story-{sample_news.story_id}"
    assert extract_texts(response, "[aria-pressed=true]") == ["More"]
    assert load_reactions() == {"more"}
    submit_undo(reader_client, response)
    assert load_reactions() == {"less"}

    submit_undo(reader_client, reader_client.post_form(f"/articles/{sample_news.ferry_id}/reactions/star"))
    assert load_reactions() == {"less"}
    assert reader_client.get_page("/").css_first("#toast[hidden]")


def test_undoing_mute_restores_previous_choice(reader_client, conn, user_ids, sample_news):
    change_category_choice(conn, user_ids.reader, "sports", "follow")
    response = reader_client.post_form("/choices/category?name=sports&choice=mute")
    assert "Rovers win the cup" not in extract_texts(response, ".story h3")
    assert "Rovers win the cup" in extract_texts(submit_undo(reader_client, response), ".story h3")
    assert load_reader_interests(conn, user_ids.reader).categories == ["sports"]


def test_story_page_lists_articles_chronologically(reader_client, conn, sample_news):
    create_test_article(
        conn, sample_news.courier_id, "First word", story=sample_news.story_id, at=datetime(2020, 1, 1, 23, tzinfo=UTC)
    )
    conn.execute("UPDATE readers SET zone = 'Asia/Tokyo'")
    page = reader_client.get_page(f"/stories/{sample_news.story_id}")
    assert extract_texts(page, ".story-article h3") == ["First word", "Ferry returns", "Island link restored"]
    assert extract_texts(page, ".story-article time")[0] == "2 Jan, 08:00"


def test_multilingual_story_labels_each_language_and_leads_in_readers_language(reader_client, conn, sample_news):
    assert not reader_client.get_page(f"/stories/{sample_news.story_id}").css(".story-article .language")
    german_article_id = create_test_article(
        conn, create_test_feed(conn), "Fähre fährt", language="de", story=sample_news.story_id
    )
    conn.execute("UPDATE analyses SET centrality = 2 WHERE article_id = %s", [german_article_id])
    page = reader_client.get_page(f"/stories/{sample_news.story_id}")
    assert extract_texts(page, "h1") == ["Ferry returns"]
    assert extract_texts(page, ".story-article .language") == ["English", "English", "German"]


def test_merged_story_keeps_old_url_and_digest_entry_working(reader_client, conn, sample_news):
    old_story_id, intermediate_story_id = (
        get_article_story_id(conn, article_id) for article_id in (sample_news.comet_id, sample_news.sports_id)
    )
    merge_stories(conn, {old_story_id: intermediate_story_id})
    merge_stories(conn, {intermediate_story_id: sample_news.story_id})
    assert len(reader_client.get_page(f"/stories/{old_story_id}").css(".story-article")) == 4
    reader_client.post_form(f"/articles/{sample_news.ferry_id}/reactions/read")
    assert reader_client.get_page("/").css(f"#story-{old_story_id}.read")


def test_article_page_highlights_summary_and_records_open_only_on_navigation(
    reader_client, conn, user_ids, sample_news
):
    for headers in ({"Sec-Purpose": "prefetch"}, {"Sec-Fetch-Dest": "image"}, SCRIPT_REQUEST_HEADERS):
        reader_client.get(f"/articles/{sample_news.ferry_id}", headers=headers)
    assert list_profile_signals(conn, user_ids.reader) == []

    page = reader_client.get_page(f"/articles/{sample_news.ferry_id}")
    assert extract_texts(page, ".prose mark") == [
        "The ferry sailed again on Monday.",
        "Islanders cheered.",
        "Repairs took a year.",
    ]
    assert [signal.reaction_type for signal in list_profile_signals(conn, user_ids.reader)] == ["open"]
    reader_client.post_form(page.css_first("#phrases button").attributes["formaction"])
    assert load_reader_interests(conn, user_ids.reader).topics == ["ferry"]

    reader_client.post_form(
        f"/articles/{sample_news.ferry_id}/reactions/read?off=true", back=f"/articles/{sample_news.ferry_id}"
    )
    assert get_reaction_types(conn, user_ids.reader, sample_news.ferry_id) == {"open"}


def test_sentence_is_highlighted_across_links_and_entities():
    body = '<p>No. Fish <a href="https://a.invalid/?a>b">&amp; <b>chips</b></a>\nsold&nbsp;out. Yes.</p>'
    page = LexborHTMLParser(str(highlight_sentences(body, ["Fish & chips sold out.", "Not there."])))
    assert "".join(mark.text() for mark in page.css("mark")) == "Fish & chips\nsold\xa0out."
    assert page.css_first("a").attributes["href"] == "https://a.invalid/?a>b"


@given(st.lists(st.text("ab<>&;\"' .é", min_size=1).filter(str.strip), min_size=1, max_size=5), st.data())
def test_highlighting_preserves_text_and_adds_only_mark_elements(lines, data):
    sentences = [line for line in lines if data.draw(st.booleans())]
    page = LexborHTMLParser(str(highlight_sentences("".join(f"<p>{escape(line)}</p>" for line in lines), sentences)))
    assert [paragraph.text() for paragraph in page.css("p")] == lines
    assert {node.tag for node in page.css("body *")} <= {"p", "mark"}
    highlighted_text = "".join(mark.text() for mark in page.css("mark"))
    assert highlighted_text.replace(" ", "") == "".join(sentences).replace(" ", "")


def test_rtl_direction_is_set_even_if_text_starts_with_latin_script(reader_client, conn, sample_news):
    article_id = create_test_article(
        conn, sample_news.gazette_id, "NASA تطلق مركبة", "NASA تطلق مركبة جديدة.", language="ar"
    )
    assert len(reader_client.get_page(f"/articles/{article_id}").css("h1[dir=rtl][lang=ar], .prose[dir=rtl]")) == 2
    assert reader_client.get_page("/latest").css_first("h2[dir=rtl]")


def test_undoing_mark_all_read_keeps_previously_read_articles(reader_client, sample_news):
    reader_client.post_form(f"/articles/{sample_news.comet_id}/reactions/read")
    response = reader_client.post_form("/latest/read", shown_at=datetime.now(UTC).isoformat())
    assert len(extract_texts(response, ".row.read")) == 4
    undo_url = LexborHTMLParser(response.text).css_first("#toast").attributes["action"]
    assert extract_texts(reader_client.post_form(undo_url), ".row.read h2") == ["Comet passes close"]


def test_latest_filters_paginates_and_tracks_read_state(reader_client, conn, user_ids, sample_news):
    def list_titles(query):
        return extract_texts(reader_client.get_page(f"/latest?{query}"), ".row h2")

    assert list_titles("category=sports") == ["Rovers win the cup"]
    assert list_titles(f"feed={sample_news.gazette_id}") == ["Comet passes close", "Ferry returns"]

    form = reader_client.get_page(f"/latest?feed={sample_news.gazette_id}").css_first(".tools form")
    create_test_article(conn, sample_news.gazette_id, "Came meanwhile")
    reader_client.post_form(form.attributes["action"], shown_at=form.css_first("[name=shown_at]").attributes["value"])
    assert list_titles("unread=true") == ["Came meanwhile", "Rovers win the cup", "Island link restored"]
    assert list_profile_signals(conn, user_ids.reader) == []

    for hours in range(25):
        create_test_article(
            conn, sample_news.courier_id, category="health", at=datetime.now(UTC) - timedelta(hours=hours)
        )
    create_test_article(conn, sample_news.courier_id, "Oldest", category="health", at=datetime(2020, 1, 1, tzinfo=UTC))
    next_page_url = reader_client.get_page("/latest?category=health").css_first("[rel=next]").attributes["href"]
    assert extract_texts(reader_client.get_page(next_page_url), ".row h2") == ["Oldest"]


def test_search_stems_highlights_and_accepts_blank_filters(reader_client, conn, sample_news):
    page = reader_client.get_page("/search?q=sailing+ferries&category=&feed=&language=&since=&until=")
    assert extract_texts(page, ".row h2") == ["Ferry returns"]
    assert extract_texts(page, ".row mark") == ["Ferry", "ferry", "sailed"]
    today = fetch_scalar(conn, "SELECT current_date")
    assert reader_client.get_page(f"/search?q=ferry&since={today}&until={today}").css(".row")
    assert extract_texts(reader_client.get_page("/search?q=ferry&category=sports"), ".empty h2") == ["Nothing matches"]


def test_truncated_search_shows_notice_and_links_to_next_page(reader_client, conn, monkeypatch):
    monkeypatch.setattr(search, "RECENT_SCAN_LIMIT", 1)
    monkeypatch.setattr(search, "INDEX_SCAN_LIMIT", 1)
    feed_id = create_test_feed(conn)
    for day, title in enumerate(["Sea wall falls", "Wall by the sea", "Wall in the sea"], 1):
        create_test_article(conn, feed_id, title, "Nothing more.", at=datetime(2020, 5, day, tzinfo=UTC))
    page = reader_client.get_page('/search?q="sea wall"')
    assert extract_texts(page, "main p.hint") == [
        "No match back to Saturday 2 May 2020. Older articles have not been searched yet."
    ]
    page = reader_client.get_page(page.css_first("a[rel=next]").attributes["href"])
    assert extract_texts(page, ".row h2") == ["Sea wall falls"]
    assert not page.css("a[rel=next]")


def test_empty_pages_link_to_next_action(reader_client):
    for path in ("/", "/latest", "/starred", "/digests"):
        assert reader_client.get_page(path).css_first(".empty a.button"), path


def test_queue_page_links_to_dead_lettered_article(client_factory, conn, user_ids, sample_news):
    conn.execute("DELETE FROM analyses WHERE article_id = %s", [sample_news.comet_id])
    enqueue_jobs(conn, JobType.ANALYSE, [sample_news.comet_id])
    conn.execute("UPDATE jobs SET dead_lettered_at = now(), error = 'Failed' WHERE job_type = 'analyse'")
    admin = client_factory(conn, user_ids.admin)
    link = admin.get_page("/admin/queues").css_first(".faults a").attributes["href"]
    assert extract_texts(admin.get_page(link), "h1") == ["Comet passes close"]
    conn.execute("UPDATE feeds SET visibility = 'private', owner_id = %s", [user_ids.operator])
    assert admin.get(link).status_code == 404


def test_story_is_read_or_starred_when_any_of_its_articles_is(reader_client, conn, user_ids, sample_news):
    later_article_id = create_test_article(conn, create_test_feed(conn), story=sample_news.story_id)
    conn.execute("UPDATE analyses SET centrality = 2 WHERE article_id = %s", [later_article_id])
    reader_client.get(f"/stories/{sample_news.story_id}")
    for article_id in (later_article_id, sample_news.second_ferry_id):
        reader_client.post_form(f"/articles/{article_id}/reactions/star")
    story = reader_client.get_page("/").css_first(f"#story-{sample_news.story_id}.read")
    star_button = story.css_first("[data-reaction=star][aria-pressed=true]")
    response = reader_client.post_form(star_button.attributes["formaction"])
    assert not reader_client.get_page("/starred").css(".row")
    submit_undo(reader_client, response)
    assert len(reader_client.get_page("/starred").css(".row")) == 2


def test_watch_section_links_to_remaining_and_muted_matches(reader_client, conn, user_ids, sample_news):
    [digest] = load_recent_digests(conn, user_ids.reader, 1)
    matches = [
        DigestWatchMatch(story.id, article, article.title) for story in digest.stories[:2] for article in story.articles
    ]
    upsert_digest(conn, replace(digest, watches=[WatchReport("Acme", matches)]), DigestHistory())
    change_category_choice(conn, user_ids.reader, "sports", "mute")
    page = reader_client.get_page("/")
    assert extract_texts(page, "#watch-1 summary, #watch-1 details h3") == ["and 1 more", "Island link restored"]
    assert "Rovers" not in page.html
    assert "mutes hide 1 more that mentions Acme" in extract_texts(page, "#watch-1 > p")[0]
    unmuted_page = reader_client.get_page(page.css_first("#watch-1 > p a").attributes["href"])
    assert extract_texts(unmuted_page, "#watch-1 h3")[-1] == "Rovers win the cup"


def test_feed_links_preserve_category_filter(reader_client, sample_news):
    links = reader_client.get_page("/latest?category=sports").css("#folders a:not(.hint), .row a.outlet")
    assert len(links) == 4
    assert all("category=sports" in link.attributes["href"] for link in links)


def test_today_reports_paused_tier_instead_of_promising_updates(reader_client, conn):
    create_test_feed(conn)
    conn.execute("UPDATE tiers SET paused = true WHERE name = 'ir'")
    [message] = extract_texts(reader_client.get_page("/"), ".empty")
    assert "is paused" in message
    assert "by itself" not in message


def test_watches_without_matches_share_one_line(reader_client, conn, user_ids):
    article_id = create_test_article(conn, create_test_feed(conn))
    create_test_digest(conn, user_ids.reader, [article_id], watches=[WatchReport(name, []) for name in "ABC"])
    assert extract_texts(reader_client.get_page("/"), ".quiet-watches, [id^=watch-]") == [
        "No new article mentions A, B or C."
    ]
