// Follows one session: its record over HTTP, then its events over a WebSocket that resumes.

import { Api, Backoff, abortAfter, hasEnded, sessionPath } from "../lib/api.js";
import { MienError, SPECIAL_MESSAGES, isRefusal } from "../lib/errors.js";

const ASK_MS = 3000;
const FIRST_RETRY_MS = 250;
const OUTAGE_MS = 5000;
// A broken connection can look open for minutes, so a silent one is replaced.
const SILENCE_MS = 15_000;
const REFUSED = [4401, 4403, 4404];

export class Subscription {
  #api;
  #path;
  #token;
  #on;
  #socket = null;
  #seq = 0;
  #ended = false;
  #closed = false;
  #clockOffset = 0;
  #backoff = new Backoff(FIRST_RETRY_MS);
  #hasConnected = false;
  #cause = "server_unreachable";
  #isOutage = false;
  #reportedCode = null;
  #retryTimer;
  #outageTimer;

  /** `on` holds the callbacks session(record), event(event), connected(bool) and error(…). */
  constructor({ server, session, token }, on) {
    this.#api = new Api(token, server);
    this.#path = sessionPath(session);
    this.#token = token;
    this.#on = on;
    this.#connect();
  }

  /** The time on the server, in ms. The browser's own date may be wrong by any amount. */
  now() {
    return performance.now() + this.#clockOffset;
  }

  /** Replaces a socket that only looks open, as after a change of network. */
  renew = () => {
    if (!this.#socket) return;
    this.#dropSocket();
    this.#connect();
  };

  close() {
    this.#closed = true;
    clearTimeout(this.#outageTimer);
    this.#dropSocket();
  }

  async #connect() {
    this.#outageTimer ??= setTimeout(() => {
      this.#isOutage = true;
      this.#explain();
    }, OUTAGE_MS);
    let session;
    try {
      session = await this.#api.json("GET", this.#path);
    } catch (error) {
      this.#cause = "server_unreachable";
      if (isRefusal(error)) this.#refuse();
      else this.#retry(error);
      return;
    }
    if (this.#closed) return;
    this.#cause = "events_blocked";
    this.#clockOffset = Date.parse(session.server_time) - performance.now();
    this.#ended = hasEnded(session.state);
    this.#on.session(session);
    if (!this.#closed) this.#openSocket();
  }

  #openSocket() {
    const url = this.#api.socketAddress(`${this.#path}/events`);
    url.searchParams.set("after", this.#seq);
    try {
      this.#socket = new WebSocket(url);
    } catch {
      return this.#retry(); // Safari throws where the page's policy blocks the socket.
    }
    this.#socket.onopen = () => {
      this.#socket.send(JSON.stringify({ token: this.#token }));
      clearTimeout(this.#outageTimer);
      this.#outageTimer = null;
      this.#isOutage = false;
      this.#reportedCode = null;
      this.#cause = "server_unreachable";
      this.#hasConnected = true;
      this.#on.connected(true);
    };
    this.#socket.onmessage = ({ data }) => this.#receive(JSON.parse(data));
    this.#socket.onclose = ({ code }) => {
      if (REFUSED.includes(code)) this.#refuse();
      else if (code === 1000 && this.#ended) this.close();
      else this.#retry();
    };
    this.#watchSilence();
  }

  #receive(event) {
    // A refusal has no `seq`; the close code that follows it is acted on.
    if (!(event.seq > this.#seq)) return;
    this.#seq = event.seq;
    this.#backoff.reset();
    this.#watchSilence();
    // No event comes from the future, so one that seems to shows that our estimate runs late.
    const lead = Date.parse(event.at) - this.now();
    if (lead > 0) this.#clockOffset += lead;
    if (hasEnded(event.state) && !this.#ended) {
      // Only the session's record has the checks for the call as a whole.
      this.#dropSocket();
      this.#on.event(event);
      this.#readFinalRecord();
    } else {
      this.#on.event(event);
    }
  }

  async #readFinalRecord() {
    const session = await this.#api.json("GET", this.#path).catch(() => null);
    if (session && !this.#closed) this.#on.session(session);
  }

  #watchSilence() {
    clearTimeout(this.#retryTimer);
    this.#retryTimer = setTimeout(this.renew, SILENCE_MS);
  }

  #retry(error) {
    if (this.#closed) return;
    this.#dropSocket();
    this.#retryTimer = setTimeout(() => this.#connect(), this.#backoff.next(error));
    this.#on.connected(false);
    this.#explain();
  }

  /** Reports each cause once: a fault in the setup at once, and an outage when it has lasted. */
  async #explain() {
    let error = await faultInSetup(this.#api.server);
    if (!error && this.#isOutage) {
      error = new MienError(this.#cause, this.#hasConnected ? SPECIAL_MESSAGES.outage : undefined);
    }
    const isConnected = this.#outageTimer === null && this.#socket !== null;
    if (!error || error.code === this.#reportedCode || isConnected || this.#closed) return;
    this.#reportedCode = error.code;
    this.#on.error(error, { retrying: true });
  }

  #refuse() {
    if (this.#closed) return;
    this.close();
    this.#on.error(new MienError("dead_link", SPECIAL_MESSAGES.token), { retrying: false });
  }

  #dropSocket() {
    clearTimeout(this.#retryTimer);
    if (!this.#socket) return;
    this.#socket.onopen = this.#socket.onmessage = this.#socket.onclose = null;
    this.#socket.close();
    this.#socket = null;
  }
}

const blockedOrigins = new Set();
document.addEventListener("securitypolicyviolation", (violation) => {
  const { effectiveDirective, disposition, blockedURI } = violation;
  if (effectiveDirective === "connect-src" && disposition !== "report") {
    blockedOrigins.add(originOf(blockedURI));
  }
});

/**
 * Resolves to the fault in how the page or the server is set up, or to null if none shows. To a
 * script, every such fault looks like a server that is down.
 */
async function faultInSetup(server) {
  const origin = originOf(server);
  const answer = await fetch(`${server}/origin-check`, { signal: abortAfter(ASK_MS) })
    .then((response) => response.json())
    .catch(() => null);
  if (answer?.allowed === false) {
    const message =
      `This page may not use the mien server. Add ${location.origin} to MIEN_ALLOWED_ORIGINS ` +
      "and restart the server.";
    return new MienError("origin_not_allowed", message);
  }
  const socketOrigin = origin?.replace("http", "ws");
  if (origin && (blockedOrigins.has(origin) || blockedOrigins.has(socketOrigin))) {
    const message =
      `This page's Content Security Policy blocks the mien server. Add ${origin} and ` +
      `${socketOrigin} to its connect-src.`;
    return new MienError("blocked_by_policy", message);
  }
  return null;
}

function originOf(address) {
  try {
    return new URL(address, location.href).origin;
  } catch {
    return null;
  }
}
