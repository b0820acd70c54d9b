// A MediaConnection that connects again by itself, for as long as the cause may pass.

import { Backoff } from "../lib/api.js";
import { MienError, isOutage } from "../lib/errors.js";
import { MediaConnection } from "./connection.js";
import { SocketConnection, canSendBySocket } from "./socket-connection.js";

const FIRST_RETRY_MS = 500;
// A connection that dropped still holds its place at the server for some seconds.
const PASSING = ["media_lost", "server_unreachable", "server_full", "already_publishing"];
// A network that carried the call before is down, not unfit for it; and the other publisher is
// our own last connection.
const SIGNS_OF_A_DROP = ["ice_failed", "already_publishing", "server_unreachable"];

export class ReconnectingMedia {
  #api;
  #path;
  #media;
  #on;
  #connection;
  #hasConnected = false;
  /** Why WebRTC did not get through, while the media socket takes its place. */
  #blocked = null;
  #backoff = new Backoff(FIRST_RETRY_MS);
  #timer;

  /**
   * As MediaConnection's, but the callback is error(error, { retrying }). If `media` has a
   * `socketPath`, what it sends falls back on that socket.
   */
  constructor(api, path, media, on) {
    this.#api = api;
    this.#path = path;
    this.#media = media;
    this.#on = on;
    this.#connect();
  }

  replace(tracks) {
    this.#media = { ...this.#media, send: tracks };
    this.#connection.replace(tracks);
  }

  picturesReceived() {
    return this.#connection.picturesReceived();
  }

  close() {
    clearTimeout(this.#timer);
    this.#connection.close();
  }

  #connect() {
    const Connection = this.#blocked ? SocketConnection : MediaConnection;
    const path = this.#blocked ? this.#media.socketPath : this.#path;
    this.#connection = new Connection(this.#api, path, this.#media, {
      connected: (stream) => {
        this.#hasConnected = true;
        this.#backoff.reset();
        this.#on.connected(stream);
      },
      error: (error) => this.#failed(error),
    });
  }

  #failed(error) {
    if (error.code === "ice_failed" && this.#media.socketPath && canSendBySocket()) {
      this.#blocked = error;
      this.#timer = setTimeout(() => this.#connect(), FIRST_RETRY_MS); // The place is then free.
      return;
    }
    if (error.code === "socket_failed") [error, this.#blocked] = [this.#blocked, null];
    let { code } = error;
    if (isOutage(error) && code !== "server_full") code = "server_unreachable";
    if (this.#hasConnected && SIGNS_OF_A_DROP.includes(code)) code = "media_lost";
    if (!PASSING.includes(code)) return this.#on.error(error, { retrying: false });
    this.#timer = setTimeout(() => this.#connect(), this.#backoff.next(error));
    // The server's own words for these are meant for a programmer, not for someone who waits.
    this.#on.error(new MienError(code), { retrying: true });
  }
}
