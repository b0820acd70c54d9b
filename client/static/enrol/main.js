// The page of an enrolment link: consent, then videos, with no account and no key.

import { Api, enrolmentPath, isMeasuring, poll } from "../lib/api.js";
import { el, setText, userText } from "../lib/dom.js";
import { MienError, isRefusal, plainMessage } from "../lib/errors.js";
import { inLanguage } from "../lib/language.js";
import {
  consentView,
  outcomeView,
  readInLanguage,
  readLink,
  refusalAsDeadLink,
  show,
  showProblem,
} from "../lib/page.js";
import { progressBar, titleBar } from "../lib/widgets.js";
import { SetupCheck } from "../media/setup-check.js";
import { footageForm } from "./video-form.js";

const USED = "Someone has enrolled with it. If that was not you, tell whoever sent it.";
const GONE =
  "It expired or was withdrawn, so this page cannot tell what became of your video. Ask whoever " +
  "sent you the link.";

const CONSENT = {
  title: "Enrol your face and voice",
  plan: [
    "Record yourself reading a short text aloud, or choose a video in which you speak.",
    "mien measures your face and how it moves as you speak.",
    "On later video calls, you are compared with those measurements.",
  ],
  note:
    "The video is deleted once it is measured. Before you record, a few seconds are sent to " +
    "check your set-up, and are not kept.",
};

const ENROLLED = {
  code: "enrolled",
  shape: "genuine",
  tone: "good",
  title: "You are enrolled",
  text: "Thank you. Your video has been deleted, and you can close this page.",
};

const MEASURING = {
  code: "measuring",
  shape: "waiting",
  title: "Your video has arrived",
  text: "Stay on this page to see whether it can be used.",
};

const IN_USE = {
  code: "in_use",
  shape: "waiting",
  title: "This link is in use",
  text:
    "A video from another browser or device is being measured. If you did not send it, tell " +
    "whoever sent you the link.",
};

const { id, token } = readLink("enrolment");
const api = new Api(token);
const path = enrolmentPath(id);

// Each upload makes a profile of its own, whose id tells this browser's video from anyone else's.
const SENT = `mien-enrolment-${id}`;
let sent = withStorage((storage) => storage.getItem(SENT));
const isOurs = (enrolment) => Boolean(sent) && enrolment.profile_id === sent;

/** A browser may forbid storage. Only a reload then forgets the upload. */
function withStorage(use) {
  try {
    return use(localStorage);
  } catch {
    return null;
  }
}

function begin() {
  show(async (signal) => {
    const enrolment = await readInLanguage(() => api.json("GET", inLanguage(path))).catch(
      refusalAsDeadLink,
    );
    if (enrolment.status === "ready" && isOurs(enrolment)) return enrolledView();
    if (isMeasuring(enrolment)) return measuringView(enrolment, signal);
    const ending = endingOf(enrolment);
    if (ending) throw ending;
    if (isOurs(enrolment)) return formView(enrolment, signal); // They have consented already.
    const name = el("strong", userText(enrolment.name));
    const lead = ["This link is for:", " ", name, el("br"), "It takes a few minutes."];
    const text = { ...CONSENT, lead, statement: enrolment.consent_statement };
    return consentView(text, () => show((shown) => formView(enrolment, shown)));
  });
}

/** Why a link that is not measuring takes no video, or null if it takes one. */
function endingOf(enrolment) {
  if (["ready", "suspended"].includes(enrolment.status)) return new MienError("link_used", USED);
  if (enrolment.tries_left > 0) return null;
  const cause = lastFailure(enrolment) ?? "It has expired, or has had all its tries.";
  return new MienError("no_tries_left", `${cause} Ask whoever sent you the link for a new one.`);
}

/** Another person's failure names their file, and is not shown. */
function lastFailure(enrolment) {
  if (!isOurs(enrolment) || !enrolment.error) return null;
  return `Your last video could not be used. ${plainMessage(enrolment.error)}`;
}

function formView(enrolment, signal) {
  const tries = el("p#tries.small.muted", { role: "status" });
  function showTries({ tries_left: left }) {
    setText(tries, left === 1 ? "This is your last try." : `You have ${left} tries left.`);
  }

  function read(latest) {
    const isAnothers = latest.profile_id && !isOurs(latest);
    if (isAnothers || (latest.status === "failed" && latest.tries_left === 0)) {
      begin();
      throw new MienError("link_used", USED);
    }
    if (!isMeasuring(latest)) showTries(latest);
  }

  showTries(enrolment);
  const reader = { json: (method, address) => api.json(method, address).catch(lostLink) };
  const done = () => show(enrolledView);
  const setup = new SetupCheck(api, `${path}/setup-check`);
  const options = { api: reader, setup, upload, pathOf: enrolmentPath, read, done };
  const form = footageForm({ ...options, action: "Send", after: tries }, signal);
  const lead =
    lastFailure(enrolment) ?? "Be alone in the picture, somewhere quiet, with light on your face.";
  return el("section.card.medium.stack", titleBar("Add a video of you speaking", lead), form);
}

async function upload(body, onProgress) {
  try {
    const address = inLanguage(`${path}/upload`);
    const enrolment = await api.upload(address, body, onProgress).catch(refusalAsDeadLink);
    sent = enrolment.profile_id;
    withStorage((storage) => storage.setItem(SENT, sent));
    return enrolment;
  } catch (error) {
    if (["dead_link", "link_used"].includes(error.code)) showProblem(error);
    throw error;
  }
}

/** For `.catch()`, while a video is measured. */
function lostLink(error) {
  if (isRefusal(error)) showProblem(new MienError("dead_link", GONE));
  throw error;
}

/** For someone who opens the link while a video is being measured. */
function measuringView(enrolment, signal) {
  const progress = progressBar();
  async function follow() {
    for await (const latest of poll(api, path, 700, signal)) {
      progress.set("Measuring face and voice", latest.progress ?? 0);
      if (!isMeasuring(latest) || latest.profile_id !== enrolment.profile_id) begin();
    }
  }
  follow().catch(begin);
  return isOurs(enrolment) ? outcomeView(MEASURING, progress.node) : outcomeView(IN_USE);
}

/** It is said once, since the next person at this browser may be someone else. */
function enrolledView() {
  withStorage((storage) => storage.removeItem(SENT));
  return outcomeView(ENROLLED);
}

begin();
