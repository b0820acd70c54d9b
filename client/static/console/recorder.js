// The dialog that records an enrolment video while the person reads a text aloud.

import { onCameraLost, openCamera, stopTracks } from "../lib/camera.js";
import { byId, setText, showMessage } from "../lib/dom.js";
import { MienError } from "../lib/errors.js";
import { clockTime } from "../lib/wording.js";

const MINIMUM_S = 10;
const ADVISED_S = 60;
const LONGEST_S = 300;
const TYPES = ["video/webm;codecs=vp8,opus", "video/webm", "video/mp4"];

export class Recorder {
  #dialog = byId("record-dialog");
  #onRecorded;
  #stream = null;
  #recorder = null;
  #timer;

  constructor(onRecorded) {
    this.#onRecorded = onRecorded;
    byId("record-start").addEventListener("click", () => this.#start());
    byId("record-stop").addEventListener("click", () => this.#recorder.stop());
    byId("record-cancel").addEventListener("click", () => this.#dialog.close());
    this.#dialog.addEventListener("close", () => this.#release());
  }

  async open() {
    showControls({ ready: false, recording: false });
    showTime(0, "Waiting for the camera…");
    showMessage(byId("record-error"), null);
    this.#dialog.showModal();
    try {
      if (!window.MediaRecorder) throw new MienError("recording_unsupported");
      const stream = await openCamera();
      // The dialog may have been closed, or opened again, while the browser was asking.
      if (!this.#dialog.open || this.#stream) return stopTracks(stream);
      onCameraLost(stream, (error) => this.#fail(error));
      byId("record-preview").srcObject = this.#stream = stream;
      showControls({ ready: true, recording: false });
      showTime(0, "Face the camera, in good light.");
      byId("record-start").focus();
    } catch (error) {
      this.#fail(error);
    }
  }

  #start() {
    const mimeType = TYPES.find((type) => MediaRecorder.isTypeSupported(type));
    if (!mimeType) return this.#fail(new MienError("recording_unsupported"));
    const chunks = [];
    this.#recorder = new MediaRecorder(this.#stream, { mimeType, videoBitsPerSecond: 2.5e6 });
    this.#recorder.ondataavailable = ({ data }) => chunks.push(data);
    this.#recorder.onstop = () => {
      this.#onRecorded(recordingFile(chunks, mimeType.split(";")[0]));
      this.#dialog.close();
    };
    this.#recorder.start(1000);
    showControls({ ready: true, recording: true });
    byId("record-stop").focus();
    const started = performance.now();
    this.#timer = setInterval(() => {
      const seconds = (performance.now() - started) / 1000;
      showTime(seconds, advice(seconds));
      if (seconds >= LONGEST_S) this.#recorder.stop();
    }, 250);
  }

  #fail(error) {
    this.#release();
    showControls({ ready: false, recording: false });
    showTime(0, "The camera is off.");
    showMessage(byId("record-error"), error.message);
  }

  /** Turns the camera off and discards a recording that is still running. */
  #release() {
    clearInterval(this.#timer);
    if (this.#recorder) this.#recorder.onstop = null;
    stopTracks(this.#stream);
    byId("record-preview").srcObject = this.#stream = this.#recorder = null;
  }
}

function advice(seconds) {
  if (seconds < MINIMUM_S) return `Recording. At least ${MINIMUM_S} s of speech is needed.`;
  if (seconds < ADVISED_S) return `Recording. ${ADVISED_S} s or more is advised.`;
  return "Recording. That is enough.";
}

function showControls({ ready, recording }) {
  byId("record-start").disabled = !ready;
  byId("record-start").hidden = recording;
  byId("record-stop").hidden = !recording;
}

function showTime(seconds, note) {
  setText(byId("record-timer"), clockTime(seconds));
  setText(byId("record-note"), note);
  byId("record-bar").value = seconds / ADVISED_S;
}

function recordingFile(chunks, type) {
  const time = new Date().toTimeString().slice(0, 8).replaceAll(":", ".");
  return new File(chunks, `Recording ${time}.${type.split("/")[1]}`, { type });
}
