// Sessions by day: how many there were, their verdicts, and why they were not genuine.

import { el, svg } from "../../lib/dom.js";
import { card, segments, table, titleBar } from "../../lib/widgets.js";
import { VERDICTS, counted, inWords, percent } from "../../lib/wording.js";
import { go, readAddress } from "../address.js";
import { linkButton } from "../widgets.js";

const PERIODS = [
  ["7", "7 days"],
  ["30", "30 days"],
  ["90", "90 days"],
  ["365", "A year"],
];
const GREY = "#aab3c4";
const VERDICT_COLOURS = { genuine: "#1a8a60", inconclusive: "#e3a82b", suspect: "#ad231b" };
const REASON_COLOURS = ["#16356b", "#4c8fe0", "#8f4fa8", "#e07b39", "#2aa6a0"];
const HEIGHT = 100;
const BAR = 0.8; // of a day's width

const total = (numbers) => numbers.reduce((sum, number) => sum + number, 0);
const dayName = (day) =>
  new Date(day).toLocaleDateString(undefined, { dateStyle: "medium", timeZone: "UTC" });

export async function overviewView({ api }) {
  const asked = readAddress().params.get("days");
  const length = PERIODS.some(([days]) => days === asked) ? asked : "30";
  const zone = Intl.DateTimeFormat().resolvedOptions().timeZone;
  const query = new URLSearchParams({ days: length, time_zone: zone });
  const { days, awaiting_review: waiting } = await api.json("GET", `/v1/overview?${query}`);
  const period = segments("Period", "days", PERIODS, length);
  period.addEventListener("change", ({ target }) => go(`#/overview?days=${target.value}`));
  const sessions = total(days.map((day) => day.sessions));
  const lead = `${counted(sessions, "session")}, by the day on which they were made.`;
  return el(
    "section.stack",
    titleBar("Overview", lead, linkButton(`Review (${waiting} waiting)`, "#/review")),
    period,
    plot("Verdicts", days, verdictSeries()),
    plot("Why sessions were not genuine", days, reasonSeries(days)),
  );
}

/** Each series has a `title`, a `colour`, `of(day)`, and perhaps the `filter` that lists it. */
function verdictSeries() {
  const series = Object.entries(VERDICT_COLOURS).map(([verdict, colour]) => {
    const of = (day) => day.verdicts[verdict];
    return { title: VERDICTS[verdict].title, colour, of, filter: { status: verdict } };
  });
  const rest = (day) => day.sessions - total(Object.values(day.verdicts));
  return [...series, { title: "No verdict", colour: GREY, of: rest }];
}

function reasonSeries(days) {
  const codes = new Set(days.flatMap((day) => Object.keys(day.reasons)));
  const series = [...codes]
    .map((reason) => ({
      title: inWords(reason),
      of: (day) => day.reasons[reason] ?? 0,
      filter: { reason },
    }))
    .sort((one, other) => total(days.map(other.of)) - total(days.map(one.of)));
  const rarer = series.splice(REASON_COLOURS.length);
  const rest = (day) => total(rarer.map(({ of }) => of(day)));
  return [
    ...series.map((one, place) => ({ ...one, colour: REASON_COLOURS[place] })),
    ...(rarer.length ? [{ title: "Other reasons", colour: GREY, of: rest }] : []),
  ];
}

function plot(title, days, series) {
  const heights = days.map((day) => total(series.map(({ of }) => of(day))));
  const highest = Math.max(...heights);
  if (!highest) return card(title, el("p.empty.muted", "There are none in this period."));
  const frame = { viewBox: `0 0 ${days.length} ${HEIGHT}`, preserveAspectRatio: "none" };
  const bars = days.map((day, place) => bar(day, place, series, HEIGHT / highest));
  const ends = [days[0], days.at(-1)].map(({ day }) => el("span", dayName(day)));
  const rows = days.map((day) => [dayName(day.day), ...series.map(({ of }) => String(of(day)))]);
  return card(
    title,
    el(
      "div.plot.small.muted",
      el("span.figure", `${highest} a day`),
      svg("svg", { role: "img", "aria-label": `${title}, by day`, ...frame }, bars),
      el("div.spread", ends),
    ),
    el(
      "ul.legend",
      series.map((one) => legendEntry(one, days, total(heights))),
    ),
    el(
      "details",
      el("summary.small", "Show the numbers"),
      table(["Day", ...series.map((one) => one.title)], rows.reverse()),
    ),
  );
}

function bar(day, place, series, scale) {
  let y = HEIGHT;
  return series.map(({ title, colour, of }) => {
    const height = of(day) * scale;
    y -= height;
    const shape = { x: place + (1 - BAR) / 2, y, width: BAR, height, fill: colour };
    const label = `${dayName(day.day)}, ${title}: ${of(day)}`;
    return height > 0 && svg("rect", shape, svg("title", label));
  });
}

function legendEntry({ title, colour, of, filter }, days, all) {
  const count = total(days.map(of));
  const listed = filter && new URLSearchParams({ ...filter, from: days[0].day });
  return el(
    "li",
    svg("svg", { viewBox: "0 0 1 1" }, svg("rect", { width: 1, height: 1, rx: 0.2, fill: colour })),
    listed ? el("a", { href: `#/sessions?${listed}` }, title) : el("span", title),
    el("span.figure.muted", `${count} (${percent(count / all)})`),
  );
}
