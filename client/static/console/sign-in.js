// The API key: taken from a sign-in link or a form, and kept in this tab alone.

import { Api } from "../lib/api.js";
import { el } from "../lib/dom.js";
import { field, form, heading, textInput } from "../lib/widgets.js";

const KEY = "mien.key";
const CODE = "mien.code"; // of a one-time link, until it is exchanged for a key
const REFUSAL = "mien.refusal";

const keyIn = (link) => new URLSearchParams(link.split("#")[1]).get("key");
const isCode = (secret) => secret.startsWith("mien_sign_in_");

export class KeyedApi extends Api {
  /** Resolves to `{ api, name, isAdmin, canAct }`, or to null if this tab has no key that works. */
  static async signIn() {
    const key = sessionStorage.getItem(KEY);
    if (!key || sessionStorage.getItem(CODE)) return null;
    try {
      const { role, name } = await new Api(key).json("GET", "/v1/me");
      const rights = { isAdmin: role === "admin", canAct: role !== "reviewer" };
      return { api: new KeyedApi(key), name, ...rights };
    } catch (error) {
      if (![401, 403].includes(error.status)) throw error;
      sessionStorage.clear();
      sessionStorage.setItem(REFUSAL, "That key is not valid, or was revoked.");
      return null;
    }
  }

  /** A key that was revoked meanwhile leads back to the sign-in form. */
  async fetch(...request) {
    try {
      return await super.fetch(...request);
    } catch (error) {
      if (error.status === 401) location.reload();
      throw error;
    }
  }
}

/** Takes the key out of the address, so that it stays out of bookmarks and screen shares. */
export function takeKeyFromLink() {
  const key = keyIn(location.hash);
  if (key === null) return false;
  if (isCode(key)) sessionStorage.setItem(CODE, key);
  else keep(key);
  history.replaceState(null, "", location.pathname + location.search);
  return true;
}

/** Whatever the tab remembers was the last key's. */
function keep(key) {
  sessionStorage.clear();
  sessionStorage.setItem(KEY, key);
}

/** A link that was used up leaves the tab with the key that it had, if any. */
async function exchange(code) {
  try {
    keep((await new Api(code).json("POST", "/v1/sign-in")).key);
  } catch (error) {
    if (error.status !== 401) throw error;
    sessionStorage.removeItem(CODE);
    sessionStorage.setItem(REFUSAL, "That link was used already, or has expired.");
  }
}

export function signOut() {
  sessionStorage.clear();
  location.reload();
}

export function signInView(signIn) {
  const enter = async (secret) => {
    if (isCode(secret)) await exchange(secret);
    else keep(secret);
    signIn();
  };
  const code = sessionStorage.getItem(CODE);
  return el(
    "section.card.narrow.stack",
    heading("Sign in"),
    code ? oneTimeForm(() => enter(code)) : keyForm(enter),
    el("p.small.muted", "The key is kept in this tab only, until you close it or sign out."),
  );
}

/** It waits for a click, because a program that previews links may run this page. */
const oneTimeForm = (enter) =>
  form(el("p.muted", "This link signs you in as an admin. It works once."), "Sign in", enter);

function keyForm(enter) {
  const input = textInput("key", { type: "password", spellcheck: "false", required: true });
  const refusal = sessionStorage.getItem(REFUSAL);
  const fields = [
    el(
      "p.muted",
      "Open the sign-in link that you were given, or paste it or its key here.",
      " If you have none, ask whoever runs this server.",
    ),
    field("Sign-in link or API key", input),
    refusal && el("p.message.error", { role: "alert" }, refusal),
  ];
  return form(fields, "Sign in", ({ key }) => enter(keyIn(key.trim()) ?? key.trim()));
}
