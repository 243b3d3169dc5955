"""Converts a digest to its view model."""

from db.digests.digest_records import Digest, DigestSection, DigestStory
from db.messages import Message
from presentation.digest.outlets import deduplicate_by_outlet
from presentation.formats.digest_view import BriefGroupView, DigestView, SectionView, StoryView, WatchView
from presentation.i18n.messages import MessageCode, render_message

_SELF_EVIDENT_REASONS = Message(MessageCode.NEW_IN_FEEDS), Message(MessageCode.COVERAGE, {"count": 1})


def build_digest_view(digest: Digest) -> DigestView:
    """Applies no mutes or visibility rules: `digest_views` does that before it calls this function."""
    return DigestView(
        id=digest.id,
        user_id=digest.user_id,
        day=digest.day,
        kind=digest.kind,
        made_at=digest.made_at,
        sections=[
            SectionView(section.title, [_build_story_view(story, section) for story in section.stories], section.top)
            for section in digest.sections
        ],
        watches=[WatchView(watch.name, watch.matches, watch.muted) for watch in digest.watches],
        notice=" ".join(map(render_message, digest.notice)) if digest.notice else None,
        compact=[BriefGroupView(group.title, group.lines, group.more) for group in digest.compact],
        title=digest.title,
        introduction=digest.introduction,
        editor=digest.editor,
    )


def _build_story_view(story: DigestStory, section: DigestSection) -> StoryView:
    return StoryView(
        id=story.id,
        articles=story.articles,
        outlet_articles=deduplicate_by_outlet(story.articles),
        summary=story.summary,
        reason=render_message(story.reason),
        is_reason_redundant=_is_reason_redundant(story.reason, section.title),
        update=story.update,
        picture_id=story.picture_id,
        note=story.note,
        addition=story.addition,
    )


def _is_reason_redundant(reason: Message, section_title: str) -> bool:
    """Returns whether `reason` is self-evident, or names a topic or category that ends in `section_title`."""
    interest_name = reason.params.get("name", "")
    return reason in _SELF_EVIDENT_REASONS or f" {interest_name}".lower().endswith(f" {section_title}".lower())
