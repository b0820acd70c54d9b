// Chooses one enrolled person of any number, by part of their name. It never chooses by itself.

import { profilePath } from "../../lib/api.js";
import { el, setText, userText, withoutControls } from "../../lib/dom.js";
import { field, segments, textInput } from "../../lib/widgets.js";
import { dateTime } from "../../lib/wording.js";

const BATCH = 20;
const TYPING_MS = 200;
const NEAR_END_PX = 80;
const PROFILE_ID = /^prof_[0-9a-f]+$/;
const CHOOSE = "Choose a person from the list.";
const KINDS = [
  ["enrolled", "Enrolled person"],
  ["first", "First contact"],
];
const NOT_READY = {
  processing: "is still being measured",
  failed: "cannot be used, as their enrolment failed",
  suspended: "is suspended, as the call that it was made from was rejected",
};

/**
 * A form's choice between an enrolled person, beginning with the profile `id`, and a first contact,
 * for whom the nodes `ofFirstContact` are shown.
 */
export async function callerFields(api, id, label, ofFirstContact) {
  const person = new PersonPicker(api, { label, ...(await askedFor(api, id)) });
  const parts = {
    enrolled: el("fieldset", person.node),
    first: el("fieldset.stack", ofFirstContact),
  };
  const firstKind = id || (await isAnyoneEnrolled(api)) ? "enrolled" : "first";
  const kind = segments("The caller is", "kind", KINDS, firstKind);
  const showKind = () => {
    const chosen = kind.querySelector(":checked").value;
    for (const [name, part] of Object.entries(parts)) part.hidden = part.disabled = name !== chosen;
  };
  kind.addEventListener("change", showKind);
  showKind();
  return [kind, ...Object.values(parts)];
}

/**
 * Resolves to `{ chosen }` if the profile `id` can be called, and otherwise to a `notice` that
 * says what became of it.
 */
async function askedFor(api, id) {
  if (!id) return {};
  const profile = await findProfile(api, id);
  if (profile?.status === "ready") return { chosen: profile };
  const text = [whyNotReady(profile), " Nobody is chosen in their place."];
  return { notice: el("p.message", { "data-tone": "warn", role: "status" }, text) };
}

/** Resolves to null if there is none. */
export function findProfile(api, id) {
  return api.json("GET", profilePath(id)).catch((error) => {
    if (error.code !== "profile_not_found") throw error;
    return null;
  });
}

function whyNotReady(profile) {
  if (!profile) return "The profile that you asked for was erased, or never existed.";
  const link = el("a", { href: `#/profile/${profile.id}` }, userText(profile.name));
  return ["The profile of ", link, ` ${NOT_READY[profile.status]}.`];
}

/** A field that follows the ARIA pattern of a combobox. Its form gets the id as `profile_id`. */
export class PersonPicker {
  #api;
  #isRequired;
  #notice;
  #id = el("input", { type: "hidden", name: "profile_id" });
  #input;
  #list = el("ul", { role: "listbox", tabindex: -1, "aria-label": "People" });
  #status = el("p.small.muted", { role: "status" });
  #popup = el("div.choices", { hidden: true }, this.#list, this.#status);
  #detail = el("p.small.muted");
  /** The search whose people are listed: `{ text, people, cursor, isLoading }`. */
  #search = null;
  #active = -1;
  #timer;

