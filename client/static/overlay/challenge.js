// The digits that the caller is to say, how the last try went, and what that shows of liveness.

import { el, setText } from "../lib/dom.js";

const LIVENESS = {
  unproven: { live: "Not yet shown to be live.", past: "Not shown to be live." },
  passed: { live: "Shown to be live by the digits.", past: "Shown to be live by the digits." },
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
  const digits = pending ? [...challenge.digits] : [];
  const title = titleOf(challenge, forCaller, meeting);
  box.dataset.status = challenge.status;
  box.classList.toggle("compact", !forCaller);
  setText(root.getElementById("challenge-title"), title);
  setText(root.getElementById("challenge-time"), pending ? timeLeft(challenge) : "");
  setText(spoken, `${title} ${digits.join(", ")}`.trim());
  const row = root.getElementById("digits");
  if (row.textContent !== digits.join("")) {
    row.replaceChildren(...digits.map((digit) => el("span", digit)));
  }
}

/** An outcome's words come from the server, which tells a caller less than an agent. */
function titleOf({ status, message = "", attempt, before }, forCaller, inMeeting) {
  if (status !== "pending") return forCaller ? message : `Digits: ${message}`;
  if (attempt === 1 || !hasFailed(before?.status)) {
    if (forCaller) return "Say these digits aloud, one by one:";
    return inMeeting ? "Ask the caller to repeat:" : "The caller is to say:";
  }
  return `${before.message ?? ""} ${forCaller ? "Say these new ones:" : `Try ${attempt}:`}`;
}

const timeLeft = ({ secondsLeft }) =>
  secondsLeft > 0 ? `${Math.ceil(secondsLeft)} s left` : "Checking…";
