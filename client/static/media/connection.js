// One WebRTC connection to the server, by WHIP (RFC 9725) or WHEP. It never stops a track.

import { MienError, SPECIAL_MESSAGES, isRefusal } from "../lib/errors.js";

const POLL_MS = 250;
// Even on an idle connection, the server reports by RTCP at least every 1.5 s.
const SILENCE_MS = 3000;
// After an outage, media may be this much later than HTTP.
const GRACE_MS = 1000;
const ASK_MS = 2000;
const RELAY = /<([^>]+)>; rel="ice-server"; username="(.*?)"; credential="(.*?)"/g;
const LOOPBACK = ["localhost", "127.0.0.1", "[::1]"];
// Codes from 700 up are the browser's own, for a relay that it could not reach.
const FIRST_LOCAL_ERROR = 700;
const CONNECT_MS = 8000;
// Browsers often recover from "disconnected".
const RECOVER_MS = 3000;
// The server hangs up just before it says that a session has ended, which is no fault.
export const HUNG_UP_MS = 1000;
// The server has no use for more, and refuses much more.
export const LONGEST_SIDE = 1920;

const lost = () => new MienError("media_lost");

/** False where WebRTC is turned off, and in Firefox before 113. */
export const canCall = () => "connectionState" in (window.RTCPeerConnection?.prototype ?? {});

export class MediaConnection {
  #api;
  #on;
  #peer = null;
  #senders = {};
  #tracks;
  #resource = null;
  #connected = false;
  #closed = false;
  #deadline;
  #whyUnconnected;

