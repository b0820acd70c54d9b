// What the caller's page says. A caller cannot mend the server, so its own messages stay out.

import { MienError, isOutage, isRefusal } from "../lib/errors.js";

const DEVICES_OFF = "Your camera and microphone are off.";
const DIGITS_STEP = {
  challenge:
    "Face the camera and say a few sentences. Digits then appear: say them aloud in English. " +
    "The check is not finished without them.",
  attested: "Face the camera and talk as you usually do. You may be asked to say a few digits.",
};

const MOVEMENTS_STEP =
  "Face the camera and say a few sentences. Arrows then appear: follow them with your head. " +
  "The check is not finished without that.";
const ID_STEP = "Take a photo of your ID.";

const unattendedPlan = (session, byMovements) => [
  ...(session.ask_for_id ? [ID_STEP] : []),
  "Face the camera, and read a short text aloud.",
  byMovements ? "Follow some arrows with your head." : "Say five digits aloud, in English.",
  "Whoever sent you this link gets the result.",
];

const attendedPlan = (session, byMovements) => [
  "Check your camera and microphone.",
  byMovements && session.liveness === "challenge"
    ? MOVEMENTS_STEP
    : (DIGITS_STEP[session.liveness] ?? DIGITS_STEP.attested),
  "Whoever sent you this link sees you, hears you and gets the result.",
];

export const usesMovements = (session) => session.challenge_kinds?.[0] === "movements";

export const consentWords = (session) => ({
  title: "Confirm that it is you",
  lead: "This is a short video call, in which your face and voice are checked.",
  plan: (session.unattended ? unattendedPlan : attendedPlan)(session, usesMovements(session)),
  statement: session.consent_statement,
  note: "You can leave at any time.",
});

/** What to do now. It never says that the check is finished, which only the call's end does. */
export function guidance({ liveness, isAsked, hasFailed, isMuted, byMovements }) {
  if (isMuted) return "Your microphone is muted. Press Unmute to be heard.";
  if (byMovements && isAsked) return "Move only your head, and come back to the middle each time.";
  if (byMovements && hasFailed) return "Stay on the call: you may be given another try.";
  if (byMovements && liveness === "unproven")
    return "Say a few sentences. You will then be shown arrows to follow.";
  if (isAsked) return "Say the digits in English, facing the camera.";
  if (hasFailed)
    return "The digits were not confirmed. Stay on the call: you may be given new ones.";
  if (liveness === "unproven") return "Say a few sentences. You will then be shown digits to say.";
  return "Stay on the call until it ends. You hear the agent here when they speak.";
}

/** `how` is the session's last state, or "left". `lacksDigits` is true only where that was seen. */
export function ending(how, lacksDigits = false) {
  const words = {
    completed: {
      shape: "ended",
      title: "The call has ended",
      text: lacksDigits
        ? "It ended before the last step was done, so you may be asked to call again. " +
          DEVICES_OFF
        : `Thank you. ${DEVICES_OFF} You can close this page.`,
    },
    expired: {
      shape: "waiting",
      title: "This link has expired",
      text: "It was not used in time. Ask whoever sent it for a new one.",
    },
    cancelled: {
      shape: "ended",
      title: "This check was cancelled",
      text: `${DEVICES_OFF} If you still need the check, ask for a new link.`,
    },
    left: {
      shape: lacksDigits ? "hint" : "ended",
      tone: lacksDigits && "warn",
      title: "You have left the call",
      text: lacksDigits
        ? "The check is not finished: one step is left. Join again within a minute. " + DEVICES_OFF
        : `${DEVICES_OFF} You can join again for about a minute, and may then have to repeat a step.`,
    },
  };
  return { code: how, ...words[how] };
}

export const FINISHED = {
  code: "completed",
  shape: "ended",
  title: "The check is finished",
  text: `Thank you. ${DEVICES_OFF} Whoever sent you this link gets the result.`,
};

const REWORDED = {
  dead_link:
    "This link is incomplete or no longer valid. If you were sent a newer one, open that. " +
    "Otherwise ask the sender for a new link.",
  server_unreachable: "The service is not answering. Check your connection, then try again.",
  recording_pending:
    "A recording is being checked in place of this call, so there is nothing for you to do.",
  call_refused:
    "The service could not start this check. Try again in a minute. If that fails too, tell " +
    "whoever sent you the link.",
};

/** The error as a caller should read it. */
export function forCaller(error) {
  let { code } = error;
  if (isRefusal(error)) code = "dead_link";
  else if (isOutage(error)) code = "server_unreachable";
  // Only a fault that the browser found by itself has a message here.
  else if (!new MienError(code).message && !REWORDED[code]) code = "call_refused";
  return new MienError(code, REWORDED[code] ?? error.message);
}
