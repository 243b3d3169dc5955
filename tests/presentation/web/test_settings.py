"""Readers' settings pages and operators' feed management pages."""

import pytest

from db.analysis.categories import list_category_names
from db.connection import fetch_column, fetch_scalar
from db.digests.mail_preferences import MailPreferences, load_mail_preferences
from db.feeds.feeds import find_feed, list_feeds
from db.reading.interests import load_reader_interests
from db.reading.profile_signals import list_profile_signals
from db.users.accounts import find_user
from db.users.api_tokens import API_TOKEN_PREFIX
from db.users.readers import ReaderPreferences, load_reader_preferences
from db.users.watches import list_watches
from presentation.services.briefings.briefings import BriefingChanges, change_briefing
from presentation.services.feeds.starters import load_starter_sets
from tests.support.briefing_factories import create_test_briefing
from tests.support.factories import create_test_feed
from tests.support.web_client import extract_texts

OPML = b'<opml><body><outline text="Local"><outline text="Bugle" xmlUrl="https://bugle.invalid/rss"/></outline></body></opml>'


@pytest.fixture
def operator_client(client_factory, conn, user_ids):
    return client_factory(conn, user_ids.operator)


def test_digest_settings_are_saved_or_rejected_with_input_preserved(reader_client, conn, user_ids):
    fields = {"hour": 6, "zone": "Europe/Paris", "length": 20, "summary_length": 2, "languages": ["de", "fr"]}
    reader_client.post_form("/settings/digest", **fields)
    expected = ReaderPreferences(6, "Europe/Paris", 20, 2, False, False, ["de", "fr"])
    assert load_reader_preferences(conn, user_ids.reader) == expected

    error_response = reader_client.post_form("/settings/digest", **fields | {"length": 500, "hour": 9})
    assert extract_texts(error_response, ".alert") == ["The number of stories must be from 3 to 50."]
    assert extract_texts(error_response, "[name=hour] [selected]") == ["09:00"]
    assert load_reader_preferences(conn, user_ids.reader) == expected


def test_topics_and_watches_accept_free_form_lists(reader_client, conn, user_ids):
    reader_client.post_form("/choices/phrase?choice=follow", typed=" fusion,city cycling ; “tides”, ")
    assert load_reader_interests(conn, user_ids.reader).topics == ["city cycling", "fusion", "tides"]

    reader_client.post_form("/watches/edit", name="Acme", aliases="Acme Corp, ACME Ltd", exclusions="")
    [watch] = list_watches(conn, user_ids.reader)
    error_response = reader_client.post_form("/watches/edit", watch_id=watch.id, name="Acme", exclusions="acme")
    assert extract_texts(error_response, "h1") == ["Acme"]
    assert "both watched and excluded" in extract_texts(error_response, ".alert")[0]
    reader_client.post_form(f"/watches/{watch.id}/remove")
    assert watch.aliases == ["Acme Corp", "ACME Ltd"]
    assert list_watches(conn, user_ids.reader) == []


def test_learned_profile_can_be_viewed_edited_and_reset(reader_client, conn, user_ids, sample_news):
    for article_id in (sample_news.ferry_id, sample_news.comet_id):
        reader_client.post_form(f"/articles/{article_id}/reactions/star")
    assert {"ferry", "comet"} <= set(extract_texts(reader_client.get_page("/settings/interests"), "#learned .chip"))
    assert "comet" not in extract_texts(
        reader_client.post_form("/settings/profile/forget", stem="comet"), "#learned .chip"
    )
    reader_client.post_form("/settings/profile/reset")
    assert list_profile_signals(conn, user_ids.reader) == []
    assert len(reader_client.get_page("/starred").css(".row")) == 2


