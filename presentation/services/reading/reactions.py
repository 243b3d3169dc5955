"""Adds and removes a reader's reactions and read marks."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime

from db.connection import Connection
from db.feeds.merged_articles import resolve_article_ids
from db.reading.reactions import (
    OPPOSITE_REACTIONS,
    ReactionType,
    delete_reaction,
    load_story_reactions,
    mark_articles_read,
    mark_articles_unread,
    record_reaction,
)
from db.reading.visible_articles import load_article_list_items
from db.users.accounts import User
from presentation.services.digests.app_digests import mark_digests
from presentation.services.errors import NotFoundError

__all__ = ["ReactionType"]

type StoryReactions = dict[ReactionType, list[int]]  # article ids by reaction type


@dataclass(frozen=True, slots=True)
class ReactionChange:
    """Adds or removes one type of reaction on articles of one story."""

    reaction_type: ReactionType
    article_ids: Sequence[int]
    is_removal: bool = False
    is_story_level: bool = False  # a removal applies to all of the story's articles


@dataclass(frozen=True, slots=True)
class ReactionResult:
    undo: ReactionChange
    story_id: int
    story_reactions: StoryReactions
    affected_ids: set[int]


@dataclass(frozen=True, slots=True)
class MarkChanges:
    """New read and starred states. None leaves a state unchanged."""

    is_read: bool | None = None
    is_starred: bool | None = None


def add_reaction(conn: Connection, user: User, article_id: int, reaction_type: ReactionType, now: datetime) -> None:
    if not record_reaction(conn, user.id, article_id, reaction_type, now):
        raise NotFoundError("article")


def remove_reaction(conn: Connection, user: User, article_id: int, reaction_type: ReactionType) -> None:
    """Removes a reaction and its profile signal, if any. Removing "read" marks the article unread."""
    delete_reaction(conn, user.id, article_id, reaction_type)


def get_story_reactions(conn: Connection, user: User, story_id: int) -> StoryReactions:
    return load_story_reactions(conn, user.id, [story_id])[story_id]


def apply_reaction_change(conn: Connection, user: User, change: ReactionChange, now: datetime) -> ReactionResult:
    """Applies `change`. Adding "more" or "less" removes the opposite reaction."""
    with conn.transaction():
        target_ids = list(resolve_article_ids(conn, change.article_ids).values())
        change = replace(change, article_ids=target_ids)
        if not (articles := load_article_list_items(conn, user.id, target_ids[:1])):
            raise NotFoundError("article")
        story_id = articles[0].story_id
        removed_type = change.reaction_type if change.is_removal else OPPOSITE_REACTIONS.get(change.reaction_type)
        cleared_ids = _select_ids_to_clear(conn, user, story_id, change, removed_type) if removed_type else []
        undo_type = removed_type if removed_type and cleared_ids else change.reaction_type
        for article_id in sorted(cleared_ids):
            delete_reaction(conn, user.id, article_id, undo_type)
        if not change.is_removal:
            for article_id in sorted(target_ids):
                record_reaction(conn, user.id, article_id, change.reaction_type, now)
        undo = ReactionChange(
            undo_type, cleared_ids or target_ids, not (change.is_removal or cleared_ids), change.is_story_level
        )
        return ReactionResult(undo, story_id, get_story_reactions(conn, user, story_id), {*target_ids, *cleared_ids})


def _select_ids_to_clear(
    conn: Connection, user: User, story_id: int, change: ReactionChange, removed_type: ReactionType
) -> list[int]:
    marked_ids = get_story_reactions(conn, user, story_id).get(removed_type, [])
    if change.is_story_level and marked_ids:
        return marked_ids
    # An old article counts as read although it has no read mark.
    return [article_id for article_id in change.article_ids if removed_type == "read" or article_id in marked_ids]


def update_marks(
    conn: Connection, user: User, article_ids: list[int], digest_ids: list[int], changes: MarkChanges, now: datetime
) -> None:
    """Applies `changes` to the articles and digests. Ids that are unknown or hidden from `user` are ignored."""
    with conn.transaction():
        if changes.is_read is not None:
            mark_digests(conn, user, digest_ids, "read", changes.is_read)
            if changes.is_read:
                mark_articles_read(conn, user.id, article_ids, now)
            else:
                mark_articles_unread(conn, user.id, article_ids)
        if changes.is_starred is not None:
            mark_digests(conn, user, digest_ids, "starred", changes.is_starred)
            for article_id in sorted(article_ids):
                if changes.is_starred:
                    record_reaction(conn, user.id, article_id, "star", now)
                else:
                    delete_reaction(conn, user.id, article_id, "star")
