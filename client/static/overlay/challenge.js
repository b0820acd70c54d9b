// What the caller is to say or do, how the last try went, and what that shows of liveness.

import { el, setText } from "../lib/dom.js";
import { translated } from "../lib/language.js";

const LEAD_SECONDS = 2;
const STEP_SECONDS = 3;
const OUT_SECONDS = 1.7; // of a step, and then the head comes back
// The arrows suit a picture that is shown as a mirror, as the caller's own is.
const MOVEMENTS = {
  left: ["←", "Turn your head to the left."],
  right: ["→", "Turn your head to the right."],
  up: ["↑", "Raise your chin."],
  down: ["↓", "Lower your chin."],
  closer: ["⊕", "Come closer to the camera."],
};
const BACK = "Back to the middle.";

const LIVENESS = {
  unproven: { live: "Not yet shown to be live.", past: "Not shown to be live." },
  passed: {
    live: "Shown to be live by the challenge.",
    past: "Shown to be live by the challenge.",
  },
  attested: {
    live: "Liveness is attested.",
    past: "Liveness was attested.",
  },
};

/** Digits that were interrupted are neither passed nor failed. */
export const hasFailed = (status) => ["misheard", "unanswered", "lips_still"].includes(status);

export const livenessText = (liveness, ended) =>
  LIVENESS[liveness]?.[ended ? "past" : "live"] ?? "";

export function challengeBox() {
  // A screen reader gets one sentence instead, with no countdown and no five-digit number.
  const seen = { hidden: true, "aria-hidden": "true" };
  return [
    el("div#challenge", seen, el("p#challenge-title"), el("p#digits"), el("p#challenge-time")),
    el("p#challenge-spoken.unseen", { "aria-live": "assertive" }),
  ];
}

export function drawChallenge(root, { challenge, meeting }, forCaller) {
  const box = root.getElementById("challenge");
  const spoken = root.getElementById("challenge-spoken");
  box.hidden = !challenge;
  if (!challenge) return setText(spoken, "");
  const pending = challenge.status === "pending";
  const step = pending && challenge.kind === "movements" ? stepOf(challenge) : null;
  const signs = step ? challenge.movements.map((name) => MOVEMENTS[name][0]) : challenge.digits;
  const shown = pending ? [...signs] : [];
  const title = (forCaller && step?.words) || titleOf(challenge, forCaller, meeting);
  box.dataset.status = challenge.status;
  box.classList.toggle("compact", !forCaller);
  setText(root.getElementById("challenge-title"), title);
  setText(root.getElementById("challenge-time"), pending ? timeLeft(challenge) : "");
  setText(spoken, step ? title : `${translated(title)} ${shown.join(", ")}`.trim());
  const row = root.getElementById("digits");
  if (row.textContent !== shown.join("")) {
    row.replaceChildren(...shown.map((sign) => el("span", sign)));
  }
  row.classList.toggle("movements", Boolean(step));
  [...row.children].forEach((sign, n) => sign.classList.toggle("now", n === step?.number));
}

/** Which movement is due. The server asks only for their order, so this just sets a pace. */
function stepOf({ movements, seconds, secondsLeft }) {
  const elapsed = seconds - secondsLeft - LEAD_SECONDS;
  const number = Math.floor(elapsed / STEP_SECONDS);
  if (number < 0) return { words: null };
  const isOut = number < movements.length && elapsed % STEP_SECONDS < OUT_SECONDS;
  return isOut ? { number, words: MOVEMENTS[movements[number]][1] } : { words: BACK };
}

/** An outcome's words come from the server, which tells a caller less than an agent. */
function titleOf({ kind, status, message = "", attempt, before }, forCaller, inMeeting) {
  if (kind === "movements") {
    if (status !== "pending") return forCaller ? message : `Movements: ${message}`;
    const lead = forCaller
      ? "Face the camera, and follow the arrows with your head."
      : "The caller is to move:";
    return hasFailed(before?.status) ? `${before.message} ${lead}` : lead;
  }
  if (status !== "pending") return forCaller ? message : `Digits: ${message}`;
  if (attempt === 1 || !hasFailed(before?.status)) {
    if (forCaller) return "Say these digits aloud, one by one:";
    return inMeeting ? "Ask the caller to repeat:" : "The caller is to say:";
  }
  const lead = forCaller ? "Say these new ones:" : `Try ${attempt}:`;
  return `${before.message ?? ""} ${lead}`;
}

const timeLeft = ({ secondsLeft }) =>
  secondsLeft > 0 ? `${Math.ceil(secondsLeft)} s left` : "Checking…";
