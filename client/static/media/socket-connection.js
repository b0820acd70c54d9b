// Sends a call over the media socket, where WebRTC does not get through. See docs/bots.md.

import { MienError, isRefusal, plainMessage } from "../lib/errors.js";
import { HUNG_UP_MS } from "./connection.js";
import { TrackReader } from "./track-reader.js";

const CONNECT_MS = 8000;
const H264 = {
  codec: "avc1.42e028",
  avc: { format: "annexb" },
  latencyMode: "realtime",
  bitrate: 1_500_000,
  framerate: 30,
};
const LONGEST_SIDE = 1280;
const HEADER_BYTES = 9;
// Pictures are left out while the link or the encoder is behind, so that the sound keeps up.
const BEHIND = { bytes: 100_000, frames: 3 };
const LOST_FROM_BYTES = 600_000; // about 5 s of sound
// Sound is timed by counting its samples, until that is so many seconds off.
const MAX_DRIFT = 0.08;
// A page that was frozen, or a device that slept, is refused so. It need only connect again.
const AFTER_A_PAUSE = ["request_timeout", "bad_timestamp"];
const FIRST_SOUND_MS = 200;

export const canSendBySocket = () =>
  "VideoEncoder" in window && "MediaStreamTrackProcessor" in window;

/** It is used as a MediaConnection that sends. `socket_failed` means that it cannot work here. */
export class SocketConnection {
  #on;
  #socket;
  #readers = {};
  #encoder;
  #size = null;
  #wantsKeyFrame = false;
  #lastPicture = 0;
  #nextSound = 0;
  #sampleRate = 48_000;
  #isReady = false;
  #closed = false;
  #deadline;

  constructor(api, path, { send }, on) {
    this.#on = on;
    this.#deadline = setTimeout(this.#unusable, CONNECT_MS);
    this.#encoder = new VideoEncoder({ output: this.#sendPicture, error: this.#unusable });
    this.replace(send);
    this.#open(api, path).catch(this.#unusable);
  }

  replace(tracks) {
    if (this.#closed) return;
    for (const [kind, take] of Object.entries({ audio: this.#sendSound, video: this.#encode })) {
      if (tracks[kind] === this.#readers[kind]?.track) continue;
      this.#readers[kind]?.close();
      this.#readers[kind] = tracks[kind] && new TrackReader(tracks[kind], take, this.#unusable);
    }
  }

  close() {
    this.replace({});
    this.#closed = true;
    clearTimeout(this.#deadline);
    if (this.#encoder.state !== "closed") this.#encoder.close();
    this.#socket?.close();
  }

  async #open(api, path) {
    const usual = { ...H264, width: 640, height: 480 };
    if (!(await VideoEncoder.isConfigSupported(usual)).supported) return this.#unusable();
    // By then the first sound has shown its rate, which the greeting must state.
    await new Promise((resolve) => setTimeout(resolve, FIRST_SOUND_MS));
    if (this.#closed) return;
    const socket = (this.#socket = new WebSocket(api.socketAddress(path)));
    socket.onopen = () => {
      const format = { video: "h264", sample_rate: this.#sampleRate };
      socket.send(JSON.stringify({ token: api.credential, ...format }));
    };
    let refusal;
    socket.onmessage = ({ data }) => {
      const { type, error } = JSON.parse(data);
      refusal = error;
      if (type === "key_frame_needed") this.#wantsKeyFrame = true;
      if (type !== "ready") return;
      clearTimeout(this.#deadline);
      this.#isReady = true;
      this.#on.connected();
    };
    socket.onclose = ({ code }) => {
      const error = this.#explain(refusal, code - 4000);
      setTimeout(() => this.#fail(error), code === 1000 ? HUNG_UP_MS : 0);
    };
  }

  #explain(refusal, status) {
    if (!refusal || AFTER_A_PAUSE.includes(refusal.code)) {
      return new MienError(this.#isReady ? "media_lost" : "socket_failed");
    }
    if (status === 400 || status === 422) return new MienError("socket_failed");
    const error = new MienError(refusal.code, plainMessage(refusal), status);
    return isRefusal(error) ? new MienError("dead_link") : error;
  }

  #encode = (frame, time) => {
    const isBehind =
      this.#socket?.bufferedAmount > BEHIND.bytes || this.#encoder.encodeQueueSize > BEHIND.frames;
    if (!this.#isReady || isBehind || time <= this.#lastPicture) return;
    const { width, height } = frame.visibleRect;
    const scale = Math.min(1, LONGEST_SIDE / Math.max(width, height));
    const even = (pixels) => 2 * Math.round((pixels * scale) / 2);
    const size = { width: even(width), height: even(height) };
    if (size.width !== this.#size?.width || size.height !== this.#size.height) {
      this.#encoder.configure({ ...H264, ...size });
      this.#size = size;
    }
    const timed = new VideoFrame(frame, { timestamp: Math.round(time * 1e6) });
    this.#encoder.encode(timed, { keyFrame: this.#wantsKeyFrame });
    timed.close();
    this.#wantsKeyFrame = false;
    this.#lastPicture = time;
  };

  #sendPicture = (chunk) => {
    const bytes = new Uint8Array(chunk.byteLength);
    chunk.copyTo(bytes);
    this.#send("v", chunk.timestamp / 1e6, bytes);
  };

  #sendSound = (sound, time) => {
    const { numberOfFrames, numberOfChannels, sampleRate } = sound;
    if (this.#socket && sampleRate !== this.#sampleRate) {
      return this.#fail(new MienError("media_lost")); // The next connection states the new rate.
    }
    this.#sampleRate = sampleRate;
    if (!this.#isReady) return;
    const mono = new Float32Array(numberOfFrames);
    const channel = new Float32Array(numberOfFrames);
    for (let planeIndex = 0; planeIndex < numberOfChannels; planeIndex++) {
      sound.copyTo(channel, { planeIndex, format: "f32-planar" });
      channel.forEach((sample, at) => (mono[at] += sample / numberOfChannels));
    }
    const samples = Int16Array.from(mono, (x) => 32767 * Math.max(-1, Math.min(x, 1)));
    const duration = numberOfFrames / sampleRate;
    const began = time - duration; // It arrives once its last sample is there.
    if (Math.abs(began - this.#nextSound) > MAX_DRIFT) this.#nextSound = began;
    this.#send("a", this.#nextSound, new Uint8Array(samples.buffer));
    this.#nextSound += duration;
  };

  #send(letter, time, bytes) {
    const { readyState, bufferedAmount } = this.#socket;
    if (readyState !== WebSocket.OPEN) return;
    if (bufferedAmount > LOST_FROM_BYTES) return this.#fail(new MienError("media_lost"));
    const message = new Uint8Array(HEADER_BYTES + bytes.length);
    message[0] = letter.charCodeAt(0);
    new DataView(message.buffer).setFloat64(1, time);
    message.set(bytes, HEADER_BYTES);
    this.#socket.send(message);
  }

  #unusable = () => this.#fail(new MienError("socket_failed"));

  #fail(error) {
    if (this.#closed) return;
    this.close();
    this.#on.error(error);
  }
}
