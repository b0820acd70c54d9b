// The page's language. The code is written in English, and a catalogue maps each of its sentences.

const NUMBER = /\d+/;
let language = null;
let words = new Map();

export function useLanguage(tag, catalogue) {
  language = document.documentElement.lang = tag;
  words = new Map(Object.entries(catalogue));
}

/** The path of a request whose answer holds words for this person. */
export const inLanguage = (path) => (language ? `${path}?language=${language}` : path);

const sentencesOf = (text) => text.replaceAll(/([.?!]) (?=[A-Z\d])/g, "$1\n").split("\n");

/** In a catalogue, `{}` stands for a sentence's number. */
function lookUp(sentence) {
  const [number] = sentence.match(NUMBER) ?? [];
  return words.get(sentence) ?? words.get(sentence.replace(NUMBER, "{}"))?.replace("{}", number);
}

/** What the catalogue lacks stays as it is. */
export function translated(text) {
  const sentences = words.size ? sentencesOf(text) : [];
  return sentences.some(lookUp) ? sentences.map((x) => lookUp(x) || x).join(" ") : text;
}

export const canSay = (text) =>
  !language || language.startsWith("en") || sentencesOf(text).every(lookUp);