  /**
   * It begins with the profile `chosen`, or with a `notice` of why that is missing. If `isRequired`
   * is false it is a filter: empty means anyone, and those who cannot be called are listed too.
   */
  constructor(api, { label, chosen, notice, isRequired = true }) {
    this.#api = api;
    this.#notice = notice;
    this.#isRequired = isRequired;
    this.#input = textInput(null, {
      role: "combobox",
      "aria-autocomplete": "list",
      "aria-expanded": "false",
      placeholder: isRequired ? "Type part of a name" : "Anyone",
      maxlength: 200,
      spellcheck: "false",
      oninput: () => this.#typed(),
      onclick: () => this.#open(),
      onkeydown: (event) => this.#pressed(event),
      onblur: () => this.#leave(),
    });
    this.node = field(label, this.#input);
    if (notice) this.node.prepend(notice);
    this.#list.id = `${this.#input.id}-choices`;
    this.#input.setAttribute("aria-controls", this.#list.id);
    this.node.append(el("div.anchor", this.#popup), this.#id, isRequired ? this.#detail : "");
    // So that the input keeps the focus.
    this.#popup.addEventListener("mousedown", (event) => event.preventDefault());
    this.#list.addEventListener("scroll", () => this.#loadIfNearEnd());
    this.#hold(chosen);
    this.#input.value = withoutControls(chosen?.name ?? "");
  }

  #hold(profile) {
    this.#id.value = profile?.id ?? "";
    this.#input.setCustomValidity(this.#isRequired && !profile ? CHOOSE : "");
    setText(this.#detail, profile?.created_at ? describe(profile) : "");
  }

  #choose(profile) {
    this.#hold(profile);
    this.#notice?.remove();
    this.#input.value = withoutControls(profile.name);
    this.#close();
    this.#id.dispatchEvent(new Event("input", { bubbles: true }));
  }

  #typed() {
    this.#hold(null);
    this.#close();
    this.#open(TYPING_MS);
  }

  #open(delay = 0) {
    if (this.#search) return;
    const text = this.#id.value ? "" : this.#input.value.trim();
    this.#search = { text, people: [], cursor: null, isLoading: false };
    this.#popup.hidden = false;
    this.#input.setAttribute("aria-expanded", "true");
    setText(this.#status, "Searching…");
    this.#timer = setTimeout(() => this.#load(), delay);
  }

  #close() {
    clearTimeout(this.#timer);
    this.#search = null;
    this.#activate(-1);
    this.#list.replaceChildren();
    this.#popup.hidden = true;
    this.#input.setAttribute("aria-expanded", "false");
  }

  /** A name left in a filter would look as if it applied. */
  #leave() {
    this.#close();
    if (!this.#isRequired && !this.#id.value) this.#input.value = "";
  }

  async #load() {
    const search = this.#search;
    const params = new URLSearchParams({ limit: BATCH });
    if (this.#isRequired) params.set("status", "ready");
    if (search.text) params.set(PROFILE_ID.test(search.text) ? "name" : "search", search.text);
    if (search.cursor) params.set("cursor", search.cursor);
    search.isLoading = true;
    const page = await this.#api
      .json("GET", `/v1/profiles?${params}`)
      .catch((error) => ({ error }));
    search.isLoading = false;
    if (search !== this.#search) return;
    if (page.error) return setText(this.#status, page.error.message);
    for (const profile of page.data) {
      this.#list.append(this.#option(profile));
      search.people.push(profile);
    }
    search.cursor = page.next_cursor;
    setText(this.#status, summary(search));
  }

  #loadIfNearEnd() {
    const { scrollHeight, scrollTop, clientHeight } = this.#list;
    const isNearEnd = scrollHeight - scrollTop - clientHeight < NEAR_END_PX;
    if (isNearEnd && this.#search?.cursor && !this.#search.isLoading) this.#load();
  }

  #option(profile) {
    const id = `${this.#list.id}-${this.#list.children.length}`;
    const onclick = () => this.#choose(profile);
    const detail = el("p.small.muted", describe(profile));
    return el("li", { id, role: "option", onclick }, el("p", userText(profile.name)), detail);
  }

  #pressed(event) {
    if (event.isComposing) return;
    const people = this.#search?.people ?? [];
    if (event.key === "ArrowDown" || event.key === "ArrowUp") {
      const next = this.#active + (event.key === "ArrowDown" ? 1 : -1);
      this.#open();
      this.#activate(Math.min(Math.max(next, 0), people.length - 1));
    } else if (event.key === "Enter" && this.#search) {
      if (people[this.#active]) this.#choose(people[this.#active]);
    } else if (event.key === "Escape" && this.#search) {
      this.#close();
    } else {
      return;
    }
    event.preventDefault();
  }

  #activate(index) {
    this.#list.children[this.#active]?.removeAttribute("aria-selected");
    this.#active = index;
    const option = this.#list.children[index];
    if (!option) return this.#input.removeAttribute("aria-activedescendant");
    option.setAttribute("aria-selected", "true");
    option.scrollIntoView({ block: "nearest" });
    this.#input.setAttribute("aria-activedescendant", option.id);
  }
}

/** Two people may share a name. */
function describe({ id, status, created_at: created }) {
  const when = dateTime(created);
  return `${status === "ready" ? `Enrolled ${when}` : `Made ${when}, ${status}`} · ${id}`;
}

function summary({ text, people, cursor }) {
  if (cursor) return `The newest ${people.length}. Type more of the name, or scroll on.`;
  if (people.length) return people.length === 1 ? "1 person" : `${people.length} people`;
  return text ? "Nobody who is enrolled has that in their name." : "Nobody is enrolled yet.";
}

async function isAnyoneEnrolled(api) {
  const { data } = await api.json("GET", "/v1/profiles?status=ready&limit=1");
  return data.length > 0;
}
