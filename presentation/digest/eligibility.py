"""Determines which candidate articles a reader may see, already knows, or must be shown."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import date, datetime, timedelta

import numpy as np

from db.digests.digest_records import DigestSection, DigestType
from db.digests.digests import DigestHistory
from db.digests.subscribers import Subscriber
from db.reading.profile_signals import ProfileSignal
from presentation.digest.candidate_articles import CandidateArticles
from presentation.profile.article_matrix import BoolArray, IntArray

HISTORY_DIGEST_COUNT = 30  # number of earlier digests whose stories are not repeated
FIRST_DIGEST_WINDOW = timedelta(hours=24)
MAX_DIGEST_WINDOW = timedelta(days=7)
STALE_ARTICLE_AGE = timedelta(days=14)  # older articles are ignored, as when a feed republishes its archive


@dataclass(frozen=True, slots=True)
class DigestRequest:
    """The parameters of one digest to build."""

    reader: Subscriber
    history: DigestHistory
    day: date
    digest_type: DigestType
    opened_at: datetime
    replaced_digest_id: int = 0  # the digest being rebuilt, or 0
    pinned_sections: list[DigestSection] = field(default_factory=list)  # stories kept from the replaced digest
    categories: list[str] = field(default_factory=list)  # allowed categories; empty means all
    is_for_team: bool = False
    max_window: timedelta = MAX_DIGEST_WINDOW

    @property
    def window_start(self) -> datetime:
        return max(self.history.until or self.opened_at - FIRST_DIGEST_WINDOW, self.opened_at - self.max_window)


@dataclass(frozen=True, slots=True)
class Eligibility:
    """Arrays with one value per row of `CandidateArticles`."""

    feed_ids: IntArray  # the article's source feed for this reader, or 0
    is_readable: BoolArray  # new to this digest, followed and not muted
    is_fresh: BoolArray  # analysed or revised since the last digest, regardless of follows and mutes
    is_known_story: BoolArray  # its story was in an earlier digest, or the reader reacted to it
    can_lead: BoolArray  # readable, and sufficient to include its story
    is_always_feed: BoolArray
    is_rare_feed: BoolArray
    needs_brief: BoolArray  # readable, and gets a brief unless it is in one of the digest's stories


def compute_eligibility(
    request: DigestRequest,
    candidates: CandidateArticles,
    signals: Sequence[ProfileSignal],
    filtered_article_ids: Iterable[int] = (),
) -> Eligibility:
    reader, history = request.reader, request.history
    always_feed_ids = candidates.find_source_feed_ids(reader.always_feed_ids)
    rare_feed_ids = candidates.find_source_feed_ids(list(candidates.rare_feed_ids.intersection(reader.feed_ids)))
    feed_ids = np.where(
        always_feed_ids,
        always_feed_ids,
        np.where(rare_feed_ids, rare_feed_ids, candidates.find_source_feed_ids(reader.feed_ids)),
    )

    min_published_at = (
        request.window_start if request.digest_type == "preview" else request.window_start - STALE_ARTICLE_AGE
    )
    is_allowed = (
        (feed_ids > 0) & ~candidates.get_muted_mask(reader.mutes) & ~candidates.get_article_mask(filtered_article_ids)
    )
    if request.categories:
        is_allowed &= candidates.get_category_mask(request.categories)
    is_current = candidates.published_timestamps >= min_published_at.timestamp()
    is_recent = is_current & (candidates.analysed_timestamps >= request.window_start.timestamp())
    is_readable = is_allowed & is_recent & ~candidates.get_article_mask(history.articles)
    is_fresh = is_recent | (is_current & (candidates.revised_timestamps >= request.window_start.timestamp()))

    is_known_story = candidates.get_story_mask(history.stories)
    is_pinned = candidates.get_story_mask(story.id for section in request.pinned_sections for story in section.stories)
    can_lead = is_readable & (~is_known_story | candidates.is_development) & ~is_pinned & ~candidates.is_brief
    needs_brief = is_readable & (candidates.is_brief | (always_feed_ids > 0) | (rare_feed_ids > 0))
    for signal in signals:
        if rows := candidates.get_story_rows(signal.story_id):
            if signal.reaction_type == "less":
                can_lead[rows] = False
                needs_brief[rows] &= always_feed_ids[rows] > 0
            elif request.digest_type in ("daily", "catch-up") and signal.created_at < request.opened_at:
                is_known_story[rows] = True
                can_lead[rows] &= candidates.is_development[rows] & (
                    candidates.analysed_timestamps[rows] > signal.created_at.timestamp()
                )
    return Eligibility(
        feed_ids, is_readable, is_fresh, is_known_story, can_lead, always_feed_ids > 0, rare_feed_ids > 0, needs_brief
    )
