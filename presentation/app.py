"""Builds the FastAPI application from the page, JSON API and Google Reader routers."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from fastapi import FastAPI
from fastapi.staticfiles import StaticFiles

from presentation.api import api_router, openapi_docs
from presentation.google_reader import google_reader_router
from presentation.http.connection_pool import DatabasePool
from presentation.services.accounts.settings import AuthenticationSettings
from presentation.settings import SiteSettings
from presentation.web import api_reference_page, atom_feed, unsubscribe_pages, watch_pages
from presentation.web.accounts import oidc, password_reset_pages, sign_in_pages, user_admin_pages, welcome_pages
from presentation.web.accounts.oidc import create_oidc_client
from presentation.web.briefings import briefing_pages, draft_pages, shared_briefing_pages
from presentation.web.errors import register_error_handlers
from presentation.web.feeds import category_pages, feed_list_pages, feed_pages, filter_pages, folder_pages
from presentation.web.operations import probes, queue_pages
from presentation.web.preferences import account_pages, delivery_pages, digest_settings_pages, interest_pages
from presentation.web.reading import (
    article_list_pages,
    article_pages,
    digest_pages,
    feedback_pages,
    picture_serving,
    star_pages,
)
from presentation.web.rendering import STATIC_DIRECTORY
from presentation.web.security import SecurityMiddleware

MAX_BODY_BYTES = 1024 * 1024

# Routes are matched in order, so the most requested come first.
PAGE_ROUTERS = [
    digest_pages.router,
    article_list_pages.router,
    article_pages.router,
    picture_serving.router,
    feedback_pages.router,
    star_pages.router,
    atom_feed.router,
    openapi_docs.router,
    api_reference_page.router,
    unsubscribe_pages.router,
    sign_in_pages.router,
    oidc.router,
    welcome_pages.router,
    user_admin_pages.router,
    interest_pages.router,
    watch_pages.router,
    briefing_pages.router,
    draft_pages.router,
    shared_briefing_pages.router,
    password_reset_pages.router,
    digest_settings_pages.router,
    delivery_pages.router,
    account_pages.router,
    feed_list_pages.router,
    filter_pages.router,
    folder_pages.router,
    category_pages.router,  # must precede feed_pages, whose /feeds/{feed_id} also matches these paths
    feed_pages.router,
    queue_pages.router,
    probes.router,
]


def create_app(database_url: str) -> FastAPI:
    pool = DatabasePool(database_url)

    @asynccontextmanager
    async def run_lifespan(app: FastAPI) -> AsyncIterator[None]:
        with pool.connections:
            yield

    # FastAPI's built-in docs load a script from a CDN, and its slash redirects trust the Host header.
    app = FastAPI(
        title="Daybrief",
        lifespan=run_lifespan,
        openapi_url=None,
        redirect_slashes=False,
        max_body_size=MAX_BODY_BYTES,
    )
    app.state.pool = pool
    app.state.settings = AuthenticationSettings.load()
    app.state.oidc = create_oidc_client(app.state.settings)
    app.state.public_url = SiteSettings.load().public_url
    app.state.build_openapi_schema = openapi_docs.build_openapi_schema
    app.add_middleware(SecurityMiddleware, settings=app.state.settings)
    register_error_handlers(app)
    app.mount("/static", StaticFiles(directory=STATIC_DIRECTORY))
    for router in PAGE_ROUTERS:
        app.include_router(router, include_in_schema=False)
    app.include_router(api_router.router)
    app.include_router(google_reader_router.router, include_in_schema=False)
    return app
