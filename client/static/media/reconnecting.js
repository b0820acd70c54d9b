// A MediaConnection that connects again by itself, for as long as the cause may pass.

import { Backoff } from "../lib/api.js";
import { MienError, isOutage } from "../lib/errors.js";
import { MediaConnection } from "./connection.js";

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
  #backoff = new Backoff(FIRST_RETRY_MS);
  #timer;

  /** As MediaConnection's, but the callback is error(error, { retrying }). */
  constructor(api, path, media, on) {
    this.#api = api;
    this.#path = path;
    this.#media = media;
    this.#on = on;
    this.#connect();
  }

  replace(tracks) {
    this.#media = { send: tracks };
    this.#connection.replace(tracks);
  }

  close() {
    clearTimeout(this.#timer);
    this.#connection.close();
  }

  #connect() {
    this.#connection = new MediaConnection(this.#api, this.#path, this.#media, {
      connected: (stream) => {
        this.#hasConnected = true;
        this.#backoff.reset();
        this.#on.connected(stream);
      },
      error: (error) => this.#failed(error),
    });
  }

  #failed(error) {
    let { code } = error;
    if (isOutage(error) && code !== "server_full") code = "server_unreachable";
    if (this.#hasConnected && SIGNS_OF_A_DROP.includes(code)) code = "media_lost";
    if (!PASSING.includes(code)) return this.#on.error(error, { retrying: false });
    this.#timer = setTimeout(() => this.#connect(), this.#backoff.next(error));
    // The server's own words for these are meant for a programmer, not for someone who waits.
    this.#on.error(new MienError(code), { retrying: true });
  }
}
