// The small parts that several of the console's views use.

import { el, setText } from "../lib/dom.js";
import { button, confirmed, field, guarded, textInput, titleBar } from "../lib/widgets.js";
import { go } from "./address.js";

export const linkButton = (label, href, look = "") =>
  el("a", { href, class: `button ${look}` }, label);

export const formPage = (title, lead, ...content) =>
  el("section.card.medium.stack", titleBar(title, lead), content);

export const nameField = () => field("Name", textInput("name", { required: true }));

export const referenceField = (advice) =>
  field("Reference (optional)", textInput("reference"), advice);

/** Lets a button say for a moment that it has worked. */
export function flashLabel(control, text) {
  control.dataset.label ??= control.textContent;
  setText(control, text);
  setTimeout(() => setText(control, control.dataset.label), 2000);
}

/** A link to hand to someone else. */
export function copyField(label, url, advice) {
  const input = textInput(null, { readonly: true, value: url, onfocus: () => input.select() });
  const copy = button("Copy", async () => {
    input.select();
    try {
      await navigator.clipboard.writeText(url);
      flashLabel(copy, "Copied");
    } catch {
      input.focus(); // Plain HTTP has no clipboard, so the link is left selected.
    }
  });
  copy.setAttribute("aria-live", "polite");
  const node = field(label, input, advice);
  const row = el("div.copy");
  input.replaceWith(row);
  row.append(input, copy);
  return node;
}

export function eraseButton({ api, path, problem, title, text, then }) {
  const erase = guarded(problem, async () => {
    if (!(await confirmed({ title, text, action: "Erase" }))) return;
    await api.json("DELETE", path, null, { timeout: 60_000 });
    go(then);
  });
  return button("Erase", erase, "caution");
}
