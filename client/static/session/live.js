// A session before its end: the scored stream under the overlay, and the agent's controls.

import "../mien-overlay.js";
import { ENDING, hasEnded, sessionPath } from "../lib/api.js";
import { el } from "../lib/dom.js";
import { isRefusal } from "../lib/errors.js";
import { keepAwake, onLeave, showProblem } from "../lib/page.js";
import {
  button,
  clearError,
  confirmed,
  errorLine,
  guarded,
  recordingMark,
} from "../lib/widgets.js";
import { digitsStatus, endCountdown, followSession, speechProgress } from "./call-status.js";
import { remoteCaller } from "./remote-caller.js";

const MEANING = "“Genuine” means that the caller matches the enrolment, no more.";
// In a meeting the caller has no page of mien's, and mien cannot hang up on them.
const WORDS = {
  call: {
    hints: "Hints are those that the caller sees.",
    silence: "Nothing is arriving from the caller. Unless they return, the session ends ",
    end: "End the call",
    ending: "It ends for the caller too, and the verdict becomes final.",
  },
  meeting: {
    hints: "The caller sees no hints or digits, so pass them on.",
    silence: "Nothing is arriving from the meeting. Unless that changes, the check ends ",
    end: "End the check",
    ending: "The meeting goes on, and the verdict becomes final.",
  },
};
const LIVENESS = {
  challenge:
    "mien asks for digits or movements by itself. The call cannot end genuine until they pass.",
  attested:
    "Whoever made this session attests that the caller is live, so mien asks for no digits.",
};
const CANCEL = {
  title: "Cancel this session?",
  text: "The caller's link stops working. There is no verdict, unless it is already suspect.",
  action: "Cancel it",
};

/** `caller` makes the picture and its controls. A trial call and a shared tab bring their own. */
export function liveView({ api, session, title, reload, extras, caller = remoteCaller }, signal) {
  const words = WORDS[session.meeting ? "meeting" : "call"];
  const canAct = session.can_act;
  const path = sessionPath(session.id);
  const problem = errorLine();
  const overlay = el("mien-overlay", { session: session.id, token: api.credential });
  const speech = speechProgress();
  const digits = digitsStatus(overlay);
  const countdown = endCountdown(words.silence, signal);

  const finish = (action, question) =>
    guarded(problem, async () => {
      if (!(await confirmed(await question()))) return;
      await api.json("POST", `${path}/${action}`, null, ENDING);
      if (!signal.aborted) reload();
    });
  const complete = finish("complete", async () => endQuestion(await api.json("GET", path), words));
  const end = button(words.end, complete, "primary");
  const cancel = button(
    "Cancel session",
    finish("cancel", () => CANCEL),
  );
  const askFor = (kind) =>
    button(
      `Ask for ${kind}`,
      guarded(problem, () => api.json("POST", `${path}/challenges?kind=${kind}`)),
    );
  const [first] = session.challenge_kinds ?? ["digits"];
  const ask = askFor(first);
  const askOther = askFor(first === "digits" ? "movements" : "digits");
  const controls = caller({ api, path, overlay, problem, canAct }, signal);
  const notes = [MEANING, words.hints, LIVENESS[session.liveness]];
  const mark = session.evidence === "recording" && recordingMark();
  const footer = el("div.spread", el("p.small.muted", notes.join(" ")));
  const view = el(
    "section.stack.live",
    title,
    countdown.node,
    el("div.toolbar", el("div.actions", controls, canAct && ask), mark, digits.node, speech.node),
    problem,
    overlay,
    footer,
  );

  function update(latest) {
    if (latest.recording) return reload();
    session = latest;
    for (const part of [speech, digits, countdown, extras]) part?.update(session);
    enableAsking();
  }

  function enableAsking() {
    const isAsking = overlay.getAttribute("challenge") === "pending";
    ask.disabled = isAsking || overlay.getAttribute("state") !== "live" || Boolean(session.ends_at);
    askOther.disabled = ask.disabled;
  }

  function enter(state) {
    // What leads up to the call comes first until it begins, and then makes room.
    if (extras && state === "created") title.after(extras.node);
    else if (extras) view.append(extras.node);
    if (canAct) title.querySelector(".actions").replaceChildren(state === "live" ? end : cancel);
    if (canAct && state === "live") footer.append(session.meeting ? "" : askOther, cancel);
    if (state === "live") scrollTo(0, 0); // To the verdict, from the links that were being copied.
    if (hasEnded(state)) reload();
  }

  /** To staff, a session that was erased is no "dead link": loading it again says what it is. */
  function stop(error) {
    const explain = (cause) => (isRefusal(cause) ? reload() : showProblem(error, reload));
    api.json("GET", path).then(
      () => signal.aborted || showProblem(error, reload),
      (cause) => signal.aborted || explain(cause),
    );
  }

  followSession({ api, session, overlay }, update, signal);
  new MutationObserver(enableAsking).observe(overlay, { attributeFilter: ["challenge", "state"] });
  overlay.addEventListener("mien-state", ({ detail }) => enter(detail.state));
  overlay.addEventListener("mien-error", ({ detail }) => detail.retrying || stop(detail));
  forgetOutdatedErrors(overlay, problem);
  fitToWindow(view, overlay, signal);
  keepAwake(signal);
  onLeave(signal, () => overlay.remove());
  update(session);
  enter(session.state);
  return view;
}

/** An error goes when an event shows that its cause has. */
function forgetOutdatedErrors(overlay, problem) {
  overlay.addEventListener("mien-challenge", () => clearError(problem, ["challenge_pending"]));
  overlay.addEventListener("mien-verdict", ({ detail }) => {
    if (detail.window) clearError(problem, ["not_publishing", "server_unreachable"]);
  });
}

/** Tells the style sheet how much of the window is left for the overlay. */
function fitToWindow(view, overlay, signal) {
  function measure() {
    const room = document.documentElement.clientHeight - overlay.offsetTop;
    view.style.setProperty("--room", `${room}px`);
  }
  addEventListener("resize", measure, { signal });
  // In the next frame, as a new height of the picture is itself a change of size.
  const observer = new ResizeObserver(() => requestAnimationFrame(measure));
  observer.observe(view);
  onLeave(signal, () => observer.disconnect());
}

function endQuestion({ if_ended_now: reason }, words) {
  const warning = reason ? ` As it stands, it will not be genuine: ${reason.message}` : "";
  return {
    title: `${words.end}?`,
    text: words.ending + warning,
    action: "End and review",
    look: "primary",
  };
}
