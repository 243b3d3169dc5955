import gc
import time
from datetime import UTC, date, datetime, timedelta
from types import SimpleNamespace

from hypothesis import given
from hypothesis import strategies as st

from db.clock import load_database_time
from db.connection import fetch_column, fetch_scalar, open_connection
from db.digests.digest_candidates import iter_candidate_articles, load_candidate_story_ids
from db.digests.digests import is_digest_rebuild_requested, is_first_digest_pending, mark_first_digest_seen
from db.digests.mail_preferences import ALL_WEEKDAYS, set_mail_preferences
from db.feeds.retention import delete_articles
from db.queue.jobs import JobType, cancel_jobs, enqueue_jobs
from db.users.accounts import disable_user, enable_user
from db.users.readers import ReaderPreferences
from nlp.phrase_matching import PhraseMatcher
from presentation import tier
from presentation.delivery.digests import digest_job
from presentation.delivery.digests.digest_job import DIGEST_JOB_HANDLER
from presentation.digest import builder
from presentation.digest.builder import DigestBuilder
from presentation.digest.candidate_articles import CandidateArticles
from presentation.digest.digest_schedule import (
    compute_digest_due_time,
    compute_next_digest_time,
    describe_next_digest,
    get_local_day,
    select_digest_day,
)
from presentation.digest.digest_views import get_latest_digest
from tests.support.digest_harness import START_TIME, get_lead_ids
from tests.support.factories import create_test_article, create_test_feed, create_test_user
from tests.support.reader_actions import (
    change_category_choice,
    change_phrase_choice,
    change_preferences,
    register_first_sign_in,
    request_digest_rebuild,
)

ZONES = ["UTC", "Europe/Berlin", "America/New_York", "America/Santiago", "Australia/Lord_Howe", "Pacific/Kiritimati"]
DAYS_BEFORE_DST_CHANGE = [date(2026, 3, 6), date(2026, 3, 27), date(2026, 4, 2), date(2026, 9, 4), date(2026, 10, 23)]
reader_preferences = st.builds(
    lambda hour, zone: ReaderPreferences(hour, zone, 15, 3, True, False, []),
    st.integers(0, 3) | st.just(23),
    st.sampled_from(ZONES),
)


@given(reader_preferences, st.sampled_from(DAYS_BEFORE_DST_CHANGE))
def test_each_day_has_one_digest_at_its_hour_across_dst_changes(preferences, first_day):
    digest_days, now = [first_day], compute_digest_due_time(first_day, preferences)
    for _ in range(5 * 48):
        now += timedelta(minutes=30)
        if now >= compute_next_digest_time(digest_days[-1], preferences):
            day = select_digest_day(preferences, now)
            assert now == compute_digest_due_time(day, preferences)
            digest_days.append(day)
    assert len(digest_days) >= 5
    assert digest_days == [first_day + timedelta(days=n) for n in range(len(digest_days))]


@given(reader_preferences, st.sampled_from(DAYS_BEFORE_DST_CHANGE), st.integers(0, 10 * 24 * 60))
def test_any_downtime_yields_exactly_one_digest(preferences, last_day, downtime_minutes):
    now = compute_next_digest_time(last_day, preferences) + timedelta(minutes=downtime_minutes)
    day = select_digest_day(preferences, now)
    assert last_day < day <= get_local_day(now, preferences)
    assert compute_next_digest_time(day, preferences) > now


def get_time_until_due(digest_harness):
    return fetch_scalar(
        digest_harness.conn,
        "SELECT not_before - now() FROM jobs WHERE job_type = 'digest' AND subject_id = %s",
        [digest_harness.user_id],
    )


def count_deliveries(digest_harness):
    return fetch_scalar(digest_harness.conn, "SELECT count(*) FROM deliveries")


def test_first_digest_is_built_once_an_article_exists(digest_harness):
    assert digest_harness.run_worker() is None
    assert get_time_until_due(digest_harness) > timedelta(hours=1)
    article_id = digest_harness.publish_article()
    assert is_first_digest_pending(digest_harness.conn, digest_harness.user_id)
    digest = digest_harness.run_worker()
    assert (digest.kind, get_lead_ids(digest)) == ("first", [article_id])
    assert not is_first_digest_pending(digest_harness.conn, digest_harness.user_id)


