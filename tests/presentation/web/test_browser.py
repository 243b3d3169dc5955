"""The site in headless Chromium, served by a real uvicorn."""

import io
import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from datetime import UTC, datetime
from importlib import import_module

import pytest
from axe_playwright_python.sync_playwright import Axe
from PIL import Image
from playwright.sync_api import expect, sync_playwright

from db.connection import fetch_scalar
from db.digests.briefings import insert_briefing_draft
from db.reading.interests import ReaderInterests, load_reader_interests
from db.reading.reactions import record_reaction
from db.users.accounts import find_user
from db.users.readers import load_reader_preferences
from presentation.digest.briefing_drafts import build_briefing_draft
from presentation.services.accounts.one_time_links import create_first_admin_link, create_sign_in_link
from presentation.services.accounts.user_accounts import require_account
from presentation.services.feeds.feed_addition import FeedEntry, add_feed
from tests.support.briefing_factories import create_test_briefing, create_test_watch
from tests.support.digest_harness import store_digest_preview
from tests.support.factories import (
    create_test_article,
    create_test_digest,
    create_test_feed,
    create_test_picture,
    get_article_story_id,
    get_reaction_types,
)
from tests.support.mock_sites import MockSite
from tests.support.reader_actions import change_phrase_choice
from tests.support.web_client import TEST_PASSWORD, run_uvicorn_server

FERRY_TEXT = (
    "The island ferry sailed again on Monday, a year after a storm wrecked its landing stage.\n"
    "Hundreds of islanders gathered at the harbour to watch the first crossing arrive from the mainland.\n"
    "The council said that the repairs had cost less than it had feared, and that fares would stay as they were.\n"
    "Shopkeepers expect the visitors to come back in time for the summer season."
)
FIND_VIOLATIONS_SCRIPT = """async (rules) => {
    const { violations } = await axe.run({ ...rules, resultTypes: ["violations"], preload: false });
    const serious = violations.filter(({ impact }) => ["serious", "critical"].includes(impact));
    const tooWide = document.documentElement.scrollWidth > innerWidth ? ["wider than the screen"] : [];
    return [...serious.map(({ id, nodes }) => `${id}: ${nodes[0].html}`), ...tooWide];
}"""


@pytest.fixture(scope="module")
def chromium():
    if not (executable_path := shutil.which("chromium") or shutil.which("chromium-browser")):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("The browser tests need chromium on the PATH.")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=executable_path, args=["--disable-background-networking", "--disable-gpu"]
        )


@pytest.fixture
def origin(chromium, database_url, monkeypatch):
    with run_uvicorn_server(database_url, monkeypatch) as origin:
        yield origin


@pytest.fixture
def page_factory(chromium, origin, conn):
    """Yields a function that opens a page in a new browser context, signed in as `user_id` if given.

    Teardown fails on any JavaScript error, Content Security Policy violation or request to another origin.
    """
    errors = []

    def open_page(user_id=None, **options):
        context = stack.enter_context(chromium.new_context(base_url=origin, **options))
        context.on("request", lambda request: request.url.startswith(origin) or errors.append(request.url))
        page = context.new_page()
        page.on("pageerror", errors.append)
        page.on("console", lambda message: "Content Security" in message.text and errors.append(message.text))
        if user_id:
            page.goto(create_sign_in_link(conn, user_id))
            click_button(page, "Read today’s digest")
            page.wait_for_url("/")
        return page

    expect.set_options(timeout=30_000)
    with ExitStack() as stack:
        yield open_page
    assert errors == []


@pytest.fixture
def outlet_site(monkeypatch):
    monkeypatch.setenv("DAYBRIEF_ALLOW_NETWORKS", "127.0.0.0/8")
    monkeypatch.setenv("DAYBRIEF_HOST_DELAY", "0")
    with MockSite("Harbour Gazette") as site:
        site.publish_article("Island ferry sails again", FERRY_TEXT)
        yield site


@pytest.fixture
def tier_runner(session_factory):
    """Returns a function that runs the jobs of `tiers` in order.

    They run on a separate thread, because Playwright runs an event loop on the test's thread.
    """

    def run_tiers(*tiers):
        with ThreadPoolExecutor(1) as executor:
            for tier in tiers:
                executor.submit(import_module(f"{tier}.tier").run_jobs, session_factory(tier)).result()

    return run_tiers


