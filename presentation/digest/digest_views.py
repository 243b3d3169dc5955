"""Filters stored digests for display, removing what has been muted or made private since they were built."""

from collections.abc import Iterator
from dataclasses import replace

from db.analysis.summary_sentences import build_summary
from db.connection import Connection
from db.digests.briefings import Briefing, BriefingIssue
from db.digests.digest_records import BriefGroup, Digest, DigestArticle, DigestStory, WatchReport
from db.digests.digests import load_digests_by_id, load_recent_digests
from db.feeds.feeds import load_hidden_feed_ids
from db.feeds.merged_articles import resolve_article_ids
from db.messages import Message
from db.reading.mutes import Mutes, load_mutes
from db.reading.visible_articles import ArticleListItem, load_article_list_items
from presentation.digest.briefing_access import get_withheld_feed_ids
from presentation.digest.outlets import build_coverage_reason
from presentation.digest.view_builder import build_digest_view
from presentation.formats.digest_view import DigestView
from presentation.i18n.messages import MessageCode

_COVERAGE_CODES = MessageCode.COVERAGE, MessageCode.COVERAGE_WITH_REPRINTS


def get_latest_digest(conn: Connection, user_id: int) -> DigestView | None:
    return next(iter(filter_visible_digests(conn, user_id, load_recent_digests(conn, user_id, 1))), None)


def get_visible_digest(conn: Connection, user_id: int, digest_id: int) -> DigestView | None:
    return next(iter(filter_visible_digests(conn, user_id, load_digests_by_id(conn, user_id, digest_id))), None)


def get_briefing_digest(conn: Connection, briefing: Briefing, issue: BriefingIssue) -> DigestView:
    """Filters `issue` for display.

    A team issue is the same for its editor and recipients: no mutes apply, and private feeds are excluded unless the
    briefing lists them.
    """
    if not issue.for_team:
        return filter_visible_digests(conn, briefing.owner_id, [issue.digest])[0]
    withheld_feed_ids = get_withheld_feed_ids(conn, briefing)
    visibility_filter = _VisibilityFilter(conn, briefing.owner_id, [issue.digest], Mutes(), withheld_feed_ids)
    return build_digest_view(visibility_filter.filter_digest(issue.digest))


def filter_visible_digests(
    conn: Connection, user_id: int, stored_digests: list[Digest], active_mutes: Mutes | None = None
) -> list[DigestView]:
    """Filters `stored_digests` by feed visibility and by `active_mutes`, which defaults to the reader's mutes."""
    visibility_filter = _VisibilityFilter(
        conn,
        user_id,
        stored_digests,
        active_mutes or load_mutes(conn, user_id),
        load_hidden_feed_ids(conn, user_id),
    )
    return [build_digest_view(visibility_filter.filter_digest(digest)) for digest in stored_digests]


def load_current_articles(conn: Connection, user_id: int, stored_ids: list[int]) -> dict[int, ArticleListItem]:
    """Maps the article ids in a digest to their current rows, following merges. Pruned and hidden ones are omitted."""
    current_ids = resolve_article_ids(conn, stored_ids)
    articles_by_id = {article.id: article for article in load_article_list_items(conn, user_id, stored_ids)}
    return {
        stored_id: articles_by_id[current_id]
        for stored_id, current_id in current_ids.items()
        if current_id in articles_by_id
    }


def _iter_digest_articles(digest: Digest) -> Iterator[DigestArticle]:
    yield from (article for story in digest.stories for article in story.articles)
    yield from (line.article for line in digest.brief_lines)
    yield from (match.article for watch in digest.watches for match in watch.matches)


