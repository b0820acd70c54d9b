// The cards of a report: what was checked, when, on whom, and how well the checks are known.

import { el, userText } from "../lib/dom.js";
import { icon } from "../lib/icons.js";
import { drawTrace, scoreChart } from "../lib/score-chart.js";
import { badge, button, card, facts, table } from "../lib/widgets.js";
import {
  checkTitle,
  clockTime,
  consentText,
  duration,
  enrolmentText,
  exactTime,
} from "../lib/wording.js";

const TONES = { failed: "bad", unclear: "warn", unseen: null };

export function checksCard({ explanations, challenges }) {
  const tries = challenges.map(({ digits, movements = [], message }) =>
    el("p.small.muted", el("span.figure", digits || movements.join(", ")), `: ${message}`),
  );
  const row = ([name, { title, text, finding, label }]) =>
    el(
      "li",
      { "data-check": name, "data-result": finding },
      el("div.spread", el("h3", title), el("span.result", icon(finding), label)),
      el("p.small.muted", text),
      name === "challenge" && tries,
    );
  return card("Checks", el("ul.checks", Object.entries(explanations).map(row)));
}

export function detailsCard(report) {
  const { session, profile, recording, consent, score, speech_seconds: speech } = report;
  const nobody = session.first_contact ? "None: a first contact" : "Erased";
  const enrolments = profile?.enrolments.map((part) => el("p", enrolmentText(part)));
  const via = recording?.status === "scored" ? "api" : consent?.via; // By whoever uploaded it.
  const started = session.started_at && exactTime(session.started_at);
  const metadata = Object.entries(session.metadata ?? {}).map(([key, value]) =>
    el("p", userText(key), ": ", userText(value)),
  );
  return card(
    "Details",
    facts([
      ["Profile", profile ? [userText(profile.name), " ", el("code", profile.id)] : nobody],
      ["Enrolment", enrolments],
      ["Held", report.unattended && "Unattended"],
      ["ID portrait", report.ask_for_id && "Sent by the caller. Nobody has checked the document."],
      ["Session", el("code", session.id)],
      ["Reference", session.reference && userText(session.reference)],
      ["Metadata", metadata.length > 0 && metadata],
      ...(recording ? fileFacts(recording) : [["Started", started]]),
      ["Ended", exactTime(session.ended_at)],
      [
        "Score",
        score === null ? "None" : `${score.toFixed(2)}, over ${duration(speech)} of speech`,
      ],
      ["Consent", consent ? consentText({ ...consent, via }) : "None was recorded"],
    ]),
  );
}

function fileFacts({ name, sha256, uploaded_at: at, uploaded_by: by }) {
  return [
    ["Recording", name ? userText(name) : "Erased"],
    ["SHA-256", sha256 && el("code", sha256)],
    ["Uploaded", [`${exactTime(at)}, by `, userText(by)]],
  ];
}

export function modelCard({ model, explanations, issued_at: issued }, signature) {
  const thresholds = Object.entries(model.thresholds).map(
    ([name, value]) => `${name.replaceAll("_", " ")}: ${value}`,
  );
  const titleOf = (name) => explanations[name]?.title ?? checkTitle(name);
  return card(
    "Model and error rates",
    errorRates(model.error_rates),
    facts([
      ["Turned off", model.checks_off.map(titleOf).join(", ")],
      ["Version", `mien ${model.version}`],
      ["Checkpoint", el("code", model.checkpoint)],
      ["Calibration", el("code", model.calibration)],
      [
        "Thresholds",
        el(
          "ul.thresholds",
          thresholds.map((line) => el("li", line)),
        ),
      ],
      ["Issued", exactTime(issued)],
      ["Signing key", el("code", signature.public_key)],
    ]),
    el(
      "p.small.muted",
      "The signature covers the downloaded file, not this page or a print of it.",
    ),
  );
}

function errorRates(rates) {
  if (!rates) return el("p.small.muted", "No error rates were measured for this calibration.");
  const cells = (row) => [row.trials, row.count, row.genuine, row.inconclusive, row.suspect];
  const columns = ["Trials", "All", "Genuine", "Inconclusive", "Suspect"];
  return el(
    "div.field.rates",
    table(columns, rates.rows.map(cells)),
    el("p.small.muted", rates.source),
  );
}

/**
 * The whole call: its scores, and the stretches in which a check failed or nothing was seen.
 * If it was recorded, `player` has a `node` and `playFrom(seconds)`.
 */
export function timelineCard({ seconds, scores, flagged }, player) {
  if (!seconds)
    return card("Timeline", el("p.muted", "No second of a call was measured."), player?.node);
  const chart = scoreChart();
  drawTrace(chart, scores, seconds);
  const times = [0, seconds / 2, seconds].map((time) => el("span", clockTime(time)));
  const list = { "aria-label": "Flagged stretches", tabindex: 0 };
  const seek = ({ clientX, target }) => {
    const { left, width } = chart.getBoundingClientRect();
    if (target.closest("#timeline, .bands")) player.playFrom((seconds * (clientX - left)) / width);
  };
  return card(
    "Timeline",
    player?.node,
    el(
      "div.field",
      player ? { class: "field seekable", onclick: seek } : {},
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
      ? el(
          "ul.flagged",
          list,
          flagged.map((stretch) => stretchRow(stretch, player)),
        )
      : el("p.small.muted", "No stretch of the call was flagged."),
  );
}

function band({ start, end, kind }, seconds) {
  const node = el("span.band", { "data-kind": kind });
  node.style.left = `${(100 * start) / seconds}%`;
  node.style.width = `${(100 * (end - start)) / seconds}%`;
  return node;
}

function stretchRow({ start, end, kind, label, message }, player) {
  const span = el("span.figure", `${clockTime(start)}–${clockTime(end)}`);
  const play = player && button("Play", () => player.playFrom(start), "plain on-screen");
  play?.setAttribute("aria-label", `Play from ${clockTime(start)}`);
  return el("li", span, badge(label, TONES[kind]), el("span.cause", message), play);
}