def click_button(container, name):
    container.get_by_role("button", name=name, exact=True).click()


def click_link(container, name):
    container.get_by_role("link", name=name, exact=True).click()


def test_first_run_leads_from_admin_link_to_digest(page_factory, conn, tier_runner, outlet_site):
    page = page_factory(timezone_id="Asia/Tokyo")
    page.goto(create_first_admin_link(conn))
    page.get_by_label("E-mail address").fill("ada@example.org")
    page.get_by_label("Password").fill(TEST_PASSWORD)
    click_button(page, "Continue")

    opml = f'<opml><body><outline text="Harbour Gazette" xmlUrl="{outlet_site.feed_url}"/></body></opml>'
    page.get_by_label("OPML").set_input_files({"name": "feeds.opml", "mimeType": "text/xml", "buffer": opml.encode()})
    click_button(page, "Continue")

    page.get_by_label("Science").check()
    page.get_by_label("Topics").fill("ferry, tides")
    click_button(page, "Make my first digest")
    expect(page.get_by_text("0 of 1 feed checked")).to_be_visible()

    tier_runner("crawler", "crawler")
    expect(page.get_by_text("1 of 1 feed checked")).to_be_visible()
    tier_runner("preprocess", "ir", "presentation")

    expect(page.get_by_role("heading", name="Island ferry sails again")).to_be_visible()
    expect(page.get_by_text("You’re up to date")).to_be_visible()

    # A provisional digest is rebuilt after each choice, so the story reappears only after a worker has run.
    page.locator("summary").click()
    click_button(page, "Mute this feed from Harbour Gazette")
    expect(page.locator(".story")).to_have_count(0)
    tier_runner("presentation")
    click_button(page, "Undo")
    expect(page.get_by_role("status")).to_contain_text("Undone")
    tier_runner("presentation")
    expect(page.locator(".story")).to_have_count(1)

    admin_id = require_account(conn, "ada@example.org").id
    assert load_reader_preferences(conn, admin_id).zone == "Asia/Tokyo"
    assert load_reader_interests(conn, admin_id) == ReaderInterests(categories=["science"], topics=["ferry", "tides"])


def test_double_click_does_not_consume_one_time_link_twice(page_factory, conn):
    page = page_factory()
    page.goto(create_first_admin_link(conn))
    page.get_by_label("E-mail address").fill("ada@example.org")
    page.get_by_label("Password").fill(TEST_PASSWORD)
    page.get_by_role("button", name="Continue").evaluate("b => { b.click(); setTimeout(() => b.click(), 15) }")
    expect(page.get_by_label("OPML")).to_be_visible()


def test_undo_shortcut_preserves_focus_and_handles_double_click(page_factory, conn, user_ids, sample_news):
    page = page_factory(user_ids.reader)
    ferry_story = page.locator(f"#story-{sample_news.story_id}")
    sports_story = page.locator("article", has_text="Rovers")
    ferry_story.locator("[data-reaction=star]").evaluate("button => { button.click(); button.click() }")
    expect(ferry_story.locator("[aria-pressed=true]")).to_have_text("Star")
    page.keyboard.press("u")
    expect(page.locator("#toast")).to_contain_text("Undone")
    assert get_reaction_types(conn, user_ids.reader, sample_news.ferry_id) == set()

    sports_story.locator("summary").click()
    sports_story.get_by_label("A word or name").fill("rovers, comets")
    page.keyboard.press("Enter")
    expect(page.locator("#extent")).to_contain_text("1 story")
    expect(ferry_story).to_be_focused()
    page.keyboard.press("u")
    expect(page.locator("#extent")).to_contain_text("3 stories")
    expect(sports_story).to_be_focused()

    page.goto("/latest?unread=true")
    click_button(page, "Mark all read")
    expect(page.get_by_role("heading", name="Nothing unread")).to_be_visible()
    page.keyboard.press("u")
    expect(page.get_by_role("button", name="Mark all read")).to_be_visible()


def test_story_page_updates_after_each_mute_until_no_article_remains(page_factory, user_ids, sample_news):
    page = page_factory(user_ids.reader)
    page.goto(f"/stories/{sample_news.story_id}")
    for outlet_name, heading in (("Gazette", "Island link restored"), ("Courier", "You have muted this story")):
        page.locator("#story summary").click()
        click_button(page, f"Mute this feed from {outlet_name}")
        expect(page.locator("h1")).to_have_text(heading)
    click_button(page, "Undo")
    expect(page.locator("h1")).to_have_text("Island link restored")


