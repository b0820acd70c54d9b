// The list of sessions, and a newcomer's first steps while it is empty.

import { el, userText } from "../../lib/dom.js";
import { badge, field, select, steps, titleBar } from "../../lib/widgets.js";
import {
  DECISIONS,
  STATES,
  VERDICTS,
  callerName,
  dateTime,
  inWords,
  percent,
} from "../../lib/wording.js";
import { readAddress } from "../address.js";
import { dateFilters, dateRange, pagedList, searchFilter } from "../paged-list.js";
import { linkButton } from "../widgets.js";
import { PersonPicker, findProfile } from "./person-picker.js";

const TONES = { genuine: "good", suspect: "bad", inconclusive: "warn", live: "brand" };
const ANY = ["", "Any"];
const NEXT_STEPS = [ANY, ["review", "Review"], ["retry", "Try again"], ["re_enrol", "Enrol again"]];

/** `id` is a profile to filter by. */
export async function sessionsView({ api, id, canAct }, signal) {
  if (id) history.replaceState(null, "", `#/sessions?profile_id=${id}`);
  const verdicts = Object.entries(VERDICTS).map(([verdict, { title }]) => [verdict, title]);
  const statuses = [ANY, ...Object.entries(STATES), ...verdicts, ["erased", "Person erased"]];
  const chosen = await personInAddress(api);
  const person = new PersonPicker(api, { label: "Person", chosen, isRequired: false });
  const options = {
    api,
    path: "/v1/sessions",
    filters: [
      searchFilter("Name or reference"),
      person.node,
      field("Status", select("status", statuses)),
      field("Next step", select("next_step", NEXT_STEPS)),
      await reasonFilter(api),
      field("Decision", select("decision", [ANY, ["none", "None"], ...Object.entries(DECISIONS)])),
      dateFilters(),
    ],
    query,
    columns: ["Person", "Reference", "Created", "Decision", "Status"],
    cells,
    empty: canAct ? firstSteps() : el("p.empty.muted", "No sessions yet."),
  };
  return el(
    "section.stack.sessions",
    titleBar("Sessions", null, canAct && linkButton("New session", "#/new-session", "primary")),
    await pagedList(options, signal),
  );
}

/** A filter named `reason`. With `step`, it offers only the reasons that call for that. */
export async function reasonFilter(api, step) {
  const reasons = (await api.json("GET", "/v1/reasons"))
    .filter(({ next_step }) => !step || next_step === step)
    .map(({ code }) => [code, inWords(code)]);
  return field("Reason", select("reason", [ANY, ...reasons.sort()]));
}

async function personInAddress(api) {
  const id = readAddress().params.get("profile_id");
  return id ? ((await findProfile(api, id)) ?? { id, name: "Erased profile" }) : null;
}

function query({ search, profile_id, status, next_step, reason, decision, ...dates }) {
  return {
    search: search.trim(),
    profile_id,
    verdict: status in VERDICTS && status,
    state: status in STATES && status,
    person_erased: status === "erased",
    next_step,
    reason,
    decision,
    ...dateRange(dates),
  };
}

function cells(session) {
  const { id, recording, reference, decision } = session;
  return [
    [
      el("a", { href: `#/session/${id}` }, userText(callerName(session))),
      recording && el("p.small.muted", "Recording"),
    ],
    reference && userText(reference),
    dateTime(session.created_at),
    decision && DECISIONS[decision.outcome],
    statusBadge(session),
  ];
}

export function statusBadge({ state, verdict, reason, recording }) {
  // Or a file that lacks only liveness would look like one that is in doubt.
  if (recording && reason?.code === "challenge_not_asked") return badge("Match only", "brand");
  if (recording?.status === "failed") return badge("Not scored", "bad");
  if (recording?.status === "processing" && recording.progress) {
    return badge(`Scoring ${percent(recording.progress)}`, "brand");
  }
  // A suspicion never clears, so it is worth seeing before the call has ended.
  const shown = state === "completed" || verdict === "suspect" ? verdict : state;
  return badge(VERDICTS[shown]?.title ?? STATES[shown], TONES[shown]);
}

function firstSteps() {
  const link = (label, href) => el("a", { href }, label);
  return el(
    "div.stack",
    el("h2", "No sessions yet"),
    el(
      "p.muted",
      "mien learns how a person's face moves when they speak, then checks each second of a call " +
        "against it.",
    ),
    steps(
      [link("Enrol a person", "#/enrol"), ", such as yourself, from a video or your camera."],
      [link("Try a call", "#/try"), " in this browser, to see a live verdict."],
      [link("Make a session", "#/new-session"), " and send its link to a real caller."],
    ),
  );
}
