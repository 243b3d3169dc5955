"""Markup from feeds and users is escaped on every page."""

from dataclasses import replace
from datetime import UTC, datetime
from urllib.parse import quote

from psycopg.types.json import Jsonb
from selectolax.lexbor import LexborHTMLParser

from db.digests.briefings import BriefingIssue, insert_briefing_draft
from db.digests.digest_records import DigestWatchMatch, WatchReport
from db.digests.digests import DigestHistory, load_recent_digests, upsert_digest
from db.queue.jobs import JobType, enqueue_jobs
from db.reading.reactions import record_reaction
from db.users.api_tokens import insert_api_token
from presentation.i18n.messages import create_literal_message
from presentation.services.accounts.user_accounts import change_account_name
from tests.support.briefing_factories import create_test_briefing, create_test_watch
from tests.support.factories import create_test_article, create_test_digest, create_test_feed, get_article_story_id
from tests.support.reader_actions import change_phrase_choice

MARKUP = "\"'></title></textarea><blink onfocus=x>{{7*7}}"
UNSAFE_HTML = (
    "<p onfocus=x>Hello<script>x</script><blink>there</blink><img src=//a.invalid/i><a href=javascript:x>link</a>"
)


def test_markup_in_every_field_is_escaped_on_every_page(client_factory, conn, user_ids):
    user_id = user_ids.admin
    now = datetime.now(UTC)
    conn.execute("INSERT INTO categories (name) VALUES (%s)", [MARKUP])
    feed_columns = dict.fromkeys(["folder", "selector", "host", "category", "custom_title"], MARKUP)
    health = Jsonb(create_literal_message(MARKUP))
    feed_id = create_test_feed(
        conn, MARKUP, url=f"https://a.invalid/{MARKUP}", failures=1, owner_id=user_id, health=health, **feed_columns
    )
    url_columns = {"url": "javascript:x", "enclosure_url": "javascript:x"}
    first_article_id = create_test_article(
        conn, feed_id, MARKUP, f"Ferry {MARKUP}.", author=MARKUP, category=MARKUP, html=UNSAFE_HTML, **url_columns
    )
    story_id = get_article_story_id(conn, first_article_id)
    second_article_id = create_test_article(
        conn, feed_id, MARKUP, MARKUP, url=f"https://a.invalid/{MARKUP}", story=story_id
    )
    conn.execute(
        "UPDATE analyses SET phrases = %s, language = %s, keyword_spellings = jsonb_build_object('ferry', %s::text)",
        [[MARKUP], MARKUP, MARKUP],
    )
    create_test_digest(conn, user_id, [first_article_id, second_article_id], notice=MARKUP)
    [digest] = load_recent_digests(conn, user_id, 1)
    watch_report = WatchReport(MARKUP, [DigestWatchMatch(story_id, digest.stories[0].lead, f"Ferry {MARKUP}")])
    upsert_digest(conn, replace(digest, watches=[watch_report, WatchReport(MARKUP, [])]), DigestHistory(now))
    change_account_name(conn, user_id, MARKUP)
    record_reaction(conn, user_id, first_article_id, "star", now)
    change_phrase_choice(conn, user_id, MARKUP, "follow")
    watch = create_test_watch(conn, user_id, name=MARKUP, aliases=[MARKUP], exclusions=[f"not {MARKUP}"])
    briefing = create_test_briefing(conn, user_id, name=MARKUP, topics=[MARKUP], watches=[watch.id])
    draft_digest = replace(digest, title=MARKUP, editor=MARKUP, introduction=MARKUP, watches=[watch_report])
    insert_briefing_draft(conn, BriefingIssue(draft_digest, briefing.id, True, True, None), DigestHistory(now))
    insert_api_token(conn, user_id, MARKUP)
    enqueue_jobs(conn, JobType.PAGE, [first_article_id])
    conn.execute("UPDATE jobs SET dead_lettered_at = now(), error = %s", [MARKUP])

    client = client_factory(conn, user_id)
    quoted_markup = quote(MARKUP)
    paths = [
        *("/", f"/digests/{digest.id}", f"/stories/{story_id}", "/starred"),
        *(f"/articles/{first_article_id}", f"/articles/{second_article_id}"),
        *("/latest", f"/latest?feed={feed_id}&category={quoted_markup}"),
        *("/search?q=ferry", f"/search?q={quoted_markup}&language={quoted_markup}"),
        *("/feeds", f"/feeds/{feed_id}", f"/feeds/{feed_id}/remove", "/feeds/add?since=2020-01-01T00:00:00Z"),
        *("/feeds/categories", "/feeds/opml", "/feeds/folders", "/welcome/sources"),
        *(f"/watches/{watch.id}", f"/watches/edit?watch_id={watch.id}", "/briefings"),
        *(
            f"/briefings/{briefing.id}{suffix}"
            for suffix in ("", "/settings", "/preview", "/draft?q=ferry", "/draft?whole=1")
        ),
        *("/settings/interests", "/settings/digest", "/settings/delivery", "/settings/account", "/welcome/interests"),
        *("/admin/people", "/admin/queues", "/latest?fold=true"),
    ]
    responses = [client.get(path) for path in paths]
    assert {response.status_code for response in responses} == {200}
    responses += [
        client.post_form("/feeds/add", addresses=MARKUP, folder=MARKUP),
        client.post_form("/admin/people", email=MARKUP),
        client.post_form(f"/choices/feed/{feed_id}?choice=always", back=f"/?{MARKUP}"),
        client_factory().post_form("/sign-in", email=MARKUP, to=MARKUP),
    ]
    for response in responses:
        page = LexborHTMLParser(response.text)
        assert "&lt;blink" in response.text, response.url
        assert "{{7*7}}" in response.text, response.url
        assert not page.css("blink, [onfocus], script:not([src^='/static/']), img:not([src^='/'])"), response.url
        assert not page.css("img[src^='//'], [href^=javascript], [style]"), response.url