def test_feedback_and_undo_work_without_page_load(page_factory, conn, user_ids, sample_news):
    page = page_factory(user_ids.reader)
    page.evaluate("window.samePage = true")
    ferry_story = page.locator("article", has_text="Ferry returns")
    sports_story = page.locator("article", has_text="Rovers")

    click_button(ferry_story, "Less")
    expect(ferry_story.locator("[aria-pressed=true]")).to_have_text("Less")
    click_button(ferry_story, "More")
    expect(ferry_story.locator("[aria-pressed=true]")).to_have_text("More")
    click_button(page, "Undo")
    expect(ferry_story.locator("[aria-pressed=true]")).to_have_text("Less")

    sports_story.locator("summary").click()
    click_button(sports_story, "Mute all of sports")
    expect(page.get_by_role("heading", name="Sports", exact=True)).to_be_hidden()
    expect(page.locator("#extent")).to_contain_text("2 stories")
    click_button(page, "Undo")
    expect(sports_story).to_be_visible()

    ferry_story.locator("summary").click()
    ferry_story.get_by_label("A word or name").fill("comets")
    page.keyboard.press("Enter")
    expect(page.get_by_role("heading", name="Comet passes close")).to_be_hidden()

    assert page.evaluate("window.samePage")
    assert load_reader_interests(conn, user_ids.reader) == ReaderInterests(muted_words=["comets"])
    assert get_reaction_types(conn, user_ids.reader, sample_news.ferry_id) == {"less"}


def test_keyboard_shortcuts_navigate_and_react(page_factory, conn, user_ids, sample_news, origin):
    conn.execute("UPDATE articles SET url = %s", [f"{origin}/livez"])
    page = page_factory(user_ids.reader)
    page.goto("/latest")
    sports_story = page.locator("article", has_text="Rovers")
    for key in "jjjk":
        page.keyboard.press(key)
    expect(sports_story).to_be_focused()
    page.keyboard.press("s")
    expect(sports_story.locator("[aria-pressed=true]")).to_have_text("Star")
    page.keyboard.press("m")
    expect(sports_story).to_contain_class("read")
    page.keyboard.press("m")
    expect(sports_story).not_to_contain_class("read")
    with page.expect_popup() as popup_info:
        page.keyboard.press("v")
    expect(popup_info.value).to_have_url(f"{origin}/livez")
    expect(sports_story).to_contain_class("read")

    page.keyboard.press("?")
    expect(page.get_by_role("dialog")).to_be_visible()
    page.keyboard.press("Escape")
    page.keyboard.press("o")
    page.wait_for_url(f"/articles/{sample_news.sports_id}")
    page.keyboard.press("/")
    page.get_by_role("searchbox").press_sequentially("comets\n")
    expect(page.locator("h2 mark")).to_have_text("Comet")


@pytest.mark.parametrize("is_script_enabled", [True, False])
def test_feed_menus_load_when_opened(page_factory, user_ids, sample_news, is_script_enabled):
    page = page_factory(user_ids.reader, java_script_enabled=is_script_enabled)
    page.goto("/latest")
    expect(page.locator("#folders")).to_be_visible()
    page.set_viewport_size({"width": 390, "height": 800})
    expect(page.locator("#folders")).to_be_hidden()
    page.get_by_role("button", name="Folders").click()
    click_link(page.locator("#folders"), "Courier 2")
    expect(page.get_by_role("heading", level=1)).to_have_text("Courier")

    page.goto("/search?q=ferry")
    page.get_by_text("Narrow it", exact=True).click()
    if not is_script_enabled:
        click_link(page, "Show the choices")
    page.locator("select[name=feed]").select_option(label="Courier")
    click_button(page, "Search")
    expect(page.get_by_role("heading", name="Nothing matches")).to_be_visible()
    expect(page.locator("select[name=feed]")).to_have_value(str(sample_news.courier_id))


