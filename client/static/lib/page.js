// A page shows one view at a time. A view that cannot be built explains why.

import { Api } from "./api.js";
import { el, setText, verbatim } from "./dom.js";
import { MienError, isRefusal } from "./errors.js";
import { icon } from "./icons.js";
import { useLanguage } from "./language.js";
import { button, errorLine, guarded, heading, steps } from "./widgets.js";

const PROBLEMS = {
  dead_link: { title: "This link does not work", shape: "link", final: true },
  link_used: { title: "This link has been used", shape: "link", final: true },
  no_tries_left: { title: "This link takes no more videos", shape: "link", final: true },
  enrolment_not_found: { title: "There is no such link", shape: "link", final: true },
  insecure_origin: { title: "This page is not secure", final: true },
  profile_not_found: { title: "There is no such profile", final: true },
  session_not_found: { title: "There is no such session", final: true },
  permission_denied: { title: "Allow your camera and microphone", shape: "camera" },
  no_camera: { title: "Connect a camera and microphone", shape: "camera" },
  camera_busy: { title: "Your camera is in use", shape: "camera" },
  camera_lost: { title: "Your camera has stopped", shape: "camera" },
  server_unreachable: { title: "There is no connection" },
  ice_failed: { title: "The call cannot connect" },
  calls_unsupported: { title: "This browser cannot make the call", final: true },
  tab_capture_unsupported: { title: "This browser cannot check a meeting", final: true },
  sharing_stopped: { title: "Sharing has stopped", shape: "ended" },
  call_refused: { title: "The call cannot start" },
};

let pageTitle = document.title;
let lookFor; // the language that the link asked for, once the page has its look
let privacyAddress = null;
let current = new AbortController();

/** Shows what `build(signal)` resolves to. The signal aborts when the next view is asked for. */
export async function show(build) {
  current.abort();
  document.querySelector("dialog[open]")?.close(); // It belongs to the view that is going.
  current = new AbortController();
  const { signal } = current;
  let view;
  try {
    view = await build(signal);
  } catch (error) {
    if (!(error instanceof MienError)) throw error;
    view = problemView(error, () => show(build));
  }
  if (signal.aborted) return;
  document.querySelector("main").replaceChildren(view);
  scrollTo(0, 0);
  // Moving the focus is what tells a screen reader that the view has changed.
  const title = view.querySelector("h1");
  title.focus({ preventScroll: true });
  document.title = `${title.textContent} · ${pageTitle}`;
}

/** Reads a link's record, in its own `language` or else the browser's. */
export async function readInLanguage(read) {
  if (lookFor === undefined) await adoptLook(null);
  const record = await read();
  if ((record.language ?? null) === lookFor) return record;
  await adoptLook(record.language ?? null);
  return read();
}

/** Gives a caller's page the operator's look, and the first of these languages that there is. */
async function adoptLook(wished) {
  const languages = [wished, ...navigator.languages.slice(0, 9)].filter(Boolean).join();
  const look = await new Api("none").json("GET", `/look?${new URLSearchParams({ languages })}`);
  useLanguage(look.language, look.words);
  const name = look.name ?? "mien";
  const logo = el("img", {
    src: look.has_logo ? "/logo" : "/static/favicon.svg",
    alt: "",
    height: 28,
  });
  document.querySelector(".brand").replaceChildren(logo, verbatim(name));
  const place = document.querySelector(".place");
  place.dataset.english ??= place.textContent;
  setText(place, place.dataset.english);
  pageTitle = `${place.textContent} · ${name}`;
  if (look.colour) document.documentElement.style.setProperty("--brand", readable(look.colour));
  privacyAddress = look.privacy_url;
  lookFor = wished;
}

/** The colour, darkened until white text on it has a contrast of 4.5, as WCAG asks. */
function readable(colour) {
  let parts = colour.match(/\w\w/g).map((part) => parseInt(part, 16) / 255);
  const light = () => [0.2126, 0.7152, 0.0722].reduce((sum, x, n) => sum + x * parts[n] ** 2.2, 0);
  while (light() > 0.15) parts = parts.map((part) => part * 0.97);
  return `rgb(${parts.map((part) => Math.round(255 * part)).join(" ")})`;
}

export function showProblem(error, retry) {
  show(() => problemView(error, retry));
}

/** Runs `release` when the view goes, or at once if it went while it was being built. */
export function onLeave(signal, release) {
  if (signal.aborted) release();
  else signal.addEventListener("abort", release);
}

/** A whole view that says one thing: an ending or a problem, which `code` names. */
export function outcomeView({ code, shape, tone, title, text }, ...more) {
  return el(
    "section.card.narrow.stack.outcome",
    { "data-code": code },
    el("span.emblem", { "data-tone": tone }, icon(shape)),
    heading(title),
    el("p.muted", text),
    more,
  );
}

function problemView({ code, message }, retry) {
  const { title = "That did not work", shape = "error", final } = PROBLEMS[code] ?? {};
  return outcomeView(
    { code, shape, tone: "bad", title, text: message },
    !final && button("Try again", retry, "primary"),
  );
}

/** The id and token of a link. They travel in the fragment, which no server logs. */
export function readLink(kind) {
  // Pasting another link over this one changes only the fragment, which loads nothing.
  addEventListener("hashchange", () => location.reload());
  const params = new URLSearchParams(location.hash.slice(1));
  return { id: params.get(kind) || "missing", token: params.get("token") ?? "" };
}

/** For `.catch()`: to someone who holds only a link, every refusal means the same. */
export function refusalAsDeadLink(error) {
  throw isRefusal(error) ? new MienError("dead_link") : error;
}

/** What a caller or an invitee is told before any camera is opened. */
export function consentView({ title, lead, plan, statement, note }, agree) {
  const problem = errorLine();
  return el(
    "section.card.narrow.stack",
    heading(title),
    el("p.muted", lead),
    steps(...plan),
    el("div.statement", el("h2.label", "What you agree to"), el("p", verbatim(statement))),
    privacyAddress && el("a", { href: privacyAddress, target: "_blank" }, "Privacy notice"),
    problem,
    button("Agree and continue", guarded(problem, agree), "primary"),
    el("p.small.muted", `${note} If you do not agree, close this page and tell whoever sent it.`),
  );
}

/** Keeps the screen on until the signal aborts. Safari grants it only just after a tap. */
export function keepAwake(signal) {
  if (!navigator.wakeLock || signal.aborted) return;

  async function request() {
    if (document.hidden) return;
    // A phone that is saving power may refuse, and the call goes on without.
    const lock = await navigator.wakeLock.request("screen").catch(() => null);
    if (signal.aborted) lock?.release();
    else signal.addEventListener("abort", () => lock?.release());
  }

  // The browser drops the lock whenever the page is hidden.
  document.addEventListener("visibilitychange", request, { signal });
  request();
}