  /**
   * Either `send` maps each kind to its track, or to null until there is one; or `receive` lists
   * kinds. `on` holds the callbacks connected(receivedStream) and error(error), which is final.
   */
  constructor(api, path, { send = {}, receive = [] }, on) {
    this.#api = api;
    this.#on = on;
    this.#tracks = send;
    this.#failIn(2 * CONNECT_MS, () => new MienError("server_unreachable"));
    this.#negotiate(path, receive).catch((error) => {
      if (isRefusal(error)) this.#fail(new MienError("dead_link"));
      else this.#fail(error instanceof MienError ? error : new MienError("publish_failed"));
    });
  }

  /** Carries on with other tracks, which needs no new offer. */
  replace(tracks) {
    if (this.#closed) return;
    for (const [kind, sender] of Object.entries(this.#senders)) {
      if (tracks[kind] === this.#tracks[kind]) continue;
      sender.replaceTrack(tracks[kind]).then(
        () => tune(this.#senders.video),
        () => this.#fail(new MienError("publish_failed")),
      );
    }
    this.#tracks = tracks;
  }

  /** How many pictures have arrived. */
  async picturesReceived() {
    const stats = await statsOf(this.#peer);
    const video = stats.find(({ type, kind }) => type === "inbound-rtp" && kind === "video");
    return video?.framesDecoded ?? 0;
  }

  close() {
    this.#closed = true;
    clearTimeout(this.#deadline);
    // The server cannot see a closed tab; keepalive lets this request outlive the page.
    if (this.#resource) {
      this.#api.fetch("DELETE", this.#resource, { keepalive: true }).catch(() => {});
    }
    this.#resource = null;
    this.#peer?.close();
  }

  async #negotiate(path, receive) {
    const peer = new RTCPeerConnection({ iceServers: [], bundlePolicy: "max-bundle" });
    this.#peer = peer;
    peer.onconnectionstatechange = () => this.#stateChanged(peer.connectionState);
    // One stream for both tracks gives them one clock, which the server aligns them by.
    const sending = { direction: "sendonly", streams: [new MediaStream()] };
    for (const [kind, track] of Object.entries(this.#tracks)) {
      this.#senders[kind] = peer.addTransceiver(track ?? kind, sending).sender;
    }
    for (const kind of receive) peer.addTransceiver(kind, { direction: "recvonly" });
    // The server ignores our candidates and learns our address from the connectivity checks.
    const offer = await peer.createOffer();
    if (this.#closed) return;
    const response = await this.#api.fetch("POST", path, {
      headers: { "Content-Type": "application/sdp" },
      body: offer.sdp,
      timeout: 4 * CONNECT_MS,
    });
    this.#resource = new URL(response.headers.get("Location"), response.url).href;
    // Closed while the offer was on its way: the server now holds a place that must be freed.
    if (this.#closed) return this.close();
    const sdp = await response.text().catch(() => {
      throw new MienError("server_unreachable");
    });
    // Setting the offer starts the search for a path, so it waits for the answer's relays.
    this.#whyUnconnected = useRelays(peer, response);
    this.#failIn(CONNECT_MS, this.#whyUnconnected);
    await peer.setLocalDescription(offer);
    await peer.setRemoteDescription({ type: "answer", sdp });
    // A hang-up shows here at once, and in the connection's state only many seconds later.
    const { transport } = peer.getReceivers()[0];
    transport.onstatechange = () => {
      if (transport.state === "closed") this.#failIn(HUNG_UP_MS, lost);
    };
    await tune(this.#senders.video);
  }

  #stateChanged(state) {
    if (this.#closed || this.#peer.getReceivers()[0].transport?.state === "closed") return;
    if (state === "connected") {
      clearTimeout(this.#deadline);
      if (this.#connected) return;
      this.#connected = true;
      untilDead(this.#peer, this.#api).then(() => this.#fail(lost()));
      this.#on.connected(new MediaStream(this.#peer.getReceivers().map(({ track }) => track)));
    } else if (this.#connected) {
      this.#failIn(RECOVER_MS, lost);
    } else if (state === "failed") {
      this.#fail(this.#whyUnconnected());
    }
  }

  #failIn(ms, explain) {
    clearTimeout(this.#deadline);
    this.#deadline = setTimeout(() => this.#fail(explain()), ms);
  }

  #fail(error) {
    if (this.#closed) return;
    this.close();
    this.#on.error(error);
  }
}

/** Motion is what is scored, so a poor link should cost pixels and not frames. */
async function tune(sender) {
  if (!sender) return;
  const parameters = sender.getParameters();
  parameters.degradationPreference = "maintain-framerate";
  const { width = 0, height = 0 } = sender.track?.getSettings() ?? {};
  for (const encoding of parameters.encodings ?? []) {
    encoding.scaleResolutionDownBy = Math.max(1, width / LONGEST_SIDE, height / LONGEST_SIDE);
  }
  await sender.setParameters(parameters).catch(() => {}); // Not every browser has the setting.
}

/** Uses an answer's TURN servers, before the offer is set. Its result explains a failure. */
function useRelays(peer, response) {
  const links = [...(response.headers.get("Link") ?? "").matchAll(RELAY)];
  const iceServers = links.map(([, urls, username, credential]) => {
    return { urls, username, credential };
  });
  if (iceServers.length) peer.setConfiguration({ ...peer.getConfiguration(), iceServers });
  const mayBeTunnel = !iceServers.length && LOOPBACK.includes(new URL(response.url).hostname);
  let message = mayBeTunnel ? SPECIAL_MESSAGES.tunnel : undefined;
  peer.onicecandidateerror = ({ url, errorCode }) => {
    if (url.startsWith("turn") && errorCode < FIRST_LOCAL_ERROR) {
      message = SPECIAL_MESSAGES.relay_refused;
    }
  };
  return () => new MienError("ice_failed", message);
}

const statsOf = async (peer) => [...(await peer.getStats().catch(() => new Map())).values()];
const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

/**
 * Resolves once the peer is closed, or hears nothing although the server answers HTTP: then its
 * path or its replica is gone. The browser would take about 7 s to notice. While HTTP fails too,
 * the connection may yet outlast the outage.
 */
async function untilDead(peer, api) {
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
  const stats = await statsOf(peer);
  const pairs = stats.filter(({ type }) => type === "candidate-pair");
  const count = pairs.reduce((sum, pair) => sum + pair.bytesReceived + pair.responsesReceived, 0);
  // A browser without these counts gives NaN, which differs from itself and so is never silence.
  return { count, at: stats[0]?.timestamp };
}

function answers(api) {
  return api.fetch("GET", "/healthz", { timeout: ASK_MS }).catch(() => false);
}
