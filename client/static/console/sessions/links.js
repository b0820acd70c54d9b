// A session's links. The server keeps only their hashes, so the tab that made them keeps them.

import { sessionPath } from "../../lib/api.js";
import { el } from "../../lib/dom.js";
import { button, confirmed, errorLine, guarded, openDialog } from "../../lib/widgets.js";
import { dateTime } from "../../lib/wording.js";
import { copyField, flashLabel } from "../widgets.js";

const RENEW = "All earlier links stop working: the caller's, the agent's and the read-only ones.";
const RENEW_DURING_CALL =
  "The caller is cut off, and the session ends 60 s after that unless they join by the new link.";
const WITHDRAW = {
  title: "Withdraw all links?",
  text: "The agent's link and every read-only link to this session stop working.",
  action: "Withdraw them",
};
const AGENTS_USE = "Its holder can talk, ask for digits, end the call and decide.";
const VIEWERS_USE = "Its holder can watch and read, and change nothing.";

const storageKey = (id) => `mien.links.${id}`;

export function rememberLinks(id, { caller_url, agent_url, viewer_url, tokens_issued_at }) {
  const links = { caller_url, agent_url, viewer_url, tokens_issued_at };
  sessionStorage.setItem(storageKey(id), JSON.stringify(links));
}

/** Gives a `node`, and `update(session)` for when the session has been read again. */
export function linksCard(api, session) {
  const problem = errorLine();
  const content = el("div.stack");
  let drawn = null;
  const renew = guarded(problem, async () => {
    const text = session.state === "live" ? `${RENEW} ${RENEW_DURING_CALL}` : RENEW;
    const question = { title: "Make new links?", text, action: "Make them", look: "primary" };
    if (!(await confirmed(question))) return;
    rememberLinks(session.id, await api.json("POST", `${sessionPath(session.id)}/tokens`));
    update(session);
  });

  function update(latest) {
    session = latest;
    const links = JSON.parse(sessionStorage.getItem(storageKey(session.id)));
    // This tab's may be the later ones, if the session was read before it renewed them.
    const areValid = Date.parse(links?.tokens_issued_at) >= Date.parse(session.tokens_issued_at);
    const key = areValid ? links.caller_url : session.tokens_issued_at;
    if (key === drawn) return;
    drawn = key;
    content.replaceChildren(...(areValid ? linkFields : noLinksNote)(links, session));
  }

  update(session);
  const actions = [
    shareButton(api, session, problem, "plain"),
    button("Make new links", renew, "plain"),
  ];
  const title = el("div.spread", el("h2", "Links"), el("div.actions", actions));
  return { node: el("section.card.field.compact", title, content, problem), update };
}

function linkFields(links, { expires_at: expiry }) {
  const advice = `Send the caller this one only. They must join by ${dateTime(expiry)}.`;
  return [
    copyField("Caller's link", links.caller_url, advice),
    el(
      "div.pair.links",
      copyField("Agent's link", links.agent_url, `For a colleague with no key. ${AGENTS_USE}`),
      copyField("Read-only link", links.viewer_url, `For a colleague with no key. ${VIEWERS_USE}`),
    ),
  ];
}

function noLinksNote(links, { tokens_issued_at: issued }) {
  if (!links) return [el("p.muted", "Only the tab that made the links has them.")];
  const text =
    `New links were made elsewhere, on ${dateTime(issued)}. ` +
    "The ones that this tab made no longer work.";
  return [el("p.message", { "data-tone": "warn", role: "alert" }, text)];
}

/** Makes one more read-only link, during the call or after it. No other link is ended. */
export function shareButton(api, { id }, problem, look) {
  const share = guarded(problem, async () => {
    const link = await api.json("POST", `${sessionPath(id)}/viewer-links`);
    const until = dateTime(link.expires_at);
    const advice = `${VIEWERS_USE} It is shown only here, and lasts until ${until}.`;
    const close = button("Close", () => dialog.close());
    const dialog = openDialog("Share this session", [
      copyField("New read-only link", link.viewer_url, advice),
      el("div.actions.end", close),
    ]);
  });
  return button("Share read-only", share, look);
}

/** After the call. The links that the server makes in their place are shown to nobody. */
export function withdrawButton(api, { id }, problem) {
  const withdraw = guarded(problem, async (control) => {
    if (!(await confirmed(WITHDRAW))) return;
    await api.json("POST", `${sessionPath(id)}/tokens`);
    flashLabel(control, "Withdrawn");
  });
  const node = button("Withdraw links", withdraw);
  node.setAttribute("aria-live", "polite");
  return node;
}
