"""Routes for reactions, follows and mutes. Each response includes the URL that undoes the change."""

from typing import Annotated, Literal

from fastapi import APIRouter, Form, Query, Response

from db.errors import DaybriefError
from presentation.services.articles.story_details import MAX_STORY_ARTICLE_COUNT
from presentation.services.feeds.subscriptions import change_folder_choice
from presentation.services.reading.feed_options import (
    get_feed_option,
)
from presentation.services.reading.interests import (
    FeedChoice,
    InterestChoice,
    InterestState,
    InterestType,
    change_feed_choice,
    change_feed_choices,
    change_interests,
    freeze_provisional_digest,
    restore_interests,
)
from presentation.services.reading.reactions import ReactionChange, ReactionType, apply_reaction_change
from presentation.web.access_control import ReaderContext
from presentation.web.forms import FormText, parse_phrase_list
from presentation.web.rendering import build_url, format_feed_label
from presentation.web.request_context import RequestContext

MAX_UNDO_URL_LENGTH = 2000

DotSeparatedIds = Annotated[str, Query(pattern=r"^([0-9]{1,18}(\.[0-9]{1,18})*)?$")]

router = APIRouter()

REACTION_NOTICES: dict[ReactionType, str] = {
    "read": "Marked as read.",
    "open": "Marked as opened.",
    "star": "Starred.",
    "more": "You will see more like this.",
    "less": "You will see less like this.",
}
REACTION_REMOVED_NOTICES: dict[ReactionType, str] = {"read": "Marked as unread.", "star": "Star removed."}
CHOICE_NOTICES = {
    "follow": "You follow {}.",
    "always": "You will get every post from {}.",
    "mute": "Muted {}.",
    None: "Cleared your choice about {}.",
}


@router.post("/articles/{article_id}/reactions/{kind}")
def handle_reaction(
    context: ReaderContext,
    article_id: int,
    kind: ReactionType,
    also: Annotated[list[int], Query(default_factory=list, max_length=MAX_STORY_ARTICLE_COUNT)],
    story: bool = False,
    off: bool = False,
    back: FormText = "/",
) -> Response:
    """Adds or, with `off`, removes a reaction on `article_id` and the ids in `also`.

    With `story`, a removal applies to all of the story's articles.
    """
    change = ReactionChange(kind, [article_id, *also], is_removal=off, is_story_level=story)
    result = apply_reaction_change(context.conn, context.user, change, context.now)
    reactions_by_element = {
        f"article-{affected_id}": [
            reaction_type for reaction_type, article_ids in result.story_reactions.items() if affected_id in article_ids
        ]
        for affected_id in result.affected_ids
    }
    return context.respond_to_action(
        back,
        REACTION_REMOVED_NOTICES.get(kind, "Taken back.") if off else REACTION_NOTICES[kind],
        undo_url=_build_reaction_url(result.undo),
        reactions=reactions_by_element | {f"story-{result.story_id}": list(result.story_reactions)},
    )


def _build_reaction_url(change: ReactionChange) -> str:
    first_id, *other_ids = change.article_ids
    path = f"/articles/{first_id}/reactions/{change.reaction_type}"
    return build_url(path, story=change.is_story_level, off=change.is_removal, also=other_ids)


@router.post("/choices/feed/{feed_id}")
def handle_feed_choice(
    context: ReaderContext, feed_id: int, choice: FeedChoice | None = None, back: FormText = "/"
) -> Response:
    feed = get_feed_option(context.conn, context.user, feed_id)
    _freeze_provisional_digest(context, back)
    previous_choice = change_feed_choice(context.conn, context.user, feed_id, choice)
    undo_url = build_url(f"/choices/feed/{feed_id}", choice=previous_choice) if previous_choice != choice else ""
    return context.respond_to_action(back, CHOICE_NOTICES[choice].format(format_feed_label(feed)), undo_url=undo_url)


