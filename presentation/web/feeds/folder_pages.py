"""The page on which a reader renames their folders."""

from fastapi import APIRouter, Response

from presentation.services.feeds.default_folders import list_default_folder_paths
from presentation.services.feeds.feed_queries import list_folder_paths
from presentation.services.feeds.folders import rename_default_folder, rename_own_folder
from presentation.web.access_control import OperatorContext, ReaderContext
from presentation.web.forms import FormText, show_errors_on

FOLDERS_PATH = "/feeds/folders"

router = APIRouter(prefix=FOLDERS_PATH)


@router.get("")
def show_folders(context: ReaderContext, path: str = "") -> Response:
    """Lists the folders, with the form of the one at `path` expanded."""
    return context.render(
        "feeds/folders.html",
        shared_paths=list_default_folder_paths(context.conn, context.user),
        folders=list_folder_paths(context.conn, context.user),
        open_path=path,
    )


@router.post("/rename")
@show_errors_on(show_folders)
def handle_rename_own_folder(context: ReaderContext, path: FormText = "", new_path: FormText = "") -> Response:
    rename_own_folder(context.conn, context.user, path, new_path)
    return context.redirect(FOLDERS_PATH, f"{_describe_renaming(path, new_path)} for you.")


@router.post("/rename-default")
@show_errors_on(show_folders)
def handle_rename_default_folder(context: OperatorContext, path: FormText = "", new_path: FormText = "") -> Response:
    rename_default_folder(context.conn, context.user, path, new_path)
    return context.redirect(FOLDERS_PATH, f"{_describe_renaming(path, new_path)} for everyone.")


def _describe_renaming(path: str, new_path: str) -> str:
    return f"Renamed “{path}”" if new_path.strip() else f"Removed the folder “{path}”"
