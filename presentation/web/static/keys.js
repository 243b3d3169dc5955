// Keyboard shortcuts. Each activates a link or a button that is already on the page.

const helpDialog = document.getElementById("keys");
const listVisibleItems = () => [...document.querySelectorAll("[data-item]")].filter((item) => item.offsetParent);
const getCurrentItem = () =>
  document.activeElement.closest("[data-item]") ?? document.querySelector("[data-item=whole-page]");
const clickInCurrentItem = (selector) => getCurrentItem()?.querySelector(selector)?.click();

function moveFocus(offset) {
  const items = listVisibleItems();
  const index = items.indexOf(getCurrentItem());
  // With no current item, start from the first item in the viewport.
  const nextItem = index < 0 ? items.find((item) => item.getBoundingClientRect().top >= 0) : items[index + offset];
  if (nextItem) {
    nextItem.focus({ preventScroll: true });
    nextItem.scrollIntoView();
  } else if (offset > 0) {
    document.querySelector("[rel=next], .ending a")?.focus();
  }
}

function focusSearch() {
  const searchInput = document.querySelector("[type=search]");
  if (searchInput) searchInput.select();
  else location.assign("/search");
}

const handlersByKey = new Map([
  ["j", () => moveFocus(1)],
  ["k", () => moveFocus(-1)],
  ["o", () => clickInCurrentItem("[data-open]")],
  ["n", () => clickInCurrentItem("#next-unread")],
  ["v", () => clickInCurrentItem("[data-original]")],
  ["m", () => clickInCurrentItem("[data-reaction=read]")],
  ["s", () => clickInCurrentItem("[data-reaction=star]")],
  ["u", () => document.querySelector("#toast:not([hidden]) button:not([hidden], .close)")?.click()],
  ["/", focusSearch],
  ["?", () => helpDialog.showModal()],
]);

if (helpDialog) {
  const helpButton = document.getElementById("show-keys");
  helpButton.hidden = false;
  helpButton.addEventListener("click", () => helpDialog.showModal());

  document.addEventListener("keydown", (event) => {
    if (event.key === "Escape") document.querySelector("details.menu[open] summary")?.click();
    if (event.ctrlKey || event.metaKey || event.altKey || helpDialog.open) return;
    if (event.target.matches("input, textarea, select")) return;
    const handler = handlersByKey.get(event.key === "Enter" && event.target === getCurrentItem() ? "o" : event.key);
    if (handler) {
      event.preventDefault();
      handler();
    }
  });
}
