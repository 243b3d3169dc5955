from datetime import UTC, datetime, timedelta
from random import Random

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from db.errors import DaybriefError
from db.reading.article_lists import ArticleFilter
from db.reading.reactions import record_reaction
from presentation.digest.excerpts import MAX_EXCERPT_LENGTH
from presentation.services.reading import search
from presentation.services.reading.article_lists import EMPTY_ARTICLE_FILTER
from presentation.services.reading.search import SearchResultPage
from tests.support.factories import create_test_article, create_test_feed, create_test_user
from tests.support.reader_actions import change_phrase_choice, list_latest_articles, search_articles


@pytest.fixture
def run_search(conn):
    user_id, feed_id = create_test_user(conn), create_test_feed(conn)
    create_test_article(conn, feed_id, "Harbour", "The new harbour bridge is opening, says <b>Ada</b> & co.")
    create_test_article(conn, feed_id, "Bridge", "A bridge over the old harbour opened.", category="business")
    create_test_article(conn, feed_id, "Häuser", "Die Häuser am Hafen werden teurer.", language="de")
    create_test_article(conn, feed_id, "東京", "今日、東京都で地震があった。", language="ja")
    create_test_article(
        conn,
        create_test_feed(conn, visibility="private", owner_id=create_test_user(conn)),
        "Secret",
        "A harbour bridge.",
    )
    return lambda query, **criteria: search_articles(conn, user_id, query, ArticleFilter(**criteria)).items


def get_titles(hits):
    return {hit.article.title for hit in hits}


def test_search_supports_words_phrases_exclusions_and_filters(run_search):
    assert (
        get_titles(run_search("bridges opens")) == get_titles(run_search("harbour - bridge")) == {"Harbour", "Bridge"}
    )
    assert get_titles(run_search('"harbour bridge"')) == get_titles(run_search("“harbour bridge”")) == {"Harbour"}
    assert get_titles(run_search("harbour -old")) == get_titles(run_search('harbour -"old harbour"')) == {"Harbour"}
    assert get_titles(run_search("old OR Hafen")) == {"Bridge", "Häuser"}
    assert get_titles(run_search("harbour", category="business")) == {"Bridge"}
    assert get_titles(run_search("Haus")) == get_titles(run_search("Ha\u0308user")) == {"Häuser"}
    assert get_titles(run_search("東京都")) == {"東京"}
    assert run_search("京東") == run_search("secret") == []


def test_excerpt_segments_preserve_the_original_text(run_search):
    (hit,) = run_search("new opened")
    assert [segment.text for segment in hit.excerpt if segment.match] == ["new", "opening"]
    assert (
        "".join(segment.text for segment in hit.excerpt) == "The new harbour bridge is opening, says <b>Ada</b> & co."
    )
    assert run_search("東京")[0].excerpt == [("今日、", False), ("東京", True), ("都で地震があった。", False)]


def test_invalid_query_raises_a_descriptive_error(run_search):
    for query, expected_message in [
        ("", "Type a word"),
        ("-harbour", "only exclusions"),
        ("a " * 31, "30 words"),
        ("a" * 301, "300"),
    ]:
        with pytest.raises(DaybriefError, match=expected_message):
            run_search(query)


def test_arbitrary_query_returns_visible_articles_or_a_validation_error(run_search):
    fragments = st.sampled_from([*"-\"'\\:*&|!()<>%\0\ud800 ", " or ", "the", "harbour", "-" * 40, "東"])
    returned_titles = set()

    @given(st.lists(fragments).map("".join))
    @example("harbour")
    def check_query(query):
        try:
            titles = get_titles(run_search(query))
        except DaybriefError as error:
            assert str(error).startswith(("Type a word", "That has only exclusions", "A search can have"))
        else:
            assert "Secret" not in titles
            returned_titles.update(titles)

    check_query()
    assert returned_titles >= {"Harbour", "Bridge"}


