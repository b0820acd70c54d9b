// Reads a track frame by frame, and gives each frame its time on this page's clock.

// A frame may wait for a busy page. The quickest of the recent ones shows the true delay.
const RECENT_SECONDS = 2;
const WAITING_FRAMES = { audio: 200, video: 5 };

export class TrackReader {
  track;
  #reader;
  #recent = [];

  /** `take(frame, seconds)` must be done with the frame when it returns. */
  constructor(track, take, failed) {
    const maxBufferSize = WAITING_FRAMES[track.kind];
    this.track = track;
    this.#reader = new MediaStreamTrackProcessor({ track, maxBufferSize }).readable.getReader();
    this.#read(take).catch(failed);
  }

  /** The track itself goes on. */
  close() {
    this.#reader.cancel().catch(() => {});
  }

  async #read(take) {
    for (let frame; (frame = (await this.#reader.read()).value); ) {
      try {
        take(frame, this.#timeOf(frame));
      } finally {
        frame.close();
      }
    }
  }

  /** Each track has its own clock, and a file's starts again when it loops. */
  #timeOf(frame) {
    const now = performance.now() / 1000;
    const stamp = frame.timestamp / 1e6;
    this.#recent = this.#recent.filter((x) => x.now > now - RECENT_SECONDS && x.stamp <= stamp);
    this.#recent.push({ now, stamp });
    return stamp + Math.min(...this.#recent.map((x) => x.now - x.stamp));
  }
}
