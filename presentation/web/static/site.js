// Submits forms without a page load and polls live regions. Every page also works without this script.

const TOAST_TIMEOUT_MS = 8000;
const CHOICE_REFRESH_WINDOW_MS = 12000;
const MIN_POLL_INTERVAL_MS = 700;
const MAX_POLL_INTERVAL_MS = 10000;
const MIN_RESUBMIT_INTERVAL_MS = 3000;

const headers = { "X-Daybrief-Script": "1", "X-CSRF-Token": document.querySelector("meta[name=csrf]")?.content ?? "" };
const toast = document.getElementById("toast");
const queryAll = (selector, root = document) => [...root.querySelectorAll(selector)];
const pollingRegionIds = new Set();
let lastChoiceTime = 0;
let toastTimer;
let undoItemId; // the id of the item whose change Undo would revert

function showToast(text, undoUrl = "") {
  toast.querySelector("span").textContent = text;
  toast.querySelector("button").hidden = !undoUrl;
  toast.action = undoUrl;
  toast.hidden = false;
  scheduleToastDismissal();
}

// A toast with an Undo button has no timeout: it stays until it is closed or replaced.
function scheduleToastDismissal() {
  const canUndo = !toast.querySelector("button").hidden;
  toast.querySelector(".close").hidden = !canUndo;
  clearTimeout(toastTimer);
  if (!canUndo) toastTimer = setTimeout(() => (toast.hidden = true), TOAST_TIMEOUT_MS);
}

async function postForm(url, body) {
  const response = await fetch(url, { method: "POST", headers, body, keepalive: true }).catch(() => null);
  const result = await response?.json().catch(() => null);
  if (!response?.ok || !result) throw new Error(result?.detail ?? "Daybrief could not be reached. Try again.");
  return result;
}

async function fetchPage(url) {
  const response = await fetch(url, { headers }).catch(() => null);
  if (!response?.ok && response?.status !== 404) return null;
  return new DOMParser().parseFromString(await response.text(), "text/html");
}

function updateReactionButtons({ reactions }) {
  for (const [subject, reactionTypes] of Object.entries(reactions)) {
    for (const button of queryAll(`[data-reactions="${subject}"] [data-reaction]`)) {
      const isActive = reactionTypes.includes(button.dataset.reaction);
      button.ariaPressed = String(isActive);
      button.formAction = button.formAction.replace(/off=\w+/, `off=${isActive}`);
      if (button.dataset.reaction === "read") button.closest("[data-item]").classList.toggle("read", isActive);
    }
  }
}

// Replaces `region` with `newRegion`, keeping the scroll position of the first item in the viewport.
// The focus is restored or, if its item was removed, moves to the nearest. Returns false if nothing was replaced.
function replaceRegion(region, newRegion) {
  if (!newRegion || newRegion.outerHTML === region.outerHTML) return false;
  const getTop = (id) => document.getElementById(id).getBoundingClientRect().top;
  const newItemIds = new Set(queryAll("[data-item]", newRegion).map((item) => item.id));
  const anchorId = queryAll("[data-item]", region).find((item) => newItemIds.has(item.id) && getTop(item.id) >= 0)?.id;
  const previousTop = anchorId && getTop(anchorId);
  const focusedId = region.contains(document.activeElement) && document.activeElement.closest("[id]").id;
  const itemIds = queryAll("[data-item]", region).map((item) => item.id);
  const focusedIndex = itemIds.indexOf(focusedId);
  const focusCandidateIds =
    focusedIndex < 0 ? [] : [...itemIds.slice(focusedIndex), ...itemIds.slice(0, focusedIndex).reverse()];
  region.replaceWith(newRegion);
  if (anchorId && newRegion.getBoundingClientRect().top < 0) scrollBy(0, getTop(anchorId) - previousTop);
  const nextFocusId = focusCandidateIds.find((id) => newItemIds.has(id)) ?? (focusedId || null);
  document.getElementById(nextFocusId)?.focus({ preventScroll: true });
  return true;
}

// Reloads every `data-sync` region, because only the server knows all that a follow or mute changes.
async function refreshSyncedRegions() {
  const page = await fetchPage(location.href);
  lastChoiceTime = Date.now();
  if (page?.querySelector("[data-sync]")) document.title = page.title;
  for (const region of queryAll("[data-sync]")) replaceRegion(region, page?.getElementById(region.id));
  for (const region of queryAll("[data-live]")) pollRegion(region.id);
}

async function refreshUnreadCounts() {
  if (!document.getElementById("folders")) return;
  const newRegion = (await fetchPage(location.href))?.getElementById("folders");
  replaceRegion(document.getElementById("folders"), newRegion);
}

