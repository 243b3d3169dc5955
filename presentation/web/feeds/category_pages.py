"""The operators' page of categories."""

from fastapi import APIRouter, Response

from presentation.services.category_management import count_labelled_feeds, create_category, discard_category
from presentation.web.access_control import OperatorContext
from presentation.web.forms import FormText, show_errors_on

CATEGORIES_PATH = "/feeds/categories"

router = APIRouter(prefix=CATEGORIES_PATH)


@router.get("")
def show_categories(context: OperatorContext) -> Response:
    return context.render(
        "feeds/categories.html",
        categories=list(context.category_display_names),
        feed_counts_by_category=count_labelled_feeds(context.conn, context.user),
    )


@router.post("")
@show_errors_on(show_categories)
def handle_add_category(context: OperatorContext, name: FormText = "") -> Response:
    category_name = create_category(context.conn, context.user, name)
    return context.redirect(
        CATEGORIES_PATH, f"Added “{context.category_display_names[category_name]}”. Label a feed with it to teach it."
    )


@router.post("/remove")
@show_errors_on(show_categories)
def handle_remove_category(context: OperatorContext, category: FormText = "") -> Response:
    discard_category(context.conn, context.user, category)
    return context.redirect(CATEGORIES_PATH, f"Removed “{category}”. Its articles are being filed again.")
