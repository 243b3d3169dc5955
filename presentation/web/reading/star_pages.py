"""Importing and exporting stars, and removing a withheld one."""

from fastapi import APIRouter, Response, UploadFile

from db.errors import DaybriefError
from presentation.formats.starred_file import MAX_STARRED_FILE_BYTES
from presentation.services.articles.withheld_stars import remove_withheld_star
from presentation.services.reading.stars import export_stars, find_star_import_progress, start_star_import
from presentation.web.access_control import ReaderContext
from presentation.web.forms import build_download_response, show_errors_on

router = APIRouter(prefix="/starred")


@router.get("/import")
def show_star_import(context: ReaderContext) -> Response:
    return context.render("reading/import.html", result=find_star_import_progress(context.conn, context.user))


@router.post("/import", max_body_size=MAX_STARRED_FILE_BYTES + 1_000_000)
@show_errors_on(show_star_import)
def handle_import_stars(context: ReaderContext, file: UploadFile | None = None) -> Response:
    if not (file and file.filename):
        raise DaybriefError("Pick a file.")
    start_star_import(context.conn, context.user, file.file.read())
    return context.redirect("/starred/import")


@router.get("/export")
def export_stars_json(context: ReaderContext) -> Response:
    return build_download_response(export_stars(context.conn, context.user), "starred.json", "application/json")


@router.post("/{article_id}/remove")
def handle_remove_withheld_star(context: ReaderContext, article_id: int) -> Response:
    remove_withheld_star(context.conn, context.user, article_id)
    return context.redirect("/starred", "Star removed.")
