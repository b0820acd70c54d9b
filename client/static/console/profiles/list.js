// The list of enrolled people.

import { el } from "../../lib/dom.js";
import { badge, field, select, titleBar } from "../../lib/widgets.js";
import { dateTime, duration } from "../../lib/wording.js";
import { dateFilters, dateRange, pagedList, searchFilter } from "../paged-list.js";
import { linkButton } from "../widgets.js";

const STATUSES = {
  processing: "Processing",
  ready: "Ready",
  failed: "Failed",
  suspended: "Suspended",
};
const TONES = { processing: "brand", ready: "good", failed: "bad", suspended: "bad" };

export const statusBadge = (status) => badge(STATUSES[status], TONES[status]);

export async function profilesView({ api }, signal) {
  const options = {
    api,
    path: "/v1/profiles",
    filters: [
      searchFilter("Name"),
      field("Status", select("status", [["", "Any"], ...Object.entries(STATUSES)])),
      dateFilters(),
    ],
    query: ({ search, status, ...days }) => ({ search: search.trim(), status, ...dateRange(days) }),
    columns: ["Name", "Speech", "Enrolled", "Vouched for by", "Status"],
    cells,
    empty: el("p.empty.muted", "No one is enrolled yet."),
  };
  const actions = [
    linkButton("Enrolment links", "#/enrolment-links"),
    linkButton("Make an enrolment link", "#/enrolment-link"),
    linkButton("Enrol a person", "#/enrol", "primary"),
  ];
  return el("section.stack", titleBar("Profiles", null, actions), await pagedList(options, signal));
}

function cells({ id, name, status, enrolments, speech_seconds: speech, created_at: created }) {
  return [
    el("a", { href: `#/profile/${id}` }, name),
    speech ? duration(speech) : null,
    dateTime(created),
    enrolments[0]?.vouched_by,
    statusBadge(status),
  ];
}
