"""Builds a digest's report for each watch."""

from collections.abc import Callable, Hashable
from functools import lru_cache

import numpy as np

from db.connection import Connection
from db.digests.digest_records import DigestWatchMatch, WatchReport
from db.users.selected_folders import load_selected_feed_ids
from db.users.watches import Watch
from presentation.digest.candidate_articles import CandidateArticles
from presentation.digest.eligibility import DigestRequest, Eligibility
from presentation.digest.watch_matching import WatchRuleMatch, match_watches

RULE_CACHE_SIZE = 200


class WatchReporter:
    """Caches matches and quotes per article and watch rule, since readers often watch the same names."""

    def __init__(self, conn: Connection, candidates: CandidateArticles) -> None:
        self._conn, self._candidates = conn, candidates
        self._get_match_cache: Callable[[Hashable], dict[int, WatchRuleMatch | None]] = lru_cache(RULE_CACHE_SIZE)(
            lambda rule_key: {}
        )

    def build_reports(self, request: DigestRequest, eligibility: Eligibility) -> list[WatchReport]:
        """Builds one report per watch. Muted articles are included; they are hidden and counted at display time."""
        candidates, reader = self._candidates, request.reader
        reported_stories = {
            (watch_id, candidates.merged_story_ids.get(past_story_id, past_story_id))
            for watch_id, past_story_id in request.history.watched
        }
        reported_articles = set(request.history.matched)
        feed_ids = np.where(
            eligibility.feed_ids, eligibility.feed_ids, candidates.find_source_feed_ids(reader.mutes.feed_ids)
        )
        reports = []
        for watch in reader.watches:
            mask = candidates.get_mention_mask(watch.names) & eligibility.is_fresh & (feed_ids > 0)
            if watch.folder_ids:
                folder_feed_ids = load_selected_feed_ids(self._conn, reader.id, watch.folder_ids)
                mask &= candidates.find_source_feed_ids(sorted(folder_feed_ids)) > 0
            rows = [
                row
                for row in np.flatnonzero(mask).tolist()
                if (watch.id, candidates.article_ids.item(row)) not in reported_articles
            ]
            matches_by_article, matches = self._match_articles(watch, candidates.article_ids[rows].tolist()), []
            matches_by_row = {
                row: match for row in rows if (match := matches_by_article[candidates.article_ids.item(row)])
            }
            for row in sorted(
                matches_by_row, key=lambda row: (-matches_by_row[row].prominence, -candidates.published_timestamps[row])
            ):
                story_id = candidates.story_ids.item(row)
                article = candidates.get_digest_article(row, int(feed_ids[row]))
                sentence = matches_by_row[row].sentence or article.title
                matches.append(
                    DigestWatchMatch(story_id, article, sentence, update=(watch.id, story_id) in reported_stories)
                )
            reports.append(WatchReport(watch.name, matches))
        return reports

    def _match_articles(self, watch: Watch, article_ids: list[int]) -> dict[int, WatchRuleMatch | None]:
        matches_by_article = self._get_match_cache(watch.rule_key)
        if uncached_ids := [article_id for article_id in article_ids if article_id not in matches_by_article]:
            matches_by_article |= (
                dict.fromkeys(uncached_ids) | match_watches(self._conn, [(watch, uncached_ids)])[watch.rule_key]
            )
        return matches_by_article
