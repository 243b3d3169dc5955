"""Shows, edits, sends and discards a briefing's draft."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from enum import StrEnum

from db.clock import load_database_time
from db.connection import Connection
from db.digests.briefings import (
    Briefing,
    BriefingIssue,
    delete_briefing_draft,
    find_briefing_draft,
    list_source_candidates,
    update_briefing_issue,
)
from db.digests.digest_records import DigestArticle, DigestStory
from db.digests.recipients import Recipient, list_briefing_recipients
from db.errors import DaybriefError
from db.reading.visible_articles import ArticleListItem, list_story_articles, load_article_list_items
from db.users.accounts import User
from presentation.digest.briefing_access import get_withheld_feed_ids
from presentation.digest.digest_views import get_briefing_digest
from presentation.digest.outlets import build_coverage_reason
from presentation.formats.digest_view import DigestView
from presentation.services.briefings.briefings import edit_briefing, get_briefing
from presentation.services.briefings.draft_edits import (
    append_digest_story,
    apply_editor_notes,
    move_digest_story,
    remove_digest_story,
)
from presentation.services.reading.search import search_articles

NO_DRAFT_MESSAGE = "No draft is waiting. It may have been sent already."


class DraftAction(StrEnum):
    MOVE_UP = "up"
    MOVE_DOWN = "down"
    DROP = "drop"
    ADD = "add"
    SEND = "send"
    DISCARD = "discard"  # the next digest also covers the draft's time window


@dataclass(frozen=True, slots=True, kw_only=True)
class DraftChanges:
    introduction: str | None = None
    notes: Mapping[int, str] = field(default_factory=dict)  # by story id
    action: DraftAction | None = None  # applied after the texts
    target_id: int = 0  # the article to add, or the story to move or drop


@dataclass(frozen=True, slots=True)
class DraftReview:
    briefing: Briefing
    draft: BriefingIssue
    digest: DigestView
    recipients: list[Recipient]  # those that the draft will be sent to
    is_editable: bool  # False once it is due to be sent


def find_draft_review(conn: Connection, user: User, briefing_id: int) -> DraftReview | None:
    briefing = get_briefing(conn, user, briefing_id)
    if not (draft := find_briefing_draft(conn, briefing_id)):
        return None
    recipients = [
        recipient
        for recipient in list_briefing_recipients(conn, briefing_id)
        if not (recipient.has_unsubscribed or recipient.is_disabled)
        and (draft.for_team or recipient.user_id == user.id)
    ]
    digest = get_briefing_digest(conn, briefing, draft)
    return DraftReview(briefing, draft, digest, recipients, _is_editable(conn, draft))


def search_addable_articles(conn: Connection, user: User, briefing_id: int, raw_query: str) -> list[ArticleListItem]:
    """Searches for articles that the draft may include, and whose stories it lacks."""
    briefing = get_briefing(conn, user, briefing_id)
    draft = _require_editable_draft(conn, briefing_id)
    story_ids = {story.id for story in draft.digest.stories}
    hits = search_articles(conn, user, raw_query).items
    return _filter_addable_articles(
        conn, briefing, draft, [hit.article for hit in hits if hit.article.story_id not in story_ids]
    )


def change_draft(conn: Connection, user: User, briefing_id: int, changes: DraftChanges) -> None:
    with edit_briefing(conn, user, briefing_id) as briefing:
        draft = _require_editable_draft(conn, briefing_id)
        digest = apply_editor_notes(draft.digest, user, changes.introduction, changes.notes)
        match changes.action:
            case DraftAction.MOVE_UP:
                digest = move_digest_story(digest, changes.target_id, -1)
            case DraftAction.MOVE_DOWN:
                digest = move_digest_story(digest, changes.target_id, 1)
            case DraftAction.DROP:
                digest = remove_digest_story(digest, changes.target_id)
            case DraftAction.ADD:
                digest = append_digest_story(digest, _build_story(conn, briefing, draft, changes.target_id))
            case DraftAction.SEND:
                draft = replace(draft, send_at=load_database_time(conn))
            case DraftAction.DISCARD:
                delete_briefing_draft(conn, digest.id)
                return
        sections = [section for section in digest.sections if section.stories]
        update_briefing_issue(conn, replace(draft, digest=replace(digest, sections=sections, notice=None)))


def send_draft(conn: Connection, user: User, briefing_id: int) -> None:
    """Sends the draft unedited."""
    with edit_briefing(conn, user, briefing_id):
        draft = _require_editable_draft(conn, briefing_id)
        update_briefing_issue(conn, replace(draft, send_at=load_database_time(conn)))


def _is_editable(conn: Connection, draft: BriefingIssue) -> bool:
    return not draft.send_at or draft.send_at > load_database_time(conn)


def _require_editable_draft(conn: Connection, briefing_id: int) -> BriefingIssue:
    draft = find_briefing_draft(conn, briefing_id)
    if not (draft and _is_editable(conn, draft)):
        raise DaybriefError(NO_DRAFT_MESSAGE)
    return draft


def _filter_addable_articles(
    conn: Connection, briefing: Briefing, draft: BriefingIssue, candidates: list[ArticleListItem]
) -> list[ArticleListItem]:
    """Returns the `candidates` that `draft` may include: those with a feed, which for a team must not be withheld."""
    withheld_feed_ids = get_withheld_feed_ids(conn, briefing) if draft.for_team else set()
    return [article for article in candidates if article.feed_id and article.feed_id not in withheld_feed_ids]


def _build_story(conn: Connection, briefing: Briefing, draft: BriefingIssue, article_id: int) -> DigestStory:
    """Builds the story of `article_id`, with that article as its lead."""
    leads = load_article_list_items(conn, briefing.owner_id, [article_id], include_summaries=True)
    if not (leads := _filter_addable_articles(conn, briefing, draft, leads)):
        raise DaybriefError(
            "That article cannot be added. It is gone, or from a private or personal feed that the briefing lacks."
        )
    [lead] = leads
    story_articles = list_story_articles(conn, briefing.owner_id, [lead.story_id])
    other_articles = [article for article in story_articles if article.id != lead.id]
    articles = [lead, *_filter_addable_articles(conn, briefing, draft, other_articles)]
    if draft.for_team:  # the owner's own titles for feeds are personal data
        names = {feed.feed_id: feed.default_name for feed in list_source_candidates(conn, briefing.owner_id)}
        articles = [replace(article, feed_name=names.get(article.feed_id or 0)) for article in articles]
    digest_articles = list(map(_to_digest_article, articles))
    return DigestStory(lead.story_id, digest_articles, lead.summary, build_coverage_reason(digest_articles))


def _to_digest_article(article: ArticleListItem) -> DigestArticle:
    assert article.feed_id
    return DigestArticle(
        article.id,
        article.url,
        article.title,
        article.outlet,
        article.feed_id,
        article.published,
        article.language,
        article.category,
        article.site,
        article.reprint,
    )
