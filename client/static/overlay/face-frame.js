// In a meeting: a frame on the video, around the face that mien follows.

import { svg } from "../lib/dom.js";

const MARGIN = 0.15; // of the face's size, so that the line covers none of it
const SAME_SHAPE = 0.01;

export const faceFrame = () => svg("svg", { id: "faces", "aria-hidden": "true" }, svg("rect"));

/** `faces` is that of the last event, or null. It may be about a picture that has since changed. */
export function drawFaceFrame(root, faces, video) {
  const frame = root.getElementById("faces");
  const shape = faces?.width / faces?.height / (video?.videoWidth / video?.videoHeight);
  const face = Math.abs(shape - 1) < SAME_SHAPE && faces.followed;
  frame.toggleAttribute("hidden", !face);
  if (!face) return;
  frame.setAttribute("viewBox", `0 0 ${faces.width} ${faces.height}`);
  const box = {
    x: (face.x - MARGIN * face.width) * faces.width,
    y: (face.y - MARGIN * face.height) * faces.height,
    width: (1 + 2 * MARGIN) * face.width * faces.width,
    height: (1 + 2 * MARGIN) * face.height * faces.height,
    rx: MARGIN * face.width * faces.width,
  };
  for (const [name, value] of Object.entries(box)) frame.firstChild.setAttribute(name, value);
}
