// <mien-overlay>: attributes in, DOM events out. See docs/overlay.md.

import { hasEnded } from "./lib/api.js";
import { Panel } from "./overlay/panel.js";
import { Publisher } from "./overlay/publisher.js";
import { Subscription } from "./overlay/subscription.js";
import { ViewState } from "./overlay/view-state.js";

const TICK_MS = 200;

export class MienOverlay extends HTMLElement {
  static observedAttributes = ["server", "session", "token", "publish-token", "hint"];

  #panel = new Panel(this.attachShadow({ mode: "open" }));
  #viewState = new ViewState();
  #subscription = null;
  #publisher = null;
  #connected = false;
  #errors = { events: null, publisher: null };
  #changed = new Set();
  #announced = {};
  #ticker;

  constructor() {
    super();
    this.shadowRoot.addEventListener("slotchange", () => this.#update());
  }

  /** The MediaStream being published, or null. */
  get stream() {
    return this.#publisher?.stream ?? null;
  }

  connectedCallback() {
    addEventListener("pagehide", this.#stop);
    addEventListener("pageshow", this.#restored);
    this.attributeChangedCallback("session");
  }

  disconnectedCallback() {
    removeEventListener("pagehide", this.#stop);
    removeEventListener("pageshow", this.#restored);
    this.#stop();
  }

  attributeChangedCallback(name, before, after = "") {
    if (before === after) return;
    if (name === "hint") return this.#draw();
    // Attributes are set one by one; act once they all are.
    if (!this.#changed.size) queueMicrotask(() => this.#applyChanges());
    this.#changed.add(name);
  }

  #applyChanges() {
    const publisherOnly = this.#changed.size === 1 && this.#changed.has("publish-token");
    this.#changed.clear();
    if (!this.isConnected) return;
    if (publisherOnly) this.#stopPublishing();
    else this.#start();
    this.#errors.publisher = null;
    this.#update();
  }

  #restored = ({ persisted }) => persisted && this.connectedCallback();

  #start() {
    this.#stop();
    this.#viewState = new ViewState();
    this.#errors.events = null;
    this.#announced = {};
    const target = this.#target("token");
    if (!target) return;
    this.#ticker = setInterval(() => this.#update(), TICK_MS);
    this.#subscription = new Subscription(target, {
      session: (session) => {
        this.#viewState.applySession(session);
        this.#update();
      },
      event: (event) => this.#receive(event),
      connected: (connected) => {
        this.#connected = connected;
        if (connected) this.#errors.events = null;
      },
      error: (error, { retrying }) => {
        if (!retrying) this.#stopPublishing();
        this.#report("events", error, retrying);
      },
    });
  }

  #stop = () => {
    clearInterval(this.#ticker);
    this.#subscription?.close();
    this.#subscription = null;
    this.#connected = false;
    this.#stopPublishing();
  };

  #target(tokenAttribute) {
    const server = this.getAttribute("server") || new URL(import.meta.url).origin;
    const session = this.getAttribute("session");
    const token = this.getAttribute(tokenAttribute);
    return session && token ? { server, session, token } : null;
  }

  #publish() {
    if (this.#changed.size) return; // Whatever began now would be restarted in a moment.
    const target = this.#target("publish-token");
    const open = this.#subscription && ["created", "live"].includes(this.#viewState.state);
    const gaveUp = Object.values(this.#errors).some((error) => error?.retrying === false);
    if (!target || !open || gaveUp) return;
    this.#publisher ??= new Publisher(target, {
      connected: () => {
        // What broke the media has most likely broken the socket too.
        if (this.#errors.publisher?.code === "media_lost") this.#subscription.renew();
        this.#errors.publisher = null;
        this.#emit("mien-publish", {});
      },
      error: (error, { retrying }) => this.#report("publisher", error, retrying),
    });
    this.#publisher.follow(this.querySelector("video"));
  }

  #stopPublishing() {
    this.#publisher?.close();
    this.#publisher = null;
  }

  #receive(event) {
    this.#viewState.applyEvent(event);
    // Draw first, so that a listener finds the attributes already up to date.
    const shown = this.#draw();
    if (event.type === "score") this.#announced.expiry = false;
    if (event.verdict) this.#emit("mien-verdict", event);
    if (shown.hint?.seq === event.seq) this.#emit("mien-hint", event);
    if (event.type === "challenge") this.#emit("mien-challenge", event);
    this.#announce(shown);
  }

  #report(source, { code, message }, retrying) {
    this.#errors[source] = { code, message, retrying };
    this.#draw();
    this.#emit("mien-error", { code, message, retrying });
  }

  #update() {
    this.#publish();
    this.#announce(this.#draw());
  }

  #draw() {
    const shown = this.#viewState.at(this.#subscription?.now() ?? NaN);
    this.#reflect("verdict", shown.verdict);
    this.#reflect("state", shown.state);
    this.#reflect("challenge", shown.challenge?.status ?? null);
    this.#reflect("liveness", shown.liveness);
    this.toggleAttribute("stale", shown.stale);
    const token = this.getAttribute("token");
    this.#panel.draw(shown, {
      hasSession: this.#target("token") !== null,
      forCaller: shown.verdict === null || token === this.getAttribute("publish-token"),
      video: this.querySelector("video"),
      connected: this.#connected,
      publishing: this.hasAttribute("publish-token"),
      sending: this.#publisher?.connected ?? false,
      ownHint: this.getAttribute("hint"),
      error: this.#errors.events ?? this.#errors.publisher,
    });
    return shown;
  }

  #announce({ state, stale, verdict }) {
    if (hasEnded(state)) this.#stopPublishing();
    if (stale && verdict === "inconclusive" && !this.#announced.expiry) {
      this.#announced.expiry = true;
      this.#emit("mien-verdict", { type: "expired", verdict });
    }
    if (state && state !== this.#announced.state) {
      this.#announced.state = state;
      this.#emit("mien-state", { state });
    }
  }

  #reflect(name, value) {
    if (value === null) this.removeAttribute(name);
    else if (this.getAttribute(name) !== value) this.setAttribute(name, value);
  }

  #emit(type, detail) {
    this.dispatchEvent(new CustomEvent(type, { detail, bubbles: true, composed: true }));
  }
}

if (!customElements.get("mien-overlay")) customElements.define("mien-overlay", MienOverlay);
