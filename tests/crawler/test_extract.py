import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from crawler.text.block_selection import select_article_blocks
from crawler.text.blocks import BlockFlag, SegmentedPage
from crawler.text.extract import extract_page
from crawler.text.markup import parse_html
from crawler.url_normalization import resolve_url
from tests.support.mock_sites import build_html_page, generate_article_text

TEXT = generate_article_text("ferry", 8)
LINES = TEXT.split("\n")
OTHER_PARAGRAPH = generate_article_text("mill", 1)


def wrap_lines(lines, tag="p", class_name=""):
    return "".join(f'<{tag} class="{class_name}">{line}</{tag}>' for line in lines)


@pytest.mark.parametrize(
    "boilerplate",
    [
        f"<figure><img src=x><figcaption>{OTHER_PARAGRAPH}</figcaption></figure>",
        f'<img src=x><div class="imageCaption">{OTHER_PARAGRAPH}</div>',
        "<aside><h3>Most read</h3><p>Our pick of the week</p></aside>",
        f'<div style="display: none"><p>{OTHER_PARAGRAPH}</p></div>',
        f'<section id="comments">{wrap_lines([OTHER_PARAGRAPH] * 20)}</section>',
        '<p>Read more: <a href="/mill">The mill is sold</a>, and what comes next.</p>',
        '<ul><li><a href="/1">The mill is sold</a></li><li><a href="/2">The pier is shut</a></li></ul>',
        "<p>Advertisement</p>",
        "<p>Follow us on Twitter for more.</p>",
    ],
)
def test_boilerplate_is_removed(boilerplate):
    body_html = wrap_lines(LINES[:6]) + boilerplate + wrap_lines(LINES[6:])
    source = f"<title>Ferry | Gazette</title><h1>Ferry</h1><div>{body_html}</div>"
    assert extract_page(source).text == TEXT


@pytest.mark.parametrize(
    "layout",
    [
        "".join(
            f"<div><div><div>{wrap_lines(LINES[n : n + 2], class_name='text')}</div></div></div>"
            for n in range(0, 8, 2)
        ),
        f"<div>{wrap_lines(LINES, 'div')}</div>",
        f"<table><tr><td><a href='/'>Home</a><td>{'<br><br>'.join(LINES)}</table>",
        f'<form><div class="has-sidebar"><div class="post tag-social">{wrap_lines(LINES)}</div></div></form>',
        f"<script type='application/ld+json'>{json.dumps({'@type': 'NewsArticle', 'articleBody': TEXT})}</script>",
    ],
    ids=["in pieces", "in divs", "between breaks", "misleading names", "in a script"],
)
def test_body_is_extracted_from_any_layout(layout):
    assert extract_page(f"<html><body><nav>Menu</nav>{layout}</body></html>").text.split() == TEXT.split()


def test_class_names_on_inline_elements_and_code_are_not_boilerplate():
    inner_html = '<p>Said <span class="author">Ada</span>:</p><pre><span class="comment"># why</span></pre>'
    assert "Said Ada:\n# why" in extract_page(f"<div>{wrap_lines(LINES)}{inner_html}</div>").text


@pytest.mark.parametrize(
    ("class_name", "expected_flag"),
    [
        ("article-body", BlockFlag.BODY),
        ("standfirst", BlockFlag.LEAD),
        ("footnotes", BlockFlag.FOOTNOTE),
        ("copyright", BlockFlag.FOOTER),
        ("sidebar", BlockFlag.ASIDE),
        ("comments", BlockFlag.COMMENT),
        ("trending", BlockFlag.RELATED),
        ("newsletter", BlockFlag.PROMO),
        ("author", BlockFlag.BYLINE),
        ("imageCaption", BlockFlag.CAPTION),
        ("sr-only", BlockFlag.HIDDEN),
    ],
)
def test_class_name_sets_block_flag(class_name, expected_flag):
    [block] = SegmentedPage(parse_html(wrap_lines(["Text"], class_name=class_name)).body, None, "").blocks
    assert block.container.flags == expected_flag


