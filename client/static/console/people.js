// The list of enrolled people, kept up to date by polling.

import { byId, confirmed, fromTemplate, setText, showMessage } from "../lib/dom.js";
import { duration, percent } from "../lib/wording.js";

const BUSY_POLL_MS = 700;
// People can also be enrolled from the command line or another tab.
const IDLE_POLL_MS = 5000;
const STATUSES = { processing: "Processing", ready: "Ready", failed: "Failed" };

export class People {
  #api;
  #on;
  #profiles = [];
  #rows = new Map();
  #version = 0;
  #timer;

  /** `on` holds the callbacks changed(profiles) and refused(), for a key that was revoked. */
  constructor(api, on) {
    this.#api = api;
    this.#on = on;
  }

  add(profile) {
    this.show([...this.#profiles.filter(({ id }) => id !== profile.id), profile]);
  }

  show(profiles) {
    this.#version += 1;
    this.#profiles = profiles;
    // Rows are updated in place, or each poll would take the keyboard's focus away.
    for (const [id, row] of this.#rows) {
      if (profiles.some((profile) => profile.id === id)) continue;
      row.remove();
      this.#rows.delete(id);
    }
    for (const profile of profiles) fillRow(this.#row(profile), profile);
    byId("people-empty").hidden = profiles.length > 0;
    this.#on.changed(profiles);
    this.#schedule();
  }

  #schedule() {
    const busy = this.#profiles.some(({ status }) => status === "processing");
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => this.#poll(), busy ? BUSY_POLL_MS : IDLE_POLL_MS);
  }

  async #poll() {
    const version = this.#version;
    try {
      const { data } = await this.#api.json("GET", "/v1/profiles");
      showMessage(byId("people-error"), null);
      // An answer that was on its way during an enrolment or a deletion is out of date.
      if (version === this.#version) this.show(data);
    } catch (error) {
      if (error.status === 401) return this.#on.refused();
      showMessage(byId("people-error"), error.message);
      this.#schedule();
    }
  }

  #row(profile) {
    if (!this.#rows.has(profile.id)) {
      const row = fromTemplate("person-template");
      row.dataset.id = profile.id;
      row.querySelector("button").addEventListener("click", () => this.#delete(profile));
      byId("people").append(row);
      this.#rows.set(profile.id, row);
    }
    return this.#rows.get(profile.id);
  }

  async #delete({ id, name }) {
    setText(byId("delete-name"), name);
    if (!(await confirmed(byId("delete-dialog")))) return;
    try {
      await this.#api.json("DELETE", `/v1/profiles/${encodeURIComponent(id)}`);
    } catch (error) {
      if (error.status !== 404) return showMessage(byId("people-error"), error.message);
    }
    this.show(this.#profiles.filter((profile) => profile.id !== id));
    byId("people-title").focus();
  }
}

function fillRow(row, profile) {
  row.dataset.status = profile.status;
  setText(row.querySelector(".name"), profile.name);
  setText(row.querySelector(".badge"), STATUSES[profile.status] ?? profile.status);
  setText(row.querySelector(".detail"), detail(profile));
  row.querySelector("button").setAttribute("aria-label", `Delete ${profile.name}`);
}

function detail({ status, progress, error, speech_seconds: speech, created_at: created }) {
  if (status === "processing") return `${percent(progress ?? 0)} done`;
  if (status === "failed") return error?.message ?? "The enrolment failed.";
  const date = new Date(created).toLocaleDateString(undefined, { dateStyle: "medium" });
  return speech === null ? date : `${duration(speech)} of speech · ${date}`;
}
