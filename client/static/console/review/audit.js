// The audit log: who did what, and when.

import { el, userText } from "../../lib/dom.js";
import { field, textInput, titleBar } from "../../lib/widgets.js";
import { exactTime } from "../../lib/wording.js";
import { dateFilters, dateRange, pagedList } from "../paged-list.js";

const VIEWS_BY_PREFIX = new Map([
  ["sess", "session"],
  ["prof", "profile"],
  ["enr", "enrolment-link"],
]);

export async function auditView({ api }, signal) {
  const options = {
    api,
    path: "/v1/audit",
    filters: [
      field("Who (the key's whole name)", textInput("actor", { type: "search" })),
      field("On what (its id)", textInput("subject", { type: "search" })),
      dateFilters(),
    ],
    query: ({ actor, subject, ...dates }) => {
      return { actor: actor.trim(), subject: subject.trim(), ...dateRange(dates) };
    },
    columns: ["Action", "Who", "When", "On what", ""],
    cells,
    empty: el("p.empty.muted", "Nothing has been logged."),
  };
  return el("section.stack", titleBar("Audit log"), await pagedList(options, signal));
}

function cells({ action, actor, at, subject }) {
  const view = VIEWS_BY_PREFIX.get(subject.split("_")[0]);
  const link = view && el("a", { href: `#/${view}/${subject}` }, "Open");
  return [action, userText(actor), exactTime(at), el("code", subject), link];
}
