// The console: signs in, then shows the view that the address names.

import { el, userText } from "../lib/dom.js";
import { show } from "../lib/page.js";
import { button } from "../lib/widgets.js";
import { readAddress } from "./address.js";
import { keysView, newKeyView } from "./keys.js";
import { meetingView } from "./meeting/check.js";
import { addClipsView, enrolView } from "./profiles/enrol.js";
import { enrolmentLinkView, enrolmentLinksView } from "./profiles/enrolment-links.js";
import { profilesView } from "./profiles/list.js";
import { profileView } from "./profiles/profile.js";
import { auditView } from "./review/audit.js";
import { overviewView } from "./review/overview.js";
import { queueView } from "./review/queue.js";
import { sessionsView } from "./sessions/list.js";
import { newSessionView } from "./sessions/new-session.js";
import { checkRecordingsView, recordingsView } from "./sessions/recordings.js";
import { staffSessionView } from "./sessions/session.js";
import { trialView } from "./sessions/trial-call.js";
import { KeyedApi, finishAtProvider, signInView, signOut, takeKeyFromLink } from "./sign-in.js";

// Each view belongs under one of the tabs.
const TABS = {
  sessions: "Sessions",
  review: "Review",
  meeting: "Meeting",
  recordings: "Recordings",
  profiles: "Profiles",
  try: "Try a call",
  keys: "Keys",
};
const VIEWS = new Map([
  ["sessions", [sessionsView, "sessions"]],
  ["session", [staffSessionView, "sessions"]],
  ["new-session", [newSessionView, "sessions"]],
  ["review", [queueView, "review"]],
  ["overview", [overviewView, "review"]],
  ["audit", [auditView, "review"]],
  ["meeting", [meetingView, "meeting"]],
  ["recordings", [recordingsView, "recordings"]],
  ["check-recordings", [checkRecordingsView, "recordings"]],
  ["profiles", [profilesView, "profiles"]],
  ["profile", [profileView, "profiles"]],
  ["enrol", [enrolView, "profiles"]],
  ["add-clips", [addClipsView, "profiles"]],
  ["enrolment-link", [enrolmentLinkView, "profiles"]],
  ["enrolment-links", [enrolmentLinksView, "profiles"]],
  ["try", [trialView, "try"]],
  ["keys", [keysView, "keys"]],
  ["new-key", [newKeyView, "keys"]],
]);
// The other views only lead to what a reviewer's key may not do.
const FOR_READING = "sessions session review overview recordings profiles profile".split(" ");
const FOR_ADMINS = ["audit", "keys", "new-key"];
const isOffered = (view) =>
  FOR_ADMINS.includes(view) ? staff.isAdmin : staff.canAct || FOR_READING.includes(view);

const menu = el("div.menu");
document.querySelector(".masthead").append(menu);
let staff = null;

function route() {
  if (takeKeyFromLink()) staff = null;
  show(async (signal) => {
    await finishAtProvider();
    staff ??= await KeyedApi.signIn();
    if (!staff) {
      menu.replaceChildren();
      return signInView(route);
    }
    const { view: name, id } = readAddress();
    const [view, tab] = VIEWS.get(VIEWS.has(name) && isOffered(name) ? name : "sessions");
    drawMenu(tab);
    return view({ ...staff, id, reload: route }, signal);
  });
}

function drawMenu(current) {
  const link = ([tab, label]) => {
    // The address does not change for a click on the open tab, which must still start it afresh.
    const onclick = ({ target }) => target.hash === location.hash && route();
    return el("a", { href: `#/${tab}`, "aria-current": tab === current && "page", onclick }, label);
  };
  const name = el("span.small.muted", userText(staff.name));
  const tabs = Object.entries(TABS).filter(([tab]) => isOffered(tab));
  menu.replaceChildren(
    el("nav", { "aria-label": "Console" }, tabs.map(link)),
    el("div.account", name, button("Sign out", signOut, "plain")),
  );
}

addEventListener("hashchange", route);
route();
