from collections import Counter
from datetime import timedelta

import pytest

from db.analysis.stories import merge_stories
from db.clock import load_database_time
from db.connection import fetch_column
from db.reading.reactions import record_reaction
from nlp.search_tokens import build_search_tokens
from presentation.digest.builder import build_digest_preview
from presentation.digest.digest_views import get_latest_digest, get_visible_digest
from tests.support.briefing_factories import create_test_watch
from tests.support.digest_harness import START_TIME, get_lead_ids
from tests.support.factories import create_test_feed, create_test_item, create_test_user, get_article_story_id
from tests.support.reader_actions import (
    change_category_choice,
    change_feed_choice,
    change_phrase_choice,
    change_preferences,
    get_story_detail,
)


def publish_story(digest_harness, outlet_count, title=None, **kwargs):
    lead_id = digest_harness.publish_article(title, **kwargs)
    for _ in range(outlet_count - 1):
        digest_harness.publish_article(
            title,
            feed=create_test_feed(digest_harness.conn),
            story=get_article_story_id(digest_harness.conn, lead_id),
            **kwargs,
        )
    return lead_id


def build_preview(digest_harness):
    return build_digest_preview(digest_harness.conn, digest_harness.user_id, load_database_time(digest_harness.conn))


def get_reasons_by_lead(digest):
    return {story.lead.id: story.reason for story in digest.stories}


def record_test_reaction(digest_harness, article_id, reaction_type):
    record_reaction(
        digest_harness.conn, digest_harness.user_id, article_id, reaction_type, load_database_time(digest_harness.conn)
    )


def test_top_stories_come_first_unless_disabled(digest_harness):
    large_story_lead_id = publish_story(digest_harness, 4, category="politics")
    small_story_lead_id = publish_story(digest_harness, 2, category="politics")
    science_id = digest_harness.publish_article(category="science")
    change_category_choice(digest_harness.conn, digest_harness.user_id, "science", "follow")
    digest = build_preview(digest_harness)
    assert [section.title for section in digest.sections] == ["Top stories", "Science"]
    assert list(get_reasons_by_lead(digest).items()) == [
        (large_story_lead_id, "Covered by 4 outlets"),
        (small_story_lead_id, "Covered by 2 outlets"),
        (science_id, "You follow science"),
    ]
    change_preferences(digest_harness.conn, digest_harness.user_id, top_stories=False)
    assert get_lead_ids(build_preview(digest_harness)) == [science_id, large_story_lead_id, small_story_lead_id]


def test_coverage_excludes_reprints_same_site_feeds_and_muted_outlets(digest_harness):
    first_id = publish_story(digest_harness, 2, url=None)
    story, muted_feed_id = get_article_story_id(digest_harness.conn, first_id), create_test_feed(digest_harness.conn)
    digest_harness.publish_article(feed=create_test_feed(digest_harness.conn), story=story, reprint=True)
    for path in ("world", "business"):
        digest_harness.publish_article(
            feed=create_test_feed(digest_harness.conn), story=story, url=f"https://one.invalid/{path}"
        )
    muted_article_id = digest_harness.publish_article(feed=muted_feed_id, story=story)
    change_feed_choice(digest_harness.conn, digest_harness.user_id, muted_feed_id, "mute")
    [story] = build_preview(digest_harness).stories
    assert story.reason == "Covered by 3 outlets and reprinted by 1"
    assert muted_article_id not in [article.id for article in story.articles]