def test_first_digest_updates_during_an_import_and_then_becomes_final(digest_harness):
    digest_harness.run_worker()
    enqueue_jobs(digest_harness.conn, JobType.PAGE, [999])
    digest_harness.publish_article()
    assert digest_harness.run_worker() is None
    first_digest = digest_harness.run_worker(seconds=5)
    digest_harness.publish_article()
    assert len(digest_harness.run_worker().stories) == 1
    assert len(digest_harness.run_worker(seconds=5).stories) == 2
    cancel_jobs(digest_harness.conn, [JobType.PAGE], [999])
    digest_harness.publish_article()
    updated_digest = digest_harness.run_worker()
    assert (updated_digest.id, len(updated_digest.stories)) == (first_digest.id, 3)

    digest_harness.run_worker(hours=2)
    late_article_id = digest_harness.publish_article()
    assert digest_harness.run_worker() == updated_digest
    assert get_time_until_due(digest_harness) > timedelta(hours=1)
    assert get_lead_ids(digest_harness.advance_to_next_morning()) == [late_article_id]


def test_article_analysed_during_a_first_digest_build_is_included(digest_harness, monkeypatch):
    digest_harness.publish_article()
    original_build, concurrent_article_ids = DigestBuilder.build, []

    def publish_then_build(builder, request):
        concurrent_article_ids[:] = concurrent_article_ids or [digest_harness.publish_article()]
        return original_build(builder, request)

    monkeypatch.setattr(DigestBuilder, "build", publish_then_build)
    digest_harness.run_worker()
    assert concurrent_article_ids[0] in get_lead_ids(digest_harness.run_worker(seconds=5))


def test_digest_is_rebuilt_only_on_request(digest_harness):
    digest_harness.complete_first_digest()
    for category in ["world"] * 5 + ["science"]:
        digest_harness.publish_article(
            category=category, published=START_TIME if category == "science" else START_TIME + timedelta(hours=2)
        )
    morning_digest = digest_harness.advance_to_next_morning()
    change_category_choice(digest_harness.conn, digest_harness.user_id, "science", "follow")
    assert digest_harness.run_worker(hours=5) == morning_digest
    request_digest_rebuild(digest_harness.conn, digest_harness.user_id)
    assert digest_harness.run_worker().stories[0].reason == "You follow science"
    assert digest_harness.list_digest_days() == [2, 3]
    assert not is_digest_rebuild_requested(digest_harness.conn, digest_harness.user_id)


def test_first_sign_in_creates_a_new_first_digest(digest_harness):
    digest_harness.complete_first_digest()
    article_id = digest_harness.publish_article()
    digest_harness.advance_to_next_morning()
    digest_harness.publish_article(at=load_database_time(digest_harness.conn) - timedelta(days=3))
    digest_harness.run_worker(hours=2)
    register_first_sign_in(digest_harness.conn, digest_harness.user_id)
    first_digest = digest_harness.run_worker(seconds=1)
    assert first_digest.kind == "first"
    assert article_id in get_lead_ids(first_digest)
    assert first_digest.notice is None
    register_first_sign_in(digest_harness.conn, digest_harness.user_id)
    assert digest_harness.run_worker(hours=2) == first_digest
    assert digest_harness.list_digest_days() == [2, 3]


def test_seen_stories_of_a_first_digest_are_pinned(digest_harness):
    change_preferences(digest_harness.conn, digest_harness.user_id, length=4)
    seen_article_ids = [digest_harness.publish_article(f"Plain{n} news") for n in range(3)]
    original_lead_ids = get_lead_ids(digest_harness.run_worker())
    mark_first_digest_seen(digest_harness.conn, digest_harness.user_id)
    change_phrase_choice(digest_harness.conn, digest_harness.user_id, "plain0", "mute")
    change_category_choice(digest_harness.conn, digest_harness.user_id, "science", "follow")
    science_article_ids = [digest_harness.publish_article(category="science") for _ in range(4)]
    *added_ids, first_id, second_id = get_lead_ids(digest_harness.run_worker(seconds=5))
    assert [first_id, second_id] == [article for article in original_lead_ids if article != seen_article_ids[0]]
    assert len(added_ids) == 1
    assert added_ids[0] in science_article_ids


