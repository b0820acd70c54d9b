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

const LEVELS = { weak: ["Weak", "warn"], fair: ["Fair", "brand"], strong: ["Strong", "good"] };

export const strengthBadge = ({ level }) => badge(...LEVELS[level]);

export async function profilesView({ api, canAct }, signal) {
  const options = {
    api,
    path: "/v1/profiles",
    filters: [
      searchFilter("Name or reference"),
      field("Status", select("status", [["", "Any"], ...Object.entries(STATUSES)])),
      field(
        "Known face",
        select("has_duplicates", [
          ["", "Any"],
          ["true", "To review"],
        ]),
      ),
      dateFilters(),
    ],
    query: ({ search, status, has_duplicates, ...days }) => {
      return { search: search.trim(), status, has_duplicates, ...dateRange(days) };
    },
    columns: ["Name", "Strength", "Enrolled", "Vouched for by", "Status"],
    cells,
    empty: el("p.empty.muted", "No one is enrolled yet."),
  };
  const actions = canAct && [
    linkButton("Enrolment links", "#/enrolment-links"),
    linkButton("Make an enrolment link", "#/enrolment-link"),
    linkButton("Enrol a person", "#/enrol", "primary"),
  ];
  return el("section.stack", titleBar("Profiles", null, actions), await pagedList(options, signal));
}

function cells(profile) {
  const { id, name, reference, status, enrolments, strength, speech_seconds: speech } = profile;
  return [
    [el("a", { href: `#/profile/${id}` }, name), reference && el("p.small.muted", reference)],
    speech ? [strength && `${LEVELS[strength.level][0]}, `, `${duration(speech)} of speech`] : null,
    dateTime(profile.created_at),
    enrolments[0]?.vouched_by,
    [statusBadge(status), profile.duplicates?.length > 0 && [" ", badge("Known face", "warn")]],
  ];
}
