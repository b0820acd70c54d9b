// A meeting's check while it runs: it sends the tile, tells the agent what to do, and floats.

import { el, setText, userText } from "../../lib/dom.js";
import { onLeave } from "../../lib/page.js";
import { button, errorLine, guarded, openDialog, showError } from "../../lib/widgets.js";
import { VERDICTS, callerName } from "../../lib/wording.js";
import { stopTracks } from "../../media/camera.js";
import { followSession, speechProgress } from "../../session/call-status.js";
import { shareTab } from "./capture.js";
import { tileChooser } from "./chooser.js";
import { canFloat, floatingOverlay, openFloatingWindow } from "./floating.js";
import { SharedTab } from "./shared-tab.js";

const CHOOSE_AGAIN = "In mien's tab, press “Choose again”.";
const FOR_STATES = {
  stopped: "Sharing has stopped, so the check will soon end. In mien's tab, you can share again.",
  paused: `The person was lost, and nothing is sent now. ${CHOOSE_AGAIN}`,
  searching: "The person has left their tile, so mien searches the whole tab. Pin their video.",
};
// In place of the server's words, where those would mislead an agent who shares a tab.
const FOR_HINTS = {
  no_audio: "No sound comes from the tab. Check that you can hear the meeting there.",
  no_video: "The tile is black or stands still. Check that the person's camera is on.",
  no_face: `There is no face in this tile. Is it the wrong one? ${CHOOSE_AGAIN}`,
  nobody_matches: `mien needs to be shown the person again. ${CHOOSE_AGAIN}`,
  choose_face: `mien needs to be shown the person again. ${CHOOSE_AGAIN}`,
};
const BETWEEN_DIGITS = {
  listening: "Listening. Keep the person talking.",
  no_speech: "The person is not speaking. Ask them an open question.",
};
const CANNOT_FLOAT = "This browser has no floating window. Drag this tab out, beside the meeting.";
const ANOTHER_PERSON =
  "Click the same person. After a click on someone else, this check cannot end genuine.";

export class RunningCheck {
  #session;
  #tab;
  #follower;
  #floating;
  #floatingOverlay = null;
  #isSharing = true;
  #hint = null;
  #digits = "";
  #video = el("video", { "aria-label": "What mien is sent" });
  #buttons;
  /** The live view's `api`, `path`, `overlay` and `problem`, and its `signal`. */
  #live;

  /** `follower` has had the agent's click. `floating` is an open window, or null. */
  constructor({ session, tab, follower, floating }) {
    this.#session = session;
    this.#tab = tab;
    this.#follower = follower;
    this.#floating = floating;
  }

