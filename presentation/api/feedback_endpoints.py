from datetime import UTC, datetime
from typing import Literal

from fastapi import APIRouter
from pydantic import AwareDatetime, Field

from presentation.api import schemas
from presentation.api.api_context import PathId, ReaderApiContext
from presentation.api.article_endpoints import ArticleFilterModel
from presentation.services.category_management import list_categories
from presentation.services.reading.article_lists import mark_list_read
from presentation.services.reading.interests import (
    change_interests,
    get_interests,
)
from presentation.services.reading.reactions import ReactionType, add_reaction, remove_reaction

router = APIRouter(tags=["Feedback"])


class ReadMark(ArticleFilterModel):
    shown_at: AwareDatetime | None = Field(None, description="When you fetched the list. Later arrivals stay unread.")


class Marked(schemas.ResponseModel):
    marked: int


class Choice(schemas.RequestModel):
    kind: Literal["category", "phrase"]
    name: str = Field(examples=["science"])
    choice: Literal["follow", "mute"] | None = Field(description="Null takes back an earlier choice.")


@router.put("/articles/{article_id}/reactions/{kind}", status_code=204, name="react")
def add_reaction_endpoint(context: ReaderApiContext, article_id: PathId, kind: ReactionType) -> None:
    """`open`, `star`, `more` and `less` teach your profile; `read` does not. `open` also marks the article read."""
    add_reaction(context.conn, context.user, article_id, kind, datetime.now(UTC))


@router.delete("/articles/{article_id}/reactions/{kind}", status_code=204, name="undo_reaction")
def undo_reaction_endpoint(context: ReaderApiContext, article_id: PathId, kind: ReactionType) -> None:
    """Takes back a reaction and what it taught. Undoing `read` marks the article unread."""
    remove_reaction(context.conn, context.user, article_id, kind)


@router.post("/read-marks", name="mark_all_read")
def mark_all_read_endpoint(context: ReaderApiContext, body: ReadMark) -> Marked:
    """Marks a whole list as read, which teaches your profile nothing. `{}` marks everything."""
    now = datetime.now(UTC)
    return Marked(
        marked=mark_list_read(context.conn, context.user, body.to_filter(), shown_at=body.shown_at or now, now=now)
    )


@router.get("/interests", name="get_interests")
def get_interests_endpoint(context: ReaderApiContext) -> schemas.Interests:
    """What you have chosen to follow and to mute."""
    return schemas.Interests.model_validate(get_interests(context.conn, context.user))


@router.post("/interests", name="choose_interest")
def choose_interest_endpoint(context: ReaderApiContext, body: Choice) -> schemas.Interests:
    """Follows or mutes a category, or a word or phrase."""
    change_interests(context.conn, context.user, body.kind, [body.name], body.choice)
    return get_interests_endpoint(context)


@router.get("/categories", name="list_categories")
def list_categories_endpoint(context: ReaderApiContext) -> list[str]:
    """The categories that articles are sorted into."""
    return list(list_categories(context.conn))
