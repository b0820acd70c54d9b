// What a live call still lacks for a verdict, and when it will end if its caller has gone.
// Each part has a `node`, and `update(session)` for when the session has been read again.

import { el, setText } from "../lib/dom.js";
import { onLeave } from "../lib/page.js";
import { progressBar } from "../lib/widgets.js";
import { duration } from "../lib/wording.js";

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

  function update({ liveness, checks: { challenge: result } }) {
    // Once digits are asked for, an attested call cannot end genuine without them either.
    let status = liveness === "challenge" || result === "fail" || wereAsked ? "owed" : "optional";
    if (result === "pass") status = "passed";
    if (wereLipsStill) status = "failed"; // No later answer puts that right.
    node.dataset.status = status;
    setText(node, DIGITS[status]);
  }

  overlay.addEventListener("mien-challenge", ({ detail }) => {
    wereAsked = true;
    wereLipsStill ||= detail.status === "lips_still";
  });
  return { node, update };
}

export function endCountdown(signal) {
  const news = el("span", { role: "alert" });
  const figure = el("strong.figure", { role: "timer" });
  const node = el("p#ending.message", { "data-tone": "warn", hidden: true }, news, figure);
  /** On the clock of `performance`, as the browser's date may be wrong by any amount. */
  let endsAt = null;

  function draw() {
    node.hidden = endsAt === null;
    if (node.hidden) return setText(news, "");
    const seconds = Math.ceil((endsAt - performance.now()) / 1000);
    setText(news, "Nothing is arriving from the caller. Unless they return, the session ends ");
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
