// The caller's own picture in the overlay, which sends it and shows hints and challenges.

import "../mien-overlay.js";
import { hasEnded } from "../lib/api.js";
import { el } from "../lib/dom.js";
import { keepAwake, onLeave } from "../lib/page.js";
import { cameraPreview, onCameraLost, stopTracks } from "../media/camera.js";

/** It takes the stream over. `ended(state)` is called at the session's end. */
export function callersOverlay({ api, id, stream, ended, failed }, signal) {
  const attributes = { session: id, token: api.credential, "publish-token": api.credential };
  const overlay = el("mien-overlay", attributes, cameraPreview(stream));
  overlay.addEventListener("mien-error", ({ detail }) => detail.retrying || failed(detail));
  overlay.addEventListener("mien-state", ({ detail }) => {
    if (hasEnded(detail.state)) ended(detail.state);
  });
  overlay.addEventListener("mien-challenge", () => {
    // On a phone held sideways, a challenge is below the edge of the screen.
    if (overlay.getAttribute("challenge") === "pending")
      overlay.scrollIntoView({ block: "nearest" });
  });
  keepAwake(signal);
  onCameraLost(stream, failed);
  onLeave(signal, () => {
    overlay.remove();
    stopTracks(stream);
  });
  return overlay;
}
