// The agent's own microphone and camera, which the caller hears and sees.

import { setText } from "../lib/dom.js";
import { onLeave } from "../lib/page.js";
import { button, guarded, showError } from "../lib/widgets.js";
import { cameraPreview, onCameraLost, openAgentDevice, stopTracks } from "../media/camera.js";
import { MediaConnection } from "../media/connection.js";

const DEVICES = { audio: "microphone", video: "camera" };
const LOST = "Your microphone and camera are off: their connection ended. Turn them on again.";

/** Gives a button for each device, and the agent's own picture. */
export function talkback({ api, path, problem }, signal) {
  const streams = { audio: null, video: null };
  const preview = cameraPreview();
  preview.classList.add("own");
  const buttons = Object.keys(DEVICES).map((kind) => {
    const toggle = () => (streams[kind] ? turnOff(kind) : turnOn(kind));
    return [kind, button("", guarded(problem, toggle))];
  });
  let connection = null;
  let isConnected = false;

  async function turnOn(kind) {
    streams[kind] = await openAgentDevice(kind);
    if (signal.aborted) return turnOff(kind);
    onCameraLost(streams[kind], error);
    send();
  }

  function turnOff(...kinds) {
    for (const kind of kinds) {
      stopTracks(streams[kind]);
      streams[kind] = null;
    }
    send();
  }

  /** One connection carries both, so that the lips stay with the voice. */
  function send() {
    const [audio, video] = Object.values(streams).map((stream) => stream?.getTracks()[0] ?? null);
    if (audio || video) {
      // It does not reconnect by itself: two agents would replace each other for ever.
      const on = { connected, error };
      connection?.replace({ audio, video });
      connection ??= new MediaConnection(
        api,
        `${path}/talkback/whip`,
        { send: { audio, video } },
        on,
      );
    } else {
      connection?.close();
      connection = null;
      isConnected = false;
    }
    draw();
  }

  function connected() {
    isConnected = true;
    draw();
  }

  function error({ code, message }) {
    turnOff("audio", "video");
    showError(problem, { code, message: code === "media_lost" ? LOST : message });
  }

  function draw() {
    for (const [kind, node] of buttons) {
      const isOn = Boolean(streams[kind]);
      node.classList.toggle("engaged", isOn && isConnected);
      const label = `Turn ${DEVICES[kind]} ${isOn ? "off" : "on"}`;
      setText(node, isOn && !isConnected ? "Connecting…" : label);
    }
    if (preview.srcObject !== streams.video) preview.srcObject = streams.video;
    preview.hidden = !streams.video;
  }

  draw();
  onLeave(signal, () => turnOff("audio", "video"));
  return [buttons.map(([, node]) => node), preview];
}
