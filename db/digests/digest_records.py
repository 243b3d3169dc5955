"""Defines a digest: a snapshot with all the data that any channel displays, which outlives its source articles."""

from dataclasses import dataclass, field
from datetime import date, datetime
from typing import Literal

from db.item_kinds import ItemKind
from db.messages import Message

DigestType = Literal["first", "daily", "catch-up", "preview"]


@dataclass(frozen=True, slots=True)
class DigestArticle:
    """One outlet's article. Stored as JSON: the field names must not change."""

    id: int
    url: str | None
    title: str
    outlet: str  # the name of the feed displayed to this reader
    feed_id: int
    published: datetime
    language: str
    category: str | None
    site: str | None = None  # of that feed
    reprint: bool = False


@dataclass(frozen=True, slots=True)
class DigestSupplement:
    """Another outlet's sentence with facts that the summary lacks. Stored as JSON: the field names must not change."""

    article: DigestArticle
    sentence: str


@dataclass(frozen=True, slots=True)
class DigestStory:
    """A story and its summary. Stored as JSON: the field names must not change."""

    id: int
    articles: list[DigestArticle]  # the first is the lead, the source of the headline and the summary
    summary: list[str]
    reason: Message
    update: bool = False  # the reader has seen this story before
    picture_id: int | None = None  # the id of the article whose picture was requested; the fetch may fail
    note: str = ""  # written by the editor
    addition: DigestSupplement | None = None  # only for a top story

    @property
    def lead(self) -> DigestArticle:
        return self.articles[0]

    @property
    def headline(self) -> str:
        return self.lead.title

    @property
    def category(self) -> str | None:
        return self.lead.category


@dataclass(frozen=True, slots=True)
class DigestSection:
    """A titled group of stories. Stored as JSON: the field names must not change."""

    title: str
    stories: list[DigestStory]
    top: bool = False  # selected by coverage, regardless of the profile


@dataclass(frozen=True, slots=True)
class BriefLine:
    """An article that is listed without using a story slot. Stored as JSON: the field names must not change."""

    story_id: int
    article: DigestArticle
    kind: ItemKind


@dataclass(frozen=True, slots=True)
class BriefGroup:
    """The brief lines from one folder's feeds. Stored as JSON: the field names must not change."""

    title: str
    lines: list[BriefLine]
    more: int = 0  # the count of lines omitted because of the limit


@dataclass(frozen=True, slots=True)
class DigestWatchMatch:
    """An article that matches a watch. Stored as JSON: the field names must not change."""

    story_id: int
    article: DigestArticle
    sentence: str
    update: bool = False


@dataclass(frozen=True, slots=True)
class WatchReport:
    """One watch's matches. Stored as JSON: the field names must not change."""

    name: str
    matches: list[DigestWatchMatch]  # one per article: those mainly about the name first, then newest first
    muted: list[DigestWatchMatch] = field(default_factory=list)  # moved out of `matches` at display time


@dataclass(frozen=True, slots=True)
class Digest:
    """A digest. Stored as columns and JSON: the field names must not change."""

    id: int  # 0 until it is stored
    user_id: int
    day: date  # in the reader's zone
    kind: DigestType
    made_at: datetime
    sections: list[DigestSection]
    watches: list[WatchReport]
    notice: list[Message] | None = None  # why the digest is short, incomplete or late
    compact: list[BriefGroup] = field(default_factory=list)
    title: str = ""  # its briefing's name, unless it is the personal one
    introduction: str = ""
    editor: str = ""  # the author of `introduction` and the stories' notes

    @property
    def stories(self) -> list[DigestStory]:
        return [story for section in self.sections for story in section.stories]

    @property
    def brief_lines(self) -> list[BriefLine]:
        return [line for group in self.compact for line in group.lines]
