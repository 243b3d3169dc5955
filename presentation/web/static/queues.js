// Polls the queue page, and shows the #stale alert while requests fail.

const POLL_INTERVAL_MS = 2000;
const REQUEST_TIMEOUT_MS = 8000;

async function refreshQueues() {
  const response = await fetch(location.pathname, {
    headers: { "X-Daybrief-Script": "1" },
    signal: AbortSignal.timeout(REQUEST_TIMEOUT_MS),
  });
  if (response.status === 401 || response.status === 403) return location.reload();
  if (!response.ok) throw new Error(response.statusText);
  const newRegion = new DOMParser().parseFromString(await response.text(), "text/html").getElementById("queues");
  const region = document.getElementById("queues");
  // Replacing the region would lose a click in progress or the text selection.
  if (region.matches(":active") || (!getSelection().isCollapsed && getSelection().containsNode(region, true))) return;
  const focusedAction = document.activeElement.form?.action;
  region.replaceWith(newRegion);
  const buttons = [...newRegion.querySelectorAll("button")];
  buttons.find((button) => button.form.action === focusedAction)?.focus({ preventScroll: true });
}

async function pollQueues() {
  if (!document.hidden) {
    document.getElementById("stale").hidden = await refreshQueues().then(() => true, () => false);
  }
  setTimeout(pollQueues, POLL_INTERVAL_MS);
}

setTimeout(pollQueues, POLL_INTERVAL_MS);
