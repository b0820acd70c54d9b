// Sends videos to be measured and follows them: for a new profile, more clips, or a link.

import { isMeasuring, poll } from "../lib/api.js";
import { el } from "../lib/dom.js";
import { MienError, plainMessage } from "../lib/errors.js";
import { keepAwake } from "../lib/page.js";
import { form, progressBar } from "../lib/widgets.js";
import { FootagePicker } from "./video-picker.js";

const POLL_MS = 700;
// After these, the same videos may well be accepted.
const SERVERS_FAULTS = ["upload_lost", "enrolment_failed"];
const REMOVED = "What could not be used has been taken off the list.";
const REPEATED = "These videos have just been refused. Record or choose another one.";

/**
 * `upload(body, onProgress)` resolves to a record, which is then read at `pathOf(record.id)` until
 * it is measured and `done(record)`. `read(record)` sees each reading first, and may throw.
 * `before` and `after` are further fields; consent must be among them, or given already.
 * `setup` is the SetupCheck for a recording.
 */
export function footageForm(options, signal) {
  const { api, setup, before, after, action, upload, pathOf, read, done } = options;
  const picker = new FootagePicker({ setup }, signal);
  const fields = el("fieldset.stack", before, picker.node, after);
  const progress = progressBar();
  progress.node.hidden = true;
  let refused = [];

  async function measured(body) {
    const uploading = (fraction) => progress.set("Step 1 of 2: uploading", fraction);
    uploading(0);
    const { id } = await upload(body, uploading);
    for await (const record of poll(api, pathOf(id), POLL_MS, signal)) {
      read?.(record);
      progress.set("Step 2 of 2: measuring face and voice", record.progress ?? 0);
      if (isMeasuring(record)) continue;
      if (record.error || record.status === "failed") throw refusal(record.error);
      return done(record);
    }
  }

  /** Keeps the videos that the server did not blame, since the usual remedy is to add one. */
  function refusal(error) {
    if (!error) return new MienError("enrolment_failed", "The videos could not be used.");
    if (SERVERS_FAULTS.includes(error.code)) return new MienError(error.code, plainMessage(error));
    refused = picker.files;
    const blamed = refused.filter((file) => mentions(error.message, file.name));
    picker.remove(blamed);
    return new MienError(error.code, plainMessage(error) + (blamed.length ? ` ${REMOVED}` : ""));
  }

  return form([fields, progress.node], action, async (values) => {
    const { files } = picker;
    if (!files.length) throw new MienError("no_files", "Record a video or choose one first.");
    if (files.length === refused.length && files.every((file) => refused.includes(file))) {
      throw new MienError("no_files", REPEATED);
    }
    const body = new FormData();
    for (const [name, value] of Object.entries({ ...values, consent: true })) {
      body.append(name, value);
    }
    for (const file of files) body.append("files", file);
    const whileSending = new AbortController();
    keepAwake(whileSending.signal);
    fields.disabled = true;
    progress.node.hidden = false;
    try {
      await measured(body);
    } finally {
      whileSending.abort();
      fields.disabled = false;
      progress.node.hidden = true;
    }
  });
}

/** As a whole word, so that 1.mp4 is not found in 11.mp4. */
const mentions = (message, name) =>
  [" ", ". ", ", ", ": "].some((end) => ` ${message} `.includes(` ${name}${end}`));