@router.post("/choices/folder")
def handle_folder_choice(
    context: ReaderContext, name: str, choice: FeedChoice | None = None, back: FormText = "/"
) -> Response:
    """Applies `choice` to each feed that is currently in the folder `name`."""
    previous_choices = change_folder_choice(context.conn, context.user, name, choice)
    return context.respond_to_action(
        back,
        CHOICE_NOTICES[choice].format(f"the folder “{name}”"),
        undo_url=build_feed_choices_undo_url(previous_choices, choice),
    )


def build_feed_choices_undo_url(previous_choices: dict[int, FeedChoice | None], choice: FeedChoice | None) -> str:
    """Returns the URL that restores `previous_choices`, or "" if none changed or it is too long for a cookie."""
    replaced_choices = {
        previous_choice or "none" for previous_choice in previous_choices.values() if previous_choice != choice
    }
    ids_by_choice = {
        previous_choice: ".".join(
            str(feed_id)
            for feed_id, feed_choice in previous_choices.items()
            if (feed_choice or "none") == previous_choice
        )
        for previous_choice in replaced_choices
    }
    undo_url = build_url("/choices/feeds", **ids_by_choice)
    return undo_url if replaced_choices and len(undo_url) <= MAX_UNDO_URL_LENGTH else ""


@router.post("/choices/feeds")
def handle_restore_feed_choices(
    context: ReaderContext,
    follow: DotSeparatedIds = "",
    always: DotSeparatedIds = "",
    mute: DotSeparatedIds = "",
    none: DotSeparatedIds = "",
    back: FormText = "/",
) -> Response:
    ids_by_choice: dict[FeedChoice | None, str] = {"follow": follow, "always": always, "mute": mute, None: none}
    choices_by_feed_id = {
        int(raw_id): choice for choice, raw_ids in ids_by_choice.items() for raw_id in raw_ids.split(".") if raw_id
    }
    change_feed_choices(context.conn, context.user, choices_by_feed_id)
    return context.respond_to_action(back, "Undone.")


@router.post("/choices/{what}")
def handle_interest_choice(
    context: ReaderContext,
    what: InterestType,
    name: Annotated[list[str], Query(default_factory=list)],
    undo_choices: Annotated[list[InterestState | Literal[""]], Query(alias="each", default_factory=list)],
    choice: InterestChoice | None = None,
    raw_input: Annotated[str, Form(alias="typed")] = "",
    back: FormText = "/",
) -> Response:
    """Applies `choice` to each `name` (from a button) or to each phrase in `raw_input` (from a text field).

    An undo request passes `undo_choices` instead of `choice`, with one value per name.
    """
    if not (names := name or parse_phrase_list(raw_input)):
        raise DaybriefError("Type a word or a phrase.")
    new_choices = [value or None for value in undo_choices] or [choice] * len(names)
    _freeze_provisional_digest(context, back)
    previous_choices = (
        restore_interests(context.conn, context.user, what, list(zip(names, new_choices, strict=False)))
        if undo_choices
        else change_interests(context.conn, context.user, what, names, choice)
    )
    # Reversed, so that undo restores the original choice of a name that was entered twice.
    undo_url = build_url(f"/choices/{what}", name=names[::-1], each=[value or "" for value in previous_choices[::-1]])
    display_names = ", ".join(
        f"“{context.category_display_names.get(value, value) if what == 'category' else value}”" for value in names
    )
    is_follow_restored = choice is None and set(previous_choices) == {"muted-follow"}
    notice = "You follow {} again." if is_follow_restored else CHOICE_NOTICES[choice]
    return context.respond_to_action(
        back,
        "Undone." if undo_choices else notice.format(display_names),
        undo_url=undo_url if previous_choices != new_choices else "",
    )


def _freeze_provisional_digest(context: RequestContext, return_path: str) -> None:
    """Keeps a choice that is made on Today, as `return_path` indicates, from reordering that page."""
    if return_path.partition("#")[0] == "/":
        freeze_provisional_digest(context.conn, context.user)