def test_digest_includes_only_followed_unmuted_articles(digest_harness):
    conn, user_id = digest_harness.conn, digest_harness.user_id
    private_feed_id = create_test_feed(conn, visibility="private", owner_id=user_id)
    opt_in_feed_id = create_test_feed(conn, visibility="opt-in")
    aggregator_feed_id = create_test_feed(conn, "Aggregator")
    expected_ids = [
        digest_harness.publish_article(feed=private_feed_id),
        digest_harness.publish_article(feed=opt_in_feed_id),
        digest_harness.publish_article(language="und"),
    ]
    create_test_item(
        conn, digest_harness.feed_id, duplicate_id := digest_harness.publish_article(feed=aggregator_feed_id)
    )
    digest_harness.publish_article(feed=create_test_feed(conn, visibility="private", owner_id=create_test_user(conn)))
    digest_harness.publish_article(feed=create_test_feed(conn, visibility="opt-in"))
    digest_harness.publish_article(feed=aggregator_feed_id)
    digest_harness.publish_article(category="sports")
    digest_harness.publish_article(language="de")
    digest_harness.publish_article(text="Nothing much. Then two royal weddings.")
    digest_harness.publish_article(is_backfill=True)
    digest_harness.publish_article(published=START_TIME - timedelta(days=100))
    change_feed_choice(conn, user_id, opt_in_feed_id, "follow")
    change_feed_choice(conn, user_id, aggregator_feed_id, "mute")
    change_category_choice(conn, user_id, "sports", "mute")
    change_phrase_choice(conn, user_id, "Royal wedding", "mute")
    change_preferences(conn, user_id, languages=["en"])
    for digest in (build_preview(digest_harness), digest_harness.run_worker()):
        assert set(get_lead_ids(digest)) == {*expected_ids, duplicate_id}
        assert "Aggregator" not in {story.lead.outlet for story in digest.stories}


def test_topic_in_headline_outranks_topic_in_body_and_no_topic(digest_harness):
    unrelated_id = digest_harness.publish_article()
    body_match_id = digest_harness.publish_article(
        text=" ".join(f"Word{n} word{n}." for n in range(40)) + " Also fusion."
    )
    headline_match_id = digest_harness.publish_article("Fusion milestone")
    change_phrase_choice(digest_harness.conn, digest_harness.user_id, "fusion", "follow")
    assert list(get_reasons_by_lead(build_preview(digest_harness)).items()) == [
        (headline_match_id, "You follow fusion"),
        (body_match_id, "You follow fusion"),
        (unrelated_id, "New in your feeds"),
    ]


def test_reactions_affect_ranking_for_multiple_interests(digest_harness):
    publish = digest_harness.publish_article
    for title, reaction_type in [("Cricket wicket", "open")] * 6 + [
        ("Telescope galaxy", "more"),
        ("Celebrity gossip", "less"),
    ]:
        record_test_reaction(digest_harness, publish(title, at=START_TIME - timedelta(days=2)), reaction_type)
    gossip_id, galaxy_id = publish("Celebrity gossip again"), publish("Galaxy seen by telescope")
    cricket_ids = [publish(f"Cricket wicket match{n}") for n in range(8)]
    for _ in range(12):
        publish(None)
    change_preferences(digest_harness.conn, digest_harness.user_id, length=6)
    reasons_by_lead = get_reasons_by_lead(build_preview(digest_harness))
    assert gossip_id not in reasons_by_lead
    assert reasons_by_lead[galaxy_id] in (
        "You have shown interest in “galaxy”",
        "You have shown interest in “telescope”",
    )
    assert 2 <= len(reasons_by_lead.keys() & cricket_ids) <= 3


def test_profile_persists_for_three_weeks_and_decays_within_a_year(digest_harness):
    for _ in range(5):
        record_test_reaction(digest_harness, digest_harness.publish_article("Cricket wicket"), "open")
    for days, expected_prefix in ((21, "You have shown interest"), (365, "New in your feeds")):
        digest_harness.clock.set_time(START_TIME + timedelta(days=days))
        cricket_id = digest_harness.publish_article("Cricket wicket again")
        assert get_reasons_by_lead(build_preview(digest_harness))[cricket_id].startswith(expected_prefix)


def test_stories_per_feed_are_limited(digest_harness):
    for _ in range(30):
        digest_harness.publish_article(category="sports")
    for feed in [create_test_feed(digest_harness.conn) for _ in range(3)]:
        digest_harness.publish_article(feed=feed, published=START_TIME - timedelta(hours=20))
    change_category_choice(digest_harness.conn, digest_harness.user_id, "sports", "follow")
    digest = build_preview(digest_harness)
    assert sorted(Counter(story.lead.outlet for story in digest.stories).values()) == [1, 1, 1, 8]
    assert digest.notice is None


