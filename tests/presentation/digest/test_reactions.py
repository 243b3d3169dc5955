from datetime import UTC, datetime, timedelta

import pytest

from db.reading import profile_signals
from db.reading.profile_signals import delete_profile_signals, delete_signals_by_term, list_profile_signals
from db.reading.reactions import delete_reaction, mark_articles_read, record_reaction
from presentation.profile.signal_weights import OPEN_SIGNAL_HALF_LIFE, compute_signal_weights, summarize_profile
from tests.support.briefing_factories import create_test_watch
from tests.support.factories import (
    create_test_article,
    create_test_digest,
    create_test_feed,
    create_test_user,
    get_reaction_types,
)
from tests.support.feed_actions import change_feed
from tests.support.reader_actions import change_phrase_choice

NOW = datetime(2026, 3, 2, tzinfo=UTC)


@pytest.fixture
def user_id(conn):
    return create_test_user(conn)


@pytest.fixture
def fusion_article_id(conn):
    return create_test_article(conn, create_test_feed(conn), "Fusion reactor", category="science")


def load_profile_summary(conn, user_id):
    return summarize_profile(list_profile_signals(conn, user_id), NOW)


def test_reaction_updates_the_profile_and_deleting_it_reverts(conn, user_id, fusion_article_id):
    assert record_reaction(conn, user_id, fusion_article_id, "more", NOW)
    assert load_profile_summary(conn, user_id).category_shares == [("science", 1)]
    assert {term.word for term in load_profile_summary(conn, user_id).liked_terms[:2]} == {"fusion", "reactor"}
    delete_reaction(conn, user_id, fusion_article_id, "more")
    assert load_profile_summary(conn, user_id).liked_terms == []


def test_less_replaces_more_and_overrides_open(conn, user_id, fusion_article_id):
    for reaction_type in ("open", "more", "less"):
        record_reaction(conn, user_id, fusion_article_id, reaction_type, NOW)
    assert get_reaction_types(conn, user_id, fusion_article_id) == {"read", "open", "less"}
    assert not load_profile_summary(conn, user_id).liked_terms
    assert load_profile_summary(conn, user_id).disliked_terms


def test_marking_read_adds_no_profile_signal(conn, user_id, fusion_article_id):
    assert mark_articles_read(conn, user_id, [fusion_article_id], NOW) == [fusion_article_id]
    assert mark_articles_read(conn, user_id, [fusion_article_id], NOW) == []
    record_reaction(conn, user_id, fusion_article_id, "read", NOW)
    assert list_profile_signals(conn, user_id) == []


def test_reaction_to_another_users_private_article_is_rejected(conn, user_id):
    private_article_id = create_test_article(
        conn, create_test_feed(conn, visibility="private", owner_id=create_test_user(conn))
    )
    assert not record_reaction(conn, user_id, private_article_id, "star", NOW)
    assert mark_articles_read(conn, user_id, [private_article_id], NOW) == []


def test_signals_decay_and_survive_article_deletion(conn, user_id, fusion_article_id):
    record_reaction(conn, user_id, fusion_article_id, "open", NOW)
    conn.execute("DELETE FROM articles")
    assert compute_signal_weights(list_profile_signals(conn, user_id), NOW + 2 * OPEN_SIGNAL_HALF_LIFE) == [0.25]


def test_deleting_profile_signals_keeps_stars(conn, user_id, fusion_article_id):
    cricket_article_id = create_test_article(conn, create_test_feed(conn), "Cricket final", category="sports")
    for article_id in (fusion_article_id, cricket_article_id):
        record_reaction(conn, user_id, article_id, "star", NOW)
    delete_signals_by_term(conn, user_id, "fusion")
    assert load_profile_summary(conn, user_id).category_shares == [("sports", 1)]
    delete_profile_signals(conn, user_id)
    assert load_profile_summary(conn, user_id).article_count == 0
    assert (
        get_reaction_types(conn, user_id, fusion_article_id)
        == get_reaction_types(conn, user_id, cricket_article_id)
        == {"star"}
    )


def test_open_signals_do_not_evict_an_explicit_reaction(conn, user_id, fusion_article_id, monkeypatch):
    monkeypatch.setattr(profile_signals, "MAX_PROFILE_SIGNALS", 2)
    record_reaction(conn, user_id, fusion_article_id, "less", NOW)
    for hour in range(1, 5):
        record_reaction(
            conn, user_id, create_test_article(conn, create_test_feed(conn)), "open", NOW + timedelta(hours=hour)
        )
    assert [signal.reaction_type for signal in list_profile_signals(conn, user_id)] == [
        "open",
        "open",
        "less",
    ]


def test_export_contains_interests_watches_reactions_and_digests(client_factory, conn, user_id, fusion_article_id):
    change_phrase_choice(conn, user_id, "tokamak", "follow")
    create_test_watch(conn, user_id, name="Acme", aliases=["Acme Corp"])
    record_reaction(conn, user_id, fusion_article_id, "star", NOW)
    create_test_digest(conn, user_id, [fusion_article_id])
    export = client_factory(conn, user_id).get("/settings/export").json()
    assert export["interests"]["topics"] == ["tokamak"]
    assert export["watches"][0]["aliases"] == ["Acme Corp"]
    assert export["reactions"][0]["title"] == export["learned"][0]["title"] == "Fusion reactor"
    assert len(export["digests"]) == 1


def test_headline_stem_is_displayed_with_its_spelling(conn, user_id):
    article_id = create_test_article(conn, create_test_feed(conn), "Innovation at companies")
    conn.execute("""UPDATE analyses SET keywords = '{"innov": 0.8, "compani": 0.6}', keyword_spellings = '{}'""")
    record_reaction(conn, user_id, article_id, "star", NOW)
    assert [term.word for term in load_profile_summary(conn, user_id).liked_terms] == ["innovation", "companies"]


def test_private_feed_is_excluded_from_other_users_profiles(conn, user_id, fusion_article_id):
    record_reaction(conn, user_id, fusion_article_id, "star", NOW)
    change_feed(conn, 1, visibility="private")
    assert load_profile_summary(conn, user_id).liked_terms == []
    conn.execute("DELETE FROM articles")
    assert load_profile_summary(conn, user_id).liked_terms == []


def test_export_includes_muted_stories(client_factory, conn, user_id, fusion_article_id):
    create_test_digest(conn, user_id, [fusion_article_id])
    change_phrase_choice(conn, user_id, "fusion", "mute")
    [digest] = client_factory(conn, user_id).get("/settings/export").json()["digests"]
    assert digest["sections"][0]["stories"][0]["articles"][0]["title"] == "Fusion reactor"
