"""Every channel carries every part of a digest."""

import json
from datetime import UTC, datetime
from email.headerregistry import Address
from types import SimpleNamespace

import orjson
import pytest
from selectolax.lexbor import LexborHTMLParser

from daybrief.commands.digest_commands import iter_digest_records, print_digest
from daybrief.terminal import stdout
from db.digests.digest_records import (
    BriefGroup,
    BriefLine,
    Digest,
    DigestArticle,
    DigestSection,
    DigestStory,
    DigestSupplement,
    DigestWatchMatch,
    WatchReport,
)
from db.digests.digests import DigestHistory, upsert_digest
from db.users.api_tokens import rotate_atom_secret
from presentation.api.digest_endpoints import serialize_digest
from presentation.delivery.mail.message_builder import build_digest_message
from presentation.delivery.webhook_payloads import build_digest_post
from presentation.digest.view_builder import build_digest_view
from presentation.formats.atom import render_digest_html
from presentation.formats.markdown import render_digest_markdown
from presentation.i18n.messages import Message, MessageCode
from tests.support.factories import create_test_feed, create_test_user

NOW = datetime(2026, 3, 2, tzinfo=UTC)
SITE_URL = "https://news.example.org"
TEXT_BY_PART = {
    "notice": "A quiet day: this is all that is new.",
    "introduction": "Good morning, all",
    "section": "Shipping",
    "headline": "Ferry returns",
    "summary": "The ferry is back",
    "reason": "You follow ferries",
    "outlet": "Herald",
    "addition outlet": "Gazette",
    "addition": "It carries 200 cars",
    "note": "Mind the timetable",
    "watch": "Acme",
    "match headline": "Yard wins order",
    "match sentence": "Its keel was laid in May",
    "empty watch": "Norrow",
    "brief folder": "Software",
    "brief": "Tides 4 released",
}


def build_complete_digest(user_id=1, feed_id=1):
    def build_article(article_id, title, outlet):
        url = f"https://h{article_id}.invalid/"
        return DigestArticle(article_id, url, title, outlet, feed_id, NOW, "en", "world", f"h{article_id}.invalid")

    text = TEXT_BY_PART
    articles = [build_article(1, text["headline"], text["outlet"]), build_article(2, "Link", text["addition outlet"])]
    story = DigestStory(
        1,
        articles,
        [text["summary"]],
        Message(MessageCode.FOLLOWED_INTEREST, {"name": "ferries"}),
        update=True,
        note=text["note"],
        addition=DigestSupplement(articles[1], text["addition"]),
    )
    match = DigestWatchMatch(2, build_article(3, text["match headline"], "Post"), text["match sentence"])
    return Digest(
        0,
        user_id,
        NOW.date(),
        "daily",
        NOW,
        [DigestSection(text["section"], [story])],
        [WatchReport(text["watch"], [match]), WatchReport(text["empty watch"], [])],
        [Message(MessageCode.QUIET_DAY)],
        [BriefGroup(text["brief folder"], [BriefLine(3, build_article(4, text["brief"], "Forge"), "release")])],
        introduction=text["introduction"],
        editor="Ada",
    )


def find_missing_parts(output):
    normalized_output = " ".join(output.split()).lower()
    return {part for part, text in TEXT_BY_PART.items() if text.lower() not in normalized_output}


def extract_html_text(html):
    return LexborHTMLParser(html).body.text(separator=" ")


def render_mail(view, subtype):
    delivery = SimpleNamespace(
        email="a@example.org", unsubscribe_secret="s", created_at=NOW, message_id=1, is_to_owner=True
    )
    message = build_digest_message(delivery, view, Address("", "news", "example.org"), SITE_URL)
    return message.get_body([subtype]).get_content()


def render_terminal(view):
    with stdout.capture() as capture:
        print_digest(view)
    return capture.get()


def render_webhook(view, format_name):
    webhook = {"url": "https://hook.invalid/", "format": format_name, "secret": "s"}
    return build_digest_post(webhook, view, f"{SITE_URL}/digests/1", SITE_URL)["body"]


def assert_prose_is_complete(text):
    assert find_missing_parts(text) == set()
    assert all(label in " ".join(text.split()) for label in ("Update", " adds", "From Ada"))


@pytest.mark.parametrize(
    "render",
    [
        pytest.param(lambda view: extract_html_text(render_mail(view, "html")), id="mail html"),
        pytest.param(lambda view: render_mail(view, "plain"), id="mail text"),
        pytest.param(lambda view: extract_html_text(render_digest_html(view, SITE_URL)), id="apps"),
        pytest.param(render_digest_markdown, id="markdown"),
        pytest.param(render_terminal, id="terminal"),
    ],
)
def test_prose_channel_carries_every_part(render):
    assert_prose_is_complete(render(build_digest_view(build_complete_digest())))


def test_page_and_atom_feed_carry_every_part(conn, client_factory):
    user_id = create_test_user(conn)
    upsert_digest(conn, build_complete_digest(user_id, create_test_feed(conn)), DigestHistory())
    client = client_factory(conn, user_id)
    assert_prose_is_complete(extract_html_text(client.get("/").text))
    assert_prose_is_complete(client.get(f"/atom/{rotate_atom_secret(conn, user_id)}").text)


def test_api_and_json_webhook_carry_every_part():
    view = build_digest_view(build_complete_digest())
    assert find_missing_parts(serialize_digest(view).model_dump_json()) == set()
    body = render_webhook(view, "json")
    assert find_missing_parts(body) == set()
    [story] = json.loads(body)["stories"]
    assert (story["update"], story["addition"]["article"]["outlet"]) == (True, "Gazette")


@pytest.mark.parametrize("format_name", ["slack", "discord", "ntfy"])
def test_chat_webhook_carries_the_notice_headlines_and_additions(format_name):
    body = render_webhook(build_digest_view(build_complete_digest()), format_name)
    assert find_missing_parts(body).isdisjoint({"notice", "headline", "outlet"})
    assert "Gazette adds: It carries 200 cars" in body


def test_json_lines_carry_stories_and_briefs():
    output = orjson.dumps(list(iter_digest_records(build_digest_view(build_complete_digest())))).decode()
    omitted_parts = {"notice", "introduction", "note", "watch", "match headline", "match sentence", "empty watch"}
    assert find_missing_parts(output) == omitted_parts
