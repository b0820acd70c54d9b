// Lets the caller see and hear that their devices work, and choose others, before they join.

import { sessionPath } from "../lib/api.js";
import { el, setText } from "../lib/dom.js";
import { onLeave } from "../lib/page.js";
import { button, errorLine, field, heading, select, showError } from "../lib/widgets.js";
import { cameraPreview, onCameraLost, openCamera, stopTracks } from "../media/camera.js";
import { SetupCheck } from "../media/setup-check.js";

const TICK_MS = 80;
const SILENT_DB = -60;
const ASKING = "Allow the camera and microphone when your browser asks.";
const ADVICE =
  "Nobody sees you until you join. A few seconds are sent to check your set-up, and are not kept.";

/** `join(stream)` takes the stream over. */
export function deviceCheckView({ api, id, join, failed }, signal) {
  const preview = cameraPreview();
  const meter = new LevelMeter();
  const setup = new SetupCheck(api, `${sessionPath(id)}/setup-check`);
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
    setup.stop();
    stopTracks(stream); // A phone opens one camera at a time.
    try {
      const opened = await openCamera(devices);
      if (outdated()) return stopTracks(opened);
      preview.srcObject = stream = opened;
      onCameraLost(stream, (error) => outdated() || failed(error));
      meter.listen(stream);
      setup.start(stream);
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
    setup.stop();
    stopTracks(stream);
  });
  open();
  const devices = [field("Camera", choices.video), field("Microphone", choices.audio)];
  return el(
    "section.card.medium.stack.device-check",
    el("div.titles", heading("Check your camera and microphone"), note),
    preview,
    meter.node,
    setup.node,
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

/** Shows how loud the microphone is. The set-up check says in words if it hears nothing. */
class LevelMeter {
  node = el("progress.level", { value: 0, "aria-hidden": "true" });
  #context = null;
  #timer;

  listen(stream) {
    this.close();
    this.#context = new AudioContext();
    this.#context.resume().catch(() => {}); // Safari starts one that no tap made as suspended.
    const analyser = new AnalyserNode(this.#context, { fftSize: 4096 });
    this.#context.createMediaStreamSource(stream).connect(analyser);
    const samples = new Float32Array(analyser.fftSize);
    this.#timer = setInterval(() => {
      analyser.getFloatTimeDomainData(samples);
      const power = samples.reduce((sum, sample) => sum + sample ** 2, 0) / samples.length;
      this.node.value = Math.max(0, 1 - (10 * Math.log10(power)) / SILENT_DB);
    }, TICK_MS);
  }

  close() {
    clearInterval(this.#timer);
    this.#context?.close();
    this.#context = null;
  }
}
