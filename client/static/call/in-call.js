// The call as the caller has it: their own picture, hints and digits, and the agent.

import { sessionPath } from "../lib/api.js";
import { el, setText } from "../lib/dom.js";
import { onLeave } from "../lib/page.js";
import { button, errorLine, muteButton, recordingMark, titleBar } from "../lib/widgets.js";
import { ReconnectingMedia } from "../media/reconnecting.js";
import { hasFailed } from "../overlay/challenge.js";
import { callersOverlay } from "./own-picture.js";
import { guidance, usesMovements } from "./wording.js";

// The overlay meets these too, and the page then shows an ending or a problem.
const ENDS_THE_CALL = ["dead_link", "session_ended"];
const PICTURE_MS = 1500;
const VOICE_LOST = "The agent's voice cannot reach you. Leave the call and join again.";
const VOICE_BLOCKED =
  "You are seen and heard, but this network blocks the agent's voice. Follow the words on this " +
  "page, or try another network.";

/** It shows only while pictures come. A last one left standing would look like an agent. */
function agentPicture(countPictures, signal) {
  const video = el("video.agent", { "aria-label": "The agent", hidden: true });
  let last = 0;
  const timer = setInterval(async () => {
    const count = (await countPictures()) ?? 0;
    video.hidden = count <= last;
    last = count;
  }, PICTURE_MS);
  onLeave(signal, () => clearInterval(timer));
  return Object.assign(video, { muted: true, playsInline: true, autoplay: true });
}

/** `ended(how, liveness)` gets the session's last state or "left", and the overlay's liveness. */
export function inCallView({ api, id, session, stream, ended, failed }, signal) {
  const voice = el("audio", { autoplay: true });
  const agent = agentPicture(() => listener?.picturesReceived(), signal);
  const problem = errorLine();
  const overlay = callersOverlay({ api, id, stream, ended: (how) => end(how), failed }, signal);
  const advice = el("span#guidance", { role: "status" });
  const mute = muteButton(() => stream);
  const end = (how) => ended(how, overlay.getAttribute("liveness"));
  let listener = null;
  let lastDigits = null;
  let byMovements = usesMovements(session);

  function advise() {
    const state = {
      liveness: overlay.getAttribute("liveness"),
      isAsked: overlay.getAttribute("challenge") === "pending",
      hasFailed: hasFailed(lastDigits),
      byMovements,
      isMuted: stream.getAudioTracks().some((track) => !track.enabled),
    };
    setText(advice, guidance(state));
  }

  function digitsChanged({ detail }) {
    lastDigits = detail.status;
    byMovements = detail.kind === "movements";
    advise();
  }

  function listenToAgent() {
    setText(problem, "");
    listener ??= new ReconnectingMedia(
      api,
      `${sessionPath(id)}/talkback/whep`,
      { receive: ["audio", "video"] },
      {
        connected: (received) => {
          // Apart, as an element that waits for its first picture plays no sound.
          voice.srcObject = new MediaStream(received.getAudioTracks());
          agent.srcObject = new MediaStream(received.getVideoTracks());
        },
        error: (error, { retrying }) => {
          if (retrying || ENDS_THE_CALL.includes(error.code)) return;
          listener = null;
          setText(problem, error.code === "ice_failed" ? VOICE_BLOCKED : VOICE_LOST);
        },
      },
    );
  }

  overlay.addEventListener("mien-publish", listenToAgent);
  overlay.addEventListener("mien-challenge", digitsChanged);
  new MutationObserver(advise).observe(overlay, { attributeFilter: ["liveness", "challenge"] });
  mute.addEventListener("click", advise);
  onLeave(signal, () => listener?.close());
  return el(
    "section.medium.stack.in-call",
    titleBar("Face the camera and talk", advice),
    el("div.stage", overlay, agent, session.evidence === "recording" && recordingMark()),
    problem,
    el(
      "div.pair",
      mute,
      button("Leave the call", () => end("left"), "danger"),
    ),
    voice,
  );
}
