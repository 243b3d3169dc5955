"""The Atom feed of a reader's digests."""

import io
from datetime import date
from xml.etree import ElementTree

import feedparser
import pytest
from selectolax.lexbor import LexborHTMLParser

from db.users.api_tokens import delete_atom_secret, rotate_atom_secret
from presentation.formats.links import build_atom_feed_url
from tests.support.factories import create_test_article, create_test_digest, create_test_feed, create_test_user
from tests.support.reader_actions import change_phrase_choice


@pytest.fixture
def client(client_factory):
    return client_factory()


def test_each_digest_is_an_entry_with_escaped_text(conn, client):
    user_id = create_test_user(conn)
    feed_id = create_test_feed(conn)
    url = build_atom_feed_url(secret := rotate_atom_secret(conn, user_id))
    assert ElementTree.fromstring(client.get(url).content).tag == "{http://www.w3.org/2005/Atom}feed"
    title = "<script>A & B</script>\x0b]]>"
    create_test_digest(conn, user_id, [create_test_article(conn, feed_id, "Cricket")], day=date(2027, 1, 4))
    create_test_digest(
        conn, user_id, [create_test_article(conn, feed_id, title, url="https://a.invalid/?b&c")], day=date(2027, 1, 5)
    )
    create_test_digest(conn, create_test_user(conn), [create_test_article(conn, feed_id, "Another reader's")])
    atom_feed = feedparser.parse(io.BytesIO(client.get(url).content), sanitize_html=False)
    newest_entry, older_entry = atom_feed.entries
    assert not atom_feed.bozo
    assert older_entry.title == "Monday 4 January 2027: Cricket"
    assert secret not in atom_feed.feed.id
    headline = LexborHTMLParser(newest_entry.content[0].value).css_first("h3 a")
    assert headline.text() == title.replace("\x0b", " ")
    assert headline.attributes["href"] == "https://a.invalid/?b&c"

    conditional_headers = {"If-None-Match": client.head(url).headers["ETag"]}
    assert client.get(url, headers=conditional_headers).status_code == 304
    change_phrase_choice(conn, user_id, "cricket", "mute")
    response = client.get(url, headers=conditional_headers)
    assert response.status_code == 200
    assert "Cricket" not in response.text


def test_feed_url_returns_404_after_rotation_revocation_or_account_disabling(conn, client):
    user_id = create_test_user(conn)
    for invalidate_secret in (
        rotate_atom_secret,
        delete_atom_secret,
        lambda conn, _: conn.execute("UPDATE users SET disabled_at = now()"),
    ):
        url = build_atom_feed_url(rotate_atom_secret(conn, user_id))
        assert client.get(url).status_code == 200
        invalidate_secret(conn, user_id)
        assert client.get(url).status_code == 404
