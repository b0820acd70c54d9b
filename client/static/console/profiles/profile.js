// One person: how they were enrolled, and what can be done with their profile.

import { isMeasuring, poll, profilePath } from "../../lib/api.js";
import { download, el, userText } from "../../lib/dom.js";
import { plainMessage } from "../../lib/errors.js";
import {
  button,
  card,
  confirmed,
  errorLine,
  facts,
  field,
  guarded,
  progressBar,
  textInput,
  titleBar,
} from "../../lib/widgets.js";
import { consentText, counted, duration, enrolmentText } from "../../lib/wording.js";
import { duplicatesNote } from "../../session/duplicates.js";
import { go } from "../address.js";
import { linkButton } from "../widgets.js";
import { statusBadge, strengthBadge } from "./list.js";

const SLOW = { timeout: 60_000 };
const SUSPENDED =
  "This profile is suspended, because the first contact that it was made from was rejected. " +
  "Approve that call to use it again, or enrol the person anew.";
const REFITTING = "Clips were taken out. No call can begin until the profile is fitted again.";
const TAKE_OUT =
  "Their measurements are deleted for good, and the person's calls in progress end. New calls " +
  "wait until the profile is fitted again. Earlier verdicts and other additions stay, so check " +
  "those that came after this one.";
const NOT_SEPARABLE =
  "An earlier version of mien did not record which videos came with this addition, so all its " +
  "additions go together. If you are not sure of the number, 1 is always safe.";
const ERASED =
  "Their name and measurements are gone for good, and their calls end. Their sessions lose " +
  "their notes and metadata, and all links to them stop working.";
const STAYS =
  "What stays of each session, unless you erase the sessions too: the verdict, events, times, " +
  "decisions and your reference. The audit log keeps ids, and never held the name.";

export async function profileView({ api, id, isAdmin, canAct, reload }, signal) {
  const profile = await api.json("GET", profilePath(id));
  const { name, status, error, enrolments, consent } = profile;
  const problem = errorLine();
  const failure = status === "failed" ? "The enrolment failed." : "The last clips were refused.";
  const clear = guarded(problem, () =>
    api.json("DELETE", `${profilePath(id)}/duplicates`).then(reload),
  );
  if (profile.refitting) reloadWhenFitted(api, id, reload, signal);
  return el(
    "section.stack",
    titleBar(name, null, canAct ? actions(api, profile, isAdmin, problem) : sessionsButton(id)),
    problem,
    duplicatesNote(profile.duplicates, true, canAct && button("Mark as reviewed", clear)),
    status === "suspended" && el("p.message.error", SUSPENDED),
    profile.refitting && el("p.message.info", { role: "status" }, REFITTING),
    error && el("p.message.error", `${failure} ${plainMessage(error)}`),
    card(
      "Profile",
      isMeasuring(profile) && measuring(api, profile, reload, signal),
      facts([
        ["Status", statusBadge(status)],
        ["Id", el("code", id)],
        ["Reference", profile.reference && userText(profile.reference)],
        ["Enrolment", enrolments.length > 0 && el("p", enrolmentText(enrolments[0]))],
        ["Consent", consent && consentText(consent)],
      ]),
    ),
    profile.strength && strengthCard(profile),
    profile.additions?.length > 0 && additionsCard(api, profile, isAdmin, reload),
    isAdmin && dataCard(api, profile),
  );
}

const sessionsButton = (id) => linkButton("Sessions", `#/sessions/${id}`);

function actions(api, { id, status, refitting, adding_clips: isAdding }, isAdmin, problem) {
  if (status === "processing") return null;
  if (status === "failed") {
    const remove = guarded(problem, async () => {
      await api.json("DELETE", profilePath(id));
      go("#/profiles");
    });
    // An admin's request would be an erasure, which has its own dialog below.
    return [
      !isAdmin && button("Remove", remove),
      linkButton("Try again", `#/enrol/${id}`, "primary"),
    ];
  }
  const isUsable = status === "ready" && !refitting;
  return [
    sessionsButton(id),
    isUsable && [
      !isAdding && linkButton("Add clips", `#/add-clips/${id}`),
      linkButton("Try a call", `#/try/${id}`),
      linkButton("Check a meeting", `#/meeting/${id}`),
      linkButton("New session", `#/new-session/${id}`, "primary"),
    ],
  ];
}

