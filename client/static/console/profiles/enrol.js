// Staff send a person's videos: for a new profile, or to add to one.

import { footageForm } from "../../enrol/video-form.js";
import { profilePath } from "../../lib/api.js";
import { userText } from "../../lib/dom.js";
import { consentBox } from "../../lib/widgets.js";
import { SetupCheck } from "../../media/setup-check.js";
import { go } from "../address.js";
import { formPage, nameField, referenceField } from "../widgets.js";

const CONSENT =
  "The person in these videos agrees that mien may store measurements of their face and voice, " +
  "to verify them on later calls.";

/** With the `id` of a failed profile, it is another try under that name, which replaces it. */
export async function enrolView({ api, id }, signal) {
  const before = [nameField(), referenceField("Your customer number.")];
  const earlier = id && (await api.json("GET", profilePath(id)).catch(() => null));
  if (earlier?.status === "failed") {
    for (const input of before.map((one) => one.querySelector("input"))) {
      input.value = earlier[input.name] ?? "";
    }
  }
  const form = staffForm(api, "/v1/profiles", { before, action: "Enrol" }, signal);
  return formPage(
    "Enrol a person",
    "From videos in which they speak. You vouch for who it is.",
    form,
  );
}

export async function addClipsView({ api, id }, signal) {
  const { name } = await api.json("GET", profilePath(id));
  const form = staffForm(api, `${profilePath(id)}/clips`, { action: "Add clips" }, signal);
  const title = ["Add clips of ", userText(name)];
  return formPage(title, "Footage of a different person is refused.", form);
}

function staffForm(api, path, options, signal) {
  const upload = (body, onProgress) => api.upload(path, body, onProgress);
  const done = ({ id }) => go(`#/profile/${id}`);
  const after = consentBox(CONSENT);
  const setup = new SetupCheck(api, "/v1/setup-check");
  return footageForm({ api, setup, upload, pathOf: profilePath, done, after, ...options }, signal);
}
