"""Builds a digest's briefs: one-line entries for releases, episodes and posts that are not among its stories."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from db.digests.digest_records import BriefGroup, BriefLine, DigestStory
from presentation.digest.candidate_articles import CandidateArticles
from presentation.digest.eligibility import Eligibility
from presentation.digest.feed_labeling import FeedLabeler

MAX_BRIEFS_PER_FOLDER = 100  # not counting briefs from "always" feeds
DEFAULT_FOLDER_TITLE = "Other feeds"


def build_brief_groups(
    candidates: CandidateArticles, labeler: FeedLabeler, eligibility: Eligibility, stories: Sequence[DigestStory]
) -> list[BriefGroup]:
    """Groups briefs by folder: "always" feeds first, then round-robin by feed, so no busy feed displaces others."""
    rows = np.flatnonzero(
        eligibility.needs_brief
        & ~candidates.get_article_mask(article.id for story in stories for article in story.articles)
    )
    counts_by_feed: defaultdict[int, int] = defaultdict(int)
    sort_keys_by_folder = defaultdict(list)
    for row in rows[np.argsort(-candidates.published_timestamps[rows], kind="stable")].tolist():
        feed = labeler.get_feed(int(eligibility.feed_ids[row]))
        counts_by_feed[feed.id] += 1
        sort_keys_by_folder[feed.folder].append(
            (not eligibility.is_always_feed[row], counts_by_feed[feed.id], -candidates.published_timestamps[row], row)
        )

    def build_brief(row: int) -> BriefLine:
        return BriefLine(
            candidates.story_ids.item(row),
            labeler.get_article(row, int(eligibility.feed_ids[row])),
            candidates.kinds[row],
        )

    groups = []
    for name in sorted(sort_keys_by_folder, key=lambda name: (not name, name.casefold())):
        folder_rows = [row for *_, row in sorted(sort_keys_by_folder[name])]
        selected_rows = folder_rows[: MAX_BRIEFS_PER_FOLDER + np.count_nonzero(eligibility.is_always_feed[folder_rows])]
        groups.append(
            BriefGroup(
                name or DEFAULT_FOLDER_TITLE,
                list(map(build_brief, selected_rows)),
                len(folder_rows) - len(selected_rows),
            )
        )
    return groups