def test_next_digest_description_matches_the_actual_due_time(digest_harness):
    digest_harness.complete_first_digest()
    digest_harness.advance_to_next_morning()
    change_preferences(digest_harness.conn, digest_harness.user_id, hour=10, zone="Europe/London")
    now = datetime(2026, 3, 3, 9, 51, tzinfo=UTC)
    description = describe_next_digest(digest_harness.conn, digest_harness.user_id, now)
    assert description == "Your next digest comes tomorrow, Wednesday 4 March, at 10:00 (Europe/London)."
    assert digest_harness.run_worker(now, minutes=10).day == date(2026, 3, 3)
    assert digest_harness.run_worker(now, days=1, minutes=9).day == date(2026, 3, 4)


def test_changing_hour_and_zone_does_not_duplicate_a_days_digest(digest_harness):
    digest_harness.complete_first_digest()
    morning_digest = digest_harness.advance_to_next_morning()
    change_preferences(digest_harness.conn, digest_harness.user_id, hour=18, zone="Asia/Tokyo", length=3)
    assert digest_harness.run_worker(datetime(2026, 3, 3, 9, tzinfo=UTC)) == morning_digest
    assert digest_harness.run_worker(datetime(2026, 3, 4, 8, 59, tzinfo=UTC)) == morning_digest
    assert digest_harness.run_worker(minutes=1).day == date(2026, 3, 4)
    assert digest_harness.list_digest_days() == [2, 3, 4]


def test_downtime_yields_one_digest_and_one_mail_after_polls_complete(digest_harness):
    set_mail_preferences(digest_harness.conn, digest_harness.user_id, True, ALL_WEEKDAYS)
    digest_harness.complete_first_digest()
    assert count_deliveries(digest_harness) == 0
    enqueue_jobs(digest_harness.conn, JobType.POLL, [digest_harness.feed_id])
    assert digest_harness.run_worker(datetime(2026, 3, 6, 5, tzinfo=UTC)).kind == "first"
    missed_article_id = digest_harness.publish_article(published=START_TIME + timedelta(days=1))
    cancel_jobs(digest_harness.conn, [JobType.POLL], [digest_harness.feed_id])
    digest = digest_harness.run_worker(seconds=30)
    assert (digest.kind, get_lead_ids(digest)) == ("catch-up", [missed_article_id])
    assert "last 4 days" in digest.notice
    digest_harness.run_worker(hours=3)
    assert (digest_harness.list_digest_days(), count_deliveries(digest_harness)) == ([2, 6], 1)


def test_stalled_tier_defers_a_digest_until_the_timeout_and_adds_a_notice(digest_harness):
    digest_harness.complete_first_digest()
    enqueue_jobs(digest_harness.conn, JobType.ANALYSE, [999])
    assert digest_harness.advance_to_next_morning().kind == "first"
    notice = digest_harness.run_worker(minutes=21).notice
    assert "running behind" in notice
    assert "quiet" not in notice
    cancel_jobs(digest_harness.conn, [JobType.ANALYSE], [999])
    late_article_id = digest_harness.publish_article(published=START_TIME)
    assert get_lead_ids(digest_harness.advance_to_next_morning()) == [late_article_id]


def test_quiet_day_notice_is_replaced_when_feeds_are_failing(digest_harness):
    digest_harness.complete_first_digest()
    assert digest_harness.advance_to_next_morning().notice == "A quiet day: there is nothing new in your feeds."
    create_test_feed(
        digest_harness.conn,
        "Another's secret",
        visibility="private",
        owner_id=create_test_user(digest_harness.conn),
        failures=3,
    )
    digest_harness.conn.execute("UPDATE feeds SET failures = 3")
    assert (
        digest_harness.advance_to_next_morning().notice
        == "The Daily could not be read. What was missed will be in a later digest."
    )


