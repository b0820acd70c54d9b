// The enrolment form: upload, then follow the profile until it is ready or has failed.

import { byId, setText, showMessage } from "../lib/dom.js";
import { duration, percent } from "../lib/wording.js";
import { ChosenFiles } from "./file-list.js";
import { Recorder } from "./recorder.js";

export class Enrolment {
  #api;
  #onAccepted;
  #chosen = new ChosenFiles();
  #pendingId = null;

  constructor(api, onAccepted) {
    this.#api = api;
    this.#onAccepted = onAccepted;
    const recorder = new Recorder((file) => this.#chosen.add(file));
    byId("record-open").addEventListener("click", () => recorder.open());
    byId("enrol-form").addEventListener("submit", (event) => {
      event.preventDefault();
      this.#submit();
    });
  }

  /** Looks for news of the enrolment in progress in the latest list of profiles. */
  follow(profiles) {
    if (!this.#pendingId) return;
    const profile = profiles.find(({ id }) => id === this.#pendingId);
    if (!profile) {
      this.#finish({ error: "The enrolment was removed before it finished." });
    } else if (profile.status === "processing") {
      showProgress("Step 2 of 2: measuring face and voice", profile.progress ?? 0);
    } else if (profile.status === "failed") {
      // The form keeps its files, since the usual remedy is to add one.
      this.#finish({ error: profile.error?.message ?? "The enrolment failed." });
    } else {
      byId("enrol-form").reset();
      this.#chosen.clear();
      const speech = duration(profile.speech_seconds ?? 0);
      this.#finish({ done: `${profile.name} is enrolled, from ${speech} of speech.` });
    }
  }

  async #submit() {
    const name = byId("enrol-name").value.trim();
    if (!name) return showOutcome({ error: "Enter the person's name." });
    if (!this.#chosen.files.length) {
      return showOutcome({ error: "Add at least one video, or record one." });
    }
    const form = new FormData();
    form.append("name", name);
    form.append("consent", byId("enrol-consent").checked);
    for (const file of this.#chosen.files) form.append("files", file);
    showOutcome({});
    byId("enrol-fields").disabled = true;
    const uploading = (fraction) => showProgress("Step 1 of 2: uploading", fraction);
    uploading(0);
    try {
      const profile = await this.#api.upload("/v1/profiles", form, uploading);
      this.#pendingId = profile.id;
      this.#onAccepted(profile);
    } catch (error) {
      this.#finish({ error: error.message });
    }
  }

  #finish(outcome) {
    this.#pendingId = null;
    byId("enrol-fields").disabled = false;
    byId("enrol-progress").hidden = true;
    showOutcome(outcome);
  }
}

function showProgress(step, fraction) {
  byId("enrol-progress").hidden = false;
  setText(byId("enrol-step"), step);
  setText(byId("enrol-percent"), percent(fraction));
  byId("enrol-bar").value = fraction;
}

function showOutcome({ error, done }) {
  showMessage(byId("enrol-error"), error);
  showMessage(byId("enrol-done"), done);
}
