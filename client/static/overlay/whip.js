// Sends one MediaStream to a session by WHIP (RFC 9725). It never stops the stream's tracks.

import { sessionPath } from "../lib/api.js";
import { MienError, isRefusal } from "../lib/errors.js";

const CONNECT_MS = 8000;
// Browsers often recover from "disconnected", and the server hangs up just before it says
// that a session is complete.
const RECOVER_MS = 5000;

export class WhipClient {
  #api;
  #on;
  #peer = null;
  #resource = null;
  #connected = false;
  #closed = false;
  #deadline;

  /** `on` holds the callbacks connected() and error(error). */
  constructor(api, session, stream, on) {
    this.#api = api;
    this.#on = on;
    this.#deadline = setTimeout(() => {
      this.#fail(new MienError(this.#resource ? "ice_failed" : "server_unreachable"));
    }, CONNECT_MS);
    this.#negotiate(session, stream).catch((error) => {
      if (isRefusal(error)) this.#fail(new MienError("dead_link"));
      else this.#fail(error instanceof MienError ? error : new MienError("publish_failed"));
    });
  }

  /** Carries on with another stream's tracks, which needs no new offer. */
  replace(stream) {
    if (this.#closed) return;
    for (const { sender, receiver } of this.#peer.getTransceivers()) {
      const track = stream.getTracks().find(({ kind }) => kind === receiver.track.kind);
      sender.replaceTrack(track ?? null).catch(() => this.#fail(new MienError("publish_failed")));
    }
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

  async #negotiate(session, stream) {
    const peer = new RTCPeerConnection({ iceServers: [], bundlePolicy: "max-bundle" });
    this.#peer = peer;
    peer.onconnectionstatechange = () => this.#stateChanged(peer.connectionState);
    for (const track of [stream.getAudioTracks()[0], stream.getVideoTracks()[0]]) {
      // One stream for both tracks gives them one clock, which the server aligns them by.
      if (track) peer.addTransceiver(track, { direction: "sendonly", streams: [stream] });
    }
    // The server ignores our candidates and learns our address from the connectivity checks.
    await peer.setLocalDescription();
    if (this.#closed) return;
    const response = await this.#api.fetch("POST", `${sessionPath(session)}/whip`, {
      headers: { "Content-Type": "application/sdp" },
      body: peer.localDescription.sdp,
      timeout: 2 * CONNECT_MS,
    });
    this.#resource = new URL(response.headers.get("Location"), response.url).href;
    // Closed while the offer was on its way: the server now holds a place that must be freed.
    if (this.#closed) return this.close();
    await peer.setRemoteDescription({ type: "answer", sdp: await response.text() });
    await keepFrameRate(peer.getSenders().find(({ track }) => track?.kind === "video"));
  }

  #stateChanged(state) {
    if (this.#closed) return;
    if (state === "connected") {
      clearTimeout(this.#deadline);
      if (this.#connected) return;
      this.#connected = true;
      this.#on.connected();
    } else if (this.#connected) {
      clearTimeout(this.#deadline);
      this.#deadline = setTimeout(() => this.#fail(new MienError("media_lost")), RECOVER_MS);
    } else if (state === "failed") {
      this.#fail(new MienError("ice_failed"));
    }
  }

  #fail(error) {
    if (this.#closed) return;
    this.close();
    this.#on.error(error);
  }
}

/** Motion is what is scored, so a poor link should cost pixels and not frames. */
async function keepFrameRate(sender) {
  if (!sender) return;
  const parameters = sender.getParameters();
  parameters.degradationPreference = "maintain-framerate";
  await sender.setParameters(parameters).catch(() => {}); // Not every browser has the setting.
}
