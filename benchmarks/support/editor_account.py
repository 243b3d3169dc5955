"""Adds to an archive an operator who has filters, watches and a team's briefing."""

from dataclasses import replace
from datetime import datetime
from typing import Any

from benchmarks.support.archive import SYNTHETIC_VOCABULARY
from db.connection import Connection, fetch_scalar
from db.digests.briefings import Briefing, insert_briefing_draft, update_briefing_issue
from db.digests.subscribers import clear_provisional_state
from db.reading.filters import ItemFilter
from db.users.accounts import delete_user
from presentation.digest.briefing_drafts import build_briefing_draft
from presentation.services.accounts.user_accounts import find_account, require_account
from presentation.services.briefings.briefings import change_briefing_link
from presentation.services.briefings.recipients import MAX_RECIPIENT_COUNT, RecipientChanges, change_recipients
from presentation.services.digests.atom_feeds import ATOM_ENTRY_COUNT
from tests.support.briefing_factories import create_test_briefing, create_test_watch
from tests.support.factories import create_test_picture, create_test_user
from tests.support.reader_actions import add_filter

EDITOR_EMAIL = "editor@example.org"
FOLDER_COUNT = 10
# Vocabulary rank of each watch's name. They match about 1 in 200 and 1 in 10 articles.
WATCH_WORD_RANKS = {"watch": 5000, "busy_watch": 250}


def remove_editor(conn: Connection) -> None:
    if editor := find_account(conn, EDITOR_EMAIL):
        delete_user(conn, editor.id)


def create_editor(conn: Connection, now: datetime) -> dict[str, Any]:
    """Recreates the editor. Returns the ids and secrets that the request templates need."""
    remove_editor(conn)
    conn.execute("UPDATE feeds SET folder = 'Folder' || mod(id, %s)", [FOLDER_COUNT])
    user_id = create_test_user(conn, EDITOR_EMAIL, role="operator", password_hash="unusable")
    editor = require_account(conn, EDITOR_EMAIL)
    clear_provisional_state(conn, user_id)
    words = SYNTHETIC_VOCABULARY[1000:1006].tolist()
    for item_filter in (
        ItemFilter("drop", "title", words[:3]),
        ItemFilter("drop", "text", words[3:], folder="Folder1"),
        ItemFilter("keep", "kind", ["report"], feed_id=2),
    ):
        add_filter(conn, editor, item_filter)
    watch_ids = {
        key: create_test_watch(conn, user_id, name=str(SYNTHETIC_VOCABULARY[rank])).id
        for key, rank in WATCH_WORD_RANKS.items()
    }

    briefing = create_test_briefing(
        conn, editor.id, name="Morning press", reviewed=True, weekdays=[*range(1, 8)], watches=[watch_ids["watch"]]
    )
    recipient_emails = " ".join(f"member{index}@example.org" for index in range(MAX_RECIPIENT_COUNT))
    change_recipients(conn, editor, briefing.id, RecipientChanges(added_email_lists=[recipient_emails]))
    for link_type in ("atom", "share"):
        briefing = change_briefing_link(conn, editor, briefing.id, link_type, is_enabled=True)
    sent_digest_id = _create_digests(conn, briefing, now)
    return watch_ids | {
        "editor": user_id,
        "briefing": briefing.id,
        "sent": sent_digest_id,
        "team_atom": briefing.atom_secret,
        "share": briefing.share_secret,
        "picture": create_test_picture(conn, fetch_scalar(conn, "SELECT min(id) FROM articles"), data=bytes(100_000)),
    }


def _create_digests(conn: Connection, briefing: Briefing, now: datetime) -> int:
    """Fills the Atom feed of `briefing` and leaves a draft. Returns the id of the last sent digest."""
    draft, history = build_briefing_draft(conn, briefing, now)
    history = replace(history, until=None, stories=[], articles=[])  # so that a preview has a day's news to read
    for _ in range(ATOM_ENTRY_COUNT):
        sent_digest_id = insert_briefing_draft(conn, draft, history)
        update_briefing_issue(
            conn, replace(draft, digest=replace(draft.digest, id=sent_digest_id), draft=False, send_at=None)
        )
    insert_briefing_draft(conn, replace(draft, send_at=None), history)
    return sent_digest_id
