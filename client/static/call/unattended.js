// The steps of a check with no agent: a photo of the ID, reading aloud, a challenge, and a retry.

import { ENDING, sessionPath } from "../lib/api.js";
import { el, setText } from "../lib/dom.js";
import { onLeave, outcomeView } from "../lib/page.js";
import { PARAGRAPHS } from "../lib/reading.js";
import { button, errorLine, guarded, heading, recordingMark, showError } from "../lib/widgets.js";
import { hasFailed } from "../overlay/challenge.js";
import { callersOverlay } from "./own-picture.js";

const ATTEMPTS = 3; // in a row, which the server asks by itself
const OBSTACLE_SECONDS = 40; // of hints, before the caller is asked to put something right
const UPLOAD_MS = 120_000;
const READ = "Read this aloud";
const TITLES = { digits: "Say the digits in English", movements: "Follow the arrows" };
const OTHER_KIND = { digits: "Move my head instead", movements: "Say digits in English instead" };

export function idPhotoView({ api, id, done }) {
  const problem = errorLine();
  const status = el("p.muted", { role: "status" });
  const input = el("input#id-photo.unseen", { type: "file", accept: "image/jpeg,image/png" });
  input.addEventListener("change", async () => {
    const [body] = input.files;
    if (!body) return;
    setText(problem, "");
    setText(status, "Checking…");
    const options = { body, headers: { "Content-Type": body.type }, timeout: UPLOAD_MS };
    await api
      .fetch("PUT", `${sessionPath(id)}/unattended/portrait`, options)
      .then(done, (error) => {
        if (["session_ended", "not_unattended"].includes(error.code)) done();
        else showError(problem, error);
      });
    setText(status, "");
    input.value = "";
  });
  return el(
    "section.card.narrow.stack",
    heading("Add a photo of your ID"),
    el("p.muted", "Show the side with your portrait, sharp and without glare."),
    problem,
    el(
      "div.actions",
      input,
      el("label.button.primary", { for: input.id }, "Take or choose a photo"),
    ),
    status,
  );
}

/** The server ends the session once a challenge has passed. Else `stuck(cause)` is called. */
export function guidedView({ api, id, session, stream, ended, failed, stuck }, signal) {
  const overlay = callersOverlay({ api, id, stream, ended, failed }, signal);
  const title = heading(READ);
  const problem = errorLine();
  const region = { role: "region", "aria-label": "Text to read", tabindex: 0 };
  const text = el(
    "div.prompt.stack",
    region,
    PARAGRAPHS.map((paragraph) => el("p", paragraph)),
  );
  const ask = () => api.json("POST", `${sessionPath(id)}/unattended/other-challenge`);
  const other = button("", guarded(problem, ask));
  other.hidden = true;
  const obstacles = [];
  let isOwn = false; // The events of earlier tries come first.

  overlay.addEventListener("mien-publish", () => (isOwn = true));
  overlay.addEventListener("mien-hint", ({ detail }) => {
    if (!isOwn || text.hidden || detail.code === "listening") return;
    if (obstacles.push(detail.message) >= OBSTACLE_SECONDS) stuck(commonest(obstacles));
  });
  overlay.addEventListener("mien-challenge", ({ detail }) => {
    const { kind, status, attempt, message } = detail;
    if (!isOwn || Date.parse(detail.at) < Date.parse(session.server_time)) return;
    if (hasFailed(status) && attempt >= ATTEMPTS) return stuck(message);
    text.hidden = status !== "interrupted"; // After a lost connection, the check begins again.
    setText(title, text.hidden ? TITLES[kind] : READ);
    other.hidden = status !== "pending" || session.challenge_kinds.length < 2;
    setText(other, OTHER_KIND[kind]);
  });
  onLeave(signal, () => (isOwn = false));
  const stage = el("div.stage", overlay, session.evidence === "recording" && recordingMark());
  return el("section.medium.stack.in-call.guided", title, stage, text, problem, other);
}

function commonest(texts) {
  const count = (text) => texts.filter((other) => other === text).length;
  return texts.reduce((best, text) => (count(text) > count(best) ? text : best));
}

/** `cause` is a hint that the caller has seen already, so it tells nothing of the verdict. */
export function retryView({ api, id, cause, retry }) {
  const problem = errorLine();
  const giveUp = () =>
    api.json("POST", `${sessionPath(id)}/unattended/give-up`, null, ENDING).then(retry);
  const words = { code: "stuck", shape: "hint", tone: "warn", title: "The check is not finished" };
  return outcomeView(
    { ...words, text: `${cause} You have about a minute to try again.` },
    problem,
    button("Try again", retry, "primary"),
    button("End the check", guarded(problem, giveUp)),
  );
}
