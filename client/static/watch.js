// The agent's page: follows one session's verdict, and can complete it.

import "./mien-overlay.js";
import { Api, sessionPath } from "./lib/api.js";
import {
  byId,
  confirmed,
  createOverlay,
  readLink,
  setText,
  showMessage,
  showView,
} from "./lib/dom.js";
import { MienError, isRefusal } from "./lib/errors.js";
import { VERDICTS } from "./lib/wording.js";

const CALLERS_LINK = "This link is the caller's and shows no verdict. Open the agent's link.";

const { session, token } = readLink();
const api = new Api(token);

async function open() {
  try {
    if (!session || !token) throw new MienError("dead_link");
    const record = await api.json("GET", sessionPath(session));
    if (!record.verdict) throw new MienError("dead_link", CALLERS_LINK);
    watch(record);
  } catch (error) {
    fail(isRefusal(error) ? new MienError("dead_link") : error);
  }
}

function watch({ profile_name: name }) {
  setText(byId("name"), name ?? "");
  const overlay = createOverlay({ session, token });
  overlay.addEventListener("mien-error", ({ detail }) => detail.retrying || fail(detail));
  overlay.addEventListener("mien-state", ({ detail }) => {
    if (detail.state === "completed") showResult(overlay.getAttribute("verdict"));
  });
  byId("stage").replaceChildren(overlay);
  showView("watch");
}

async function complete() {
  if (!(await confirmed(byId("complete-dialog")))) return;
  showMessage(byId("watch-error"), null);
  try {
    showResult((await api.json("POST", `${sessionPath(session)}/complete`)).verdict);
  } catch (error) {
    showMessage(byId("watch-error"), error.message);
  }
}

function showResult(verdict) {
  const { title, explanation } = VERDICTS[verdict] ?? VERDICTS.inconclusive;
  byId("complete").hidden = byId("meaning").hidden = true;
  setText(byId("result-title"), `Final verdict: ${title.toLowerCase()}`);
  setText(byId("result-text"), explanation);
  const result = byId("call-result");
  result.dataset.verdict = verdict;
  result.hidden = false;
  result.focus();
}

function fail({ code, message }) {
  byId("stage").replaceChildren();
  setText(byId("problem"), message);
  byId("retry").hidden = code === "dead_link";
  showView("problem");
}

byId("complete").addEventListener("click", complete);
byId("retry").addEventListener("click", open);
open();
