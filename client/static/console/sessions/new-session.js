// Makes a session for an enrolled person, or for a first contact with an optional ID portrait.

import { sessionPath } from "../../lib/api.js";
import { el, setText } from "../../lib/dom.js";
import { field, form, segments, select, textInput } from "../../lib/widgets.js";
import { go } from "../address.js";
import { formPage, referenceField } from "../widgets.js";
import { rememberLinks } from "./links.js";
import { callerFields } from "./person-picker.js";

const LIVENESS = {
  challenge: {
    label: "A challenge",
    advice:
      "mien asks the caller to say random digits, or for head movements if their language is not " +
      "English. The call cannot end genuine until they pass.",
  },
  attested: {
    label: "I attest it",
    advice:
      "Only if you will talk with the caller, and hear them answer questions that they could not " +
      "foresee. mien asks for no digits, so a played video of the person could end genuine. The " +
      "report says that liveness was attested.",
  },
};
const LEADERS = [
  ["", "An agent"],
  ["true", "mien, unattended"],
];
const LANGUAGES = [
  ["", "Their browser's"],
  ["en", "English"],
  ["fr", "French"],
  ["de", "German"],
  ["hi", "Hindi"],
  ["pt", "Portuguese"],
  ["es", "Spanish"],
];
const EVIDENCE = [
  ["none", "No pictures or sound"],
  ["stills", "Still pictures"],
  ["recording", "A recording of both sides, and still pictures"],
];
const LIFETIMES = [
  [86_400, "1 day"],
  [3600, "1 hour"],
  [604_800, "7 days"],
];
const FIRST_CONTACT =
  "With no enrolment to match, a first contact never ends genuine. If it fails no check, " +
  "it can become a profile.";
// The API's default, 4 s, is its floor. An agent in a conversation easily gets more.
export const SPEECH_SECONDS = 10;

/** `id` is the profile to begin with. */
export async function newSessionView({ api, id }) {
  const portrait = el("input", { type: "file", name: "portrait", accept: "image/jpeg,image/png" });
  const caller = await callerFields(api, id, "Person", [
    el("p.message.info", FIRST_CONTACT),
    field("ID portrait (optional)", portrait, "A JPEG or PNG, to compare the caller's face with."),
  ]);
  const speech = { type: "number", min: 4, max: 600, value: SPEECH_SECONDS, required: true };
  const fields = [
    caller,
    livenessField("Proof that the caller is live", LIVENESS),
    el(
      "div.pair",
      field("Who leads the call", select("unattended", LEADERS)),
      field("Caller's language", select("language", LANGUAGES)),
    ),
    field("Keep for review", select("evidence", EVIDENCE), "The caller is asked to agree to it."),
    referenceField("Your case number."),
    el(
      "div.pair",
      field("Link lasts", select("expires_in", LIFETIMES)),
      field("Speech needed (s)", textInput("speech", speech)),
    ),
  ];
  const lead = "You get a link to send to the caller, and watch the call here.";
  return formPage(
    "New session",
    lead,
    form(fields, "Create session", (values) => create(api, values)),
  );
}

/** `choices` has a `label` and an `advice` for each kind of liveness. */
export function livenessField(title, choices) {
  const labels = Object.entries(choices).map(([value, { label }]) => [value, label]);
  const node = segments(title, "liveness", labels);
  const advice = el("p.small.muted", { "aria-live": "polite" }, choices.challenge.advice);
  node.append(advice);
  node.addEventListener("change", ({ target }) => setText(advice, choices[target.value].advice));
  return node;
}

async function create(api, { portrait, reference, expires_in, speech, ...options }) {
  const { profile_id, liveness, evidence, unattended, language } = options;
  const session = await api.json("POST", "/v1/sessions", {
    profile_id,
    liveness,
    evidence,
    unattended: unattended ? true : undefined,
    language: language || undefined,
    reference: reference.trim() || undefined,
    expires_in: Number(expires_in),
    min_speech_seconds: Number(speech),
  });
  if (portrait?.name) await attachPortrait(api, sessionPath(session.id), portrait);
  rememberLinks(session.id, session);
  go(`#/session/${session.id}`);
}

async function attachPortrait(api, path, file) {
  try {
    const options = { body: file, headers: { "Content-Type": file.type }, timeout: 60_000 };
    await api.fetch("PUT", `${path}/portrait`, options);
  } catch (error) {
    await abandon(api, path);
    throw error;
  }
}

/** Cancels a session whose setting up failed. Left open, it would seem to wait for a caller. */
export const abandon = (api, path) => api.json("POST", `${path}/cancel`).catch(() => {});
