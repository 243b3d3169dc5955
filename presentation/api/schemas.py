"""API response models. Fields are listed explicitly, so that a new column never becomes public by accident."""

from datetime import date, datetime
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

from db.digests.digest_records import DigestType
from db.item_kinds import ItemKind
from db.users.roles import Role
from presentation.services.reading.reactions import ReactionType


class ResponseModel(BaseModel):
    model_config = ConfigDict(from_attributes=True)


class Account(ResponseModel):
    id: int
    email: str
    name: str
    role: Role


class Source(ResponseModel):
    """One outlet's article."""

    id: int
    title: str
    url: str | None = Field(description="The publisher's page.")
    outlet: str
    feed_id: int | None = Field(description="Null once the feed is removed.")
    published: datetime
    language: str = Field(description="An ISO 639-1 code, or `und` if unknown.")
    category: str | None


class Entry(Source):
    """An article in a list."""

    author: str | None
    summary: list[str] = Field(description="The publisher's own sentences.")
    story_id: int
    outlets: int = Field(description="How many outlets tell its story, among those that you can open.")
    word_count: int
    partial: bool = Field(description="Only the feed's teaser could be had.")
    kind: ItemKind
    discussion_url: str | None
    duration: int | None = Field(description="Of an episode or video, in seconds.")
    read: bool = Field(description="Articles published over 30 days ago always count as read.")
    starred: bool
    reactions: list[ReactionType]
    withheld_reason: str | None = Field(
        None, description="Why only the headline of an article that you starred is left. Its `story_id` is then 0."
    )


class Span(ResponseModel):
    """A stretch of text, counted in Unicode code points."""

    start: int
    end: int


class Article(Entry):
    """An article in full."""

    text: str = Field(description="A paragraph a line.")
    html: str = Field(description="Sanitised, without images.")
    pictures: list[str] = Field(description="The publisher's addresses of the pictures in its body.")
    summary_offsets: list[Span] = Field(description="Where the summary's sentences are in `text`.")
    phrases: list[str]
    enclosure_url: str | None
    has_later_edit: bool = Field(description="Its feed has changed it since you starred it. See `revision`.")


class EntryPage(ResponseModel):
    items: list[Entry]
    next: str | None = Field(description="Pass it as `after` for the next page. Null on the last.")


class Addition(ResponseModel):
    """Another outlet's sentence, with facts that the lead's summary lacks."""

    sentence: str
    article: Source


class EarlierLead(Source):
    """The article that stands for an earlier story."""

    story_id: int


class Step(ResponseModel):
    """An earlier story of the same affair."""

    began: datetime = Field(validation_alias="started_at")
    lead: EarlierLead


class Story(ResponseModel):
    """The articles about one event."""

    id: int
    lead: Entry
    articles: list[Entry] = Field(description="Oldest first, the lead among them.")
    additions: list[Addition] = Field(
        validation_alias="supplements", description="What other outlets add: up to four, the best first."
    )
    background: list[Step] = Field(
        validation_alias="related_stories", description="How it got here: up to five, oldest first."
    )


class Segment(ResponseModel):
    """A run of plain text. Joined together, the segments give the whole."""

    text: str
    match: bool


class Hit(ResponseModel):
    entry: Entry = Field(validation_alias="article")
    title: list[Segment]
    excerpt: list[Segment]


class HitPage(ResponseModel):
    items: list[Hit]
    next: str | None = Field(description="Pass it as `after` for the next page. Null on the last.")
    searched_back_to: datetime | None = Field(
        description="Set when the page is short or empty because the search stopped at this time. `next` goes on."
    )


class DigestAddition(ResponseModel):
    article: Source
    sentence: str


class DigestStory(ResponseModel):
    """A story as it stood when the digest was made."""

    id: int
    headline: str
    summary: list[str]
    category: str | None
    reason: str = Field(description="Why it is in this digest.")
    update: bool = Field(description="It was in an earlier digest, and has developed since.")
    addition: DigestAddition | None = Field(description="What another outlet adds to a top story.")
    note: str = Field(description="The editor's, in a reviewed briefing.")
    articles: list[Source] = Field(description="The first gives the headline and the summary.")


class Section(ResponseModel):
    title: str
    top: bool = Field(description="Chosen by coverage, whatever the reader's profile.")
    stories: list[DigestStory]


class Line(ResponseModel):
    story_id: int
    article: Source
    kind: ItemKind


class Folder(ResponseModel):
    title: str
    lines: list[Line]
    more: int = Field(description="How many more were new, and are not listed.")


class Match(ResponseModel):
    story_id: int
    article: Source
    sentence: str
    update: bool


class Watch(ResponseModel):
    name: str
    matches: list[Match] = Field(description="One for each new article that mentions it, those about it first.")
    muted: int = Field(description="How many more your mutes hide.")


class DigestListItem(ResponseModel):
    id: int
    day: date = Field(description="In the reader's time zone.")
    kind: DigestType
    made_at: datetime


class Digest(DigestListItem):
    notice: str | None = Field(description="Why the day is quiet, troubled or late.")
    introduction: str = Field(description="The editor's, in a reviewed briefing.")
    reading_minutes: int
    sections: list[Section]
    watches: list[Watch]
    compact: list[Folder] = Field(description="Releases, episodes and posts that take no story's place.")


class Interests(ResponseModel):
    categories: list[str]
    muted_categories: list[str]
    topics: list[str]
    muted_words: list[str]


class Feed(ResponseModel):
    id: int
    source_type: Literal["feed", "saved"] = Field(description="`saved` holds imported stars, and cannot be changed.")
    name: str
    url: str | None = Field(description="Null for readers, and where another's may hold a secret. No password shows.")
    host: str
    folder: str
    visibility: Literal["shared", "opt-in", "personal", "private"]
    category: str | None
    feed_text_only: bool
    selector: str | None
    poll_minutes: int | None
    address_public: bool
    paused: bool
    state: Literal["waiting", "healthy", "failing", "paused", "stopped"] = Field(
        description="`stopped` is paused by Daybrief, for the reason in `health`."
    )
    health: str = Field(description="The outcome of its last poll, in a sentence.")
    failures: int = Field(description="Polls that have failed in a row.")
    items_per_day: float | None
    polled_at: datetime | None
    followed: bool = Field(description="Its articles reach the caller's digest and lists.")
    choice: Literal["follow", "always", "mute"] | None = Field(description="The caller's own, if they made one.")


class RequestModel(BaseModel):
    """The base of request bodies. A misspelt field is refused, not ignored."""

    model_config = ConfigDict(extra="forbid", str_max_length=4000)
