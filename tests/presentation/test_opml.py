"""OPML import and export."""

from xml.etree import ElementTree

import pytest
from hypothesis import given
from hypothesis import strategies as st

from db.errors import DaybriefError
from db.feeds.removal import delete_feed
from presentation.formats.opml import MAX_OPML_BYTES, OpmlOutline, parse_opml, render_opml
from presentation.services.actors import COMMAND_LINE
from presentation.services.category_management import create_category, discard_category, list_categories
from presentation.services.feeds.feed_export import export_opml
from tests.support.factories import create_test_user
from tests.support.feed_actions import add_feed, change_feed, import_opml_feeds, load_actor

MALFORMED_OPML = """<opml><body><!-- <outline xmlUrl="https://off.example/"/> -->
<outline text="News"><OUTLINE title='Café'>
  <outline text="The "Daily" & Co" description="A <a href="x">paper</a>" xmlUrl=" https://a.example/?a=1&copy=2 " />
</outline><outline text="B" xmlUrl="https://b.example/"></outline>
<outline text="Unclosed" xmlUrl=https://c.example/feed>
<outline text="Again" xmlUrl="https://b.example/"/></outline>
<outline text="D" xmlUrl="https://d.example/"/>"""


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_malformed_opml_is_parsed_without_losing_feeds(encoding):
    assert parse_opml(MALFORMED_OPML.encode(encoding)) == [
        OpmlOutline("https://a.example/?a=1&copy=2", 'The "Daily" & Co', "News / Café"),
        OpmlOutline("https://b.example/", "B", "News"),
        OpmlOutline("https://c.example/feed", "Unclosed", "News"),
        OpmlOutline("https://d.example/", "D", ""),
    ]


@pytest.mark.parametrize(
    ("data", "reason"),
    [
        (b"<html>Sign in</html>", "lists no feeds"),
        (b" " * (MAX_OPML_BYTES + 1), "larger than 10 MB"),
        (b'<outline text="a">' * 101, "nested more than 100"),
        (b"".join(b'<outline xmlUrl="%d"/>' % index for index in range(10_001)), "more than 10,000 feeds"),
    ],
    ids=["no OPML", "too large", "too deep", "too many"],
)
def test_invalid_opml_is_rejected_with_reason(data, reason):
    with pytest.raises(DaybriefError, match=reason):
        parse_opml(data)


def test_invalid_url_does_not_block_other_imports(conn):
    data = b'<outline text="Bad" xmlUrl="ftp://a.example"/><outline xmlUrl="b.example"/>'
    result = import_opml_feeds(conn, data, folder="Mine")
    assert [(feed.url, feed.folder) for feed in result.added_feeds] == [("https://b.example/", "Mine")]
    assert [rejection.message.partition(":")[0] for rejection in result.rejections] == ["Bad"]


def test_reimported_export_keeps_private_feeds_private(conn):
    add_feed(conn, "a.example", owner_id=create_test_user(conn, role="operator"), visibility="private")
    opt_in_feed = add_feed(conn, "b.example", visibility="opt-in").feed
    exported_opml = export_opml(conn, COMMAND_LINE).encode()
    delete_feed(conn, opt_in_feed.id)
    assert ElementTree.fromstring(exported_opml).tag == "opml"
    assert [feed.visibility for feed in import_opml_feeds(conn, exported_opml).added_feeds] == ["private", "opt-in"]


NAME_STRATEGY = st.text("ab\"'<>&;=é", min_size=1, max_size=12)


@given(st.lists(st.tuples(NAME_STRATEGY, st.lists(NAME_STRATEGY, max_size=3)), min_size=1, max_size=6))
def test_rendered_opml_is_well_formed_and_round_trips(names_and_folders):
    outlines = [
        OpmlOutline(f"https://a.example/?n={index}&x", name, " / ".join(path))
        for index, (name, path) in enumerate(names_and_folders)
    ]
    exported_opml = render_opml(outlines, ["Secret"]).encode()
    assert ElementTree.fromstring(exported_opml).tag == "opml"
    assert sorted(parse_opml(exported_opml), key=lambda outline: outline.url) == outlines


def test_export_withholds_secret_urls_and_preserves_feed_settings(conn):
    owner_id = create_test_user(conn, role="operator")
    admin_id = create_test_user(conn, role="admin")
    for path in ("TechCrunch", "newest?points=100", "rss?t=Zk3vQ9xLm2Pw7RtY"):
        add_feed(conn, f"a.example/{path}", owner_id=owner_id)
    change_feed(conn, 1, category="sports", selector='main > [id="body"]', feed_text_only=True)
    change_feed(conn, 3, title="Members")
    exported_opml = export_opml(conn, load_actor(conn, admin_id))
    assert '<daybrief:withheld name="Members"/>' in exported_opml
    assert "Zk3v" not in exported_opml

    conn.execute("DELETE FROM feeds")
    added_feeds = import_opml_feeds(conn, exported_opml.encode()).added_feeds
    assert [
        (feed.url, feed.custom_title, feed.category, feed.selector, feed.feed_text_only) for feed in added_feeds
    ] == [
        ("https://a.example/TechCrunch", "", "sports", 'main > [id="body"]', True),
        ("https://a.example/newest?points=100", "", None, None, False),
    ]


def test_export_preserves_a_pause_and_the_case_of_a_category(conn):
    category = create_category(conn, COMMAND_LINE, "AI and ML")
    feed_id = add_feed(conn, "a.example", category=category, paused=True).feed.id
    exported_opml = export_opml(conn, COMMAND_LINE).encode()
    delete_feed(conn, feed_id)
    discard_category(conn, COMMAND_LINE, category)
    [feed] = import_opml_feeds(conn, exported_opml).added_feeds
    assert (feed.paused, feed.next_poll, list_categories(conn)[feed.category]) == (True, None, "AI and ML")
