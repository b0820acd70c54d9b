// The caller's page: consent, the call, and an ending. It never shows a verdict of its own.

import "./mien-overlay.js";
import { Api, sessionPath } from "./lib/api.js";
import { onCameraLost, openCamera, stopTracks } from "./lib/camera.js";
import {
  byId,
  createOverlay,
  createPreview,
  readLink,
  setText,
  showMessage,
  showView,
} from "./lib/dom.js";
import { MienError, isRefusal } from "./lib/errors.js";

const { session, token } = readLink();
let stream = null;

/** Checks the link first, so that nobody turns on a camera for a call that cannot happen. */
async function welcome() {
  try {
    if (!session || !token) throw new MienError("dead_link");
    const { state } = await new Api(token).json("GET", sessionPath(session));
    if (state === "completed") return end({ completed: true });
    if (!isSecureContext) throw new MienError("insecure_origin");
    showView("consent");
  } catch (error) {
    fail(isRefusal(error) ? new MienError("dead_link") : error);
  }
}

async function join() {
  byId("consent").disabled = true;
  showMessage(byId("consent-note"), "Allow the camera and microphone when your browser asks.");
  try {
    stream = await openCamera();
  } catch (error) {
    return fail(error);
  } finally {
    byId("consent").disabled = false;
    showMessage(byId("consent-note"), null);
  }
  onCameraLost(stream, fail);
  const overlay = createOverlay({ session, token, "publish-token": token }, createPreview(stream));
  overlay.addEventListener("mien-error", ({ detail }) => detail.retrying || fail(detail));
  overlay.addEventListener("mien-state", ({ detail }) => {
    if (detail.state === "completed") end({ completed: true });
  });
  byId("stage").replaceChildren(overlay);
  showView("call");
}

function leave() {
  byId("stage").replaceChildren();
  stopTracks(stream);
  stream = null;
}

function end({ completed }) {
  leave();
  setText(byId("ended-title"), completed ? "The call has ended" : "You have left the call");
  byId("rejoin").hidden = completed;
  showView("ended");
}

function fail({ code, message }) {
  leave();
  setText(byId("problem"), message);
  byId("retry").hidden = code === "dead_link" || code === "insecure_origin";
  showView("problem");
}

byId("consent").addEventListener("click", join);
byId("hang-up").addEventListener("click", () => end({ completed: false }));
byId("rejoin").addEventListener("click", welcome);
byId("retry").addEventListener("click", welcome);
welcome();