def test_single_feed_fills_a_digest_but_stories_per_topic_are_limited(digest_harness):
    for n in range(15):
        digest_harness.publish_article(f"Candidate{n} in the election", f"Candidate{n} spoke.")
        digest_harness.publish_article()
    change_phrase_choice(digest_harness.conn, digest_harness.user_id, "election", "follow")
    assert Counter(get_reasons_by_lead(build_preview(digest_harness)).values()) == {
        "You follow election": 5,
        "New in your feeds": 10,
    }


def get_brief_ids_by_folder(digest):
    return {folder.title: [line.article.id for line in folder.lines] for folder in digest.compact}


def test_unselected_always_and_rare_posts_become_briefs_once(digest_harness):
    digest_harness.complete_first_digest()
    change_preferences(digest_harness.conn, digest_harness.user_id, length=3)
    rare_feed_id = create_test_feed(digest_harness.conn, "Blog", items_per_day=0.1)
    always_feed_id = create_test_feed(digest_harness.conn, "Favourite")
    change_feed_choice(digest_harness.conn, digest_harness.user_id, always_feed_id, "always")
    change_category_choice(digest_harness.conn, digest_harness.user_id, "science", "follow")
    rare_post_id, first_id, second_id = (
        digest_harness.publish_article(feed=feed) for feed in (rare_feed_id, always_feed_id, always_feed_id)
    )
    for _ in range(3):
        digest_harness.publish_article(category="science", feed=create_test_feed(digest_harness.conn))
    digest = digest_harness.advance_to_next_morning()
    assert get_reasons_by_lead(digest)[first_id] == "You marked this feed “always”"
    assert get_brief_ids_by_folder(digest) == {"Other feeds": [second_id, rare_post_id]}
    assert get_brief_ids_by_folder(digest_harness.advance_to_next_morning()) == {}


def test_rare_posts_are_limited_to_a_fifth_of_slots_when_other_stories_exist(digest_harness):
    rare_post_ids = {
        digest_harness.publish_article(
            feed=create_test_feed(digest_harness.conn, items_per_day=0.1), category="science"
        )
        for _ in range(9)
    }
    change_category_choice(digest_harness.conn, digest_harness.user_id, "science", "follow")
    assert set(get_lead_ids(build_preview(digest_harness))) == rare_post_ids
    for _ in range(20):
        digest_harness.publish_article(feed=create_test_feed(digest_harness.conn))
    digest = build_preview(digest_harness)
    assert (len(rare_post_ids.intersection(get_lead_ids(digest))), len(digest.stories), len(digest.brief_lines)) == (
        3,
        15,
        6,
    )


def test_briefs_are_grouped_by_folder_and_ordered_round_robin_by_feed(digest_harness, monkeypatch):
    monkeypatch.setattr("presentation.digest.briefs.MAX_BRIEFS_PER_FOLDER", 3)
    high_volume_feed_id, low_volume_feed_id = (
        create_test_feed(digest_harness.conn, folder="Software") for _ in range(2)
    )
    old_release_id = digest_harness.publish_article(
        feed=low_volume_feed_id, kind="release", published=START_TIME - timedelta(hours=9)
    )
    new_release_ids = [
        digest_harness.publish_article(
            feed=high_volume_feed_id, kind="release", published=START_TIME - timedelta(hours=n)
        )
        for n in range(4)
    ]
    other_kind_ids = [
        digest_harness.publish_article(kind=kind) for kind in ("episode", "video", "paper", "picture", "link")
    ]
    full_link_id = digest_harness.publish_article(text="Word " * 40, kind="link")
    digest = build_preview(digest_harness)
    assert get_lead_ids(digest) == [full_link_id]
    assert get_brief_ids_by_folder(digest) == {
        "Software": [new_release_ids[0], old_release_id, new_release_ids[1]],
        "Other feeds": other_kind_ids[:1:-1],
    }
    assert [folder.more for folder in digest.compact] == [2, 2]