  /** Stands in for the live view's remote caller, and returns the buttons that go with it. */
  caller = (live, signal) => {
    const { overlay, problem } = live;
    this.#live = { ...live, signal };
    const action = (label, work, look) => button(label, guarded(problem, work), look);
    this.#buttons = {
      share: action("Share the tab again", () => this.#shareAgain(), "primary"),
      choose: action("Choose again", () => this.#chooseAgain()),
      float: action("Float over the meeting", async () => this.#float(await openFloatingWindow())),
    };
    Object.assign(this.#video, { muted: true, autoplay: true });
    overlay.append(this.#video);
    overlay.setAttribute("publish-token", this.#session.caller_token);
    overlay.addEventListener("mien-verdict", ({ detail }) => this.#reported(detail));
    overlay.addEventListener("mien-error", () => (this.#hint = null));
    overlay.addEventListener("mien-challenge", ({ detail }) => {
      this.#digits = [...detail.digits].join(" ");
      this.#update();
    });
    addEventListener("beforeunload", (event) => event.preventDefault(), { signal });
    this.#use(this.#tab);
    this.#float(this.#floating);
    onLeave(signal, () => {
      this.#tab.close();
      this.#floating?.close();
    });
    return [...Object.values(this.#buttons), !canFloat() && el("p.small.muted", CANNOT_FLOAT)];
  };

  #use(tab) {
    this.#tab = tab;
    this.#isSharing = true;
    this.#video.srcObject = tab.stream;
    tab.addEventListener("look", () => {
      this.#follower.look(tab.picture);
      this.#update();
    });
    tab.addEventListener("ended", () => {
      this.#isSharing = false;
      this.#video.srcObject = null;
      this.#follower.pause();
      this.#update();
    });
  }

  #reported(event) {
    this.#hint = event.code;
    this.#follower.report(event);
    this.#update();
    if (!this.#follower.isClickDue) return;
    const { api, path, problem } = this.#live;
    api
      .json("PUT", `${path}/face`, this.#follower.takeClick())
      .catch((error) => showError(problem, error));
  }

  #update() {
    const { overlay, signal } = this.#live;
    if (signal.aborted) return;
    const { state, part } = this.#follower;
    this.#tab.send(part);
    this.#video.classList.toggle("blank", part === null);
    const isAsking = overlay.getAttribute("challenge") === "pending";
    const forHint = FOR_HINTS[this.#hint] ?? (isAsking ? null : BETWEEN_DIGITS[this.#hint]);
    const hint = FOR_STATES[this.#isSharing ? state : "stopped"] ?? forHint ?? "";
    for (const each of [overlay, this.#floatingOverlay]) each?.setAttribute("hint", hint);
    // With no floating window, the tab's title is all of this page that the agent sees.
    const verdict = VERDICTS[overlay.getAttribute("verdict") ?? "inconclusive"].title;
    document.title = `${isAsking ? `Read out ${this.#digits}` : verdict} · mien`;
    this.#buttons.share.hidden = this.#isSharing;
    this.#buttons.choose.hidden = !this.#isSharing;
    this.#buttons.float.hidden = !canFloat() || this.#floating !== null;
  }

  async #shareAgain() {
    const stream = await shareTab();
    if (this.#live.signal.aborted) return stopTracks(stream);
    this.#use(new SharedTab(stream));
    this.#update();
    this.#chooseAgain();
  }

  #chooseAgain() {
    const whileOpen = new AbortController();
    const close = () => dialog.close();
    const choose = (click) => {
      this.#follower.choose(this.#tab.picture, click);
      this.#hint = null;
      this.#update();
      close();
    };
    const content = [
      el("p.muted", ANOTHER_PERSON),
      tileChooser(this.#tab, choose, whileOpen.signal),
      el("div.actions.end", button("Go back", close)),
    ];
    const dialog = openDialog("Click the person's face", content, "wide");
    dialog.addEventListener("close", () => whileOpen.abort());
    this.#tab.addEventListener("ended", close, { signal: whileOpen.signal });
  }

  #float(floating) {
    const { api, path, overlay, signal } = this.#live;
    if (signal.aborted) return floating?.close();
    this.#floating = floating?.closed === false ? floating : null;
    this.#floatingOverlay = this.#floating && floatingOverlay(floating, overlay);
    this.#update();
    if (!this.#floating) return;
    const whileOpen = new AbortController();
    const speech = speechProgress();
    const problem = errorLine();
    const ask = guarded(problem, () => api.json("POST", `${path}/challenges`));
    const own = this.#floatingOverlay;
    speech.update(this.#session);
    followSession({ api, session: this.#session, overlay: own }, speech.update, whileOpen.signal);
    own.addEventListener("mien-challenge", () => setText(problem, ""));
    floating.document.body.append(
      el(
        "main.floating.stack",
        el("div.spread", el("h1", userText(callerName(this.#session))), speech.node),
        own,
        problem,
        el("div.pair", button("Ask for digits", ask), button("Go to mien's tab", () => focus())),
      ),
    );
    floating.addEventListener("pagehide", () => {
      whileOpen.abort();
      this.#float(null);
    });
  }
}