def test_mail_settings_report_missing_mail_server(reader_client, conn, user_ids, monkeypatch):
    assert "no mail server" in extract_texts(reader_client.get_page("/settings/delivery"), "#mail")[0]
    assert reader_client.post_form("/settings/mail/test").status_code == 400

    monkeypatch.setenv("DAYBRIEF_SMTP_HOST", "127.0.0.1")
    monkeypatch.setenv("DAYBRIEF_MAIL_FROM", "daybrief@example.org")
    reader_client.post_form("/settings/mail", enabled="true", weekdays=[1, 5])
    assert load_mail_preferences(conn, user_ids.reader) == MailPreferences(True, [1, 5])
    assert extract_texts(reader_client.post_form("/settings/mail/test"), "#last-mail") == ["Sending…"]


def test_api_token_is_shown_once_and_atom_url_can_be_revoked(reader_client, conn, user_ids):
    assert API_TOKEN_PREFIX in reader_client.post_form("/settings/tokens", name="script").text
    assert API_TOKEN_PREFIX not in reader_client.get("/settings/delivery").text

    reader_client.post_form("/settings/atom")
    atom_url = reader_client.get_page("/settings/delivery").css_first("#atom [readonly]").attributes["value"]
    assert reader_client.get(atom_url).status_code == 200
    reader_client.post_form("/settings/atom/revoke")
    assert reader_client.get(atom_url).status_code == 404


def test_export_contains_readers_data_and_no_password_hash(reader_client, sample_news):
    reader_client.post_form(f"/articles/{sample_news.comet_id}/reactions/star")
    response = reader_client.get("/settings/export")
    export = response.json()
    assert export["account"]["email"] == "reader@example.org"
    assert len(export["digests"]) == 1
    assert [(reaction["kind"], reaction["title"]) for reaction in export["reactions"]] == [
        ("star", "Comet passes close")
    ]
    assert "argon2" not in response.text


def test_feeds_are_added_from_starter_sets_urls_and_opml_in_one_request(operator_client, conn, user_ids):
    starter = load_starter_sets()[0]
    raw_input = "one.invalid\r\n\r\n https://two.invalid/a,b, https://me:secret@three.invalid/feed \r\n"
    response = operator_client.post_form(
        "/feeds/add", starters=[starter.key], addresses=raw_input, files={"file": ("a.opml", OPML)}
    )
    feeds_by_url = {feed.url: feed for feed in list_feeds(conn, user_ids.operator)}
    assert len(feeds_by_url) == len(starter.feeds) + 4 == len(extract_texts(response, "[data-live] .outcomes h3"))
    assert {"https://one.invalid/", "https://two.invalid/a,b"} <= set(feeds_by_url)
    assert feeds_by_url["https://me:secret@three.invalid/feed"].visibility == "private"
    assert feeds_by_url["https://bugle.invalid/rss"].folder == "Local"
    assert 'xmlUrl="https://bugle.invalid/rss"' in operator_client.get("/feeds/export").text


def test_invalid_url_does_not_block_others_and_stays_in_form(operator_client, conn):
    response = operator_client.post_form("/feeds/add", addresses="good.invalid\nftp://bad.invalid")
    assert extract_texts(response, ".alert")[0].startswith(
        "Added 1 feed for everyone. Address 2: That is not a web address"
    )
    assert "ftp://bad.invalid" in extract_texts(response, "textarea")[0]
    assert fetch_column(conn, "SELECT host FROM feeds") == ["good.invalid"]
    assert "lists no feeds" in operator_client.post_form("/feeds/add", files={"file": ("notes.txt", b"hello")}).text


