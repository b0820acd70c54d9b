// Records a camera's stream, alike for an enrolment and for the set-up check.

import { MienError } from "../lib/errors.js";

const TYPES = ["video/webm;codecs=vp8,opus", "video/webm", "video/mp4"];

/** Gives `stop()`, which resolves to the video as a Blob. It may be called more than once. */
export function record(stream, videoBitsPerSecond) {
  const mimeType = TYPES.find((type) => window.MediaRecorder?.isTypeSupported(type));
  if (!mimeType) throw new MienError("recording_unsupported");
  const chunks = [];
  const recorder = new MediaRecorder(stream, { mimeType, videoBitsPerSecond });
  recorder.ondataavailable = ({ data }) => chunks.push(data);
  const video = new Promise((resolve) => {
    recorder.onstop = () => resolve(new Blob(chunks, { type: mimeType.split(";")[0] }));
  });
  recorder.start(1000);
  return () => {
    if (recorder.state !== "inactive") recorder.stop();
    return video;
  };
}
