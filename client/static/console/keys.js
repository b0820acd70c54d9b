// An admin's list of keys: making one, and revoking one.

import { el, userText } from "../lib/dom.js";
import { show } from "../lib/page.js";
import {
  button,
  confirmed,
  errorLine,
  field,
  form,
  guarded,
  select,
  table,
  titleBar,
} from "../lib/widgets.js";
import { dateTime } from "../lib/wording.js";
import { copyField, formPage, linkButton, nameField } from "./widgets.js";

const ROLES = {
  agent: ["Agent", "enrols people, runs checks and decides"],
  reviewer: ["Reviewer", "only reads"],
  admin: ["Admin", "also erases, audits and manages keys"],
  monitor: ["Monitor", "reads only the metrics"],
};
const roleName = (role) => ROLES[role]?.[0] ?? "One-time link";
const LIFETIMES = [
  [90, "90 days"],
  [1, "1 day"],
  [365, "1 year"],
  ["", "Until it is revoked"],
];

export async function keysView({ api, reload }) {
  const problem = errorLine();
  const revoke = (key) =>
    guarded(problem, async () => {
      const text =
        "It stops at once, and so do the agent's links, viewer's links and unused enrolment " +
        `links that it made.${key.is_own ? " You are signed in with it." : ""}`;
      const title = ["Revoke ", userText(key.name), "?"];
      if (!(await confirmed({ title, text, action: "Revoke" }))) return;
      await api.json("DELETE", `/v1/keys/${key.id}`);
      reload();
    });
  const cells = (key) => [
    [userText(key.name), key.is_own && el("p.small.muted", "You are signed in with it")],
    roleName(key.role),
    dateTime(key.created_at),
    key.expires_at ? dateTime(key.expires_at) : "No end",
    button("Revoke", revoke(key), "caution"),
  ];
  const { data: keys } = await api.json("GET", "/v1/keys");
  const list = keys.length
    ? table(["Name", "Role", "Made", "Lasts until", ""], keys.map(cells))
    : el("p.empty.muted", "There are no keys but the one in MIEN_API_KEY.");
  const lead = "Each sign-in is listed too, for the 12 hours that it lasts.";
  const title = titleBar("Keys", lead, linkButton("Make a key", "#/new-key", "primary"));
  return el("section.stack", title, el("div.card.stack", problem, el("div.results", list)));
}

export function newKeyView({ api }) {
  async function create({ name, role, days }) {
    const key = await api.json("POST", "/v1/keys", { name, role, days: Number(days) || null });
    show(() => madeView(key));
  }
  const roles = Object.entries(ROLES).map(([role, words]) => [role, words.join(": ")]);
  const fields = [
    nameField(),
    field("Role", select("role", roles)),
    field("Key lasts", select("days", LIFETIMES)),
  ];
  const lead = "Give each person and each program its own. Reports and the audit log name it.";
  return formPage("Make a key", lead, form(fields, "Make key", create));
}

const madeView = ({ name, role, key }) =>
  formPage(
    ["Key for ", userText(name)],
    "It is shown only this once. Whoever has it can act under this name.",
    copyField("Key", key),
    role !== "monitor" && copyField("Sign-in link", `${location.origin}/#key=${key}`),
    el("div.actions", linkButton("All keys", "#/keys")),
  );
