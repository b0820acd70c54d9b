// People's own decisions, which are recorded beside the verdict and never change it.

import { el, userText } from "../lib/dom.js";
import { MienError } from "../lib/errors.js";
import { badge, card, confirmed, field, form, segments } from "../lib/widgets.js";
import { DECISIONS, exactTime } from "../lib/wording.js";

const OUTCOMES = [
  ["approve", "Approve"],
  ["reject", "Reject"],
  ["escalate", "Escalate"],
];
const TONES = { approve: "good", reject: "bad", escalate: "warn" };
const CONFLICT =
  "Your decision was not recorded, because another was made after you opened this page. It is " +
  "shown above. If yours still stands, record it again.";
// By the status of the profile that was made from the call.
const REJECT_QUESTIONS = {
  ready: {
    title: "Reject, and suspend the profile?",
    text:
      "A profile was made from this call. Rejecting the call suspends that profile, so that " +
      "nobody is checked against it, and cancels its open sessions. It is restored if someone " +
      "who is signed in to the console later approves this call.",
    action: "Reject and suspend",
  },
  processing: {
    title: "Reject, and stop the enrolment?",
    text: "A profile is being made from this call. Once the call is rejected, it cannot be used.",
    action: "Reject and stop",
  },
};
const TAKE_OUT_QUESTION = {
  title: "Reject, and take the call out of the profile?",
  text:
    "This call was added to the person's profile. Rejecting it deletes those measurements for " +
    "good, and ends the person's calls in progress.",
  action: "Reject and take out",
};

/** `changed(session)` is called when the session has been read again. */
export function decisionCard({ api, path, session, decisions, changed }) {
  const list = el("div#decision.field", { role: "status" }, history(decisions));
  if (!session.can_act) return card("Decisions", list);

  function show(latest) {
    decisions = latest.decisions;
    list.replaceChildren(history(decisions));
    changed(latest);
  }

  /** Read afresh, as the call may have gone into a profile after this page was opened. */
  async function mayReject() {
    if (!session.first_contact && session.verdict !== "genuine") return true;
    const latest = await api.json("GET", path);
    const isStale = latest.decisions.length !== decisions.length; // The server will refuse it.
    const isAdded = ["processing", "added"].includes(latest.addition?.status);
    const question = isAdded ? TAKE_OUT_QUESTION : REJECT_QUESTIONS[latest.enrolled_status];
    return isStale || !question || confirmed(question);
  }

  async function record({ outcome, note = "" }) {
    if (outcome === "reject" && !(await mayReject())) return;
    const body = { outcome, note: note.trim() || undefined, decisions_seen: decisions.length };
    try {
      show(await api.json("PUT", `${path}/decision`, body, { timeout: 60_000 }));
    } catch (error) {
      if (error.code !== "decision_conflict") throw error;
      show(await api.json("GET", path));
      throw new MienError(error.code, CONFLICT);
    }
    entry.reset();
  }

  const fields = [
    segments("Outcome", "outcome", OUTCOMES, null),
    session.person_erased
      ? el("p.small.muted", "This person was erased, so no note can be kept.")
      : field("Note (optional)", el("textarea", { name: "note", rows: 2, dir: "auto" })),
  ];
  const entry = form(fields, "Record decision", record);
  return card("Decisions", list, entry);
}

function history(decisions) {
  if (!decisions.length) {
    return el("p.small.muted", "None is recorded. A decision never changes the verdict.");
  }
  const row = ({ outcome, note, by, at }, index) => {
    const isLatest = index === decisions.length - 1;
    const who = [" by ", userText(by), `, ${exactTime(at)}`, !isLatest && " (replaced)"];
    const label = badge(DECISIONS[outcome], isLatest && TONES[outcome]);
    return el(
      "li",
      el("p", label, el("span.small.muted", who)),
      note && el("p.note", userText(note)),
    );
  };
  return el("ol.decisions", decisions.map(row));
}
