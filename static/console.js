// Behaviour that every page shares. Pages work without it; the CSP allows no inline script.
//
//   data-key="a"          pressing the key clicks the element, or focuses it if it takes text
//   data-row              j and k move between these links; x ticks the checkbox in their row
//   data-check-all="ids"  a checkbox that ticks every checkbox of that name in its form
//   data-copy="#id"       a button that copies that element's text
//   data-confirm="Sure?"  a form or submit button that asks first
//   data-live             htmx does not replace it while something in it is ticked or typed
//   hx-trigger="refresh from:body"  runs every few seconds while the tab is visible
"use strict";

const REFRESH_MS = 4000;
const TAKES_TEXT = "textarea, select, input:not([type=checkbox], [type=radio])";
const all = (selector, root = document) => [...root.querySelectorAll(selector)];

function moveRow(step) {
  const rows = all("[data-row]");
  const here = rows.findIndex((row) => row.closest("tr, li").contains(document.activeElement));
  rows[Math.max(0, Math.min(rows.length - 1, here + step))].focus();
}

document.addEventListener("keydown", (event) => {
  if (event.key === "Escape") {
    all("details.menu").forEach((menu) => (menu.open = false));
    if (event.target.matches(TAKES_TEXT)) event.target.blur();
  }
  // A held Enter must not press whatever gets the focus next.
  if (event.repeat && event.key === "Enter" && !event.target.matches("textarea")) {
    event.preventDefault();
  }
  if (event.ctrlKey || event.metaKey || event.altKey || event.target.matches(TAKES_TEXT)) return;
  const target = document.querySelector(`[data-key="${CSS.escape(event.key)}"]`);
  if ("jk".includes(event.key) && document.querySelector("[data-row]")) {
    moveRow(event.key === "j" ? 1 : -1);
  } else if (event.key === "x") {
    event.target.closest("tr, li")?.querySelector("[type=checkbox]")?.click();
  } else if (target && !event.repeat) {
    // A held key must not act on the next item too. A submit button only takes the focus.
    if (target.matches(`${TAKES_TEXT}, button`)) target.focus();
    else target.click();
  } else {
    return;
  }
  event.preventDefault();
});

document.addEventListener("click", async ({ target }) => {
  for (const menu of all("details.menu[open]")) menu.open = menu.contains(target);
  if (target.dataset.checkAll) {
    for (const box of all(`[name="${target.dataset.checkAll}"]`, target.form)) {
      box.checked = target.checked;
    }
  }
  if (target.dataset.copy) {
    const source = document.querySelector(target.dataset.copy);
    getSelection().selectAllChildren(source);
    if (!navigator.clipboard) return; // plain HTTP: the text is left selected
    await navigator.clipboard.writeText(source.textContent.trim());
    target.textContent = "Copied";
  }
});

document.addEventListener("submit", (event) => {
  const question = event.submitter?.dataset.confirm ?? event.target.dataset.confirm;
  if (question && !confirm(question)) event.preventDefault();
});

// A page that a click opened ignores further clicks on its buttons for a moment (see `arriving` in
// console.css). Each such click starts that pause again.
const [pause] = document.querySelector("main")?.getAnimations() ?? [];
if (!document.referrer) pause?.finish();
document.addEventListener("pointerdown", ({ target }) => {
  const onButtons = target.matches(":has(> button)");
  if (pause && pause.playState !== "finished" && onButtons) pause.currentTime = 0;
});

const refresh = () => document.hidden || htmx.trigger(document.body, "refresh");
setInterval(refresh, REFRESH_MS);
document.addEventListener("visibilitychange", refresh);

document.addEventListener("htmx:beforeSwap", ({ detail }) => {
  // A click is lost if a poll replaces its button between the press and the release.
  if (detail.target.matches("[hx-get]:active")) detail.shouldSwap = false;
  if (!detail.target.matches("[data-live]")) return;
  const touched = (input) => input.checked || (input.type === "text" && input.value);
  if (all("input", detail.target).some(touched)) detail.shouldSwap = false;
});

document.addEventListener("htmx:afterRequest", ({ detail }) => {
  const status = detail.xhr.status;
  document.getElementById("offline").hidden = status > 0 && status < 500 && status !== 401;
});

// A graph wider than the screen scrolls sideways. Start at its middle.
for (const graph of all(".graph-wrap")) graph.scrollLeft = (graph.scrollWidth - graph.clientWidth) / 2;
