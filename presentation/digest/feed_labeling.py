"""Applies one reader's feed titles and folders to candidate articles, which a batch of readers shares."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from db.digests.digest_records import DigestArticle, DigestWatchMatch, WatchReport
from db.digests.feed_labels import FeedLabel
from db.digests.pipeline_status import FeedStatus
from presentation.digest.candidate_articles import CandidateArticles


@dataclass(frozen=True, slots=True)
class FeedLabeler:
    candidates: CandidateArticles
    labels_by_feed_id: Mapping[int, FeedLabel]  # any other feed keeps the operator's defaults

    def get_feed(self, feed_id: int) -> FeedStatus:
        feed = self.candidates.feeds[feed_id]
        label = self.labels_by_feed_id.get(feed_id)
        return feed._replace(name=label.title, folder=label.folder) if label else feed

    def get_article(self, row: int, feed_id: int) -> DigestArticle:
        return self.candidates.get_digest_article(row, feed_id, self.get_feed(feed_id).name)

    def relabel_watch_report(self, report: WatchReport) -> WatchReport:
        return replace(report, matches=list(map(self._relabel_match, report.matches)))

    def _relabel_match(self, match: DigestWatchMatch) -> DigestWatchMatch:
        story_rows = self.candidates.get_story_rows(match.story_id)
        row = next(row for row in story_rows if self.candidates.article_ids[row] == match.article.id)
        return replace(match, article=self.get_article(row, match.article.feed_id))
