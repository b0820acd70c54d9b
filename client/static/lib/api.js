// HTTP calls to a mien server, and repeating them. Each one fails with a MienError.

import { MienError, responseError } from "./errors.js";

const LONGEST_RETRY_MS = 4000;
const TIMEOUT_MS = 8000;
/** A session ends only once its last seconds are scored, and a busy server may be far behind. */
export const ENDING = { timeout: 150_000 };

export const sessionPath = (id) => `/v1/sessions/${encodeURIComponent(id)}`;
export const profilePath = (id) => `/v1/profiles/${encodeURIComponent(id)}`;
export const enrolmentPath = (id) => `/v1/enrolments/${encodeURIComponent(id)}`;

export const hasEnded = (state) => ["completed", "expired", "cancelled"].includes(state);

/** Whether the server is still measuring a profile's or an enrolment's videos. */
export const isMeasuring = (record) => record.status === "processing" || record.adding_clips;

/** AbortSignal.timeout, which Safari lacks before version 16. */
export function abortAfter(ms) {
  const controller = new AbortController();
  setTimeout(() => controller.abort(), ms);
  return controller.signal;
}

export class Api {
  constructor(credential, server = location.origin) {
    this.credential = credential;
    this.server = server.replace(/\/+$/, "");
  }

  /** Resolves to the Response. `path` may also be a whole URL, as a Location header may be. */
  async fetch(method, path, { headers, timeout = TIMEOUT_MS, ...options } = {}) {
    // fetch() reports a credential that cannot be a header as if the network had failed.
    if (!/^[\x20-\x7e]+$/.test(this.credential)) {
      throw new MienError("unauthorized", "That is not a valid key or token.", 401);
    }
    let response;
    try {
      response = await fetch(path.startsWith("/") ? this.server + path : path, {
        method,
        headers: { Authorization: `Bearer ${this.credential}`, ...headers },
        cache: "no-store",
        signal: abortAfter(timeout),
        ...options,
      });
    } catch {
      throw new MienError("server_unreachable");
    }
    if (response.ok) return response;
    const error = responseError(response.status, await response.text().catch(() => ""));
    error.retryAfter = Number(response.headers.get("Retry-After")) || null;
    throw error;
  }

  socketAddress(path) {
    const url = new URL(this.server + path, location.href);
    url.protocol = url.protocol.replace("http", "ws");
    return url;
  }

  async json(method, path, body, options = {}) {
    const content = body && {
      body: JSON.stringify(body),
      headers: { "Content-Type": "application/json" },
    };
    const response = await this.fetch(method, path, { ...content, ...options });
    return response.status === 204 ? null : response.json();
  }

  /** Sends a form. XMLHttpRequest, because fetch() does not report an upload's progress. */
  upload(path, form, onProgress, method = "POST") {
    return new Promise((resolve, reject) => {
      const request = new XMLHttpRequest();
      request.open(method, this.server + path);
      request.setRequestHeader("Authorization", `Bearer ${this.credential}`);
      request.upload.onprogress = ({ loaded, total }) => total && onProgress(loaded / total);
      request.onerror = () => reject(new MienError("server_unreachable"));
      request.onload = () => {
        const { status, responseText } = request;
        if (status === 202) resolve(JSON.parse(responseText));
        else reject(responseError(status, responseText));
      };
      request.send(form);
    });
  }
}

/** How long to wait before trying the server again. */
export class Backoff {
  #first;
  #delay;

  constructor(firstMs) {
    this.#first = firstMs;
    this.reset();
  }

  reset() {
    this.#delay = this.#first;
  }

  /** In ms. It is spread, or all who lost one server would come to the next at once. */
  next(error) {
    const wait = error?.retryAfter ? error.retryAfter * 1000 : this.#delay;
    this.#delay = Math.min(this.#delay * 2, LONGEST_RETRY_MS);
    return wait * (1 + Math.random() / 4);
  }
}

/**
 * Yields the record at `path` every `ms` until the signal aborts. An outage is waited out, and
 * any other failure is thrown.
 */
export async function* poll(api, path, ms, signal) {
  while (true) {
    await new Promise((resolve) => setTimeout(resolve, ms));
    if (signal.aborted) return;
    const record = await api.json("GET", path).catch((error) => {
      if (error.code !== "server_unreachable" && !signal.aborted) throw error;
    });
    if (record && !signal.aborted) yield record;
  }
}
