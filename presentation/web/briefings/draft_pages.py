"""The review page for a briefing's draft. It is a single form, so every button also saves the editor's text."""

from fastapi import APIRouter, Response

from db.errors import DaybriefError
from presentation.services.briefings.draft_review import (
    NO_DRAFT_MESSAGE,
    DraftAction,
    DraftChanges,
    change_draft,
    find_draft_review,
    search_addable_articles,
)
from presentation.web.access_control import ReaderContext
from presentation.web.forms import FormText, show_errors_on
from presentation.web.reading.digest_pages import render_digest_page
from presentation.web.rendering import build_url

MAX_ID_DIGIT_COUNT = 18  # fits a bigint
NOTICES_BY_COMMAND = {
    "": "Saved.",
    "drop": "Dropped.",
    "add": "Added at the end.",
    "send": "It is on its way.",
    "discard": "Discarded.",
}

router = APIRouter(prefix="/briefings/{briefing_id}/draft")


@router.get("")
def show_draft(context: ReaderContext, briefing_id: int, q: str = "", whole: bool = False) -> Response:
    review = find_draft_review(context.conn, context.user, briefing_id)
    if not (review and review.is_editable):
        return context.redirect(f"/briefings/{briefing_id}", NO_DRAFT_MESSAGE)
    if whole:
        return render_digest_page(
            context, review.digest, briefing_path=context.path, preview_notice="A draft. It has not been sent."
        )
    addable_articles = []
    if q.strip():
        try:
            addable_articles = search_addable_articles(context.conn, context.user, briefing_id, q)
        except DaybriefError as error:
            context.error = str(error)
    return context.render("briefings/draft.html", review=review, query=q, addable_articles=addable_articles)


@router.post("")
@show_errors_on(show_draft)
def handle_change_draft(context: ReaderContext, briefing_id: int, action: FormText = "", q: FormText = "") -> Response:
    form_values = {name: str(text).replace("\r\n", "\n") for name, text in context.form.items()}
    texts = context.select_changed_fields(**form_values)
    command, _, raw_id = action.partition(" ")
    changes = DraftChanges(
        introduction=texts.get("introduction"),
        notes={_parse_id(name.removeprefix("note-")): text for name, text in texts.items() if name.startswith("note-")},
        action=DraftAction(command) if command in DraftAction else None,
        target_id=_parse_id(raw_id),
    )
    change_draft(context.conn, context.user, briefing_id, changes)
    notice = NOTICES_BY_COMMAND.get(command, "")
    if command in ("send", "discard"):
        return context.redirect(f"/briefings/{briefing_id}", notice)
    story_anchor = f"#story-{changes.target_id}"
    anchor = {"up": story_anchor, "down": story_anchor, "find": "#add", "add": "#add"}.get(command, "")
    return context.redirect(build_url(context.path, q=q, whole=command == "view") + anchor, notice)


def _parse_id(raw_id: str) -> int:
    """Returns 0, which identifies no row, if `raw_id` is not a valid id."""
    return int(raw_id) if raw_id.isdecimal() and len(raw_id) <= MAX_ID_DIGIT_COUNT else 0