function measuring(api, profile, reload, signal) {
  const progress = progressBar();
  const draw = (latest) => progress.set("Measuring face and voice", latest.progress ?? 0);
  async function follow() {
    for await (const latest of poll(api, profilePath(profile.id), 700, signal)) {
      if (isMeasuring(latest)) draw(latest);
      else reload();
    }
  }
  draw(profile);
  follow().catch(reload);
  return progress.node;
}

async function reloadWhenFitted(api, id, reload, signal) {
  try {
    for await (const latest of poll(api, profilePath(id), 1000, signal)) {
      if (!latest.refitting) reload();
    }
  } catch {
    reload(); // which shows what went wrong
  }
}

function strengthCard({ strength, speech_seconds: speech }) {
  const { clips, days, face_pixels: width, is_sharp: isSharp, improvements } = strength;
  const advice = improvements.map(({ message }) => el("li", message));
  return card(
    "Strength",
    facts([
      ["Level", strengthBadge(strength)],
      ["Speech", duration(speech)],
      ["Footage", `${counted(clips, "clip")}, received on ${counted(days, "day")}`],
      ["Picture", `${isSharp ? "Sharp" : "Blurred"}, with a face ${width} pixels wide`],
    ]),
    advice.length > 0 &&
      el("div.field", el("h3", "What would improve it"), el("ul#improvements.advice", advice)),
    el("p.small.muted", "The level sums up these facts. It is not an error rate."),
  );
}

function additionsCard(api, { id, status, additions }, isAdmin, reload) {
  const problem = errorLine();

  async function takeOut(addition) {
    const count = textInput(null, { type: "number", min: 1, value: 1 });
    const more = !addition.clips && field("Videos of the first enrolment", count, NOT_SEPARABLE);
    const question = { title: "Take these clips out?", text: TAKE_OUT, more, action: "Take out" };
    if (!(await confirmed(question))) return;
    const query = addition.clips ? "" : `?${new URLSearchParams({ keep_clips: count.value || 1 })}`;
    await api.json("DELETE", `${profilePath(id)}/additions/${addition.id}${query}`, null, SLOW);
    reload();
  }

  function row(addition) {
    const { clips, session_id: call } = addition;
    const source = call
      ? [" ", el("a", { href: `#/session/${call}` }, "Open the call")]
      : clips && ` ${counted(clips, "video")}.`;
    const ask = guarded(problem, () => takeOut(addition));
    return el(
      "div.spread",
      el("p.small", enrolmentText(addition), source),
      isAdmin && status === "ready" && button("Take out", ask, "caution"),
    );
  }

  const advice = !isAdmin && el("p.small.muted", "An admin can take added clips out again.");
  return card("Added clips", additions.map(row), advice, problem);
}

function dataCard(api, { id, name }) {
  const problem = errorLine();
  const save = guarded(problem, async () => {
    const response = await api.fetch("GET", `${profilePath(id)}/export`, { timeout: 120_000 });
    download(await response.blob(), `mien-${id}.zip`);
  });
  const erase = guarded(problem, async () => {
    const sessions = el("input", { type: "checkbox" });
    const more = [
      el("p.muted", STAYS),
      el("label.choice", sessions, el("span", "Erase their sessions and reports too")),
    ];
    const title = ["Erase ", userText(name), "?"];
    if (!(await confirmed({ title, text: ERASED, more, action: "Erase" }))) return;
    const query = sessions.checked ? "?sessions=erase" : "";
    await api.json("DELETE", profilePath(id) + query, null, SLOW);
    go("#/profiles");
  });
  return card(
    "Personal data",
    el("p.muted", "Export all that mien holds on this person, or erase it."),
    problem,
    el("div.actions", button("Export", save), button("Erase", erase, "caution")),
  );
}
