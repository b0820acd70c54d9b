// Checks recordings: a form that gives each file a session of its own, and the list of results.

import { FootagePicker } from "../../enrol/video-picker.js";
import { sessionPath } from "../../lib/api.js";
import { el, userText } from "../../lib/dom.js";
import { MienError } from "../../lib/errors.js";
import { keepAwake } from "../../lib/page.js";
import {
  button,
  consentBox,
  field,
  form,
  openDialog,
  progressBar,
  select,
  titleBar,
} from "../../lib/widgets.js";
import { VERDICTS, callerName, dateTime } from "../../lib/wording.js";
import { fileName, recordingError } from "../../session/recording.js";
import { go } from "../address.js";
import { dateFilters, dateRange, pagedList, searchFilter } from "../paged-list.js";
import { formPage, linkButton, referenceField } from "../widgets.js";
import { statusBadge } from "./list.js";
import { abandon, livenessField } from "./new-session.js";
import { callerFields } from "./person-picker.js";

// The server refuses more too, but a browser reads its answer only after sending all of the file.
const MAX_BYTES = 2e9;
const ADVICE =
  "Each file is checked by itself. It needs at least 4\u00a0s of speech. The files are deleted " +
  "once they are scored.";
const PICTURES = [
  ["", "One person"],
  ["true", "A meeting"],
];
const MEETING = "In a meeting, mien finds the enrolled person and scores only their speech.";
const NOBODY_TO_FIND = "In a meeting, mien needs an enrolled person to look for. Choose one.";
const CONSENT =
  "Each person who is checked in these recordings agrees that mien may measure their face and " +
  "voice for that.";
const FIRST_CONTACT =
  "With no enrolment to match, a recording never ends genuine. mien looks for signs of " +
  "generated video.";
const LIVENESS = {
  challenge: {
    label: "None",
    advice:
      "A recording proves no liveness. One that matches is listed as “Match only”, and its " +
      "verdict is inconclusive.",
  },
  attested: {
    label: "I attest it",
    advice:
      "Only if you know in another way that the person was live, such as from a call that you " +
      "held and recorded. A recording that matches then ends genuine.",
  },
};

export async function recordingsView({ api, canAct }, signal) {
  const verdicts = Object.entries(VERDICTS).map(([verdict, { title }]) => [verdict, title]);
  const options = {
    api,
    path: "/v1/sessions",
    always: { source: "recording" },
    filters: [
      searchFilter("Person or reference"),
      field("Verdict", select("verdict", [["", "Any"], ...verdicts])),
      dateFilters(),
    ],
    query,
    columns: ["File", "Person", "Uploaded", "Reference", "Status"],
    cells,
    empty: el("p.empty.muted", "No recordings yet. Upload a video of a call to have it scored."),
  };
  const check = canAct && linkButton("Check recordings", "#/check-recordings", "primary");
  return el(
    "section.stack.sessions",
    titleBar("Recordings", "A recording proves no liveness.", check),
    await pagedList(options, signal),
  );
}

function query({ search, verdict, ...dates }) {
  return { search: search.trim(), verdict, ...dateRange(dates) };
}

function cells(session) {
  const { id, state, recording, reason, reference } = session;
  const why = recordingError(recording) ?? (state === "completed" && reason?.message);
  return [
    [
      el("a", { href: `#/session/${id}` }, userText(fileName(recording))),
      why && el("p.small.muted", why),
    ],
    userText(callerName(session)),
    dateTime(recording.uploaded_at),
    reference && userText(reference),
    statusBadge(session),
  ];
}

/** `id` is the profile to begin with. */
export async function checkRecordingsView({ api, id }, signal) {
  const picker = new FootagePicker({ advice: ADVICE }, signal);
  const fields = el(
    "fieldset.stack",
    await callerFields(api, id, "Person", el("p.message.info", FIRST_CONTACT)),
    picker.node,
    field("The files show", select("meeting", PICTURES), MEETING),
    livenessField("Proof that the person was live", LIVENESS),
    referenceField("Your case number."),
    consentBox(CONSENT),
  );
  const progress = progressBar();
  progress.node.hidden = true;

  /** A file leaves the picker once it is sent, so that another try sends only the rest. */
  async function sendAll({ profile_id, liveness, reference, meeting }) {
    const { files } = picker;
    const wanted = {
      profile_id,
      liveness,
      reference: reference.trim() || undefined,
      meeting: Boolean(meeting),
    };
    let session;
    for (const [index, file] of files.entries()) {
      const show = (done) => progress.set(`Uploading ${index + 1} of ${files.length}`, done);
      show(0);
      session = await send(api, wanted, file, show).catch((error) => {
        throw stoppedAt(file, index, error);
      });
      picker.remove([file]);
    }
    if (!signal.aborted) go(files.length === 1 ? `#/session/${session.id}` : "#/recordings");
  }

  async function submit(values) {
    if (!picker.files.length) throw new MienError("no_files", "Choose at least one video.");
    if (values.meeting && !values.profile_id) throw new MienError("choose_face", NOBODY_TO_FIND);
    const whileSending = new AbortController();
    keepAwake(whileSending.signal);
    // The uploads go on behind another view, but not once the tab is closed.
    addEventListener("beforeunload", (event) => event.preventDefault(), {
      signal: whileSending.signal,
    });
    fields.disabled = true;
    progress.node.hidden = false;
    try {
      await sendAll(values);
    } catch (error) {
      if (signal.aborted) openDialog("A recording was not sent", closable(error.message));
      throw error;
    } finally {
      whileSending.abort();
      fields.disabled = false;
      progress.node.hidden = true;
    }
  }

  const lead = "Each file gets a verdict, a review and a signed report, as a call does.";
  return formPage("Check recordings", lead, form([fields, progress.node], "Check", submit));
}

async function send(api, wanted, file, onProgress) {
  if (file.size > MAX_BYTES) throw new MienError("too_large", "It is over 2 GB. Use a part of it.");
  const path = sessionPath((await api.json("POST", "/v1/sessions", wanted)).id);
  const body = new FormData();
  body.append("consent", true);
  body.append("files", file);
  try {
    return await api.upload(`${path}/recording`, body, onProgress, "PUT");
  } catch (error) {
    await abandon(api, path);
    throw error;
  }
}

function stoppedAt(file, sent, { code, message }) {
  const earlier = sent ? " The files before it were sent, and are listed under Recordings." : "";
  return new MienError(code, `${file.name} was not sent. ${message}${earlier}`);
}

function closable(text) {
  const close = button("Close", ({ target }) => target.closest("dialog").close());
  return [el("p.muted", text), el("div.actions.end", close)];
}
