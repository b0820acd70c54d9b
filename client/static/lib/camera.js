// Opens the camera and microphone, alike for enrolment and for calls.

import { MienError } from "./errors.js";

const CONSTRAINTS = {
  video: {
    width: { ideal: 640 },
    height: { ideal: 480 },
    frameRate: { ideal: 30 },
    facingMode: { ideal: "user" },
  },
  // Both reshape the voice that is being measured.
  audio: { noiseSuppression: false, autoGainControl: false },
};

const CODES = {
  NotAllowedError: "permission_denied",
  SecurityError: "permission_denied",
  NotFoundError: "no_camera",
  OverconstrainedError: "no_camera",
};

export async function openCamera() {
  if (!isSecureContext) throw new MienError("insecure_origin");
  if (!navigator.mediaDevices) throw new MienError("no_camera");
  try {
    return await navigator.mediaDevices.getUserMedia(CONSTRAINTS);
  } catch (error) {
    throw new MienError(CODES[error.name] ?? "camera_busy");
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

export function setMuted(stream, muted) {
  for (const track of stream?.getAudioTracks() ?? []) track.enabled = !muted;
}
