"""All output channels show a reader the same articles, for any feeds, mutes and visibility changes."""

import re
from datetime import UTC, datetime
from email.headerregistry import Address
from types import SimpleNamespace

from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from db.clock import load_database_time
from db.feeds.removal import delete_feed
from db.users.api_tokens import insert_api_token, rotate_atom_secret
from presentation.delivery.mail.message_builder import build_digest_message
from presentation.digest.builder import build_digest_preview
from presentation.digest.digest_views import get_visible_digest
from tests.support.factories import (
    create_test_article,
    create_test_digest,
    create_test_feed,
    create_test_user,
    get_article_story_id,
)
from tests.support.feed_actions import change_feed
from tests.support.reader_actions import (
    change_category_choice,
    change_feed_choice,
    change_phrase_choice,
    change_preferences,
)

FEED_INDEXES = range(4)
ARTICLE_TEXT_BY_MUTED_PHRASE = {"Pele": "Pelé", "out of touch": "out-of-touch", "": "touching"}

ARTICLE_SPECS = st.lists(
    st.fixed_dictionaries(
        {
            "feed": st.sampled_from(FEED_INDEXES),
            "story": st.integers(0, 3),
            "category": st.sampled_from(["science", "sports"]),
            "language": st.sampled_from(["en", "en", "und"]),
            "word": st.sampled_from(["Pele", "out of touch", ""]),
        }
    ),
    min_size=3,
    max_size=8,
)
VISIBILITY_CHANGES = st.lists(
    st.tuples(
        st.sampled_from(["mute feed", "unmute feed", "make private", "remove private"]), st.sampled_from(FEED_INDEXES)
    )
    | st.tuples(st.just("mute word"), st.sampled_from(["Pele", "out of touch"]))
    | st.tuples(st.just("mute category"), st.just("sports"))
    | st.tuples(st.just("choose language"), st.just("de")),
    max_size=4,
)


def test_all_channels_show_same_articles(client_factory, conn):
    owner_id = create_test_user(conn, role="operator")

    @settings(max_examples=25, suppress_health_check=[HealthCheck.too_slow])
    @given(ARTICLE_SPECS, VISIBILITY_CHANGES)
    def check_channels(article_specs, changes):
        conn.execute("DELETE FROM articles; DELETE FROM feeds")
        reader_id = create_test_user(conn)
        story_ids = {}
        feed_ids = [create_test_feed(conn, owner_id=owner_id) for _ in FEED_INDEXES]
        article_ids = []
        for index, spec in enumerate(article_specs):
            phrase = ARTICLE_TEXT_BY_MUTED_PHRASE[spec["word"]]
            text = f"Marker{index}x is news. It goes on. And on. And on.\nThen came {phrase} talk."
            options = {
                "category": spec["category"],
                "language": spec["language"],
                "story": story_ids.get(spec["story"]),
            }
            article_ids.append(
                create_test_article(
                    conn,
                    feed_ids[spec["feed"]],
                    f"Marker{index}x",
                    text,
                    url=f"https://h{index}.invalid/Marker{index}x",
                    **options,
                )
            )
            story_ids.setdefault(spec["story"], get_article_story_id(conn, article_ids[-1]))
        digest_id = create_test_digest(conn, reader_id, article_ids)

        private_feed_indexes = set()
        muted_values = set()
        for change, target in changes:
            if change in ("make private", "remove private") and target not in private_feed_indexes:
                change_feed(conn, feed_ids[target], visibility="private")
                private_feed_indexes.add(target)
                if change == "remove private":
                    delete_feed(conn, feed_ids[target])
            elif change.endswith("mute feed") and target not in private_feed_indexes:
                change_feed_choice(conn, reader_id, feed_ids[target], "mute" if change == "mute feed" else None)
                (muted_values.add if change == "mute feed" else muted_values.discard)(target)
            elif change == "mute word":
                change_phrase_choice(conn, reader_id, target, "mute")
                muted_values.add(target)
            elif change == "mute category":
                change_category_choice(conn, reader_id, target, "mute")
                muted_values.add(target)
            elif change == "choose language":
                change_preferences(conn, reader_id, languages=[target])
                muted_values.add("en")
        expected = {
            index
            for index, spec in enumerate(article_specs)
            if not (private_feed_indexes | muted_values)
            & {spec["feed"], spec["word"], spec["category"], spec["language"]}
        }
        expected_stories = {article_specs[index]["story"] for index in expected}

        client = client_factory(conn, reader_id)
        auth_headers = {"Authorization": f"Bearer {insert_api_token(conn, reader_id, 'Test')}"}
        delivery = SimpleNamespace(
            email="a@example.org", unsubscribe_secret="s", created_at=datetime.now(UTC), message_id=1, is_to_owner=True
        )
        message = build_digest_message(
            delivery, get_visible_digest(conn, reader_id, digest_id), Address("", "b", "example.org"), "http://site"
        )

        def extract_article_indexes(text):
            return {int(index) for index in re.findall(r"Marker(\d+)x", text)}

        complete_texts = [client.get(path).text for path in ("/latest", "/search?q=news")]
        complete_texts += [
            client.get(f"/api/v1/{path}", headers=auth_headers).text for path in ("articles", "search?q=news")
        ]
        complete_texts += [client.get("/api/v1/digests/latest", headers=auth_headers).text]
        complete_texts += ["".join(client.get(f"/stories/{story_id}").text for story_id in story_ids.values())]
        assert [extract_article_indexes(text) for text in complete_texts] == [expected] * len(complete_texts)

        # These channels show each story's lead article, but only some of its other articles.
        lead_only_texts = [client.get("/").text, client.get(f"/atom/{rotate_atom_secret(conn, reader_id)}").text]
        lead_only_texts += [message.get_body([subtype]).get_content() for subtype in ("plain", "html")]
        for text in lead_only_texts:
            assert extract_article_indexes(text) <= expected
            assert {article_specs[index]["story"] for index in extract_article_indexes(text)} == expected_stories

        conn.execute("DELETE FROM reactions; DELETE FROM profile_signals")
        preview = build_digest_preview(conn, reader_id, load_database_time(conn))
        assert extract_article_indexes(str(preview)) == expected
        api_articles = client.get("/api/v1/articles", headers=auth_headers).json()["items"]
        for story in preview.stories:
            outlet_counts = {item["outlets"] for item in api_articles if item["story_id"] == story.id}
            assert outlet_counts == {len({article.feed_id for article in story.articles})}

    check_channels()
