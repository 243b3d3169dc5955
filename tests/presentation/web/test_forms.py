"""Forms save only the changed fields, and report any input that they discard."""

import pytest
from selectolax.lexbor import LexborHTMLParser

from db.connection import fetch_column
from db.digests.deliveries import find_latest_mail_delivery
from db.digests.mail_preferences import load_mail_preferences
from db.feeds.feeds import find_feed
from db.users.readers import load_reader_preferences
from db.users.watches import list_watches
from presentation.web.forms import parse_phrase_list
from tests.support.factories import create_test_feed, create_test_user
from tests.support.feed_actions import change_feed
from tests.support.mail_server import MailServer
from tests.support.reader_actions import change_preferences
from tests.support.web_client import TEST_PASSWORD, extract_texts


def find_form(page, action):
    page = page if isinstance(page, LexborHTMLParser) else LexborHTMLParser(page.text)
    return page.css_first(f'form[action="{action}"]')


@pytest.fixture
def smtp_environment(monkeypatch):
    for name, value in MailServer().environment.items():
        monkeypatch.setenv(name, value)


def test_stale_form_does_not_overwrite_concurrent_changes(client_factory, conn, user_ids):
    client = client_factory(conn, user_ids.operator)
    feed_id = create_test_feed(conn, owner_id=user_ids.operator)
    feed_form = find_form(client.get_page(f"/feeds/{feed_id}"), f"/feeds/{feed_id}")
    settings_page = client.get_page("/settings/digest")
    change_feed(conn, feed_id, title="Members", visibility="private")
    change_preferences(conn, user_ids.operator, hour=9, languages=["de"])

    client.submit_form(feed_form, folder="Paid")
    client.submit_form(find_form(settings_page, "/settings/digest"), length="5")
    feed = find_feed(conn, feed_id, None)
    preferences = load_reader_preferences(conn, user_ids.operator)
    assert (feed.name, feed.visibility, feed.folder) == ("Members", "private", "Paid")
    assert (preferences.hour, preferences.languages, preferences.length) == (9, ["de"], 5)


def test_mail_checkbox_persists_after_test_mail_and_after_error_in_another_form(
    client_factory, conn, user_ids, smtp_environment
):
    client = client_factory(conn, user_ids.reader)
    page = client.submit_form(
        find_form(client.get_page("/settings/delivery"), "/settings/mail"), "/settings/mail/test", enabled="true"
    )
    assert load_mail_preferences(conn, user_ids.reader).enabled
    assert find_latest_mail_delivery(conn, user_ids.reader)
    error_response = client.submit_form(find_form(page, "/settings/tokens"), name=" ")
    assert error_response.status_code == 400
    assert len(find_form(error_response, "/settings/mail").css("[checked]")) == 8


def test_rejected_role_change_does_not_alter_invitation_form(client_factory, conn, user_ids):
    error_response = client_factory(conn, user_ids.admin).post_form(
        f"/admin/people/{user_ids.admin}/role", new_role="operator"
    )
    assert "last admin" in extract_texts(error_response, ".alert")[0]
    assert find_form(error_response, "/admin/people").css_first("[selected]").text() == "Reader"


def test_form_submitted_after_session_expiry_warns_and_redirects_back_after_sign_in(client_factory, conn, user_ids):
    client = client_factory(conn, user_ids.reader)
    settings_form = find_form(client.get_page("/settings/digest"), "/settings/digest")
    conn.execute("DELETE FROM sessions")
    page = client.submit_form(settings_form, length="5")
    assert "was not saved" in extract_texts(page, ".alert")[0]
    response = client.submit_form(find_form(page, "/sign-in"), email="reader@example.org", password=TEST_PASSWORD)
    assert response.url.path == "/settings/digest"


def test_invitation_survives_reload_and_inviters_password_change(client_factory, conn, user_ids):
    admin = client_factory(conn, user_ids.admin)
    admin.post_form("/admin/people", email="new@example.org")
    link = admin.get_page("/admin/people").css_first(".secret input").attributes["value"]
    admin.post_form("/settings/password", current=TEST_PASSWORD, password="some other words")
    assert client_factory().get(link).status_code == 200


def test_enabling_account_without_password_shows_notice(client_factory, conn, user_ids):
    admin = client_factory(conn, user_ids.admin)
    user_id = create_test_user(conn)
    admin.post_form(f"/admin/people/{user_id}/disable")
    assert "no password yet" in extract_texts(admin.post_form(f"/admin/people/{user_id}/enable"), "#toast span")[0]


def test_invalid_line_does_not_hide_results_of_other_lines(client_factory, conn, user_ids):
    raw_input = "a.invalid/feed b.invalid\nnonsense\nhttps://c.invalid/my feed.xml"
    page = client_factory(conn, user_ids.operator).post_form("/feeds/add", addresses=raw_input)
    assert extract_texts(page, ".outcomes h3") == ["a.invalid", "b.invalid", "c.invalid"]
    assert extract_texts(page, "textarea") == ["nonsense"]
    assert "Address 3" in extract_texts(page, ".alert")[0]


def test_feed_urls_are_declared_public_in_bulk(client_factory, conn, user_ids):
    private_columns = {"visibility": "private", "previous_visibility": "opt-in", "owner_id": user_ids.operator}
    selected_ids = [create_test_feed(conn, **private_columns) for _ in range(3)][:2]
    client = client_factory(conn, user_ids.operator)
    client.submit_form(find_form(client.get_page("/feeds"), "/feeds/public"), chosen=selected_ids)
    assert fetch_column(conn, "SELECT visibility FROM feeds ORDER BY id") == ["opt-in", "opt-in", "private"]
    assert client_factory(conn, user_ids.admin).post_form("/feeds/public", chosen=[3]).status_code == 404


@pytest.mark.parametrize(
    ("raw_input", "expected"),
    [
        ("Marlowe Shipping, Inc., Marlowe", ["Marlowe Shipping, Inc.", "Marlowe"]),
        ('"Crosby, Stills", Nash; 10,000 Maniacs', ['"Crosby, Stills"', "Nash", "10,000 Maniacs"]),
        ("Broadcom, Co-op\nIncubators", ["Broadcom", "Co-op", "Incubators"]),
    ],
)
def test_parse_phrase_list_splits_only_at_commas_outside_names(raw_input, expected):
    assert parse_phrase_list(raw_input) == expected


def test_two_names_create_two_watches_and_alias_keeps_its_comma(client_factory, conn, user_ids):
    client = client_factory(conn, user_ids.reader)
    client.post_form("/watches/edit", name="Broadcom, Qualcomm")
    page = client.post_form("/watches/edit", name="Marlowe", aliases='Marlowe Shipping, Inc., "Ships, Ahoy"')
    client.submit_form(
        find_form(client.get_page(f"/watches/edit?watch_id={page.url.path.split('/')[-1]}"), "/watches/edit"),
        exclusions="poet",
    )
    assert [(watch.name, watch.aliases, watch.exclusions) for watch in list_watches(conn, user_ids.reader)] == [
        ("Broadcom", [], []),
        ("Qualcomm", [], []),
        ("Marlowe", ["Marlowe Shipping, Inc.", "Ships, Ahoy"], ["poet"]),
    ]


def test_category_name_preserves_case(client_factory, conn, user_ids):
    client = client_factory(conn, user_ids.operator)
    assert "AI" in extract_texts(client.post_form("/feeds/categories", name="AI"), "summary")
    assert {"AI", "Science"} <= set(extract_texts(client.get_page("/latest"), ".tabs a"))
