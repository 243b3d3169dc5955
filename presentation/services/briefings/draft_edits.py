"""Pure edits of a draft's digest."""

from collections.abc import Mapping
from dataclasses import replace

from db.digests.digest_records import Digest, DigestSection, DigestStory
from db.errors import DaybriefError
from db.users.accounts import User
from presentation.services.reading.preferences import DIGEST_LENGTH_RANGE

MAX_NOTE_LENGTH = 4000
MAX_DRAFT_STORY_COUNT = 2 * DIGEST_LENGTH_RANGE[-1]
EDITOR_SECTION_TITLE = "Editor’s choice"


def apply_editor_notes(digest: Digest, editor: User, introduction: str | None, notes: Mapping[int, str]) -> Digest:
    """Returns `digest` with `notes` (keyed by story id) applied, and with `introduction` unless that is None."""

    def apply_note(story: DigestStory) -> DigestStory:
        return replace(story, note=_validate_note(notes.get(story.id, story.note)))

    return replace(
        digest,
        editor=editor.name or "the editor",
        introduction=_validate_note(digest.introduction if introduction is None else introduction),
        sections=[replace(section, stories=list(map(apply_note, section.stories))) for section in digest.sections],
    )


def _validate_note(raw_note: str) -> str:
    if len(raw_note) > MAX_NOTE_LENGTH:
        raise DaybriefError(f"An introduction or a note can have {MAX_NOTE_LENGTH:,} characters. Shorten it.")
    lines = (" ".join(line.split()) for line in raw_note.strip().splitlines())
    return "\n".join("".join(char for char in line if char >= " ") for line in lines)


def remove_digest_story(digest: Digest, story_id: int) -> Digest:
    """Returns `digest` without the story, in its sections, watch reports and briefs alike."""
    return replace(
        digest,
        sections=[
            replace(section, stories=[story for story in section.stories if story.id != story_id])
            for section in digest.sections
        ],
        watches=[
            replace(watch, matches=matches)
            for watch in digest.watches
            # Drop a report that loses all its matches: it would otherwise state that nothing matched.
            if (matches := [match for match in watch.matches if match.story_id != story_id]) or not watch.matches
        ],
        compact=[
            replace(folder, lines=[line for line in folder.lines if line.story_id != story_id])
            for folder in digest.compact
        ],
    )


def move_digest_story(digest: Digest, story_id: int, offset: int) -> Digest:
    """Moves a story up (`offset` -1) or down (1). At a section boundary it moves into the adjacent section."""
    stories_by_section = [list(section.stories) for section in digest.sections]
    for section_index, stories in enumerate(stories_by_section):
        if story_id in (story_ids := [story.id for story in stories]):
            story_index = story_ids.index(story_id)
            if 0 <= story_index + offset < len(stories):
                stories.insert(story_index + offset, stories.pop(story_index))
            elif 0 <= section_index + offset < len(stories_by_section):
                adjacent_stories = stories_by_section[section_index + offset]
                adjacent_stories.insert(0 if offset > 0 else len(adjacent_stories), stories.pop(story_index))
            break
    return replace(
        digest,
        sections=[
            replace(section, stories=new_stories)
            for section, new_stories in zip(digest.sections, stories_by_section, strict=True)
        ],
    )


def append_digest_story(digest: Digest, story: DigestStory) -> Digest:
    """Returns `digest` with `story` at the end of the editor's section, which comes last."""
    if any(existing_story.id == story.id for existing_story in digest.stories):
        raise DaybriefError("That story is in the draft already.")
    if len(digest.stories) >= MAX_DRAFT_STORY_COUNT:
        raise DaybriefError(f"A digest can have {MAX_DRAFT_STORY_COUNT} stories. Drop one first.")
    editor_stories = [
        existing_story
        for section in digest.sections
        if section.title == EDITOR_SECTION_TITLE
        for existing_story in section.stories
    ]
    sections = [section for section in digest.sections if section.title != EDITOR_SECTION_TITLE]
    return replace(digest, sections=[*sections, DigestSection(EDITOR_SECTION_TITLE, [*editor_stories, story])])
