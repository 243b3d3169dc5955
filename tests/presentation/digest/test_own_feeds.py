"""A digest uses its reader's own feeds, titles and folders, and nothing of another reader's."""

from db.clock import load_database_time
from db.feeds.folders import ensure_folder
from db.users.accounts import find_user
from presentation.digest import builder
from presentation.digest.briefing_drafts import build_briefing_preview
from presentation.digest.candidate_articles import CandidateArticles
from presentation.digest.digest_views import get_latest_digest, load_current_articles
from presentation.services.briefings.briefings import change_briefing_link
from tests.support.briefing_factories import create_test_briefing, create_test_watch
from tests.support.digest_harness import get_lead_ids
from tests.support.factories import create_test_feed, create_test_user, get_article_story_id
from tests.support.reader_actions import change_phrase_choice


def insert_subscription(conn, user_id, feed_id, title="", folder=None, added_url=None):
    folder_id = folder and ensure_folder(conn, user_id, folder)
    conn.execute(t"""
        INSERT INTO subscriptions (user_id, feed_id, title, has_own_folder, folder_id, added_url)
        VALUES ({user_id}, {feed_id}, {title}, {bool(folder)}, {folder_id}, {added_url})
    """)


def create_personal_feed(conn, user_id, title):
    feed_id = create_test_feed(conn, title, visibility="personal")
    insert_subscription(conn, user_id, feed_id, added_url="https://blog.invalid/feed")
    return feed_id


def list_labels(digest):
    return (
        [story.lead.outlet for story in digest.stories],
        [match.article.outlet for watch in digest.watches for match in watch.matches],
        [(group.title, line.article.outlet) for group in digest.compact for line in group.lines],
        digest.notice,
    )


def test_each_reader_in_a_batch_gets_their_own_titles_and_folders(conn, digest_harness):
    user_id, other_user_id = digest_harness.user_id, create_test_user(conn)
    conn.execute("UPDATE feeds SET folder = 'News', failures = 3")
    insert_subscription(conn, user_id, digest_harness.feed_id, "My paper", "Home / Town")
    for reader_id in (user_id, other_user_id):
        create_test_watch(conn, reader_id, name="Acme")
    digest_harness.publish_article("Acme opens a yard")
    release_id = digest_harness.publish_article("Tides 4")
    conn.execute(t"UPDATE articles SET kind = 'release' WHERE id = {release_id}")
    digest_harness.run_worker()
    for reader_id, title, folder in [(user_id, "My paper", "Home / Town"), (other_user_id, "The Daily", "News")]:
        notice = f"{title} could not be read. What was missed will be in a later digest."
        assert list_labels(get_latest_digest(conn, reader_id)) == ([title], [title], [(folder, title)], notice)


def test_team_digest_uses_default_titles_and_no_personal_feed(conn, digest_harness):
    editor = find_user(conn, create_test_user(conn, role="operator"))
    insert_subscription(conn, editor.id, digest_harness.feed_id, "That rag")
    digest_harness.publish_article()
    digest_harness.publish_article(feed=create_personal_feed(conn, editor.id, "Blog"))
    briefing, now = create_test_briefing(conn, editor.id, name="Press"), load_database_time(conn)
    assert sorted(list_labels(build_briefing_preview(conn, briefing, now))[0]) == ["Blog", "That rag"]
    briefing = change_briefing_link(conn, editor, briefing.id, "share", True)
    assert list_labels(build_briefing_preview(conn, briefing, now))[0] == ["The Daily"]


def test_personal_feed_appears_only_in_its_readers_digest(conn, digest_harness):
    other_user_id = create_test_user(conn)
    feed_id = create_personal_feed(conn, digest_harness.user_id, "Blog")
    shared_id = digest_harness.publish_article()
    same_story_id = digest_harness.publish_article(feed=feed_id, story=get_article_story_id(conn, shared_id))
    post_id = digest_harness.publish_article(feed=feed_id)
    digest = digest_harness.run_worker()
    assert {article.id for story in digest.stories for article in story.articles} == {shared_id, same_story_id, post_id}
    [story] = get_latest_digest(conn, other_user_id).stories
    assert ([article.id for article in story.articles], story.addition) == ([shared_id], None)
    assert "2 outlets" not in story.reason


def test_one_digest_loads_no_feed_or_article_of_other_readers(conn, digest_harness, monkeypatch):
    loaded_candidates = []

    def record_candidates(*args):
        loaded_candidates.append(CandidateArticles(*args))
        return loaded_candidates[-1]

    digest_harness.publish_article(feed=create_personal_feed(conn, create_test_user(conn), "Blog"))
    article_id = digest_harness.publish_article()
    monkeypatch.setattr(builder, "CandidateArticles", record_candidates)
    builder.build_digest_preview(conn, digest_harness.user_id, load_database_time(conn))
    [candidates] = loaded_candidates
    assert (list(candidates.feeds), candidates.article_ids.tolist()) == ([digest_harness.feed_id], [article_id])


def test_stored_digest_follows_a_merged_article(conn, digest_harness):
    user_id, duplicate_id = digest_harness.user_id, digest_harness.publish_article("Ferry returns")
    assert get_lead_ids(digest_harness.run_worker()) == [duplicate_id]
    survivor_id = digest_harness.publish_article(
        "Ferry returns", "It came back. Then it went. It came again. Acme paid."
    )
    conn.execute(t"DELETE FROM articles WHERE id = {duplicate_id}")
    conn.execute(t"INSERT INTO merged_articles (id, article_id) VALUES ({duplicate_id}, {survivor_id})")
    assert load_current_articles(conn, user_id, [duplicate_id])[duplicate_id].id == survivor_id
    change_phrase_choice(conn, user_id, "Acme", "mute")
    assert get_lead_ids(get_latest_digest(conn, user_id)) == []