def test_short_page_is_extracted():
    assert extract_page(build_html_page("Ferry", "The ferry is running late today, because of fog.")).text.endswith(
        "because of fog."
    )


def test_metadata_is_extracted_from_meta_tags_and_json_ld():
    json_ld = {"@graph": [{"@type": "NewsArticle", "author": [{"name": "Ada"}, {"name": "Ben"}]}]}
    head = f'<base href="/img/"><meta name="twitter:image" content="a.png"><script type="application/ld+json">{json.dumps(json_ld)}</script>'  # noqa: E501
    page = extract_page(build_html_page("Ferry returns", TEXT, head).encode("utf-16"), "https://example.org/ferry")
    assert page.title == "Ferry returns"
    assert page.author == "Ada, Ben"
    assert page.image_url == "https://example.org/img/a.png"


TAGS = ["div", "p", "li", "h1", "a href=/x", "article", "table", "td", "aside", "span hidden", "svg", "br", "pre"]
MARKUP_FRAGMENTS = st.sampled_from(
    [*(f"<{tag}>" for tag in TAGS), *(f"</{tag.split()[0]}>" for tag in TAGS), OTHER_PARAGRAPH, "\0", "<"]
)


@given(st.lists(MARKUP_FRAGMENTS, max_size=40))
def test_arbitrary_markup_yields_normalised_text(fragments):
    page = extract_page("".join(fragments))
    assert "\0" not in page.html
    assert all(line == line.strip() != "" for line in page.text.splitlines())


PAGE_URL = "https://example.org/news/ferry"
PHOTO_URL = "https://example.org/photo.jpg"


def extract_test_article(inner_html, preamble_html="", head=""):
    """Extracts an article that has `inner_html` in its middle and `preamble_html` after its headline."""
    text = f"<div class=content>{wrap_lines(LINES[:4])}{inner_html}{wrap_lines(LINES[4:])}</div>"
    return extract_page(
        f"<title>Ferry</title>{head}<nav>Home</nav><main><h1>Ferry</h1>{preamble_html}{text}</main>", PAGE_URL
    )


@pytest.mark.parametrize(
    ("inner_html", "expected_text"),
    [
        (f"<details><summary>More</summary><p>{OTHER_PARAGRAPH}</p></details>", OTHER_PARAGRAPH),
        (f'<div class="show-more" style="display: none"><p>{OTHER_PARAGRAPH}</p></div>', OTHER_PARAGRAPH),
        (f'<div class="promo"><p>{OTHER_PARAGRAPH}</p></div>', OTHER_PARAGRAPH),
        (f'<div class="social"><blockquote><p>{OTHER_PARAGRAPH}</p></blockquote></div>', OTHER_PARAGRAPH),
        (
            '<p>Three walks:</p><ul><li><a href="/1">The mill</a></li><li><a href="/2">The pier</a></li></ul>',
            "The pier",
        ),
        ('<ul><li><a href="https://maps.example/1">A map of the route</a></li></ul>', "A map of the route"),
        ('<ol><li><a href="/1">The mill</a></li><li><a href="/2">The pier</a></li></ol>', "The pier"),
        ('<h2>Walks</h2><ul><li><a href="/1">The mill</a></li></ul>', "Walks\nThe mill"),
        (f'<button aria-controls="a">Go on</button><div id="a" hidden><p>{OTHER_PARAGRAPH}</p></div>', OTHER_PARAGRAPH),
        ("<p>Fares:</p><table><tr><th>Adult<td>4<tr><th>Child<td>2</table>", "Fares:\nAdult 4\nChild 2"),
        ('<p>So <script type="math/tex">x^2 < 4</script> holds.</p>', "So x^2 < 4 holds."),
    ],
)
def test_article_content_is_kept(inner_html, expected_text):
    assert expected_text in extract_test_article(inner_html).text


