// Has the server try a few seconds of the camera and microphone, and says what to change.
// It only advises: whatever comes of it, the person can go on.

import { el, setText } from "../lib/dom.js";
import { icon, setIcon } from "../lib/icons.js";
import { button } from "../lib/widgets.js";
import { record } from "./recording.js";

const SETTLE_MS = 2000; // A camera adjusts to the light, and the person reads what is coming.
const TALK_MS = 4000;
const QUIET_MS = 4300;
const ANSWER_MS = 60_000;
const BITS_A_SECOND = 1.5e6;
const SOUND = "/setup-sound.wav";

const STEPS = {
  settle: "Checking your set-up. You will be asked to talk, and then to stay quiet.",
  talk: "Face the camera, and count aloud to ten.",
  quiet: "Now stay quiet. A sound plays.",
  send: "Checking…",
};
const FINE = {
  not_heard: "Light, framing and frame rate are fine, and no echo was heard.",
  not_checked: "Light, framing and frame rate are fine. Echo could not be checked.",
};
const CHANGE = "Change this if you can, and check again. You can also go on as it is.";
const FAILED = "Your set-up could not be checked just now. You can go on without that.";
const TOO_OFTEN = "Wait a minute before you check again. You can also go on now.";

export class SetupCheck {
  #api;
  #path;
  #stream = null;
  #running = null;
  #words = el("p");
  #hints = el("ul.advice");
  #again = button("Check again", () => this.start(this.#stream));
  // One region, read out whole, so that a screen reader gives the hints and what to do next.
  #status = el("div.field", { role: "status", "aria-atomic": "true" }, this.#hints, this.#words);
  node = el(
    "div#setup.setup",
    { role: "group", "aria-label": "Set-up check", hidden: true },
    icon("waiting"),
    el("div.field", this.#status, el("div.actions", this.#again)),
  );

  /** `path` is the route that takes this credential's recordings. */
  constructor(api, path) {
    this.#api = api;
    this.#path = path;
  }

  /** Checks this stream, in place of any check that is running. */
  async start(stream) {
    this.#running?.abort();
    this.#stream = stream;
    this.#running = new AbortController();
    const { signal } = this.#running;
    this.node.hidden = false;
    this.#show("settle", "");
    try {
      const { hints, echo } = await this.#check(signal);
      if (signal.aborted) return;
      if (hints.length) this.#show("advice", CHANGE, hints);
      else this.#show("fine", FINE[echo] ?? FINE.not_checked);
    } catch (error) {
      if (!signal.aborted) this.#show("failed", error.code === "rate_limited" ? TOO_OFTEN : FAILED);
    }
  }

  /** Ends the recording and the sound at once, and sends nothing more. */
  stop() {
    this.#running?.abort();
    this.node.hidden = true;
  }

  async #check(signal) {
    const step = (name, ms) => {
      if (!signal.aborted) this.#show(name, STEPS[name]);
      return pause(ms, signal);
    };
    const sound = loadSound(signal);
    await pause(100, signal); // A region that has only just appeared is not read out.
    await step("settle", SETTLE_MS);
    const stopRecording = record(this.#stream, BITS_A_SECOND);
    signal.addEventListener("abort", stopRecording);
    const began = performance.now();
    await step("talk", TALK_MS);
    let query = "";
    if (await sound.play()) {
      query = `?quiet_from=${((performance.now() - began) / 1000).toFixed(1)}`;
      await step("quiet", QUIET_MS);
    }
    sound.stop();
    const body = await stopRecording();
    await step("send", 0);
    const sending = new AbortController();
    signal.addEventListener("abort", () => sending.abort());
    setTimeout(() => sending.abort(), ANSWER_MS);
    return this.#api.json("POST", this.#path + query, null, { body, signal: sending.signal });
  }

  #show(state, words, hints = []) {
    const shapes = { fine: "genuine", advice: "hint", failed: "inconclusive", talk: "live" };
    const tones = { fine: "good", advice: "warn" };
    Object.assign(this.node.dataset, { state, tone: tones[state] ?? "brand" });
    setIcon(this.node, shapes[state] ?? "waiting");
    setText(this.#words, words);
    const items = hints.map(({ code, message }) => el("li", { "data-code": code }, message));
    this.#hints.replaceChildren(...items);
    // It stays while it has the keyboard's focus, which would otherwise be lost.
    this.#again.hidden = state in STEPS && document.activeElement !== this.#again;
  }
}

function pause(ms, signal) {
  return new Promise((resolve, reject) => {
    setTimeout(() => (signal.aborted ? reject(new Error("stopped")) : resolve()), ms);
  });
}

/** The voice whose echo is listened for. It plays from an <audio>, as the agent's voice does. */
function loadSound(signal) {
  const audio = new Audio();
  fetch(SOUND, { signal })
    .then((response) => response.blob())
    .then((blob) => (audio.src = URL.createObjectURL(blob)))
    .catch(() => {});

  function stop() {
    audio.pause();
    URL.revokeObjectURL(audio.src);
  }

  async function play() {
    if (!audio.src) return false;
    // A browser may refuse to play without a tap.
    return audio.play().then(
      () => true,
      () => false,
    );
  }

  signal.addEventListener("abort", stop);
  return { play, stop };
}