def test_analysis_committed_after_a_digest_is_in_the_next_digest(digest_harness, database_url):
    digest_harness.complete_first_digest()
    digest_harness.clock.set_time(datetime(2026, 3, 3, 7, tzinfo=UTC))
    with open_connection(database_url) as other_conn, other_conn.transaction():
        late_article_id = create_test_article(
            other_conn, digest_harness.feed_id, at=load_database_time(digest_harness.conn)
        )
        assert get_lead_ids(digest_harness.run_worker()) == []
    assert get_lead_ids(digest_harness.advance_to_next_morning()) == [late_article_id]


def test_disabled_reader_gets_no_digest_until_enabled(digest_harness):
    digest_harness.complete_first_digest()
    disable_user(digest_harness.conn, digest_harness.user_id)
    digest_harness.advance_to_next_morning()
    assert (digest_harness.list_digest_days(), get_time_until_due(digest_harness)) == ([2], None)
    enable_user(digest_harness.conn, digest_harness.user_id)
    digest_harness.run_worker()
    assert digest_harness.list_digest_days() == [2, 3]


def test_failure_for_one_reader_does_not_affect_other_readers(digest_harness, session_factory, monkeypatch):
    other_user_id, original_build = create_test_user(digest_harness.conn), DigestBuilder.build
    monkeypatch.setattr(
        DigestBuilder,
        "build",
        lambda builder, request: original_build(builder, request if request.reader.id == other_user_id else None),
    )
    digest_harness.publish_article()
    tier.run_jobs(session_factory("presentation"))
    assert get_latest_digest(digest_harness.conn, other_user_id)
    assert not get_latest_digest(digest_harness.conn, digest_harness.user_id)
    assert (
        fetch_scalar(digest_harness.conn, "SELECT subject_id FROM jobs WHERE error IS NOT NULL")
        == digest_harness.user_id
    )


def test_batch_near_its_time_limit_releases_remaining_jobs(digest_harness, session_factory, monkeypatch):
    other_user_ids = [create_test_user(digest_harness.conn) for _ in range(2)]
    digest_harness.publish_article()
    monkeypatch.setattr(digest_job, "time", SimpleNamespace(monotonic=lambda: time.monotonic() + 250))
    assert session_factory("presentation").run_round_robin(DIGEST_JOB_HANDLER)
    assert get_latest_digest(digest_harness.conn, digest_harness.user_id)
    assert (
        fetch_column(
            digest_harness.conn, "SELECT subject_id FROM jobs WHERE not_before <= now() AND attempts = 0 ORDER BY 1"
        )
        == other_user_ids
    )


def test_candidate_limit_keeps_the_newest_articles_and_adds_a_notice(digest_harness, monkeypatch):
    digest_harness.complete_first_digest()
    digest_harness.advance_to_next_morning()
    window_start = load_database_time(digest_harness.conn)
    article_ids = [digest_harness.publish_article(at=window_start + timedelta(hours=hours)) for hours in (1, 19, 20)]
    monkeypatch.setattr(builder, "MAX_CANDIDATE_ARTICLE_COUNT", 2)
    digest = digest_harness.advance_to_next_morning()
    assert sorted(get_lead_ids(digest)) == article_ids[1:]
    assert digest.notice == "There was too much news to go through, so this digest covers only the last 5 hours."


def test_article_deleted_during_candidate_loading_is_skipped(digest_harness):
    first_id, deleted_id, last_id = (digest_harness.publish_article() for _ in range(3))
    story_ids_by_article = load_candidate_story_ids(
        digest_harness.conn, [], load_database_time(digest_harness.conn) - timedelta(hours=1)
    )
    delete_articles(digest_harness.conn, [deleted_id])
    assert [
        article.id for article in iter_candidate_articles(digest_harness.conn, story_ids_by_article, PhraseMatcher([]))
    ] == [
        first_id,
        last_id,
    ]


def test_candidate_articles_are_freed_without_garbage_collection(digest_harness):
    digest_harness.publish_article()
    gc.collect()
    gc.disable()
    try:
        assert digest_harness.run_worker().stories
        assert not any(type(tracked_object) is CandidateArticles for tracked_object in gc.get_objects())
    finally:
        gc.enable()
