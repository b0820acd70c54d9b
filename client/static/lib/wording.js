// The server's names and numbers in plain words.

import { userText } from "./dom.js";

export const VERDICTS = {
  genuine: { title: "Genuine", summary: "Matches the enrolment." },
  suspect: { title: "Suspect", summary: "May be another person, a forgery or a recording." },
  inconclusive: { title: "Inconclusive", summary: "Not enough evidence either way." },
};

export const STATES = {
  created: "Waiting",
  live: "Live",
  completed: "Completed",
  expired: "Expired",
  cancelled: "Cancelled",
};

export const DECISIONS = { approve: "Approved", reject: "Rejected", escalate: "Escalated" };

const ENROLMENT_METHODS = {
  upload: "Videos uploaded by staff",
  cli: "Videos added on the command line",
  link: "By the person, through a link",
  first_contact: "From a first-contact call",
  unattended: "From an unattended first contact",
  call: "A genuine call, added by staff",
};

const CONSENT_CHANNELS = {
  api: "Attested by staff",
  cli: "Attested by staff, on the command line",
  attested: "Attested by whoever made the session",
  link: "Given by the person",
  caller: "Given by the caller",
  enrolment: "Given at enrolment",
};

/** `titles` are the server's, by name. A check that it gave none for is shown by its name. */
export function checkTitle(name, titles = {}) {
  return Object.hasOwn(titles, name) ? titles[name] : inWords(name);
}

/** A name or a code of the server's, such as `other_person`. */
export const inWords = (code) => code.charAt(0).toUpperCase() + code.slice(1).replaceAll("_", " ");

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

export const counted = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;

export const percent = (fraction) => `${Math.round(fraction * 100)}%`;

export const dateTime = (moment) =>
  new Date(moment).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" });

/** For a report, which may be read in another time zone. */
export const exactTime = (moment) =>
  new Date(moment).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "long" });

export const callerName = (session) =>
  session.first_contact ? "First contact" : (session.profile_name ?? "Erased profile");

export function enrolmentText({ at, method, vouched_by: voucher }) {
  const vouched = voucher && [" Vouched for by ", userText(voucher), "."];
  return [`${ENROLMENT_METHODS[method] ?? method}, ${dateTime(at)}.`, vouched];
}

export const consentText = ({ at, via, statement }) =>
  `${CONSENT_CHANNELS[via] ?? via}, ${dateTime(at)}: “${statement}”`;
