// What a live call still lacks for a verdict, and when it will end if its caller has gone.
// Each part has a `node`, and `update(session)` for when the session has been read again.

import { sessionPath } from "../lib/api.js";
import { el, setText } from "../lib/dom.js";
import { onLeave } from "../lib/page.js";
import { progressBar } from "../lib/widgets.js";
import { duration } from "../lib/wording.js";

// No event says that the caller has left, or that the links were renewed, but the events stop.
const QUIET_MS = 2000;
const TICK_MS = 250;
const DIGITS = {
  owed: "Digits still owed",
  optional: "Liveness attested",
  passed: "Digits passed",
  failed: "Digits failed",
};

export function speechProgress() {
  const bar = progressBar();
  function update({ speech_needed: missing, min_speech_seconds: minimum }) {
    if (missing > 0) {
      bar.set("Speech still needed", 1 - missing / minimum, duration(Math.ceil(missing)));
    } else {
      bar.set("Enough speech", 1, "");
    }
  }
  return { node: bar.node, update };
}

/** Whether digits are still owed. The overlay tells how each try went. */
export function digitsStatus(overlay) {
  const node = el("p#digits-status.small", { role: "status" });
  let wereLipsStill = false;
  let wereAsked = false;
  let lastKind = null;

  function update({ liveness, challenge_kinds: kinds, checks: { challenge: result } }) {
    // Once digits are asked for, an attested call cannot end genuine without them either.
    let status = liveness === "challenge" || result === "fail" || wereAsked ? "owed" : "optional";
    if (result === "pass") status = "passed";
    if (wereLipsStill) status = "failed"; // No later answer puts that right.
    node.dataset.status = status;
    const byMovements = (lastKind ?? kinds?.[0]) === "movements";
    setText(node, DIGITS[status].replace("Digits", byMovements ? "Movements" : "Digits"));
  }

  overlay.addEventListener("mien-challenge", ({ detail }) => {
    wereAsked = true;
    lastKind = detail.kind;
    wereLipsStill ||= detail.status === "lips_still";
  });
  return { node, update };
}

/** `lead` is the start of a sentence, which the time left completes. */
export function endCountdown(lead, signal) {
  const warning = el("span", { role: "alert" });
  const figure = el("strong.figure", { role: "timer" });
  const node = el("p#ending.message", { "data-tone": "warn", hidden: true }, warning, figure);
  /** On the clock of `performance`, as the browser's date may be wrong by any amount. */
  let endsAt = null;

  function draw() {
    node.hidden = endsAt === null;
    if (node.hidden) return setText(warning, "");
    const seconds = Math.ceil((endsAt - performance.now()) / 1000);
    setText(warning, lead);
    setText(figure, seconds > 0 ? `in ${duration(seconds)}.` : "now.");
  }

  function update({ ends_at: end, server_time: now }) {
    endsAt = end ? performance.now() + Date.parse(end) - Date.parse(now) : null;
    draw();
  }

  const ticker = setInterval(draw, TICK_MS);
  onLeave(signal, () => clearInterval(ticker));
  return { node, update };
}

/** Reads the session again whenever its events cannot tell what has changed, for `update`. */
export function followSession({ api, session, overlay }, update, signal) {
  let isReading = false;
  let isOutdated = false;
  let timer;

  /** Stored events arrive in a burst, which one more request answers for all. */
  async function read() {
    isOutdated = true;
    if (isReading) return;
    isReading = true;
    while (isOutdated && !signal.aborted) {
      isOutdated = false;
      // The overlay reports a failure, and the next event or pause tries again.
      const latest = await api.json("GET", sessionPath(session.id)).catch(() => null);
      if (!latest || signal.aborted) continue;
      session = latest;
      update(session);
    }
    isReading = false;
    readWhenQuiet();
  }

  function readWhenQuiet() {
    clearTimeout(timer);
    if (!signal.aborted) timer = setTimeout(read, QUIET_MS);
  }

  overlay.addEventListener("mien-verdict", ({ detail }) => {
    const addsSpeech = detail.type === "score" && session.speech_needed > 0;
    if (addsSpeech || session.ends_at || !detail.window) read();
    else readWhenQuiet();
  });
  overlay.addEventListener("mien-challenge", read);
  onLeave(signal, () => clearTimeout(timer));
  readWhenQuiet();
}
