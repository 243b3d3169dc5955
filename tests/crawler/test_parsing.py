import json
import re
from datetime import UTC, datetime
from functools import partial
from html import escape

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from crawler.feed.dates import parse_feed_date
from crawler.feed.parser import parse_feed, parse_item
from crawler.text.markup import build_body_from_html, build_body_from_text, convert_to_plain_line, remove_paragraphs
from crawler.url_normalization import strip_tracking_parameters
from tests.support.mock_sites import build_rss_feed, build_rss_item

FEED_URL = "https://example.org/news/feed"
ATOM = """<feed xmlns="http://www.w3.org/2005/Atom" xml:base="/base/"><title>Gazette</title>
<entry><id>7</id><title type="html">Salt &amp;amp; grit</title><link rel="replies" href="comments"/><link href="one"/>
<updated>2026-12-14T10:00:00+01:00</updated><author><name>A. Writer</name></author><category term="Roads"/>
<summary>Short</summary><content type="xhtml"><div xmlns="http://www.w3.org/1999/xhtml"><p>The <b>text</b></p></div>
</content></entry></feed>"""
RDF = """<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#" xmlns="http://purl.org/rss/1.0/"
xmlns:dc="http://purl.org/dc/elements/1.1/"><channel><title>Gazette</title><items><rdf:Seq/></items></channel>
<item rdf:about="x"><title>Salt &amp; grit</title><link>https://example.org/base/one</link><dc:subject>Roads</dc:subject>
<dc:date>2026-12-14T09:00Z</dc:date><dc:creator>A. Writer</dc:creator><description>The text</description></item>
</rdf:RDF>"""
RSS = """Warning: cache is full<br/><rss><channel><title>Gazette</title><image><title>Logo</title></image>
<!-- <item><title>Withdrawn</title></item> --><item><title>Salt&nbsp;& grit</title><guid>/base/one</guid>
<pubDate>Mon, 14 Dec 2026 04:00:00 EST</pubDate><author>a@example.org (A. Writer)</author><category>Roads</category>
<content:encoded><![CDATA[<p>The text</p><script>"</item>"</script>]]></content:encoded></item></channel></rss>"""
JSON_ITEM = {"id": 7, "url": "/base/one", "title": "Salt & grit", "date_published": "2026-12-14T09:00:00Z"}
JSON_ITEM |= {"authors": [{"name": "A. Writer"}], "tags": ["Roads", None], "content_text": "The text"}
JSON = json.dumps({"title": "Gazette", "items": [None, JSON_ITEM]}).replace("}]}", "},]}")


def parse_all_items(text):
    feed = parse_feed(text, FEED_URL)
    return [item for item in map(partial(parse_item, feed.header), feed.item_sources) if item]


def assert_sample_item(item):
    assert item.title == "Salt & grit"
    assert item.url == "https://example.org/base/one"
    assert item.body.text == "The text"
    assert item.published == datetime(2026, 12, 14, 9, tzinfo=UTC)
    assert item.author == "A. Writer"
    assert item.tags == ("Roads",)


@pytest.mark.parametrize("text", [ATOM, RDF, RSS, JSON], ids=["atom", "rdf", "rss", "json"])
def test_every_format_yields_same_item(text):
    [item] = parse_all_items(text)
    assert parse_feed(text, FEED_URL).header.title == "Gazette"
    assert_sample_item(item)


def test_media_group_description_and_thumbnail_are_parsed():
    group = '<media:group><media:title>Clip</media:title><media:thumbnail url="/t.jpg"/><media:description>One\nTwo'
    [item] = parse_all_items(
        build_rss_feed(build_rss_item("Video", extra_xml=f"{group}</media:description></media:group>"))
    )
    assert item.title == "Video"
    assert item.body.text == "One\nTwo"
    assert item.image_url == "https://example.org/t.jpg"


