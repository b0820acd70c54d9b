// Asks the agent to share the browser tab of their meeting, with its sound.

import { MienError, SPECIAL_MESSAGES } from "../../lib/errors.js";
import { stopTracks } from "../../media/camera.js";

const WISHES = {
  video: {
    displaySurface: "browser",
    cursor: "never",
    width: { max: 2560 },
    height: { max: 1440 },
    frameRate: { ideal: 30 },
  },
  // Each of these reshapes the voice that is being measured.
  audio: { echoCancellation: false, noiseSuppression: false, autoGainControl: false },
  // This tab, or the whole screen, would show the person twice.
  selfBrowserSurface: "exclude",
  monitorTypeSurfaces: "exclude",
  surfaceSwitching: "exclude",
};

/** Throws where this browser cannot share a tab's sound, or cannot cut a tile out of it. */
export function requireTabCapture() {
  if (!isSecureContext) throw new MienError("insecure_origin", SPECIAL_MESSAGES.insecure_capture);
  const canCut = window.MediaStreamTrackProcessor && window.MediaStreamTrackGenerator;
  if (!navigator.mediaDevices?.getDisplayMedia || !canCut) {
    throw new MienError("tab_capture_unsupported");
  }
}

/** Resolves to a stream with a picture and sound. It needs a click or a key just before. */
export async function shareTab() {
  const controller = window.CaptureController && new CaptureController();
  const stream = await navigator.mediaDevices
    .getDisplayMedia({ ...WISHES, controller })
    .catch(({ name }) => {
      throw new MienError(name === "NotAllowedError" ? "tab_not_shared" : "tab_capture_failed");
    });
  try {
    controller?.setFocusBehavior("no-focus-change"); // The next step is on this page.
  } catch {
    // It was too late, and the browser has switched to the meeting. The agent comes back.
  }
  if (stream.getAudioTracks().length) return stream;
  stopTracks(stream);
  throw new MienError("sound_not_shared");
}
