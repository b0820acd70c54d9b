// "Try a call": this browser is both the caller and the agent of one session.

import { sessionPath } from "../lib/api.js";
import { setMuted } from "../lib/camera.js";
import { byId, createOverlay, setText, showMessage } from "../lib/dom.js";
import { MienError } from "../lib/errors.js";
import { VERDICTS } from "../lib/wording.js";
import { cameraSource, canSendFiles, fileSource } from "./sources.js";

export class TrialCall {
  #api;
  #offered = new Set();
  #starting = false;
  #muted = false;
  /** The session, source and overlay of the call in progress. */
  #call = null;

  constructor(api) {
    this.#api = api;
    byId("source-file").disabled = !canSendFiles;
    if (!canSendFiles) {
      showMessage(byId("source-note"), new MienError("capture_unsupported").message);
    }
    byId("call-form").addEventListener("change", showFileField);
    byId("call-form").addEventListener("submit", (event) => {
      event.preventDefault();
      this.#start();
    });
    byId("call-mute").addEventListener("click", () => this.#mute(!this.#muted));
    byId("call-end").addEventListener("click", () => this.#end());
    showFileField();
  }

  /** Lists the people who can be called, selecting anyone who has just become ready. */
  offer(profiles) {
    const select = byId("call-person");
    const added = profiles.filter(({ id }) => !this.#offered.has(id));
    if (added.length || profiles.length !== this.#offered.size) {
      const kept = profiles.find(({ id }) => id === select.value);
      const chosen = added.at(-1) ?? kept ?? profiles[0];
      const options = profiles.map(({ id, name }) => new Option(name, id));
      select.replaceChildren(...(chosen ? options : [new Option("Enrol someone first", "")]));
      select.value = chosen?.id ?? "";
      this.#offered = new Set(profiles.map(({ id }) => id));
    }
    this.#enableForm();
  }

  #enableForm() {
    byId("call-fields").disabled = this.#starting;
    byId("call-person").disabled = byId("call-start").disabled = !this.#offered.size;
    setText(byId("call-start"), this.#starting ? "Starting…" : "Start call");
  }

  async #start() {
    showMessage(byId("call-error"), null);
    byId("call-result").hidden = true;
    byId("call-stage").replaceChildren();
    this.#starting = true;
    this.#enableForm();
    const { value: id, text: name } = byId("call-person").selectedOptions[0];
    const on = { ended: () => this.#end(), failed: (error) => this.#abandon(error) };
    let source;
    try {
      source = await (byId("source-file").checked
        ? fileSource(byId("call-file").files[0], on)
        : cameraSource(on));
      this.#open(await this.#api.json("POST", "/v1/sessions", { profile_id: id }), source, name);
    } catch (error) {
      source?.release();
      showMessage(byId("call-error"), error.message);
    }
    this.#starting = false;
    this.#enableForm();
  }

  #open(session, source, name) {
    const overlay = createOverlay(
      { session: session.id, token: session.viewer_token, "publish-token": session.caller_token },
      source.video,
    );
    const call = { session, source, overlay };
    overlay.addEventListener("mien-publish", () => {
      this.#mute(this.#muted);
      source.begin();
    });
    overlay.addEventListener("mien-error", ({ detail }) => {
      if (this.#call === call && !detail.retrying) this.#abandon(detail);
    });
    overlay.addEventListener("mien-state", ({ detail }) => {
      if (this.#call === call && detail.state === "completed") this.#end();
    });
    this.#call = call;
    this.#mute(false);
    setText(byId("call-name"), name);
    byId("call-stage").replaceChildren(overlay);
    showInCall(true);
    byId("call-title").focus({ preventScroll: true });
    byId("trial").scrollIntoView();
  }

  #mute(muted) {
    this.#muted = muted;
    setMuted(this.#call?.overlay.stream, muted);
    setText(byId("call-mute"), muted ? "Unmute" : "Mute");
    byId("call-mute").classList.toggle("engaged", muted);
  }

  async #end() {
    if (!this.#call) return;
    const { session, source, overlay } = this.#call;
    this.#call = null;
    byId("call-end").disabled = byId("call-mute").disabled = true;
    try {
      // Complete first: media that stops beforehand would leave a hint as the last word.
      showResult(await this.#complete(session, overlay));
    } catch (error) {
      overlay.remove();
      showMessage(byId("call-error"), error.message);
    }
    overlay.removeAttribute("publish-token");
    source.release();
    source.video.remove();
    showInCall(false);
  }

  #complete({ id }, overlay) {
    if (overlay.getAttribute("state") === "completed") {
      return this.#api.json("GET", sessionPath(id));
    }
    return this.#api.json("POST", `${sessionPath(id)}/complete`);
  }

  #abandon({ message }) {
    if (!this.#call) return;
    const { session, source, overlay } = this.#call;
    this.#call = null;
    overlay.remove();
    source.release();
    showInCall(false);
    showMessage(byId("call-error"), message);
    // What was scored before the failure still has a verdict, and it may be `suspect`.
    const began = overlay.getAttribute("state") === "live";
    this.#complete(session, overlay).then(
      (final) => began && !this.#call && showResult(final),
      () => {},
    );
  }
}

function showFileField() {
  const fromFile = byId("source-file").checked;
  byId("call-file-field").hidden = !fromFile;
  byId("call-file").required = fromFile;
}

function showInCall(inCall) {
  byId("call-form").hidden = inCall;
  byId("call-controls").hidden = !inCall;
  byId("call-end").disabled = byId("call-mute").disabled = false;
}

function showResult({ verdict, reason, profile_name: name }) {
  const { title, explanation } = VERDICTS[verdict] ?? VERDICTS.inconclusive;
  const result = byId("call-result");
  result.dataset.verdict = verdict;
  setText(byId("result-title"), `${title}, checked against ${name}`);
  setText(byId("result-text"), reason ? `${reason.message} ${explanation}` : explanation);
  result.hidden = false;
  result.focus();
}