class _VisibilityFilter:
    """Filters each article by its snapshot in the digest and, until it is pruned, by its current row too."""

    def __init__(
        self,
        conn: Connection,
        user_id: int,
        stored_digests: list[Digest],
        active_mutes: Mutes,
        private_feed_ids: set[int],
    ) -> None:
        self._conn, self._user_id, self._mutes = conn, user_id, active_mutes
        self._private_feed_ids = private_feed_ids
        digest_articles = [article for digest in stored_digests for article in _iter_digest_articles(digest)]
        current_ids = resolve_article_ids(conn, {article.id for article in digest_articles})
        hidden_ids = active_mutes.find_hidden_ids(conn, list(current_ids.values()))
        self._hidden_article_ids = {stored_id for stored_id in current_ids if current_ids[stored_id] in hidden_ids}
        # An article's category may have been corrected since, and another visible feed may still list it.
        self._excluded_feed_ids = self._private_feed_ids.union(active_mutes.feed_ids)
        reload_ids = [
            article.id
            for article in digest_articles
            if active_mutes.categories or article.feed_id in self._excluded_feed_ids
        ]
        self._articles_by_id = load_current_articles(conn, user_id, reload_ids)

    def filter_digest(self, digest: Digest) -> Digest:
        sections = [
            replace(section, stories=stories)
            for section in digest.sections
            if (stories := list(filter(None, map(self._filter_story, section.stories))))
        ]
        brief_groups = [group for group in map(self._filter_brief_group, digest.compact) if group.lines]
        watches = list(map(self._filter_watch_report, digest.watches))
        is_all_hidden = (digest.sections and not sections) or (digest.compact and not (sections or brief_groups))
        notice = digest.notice or ([Message(MessageCode.ALL_STORIES_HIDDEN)] if is_all_hidden else None)
        return replace(digest, sections=sections, watches=watches, notice=notice, compact=brief_groups)

    def _resolve_visible_article(self, article: DigestArticle) -> DigestArticle | None:
        """Reattributes `article` to another of its feeds if its own is muted or private.

        Returns None if its feed is private and no other is available.
        """
        current_article = self._articles_by_id.get(article.id)
        if (
            current_article
            and current_article.feed_id
            and current_article.feed_id not in self._private_feed_ids
            and article.feed_id in self._excluded_feed_ids
        ):
            return replace(
                article, feed_id=current_article.feed_id, outlet=current_article.outlet, site=current_article.site
            )
        return None if article.feed_id in self._private_feed_ids else article

    def _is_muted(self, article: DigestArticle, *quoted_texts: str) -> bool:
        return bool(
            self._mutes.is_muted(article.language, article.category, article.feed_id)
            or self._mutes.is_muted(article.language, self._articles_by_id.get(article.id, article).category)
            or article.id in self._hidden_article_ids
            or self._mutes.phrase_matcher.find_in_text("\n".join([article.title, *quoted_texts]), article.language)
        )

    def _filter_story(self, story: DigestStory) -> DigestStory | None:
        """Removes hidden articles from `story`, and returns None if none remains.

        If the lead is hidden, the next article becomes the lead and supplies the summary.
        """
        visible_articles = [
            article
            for article in filter(None, map(self._resolve_visible_article, story.articles))
            if not self._is_muted(article, *(story.summary if article.id == story.lead.id else ()))
        ]
        if visible_articles == story.articles or not visible_articles:
            return story if visible_articles else None
        summary, reason = story.summary, story.reason
        if visible_articles[0].id != story.lead.id:
            leads = load_article_list_items(self._conn, self._user_id, [visible_articles[0].id], include_summaries=True)
            summary = build_summary(leads[0].summary_sentences, len(summary) or 1) if leads else []
        if visible_articles[0].id != story.lead.id or reason.code in _COVERAGE_CODES:
            reason = build_coverage_reason(visible_articles)
        picture_id = story.picture_id if story.picture_id in {article.id for article in visible_articles} else None
        supplement = story.addition if story.addition and story.addition.article in visible_articles[1:] else None
        return replace(
            story, articles=visible_articles, summary=summary, reason=reason, picture_id=picture_id, addition=supplement
        )

    def _filter_brief_group(self, group: BriefGroup) -> BriefGroup:
        visible_lines = [
            (line, article) for line in group.lines if (article := self._resolve_visible_article(line.article))
        ]
        return replace(
            group,
            lines=[
                replace(line, article=visible_article)
                for line, visible_article in visible_lines
                if not self._is_muted(visible_article)
            ],
        )

    def _filter_watch_report(self, watch: WatchReport) -> WatchReport:
        report = WatchReport(watch.name, [], [])
        for match in watch.matches:
            if article := self._resolve_visible_article(match.article):
                is_muted = self._is_muted(article, match.sentence)
                (report.muted if is_muted else report.matches).append(replace(match, article=article))
        return report
