// The sessions that wait for a person's decision.

import { el, userText } from "../../lib/dom.js";
import { field, select, titleBar } from "../../lib/widgets.js";
import { DECISIONS, callerName, dateTime, inWords } from "../../lib/wording.js";
import { dateFilters, dateRange, pagedList, searchFilter } from "../paged-list.js";
import { reasonFilter, statusBadge } from "../sessions/list.js";
import { linkButton } from "../widgets.js";

const LEAD = "Sessions that need a person, and that nobody has approved or rejected.";
const WAITING = [
  ["", "All"],
  ["none", "Not yet seen"],
  ["escalate", DECISIONS.escalate],
];

export async function queueView({ api, isAdmin }, signal) {
  const options = {
    api,
    path: "/v1/sessions",
    always: { next_step: "review", decision: "open" },
    filters: [
      searchFilter("Name or reference"),
      await reasonFilter(api, "review"),
      field("Show", select("decision", WAITING)),
      dateFilters(),
    ],
    query: ({ search, reason, decision, ...dates }) => {
      return { search: search.trim(), reason, decision, ...dateRange(dates) };
    },
    columns: ["Person", "Reference", "Ended", "Decision", "Verdict"],
    cells,
    empty: el("p.empty.muted", "No session waits for a decision."),
  };
  const { data: known } = await api.json("GET", "/v1/profiles?has_duplicates=true&limit=1");
  const links = [
    known.length > 0 &&
      linkButton("Profiles with a known face", "#/profiles?has_duplicates=true", "caution"),
    isAdmin && linkButton("Audit log", "#/audit"),
    linkButton("Overview", "#/overview"),
  ];
  return el("section.stack", titleBar("Review", LEAD, links), await pagedList(options, signal));
}

function cells(session) {
  const { id, reason, reference, decision } = session;
  return [
    [
      el("a", { href: `#/session/${id}` }, userText(callerName(session))),
      el("p.small.muted", inWords(reason.code), session.duplicates?.length > 0 && ", seen before"),
    ],
    reference && userText(reference),
    dateTime(session.ended_at),
    decision && DECISIONS[decision.outcome],
    statusBadge(session),
  ];
}
