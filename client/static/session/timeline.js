// The whole call: its scores, and the stretches in which a check failed or nothing was seen.

import { el } from "../lib/dom.js";
import { drawTrace, scoreChart } from "../lib/score-chart.js";
import { badge, card } from "../lib/widgets.js";
import { clockTime } from "../lib/wording.js";

const TONES = { failed: "bad", unclear: "warn", unseen: null };

export function timelineCard({ seconds, scores, flagged }) {
  if (!seconds) return card("Timeline", el("p.muted", "No second of a call was measured."));
  const chart = scoreChart();
  drawTrace(chart, scores, seconds);
  const times = [0, seconds / 2, seconds].map((time) => el("span", clockTime(time)));
  return card(
    "Timeline",
    el(
      "div.field",
      el("p.small.muted", "The score each second, from 0 to 1. Higher is more authentic."),
      chart,
      flagged.length > 0 &&
        el(
          "div.bands",
          flagged.map((stretch) => band(stretch, seconds)),
        ),
      el("div.axis", { "aria-hidden": "true" }, times),
    ),
    flagged.length
      ? el("ul.flagged", { "aria-label": "Flagged stretches", tabindex: 0 }, flagged.map(row))
      : el("p.small.muted", "No stretch of the call was flagged."),
  );
}

function band({ start, end, kind }, seconds) {
  const node = el("span.band", { "data-kind": kind });
  node.style.left = `${(100 * start) / seconds}%`;
  node.style.width = `${(100 * (end - start)) / seconds}%`;
  return node;
}

function row({ start, end, kind, label, message }) {
  const span = el("span.figure", `${clockTime(start)}–${clockTime(end)}`);
  return el("li", span, badge(label, TONES[kind]), el("span.cause", message));
}
