// The API key: taken from a sign-in link, a form or the sign-in provider, and kept in this tab.

import { Api } from "../lib/api.js";
import { el } from "../lib/dom.js";
import { field, form, heading, textInput } from "../lib/widgets.js";

const KEY = "mien.key";
const CODE = "mien.code"; // of a one-time link, until it is exchanged for a key
const AT_PROVIDER = "mien.provider"; // the verifier, and the view to come back to
const REFUSAL = "mien.refusal";

const SLOW = { timeout: 45_000 }; // The server waits for the provider.
const anyone = new Api("none"); // for the routes that need no key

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

async function goToProvider() {
  const { url, verifier } = await anyone.json("POST", "/v1/sign-in/oidc/begin", null, SLOW);
  sessionStorage.setItem(AT_PROVIDER, JSON.stringify({ verifier, view: location.hash }));
  location.assign(url);
}

/** Takes up a sign-in that this tab began, when the provider has led back. */
export async function finishAtProvider() {
  const { code, state, error } = Object.fromEntries(new URLSearchParams(location.search));
  if (!state) return;
  const { verifier, view = "" } = JSON.parse(sessionStorage.getItem(AT_PROVIDER)) ?? {};
  sessionStorage.removeItem(AT_PROVIDER);
  history.replaceState(null, "", location.pathname + view);
  if (!verifier) return;
  if (error || !code) return sessionStorage.setItem(REFUSAL, "The provider did not sign you in.");
  await anyone.json("POST", "/v1/sign-in/oidc/finish", { code, state, verifier }, SLOW).then(
    ({ key }) => keep(key),
    ({ message }) => sessionStorage.setItem(REFUSAL, message),
  );
}

export async function signOut() {
  const api = new Api(sessionStorage.getItem(KEY));
  sessionStorage.clear();
  await api.json("POST", "/v1/sign-out").catch(() => {}); // The tab has forgotten the key anyway.
  location.reload();
}

export async function signInView(signIn) {
  const enter = async (secret) => {
    if (isCode(secret)) await exchange(secret);
    else keep(secret);
    signIn();
  };
  const code = sessionStorage.getItem(CODE);
  const { oidc } = await anyone.json("GET", "/v1/sign-in");
  const refusal = !code && sessionStorage.getItem(REFUSAL);
  const byKey = keyForm(enter);
  const ways = oidc
    ? [providerForm(), el("details", el("summary", "Use a key instead"), byKey)]
    : byKey;
  return el(
    "section.card.narrow.stack",
    heading("Sign in"),
    refusal && el("p.message.error", { role: "alert" }, refusal),
    code ? oneTimeForm(() => enter(code)) : ways,
    el("p.small.muted", "The key is kept in this tab only, until you close it or sign out."),
  );
}

/** It waits for a click, because a program that previews links may run this page. */
const oneTimeForm = (enter) =>
  form(el("p.muted", "This link signs you in as an admin. It works once."), "Sign in", enter);

const providerForm = () =>
  form(el("p.muted", "Use your organisation's account."), "Continue to sign in", goToProvider);

function keyForm(enter) {
  const input = textInput("key", { type: "password", spellcheck: "false", required: true });
  const fields = [
    el(
      "p.muted",
      "Open the sign-in link that you were given, or paste it or its key here.",
      " If you have none, ask whoever runs this server.",
    ),
    field("Sign-in link or API key", input),
  ];
  return form(fields, "Sign in", ({ key }) => enter(keyIn(key.trim()) ?? key.trim()));
}
