// The earlier records that show the same face or the same video as this one.

import { el } from "../lib/dom.js";

const KINDS = {
  same_face: ["profile", "The face is very like that of another profile: "],
  same_video: ["session", "The video repeats that of another session: "],
};

/** Only the console can open the other records, hence `hasLinks`. */
export function duplicatesNote(duplicates = [], hasLinks = false, action = null) {
  const line = ({ kind, id }) => {
    const [view, words] = KINDS[kind];
    return el("p", words, hasLinks ? el("a", { href: `#/${view}/${id}` }, id) : el("code", id));
  };
  const note = el("div#duplicates.message.spread", { "data-tone": "warn" });
  note.append(el("div", duplicates.map(line)), action || "");
  return duplicates.length > 0 && note;
}