def test_reading_works_on_mobile_without_javascript(page_factory, user_ids, sample_news):
    page = page_factory(java_script_enabled=False, viewport={"width": 390, "height": 844})
    page.goto("/")
    page.get_by_label("E-mail address").fill("reader@example.org")
    page.get_by_label("Password").fill(TEST_PASSWORD)
    click_button(page, "Sign in")
    sports_story = page.locator("article", has_text="Rovers")
    sports_story.locator("summary").click()
    click_button(sports_story, "Mute this feed from Courier")
    expect(sports_story).to_have_count(0)
    click_button(page, "Undo")
    click_button(sports_story, "Star")
    click_link(page, "Starred")
    click_link(page, "Rovers win the cup")
    expect(page.locator(".prose mark").first).to_be_visible()


def test_operator_sees_live_status_of_added_feeds(page_factory, conn, user_ids, tier_runner, outlet_site):
    page = page_factory(user_ids.operator)
    click_link(page, "Feeds")
    click_link(page, "Add feeds")
    page.get_by_label("Addresses").fill(f"{outlet_site.feed_url}\n{outlet_site.base_url}/gone.xml")
    click_button(page, "Add")
    expect(page.locator(".outcomes .waiting")).to_have_count(2)
    tier_runner("crawler", "crawler")
    expect(page.locator(".outcomes .failing")).to_contain_text("404")

    click_link(page, "Harbour Gazette")
    page.get_by_label("Who gets it").select_option("opt-in")
    click_button(page, "Save for everyone")
    click_button(page, "Pause")
    expect(page.locator(".health")).to_have_text("Paused.")
    click_link(page, "Remove…")
    click_button(page, "Remove the feed")
    expect(page.get_by_role("status")).to_contain_text("Removed Harbour Gazette")
    assert fetch_scalar(conn, "SELECT count(*) FROM feeds") == 1


def test_admin_invites_and_disables_user(page_factory, user_ids):
    admin_page = page_factory(user_ids.admin)
    guest_page = page_factory()
    click_link(admin_page, "Settings")
    click_link(admin_page, "People")
    admin_page.get_by_label("E-mail address").fill("guest@example.org")
    click_button(admin_page, "Make an invitation")

    guest_page.goto(admin_page.get_by_label("Send this link").input_value())
    guest_page.get_by_label("Password").fill(TEST_PASSWORD)
    click_button(guest_page, "Continue")
    guest_page.wait_for_url("/welcome/sources")
    click_button(guest_page, "Continue")
    click_button(guest_page, "Make my first digest")
    guest_page.wait_for_url("/")

    account_row = admin_page.locator(".fold", has_text="guest@example.org")
    account_row.locator("summary").first.click()
    account_row.get_by_text("Disable…").click()
    click_button(account_row, "Disable")
    click_link(admin_page, "Queues")
    expect(admin_page.get_by_role("heading", name="Workers")).to_be_visible()
    guest_page.reload()
    expect(guest_page.get_by_role("heading", name="Sign in")).to_be_visible()


def test_every_page_is_accessible_and_fits_viewport(page_factory, conn, user_ids, sample_news):
    image = io.BytesIO()
    Image.new("RGB", (900, 600), "teal").save(image, "WEBP")
    create_test_picture(conn, sample_news.ferry_id, data=image.getvalue())
    create_test_article(conn, create_test_feed(conn, "Long" * 40, failures=2, folder="Local"), "Unbroken" * 20)
    for reaction_type in ("open", "star"):
        record_reaction(conn, user_ids.admin, sample_news.comet_id, reaction_type, fetch_scalar(conn, "SELECT now()"))
    change_phrase_choice(conn, user_ids.admin, "ferry", "follow")
    watch = create_test_watch(conn, user_ids.admin, name="ferry")
    briefing = create_test_briefing(conn, user_ids.admin, name="Press", reviewed=True)
    insert_briefing_draft(conn, *build_briefing_draft(conn, briefing, datetime.now(UTC)))
    page = page_factory(user_ids.admin)
    paths = [
        *("/", "/digests", f"/stories/{sample_news.story_id}", f"/articles/{sample_news.ferry_id}"),
        *("/latest", "/starred", "/missing"),
        *("/search?q=ferry&unread=true", "/feeds", "/feeds/add", f"/feeds/{sample_news.gazette_id}"),
        *(
            "/feeds/categories",
            "/feeds/opml",
            "/feeds/folders?path=Local",
            "/watches/edit",
            f"/watches/{watch.id}",
            "/briefings",
        ),
        *(f"/briefings/{briefing.id}{suffix}" for suffix in ("", "/settings", "/draft")),
        *("/settings/interests", "/settings/digest", "/settings/delivery", "/settings/account", "/admin/people"),
        *("/admin/queues", "/welcome/sources", "/welcome/interests", "/api/docs", "/sign-in"),
    ]
    assert find_accessibility_violations(page, paths) == []


