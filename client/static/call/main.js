// The caller's page: consent, a device check or a photo of an ID, the call, and an ending.

import { Api, hasEnded, sessionPath } from "../lib/api.js";
import { el } from "../lib/dom.js";
import { MienError, isRefusal } from "../lib/errors.js";
import { inLanguage } from "../lib/language.js";
import {
  consentView,
  outcomeView,
  readInLanguage,
  readLink,
  show,
  showProblem,
} from "../lib/page.js";
import { button } from "../lib/widgets.js";
import { openCamera } from "../media/camera.js";
import { canCall } from "../media/connection.js";
import { deviceCheckView } from "./device-check.js";
import { inCallView } from "./in-call.js";
import { guidedView, idPhotoView, retryView } from "./unattended.js";
import { FINISHED, consentWords, ending, forCaller } from "./wording.js";

const WATCH_MS = 4000;
const RETURN_MS = 1500;

const { id, token } = readLink("session");
const api = new Api(token);
const read = () => api.json("GET", inLanguage(sessionPath(id)));
let agreed = false;
let session = null;

/** Checks the link first, so that nobody turns on a camera for a call that cannot happen. */
function begin() {
  show(async (signal) => {
    session = await readInLanguage(read).catch((error) => {
      throw forCaller(error);
    });
    if (hasEnded(session.state)) return endView(session.state);
    if (!isSecureContext) throw new MienError("insecure_origin");
    if (!canCall()) throw new MienError("calls_unsupported");
    if (!(agreed && session.unattended)) watchLink(signal);
    if (!agreed) return consentView(consentWords(session), agree);
    if (!session.unattended) return deviceCheckView({ api, id, join, failed }, signal);
    if (session.ask_for_id && !session.has_portrait) return idPhotoView({ api, id, done: begin });
    const stream = await openCamera();
    return guidedView({ api, id, session, stream, ended, failed, stuck }, signal);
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
    await api.json("POST", inLanguage(`${sessionPath(id)}/consent`));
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
    if (how !== "left") return endView(how, lacksDigits);
    watchLink(signal);
    return outcomeView(ending(how, lacksDigits), button("Join again", begin, "primary"));
  });
}

/** An unattended check did not get to its end, for a cause that the caller can see to. */
function stuck(cause) {
  show((signal) => {
    watchLink(signal);
    return retryView({ api, id, cause, retry: begin });
  });
}

/** It is the same whatever the verdict. A page that frames this one is told too. */
function endView(state, lacksDigits) {
  const back =
    session.return_url && el("a.button.primary", { href: session.return_url }, "Continue");
  if (parent !== window) parent.postMessage({ type: "mien-ended", session: id, state }, "*");
  if (back && agreed && state === "completed") setTimeout(() => back.click(), RETURN_MS);
  const words = state === "completed" && session.unattended ? FINISHED : ending(state, lacksDigits);
  return outcomeView(words, back);
}

function failed(error) {
  if (error.code === "session_ended") begin();
  else showProblem(forCaller(error), begin);
}

begin();
