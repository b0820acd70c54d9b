// A shared tab, and the stream of one part of it, cut out frame by frame at its full size.
//
// Frames drive all of it. A hidden page gets no animation frames, and its timers run once a second.

import { stopTracks } from "../../media/camera.js";
import { LONGEST_SIDE } from "../../media/connection.js";

const LOOK_EVERY_MICROSECONDS = 500_000;
const LOOK_WIDTH = 1000; // Borders show in every second or third pixel too.
const WAITING_FRAMES = 3;

export const WHOLE = Object.freeze({ x: 0, y: 0, width: 1, height: 1 });

/** It fires "look" when it has a new `picture`, and "ended" when the agent stops sharing. */
export class SharedTab extends EventTarget {
  /** The tab as it was shared. It stays in this browser. */
  whole;
  /** What may be sent: the part, and the tab's sound. */
  stream;
  /** The tab's `size` in pixels, and a smaller grey copy for `tileAround`. Null at first. */
  picture = null;
  #part = null;
  #lookedAt = -Infinity;
  #context = new OffscreenCanvas(1, 1).getContext("2d", { willReadFrequently: true });

  constructor(whole) {
    super();
    const [track] = whole.getVideoTracks();
    const cut = new MediaStreamTrackGenerator({ kind: "video" });
    cut.contentHint = "motion";
    this.whole = whole;
    this.stream = new MediaStream([cut, ...whole.getAudioTracks()]);
    this.send(null);
    track.addEventListener("ended", () => {
      this.close();
      this.dispatchEvent(new Event("ended"));
    });
    const transform = (frame, output) => this.#pass(frame, output);
    new MediaStreamTrackProcessor({ track, maxBufferSize: WAITING_FRAMES }).readable
      .pipeThrough(new TransformStream({ transform }))
      .pipeTo(cut.writable)
      .catch((error) => cut.readyState === "ended" || reportError(error));
  }

  /** `part` is in shares of the tab. With null, no picture and no sound is sent. */
  send(part) {
    this.#part = part;
    for (const track of this.stream.getAudioTracks()) track.enabled = part !== null;
  }

  close() {
    stopTracks(this.whole);
    stopTracks(this.stream);
  }

  #pass(frame, output) {
    try {
      const { width, height } = frame.visibleRect;
      const isResized = width !== this.picture?.size.width || height !== this.picture?.size.height;
      if (this.#part) output.enqueue(cutOut(frame, this.#part));
      if (isResized || frame.timestamp - this.#lookedAt >= LOOK_EVERY_MICROSECONDS) {
        this.#look(frame);
      }
    } finally {
      frame.close(); // The browser has only a few, and stops capturing when none is free.
    }
  }

  #look(frame) {
    const size = { width: frame.visibleRect.width, height: frame.visibleRect.height };
    const step = Math.ceil(size.width / LOOK_WIDTH);
    const width = Math.ceil(size.width / step);
    const height = Math.ceil(size.height / step);
    Object.assign(this.#context.canvas, { width, height });
    this.#context.imageSmoothingEnabled = false;
    this.#context.drawImage(frame, 0, 0, width, height);
    const { data } = this.#context.getImageData(0, 0, width, height);
    const grey = new Uint8Array(width * height);
    for (let at = 0; at < grey.length; at++) {
      grey[at] = (2 * data[4 * at] + 5 * data[4 * at + 1] + data[4 * at + 2]) >> 3;
    }
    this.picture = { size, width, height, grey };
    this.#lookedAt = frame.timestamp;
    this.dispatchEvent(new Event("look"));
  }
}

/** It copies no pixels. Colour is stored for blocks of two by two, so all numbers are even. */
function cutOut(frame, part) {
  const tab = frame.visibleRect;
  const even = (pixels) => 2 * Math.floor(pixels / 2);
  const width = Math.max(2, even(Math.round(part.width * tab.width)));
  const height = Math.max(2, even(Math.round(part.height * tab.height)));
  const x = tab.x + even(Math.min(part.x * tab.width + 1, tab.width - width));
  const y = tab.y + even(Math.min(part.y * tab.height + 1, tab.height - height));
  const scale = Math.min(1, LONGEST_SIDE / Math.max(width, height));
  return new VideoFrame(frame, {
    visibleRect: { x, y, width, height },
    displayWidth: Math.max(2, even(width * scale)),
    displayHeight: Math.max(2, even(height * scale)),
  });
}
