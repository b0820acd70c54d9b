// Publishes whatever a <video> plays, for as long as it has something to play.

import { Api, sessionPath } from "../lib/api.js";
import { MienError, SPECIAL_MESSAGES } from "../lib/errors.js";
import { stopTracks } from "../media/camera.js";
import { ReconnectingMedia } from "../media/reconnecting.js";

const SOURCE_WAIT_MS = 8000;

export class Publisher {
  /** The stream being sent, or null. */
  stream = null;
  connected = false;
  #api;
  #path;
  #on;
  #capture = null;
  #connection = null;
  #sourceTimer = null;

  /** `on` holds the callbacks connected() and error(error, { retrying }). */
  constructor({ server, session, token }, on) {
    this.#api = new Api(token, server);
    this.#path = sessionPath(session);
    this.#on = on;
  }

  /** Call it often: no event tells of a track that a script adds to a stream or removes. */
  follow(video) {
    try {
      this.stream = this.#streamOf(video);
    } catch {
      // captureStream() is missing, or the video comes from another origin.
      return this.#failed(new MienError("capture_unsupported"), { retrying: false });
    }
    const tracks = { audio: this.#liveTrack("audio"), video: this.#liveTrack("video") };
    this.#connection?.replace(tracks);
    if (!tracks.audio && !tracks.video) {
      this.#sourceTimer ??= setTimeout(() => this.#closeEmptyConnection(), SOURCE_WAIT_MS);
      return;
    }
    clearTimeout(this.#sourceTimer);
    this.#sourceTimer = null;
    this.#connection ??= new ReconnectingMedia(
      this.#api,
      `${this.#path}/whip`,
      { send: tracks, socketPath: `${this.#path}/media` },
      {
        connected: () => {
          this.connected = true;
          this.#on.connected();
        },
        error: (error, outlook) => this.#failed(error, outlook),
      },
    );
  }

  close() {
    clearTimeout(this.#sourceTimer);
    this.#connection?.close();
    this.#releaseCapture();
    this.stream = null;
    this.connected = false;
  }

  #streamOf(video) {
    const isStream = video?.srcObject instanceof MediaStream;
    const playsFile = !isStream && video?.readyState > 0;
    const captured = this.#capture?.video === video && this.#capture?.source === video?.currentSrc;
    if (!playsFile || !captured) this.#releaseCapture();
    if (!playsFile) return isStream ? video.srcObject : null;
    this.#capture ??= { video, source: video.currentSrc, stream: video.captureStream() };
    return this.#capture.stream;
  }

  #liveTrack(kind) {
    const usable = (track) => track.kind === kind && track.readyState === "live";
    return this.stream?.getTracks().find(usable) ?? null;
  }

  /** Captured tracks are ours to stop. Those of a `srcObject` belong to the page. */
  #releaseCapture() {
    stopTracks(this.#capture?.stream);
    this.#capture = null;
  }

  /** An empty connection would hold a place at the server, and keep the session from ending. */
  #closeEmptyConnection() {
    this.#connection?.close();
    this.#connection = null;
    this.#failed(new MienError(isSecureContext ? "no_media" : "insecure_origin"), {
      retrying: true,
    });
  }

  #failed(error, { retrying }) {
    this.connected = false;
    if (!retrying) this.close();
    if (error.code === "dead_link") error.message = SPECIAL_MESSAGES.publish_token;
    this.#on.error(error, { retrying });
  }
}
