// Folds a session's events into what should be on screen at a given moment.
// Times are milliseconds on the server's clock, and are always passed in.

const SCORE_LIFE_MS = 3000;
const HINT_LIFE_MS = 2500;
export const HISTORY_MS = 60_000;

export class Reading {
  /** `created`, `live` or `completed`; null until the server has answered. */
  state = null;
  /** Null for as long as no verdict has been seen, which for a caller's token is always. */
  #verdict = null;
  #finalChecks = null;
  #score = null;
  #hint = null;
  #history = [];

  applySession(session) {
    this.#advance(session.state, session.verdict);
    if (session.state === "completed") this.#finalChecks = session.checks;
  }

  applyEvent(event) {
    const time = Date.parse(event.at);
    if (event.type === "score") {
      this.#score = { ...event, time };
      this.#hint = null;
    } else if (event.type === "hint") {
      this.#hint = { ...event, time };
    }
    if (event.type === "score" || event.type === "hint") {
      this.#history = this.#history.filter((point) => time - point.time <= HISTORY_MS);
      this.#history.push({ time, score: event.score ?? null });
    }
    this.#advance(event.type === "state" ? event.state : this.state, event.verdict);
  }

  at(now) {
    const completed = this.state === "completed";
    // Written so that a time that did not parse counts as old.
    const fresh = now - this.#score?.time <= SCORE_LIFE_MS;
    const hinting = !completed && now - this.#hint?.time <= HINT_LIFE_MS;
    const expired = this.#verdict === "genuine" && !fresh && !completed;
    const finalChecks = Object.keys(this.#finalChecks ?? {}).length ? this.#finalChecks : null;
    return {
      state: this.state,
      verdict: expired ? "inconclusive" : this.#verdict,
      stale: this.#score !== null && !fresh && !completed,
      rolling: this.#score?.rolling ?? null,
      checks: finalChecks ?? this.#score?.checks ?? {},
      hint: hinting ? this.#hint : null,
      silent: now - this.#history.at(-1)?.time > SCORE_LIFE_MS,
      history: this.#history,
      // A finished call keeps its last minute in view.
      until: completed ? (this.#history.at(-1)?.time ?? now) : now,
    };
  }

  #advance(state, verdict) {
    // The session is read before its stored events, which must not undo how it ended.
    if (this.state === "completed") return;
    this.state = state;
    if (verdict && this.#verdict !== "suspect") this.#verdict = verdict;
  }
}
