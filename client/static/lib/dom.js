// Builds elements. Text always goes in as text, never as markup, and in the page's language.

import { translated } from "./language.js";

// These set the direction of all that follows them, and can even break out of a <bdi>.
const DIRECTION_CONTROLS = /[\u202a-\u202e\u2066-\u2069]/g;

/** A child or a value with the direction controls taken out, if it is text. */
export const withoutControls = (value) =>
  typeof value === "string" ? value.replace(DIRECTION_CONTROLS, "") : value;

/** A user's text within a sentence. If it runs right to left, the words around it stay in place. */
export const userText = (text) => el("bdi", verbatim(text));

/** A text that must not be translated. */
export const verbatim = (text) => document.createTextNode(withoutControls(text ?? ""));

const shown = (child) => (typeof child === "string" ? translated(withoutControls(child)) : child);

/**
 * el("p#id.class", { attributes }?, ...children). An attribute named `on…` is a listener.
 * Children are nodes, text, or arrays of them; null, undefined, false and "" are left out.
 */
export function el(selector, ...content) {
  const [tag, ...marks] = selector.split(/(?=[#.])/);
  const node = document.createElement(tag);
  for (const mark of marks) {
    if (mark.startsWith("#")) node.id = mark.slice(1);
    else node.classList.add(mark.slice(1));
  }
  return fill(node, content);
}

export const svg = (tag, ...content) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), content);

const isAbsent = (value) => value === null || value === undefined || value === false;

function fill(node, content) {
  const attributes = content[0]?.constructor === Object ? content.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else if (name === "aria-label" && value) node.setAttribute(name, translated(value));
    else if (!isAbsent(value)) node.setAttribute(name, value === true ? "" : value);
  }
  const children = content.flat(Infinity).filter((child) => !isAbsent(child) && child !== "");
  node.append(...children.map(shown));
  return node;
}

/** Leaves equal text alone, so that a live region announces changes only. */
export function setText(node, text) {
  if (node.textContent !== shown(text)) node.textContent = shown(text);
}

/** Leaves an equal tree alone, and keeps the keyboard's focus on a link that is redrawn. */
export function redraw(parent, child) {
  if (parent.firstChild?.isEqualNode(child)) return;
  const focused = parent.contains(document.activeElement) && document.activeElement.href;
  parent.replaceChildren(child);
  [...parent.querySelectorAll("a")].find(({ href }) => href === focused)?.focus();
}

export function download(blob, name) {
  const href = URL.createObjectURL(blob);
  el("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
