// "Check a meeting": the agent names the person, shares the meeting's tab, and clicks their face.

import { sessionPath } from "../../lib/api.js";
import { el } from "../../lib/dom.js";
import { MienError } from "../../lib/errors.js";
import { onLeave, show, showProblem } from "../../lib/page.js";
import { button, consentBox, form, steps, titleBar } from "../../lib/widgets.js";
import { stopTracks } from "../../media/camera.js";
import { sessionView } from "../../session/view.js";
import { go } from "../address.js";
import { SPEECH_SECONDS, abandon, livenessField } from "../sessions/new-session.js";
import { callerFields } from "../sessions/person-picker.js";
import { formPage, referenceField } from "../widgets.js";
import { requireTabCapture, shareTab } from "./capture.js";
import { tileChooser } from "./chooser.js";
import { openFloatingWindow } from "./floating.js";
import { Follower } from "./follower.js";
import { RunningCheck } from "./running.js";
import { SharedTab } from "./shared-tab.js";

const LEAD = "Check someone in a Zoom, Teams or Meet call that is open in another tab.";
const PLAN = [
  "Join the meeting in another tab of this browser, and pin the person.",
  "Share that tab with this page. Keep “Also share tab audio” on.",
  "Click the person's face.",
];
const FIRST_CONTACT =
  "With no enrolment to match, the check never ends genuine. mien looks for signs of generated " +
  "video.";
const CONSENT =
  "The person agrees that an agent may see and hear this call, and that mien may measure their " +
  "face and voice to check it. mien records no video or sound. It keeps the result, and a " +
  "fingerprint of the face's movements.";
const LIVENESS = {
  challenge: {
    label: "Spoken digits",
    advice:
      "mien shows you random digits. You read them out, and the person repeats them in English. " +
      "The check cannot end genuine until they pass.",
  },
  attested: {
    label: "I attest it",
    advice:
      "Only if you hear the person answer questions that they could not foresee. A played video " +
      "of them could end genuine. The report says that liveness was attested.",
  },
};
const CHOOSING = "Nothing is sent until you click. mien then gets that tile, and the tab's sound.";

/** `id` is the profile to begin with. */
export async function meetingView({ api, id, reload }, signal) {
  requireTabCapture();
  const fields = [
    steps(...PLAN),
    await callerFields(api, id, "Person", el("p.message.info", FIRST_CONTACT)),
    livenessField("Proof that the person is live", LIVENESS),
    referenceField("Your case number."),
    consentBox(CONSENT),
  ];

  async function share({ profile_id, liveness, reference }) {
    const stream = await shareTab();
    if (signal.aborted) return stopTracks(stream);
    const wanted = {
      profile_id,
      liveness,
      reference: reference.trim() || undefined,
      meeting: true,
      consent_attested: true,
      min_speech_seconds: SPEECH_SECONDS,
    };
    const tab = new SharedTab(stream);
    show((next) => choosingView({ api, wanted, tab, restart: reload }, next));
  }

  return formPage("Check a meeting", LEAD, form(fields, "Share the meeting's tab", share));
}

function choosingView({ api, wanted, tab, restart }, signal) {
  let hasBegun = false;

  async function begin(click) {
    const follower = new Follower();
    follower.choose(tab.picture, click);
    const floating = await openFloatingWindow();
    try {
      const session = await createSession(api, wanted, follower.takeClick());
      if (signal.aborted) return await abandon(api, sessionPath(session.id));
      hasBegun = true;
      const { caller } = new RunningCheck({ session, tab, follower, floating });
      const reload = () => go(`#/session/${session.id}`);
      show((next) => sessionView({ api, session, reload, caller }, next));
    } finally {
      if (!hasBegun) floating?.close();
    }
  }

  const ended = () => showProblem(new MienError("sharing_stopped"), restart);
  tab.addEventListener("ended", ended, { signal });
  onLeave(signal, () => hasBegun || tab.close());
  return el(
    "section.stack",
    titleBar("Click the person's face", CHOOSING, button("Stop sharing", restart)),
    tileChooser(tab, begin, signal),
  );
}

async function createSession(api, wanted, point) {
  const session = await api.json("POST", "/v1/sessions", wanted);
  try {
    await api.json("PUT", `${sessionPath(session.id)}/face`, point);
  } catch (error) {
    await abandon(api, sessionPath(session.id));
    throw error;
  }
  return session;
}