// Reloads the region with `id` while it has `data-live`, with backoff. Skips a reload while the reader is using it.
async function pollRegion(id) {
  if (pollingRegionIds.has(id)) return;
  pollingRegionIds.add(id);
  const getRegion = () => document.getElementById(id);
  const isBeingRead = () => getRegion().getBoundingClientRect().top < 0 || getRegion().querySelector(":focus-visible");
  const hasRecentChoice = () => Date.now() - lastChoiceTime <= CHOICE_REFRESH_WINDOW_MS;
  const isInUse = () => getRegion().querySelector("details[open]") || (isBeingRead() && !hasRecentChoice());
  for (
    let intervalMs = MIN_POLL_INTERVAL_MS;
    getRegion().matches("[data-live]");
    intervalMs = Math.min(intervalMs * 1.3, MAX_POLL_INTERVAL_MS)
  ) {
    await new Promise((resolve) => setTimeout(resolve, intervalMs));
    if (document.hidden || isInUse()) continue;
    const page = await fetchPage(getRegion().dataset.live || location.href);
    if (!isInUse() && replaceRegion(getRegion(), page?.getElementById(id))) intervalMs = MIN_POLL_INTERVAL_MS;
  }
  pollingRegionIds.delete(id);
}

document.addEventListener("submit", async (event) => {
  const form = event.target;
  if (!form.matches("[data-quick]")) return;
  event.preventDefault();
  if (event.submitter?.ariaBusy === "true") return; // the second click of a double click
  if (event.submitter) event.submitter.ariaBusy = "true";
  const itemId = form.closest("[data-item]")?.id;
  try {
    const url = event.submitter?.getAttribute("formaction") ?? form.action;
    const result = await postForm(url, new URLSearchParams(new FormData(form)));
    form.reset();
    if (form.closest("details.menu")) {
      form.closest("[data-item]")?.focus({ preventScroll: true });
      form.closest("details.menu").open = false;
    }
    if (result.reactions) updateReactionButtons(result);
    else await refreshSyncedRegions();
    if (result.reactions) refreshUnreadCounts();
    if (form === toast) {
      document.getElementById(undoItemId)?.focus({ preventScroll: true });
      showToast("Undone.");
    } else {
      undoItemId = itemId;
      showToast(result.notice, result.undo);
    }
  } catch (error) {
    showToast(error.message);
  } finally {
    if (event.submitter) event.submitter.ariaBusy = null;
  }
});

// Ignores a repeated submit: after a double click, the second response would report a one-time link as used.
document.addEventListener("submit", (event) => {
  const form = event.target;
  if (form.method !== "post" || form.matches("[data-quick]")) return;
  if (Date.now() - form.dataset.sentAt < MIN_RESUBMIT_INTERVAL_MS) event.preventDefault();
  else form.dataset.sentAt = Date.now();
});

// Loads a long menu on demand. Its placeholder links to the same page with the menu's content rendered.
async function loadMenuContent({ target: menu }) {
  const placeholder = menu.open && menu.querySelector("[data-on-demand]");
  if (!placeholder) return;
  placeholder.ariaBusy = "true";
  const loadedMenu = (await fetchPage(placeholder.querySelector("a").href))?.getElementById(menu.id);
  if (loadedMenu) placeholder.replaceWith(loadedMenu.lastElementChild);
  else placeholder.ariaBusy = "false";
}
document.addEventListener("toggle", loadMenuContent, { capture: true });

function recordOriginalOpened(event) {
  const link = event.target.closest("[data-original]");
  if (!link || event.button >= 2) return;
  postForm(`/articles/${link.dataset.original}/reactions/open`).then(updateReactionButtons, () => {});
}
document.addEventListener("click", recordOriginalOpened);
document.addEventListener("auxclick", recordOriginalOpened);

document.addEventListener("click", (event) => {
  for (const menu of queryAll("details.menu[open]")) menu.open = menu.contains(event.target);
  if (event.target.matches(".toast .close")) toast.hidden = true;
  if (event.target.matches("[data-select]")) event.target.select();
});

// Replaces a picture that failed to load with its alt text, if any, so that no broken-image icon shows.
function removeBrokenPicture({ target }) {
  if (target.matches?.("main img")) target.replaceWith(target.alt);
}
document.addEventListener("error", removeBrokenPicture, { capture: true });
// Requests again any picture that failed before this script ran, so that the listener receives its error event.
for (const image of queryAll("main img")) {
  if (image.complete && !image.naturalWidth) image.src = image.getAttribute("src");
}

// Loads a new day's digest: an installed app has no reload button, and is often left open overnight.
document.addEventListener("visibilitychange", async () => {
  if (document.hidden || location.pathname !== "/") return;
  const getDateline = (page) => page?.querySelector(".dateline h1")?.textContent;
  const latestDateline = getDateline(await fetchPage("/"));
  if (latestDateline && latestDateline !== getDateline(document)) location.assign("/");
});

// A page rendered in response to a POST takes its canonical URL, so that a reload does not resubmit the form.
for (const link of queryAll("link[rel=canonical]")) history.replaceState(null, "", link.href);
for (const region of queryAll("[data-live]")) pollRegion(region.id);
for (const select of queryAll("[data-local-zone]")) {
  const zone = Intl.DateTimeFormat().resolvedOptions().timeZone;
  if ([...select.options].some((option) => option.value === zone)) select.value = zone;
}
scheduleToastDismissal();
