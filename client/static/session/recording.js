// A session whose recording is not scored yet: its progress, or why it failed.

import { hasEnded, poll, sessionPath } from "../lib/api.js";
import { el, setText, userText } from "../lib/dom.js";
import { plainMessage } from "../lib/errors.js";
import { button, confirmed, errorLine, guarded, progressBar } from "../lib/widgets.js";

const POLL_MS = 700;
const WAITING = "You can leave this page. The review appears here once the recording is scored.";
const CANCEL = {
  title: "Cancel this session?",
  text: "The recording is deleted, and there is no verdict.",
  action: "Cancel it",
};

export const fileName = (recording) => recording.name ?? "Erased file";

export const recordingError = ({ error }) => error && plainMessage(error);

/** `extras` are shown once the recording has failed. */
export function recordingView({ api, session, title, reload, extras }, signal) {
  const path = sessionPath(session.id);
  const problem = errorLine();
  const progress = progressBar();
  const waiting = el("div.stack", progress.node, el("p.small.muted", WAITING));
  const failure = errorLine();
  const remedy = el("div", extras?.node);
  const name = el("h2");

  function update({ recording }) {
    name.replaceChildren(userText(fileName(recording)));
    progress.set(recording.progress ? "Scoring" : "Waiting for its turn", recording.progress);
    setText(failure, recordingError(recording) ?? "");
    waiting.hidden = recording.status === "failed";
    remedy.hidden = !waiting.hidden;
  }

  async function follow() {
    for await (const latest of poll(api, path, POLL_MS, signal)) {
      if (hasEnded(latest.state) || !latest.recording) return;
      update(latest);
    }
  }

  const cancel = guarded(problem, async () => {
    if (await confirmed(CANCEL)) await api.json("POST", `${path}/cancel`);
  });
  if (session.can_act) title.querySelector(".actions").append(button("Cancel session", cancel));
  update(session);
  // Loading it again also explains a session that was erased, or a link that was withdrawn.
  const showAfresh = () => signal.aborted || reload();
  follow().then(showAfresh, showAfresh);
  const card = el("section#recording.card.stack", name, waiting, failure, remedy);
  return el("section.stack", title, problem, card);
}
