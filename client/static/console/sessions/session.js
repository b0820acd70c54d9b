// One session in the console: the shared view, with what only a key may do.

import { hasEnded, poll, sessionPath } from "../../lib/api.js";
import { el, setText } from "../../lib/dom.js";
import { plainMessage } from "../../lib/errors.js";
import { card, consentBox, errorLine, form } from "../../lib/widgets.js";
import { sessionView } from "../../session/view.js";
import { go } from "../address.js";
import { eraseButton, linkButton, nameField } from "../widgets.js";
import { linksCard, shareButton, withdrawButton } from "./links.js";

const CONSENT =
  "The caller agrees that mien may store measurements of their face and voice, to verify them " +
  "on later calls.";
const PROFILE_NOTES = {
  processing: "A profile is being made from this call.",
  ready: "A profile was made from this call. Rejecting the call suspends it.",
  suspended: "The profile is suspended, as this call was rejected. Approving the call restores it.",
};
const ADDING_CONSENT =
  "The caller agrees that mien may add this call's measurements of their face and voice to their " +
  "profile, to verify them on later calls.";
const OFFER =
  "Within a day, this call can strengthen the profile. It is checked first, as an added video is.";
const ADDITION_NOTES = {
  processing: "The call is being tried against the profile…",
  added: "This call is part of the profile. Rejecting the call takes it out again.",
  refused: "This call was not added, and its measurements are deleted.",
  taken_out: "This call was taken out of the profile, and its measurements are deleted.",
};

export async function staffSessionView({ api, id, isAdmin, reload }, signal) {
  const session = await api.json("GET", sessionPath(id));
  if (!session.can_act) return sessionView({ api, session, reload }, signal);
  const extras = hasEnded(session.state)
    ? afterCallActions(api, session, isAdmin, signal)
    : openSessionActions(api, session);
  return sessionView({ api, session, reload, extras }, signal);
}

function openSessionActions(api, session) {
  if (!session.recording) return linksCard(api, session);
  return { node: el("div.actions", anotherRecordingButton(session.profile_id)) };
}

const anotherRecordingButton = (profile) =>
  linkButton("Check another recording", `#/check-recordings/${profile || ""}`);

/** What staff can do after the call. A decision can change that, hence `update(session)`. */
function afterCallActions(api, session, isAdmin, signal) {
  const addition = additionCard(api, session, signal);
  const rest = el("div.stack");
  let drawn = null;
  function update(latest) {
    addition?.update(latest);
    const key = JSON.stringify([latest.cannot_enrol, latest.enrolled_as, latest.enrolled_status]);
    if (key === drawn) return; // A name may be half typed.
    drawn = key;
    rest.replaceChildren(enrolCard(api, latest) ?? "", ...actions(api, latest, isAdmin));
  }
  update(session);
  return { node: el("div.stack.on-screen", addition?.node, rest), update };
}

/** Offers to add a genuine call to its profile, and follows that. Null for any other call. */
function additionCard(api, session, signal) {
  if (session.verdict !== "genuine" || !session.profile_id || session.recording) return null;
  const path = sessionPath(session.id);
  const note = el("p#addition.muted", { role: "status", tabindex: -1 });
  const offer = form(consentBox(ADDING_CONSENT), "Add to profile", async () => {
    update(await api.json("POST", `${path}/addition`, { consent: true }, { timeout: 60_000 }));
    note.focus(); // The button has gone.
  });
  let isFollowing = false;

  function update({ addition, cannot_add: obstacle }) {
    const words = [ADDITION_NOTES[addition?.status] ?? obstacle ?? OFFER];
    if (addition?.error) words.push(plainMessage(addition.error));
    setText(note, words.join(" "));
    offer.hidden = Boolean(obstacle);
    if (addition?.status !== "processing" || isFollowing) return;
    follow().catch((error) => setText(note, error.message));
  }

  async function follow() {
    isFollowing = true;
    for await (const latest of poll(api, path, 1000, signal)) {
      update(latest);
      if (latest.addition?.status !== "processing") return;
    }
  }

  return { node: card("Add this call to the profile", note, offer), update };
}

function enrolCard(api, session) {
  const { id, state, first_contact, enrolled_status, cannot_enrol: obstacle } = session;
  if (!first_contact || state !== "completed" || session.recording) return null;
  const note = PROFILE_NOTES[enrolled_status];
  if (note) return card("Profile from this call", el("p.muted", note));
  if (obstacle) {
    const invite = el("div.actions", linkButton("Make an enrolment link", "#/enrolment-link"));
    return card("This call cannot become a profile", el("p.muted", obstacle), invite);
  }
  async function enrol({ name }) {
    const profile = await api.json("POST", `${sessionPath(id)}/profile`, { name, consent: true });
    go(`#/profile/${profile.id}`);
  }
  return card(
    "Enrol this caller",
    el(
      "p.small.muted",
      "Within a day, this call can become a profile. You vouch for who they are.",
    ),
    enrolled_status === "failed" &&
      el("p.small.muted", "The last try failed. The profile says why."),
    form([nameField(), consentBox(CONSENT)], "Make profile", enrol),
  );
}

function actions(api, session, isAdmin) {
  const { person_erased: isErased, state } = session;
  const profile = !isErased && (session.profile_id ?? session.enrolled_as);
  const problem = errorLine();
  const erase = eraseButton({
    api,
    problem,
    path: sessionPath(session.id),
    title: "Erase this session?",
    text:
      "Its events, verdict, decisions, report and links are gone for good. If the call became " +
      "part of a profile, it stays there.",
    then: "#/sessions",
  });
  const buttons = [
    state === "completed" && !isErased && shareButton(api, session, problem),
    !isErased && withdrawButton(api, session, problem),
    session.recording && anotherRecordingButton(profile),
    linkButton("New session", profile ? `#/new-session/${profile}` : "#/new-session"),
    profile && linkButton("Open profile", `#/profile/${profile}`),
    isAdmin && erase,
  ];
  return [el("div.actions", buttons), problem];
}
