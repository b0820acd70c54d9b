// One WebRTC connection to the server, by WHIP (RFC 9725) or WHEP. It never stops a track.

import { MienError, isRefusal } from "../lib/errors.js";
import { useRelays } from "./relays.js";
import { untilDead } from "./silence.js";

const CONNECT_MS = 8000;
// Browsers often recover from "disconnected".
const RECOVER_MS = 3000;
// The server hangs up just before it says that a session has ended, which is no fault.
const HUNG_UP_MS = 1000;
// The server has no use for more, and refuses much more.
const LONGEST_SIDE = 1920;

const lost = () => new MienError("media_lost");

/** False where WebRTC is turned off, and in Firefox before 113. */
export const canCall = () => "connectionState" in (window.RTCPeerConnection?.prototype ?? {});

export class MediaLink {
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
