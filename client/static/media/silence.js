// Notices a dead connection sooner than the browser, which takes about 7 s.

const POLL_MS = 250;
// Even on an idle connection, the server reports by RTCP at least every 1.5 s.
const SILENCE_MS = 3000;
// After an outage, media may be this much later than HTTP.
const GRACE_MS = 1000;
const ASK_MS = 2000;

const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

/**
 * Resolves once the peer is closed, or hears nothing although the server answers HTTP: then its
 * path or its replica is gone. While HTTP fails too, the connection may yet outlast the outage.
 */
export async function untilDead(peer, api) {
  let last = { count: -1 };
  while (peer.signalingState !== "closed") {
    const now = await heard(peer);
    if (now.count !== last.count) last = now;
    else if (now.at - last.at > SILENCE_MS && (await answers(api))) {
      await pause(GRACE_MS);
      if ((await heard(peer)).count === last.count) return;
    }
    await pause(POLL_MS);
  }
}

/** A count that changes with whatever arrives, and the time of its reading. */
async function heard(peer) {
  const stats = [...(await peer.getStats().catch(() => new Map())).values()];
  const pairs = stats.filter(({ type }) => type === "candidate-pair");
  const count = pairs.reduce((sum, pair) => sum + pair.bytesReceived + pair.responsesReceived, 0);
  // A browser without these counts gives NaN, which differs from itself and so is never silence.
  return { count, at: stats[0]?.timestamp };
}

function answers(api) {
  return api.fetch("GET", "/healthz", { timeout: ASK_MS }).catch(() => false);
}
