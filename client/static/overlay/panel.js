// The overlay's shadow tree. Everything sits beside or below the video, so no face is covered.

import { hasEnded } from "../lib/api.js";
import { el, setText } from "../lib/dom.js";
import { icon, setIcon } from "../lib/icons.js";
import { VERDICTS, checkTitle } from "../lib/wording.js";
import { challengeBox, drawChallenge, livenessText } from "./challenge.js";
import { drawGauge, drawTimeline, gauge, timeline } from "./charts.js";
import { drawFaceFrame, faceFrame } from "./face-frame.js";
import { applyStyles } from "./styles.js";

const POLITE = { "aria-live": "polite" };
// The element waits for these to be put right, but they do not pass by themselves.
const NEEDS_ACTION = ["origin_not_allowed", "blocked_by_policy"];
const NO_FAULT = ["listening", "other_speaker"];
// A check's `fail` may be slight. Only the report says whether it amounts to a finding.
const RESULTS = {
  live: { pass: "Passing", fail: "Counts against", not_run: "Not run" },
  past: { pass: "Passed", fail: "Counted against", not_run: "Not run" },
};

function frame() {
  const lines = [el("p#status", POLITE), el("p#hint", POLITE), el("p#error", { role: "alert" })];
  const verdict = [el("p#verdict", POLITE), el("p#summary"), el("p#liveness", POLITE)];
  return el(
    "div#frame",
    el("div#headline", { hidden: true }, icon(), el("div", verdict)),
    el("div#picture", el("div#video", el("slot"), faceFrame())),
    el("div#prompts", challengeBox(), el("div#notice", icon(), el("div", lines))),
    el(
      "section#panel",
      { "aria-label": "Verification", hidden: true },
      gauge(),
      timeline(),
      el(
        "div.block",
        el("div#checks-label.caption"),
        el("ul#checks", { "aria-labelledby": "checks-label" }),
        el("p#no-checks"),
      ),
    ),
  );
}

export class Panel {
  #root;
  #drawnChecks = "";

  constructor(root) {
    this.#root = root;
    applyStyles(root);
    root.append(frame());
  }

  /** `shown` comes from ViewState.at(); `connections` says how the element's own stand. */
  draw(shown, connections) {
    const frame = this.#get("frame");
    frame.classList.toggle("with-video", connections.video !== null);
    frame.classList.toggle("with-panel", shown.verdict !== null);
    this.#drawNotice(shown, connections);
    drawFaceFrame(this.#root, shown.faces, connections.video);
    drawChallenge(this.#root, shown, connections.forCaller);
    for (const id of ["headline", "panel"]) this.#get(id).hidden = shown.verdict === null;
    if (shown.verdict === null) return;
    setIcon(this.#get("headline"), shown.verdict);
    setText(this.#get("verdict"), VERDICTS[shown.verdict].title);
    setText(this.#get("summary"), summary(shown));
    setText(this.#get("liveness"), livenessText(shown.liveness, hasEnded(shown.state)));
    drawGauge(this.#root, shown);
    drawTimeline(this.#root, shown);
    this.#drawChecks(shown);
  }

  #drawNotice(shown, connections) {
    const own = hasEnded(shown.state) ? null : connections.ownHint;
    // A page that has words of its own knows best why its video has nothing to play.
    const isExplained = own && connections.error?.code === "no_media";
    const error = hasEnded(shown.state) || isExplained ? null : connections.error;
    // "Say a few sentences" would contradict "Say these digits".
    const isAsking = shown.challenge?.status === "pending";
    const moving = shown.challenge?.kind === "movements" ? ["face_turned", "mouth_still"] : [];
    const contradicts =
      isAsking && [...NO_FAULT, "no_speech", ...moving].includes(shown.hint?.code);
    const hint = error ? null : worded(contradicts ? null : shown.hint, own);
    let [tone, status] = connectionStatus(shown, connections);
    if (error) tone = error.retrying && !NEEDS_ACTION.includes(error.code) ? "hint" : "error";
    else if (hint) tone = NO_FAULT.includes(hint.code) ? "live" : "hint";
    const notice = this.#get("notice");
    notice.dataset.tone = tone;
    setIcon(notice, tone);
    setText(this.#get("error"), error?.message ?? "");
    setText(this.#get("hint"), hint?.message ?? "");
    // Kept in the tree behind a hint, so that it is not announced again after each one.
    setText(this.#get("status"), error ? "" : status);
    this.#get("status").classList.toggle("unseen", hint !== null);
  }

  #drawChecks({ checks, checkTitles, stale, state }) {
    setText(this.#get("checks-label"), stale ? "Checks, expired" : "Checks");
    const words = RESULTS[hasEnded(state) ? "past" : "live"];
    const key = JSON.stringify([checks, checkTitles, words]);
    if (key === this.#drawnChecks) return;
    this.#drawnChecks = key;
    const rows = Object.entries(checks).map(([name, result]) =>
      el(
        "li",
        { "data-check": name, "data-result": result },
        el("span", checkTitle(name, checkTitles)),
        el("span.result", icon(result), words[result] ?? words.not_run),
      ),
    );
    this.#get("checks").replaceChildren(...rows);
    setText(this.#get("no-checks"), hasEnded(state) ? "None ran." : "None has run.");
    this.#get("no-checks").hidden = rows.length > 0;
  }

  #get(id) {
    return this.#root.getElementById(id);
  }
}

const worded = (hint, message) => (message ? { ...hint, message } : hint);

function connectionStatus({ state, verdict, silent }, connections) {
  const { hasSession, connected, publishing, sending } = connections;
  if (!hasSession) return ["waiting", "Waiting for a session and its token."];
  if (state === "completed") {
    return ["ended", verdict ? "Call ended. This verdict is final." : "Call ended."];
  }
  if (state === "expired") return ["ended", "This session expired before anyone called."];
  if (state === "cancelled") return ["ended", "This session was cancelled."];
  if (state === "live" && !connected) return ["waiting", "Reconnecting…"];
  if (!connected || (publishing && !sending)) return ["waiting", "Connecting…"];
  if (state === "created" && !publishing) return ["waiting", "Waiting for the caller to join."];
  // A caller's token gets no scores, so silence means nothing there.
  if (silent && verdict && !publishing) return ["waiting", "Nothing is arriving from the caller."];
  return ["live", "Connected."];
}

function summary({ state, verdict, reason, stale, firstContact, awaitsDigits }) {
  if (state === "completed") {
    return verdict === "genuine" ? "Matched the enrolment." : (reason ?? "");
  }
  if (verdict === "inconclusive" && firstContact) return "There is no enrolment to match.";
  if (verdict === "inconclusive" && stale) return "The last score has expired.";
  if (verdict === "inconclusive" && awaitsDigits) return "Waiting for the challenge.";
  return VERDICTS[verdict].summary;
}
