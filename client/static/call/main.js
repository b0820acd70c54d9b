// The caller's page: consent, a device check, the call, and an ending.

import { Api, hasEnded, sessionPath } from "../lib/api.js";
import { MienError, isRefusal } from "../lib/errors.js";
import { consentView, outcomeView, readLink, show, showProblem } from "../lib/page.js";
import { button } from "../lib/widgets.js";
import { canCall } from "../media/connection.js";
import { deviceCheckView } from "./device-check.js";
import { inCallView } from "./in-call.js";
import { consentWords, ending, forCaller } from "./wording.js";

const WATCH_MS = 4000;

const { id, token } = readLink("session");
const api = new Api(token);
const read = () => api.json("GET", sessionPath(id));
let agreed = false;
let session = null;

/** Checks the link first, so that nobody turns on a camera for a call that cannot happen. */
function begin() {
  show(async (signal) => {
    session = await read().catch((error) => {
      throw forCaller(error);
    });
    if (hasEnded(session.state)) return outcomeView(ending(session.state));
    if (!isSecureContext) throw new MienError("insecure_origin");
    if (!canCall()) throw new MienError("calls_unsupported");
    watchLink(signal);
    if (agreed) return deviceCheckView({ api, id, join, failed }, signal);
    return consentView(consentWords(session), agree);
  });
}

/** Outside the call no events arrive, and a view must not offer a call that is no longer open. */
async function watchLink(signal) {
  let isOver = false;
  while (!isOver) {
    await new Promise((resolve) => setTimeout(resolve, WATCH_MS));
    if (signal.aborted) return;
    isOver = await read().then(({ state }) => hasEnded(state), isRefusal);
  }
  if (!signal.aborted) begin();
}

async function agree() {
  try {
    await api.json("POST", `${sessionPath(id)}/consent`);
    agreed = true;
  } catch (error) {
    // begin() has a view for each of these.
    if (!isRefusal(error) && error.code !== "session_ended") throw forCaller(error);
  }
  begin();
}

function join(stream) {
  show((signal) => inCallView({ api, id, session, stream, ended, failed }, signal));
}

function ended(how, liveness) {
  const lacksDigits = liveness === "unproven";
  show((signal) => {
    if (how !== "left") return outcomeView(ending(how, lacksDigits));
    watchLink(signal);
    return outcomeView(ending(how, lacksDigits), button("Join again", begin, "primary"));
  });
}

function failed(error) {
  if (error.code === "session_ended") begin();
  else showProblem(forCaller(error), begin);
}

begin();
