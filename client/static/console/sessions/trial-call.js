// "Try a call": this browser is both the caller and the agent of one session.

import { ENDING, sessionPath } from "../../lib/api.js";
import { el } from "../../lib/dom.js";
import { MienError } from "../../lib/errors.js";
import { onLeave, show, showProblem } from "../../lib/page.js";
import { field, form, muteButton, segments } from "../../lib/widgets.js";
import { cameraPreview, onCameraLost, openCamera, stopTracks } from "../../media/camera.js";
import { sessionView } from "../../session/view.js";
import { go } from "../address.js";
import { formPage } from "../widgets.js";
import { callerFields } from "./person-picker.js";

const LEAD = "Be the caller and the agent at once, and see the verdict as you talk.";
const FIRST_CONTACT =
  "With no enrolment, mien checks whether the face looks generated, and the call never ends " +
  "genuine. By starting, you confirm that the person in the picture agrees to this.";
const SOURCES = [
  ["camera", "Camera"],
  ["file", "Video file"],
];

/** `id` is the profile to begin with. */
export async function trialView({ api, id, reload }, signal) {
  const who = await callerFields(api, id, "Check the caller against", [
    el("p.message.info", FIRST_CONTACT),
  ]);
  const input = el("input", { type: "file", name: "file", accept: "video/*", required: true });
  const advice = "A video that was enrolled or played before ends suspect, as a replay.";
  const filePart = el(
    "fieldset",
    { hidden: true, disabled: true },
    field("File to play", input, advice),
  );
  const kind = segments("Source", "source", SOURCES);
  kind.addEventListener("change", ({ target }) => {
    filePart.hidden = filePart.disabled = target.value !== "file";
  });

  async function start({ profile_id, file }) {
    const source = await (file ? fileSource(file) : cameraSource());
    try {
      const session = await api.json("POST", "/v1/sessions", {
        profile_id,
        liveness: "attested", // The agent is the caller, and knows who is there.
        consent_attested: !profile_id,
        reference: "Trial call",
      });
      if (signal.aborted) return source.release();
      const review = () => go(`#/session/${session.id}`);
      const caller = ownCaller(session, source, reload);
      show((next) => sessionView({ api, session, reload: review, caller }, next));
    } catch (error) {
      source.release();
      throw error;
    }
  }

  const fields = [...who, kind, filePart];
  return formPage("Try a call", LEAD, form(fields, "Start call", start));
}

/** Stands in for the live view's remote caller: the overlay sends this browser's own picture. */
function ownCaller(session, source, retry) {
  return ({ api, overlay }, signal) => {
    // If this request is lost, the session completes itself a minute later.
    const complete = () =>
      api.json("POST", `${sessionPath(session.id)}/complete`, null, ENDING).catch(() => {});
    overlay.setAttribute("publish-token", session.caller_token);
    overlay.append(source.video);
    overlay.addEventListener("mien-publish", source.begin);
    source.watch({ ended: complete, failed: (error) => showProblem(error, retry) });
    onLeave(signal, source.release);
    return muteButton(() => overlay.stream);
  };
}

/**
 * A source is what a trial call sends. It has a `video`, watch({ ended, failed }), begin() for when
 * the call connects, and release().
 */
async function cameraSource() {
  const stream = await openCamera();
  return {
    video: cameraPreview(stream),
    watch: ({ failed }) => onCameraLost(stream, failed),
    begin() {},
    release: () => stopTracks(stream),
  };
}

async function fileSource(file) {
  const video = el("video", { playsinline: true, "aria-label": "The video file" });
  if (!video.captureStream) throw new MienError("capture_unsupported");
  video.muted = true;
  const url = URL.createObjectURL(file);
  const release = () => {
    video.onerror = video.onended = null;
    video.pause();
    URL.revokeObjectURL(url);
  };
  await new Promise((resolve) => {
    video.onloadedmetadata = video.onerror = resolve;
    video.src = url;
  });
  if (video.error || !video.videoWidth) {
    release();
    throw new MienError("unplayable_file");
  }
  function watch({ ended, failed }) {
    video.onended = ended;
    video.onerror = () => failed(new MienError("unplayable_file"));
  }
  // It waits for the connection, so that the first words are scored too.
  const begin = () => video.play().catch(({ name }) => name === "AbortError" || video.onerror?.());
  return { video, watch, begin, release };
}
