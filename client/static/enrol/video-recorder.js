// The dialog that records an enrolment video while the person reads a text aloud.

import { el, setText } from "../lib/dom.js";
import { keepAwake } from "../lib/page.js";
import { PARAGRAPHS } from "../lib/reading.js";
import { button, errorLine, openDialog, progressBar } from "../lib/widgets.js";
import { clockTime } from "../lib/wording.js";
import { cameraPreview, onCameraLost, openCamera, stopTracks } from "../media/camera.js";
import { record } from "../media/recording.js";

const MINIMUM_S = 10;
const ADVISED_S = 60;
const LONGEST_S = 300;
const BITS_A_SECOND = 2.5e6;

export class Recorder {
  #preview = cameraPreview();
  #progress = progressBar();
  #problem = errorLine();
  #action = button("Start recording", () => this.#startOrStop(), "primary");
  #dialog;
  #onRecorded;
  #stream = null;
  #setup;
  #stopRecording = null;
  #timer;

  /** `setup` is a SetupCheck, which runs until the recording begins. */
  constructor(setup, onRecorded) {
    this.#setup = setup;
    this.#onRecorded = onRecorded;
    const region = { role: "region", "aria-label": "Text to read", tabindex: 0 };
    const content = [
      el(
        "div.studio",
        el("div.field", this.#preview, this.#progress.node, setup.node),
        el(
          "div.prompt.stack",
          region,
          PARAGRAPHS.map((paragraph) => el("p", paragraph)),
        ),
      ),
      this.#problem,
      el(
        "div.actions.end",
        button("Cancel", () => this.#dialog.close()),
        this.#action,
      ),
    ];
    this.#dialog = openDialog("Read this in your usual voice", content, "wide");
    this.#dialog.addEventListener("close", () => this.#release());
    const whileOpen = new AbortController();
    this.#dialog.addEventListener("close", () => whileOpen.abort());
    keepAwake(whileOpen.signal);
    this.#open();
  }

  async #open() {
    this.#action.disabled = true;
    this.#showTime(0, "Waiting for the camera…");
    try {
      const stream = await openCamera();
      // The dialog may have been closed while the browser was asking.
      if (!this.#dialog.open) return stopTracks(stream);
      onCameraLost(stream, (error) => this.#fail(error));
      this.#preview.srcObject = this.#stream = stream;
      this.#showTime(0, "Face the camera, in good light.");
      this.#action.disabled = false;
      this.#action.focus();
      this.#setup.start(stream);
    } catch (error) {
      this.#fail(error);
    }
  }

  #startOrStop() {
    if (this.#stopRecording) return this.#keep();
    this.#setup.stop();
    try {
      this.#stopRecording = record(this.#stream, BITS_A_SECOND);
    } catch (error) {
      return this.#fail(error);
    }
    setText(this.#action, "Stop and keep");
    const started = performance.now();
    this.#timer = setInterval(() => {
      const seconds = (performance.now() - started) / 1000;
      this.#showTime(seconds, advice(seconds));
      if (seconds >= LONGEST_S) this.#keep();
    }, 250);
  }

  async #keep() {
    clearInterval(this.#timer);
    this.#action.disabled = true;
    const video = await this.#stopRecording();
    if (!this.#stream) return; // It was cancelled meanwhile.
    this.#onRecorded(recordingFile(video));
    this.#dialog.close();
  }

  #showTime(seconds, note) {
    this.#progress.set(note, seconds / ADVISED_S, clockTime(seconds));
  }

  #fail(error) {
    this.#release();
    this.#action.disabled = true;
    this.#showTime(0, "The camera is off.");
    setText(this.#problem, error.message);
  }

  /** Turns the camera off and discards a recording that is still running. */
  #release() {
    clearInterval(this.#timer);
    this.#setup.stop();
    this.#stopRecording?.();
    stopTracks(this.#stream);
    this.#preview.srcObject = this.#stream = this.#stopRecording = null;
  }
}

function advice(seconds) {
  if (seconds < MINIMUM_S) return `Recording. At least ${MINIMUM_S} s is needed.`;
  if (seconds < ADVISED_S) return `Recording. ${ADVISED_S} s or more is advised.`;
  return "Recording. That is enough.";
}

function recordingFile(video) {
  const { type } = video;
  const time = new Date().toTimeString().slice(0, 8).replaceAll(":", ".");
  return new File([video], `Recording ${time}.${type.split("/")[1]}`, { type });
}
