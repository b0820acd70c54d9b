// The small parts that views are made of.

import { el, setText } from "./dom.js";
import { MienError } from "./errors.js";
import { percent } from "./wording.js";

let lastId = 0;
const newId = () => `part-${++lastId}`;

export const heading = (text) => el("h1", { tabindex: -1 }, text);

export const button = (label, onclick, look) =>
  el("button", { type: "button", class: look, onclick }, label);

/** Takes no room until it is given a text, which a screen reader then reads out. */
export const errorLine = () => el("p.message.error", { role: "alert" });

export function showError(line, { code, message }) {
  line.dataset.code = code;
  setText(line, message);
}

/** With `codes`, only an error that has one of them is cleared. */
export function clearError(line, codes) {
  if (!codes || codes.includes(line.dataset.code)) setText(line, "");
}

export const badge = (text, tone) => el("span.badge", { "data-tone": tone }, text);

export const recordingMark = () => el("span.badge.recorded", { "data-tone": "bad" }, "Recording");

export const card = (title, ...content) => el("section.card.stack", el("h2", title), content);

export function titleBar(title, detail, ...actions) {
  return el(
    "div.spread",
    el("div.titles", heading(title), detail && el("p.muted", detail)),
    el("div.actions", actions),
  );
}

export function field(label, control, advice) {
  control.id ||= newId();
  const note = advice && el("p.small.muted", { id: newId() }, advice);
  if (note) control.setAttribute("aria-describedby", note.id);
  return el("div.field", el("label", { for: control.id }, label), control, note);
}

export const textInput = (name, attributes) =>
  el("input", { type: "text", name, autocomplete: "off", ...attributes });

/** `options` are pairs of a value and its label. */
export const select = (name, options) =>
  el(
    "select",
    { name },
    options.map(([value, label]) => el("option", { value }, label)),
  );

export function segments(label, name, options, chosen = options[0][0]) {
  const title = el("span.label", { id: newId() }, label);
  const choice = ([value, text]) => {
    const radio = { type: "radio", name, value, required: true, checked: value === chosen };
    return el("label", el("input", radio), text);
  };
  const group = { role: "radiogroup", "aria-labelledby": title.id };
  return el("div.field", group, title, el("div.segments", options.map(choice)));
}

export const consentBox = (text) =>
  el("label.choice", el("input", { type: "checkbox", required: true }), el("span", text));

export const steps = (...texts) =>
  el(
    "ol.steps",
    texts.map((text) => el("li", el("span", text))),
  );

/** `rows` are pairs of a label and a value. One with no value is left out. */
export function facts(rows) {
  const row = ([label, value]) => value && el("div", el("dt", label), el("dd", value));
  return el("dl.facts", rows.map(row));
}

export function table(columns, rows) {
  return el(
    "table",
    el(
      "thead",
      el(
        "tr",
        columns.map((column) => el("th", { scope: "col" }, column)),
      ),
    ),
    el(
      "tbody",
      rows.map((cells) =>
        el(
          "tr",
          cells.map((cell) => el("td", cell)),
        ),
      ),
    ),
  );
}

export function progressBar() {
  const label = el("span", { id: newId(), role: "status" });
  const figure = el("span.figure");
  const bar = el("progress", { "aria-labelledby": label.id });
  return {
    node: el("div.field", el("div.spread.small", label, figure), bar),
    set(text, fraction, shown = percent(fraction)) {
      setText(label, text);
      setText(figure, shown);
      bar.value = fraction;
    },
  };
}

/** A listener that runs `work` once at a time, and shows its failure in the line `problem`. */
export function guarded(problem, work) {
  return async (event) => {
    event.preventDefault();
    const control = event.submitter ?? event.currentTarget;
    if (control.hasAttribute("aria-disabled")) return;
    // Not `disabled`, which would take the keyboard's focus away.
    control.setAttribute("aria-disabled", "true");
    clearError(problem);
    try {
      await work(control);
    } catch (error) {
      if (!(error instanceof MienError)) throw error;
      showError(problem, error);
    } finally {
      control.removeAttribute("aria-disabled");
    }
  };
}

/** A form with one button, which hands `submit` the values of its named controls. */
export function form(fields, action, submit) {
  const problem = errorLine();
  const onsubmit = guarded(problem, () => submit(Object.fromEntries(new FormData(node))));
  const buttons = el("div.actions", el("button.primary", action));
  const oninput = () => clearError(problem); // It was about the values as they were.
  const node = el("form.stack", { onsubmit, oninput }, fields, problem, buttons);
  return node;
}

/** Opens a modal dialog, which removes itself when it closes. */
export function openDialog(title, content, look) {
  const name = el("h2", { id: newId() }, title);
  const attributes = { class: look, "aria-labelledby": name.id, onclose: () => dialog.remove() };
  const dialog = el("dialog", attributes, el("div.stack", name, content));
  document.body.append(dialog);
  dialog.showModal();
  return dialog;
}

/** Resolves to whether `action` was chosen. `more` is shown below the text. */
export function confirmed({ title, text, more, action, look = "danger" }) {
  const back = button("Go back", () => dialog.close());
  const proceed = button(action, () => dialog.close("yes"), look);
  const buttons = el("div.actions.end", back, proceed);
  const dialog = openDialog(title, [el("p.muted", text), more, buttons]);
  return new Promise((resolve) => {
    dialog.addEventListener("close", () => resolve(dialog.returnValue === "yes"));
  });
}

/** Silences one's own microphone. `streamOf()` gives the stream being sent, or null until then. */
export function muteButton(streamOf) {
  const node = button("Mute", () => {
    const tracks = streamOf()?.getAudioTracks() ?? [];
    if (!tracks.length) return;
    const muted = node.classList.toggle("engaged");
    for (const track of tracks) track.enabled = !muted;
    setText(node, muted ? "Unmute" : "Mute");
  });
  return node;
}