@pytest.mark.parametrize(
    "malformed_item",
    [
        "<item><title><![CDATA[Open</title></item>",
        "<item><title>Open <!-- comment</title></item>",
        "<item><title>Never closed</title>",
        "<item><description><p>Raw <br> HTML</div></description></item>",
        "<item><x:y a=b>&#xFFFFFFF;</item>",
        "<item>" + "<a>" * 25_000 + "</item>",
    ],
)
def test_malformed_item_does_not_affect_other_items(malformed_item):
    items = parse_all_items(
        build_rss_feed(build_rss_item("First"), malformed_item, "<item><title><![CDATA[Last]]></title></item>")
    )
    assert items[0].title == "First"
    assert items[-1].title == "Last"


def test_declared_entities_are_not_expanded():
    doctype = '<!DOCTYPE rss [<!ENTITY a "aaaa"><!ENTITY b "&a;&a;&a;">]>'
    assert [item.title for item in parse_all_items(doctype + build_rss_feed("<item><title>&b;</title></item>"))] == [
        "&b;"
    ]


@pytest.mark.parametrize("text", ["", "<html><feed></feed></html>", "{}", '{"items": 1}', '{"items":' + "[" * 10**5])
def test_non_feed_document_is_rejected(text):
    assert parse_feed(text, FEED_URL) is None


@pytest.mark.parametrize(
    "raw_date",
    [
        "Tue, 15 Dec 2026 09:00:00 -0000",
        "15 Dec 26 09:00 UT",
        "Tuesday, December 15, 2026 - 09:00",
        "Tue, 15 Dec 2026 10:00:00 CET",
        "Tue, 15 Dec 2026 10:00:00 BST",
        "Tue, 15 Dec 2026 10:00:00 +01:00",
        "Tue Dec 15 2026 10:00:00 GMT+0100 (Central European Time)",
        "Tue, Dec 15 2026 09:00:00 AM",
        "2026-12-15 09:00:00",
        "2026/12/15 18:00:00 JST",
        "15.12.2026 09:00",
        "1797325200",
        "mar., 15 déc. 2026 10:00:00 +0100",
        "mar, 15 dic 2026 10:00:00 +0100",
        "Ter, 15 Dez 2026 06:00:00 -0300",
        "Вт, 15 дек 2026 12:00:00 +0300",
        "2026年12月15日 09:00",
    ],
)
def test_common_date_formats_are_parsed(raw_date):
    assert parse_feed_date(raw_date) == datetime(2026, 12, 15, 9, tzinfo=UTC)


def test_feed_language_determines_day_month_order():
    months = [parse_feed_date("01/02/2026 09:00", language).month for language in ("en-us", "en-gb", "fr")]
    assert months == [1, 2, 2]


@pytest.mark.parametrize(
    "raw_date", ["", "soon", "0000-00-00", "Thu, 01 Jan 1970 00:00:00 GMT", "Mon, 01 Jan 0001 00:00"]
)
def test_implausible_date_is_rejected(raw_date):
    assert parse_feed_date(raw_date) is None


@pytest.mark.parametrize(
    ("raw_title", "expected"),
    [
        ("Fish &amp;amp; chips", "Fish & chips"),
        ("A <em>very</em> calm<br/>day", "A very calm day"),
        ("&lt;b&gt;Bold&lt;/b&gt; move", "Bold move"),
        ("When <br> is wrong", "When <br> is wrong"),
        ("Vec<T> and 1 < 2 > 0", "Vec<T> and 1 < 2 > 0"),
        ("CafÃ© â€œopenâ€\x9d", "Café “open”"),
        ("It&#146;s\n  here", "It’s here"),
    ],
)
def test_title_is_converted_to_plain_text(raw_title, expected):
    assert convert_to_plain_line(raw_title) == expected


def test_only_tracking_parameters_are_stripped():
    url = "https://example.org/a?utm_source=x&id=%7E1&ref=rss&ref=2&fbclid=y&source=police#xtor=RSS-1"
    assert strip_tracking_parameters(url) == "https://example.org/a?id=%7E1&ref=2&source=police"


