// What a trial call sends. A source has a `video`, begin() for when the call connects,
// and release().

import { onCameraLost, openCamera, stopTracks } from "../lib/camera.js";
import { createPreview } from "../lib/dom.js";
import { MienError } from "../lib/errors.js";

export const canSendFiles = "captureStream" in HTMLMediaElement.prototype;

export async function cameraSource({ failed }) {
  const stream = await openCamera();
  onCameraLost(stream, failed);
  return { video: createPreview(stream), begin() {}, release: () => stopTracks(stream) };
}

export async function fileSource(file, { ended, failed }) {
  const video = createPreview();
  const url = URL.createObjectURL(file);
  const release = () => {
    video.onerror = video.onended = null;
    video.pause();
    URL.revokeObjectURL(url);
  };
  await new Promise((resolve) => {
    video.onloadedmetadata = video.onerror = resolve;
    video.src = url;
  });
  if (video.error || !video.videoWidth) {
    release();
    throw new MienError("unplayable_file");
  }
  const unplayable = () => failed(new MienError("unplayable_file"));
  video.onended = ended;
  video.onerror = unplayable;
  // It waits for the connection, so that the first words are scored too.
  const begin = () => video.play().catch(({ name }) => name === "AbortError" || unplayable());
  return { video, begin, release };
}
