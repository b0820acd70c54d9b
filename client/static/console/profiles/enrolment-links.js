// Links by which people enrol themselves: making, listing, following and withdrawing them.

import { enrolmentPath, poll } from "../../lib/api.js";
import { el, redraw, userText } from "../../lib/dom.js";
import { plainMessage } from "../../lib/errors.js";
import { show } from "../../lib/page.js";
import {
  badge,
  button,
  confirmed,
  errorLine,
  facts,
  field,
  form,
  guarded,
  select,
  titleBar,
} from "../../lib/widgets.js";
import { dateTime } from "../../lib/wording.js";
import { go } from "../address.js";
import { dateFilters, dateRange, pagedList, searchFilter } from "../paged-list.js";
import { copyField, formPage, linkButton, nameField, referenceField } from "../widgets.js";

const LIFETIMES = [
  [259_200, "3 days"],
  [3600, "1 hour"],
  [2_592_000, "30 days"],
];
const WARNING =
  "Whoever holds the link can enrol under this name, and you vouch for them. Send it only by a " +
  "way that you know reaches the person.";

const STATUSES = {
  open: "Not used",
  processing: "Processing",
  ready: "Enrolled",
  failed: "Video refused",
  expired: "Expired",
  suspended: "Suspended",
};
const TONES = { processing: "brand", ready: "good", failed: "bad", suspended: "bad" };

export async function enrolmentLinksView({ api }, signal) {
  const options = {
    api,
    path: "/v1/enrolments",
    filters: [
      searchFilter("Name or reference"),
      field("Status", select("status", [["", "Any"], ...Object.entries(STATUSES)])),
      dateFilters(),
    ],
    query: ({ search, status, ...days }) => ({ search: search.trim(), status, ...dateRange(days) }),
    columns: ["Name", "Made by", "Lasts until", "Tries left", "Status"],
    cells: (link) => [
      el("a", { href: `#/enrolment-link/${link.id}` }, link.name),
      link.vouched_by,
      dateTime(link.expires_at),
      String(link.tries_left),
      badge(STATUSES[link.status], TONES[link.status]),
    ],
    empty: el("p.empty.muted", "There are no enrolment links."),
  };
  const make = linkButton("Make an enrolment link", "#/enrolment-link", "primary");
  const title = titleBar("Enrolment links", "A link is listed until a day after it expires.", make);
  return el("section.stack", title, await pagedList(options, signal));
}

/** The link with that `id`, or without one, the form that makes a link. */
export async function enrolmentLinkView({ api, id }, signal) {
  if (id) return linkView(api, await api.json("GET", enrolmentPath(id)), signal);
  async function create({ name, reference, expires_in: lifetime }) {
    const body = { name, reference: reference.trim() || undefined, expires_in: Number(lifetime) };
    const enrolment = await api.json("POST", "/v1/enrolments", body);
    show((shown) => linkView(api, enrolment, shown));
  }
  const fields = [
    nameField(),
    referenceField("Your customer number. The person does not see it."),
    field("Link lasts", select("expires_in", LIFETIMES)),
  ];
  return formPage("Make an enrolment link", WARNING, form(fields, "Make link", create));
}

function linkView(api, enrolment, signal) {
  const path = enrolmentPath(enrolment.id);
  const status = el("div", { role: "status" }, statusMessage(enrolment));
  const problem = errorLine();
  const ask = guarded(problem, async () => {
    const text = "It stops working at once. A video that is being measured is discarded.";
    if (!(await confirmed({ title: "Withdraw this link?", text, action: "Withdraw" }))) return;
    await api.json("DELETE", path);
    go("#/enrolment-links");
  });
  const withdraw = button("Withdraw", ask, "caution");
  const advice = "It is shown only here. If it is lost, withdraw it and make another.";
  const address = el("div", enrolment.url && copyField("Enrolment link", enrolment.url, advice));

  function draw(latest) {
    redraw(status, statusMessage(latest));
    withdraw.hidden = ["ready", "suspended"].includes(latest.status);
    address.hidden = !enrolment.url || latest.tries_left === 0;
  }
  async function follow() {
    for await (const latest of poll(api, path, 1500, signal)) {
      draw(latest);
      if (withdraw.hidden) return;
    }
  }
  draw(enrolment);
  follow().catch(({ message }) => {
    redraw(status, el("p.message.error", message));
    address.hidden = withdraw.hidden = true;
  });
  return formPage(
    ["Link for ", userText(enrolment.name)],
    WARNING,
    address,
    facts([
      ["Reference", enrolment.reference && userText(enrolment.reference)],
      ["Made by", enrolment.vouched_by],
      ["Lasts until", dateTime(enrolment.expires_at)],
    ]),
    status,
    problem,
    el("div.actions", linkButton("All links", "#/enrolment-links"), withdraw),
  );
}

function statusMessage({ status, error, profile_id: profile, tries_left: tries }) {
  if (status === "ready" || status === "suspended") {
    const link = el("a", { href: `#/profile/${profile}` }, "Open the profile");
    return el("p.message.success", "The link has made a profile. ", link);
  }
  if (status === "failed") {
    const next = tries ? `Tries left: ${tries}.` : "The link takes no more videos. Make a new one.";
    const cause = error ? plainMessage(error) : "";
    return el("p.message.error", `The last try failed. ${cause} ${next}`);
  }
  if (status === "processing") return el("p.message.info", "A video is being measured.");
  if (status === "expired") return el("p.message.error", "It expired unused. Make a new one.");
  return el("p.message.info", "Not used yet. You need not wait: the profile will be in the list.");
}
