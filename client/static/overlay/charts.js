// The gauge of the rolling score and the timeline of each second's score.

import { el, setText } from "../lib/dom.js";
import { drawTrace, scoreChart } from "../lib/score-chart.js";
import { HISTORY_MS } from "./view-state.js";

export function gauge() {
  const range = { "aria-labelledby": "gauge-label", "aria-valuemin": 0, "aria-valuemax": 1 };
  const zones = [el("span.zone.low"), el("span.zone"), el("span.zone.high")];
  return el(
    "div#gauge.block",
    el("div.caption", el("span#gauge-label"), el("span#rolling")),
    el("div#meter", { role: "meter", ...range }, zones, el("span#needle")),
    el("div.axis", { "aria-hidden": "true" }, el("span", "Suspect"), el("span", "Genuine")),
  );
}

export function timeline() {
  return el(
    "div.block",
    el("div.caption", "Score each second"),
    scoreChart(),
    el("div.axis", { "aria-hidden": "true" }, el("span#from"), el("span#until")),
  );
}

export function drawGauge(root, { rolling, stale, state }) {
  const known = rolling !== null;
  const value = known ? rolling.toFixed(2) : "–";
  const label = stale ? "Expired score" : state === "completed" ? "Last score" : "Rolling score";
  setText(root.getElementById("gauge-label"), label);
  setText(root.getElementById("rolling"), value);
  const meter = root.getElementById("meter");
  meter.setAttribute("aria-valuenow", rolling ?? 0);
  meter.setAttribute("aria-valuetext", known ? `${value} out of 1` : "No score");
  const needle = root.getElementById("needle");
  needle.hidden = !known;
  if (known) needle.style.left = `${rolling * 100}%`;
}

export function drawTimeline(root, { history, until, state }) {
  const points = history
    .map(({ time, score }) => ({ at: (time - until + HISTORY_MS) / 1000, score }))
    .filter(({ at }) => at >= 0);
  drawTrace(root.getElementById("timeline"), points, HISTORY_MS / 1000);
  const completed = state === "completed";
  setText(root.getElementById("from"), completed ? "60 s earlier" : "60 s ago");
  setText(root.getElementById("until"), completed ? "End" : "Now");
}