def test_later_mute_hides_a_brief(digest_harness):
    unmuted_id = digest_harness.publish_article("Gauge 2.0", kind="release")
    _ = digest_harness.publish_article("Royal gossip", kind="episode")
    digest_harness.run_worker()
    change_phrase_choice(digest_harness.conn, digest_harness.user_id, "gossip", "mute")
    assert get_brief_ids_by_folder(get_latest_digest(digest_harness.conn, digest_harness.user_id)) == {
        "Other feeds": [unmuted_id]
    }


def test_top_stories_are_the_five_most_covered_regardless_of_age_and_similarity(digest_harness):
    lead_ids = [
        publish_story(
            digest_harness, outlet_count, "Election result", published=START_TIME - timedelta(hours=3 * outlet_count)
        )
        for outlet_count in (7, 6, 5, 4, 3, 2)
    ]
    for _ in range(20):
        digest_harness.publish_article(feed=create_test_feed(digest_harness.conn), category="science")
    change_category_choice(digest_harness.conn, digest_harness.user_id, "science", "follow")
    assert [story.lead.id for story in build_preview(digest_harness).sections[0].stories] == lead_ids[:5]


@pytest.mark.parametrize(
    ("title", "path"),
    [
        ("Ferry strike: live updates", "a"),
        ("Ferry strike, hour by hour", "uk/live/2026/ferry"),
        ("Opinion | The ferry strike is a mistake", "a"),
        ("The ferry strike is a mistake", "commentisfree/ferry"),
        ("Kommentar: Ferry strike", "a"),
        ("This changes everything for islanders", "a"),
    ],
)
def test_report_is_preferred_to_a_poor_lead_except_from_an_always_feed(digest_harness, title, path):
    poor_lead_id = digest_harness.publish_article(title, url=f"https://daily.invalid/{path}")
    story_id = get_article_story_id(digest_harness.conn, poor_lead_id)
    report_id, _ = (
        digest_harness.publish_article(
            f"Ferry crews strike {suffix}", feed=create_test_feed(digest_harness.conn), story=story_id
        )
        for suffix in ("live", "on")
    )
    assert (
        get_lead_ids(build_preview(digest_harness))
        == [get_story_detail(digest_harness.conn, digest_harness.user_id, story_id).lead.id]
        == [report_id]
    )
    change_feed_choice(digest_harness.conn, digest_harness.user_id, digest_harness.feed_id, "always")
    assert get_lead_ids(build_preview(digest_harness)) == [poor_lead_id]


def test_story_is_repeated_only_as_an_update_with_a_development(digest_harness):
    digest_harness.complete_first_digest()
    story_id = get_article_story_id(digest_harness.conn, digest_harness.publish_article())
    assert not digest_harness.advance_to_next_morning().stories[0].update
    digest_harness.publish_article(feed=create_test_feed(digest_harness.conn), story=story_id)
    assert digest_harness.advance_to_next_morning().stories == []
    digest_harness.publish_article(feed=create_test_feed(digest_harness.conn), story=story_id)
    development_id = digest_harness.publish_article("Suspect arrested", story=story_id, development=True)
    [update] = digest_harness.advance_to_next_morning().stories
    assert (update.id, update.lead.id, update.update) == (story_id, development_id, True)
    assert digest_harness.advance_to_next_morning().stories == []


def test_opened_and_disliked_stories_are_excluded_but_marked_read_are_not(digest_harness):
    digest_harness.complete_first_digest()
    opened_id = publish_story(digest_harness, 2)
    disliked_id = publish_story(digest_harness, 2)
    marked_read_id = digest_harness.publish_article()
    for article_id, reaction_type in ((opened_id, "open"), (disliked_id, "less"), (marked_read_id, "read")):
        record_test_reaction(digest_harness, article_id, reaction_type)
    assert get_lead_ids(digest_harness.advance_to_next_morning()) == [marked_read_id]


