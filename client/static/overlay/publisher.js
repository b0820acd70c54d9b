// Publishes whatever a <video> plays, from when it has something to play.

import { Api } from "../lib/api.js";
import { stopTracks } from "../lib/camera.js";
import { MienError } from "../lib/errors.js";
import { WhipClient } from "./whip.js";

const SOURCE_WAIT_MS = 8000;

export class Publisher {
  /** The stream being sent, or null. */
  stream = null;
  connected = false;
  #api;
  #session;
  #on;
  #video = null;
  #captured = null;
  #whip = null;
  #sourceTimer;

  /** `on` holds the callbacks connected() and error(error, { retrying }). */
  constructor({ server, session, token }, on) {
    this.#api = new Api(token, server);
    this.#session = session;
    this.#on = on;
    this.#sourceTimer = setTimeout(() => {
      on.error(new MienError(isSecureContext ? "no_media" : "insecure_origin"), { retrying: true });
    }, SOURCE_WAIT_MS);
  }

  follow(video) {
    if (video === this.#video) return;
    this.#video?.removeEventListener("loadedmetadata", this.#send);
    this.#video = video;
    video?.addEventListener("loadedmetadata", this.#send);
    if (video?.srcObject || video?.readyState) this.#send();
  }

  close() {
    clearTimeout(this.#sourceTimer);
    this.follow(null);
    this.#whip?.close();
    this.#releaseCapture();
    this.stream = null;
    this.connected = false;
  }

  #send = () => {
    const video = this.#video;
    if (video.srcObject && video.srcObject === this.stream) return;
    clearTimeout(this.#sourceTimer);
    this.#releaseCapture();
    try {
      this.stream =
        video.srcObject instanceof MediaStream
          ? video.srcObject
          : (this.#captured = video.captureStream());
    } catch {
      // The method is missing, or the video comes from another origin.
      return this.#fail(new MienError("capture_unsupported"));
    }
    if (this.#whip) return this.#whip.replace(this.stream);
    this.#whip = new WhipClient(this.#api, this.#session, this.stream, {
      connected: () => {
        this.connected = true;
        this.#on.connected();
      },
      error: (error) => this.#fail(error),
    });
  };

  /** Captured tracks are ours to stop. Those of a `srcObject` belong to the page. */
  #releaseCapture() {
    stopTracks(this.#captured);
    this.#captured = null;
  }

  #fail(error) {
    this.close();
    this.#on.error(error, { retrying: false });
  }
}
