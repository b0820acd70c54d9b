// Folds a session's events into what should be on screen at a given moment.
// Times are milliseconds on the server's clock, and are always passed in.

import { hasEnded } from "../lib/api.js";
import { hasFailed } from "./challenge.js";

const SCORE_LIFE_MS = 3000;
const HINT_LIFE_MS = 2500;
// How long digits stay up past their time while the server listens to the answer.
const JUDGING_MS = 8000;
const OUTCOME_LIFE_MS = 6000;
export const HISTORY_MS = 60_000;

export class ViewState {
  /** The session's state; null until the server has answered. */
  state = null;
  /** Null for as long as no verdict has been seen, which for a caller's token is always. */
  #verdict = null;
  #finalChecks = null;
  #checkTitles = {};
  #score = null;
  #hint = null;
  #faces = null;
  #history = [];
  #challenge = null;
  #firstContact = false;
  #meeting = false;
  #reason = null;
  #liveness = null;
  /** The status of the passed or failed digits that stand, or null. */
  #answer = null;
  #hasRejoined = false;

  applySession(session) {
    // A caller's record has no checks, and the events that it missed may hold a pass.
    const missedTheEnd = hasEnded(session.state) && !hasEnded(this.state) && !session.checks;
    this.#advance(session.state, session.verdict);
    this.#checkTitles = session.check_titles ?? {};
    this.#firstContact = session.first_contact ?? false;
    this.#meeting = session.meeting ?? false;
    this.#liveness = missedTheEnd ? null : (session.liveness ?? null);
    if (session.state === "completed") {
      this.#finalChecks = session.checks;
      this.#reason = session.reason?.message ?? null;
    }
  }

  applyEvent(event) {
    const time = Date.parse(event.at);
    if (event.type === "score") {
      this.#score = { ...event, time };
      this.#hint = null;
    } else if (event.type === "hint") {
      this.#hint = { ...event, time };
    } else if (event.type === "challenge") {
      const { status, message } = this.#challenge ?? {};
      this.#challenge = { ...event, time, before: { status, message } };
    }
    this.#followAnswer(event);
    if (event.type === "score" || event.type === "hint") {
      this.#faces = event.faces ?? null;
      this.#history = this.#history.filter((point) => time - point.time <= HISTORY_MS);
      this.#history.push({ time, score: event.score ?? null });
    }
    this.#advance(event.type === "state" ? event.state : this.state, event.verdict);
  }

  at(now) {
    const ended = hasEnded(this.state);
    // Written so that a time that did not parse counts as old.
    const fresh = now - this.#score?.time <= SCORE_LIFE_MS;
    const hinting = !ended && now - this.#hint?.time <= HINT_LIFE_MS;
    const expired = this.#verdict === "genuine" && !fresh && !ended;
    const finalChecks = Object.keys(this.#finalChecks ?? {}).length ? this.#finalChecks : null;
    const last = this.#history[this.#history.length - 1];
    return {
      state: this.state,
      verdict: expired ? "inconclusive" : this.#verdict,
      stale: this.#score !== null && !fresh && !ended,
      rolling: this.#score?.rolling ?? null,
      checks: finalChecks ?? this.#score?.checks ?? {},
      checkTitles: this.#checkTitles,
      hint: hinting ? this.#hint : null,
      challenge: ended ? null : this.#challengeAt(now),
      liveness: this.#livenessNow(),
      awaitsDigits: fresh && Boolean(this.#score.awaits_challenge),
      reason: this.#reason,
      firstContact: this.#firstContact,
      meeting: this.#meeting,
      silent: now - last?.time > SCORE_LIFE_MS,
      faces: !ended && now - last?.time <= HINT_LIFE_MS ? this.#faces : null,
      history: this.#history,
      // A finished call keeps its last minute in view.
      until: ended ? (last?.time ?? now) : now,
    };
  }

  #followAnswer({ type, status, rejoined }) {
    // No later answer makes up for a voice without lips.
    if (this.#answer === "lips_still") return;
    if (status === "passed" || hasFailed(status)) {
      this.#answer = status;
      this.#hasRejoined = false;
    } else if (rejoined) {
      this.#hasRejoined = true;
    } else if (this.#answer === "passed") {
      // A pass holds until new digits are asked for, or someone speaks on a new connection.
      if (type === "challenge" || (type === "score" && this.#hasRejoined)) this.#answer = null;
    }
  }

  /** "passed", "unproven" or "attested"; null if that is not known. */
  #livenessNow() {
    if (hasEnded(this.state) && this.state !== "completed") return null;
    const final = this.#finalChecks?.challenge;
    if (final ? final === "pass" : this.#answer === "passed") return "passed";
    if (this.#liveness === "attested" && this.#answer === null) return "attested";
    return this.#liveness && "unproven";
  }

  #challengeAt(now) {
    if (!this.#challenge) return null;
    const { status, time, seconds } = this.#challenge;
    if (status !== "pending") return now - time <= OUTCOME_LIFE_MS ? this.#challenge : null;
    const left = time + seconds * 1000 - now;
    return left > -JUDGING_MS
      ? { ...this.#challenge, secondsLeft: Math.max(0, left / 1000) }
      : null;
  }

  #advance(state, verdict) {
    // The session is read before its stored events, which must not undo how it ended.
    if (hasEnded(this.state)) return;
    this.state = state;
    if (hasEnded(state) && state !== "completed") this.#verdict = null;
    else if (verdict && this.#verdict !== "suspect") this.#verdict = verdict;
  }
}