def test_plain_readers_feed_pages_are_accessible_and_fit_viewport(page_factory, conn, user_ids):
    shared_feed_id = create_test_feed(conn, "Gazette", folder="Long" * 20)
    own_feed = add_feed(conn, find_user(conn, user_ids.reader), FeedEntry("https://blog.invalid/rss")).feed
    paths = [
        *("/feeds", "/feeds/add", "/feeds/folders", "/feeds/opml", "/welcome/sources"),
        *(f"/feeds/{shared_feed_id}", f"/feeds/{own_feed.id}", f"/feeds/{own_feed.id}/remove"),
    ]
    assert find_accessibility_violations(page_factory(user_ids.reader), paths) == []


def find_accessibility_violations(page, paths):
    axe = Axe()
    violations = []
    for path in paths:
        if path == "/sign-in":
            page.context.clear_cookies()
        page.goto(path)
        page.evaluate(axe.axe_script)
        for scheme, width, rules in (("light", 1280, {}), ("dark", 360, {"runOnly": ["color-contrast"]})):
            page.emulate_media(color_scheme=scheme)
            page.set_viewport_size({"width": width, "height": 800})
            violations += [(path, scheme, violation) for violation in page.evaluate(FIND_VIOLATIONS_SCRIPT, rules)]
    return violations


def test_web_app_manifest_is_installable(page_factory, user_ids):
    page = page_factory(user_ids.reader)
    manifest = page.context.new_cdp_session(page).send("Page.getAppManifest")
    assert manifest["errors"] == []
    assert manifest["manifest"]["display"] == "kStandalone"
    icons = page.request.get(manifest["url"]).json()["icons"]
    assert {Image.open(io.BytesIO(page.request.get(icon["src"]).body())).width for icon in icons} == {192, 512}


@pytest.mark.parametrize("is_script_enabled", [True, False])
def test_front_page_shows_headlines_in_first_viewport_and_expands_them_inline(
    page_factory, conn, user_ids, is_script_enabled
):
    feed_ids = [create_test_feed(conn, polled_at=datetime.now(UTC)) for _ in range(2)]
    for index in range(8):
        article_id = create_test_article(
            conn, feed_ids[0], f"Island council {index} agrees to pay for a new ferry and pier", FERRY_TEXT
        )
        create_test_article(conn, feed_ids[1], story=get_article_story_id(conn, article_id))
    create_test_article(conn, feed_ids[0], "tidegauge v2.9.1", kind="release")
    store_digest_preview(conn, user_ids.reader)
    page = page_factory(user_ids.reader, java_script_enabled=is_script_enabled)
    for width, height, min_headline_count in ((1400, 768, 5), (360, 740, 3)):
        page.set_viewport_size({"width": width, "height": height})
        boxes = [headline.bounding_box() for headline in page.locator(".story h3, .teasers a").all()]
        assert sum(bool(box) and box["y"] + box["height"] <= height for box in boxes) >= min_headline_count
    page.get_by_role("link", name="Also new 1").click()
    expect(page.get_by_role("link", name="tidegauge v2.9.1")).to_be_in_viewport()

    page.get_by_role("button", name="Headlines only").click()
    expect(page.get_by_role("button", name="Show summaries")).to_be_visible()
    expect(page.locator(".lead .summary")).to_be_hidden()
    page.locator(".lead h3").click()
    expect(page.locator(".lead .summary")).to_be_visible()


def test_undecodable_picture_is_removed_from_page(page_factory, conn, user_ids, sample_news):
    create_test_picture(conn, sample_news.ferry_id, data=b"no picture")
    conn.execute("UPDATE digests SET day = day - 1")
    create_test_digest(conn, user_ids.reader, [sample_news.ferry_id])
    page = page_factory(user_ids.reader)
    assert 'class="picture' in page.request.get("/").text()
    expect(page.locator("img.picture")).to_have_count(0)
    expect(page.locator(".ending img")).to_be_visible()
