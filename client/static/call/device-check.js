// Lets the caller see and hear that their devices work, and choose others, before anything is sent.

import { el, setText } from "../lib/dom.js";
import { onLeave } from "../lib/page.js";
import { button, errorLine, field, heading, select, showError } from "../lib/widgets.js";
import { cameraPreview, onCameraLost, openCamera, stopTracks } from "../media/camera.js";

const TICK_MS = 80;
const SILENT_DB = -60;
// About -36 dB: above a quiet room, below a soft voice.
const HEARD_LEVEL = 0.4;
const ASKING = "Allow the camera and microphone when your browser asks.";
const ADVICE = "Be alone in the picture, with light on your face. Nothing is sent until you join.";

/** `join(stream)` takes the stream over. */
export function deviceCheckView({ join, failed }, signal) {
  const preview = cameraPreview();
  const meter = new LevelMeter();
  const choices = { video: select("camera", []), audio: select("microphone", []) };
  const note = el("p.muted", { role: "status" }, ASKING);
  const problem = errorLine();
  const joinButton = button("Join the call", handOver, "primary");
  const reopen = () => open({ video: choices.video.value, audio: choices.audio.value });
  const retry = Object.assign(button("Try again", reopen), { hidden: true });
  let stream = null;
  let latest = 0;

  function handOver() {
    const taken = stream;
    stream = null;
    join(taken);
  }

  async function open(devices) {
    const attempt = ++latest;
    const outdated = () => signal.aborted || attempt !== latest;
    joinButton.disabled = true;
    setText(problem, "");
    stopTracks(stream); // A phone opens one camera at a time.
    try {
      const opened = await openCamera(devices);
      if (outdated()) return stopTracks(opened);
      preview.srcObject = stream = opened;
      onCameraLost(stream, (error) => outdated() || failed(error));
      meter.listen(stream);
      setText(note, ADVICE);
      joinButton.disabled = false;
      retry.hidden = true;
      await listDevices(choices, stream);
    } catch (error) {
      if (outdated()) return;
      // The usual camera may be the busy one, and another one free.
      if (error.code === "camera_busy") await listDevices(choices);
      if (!devices && choices.video.length < 2) return failed(error);
      setText(note, "Choose another camera or microphone.");
      showError(problem, error);
      retry.hidden = false;
    }
  }

  onLeave(signal, () => {
    meter.close();
    stopTracks(stream);
  });
  open();
  const devices = [field("Camera", choices.video), field("Microphone", choices.audio)];
  return el(
    "section.card.medium.stack.device-check",
    el("div.titles", heading("Check your camera and microphone"), note),
    preview,
    meter.node,
    el("div.pair", { onchange: reopen }, devices),
    problem,
    retry,
    joinButton,
  );
}

/** Browsers name the devices only once the page is allowed to use them. */
async function listDevices(choices, stream) {
  const devices = await navigator.mediaDevices.enumerateDevices();
  for (const [kind, list] of Object.entries(choices)) {
    const track = stream?.getTracks().find((candidate) => candidate.kind === kind);
    const chosen = track?.getSettings().deviceId ?? list.value;
    const options = devices
      .filter((device) => device.kind === `${kind}input`)
      .map(({ label, deviceId }, index) => {
        return new Option(label || `Device ${index + 1}`, deviceId, false, deviceId === chosen);
      });
    list.replaceChildren(...options);
  }
}

/** Shows how loud the microphone is, and says in words once it has picked something up. */
class LevelMeter {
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
