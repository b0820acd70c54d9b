// Reads an open session again whenever its events cannot tell what has changed.

import { sessionPath } from "../lib/api.js";
import { onLeave } from "../lib/page.js";

// No event says that the caller has left, or that the links were renewed, but the events stop.
const QUIET_MS = 2000;

/** Calls `update(session)` with each new reading. */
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