def test_feed_is_edited_paused_and_removed_after_warning(operator_client, conn, user_ids, sample_news):
    path = f"/feeds/{sample_news.gazette_id}"
    operator_client.post_form(path, title="The Gazette", folder="Local", category="science", visibility="opt-in")
    operator_client.post_form(f"{path}/pause")
    feed = find_feed(conn, sample_news.gazette_id, None)
    assert (feed.name, feed.folder, feed.category, feed.visibility) == ("The Gazette", "Local", "science", "opt-in")
    assert feed.paused
    assert "now…" in extract_texts(operator_client.post_form(f"{path}/resume"), "#health")[0]

    operator_client.post_form(f"/articles/{sample_news.comet_id}/reactions/star")
    warning = extract_texts(operator_client.get_page(f"{path}/remove"), "main p")[0]
    assert "2 articles go with it, for every reader, except any that are starred" in warning
    operator_client.post_form(f"{path}/remove")
    assert extract_texts(operator_client.get_page("/feeds"), ".feed h3") == ["Courier"]
    assert extract_texts(operator_client.get_page("/starred"), ".row h2") == ["Comet passes close"]


def test_adding_password_to_shared_feed_makes_it_private(operator_client, conn, user_ids):
    feed_id = create_test_feed(conn, owner_id=user_ids.operator)
    response = operator_client.post_form(
        f"/feeds/{feed_id}", visibility="shared", url="https://me:hunter2@paid.invalid/feed"
    )
    assert find_feed(conn, feed_id, None).visibility == "private"
    assert "hunter2" not in response.text

    assert (
        operator_client.post_form(f"/feeds/{feed_id}", url="https://***@paid.invalid/feed", title="Paid").status_code
        == 200
    )
    assert operator_client.post_form(f"/feeds/{feed_id}", url="https://***@paid.invalid/other").status_code == 400
    assert find_feed(conn, feed_id, None).url == "https://me:hunter2@paid.invalid/feed"


def test_operator_adds_category_and_corrects_article(operator_client, conn, sample_news):
    operator_client.post_form("/feeds/categories", name="Island Life")
    operator_client.post_form(f"/articles/{sample_news.ferry_id}/category", category="island life")
    assert (
        fetch_scalar(conn, "SELECT category FROM analyses WHERE article_id = %s", [sample_news.ferry_id])
        == "island life"
    )
    operator_client.post_form("/feeds/categories/remove", category="island life")
    assert "island life" not in list_category_names(conn)


def test_briefing_stays_editable_and_no_wider_after_its_category_is_removed(operator_client, conn, user_ids):
    briefing = create_test_briefing(conn, user_ids.operator, name="Scores", categories=["sports"])
    assert operator_client.post_form("/feeds/categories/remove", category="sports").status_code == 200
    briefing = change_briefing(conn, find_user(conn, user_ids.operator), briefing.id, BriefingChanges(name="Results"))
    assert (briefing.name, briefing.categories) == ("Results", ["sports"])


def test_bullets_and_numbers_in_pasted_list_are_ignored(operator_client):
    raw_input = "\ufeff https://a.invalid/\r\n\r\n- https://b.invalid/\r\n• https://c.invalid/\r\n4. https://d.invalid/"
    assert extract_texts(operator_client.post_form("/feeds/add", addresses=raw_input), "#toast span") == [
        "Added 4 feeds for everyone."
    ]


def test_adding_shared_feed_as_private_reports_that_it_stays_shared(operator_client):
    operator_client.post_form("/feeds/add", addresses="a.invalid")
    assert (
        "What was shared stays so"
        in operator_client.post_form("/feeds/add", addresses="a.invalid", visibility="private").text
    )


def test_urls_can_be_comma_separated(operator_client):
    response = operator_client.post_form("/feeds/add", addresses="a.invalid, b.invalid/rss?tags=x,y.z")
    assert extract_texts(response, "#toast span") == ["Added 2 feeds for everyone."]


def test_removal_confirmation_caps_article_count(client_factory, conn, user_ids, sample_news, monkeypatch):
    operator_client = client_factory(conn, user_ids.operator)
    path = f"/feeds/{sample_news.gazette_id}/remove"
    assert extract_texts(operator_client.get_page(path), "main p")[0].startswith("2 articles go with it")
    monkeypatch.setattr("presentation.web.feeds.feed_pages.MAX_COUNTED_ARTICLES", 1)
    assert extract_texts(operator_client.get_page(path), "main p")[0].startswith("Over 1 ")
