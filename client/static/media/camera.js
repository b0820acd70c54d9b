// Opens the camera and microphone, alike for enrolment and for calls.

import { el } from "../lib/dom.js";
import { MienError } from "../lib/errors.js";

const CONSTRAINTS = {
  video: {
    width: { ideal: 640 },
    height: { ideal: 480 },
    frameRate: { ideal: 30 },
    facingMode: { ideal: "user" },
  },
  // Both reshape the voice that is being measured. They are wishes, never `exact`: Safari has
  // neither, and must still open the microphone.
  audio: { noiseSuppression: false, autoGainControl: false },
};

const CODES = {
  NotAllowedError: "permission_denied",
  SecurityError: "permission_denied",
  NotFoundError: "no_camera",
  OverconstrainedError: "no_camera",
};

/** `devices` may name the `video` and the `audio` device by id. */
export async function openCamera(devices = {}) {
  if (!isSecureContext) throw new MienError("insecure_origin");
  if (!navigator.mediaDevices) throw new MienError("no_camera");
  const wanted = (kind) => ({
    ...CONSTRAINTS[kind],
    ...(devices[kind] && { deviceId: { exact: devices[kind] } }),
  });
  try {
    const constraints = { video: wanted("video"), audio: wanted("audio") };
    return await navigator.mediaDevices.getUserMedia(constraints);
  } catch (error) {
    throw new MienError(CODES[error.name] ?? "camera_busy");
  }
}

/** The agent's "audio" or "video". The picture is small, to leave room on the caller's link. */
export async function openAgentDevice(kind) {
  const wanted = kind === "audio" || { width: 480, height: 360, frameRate: 20 };
  try {
    return await navigator.mediaDevices.getUserMedia({ [kind]: wanted });
  } catch (error) {
    const ofCamera = CODES[error.name] ?? "camera_busy";
    throw new MienError(kind === "audio" ? "microphone_unavailable" : ofCamera);
  }
}

/** Calls back when a device is unplugged or its permission is withdrawn, but not on stop(). */
export function onCameraLost(stream, callback) {
  for (const track of stream.getTracks()) {
    track.addEventListener("ended", () => callback(new MienError("camera_lost")));
  }
}

export function stopTracks(stream) {
  for (const track of stream?.getTracks() ?? []) track.stop();
}

/** A silent inline video. A camera's picture is mirrored on screen only, not in the stream. */
export function cameraPreview(stream = null) {
  const video = el("video.mirrored", { "aria-label": "Your camera" });
  return Object.assign(video, {
    muted: true,
    playsInline: true,
    autoplay: true,
    srcObject: stream,
  });
}
