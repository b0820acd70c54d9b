// A table of the server's records which keeps itself up to date. Its filters and its page are in
// the address, so that a reload, Back or a copied address shows the same records.

import { download, el, redraw, setText } from "../lib/dom.js";
import { MienError } from "../lib/errors.js";
import { onLeave } from "../lib/page.js";
import { button, errorLine, field, guarded, table, textInput } from "../lib/widgets.js";
import { keepInAddress, readAddress } from "./address.js";

const PAGE_SIZE = 20;
const REFRESH_MS = 3000;
const EXPORT_MS = 600_000;
const TYPING_MS = 250;
const DATES = { type: "date", min: "1971-01-01", max: "2999-12-31" };
const BAD_DATE = "Enter a whole date, with a year from 1971 to 2999.";

/** A filter named `search`, for part of a text. */
export const searchFilter = (label) =>
  field(label, textInput("search", { type: "search", maxlength: 200 }));

/** Filters named `from` and `to`, for `dateRange`. */
export const dateFilters = () => [
  field("From", textInput("from", DATES)),
  field("To", textInput("to", DATES)),
];

/** The request's parameters for those filters. Both days count, in the browser's time zone. */
export function dateRange({ from, to }) {
  return { created_after: from && midnight(from, 0), created_before: to && midnight(to, 1) };
}

function midnight(date, daysLater) {
  const [year, month, day] = date.split("-").map(Number);
  return new Date(year, month - 1, day + daysLater).toISOString();
}

/**
 * `filters` are fields, and `query(values)` turns their values into the request's parameters, of
 * which the empty ones are left out. `cells(record)` gives a row. `empty` is shown when there is
 * nothing at all. `always` holds parameters that apply unless a filter replaces them. A view can
 * hold one such list.
 */
export async function pagedList(options, signal) {
  const { api, path, always, filters, query, columns, cells, empty } = options;
  const problem = errorLine();
  const results = el("div.results");
  const count = el("p.small.muted", { role: "status" });
  const newer = button("Newer", () => turnTo(cursors.slice(0, -1)));
  const older = button("Older", () => turnTo([...cursors, nextCursor]));
  const turns = el("div.actions", newer, older);
  const save = button("Export CSV", guarded(problem, exportAll), "plain");
  const pager = el("div.spread", { hidden: true }, el("div.spread", save, count), turns);
  const onsubmit = (event) => event.preventDefault();
  const search = el("form.filters", { role: "search", onsubmit, oninput: refilter }, filters);
  const { params: kept } = readAddress();
  // One for each page before this one, as the server only pages forward.
  let cursors = kept.getAll("after");
  let nextCursor = null;
  let latest = 0;
  let timer;

  const values = () => Object.fromEntries(new FormData(search));
  const wanted = () => new URLSearchParams({ ...always, ...Object.fromEntries(filtering()) });
  const filtering = () => filled(query(values()));

  async function exportAll() {
    const response = await api.fetch("GET", `${path}.csv?${wanted()}`, { timeout: EXPORT_MS });
    const file = await response.blob().catch(() => {
      throw new MienError("server_unreachable");
    });
    download(file, `mien-${path.split("/").at(-1)}.csv`);
  }

  function refilter() {
    cursors = [];
    keepInAddress(address());
    loadIn(TYPING_MS);
  }

  function turnTo(trail) {
    cursors = trail;
    keepInAddress(address(), { isStep: true });
    loadIn(0);
  }

  function address() {
    const params = filled(values());
    for (const cursor of cursors) params.append("after", cursor);
    return params;
  }

  function loadIn(ms) {
    latest += 1;
    clearTimeout(timer);
    if (!signal.aborted) timer = setTimeout(load, ms);
  }

  async function load() {
    if (search.querySelector("[type=date]:invalid")) return refuse(BAD_DATE);
    const request = latest;
    const filtered = filtering().toString() !== "";
    const params = wanted();
    params.set("limit", PAGE_SIZE);
    if (cursors.length) params.set("cursor", cursors.at(-1));
    const page = await api.json("GET", `${path}?${params}`).catch((error) => ({ error }));
    if (request !== latest || signal.aborted) return; // It answers an earlier filter or page.
    if (page.error?.code === "invalid_request") {
      // A cursor is damaged if the address was cut short when it was copied.
      return cursors.length ? refilter() : refuse(page.error.message);
    }
    setText(problem, page.error?.message ?? "");
    if (!page.error) draw(page, filtered);
    loadIn(REFRESH_MS);
  }

  /** The rows of the last filter would pass for the answer to this one. */
  function refuse(message) {
    setText(problem, message);
    results.replaceChildren();
    pager.hidden = true;
  }

  function draw({ data, next_cursor: next }, filtered) {
    const bare = !data.length && !filtered && !cursors.length;
    const nothing = bare ? empty : el("p.empty.muted", "Nothing matches.");
    redraw(results, data.length ? table(columns, data.map(cells)) : nothing);
    search.hidden = bare && !search.contains(document.activeElement);
    nextCursor = next;
    newer.disabled = !cursors.length;
    older.disabled = !next;
    turns.hidden = count.hidden = newer.disabled && older.disabled;
    pager.hidden = !data.length && turns.hidden;
    setText(count, `Page ${cursors.length + 1}`);
  }

  for (const control of search.querySelectorAll("[name]")) {
    if (kept.has(control.name)) control.value = kept.get(control.name);
    if (control.selectedIndex === -1) control.selectedIndex = 0;
  }
  onLeave(signal, () => clearTimeout(timer));
  await load();
  return el("div.card.stack", search, problem, results, pager);
}

const filled = (values) => new URLSearchParams(Object.entries(values).filter(([, value]) => value));