def test_html_is_sanitised_and_keeps_its_structure():
    body = build_body_from_html(
        '<h1 id="x">Head</h1><div onclick="f()">One <a href="javascript:f()">a</a> <a href="/b">b</a></div>'
        "<img src=x onerror=f()><style>p{}</style><ul><li>Two</li></ul>"
        "<pre>1 &lt; 2\nend</pre><table><tr><td>3<td>4</table>",
        FEED_URL,
    )
    assert body.text == "Head\nOne a b\nTwo\n1 < 2\nend\n3 4"
    assert re.findall(r' (\w+)="', body.html) == ["rel", "href", "rel", "src"]
    assert '"https://example.org/b"' in body.html


def test_paragraph_removal_cannot_reintroduce_unsafe_markup():
    body = build_body_from_html(
        '<p>&#x338; onclick=f() x</p><p><a href="/<p>">Go</a></p><p>" onclick="f()</p>', FEED_URL
    )
    filtered_body = remove_paragraphs(body, lambda line: "Go" in line)
    assert re.findall("<[^>]*>", filtered_body.html) == ["<p>", "</p>"] * 2


def test_empty_elements_are_removed():
    assert (
        build_body_from_html('<p><a href="/a"><img src=a width=1></a></p><p>One<b> </b>two</p>', FEED_URL).html
        == "<p>One two</p>"
    )


@given(st.text(st.characters(categories=["L", "N", "P", "S"], max_codepoint=0x7E), min_size=1, max_size=30))
def test_escaped_text_round_trips(text):
    assert build_body_from_html(f"<p>{escape(text)}</p>").text == build_body_from_text(text).text == text


XML_AND_JSON_FRAGMENTS = st.sampled_from(
    ["<", ">", "&", '"', "<item>", "</item>", "<![CDATA[", "]]>", "<!--", "&#0;", "&#xD83D;", "\0", "\\ud800", "{", "["]
)
EDIT_LISTS = st.lists(st.tuples(st.integers(0, 500), XML_AND_JSON_FRAGMENTS | st.text(max_size=3)))


def apply_edits(text, edits):
    for index, replacement in edits:
        text = text[:index] + replacement + text[index + 1 :]
    return text


def assert_storable(items):
    """Asserts that `items` contain no NUL and no lone surrogate (which `encode` rejects), as Postgres requires."""
    for item in items:
        fields = (item.title, item.body.text, item.body.html, item.url or "", item.author or "", *item.tags)
        assert b"\0" not in "".join(fields).encode()


@pytest.mark.parametrize("text", [ATOM, RDF, RSS, JSON], ids=["atom", "rdf", "rss", "json"])
@given(edits=EDIT_LISTS)
@example(edits=[])
def test_corrupted_feed_is_rejected_or_yields_storable_items(text, edits):
    corrupted_text = apply_edits(text, edits)
    items = parse_all_items(corrupted_text) if parse_feed(corrupted_text, FEED_URL) else []
    assert_storable(items)
    if corrupted_text == text:
        [item] = items
        assert_sample_item(item)


@given(st.sampled_from([ATOM, RDF, RSS]), EDIT_LISTS)
def test_corrupted_xml_item_leaves_preceding_item_intact(text, edits):
    [item_xml] = parse_feed(text, FEED_URL).item_sources
    items = parse_all_items(text.replace(item_xml, item_xml + apply_edits(item_xml, edits)))
    assert_sample_item(items[0])
    assert_storable(items)


@given(st.sampled_from(["url", "title", "date_published", "content_text"]), EDIT_LISTS)
def test_corrupted_json_field_drops_no_item(field_name, edits):
    corrupted_item = JSON_ITEM | {field_name: apply_edits(JSON_ITEM[field_name], edits)}
    items = parse_all_items(json.dumps({"items": [corrupted_item, JSON_ITEM]}))
    assert len(items) == 2
    assert items[0].author == "A. Writer"
    assert_sample_item(items[1])
    assert_storable(items)
