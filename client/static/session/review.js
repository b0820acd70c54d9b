// A session after its end: the signed report in plain words, and the agent's decision.

import { sessionPath } from "../lib/api.js";
import { download, el } from "../lib/dom.js";
import { icon } from "../lib/icons.js";
import { button, errorLine, guarded } from "../lib/widgets.js";
import { STATES, VERDICTS } from "../lib/wording.js";
import { decisionCard } from "./decision.js";
import { duplicatesNote } from "./duplicates.js";
import { evidenceParts } from "./evidence.js";
import { recordingError } from "./recording.js";
import { checksCard, detailsCard, modelCard, timelineCard } from "./report.js";

const LIVENESS = { challenge: "Liveness by challenge: ", attested: "Liveness attested: " };

const WITHOUT_VERDICT = {
  expired: "No call was connected before the link expired, so there is no verdict and no report.",
  cancelled: "The session was cancelled, so there is no verdict and no report.",
};

export async function reviewView({ api, session, title, extras }, signal) {
  const { state } = session;
  const path = sessionPath(session.id);
  const evidence = await evidenceParts(api, session, signal);
  if (state !== "completed") {
    const reason = session.recording?.error && { message: recordingError(session.recording) };
    const words = { title: STATES[state], reason, meaning: WITHOUT_VERDICT[state] };
    return el(
      "section.stack",
      title,
      banner({ ...words, shape: "ended" }),
      evidence.player?.node,
      evidence.card,
      extras?.node,
    );
  }
  const { report, signature } = await api.json("GET", `${path}/report`);
  const problem = errorLine();
  // Fetched again, so that it has the decision, and saved as the server's own bytes.
  const save = guarded(problem, async () => {
    const response = await api.fetch("GET", `${path}/report`);
    download(await response.blob(), `mien-report-${session.id}.json`);
  });
  const actions = [button("Print", () => print()), button("Download signed report", save)];
  title.querySelector(".actions").append(...actions);
  const changed = (latest) => extras?.update(latest);
  const decisions = decisionCard({ api, path, session, decisions: report.decisions, changed });
  return el(
    "section.stack.review",
    title,
    problem,
    banner({ ...report, title: VERDICTS[report.verdict].title, shape: report.verdict }),
    duplicatesNote(report.duplicates, location.pathname === "/"),
    timelineCard(report.timeline, evidence.player),
    evidence.card,
    el("div.columns", checksCard(report), el("div.stack", decisions, extras?.node)),
    detailsCard(report),
    modelCard(report, signature),
  );
}

function banner({ shape, title, verdict, reason, meaning, ...report }) {
  const line = (selector, label, text) => text && el(selector, el("strong", label), text);
  const liveness = report.recording ? "Recording: " : (LIVENESS[report.liveness] ?? "Liveness: ");
  return el(
    "div#result.banner",
    { "data-verdict": verdict },
    icon(shape),
    el(
      "div",
      el("h2", title),
      reason && el("p.reason", reason.message),
      el("p", meaning),
      line("p#liveness", liveness, report.liveness_meaning),
      line("p", "Next step: ", report.next_step_meaning),
    ),
  );
}
