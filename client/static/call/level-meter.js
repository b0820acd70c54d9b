// Shows how loud the microphone is, and says in words once it has picked something up.

import { el, setText } from "../lib/dom.js";

const TICK_MS = 80;
const SILENT_DB = -60;
// About -36 dB: above a quiet room, below a soft voice.
const HEARD_LEVEL = 0.4;

export class LevelMeter {
  #bar = el("progress.level", { value: 0, "aria-hidden": "true" });
  #note = el("p.small.muted", { role: "status" });
  node = el("div.field", this.#bar, this.#note);
  #context = null;
  #timer;

  listen(stream) {
    this.close();
    this.#context = new AudioContext();
    this.#context.resume().catch(() => {}); // Safari starts one that no tap made as suspended.
    const analyser = new AnalyserNode(this.#context, { fftSize: 4096 });
    this.#context.createMediaStreamSource(stream).connect(analyser);
    const samples = new Float32Array(analyser.fftSize);
    setText(this.#note, "Say a few words to test the microphone.");
    this.#timer = setInterval(() => {
      analyser.getFloatTimeDomainData(samples);
      const power = samples.reduce((sum, sample) => sum + sample ** 2, 0) / samples.length;
      const level = Math.max(0, 1 - (10 * Math.log10(power)) / SILENT_DB);
      this.#bar.value = level;
      if (level > HEARD_LEVEL) setText(this.#note, "Your microphone works.");
    }, TICK_MS);
  }

  close() {
    clearInterval(this.#timer);
    this.#context?.close();
    this.#context = null;
  }
}
