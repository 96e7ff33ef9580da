// Forms on every page: a double click, the Back button, rows, and a draft that comes back after a sign-in.
"use strict";

{
  // The server acts once on a form anyway. But a second click would cancel the first answer, and
  // with it the new session cookie of a sign-in or a password change.
  const DOUBLE_CLICK_MS = 2000;
  const sentAt = new WeakMap();
  window.addEventListener("submit", (event) => {
    const form = event.target;
    if (event.defaultPrevented || form.method !== "post") return;
    if (event.timeStamp < sentAt.get(form) + DOUBLE_CLICK_MS) event.preventDefault();
    else sentAt.set(form, event.timeStamp);
  });

  // Some browsers answer Back with the page as it was left. Sending its form once more is then a
  // new request, and this field keeps the server from taking it for a repeat.
  window.addEventListener("pageshow", ({ persisted }) => {
    if (!persisted) return;
    for (const stamp of document.getElementsByName("_stamp")) {
      const field = { type: "hidden", name: "_shown_again", value: Date.now() };
      stamp.after(Object.assign(document.createElement("input"), field));
    }
  });

  // A long form comes back with its first mistake in view.
  document.querySelector("form[method=post] [aria-invalid=true]")?.focus();

  // Add a row to a list in parts/rows.html, as a copy of its spare row with a new id, or remove one.
  let lastId = Date.now();
  document.addEventListener("click", ({ target }) => {
    const button = target.closest("[data-add-row], [data-remove-row]");
    const rows = button?.closest(".rows");
    if (!rows) return;
    if (button.matches("[data-remove-row]")) {
      button.closest(".form-row").remove();
      rows.querySelector(":scope > [data-add-row]").focus();
      return;
    }
    const spare = rows.querySelector(":scope > .spare");
    const row = spare.cloneNode(true);
    const id = row.querySelector("[type=hidden]");
    id.value = ++lastId;
    for (const element of [row, ...row.querySelectorAll("*")]) {
      for (const attribute of element.attributes) {
        attribute.value = attribute.value.replace(spare.dataset.prefix, `${id.name}-${lastId}`);
      }
    }
    row.classList.remove("spare");
    spare.before(row);
    const first = row.querySelector("[data-add-row], input:not([type=hidden], .spare *), select:not(.spare *)");
    if (first.matches("button")) first.click();
    else first.focus();
  });

  // Move a draft from the list in parts/draft.html into its form. Values with no field stay listed.
  const list = document.getElementById("draft");
  const rows = [...(list?.querySelectorAll("[data-name]") ?? [])];
  const draft = new Map(rows.map((row) => [row.dataset.name, JSON.parse(row.dataset.values)]));
  const isFixed = (control) => ["hidden", "submit"].includes(control.type);
  const wasSent = (control) => draft.get(control.name)?.includes(control.value);

  // The form that the draft came from has the button that was pressed, and most of its fields.
  const fit = (form) => {
    const known = [...form.elements].filter((control) => draft.has(control.name));
    const buttons = known.filter((control) => control.type === "submit");
    const path = new URL(form.getAttribute("action") ?? "", location).pathname;
    if (decodeURIComponent(path) !== list.dataset.action) return 0;
    if (buttons.length && !buttons.some(wasSent)) return 0;
    return known.filter((control) => !isFixed(control) || wasSent(control)).length;
  };

  const fill = (control) => {
    const [text] = draft.get(control.name) ?? [];
    if (["checkbox", "radio"].includes(control.type)) control.checked = Boolean(wasSent(control));
    else if (text !== undefined && control.type !== "file") control.value = text;
    if (text && control.closest("details")) control.closest("details").open = true;
  };

  const forms = list ? [...document.querySelectorAll("main form[method=post]")] : [];
  const [form] = forms.filter(fit).sort((a, b) => fit(b) - fit(a));
  if (form) {
    // A hidden field keeps the new page's value: it records what the person now sees.
    const controls = [...form.elements].filter((control) => control.name);
    controls.filter((control) => !isFixed(control)).forEach(fill);
    const holds = (control) => isFixed(control) || wasSent(control) || control.type === "textarea";
    const placed = new Set(controls.filter(holds).map((control) => control.name));
    rows.filter((row) => placed.has(row.dataset.name)).forEach((row) => row.remove());
    list.hidden = !list.querySelector("[data-name]:not([hidden])");
  }
}