@pytest.mark.parametrize("class_name", ["related-text", "ad-free", "subscribe-only", "meta"])
def test_class_name_alone_does_not_truncate_article(class_name):
    page = extract_page(
        f"<article><h1>Ferry</h1>{wrap_lines(LINES[:6])}<div class={class_name}>{wrap_lines(LINES[6:])}</div></article>"
    )
    assert page.text == TEXT


def test_sibling_article_is_removed():
    sibling_html = wrap_lines(generate_article_text("mill", 9).split("\n"))
    source = (
        f"<article><h1>Ferry</h1>{wrap_lines(LINES[:2])}</article><article><h2>The mill</h2>{sibling_html}</article>"
    )
    assert extract_page(source, title="Ferry").text.split("\n") == LINES[:2]


def test_footnotes_are_kept():
    notes = '<section class="footnotes"><ol><li><p>See the harbour log.</p></li></ol></section>'
    page = extract_page(f"<article><h1>Ferry</h1><div>{wrap_lines(LINES)}</div>{notes}</article>")
    assert page.html.endswith("<ol><li><p>See the harbour log.</p></li></ol>")


@pytest.mark.parametrize(
    "preamble_html",
    [f"<p>{OTHER_PARAGRAPH}</p>", f'<header><h2 class="dek">{OTHER_PARAGRAPH}</h2><p class=byline>Ada</header>'],
)
def test_subheadline_starts_the_text(preamble_html):
    assert extract_test_article("", preamble_html).text == f"{OTHER_PARAGRAPH}\n{TEXT}"


@pytest.mark.parametrize(
    "inner_html",
    [
        '<figure><img src="/photo.jpg" alt="Pier"><figcaption>At dawn</figcaption></figure>',
        '<div class="wp-caption"><img src="/photo.jpg" alt="Pier"><p class="wp-caption-text">At dawn</p></div>',
        '<div class="modal"><figure><img src="/photo.jpg" alt="Pier"><figcaption>At dawn</figcaption></figure></div>',
        '<div><img src="/photo.jpg" alt="Pier"><span class="caption">At dawn</span></div>',
    ],
)
def test_picture_keeps_its_position_and_caption_is_excluded_from_text(inner_html):
    page = extract_test_article(inner_html)
    figure = f'<figure><img src="{PHOTO_URL}" alt="Pier"><figcaption>At dawn</figcaption></figure>'
    assert f"{LINES[3]}</p>{figure}<p>{LINES[4]}" in page.html
    assert page.text == TEXT


def test_teaser_thumbnail_is_removed():
    assert (
        "<img"
        not in extract_test_article('<div><img src="/mill.jpg"><p><a href="/mill">The mill is sold</a></p></div>').html
    )


def test_paywalled_article_ignores_json_ld_body_and_is_partial():
    json_ld = json.dumps({"articleBody": TEXT, "isAccessibleForFree": "False"})
    page = extract_page(build_html_page("Ferry", LINES[0], f'<script type="application/ld+json">{json_ld}</script>'))
    assert page.text == LINES[0]
    assert page.is_partial is True


def test_screen_reader_text_is_removed():
    link_html = '<a href="/mill">The mill<span style="border:0;clip:rect(0 0 0 0)">, opens new tab</span></a>'
    assert (
        f"The mill is sold. {OTHER_PARAGRAPH}"
        in extract_test_article(f"<p>{link_html} is sold. {OTHER_PARAGRAPH}</p>").text
    )


def test_prose_in_dominant_style_extends_selection_unless_improbable():
    page = SegmentedPage(parse_html(f"<div>{wrap_lines(LINES, 'div', 'text')}</div>").body, None, "")
    assert select_article_blocks(page, [0.1, 0.3, 0.9, 0.9, 0.9, 0.9, 0.3, 0.1]) == [False, *[True] * 6, False]


@given(st.from_regex(r"https?://[a-cA.:8@-]{1,6}/[a/?#=%. ]{0,8}", fullmatch=True))
def test_url_fast_path_agrees_with_full_parsing(link):
    assert resolve_url(link) == resolve_url(link.replace("http", "HTTP", 1), "http://elsewhere.example/")