@pytest.mark.parametrize(
    ("word", "language", "matching_text", "other_text"),
    [
        ("서울", "ko", "그는 서울에 도착했다.", "그는 울산에서 왔다."),
        ("NHK", "ja", "ＮＨＫによると雨です。", "新聞によると雨です。"),
        ("ＮＨＫ", "ja", "NHKによると雨です。", "新聞によると雨です。"),
        ("Vorst", "en", "The Quimby/Vorst ticket won.", "The Quimby ticket won."),
        ("AC/DC", "en", "Fans of AC/DC came.", "From DC to AC."),
    ],
)
def test_word_without_space_delimiters_matches_searches_and_mutes(conn, word, language, matching_text, other_text):
    user_id, feed_id = create_test_user(conn), create_test_feed(conn)
    matching_id, other_id = (
        create_test_article(conn, feed_id, text=text, language=language) for text in (matching_text, other_text)
    )
    assert [hit.article.id for hit in search_articles(conn, user_id, word).items] == [matching_id]
    change_phrase_choice(conn, user_id, word, "mute")
    assert [entry.id for entry in list_latest_articles(conn, user_id).items] == [other_id]


def test_muted_phrase_hides_results_except_in_starred_search(conn):
    user_id, feed_id = create_test_user(conn), create_test_feed(conn)
    starred_id = create_test_article(conn, feed_id, "Harbour cricket")
    create_test_article(conn, feed_id, "Harbour bridge")
    create_test_article(conn, feed_id, "Bridge to the harbour")
    record_reaction(conn, user_id, starred_id, "star", datetime.now(UTC))
    for phrase in ("cricket", "harbour bridge", "The Harbour"):
        change_phrase_choice(conn, user_id, phrase, "mute")
    create_test_article(conn, feed_id, "Bridge and harbour tolls")
    for query in ("harbour", "harbour bridge", "cricket OR bridge"):
        assert get_titles(search_articles(conn, user_id, query).items) == {"Bridge and harbour tolls"}
    assert search_articles(conn, user_id, "harbour cricket").items == []
    assert get_titles(search_articles(conn, user_id, "harbour -cricket").items) == {"Bridge and harbour tolls"}
    assert get_titles(search_articles(conn, user_id, "cricket", ArticleFilter(starred=True)).items) == {
        "Harbour cricket"
    }


def collect_search_pages(conn, user_id, query, article_filter=EMPTY_ARTICLE_FILTER, limit=25):
    pages = [search_articles(conn, user_id, query, article_filter, limit=limit)]
    while pages[-1].next:
        pages.append(search_articles(conn, user_id, query, article_filter, limit=limit, after=pages[-1].next))
    return pages


@pytest.mark.parametrize("index_scan_limit", [3, 1000])
def test_pagination_returns_every_match_once(conn, monkeypatch, index_scan_limit):
    monkeypatch.setattr(search, "RECENT_SCAN_LIMIT", 1)
    monkeypatch.setattr(search, "INDEX_SCAN_LIMIT", index_scan_limit)
    monkeypatch.setattr(search, "SEARCH_BATCH_SIZE", 2)
    user_id, feed_id, rng, now = create_test_user(conn), create_test_feed(conn), Random(1), datetime.now(UTC)
    articles = []
    for _ in range(30):
        title, published = rng.choice(["Night ferry", "Ferry night", "Tram"]), now - timedelta(hours=rng.randrange(20))
        articles.append((published, create_test_article(conn, feed_id, title, at=published), title))
    for query, matching_titles in [
        ("ferries", {"Night ferry", "Ferry night"}),
        ('"night ferry"', {"Night ferry"}),
        ('ferry -"night ferry" OR tram', {"Ferry night", "Tram"}),
    ]:
        expected = [article_id for _, article_id, title in sorted(articles, reverse=True) if title in matching_titles]
        for article_filter, limit in [
            (EMPTY_ARTICLE_FILTER, 1),
            (EMPTY_ARTICLE_FILTER, 25),
            (ArticleFilter(feed_id=feed_id), 4),
        ]:
            pages = collect_search_pages(conn, user_id, query, article_filter, limit)
            assert [hit.article.id for page in pages for hit in page.items] == expected
            assert all(len(page.items) == limit or page.searched_back_to for page in pages[:-1])
            assert not pages[-1].searched_back_to


