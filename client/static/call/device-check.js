// Lets the caller see and hear that their devices work, and choose others, before anything is sent.

import { el, setText } from "../lib/dom.js";
import { onLeave } from "../lib/page.js";
import { button, errorLine, field, heading, select } from "../lib/widgets.js";
import { cameraPreview, onCameraLost, openCamera, stopTracks } from "../media/camera.js";
import { LevelMeter } from "./level-meter.js";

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
      setText(problem, error.message);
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
