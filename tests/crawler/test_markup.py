"""Sanitising of pictures, players, code blocks and formulas."""

import pytest

from crawler.text.markup import build_body_from_html, extract_picture_attributes

BASE_URL = "https://example.org/"


@pytest.mark.parametrize(
    "markup",
    [
        '<img src="s.jpg" srcset="s.jpg 400w, right.jpg 1200w, l.jpg 3000w">',
        '<img src="s.jpg" srcset="s.jpg, right.jpg 2x">',
        '<picture><source srcset="right.jpg 1400w"><img src="s.jpg"></picture>',
        '<img src="data:image/gif;base64,AAAA" srcset="data:image/gif;base64,AAAA" data-lazy-src="right.jpg">',
        '<img src="s.jpg" data-slider-lazyload-srcset="right.jpg 1x">',
        '<img src="blurred.jpg"> <noscript><img src="right.jpg"></noscript>',
        '<img src="logo.png"><img src="a.gif" width="1" height="1"><img src="right.jpg"><img src="javascript:f()">',
    ],
)
def test_best_picture_url_is_selected(markup):
    assert extract_picture_attributes(build_body_from_html(markup, BASE_URL).html) == [{"src": f"{BASE_URL}right.jpg"}]


def test_srcset_url_may_contain_commas():
    body = build_body_from_html('<img srcset="w_400,c_fill/a.jpg 400w,w_1400,c_fill/a.jpg 1400w">', BASE_URL)
    assert extract_picture_attributes(body.html) == [{"src": f"{BASE_URL}w_1400,c_fill/a.jpg"}]


def test_alt_text_cannot_become_markup():
    body = build_body_from_html('<p>Look<img src="a.png" alt="</p><p>&quot; onload=f() <b>"></p>', BASE_URL)
    assert body.text == "Look"
    assert extract_picture_attributes(body.html)[0].keys() == {"src", "alt"}


def test_video_keeps_player_and_iframe_becomes_link():
    body = build_body_from_html(
        '<video autoplay poster="a.jpg"><source src="a.mp4">No video</video><iframe src="/advert"></iframe>'
        '<iframe src="//www.youtube.com/embed/abcdefghijk" title="Fog"></iframe>'
        '<iframe src="https://player.vimeo.com/video/7" title="Tide"></iframe>',
        BASE_URL,
    )
    assert body.text == ""
    assert "advert" not in body.html
    assert f'<video src="{BASE_URL}a.mp4" poster="{BASE_URL}a.jpg"></video>' in body.html
    assert extract_picture_attributes(body.html) == [
        {"src": "https://i.ytimg.com/vi/abcdefghijk/hqdefault.jpg", "alt": "Fog"}
    ]
    assert 'href="https://vimeo.com/7"' in body.html
    assert ">Tide</a>" in body.html


@pytest.mark.parametrize(
    "markup",
    [
        "<pre>if a:<br>    b</pre>",
        "<pre><div>if a:</div><div>    b</div></pre>",
        '<pre><span class="line"><span class="ln">1</span>if a:</span>\n<span class="line">    b</span></pre>',
        '<table><tr><td class="gutter"><pre>1\n2</pre><td><pre>if a:\n    b</pre></table>',
    ],
)
def test_code_block_keeps_line_breaks_and_drops_line_numbers(markup):
    body = build_body_from_html(markup)
    assert "<pre><code>if a:\n    b</code></pre>" in body.html
    assert body.text == "if a:\nb"


def test_formula_is_kept_without_duplicate_renderings():
    formula = "<math><msup><mi>x</mi><mn>2</mn></msup></math>"
    with_tex = formula.replace("</math>", "<annotation>x^2</annotation></math>")
    assert build_body_from_html(f'{with_tex}<span class="katex-html">x2</span>').html == f"<p>{formula}</p>"


def test_double_encoded_text_is_repaired():
    assert build_body_from_html("<p>The cafÃ© isnâ€™t open</p>").text == "The café isn’t open"
