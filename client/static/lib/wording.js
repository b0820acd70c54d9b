// The server's names and numbers in plain words.

export const VERDICTS = {
  genuine: {
    title: "Genuine",
    summary: "Matches the enrolment.",
    explanation:
      "The caller matched the enrolment. That is all “genuine” means: it does not prove who " +
      "enrolled, and it does not rule out every forgery.",
  },
  suspect: {
    title: "Suspect",
    summary: "Does not match the enrolment.",
    explanation:
      "During at least part of the call, the caller did not match the enrolment. It may have " +
      "been another person or a forgery. Confirm who they are in another way.",
  },
  inconclusive: {
    title: "Inconclusive",
    summary: "Not enough evidence either way.",
    explanation:
      "The call gave too little evidence either way, so treat the caller as not verified.",
  },
};

const CHECKS = {
  talking_identity: "Way of speaking",
  face_shape: "Face shape",
  mouth_texture: "Mouth detail",
  lip_sync: "Lips in time with voice",
  face_match: "Face match",
  challenge: "Spoken digits",
  replay: "Not a replay",
};

export const RESULTS = { pass: "Passed", fail: "Failed", not_run: "Not run" };

export function checkName(name) {
  if (Object.hasOwn(CHECKS, name)) return CHECKS[name];
  return name.charAt(0).toUpperCase() + name.slice(1).replaceAll("_", " ");
}

export function duration(seconds) {
  const whole = Math.round(seconds);
  return whole < 120 ? `${whole} s` : `${Math.floor(whole / 60)} min ${whole % 60} s`;
}

export function clockTime(seconds) {
  const whole = Math.floor(seconds);
  return `${Math.floor(whole / 60)}:${String(whole % 60).padStart(2, "0")}`;
}

export function fileSize(bytes) {
  return bytes < 1e6 ? `${Math.ceil(bytes / 1e3)} kB` : `${(bytes / 1e6).toFixed(1)} MB`;
}

export const percent = (fraction) => `${Math.round(fraction * 100)}%`;