def test_scan_cursor_does_not_leak_private_articles(conn, monkeypatch):
    monkeypatch.setattr(search, "RECENT_SCAN_LIMIT", 1)
    monkeypatch.setattr(search, "INDEX_SCAN_LIMIT", 2)
    user_id, private_feed_id = (
        create_test_user(conn),
        create_test_feed(conn, visibility="private", owner_id=create_test_user(conn)),
    )
    for _ in range(3):
        create_test_article(conn, private_feed_id, "Secret")
    assert search_articles(conn, user_id, "secret") == SearchResultPage([], None, None)


def test_quoted_stop_words_match_and_only_required_phrases_are_highlighted(conn):
    user_id, feed_id = create_test_user(conn), create_test_feed(conn)
    create_test_article(conn, feed_id, "Aloof", "He is out of touch, in an old harbour.")
    create_test_article(conn, feed_id, "Moving", "A touching film.")
    assert get_titles(search_articles(conn, user_id, "out of touch").items) == {"Aloof", "Moving"}
    (hit,) = search_articles(conn, user_id, '"out of touch" -"new harbour"').items
    assert [segment.text for segment in hit.excerpt if segment.match] == ["out of touch"]


def test_excerpt_surrounds_the_match(conn):
    user_id, filler = create_test_user(conn), "Words that say little. " * 30
    create_test_article(
        conn,
        create_test_feed(conn),
        "Title",
        f"A ferret, a wall and the sea.\n{filler}The ferry hit the sea wall. {filler}",
    )
    for query, expected_highlights in [("ferries", ["ferry"]), ('"sea wall"', ["sea wall"])]:
        (hit,) = search_articles(conn, user_id, query).items
        assert [segment.text for segment in hit.excerpt if segment.match] == expected_highlights
        excerpt = "".join(segment.text for segment in hit.excerpt)
        assert excerpt.startswith("… ")
        assert excerpt.endswith(" …")
        assert "ferret" not in excerpt
        assert len(excerpt) < 400


def test_title_only_match_uses_the_first_paragraph_as_excerpt(conn):
    user_id = create_test_user(conn)
    create_test_article(conn, create_test_feed(conn), "Ferries", "The opening.\nThe rest.")
    (hit,) = search_articles(conn, user_id, "ferry").items
    assert (hit.title, hit.excerpt) == ([("Ferries", True)], [("The opening.", False)])


def test_excerpt_is_a_substring_that_highlights_only_the_query_word(conn):
    user_id, feed_id = create_test_user(conn), create_test_feed(conn)
    fragment_lists = st.lists(
        st.sampled_from(["地震", "雨が降る" * 20, "plain words, " * 12, " <b> ", "a/b ", "&amp; ", " "])
    )

    @given(fragment_lists, fragment_lists)
    def check_excerpt(prefix_fragments, suffix_fragments):
        text = " ".join("".join([*prefix_fragments, "地震", *suffix_fragments]).split())
        create_test_article(conn, feed_id, "Title", text, language="ja")
        (hit,) = search_articles(conn, user_id, "地震", limit=1).items
        excerpt_text = "".join(segment.text for segment in hit.excerpt).removeprefix("… ").removesuffix(" …")
        assert excerpt_text in text
        assert len(excerpt_text) <= MAX_EXCERPT_LENGTH
        highlighted_text = "".join(segment.text for segment in hit.excerpt if segment.match)
        assert "地震" in highlighted_text
        assert set(highlighted_text) == set("地震")

    check_excerpt()