def test_summary_has_the_configured_length_and_prefers_followed_topics(digest_harness):
    digest_harness.publish_article(
        "Budget", "Budget passed. Taxes rise. Roads gain. Ports lose. Fusion labs gain. Schools wait."
    )
    assert build_preview(digest_harness).stories[0].summary == ["Budget passed.", "Taxes rise.", "Roads gain."]
    change_phrase_choice(digest_harness.conn, digest_harness.user_id, "fusion", "follow")
    change_preferences(digest_harness.conn, digest_harness.user_id, summary_length=2)
    assert build_preview(digest_harness).stories[0].summary == ["Budget passed.", "Fusion labs gain."]


def test_stored_digest_enqueues_pictures_and_survives_article_deletion(digest_harness):
    story = get_article_story_id(digest_harness.conn, digest_harness.publish_article())
    picture_article_id = digest_harness.publish_article(story=story, image_url="https://pictures.invalid/1.jpg")
    digest = digest_harness.run_worker()
    assert fetch_column(
        digest_harness.conn,
        "SELECT article_id FROM jobs JOIN pictures p ON p.id = subject_id WHERE job_type = 'picture'",
    ) == [picture_article_id]
    assert digest.stories[0].picture_id == picture_article_id
    digest_harness.conn.execute("DELETE FROM articles; DELETE FROM feeds")
    assert get_visible_digest(digest_harness.conn, digest_harness.user_id, digest.id) == digest
    assert get_visible_digest(digest_harness.conn, create_test_user(digest_harness.conn), digest.id) is None


def test_watch_matches_text_revised_after_the_previous_digest(digest_harness):
    digest_harness.complete_first_digest()
    create_test_watch(digest_harness.conn, digest_harness.user_id, name="Acme")
    article_id = digest_harness.publish_article("Markets", "Only a teaser.")
    assert not digest_harness.advance_to_next_morning().watches[0].matches

    def build_digest_after_revision(text):
        digest_harness.run_worker(hours=1)
        digest_harness.conn.execute("UPDATE articles SET text = %s WHERE id = %s", [text, article_id])
        digest_harness.conn.execute(
            "UPDATE documents SET tokens = %s WHERE article_id = %s",
            [build_search_tokens(text, "en"), article_id],
        )
        digest_harness.conn.execute("UPDATE analyses SET revised_at = now() WHERE article_id = %s", [article_id])
        return digest_harness.advance_to_next_morning()

    digest = build_digest_after_revision("Acme went under.")
    assert ([match.sentence for match in digest.watches[0].matches], digest.stories) == (["Acme went under."], [])
    assert not build_digest_after_revision("Acme went under today.").watches[0].matches


def test_watch_lists_each_new_article_once_with_its_sentence(digest_harness):
    conn, user_id = digest_harness.conn, digest_harness.user_id
    digest_harness.complete_first_digest()
    change_preferences(conn, user_id, length=3)
    create_test_watch(conn, user_id, name="Acme", aliases=["road runner"], exclusions=["cartoon"])
    create_test_watch(conn, user_id, name="Globex")
    matching_ids = [
        digest_harness.publish_article(text=f"Markets moved. Acme hired {n}. Others fired.") for n in range(5)
    ]
    digest_harness.publish_article(text="Acme again.", story=get_article_story_id(conn, matching_ids[0]))
    digest_harness.publish_article("Birds", "They are fast. The road runners won.")
    digest_harness.publish_article("Acme rises", "The firm did well.")
    digest_harness.publish_article(text="Much came first. " * 5000 + "Then Ácme came.")
    digest_harness.publish_article(text="Acme is in a cartoon.")
    acme, globex = digest_harness.advance_to_next_morning().watches
    assert [[match.sentence for match in group] for group in acme.match_groups] == [
        ["Acme rises"],
        ["Then Ácme came."],
        ["The road runners won."],
        ["Acme again.", "Acme hired 0."],
        *([f"Acme hired {n}."] for n in (4, 3, 2, 1)),
    ]
    assert (globex.matches, globex.muted) == ([], [])

    digest_harness.publish_article(
        text="Acme's chief is charged.", story=get_article_story_id(conn, matching_ids[0]), development=False
    )
    digest_harness.publish_article(text="Globex bid too.", story=get_article_story_id(conn, matching_ids[2]))
    actual = [
        (match.sentence, match.update)
        for watch in digest_harness.advance_to_next_morning().watches
        for match in watch.matches
    ]
    assert actual == [("Acme's chief is charged.", True), ("Globex bid too.", False)]


