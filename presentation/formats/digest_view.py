"""The view model of a digest, which every renderer takes. Mutes are applied, and stored messages are rendered."""

from dataclasses import dataclass
from datetime import date, datetime

from db.digests.digest_records import BriefLine, DigestArticle, DigestSupplement, DigestType, DigestWatchMatch
from presentation.i18n.formatting import (
    estimate_reading_minutes,
    format_long_date,
    join_sentences,
    join_with_conjunction,
    pluralize,
)

BRIEFS_TITLE = "Also new"
MAX_VISIBLE_BRIEF_COUNT = 5  # per folder; the rest are counted, as in "and 12 more"


@dataclass(frozen=True, slots=True)
class StoryView:
    id: int
    articles: list[DigestArticle]  # the first is the lead, the source of the headline and the summary
    outlet_articles: list[DigestArticle]  # the first of `articles` from each outlet
    summary: list[str]
    reason: str
    is_reason_redundant: bool  # it only repeats what the section title and the outlets show
    update: bool
    picture_id: int | None
    note: str  # written by the editor
    addition: DigestSupplement | None

    @property
    def lead(self) -> DigestArticle:
        return self.articles[0]

    @property
    def headline(self) -> str:
        return self.lead.title

    @property
    def category(self) -> str | None:
        return self.lead.category

    @property
    def summary_text(self) -> str:
        return join_sentences(self.summary)

    @property
    def informative_reason(self) -> str:
        return "" if self.is_reason_redundant else self.reason

    @property
    def addition_text(self) -> str:
        """The addition with its attribution, as plain text, or "" if there is none."""
        return f"{self.addition.article.outlet} adds: {self.addition.sentence}" if self.addition else ""


@dataclass(frozen=True, slots=True)
class SectionView:
    title: str
    stories: list[StoryView]
    top: bool


@dataclass(frozen=True, slots=True)
class WatchView:
    name: str
    matches: list[DigestWatchMatch]
    muted: list[DigestWatchMatch]

    @property
    def match_groups(self) -> list[list[DigestWatchMatch]]:
        """`matches` grouped by story. Groups are ordered by their first match."""
        groups: dict[int, list[DigestWatchMatch]] = {}
        for match in self.matches:
            groups.setdefault(match.story_id, []).append(match)
        return list(groups.values())

    @property
    def muted_note(self) -> str:
        """A sentence that counts the muted matches, or "" if there are none."""
        if not self.muted:
            return ""
        count_text = f"{len(self.muted):,} more" if self.matches else pluralize(len(self.muted), "article")
        return f"Your mutes hide {count_text} that {'mentions' if len(self.muted) == 1 else 'mention'} {self.name}."


@dataclass(frozen=True, slots=True)
class BriefGroupView:
    title: str
    lines: list[BriefLine]
    more: int  # the count of lines that were not stored

    @property
    def visible_lines(self) -> list[BriefLine]:
        return self.lines[:MAX_VISIBLE_BRIEF_COUNT]

    @property
    def collapsed_lines(self) -> list[BriefLine]:
        return self.lines[MAX_VISIBLE_BRIEF_COUNT:]

    @property
    def overflow_count(self) -> int:
        """The count of the group's articles beyond `visible_lines`."""
        return len(self.collapsed_lines) + self.more


@dataclass(frozen=True, slots=True)
class DigestView:
    """The account export serialises these records, so their field names must not change."""

    id: int  # 0 for a preview
    user_id: int
    day: date
    kind: DigestType
    made_at: datetime
    sections: list[SectionView]
    watches: list[WatchView]
    notice: str | None
    compact: list[BriefGroupView]
    title: str  # its briefing's name, unless it is the personal one
    introduction: str
    editor: str  # the author of `introduction` and the stories' notes

    @property
    def stories(self) -> list[StoryView]:
        return [story for section in self.sections for story in section.stories]

    @property
    def brief_lines(self) -> list[BriefLine]:
        return [line for group in self.compact for line in group.lines]

    @property
    def nonempty_watches(self) -> list[WatchView]:
        return [watch for watch in self.watches if watch.matches or watch.muted]

    @property
    def empty_watches_note(self) -> str:
        """One sentence that names all watches without matches, or "" if there are none."""
        names = [watch.name for watch in self.watches if not (watch.matches or watch.muted)]
        return f"No new article mentions {join_with_conjunction(names, 'or')}." if names else ""

    @property
    def is_empty(self) -> bool:
        return not (self.stories or self.compact or self.introduction or any(watch.matches for watch in self.watches))

    @property
    def entry_title(self) -> str:
        """The digest's title as an entry of a feed: its date and first headline."""
        return ": ".join([format_long_date(self.day), *(story.headline for story in self.stories[:1])])

    @property
    def reading_minutes(self) -> int:
        texts = [text for story in self.stories for text in (story.headline, *story.summary)]
        texts += [story.addition.sentence for story in self.stories if story.addition]
        texts += [
            text
            for watch in self.watches
            for first_match, *_ in watch.match_groups
            for text in (first_match.article.title, first_match.sentence)
        ]
        texts += [line.article.title for group in self.compact for line in group.visible_lines]
        return estimate_reading_minutes(sum(len(text.split()) for text in texts)) if texts else 0

    @property
    def length_text(self) -> str:
        """Text such as "15 stories, 5 minutes", or "" for a digest without stories."""
        if not self.stories:
            return ""
        return f"{pluralize(len(self.stories), 'story', 'stories')}, {pluralize(self.reading_minutes, 'minute')}"

    def format_editor_note(self, text: str) -> str:
        """Attributes `text`, the introduction or a story's note, to the editor. Returns "" if it is empty."""
        return f"From {self.editor}: {text}" if text else ""