def test_watch_counts_muted_matches_and_lists_them_after_unmuting(digest_harness):
    conn, user_id, muted_feed_id = digest_harness.conn, digest_harness.user_id, create_test_feed(digest_harness.conn)
    digest_harness.complete_first_digest()
    create_test_watch(conn, user_id, name="Acme")
    change_phrase_choice(conn, user_id, "lottery", "mute")
    change_feed_choice(conn, user_id, muted_feed_id, "mute")
    change_category_choice(conn, user_id, "sports", "mute")
    digest_harness.publish_article(text="Acme won. It was a lottery.")
    digest_harness.publish_article(text="Acme scored.", category="sports")
    digest_harness.publish_article(text="Acme shocked.", feed=muted_feed_id)
    digest_harness.publish_article(
        text="Acme hid.", feed=create_test_feed(conn, visibility="private", owner_id=create_test_user(conn))
    )
    [watch] = digest_harness.advance_to_next_morning().watches
    assert (watch.matches, watch.muted_note) == ([], "Your mutes hide 3 articles that mention Acme.")
    change_feed_choice(conn, user_id, muted_feed_id, None)
    [watch] = digest_harness.run_worker().watches
    assert [match.sentence for match in watch.matches] == ["Acme shocked."]
    assert watch.muted_note == "Your mutes hide 2 more that mention Acme."


def test_lead_language_follows_feeds_until_reactions_override_it(digest_harness):
    german_id = digest_harness.publish_article(
        "Fähre fährt wieder", language="de", feed=create_test_feed(digest_harness.conn)
    )
    english_id = digest_harness.publish_article(
        "Ferry returns", story=get_article_story_id(digest_harness.conn, german_id)
    )
    digest_harness.publish_article("Comet passes", feed=create_test_feed(digest_harness.conn))
    assert english_id in get_lead_ids(build_preview(digest_harness))
    record_test_reaction(
        digest_harness,
        digest_harness.publish_article("Komet", language="de", at=START_TIME - timedelta(days=2)),
        "star",
    )
    assert german_id in get_lead_ids(build_preview(digest_harness))


def test_shown_story_is_not_repeated_after_a_merge(digest_harness):
    digest_harness.complete_first_digest()
    shown_id = digest_harness.publish_article("Ferry returns")
    unseen_id = digest_harness.publish_article(at=START_TIME - timedelta(days=3))
    assert shown_id in get_lead_ids(digest_harness.advance_to_next_morning())
    target_story_id = get_article_story_id(digest_harness.conn, unseen_id)
    merge_stories(digest_harness.conn, {get_article_story_id(digest_harness.conn, shown_id): target_story_id})
    digest_harness.publish_article("Island link restored", story=target_story_id)
    unrelated_id = digest_harness.publish_article("Comet passes")
    assert get_lead_ids(digest_harness.advance_to_next_morning()) == [unrelated_id]


def test_pinned_top_story_does_not_exclude_a_larger_story_from_a_first_digest(digest_harness):
    opened_id = publish_story(digest_harness, 2)
    digest_harness.run_worker()
    record_test_reaction(digest_harness, opened_id, "open")
    larger_story_lead_id = publish_story(digest_harness, 4)
    change_category_choice(digest_harness.conn, digest_harness.user_id, "science", "follow")
    assert [story.lead.id for story in digest_harness.run_worker().sections[0].stories] == [
        opened_id,
        larger_story_lead_id,
    ]
