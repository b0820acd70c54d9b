// The overlay's shadow tree. Everything sits beside or below the video, so no face is covered.
// The markup here is constant; whatever comes from the server is set as text.

import { setText } from "../lib/dom.js";
import { RESULTS, VERDICTS, checkName } from "../lib/wording.js";
import { GAUGE, TIMELINE, drawGauge, drawTimeline } from "./charts.js";
import { ICON, setIcon } from "./icons.js";
import { styles } from "./styles.js";

const MARKUP = `
  <div id="frame">
    <div id="picture"><slot></slot></div>
    <div id="notice">
      ${ICON}
      <div>
        <p id="status" aria-live="polite"></p>
        <p id="hint" aria-live="polite"></p>
        <p id="error" role="alert"></p>
      </div>
    </div>
    <section id="panel" aria-label="Verification" hidden>
      <div id="headline">
        ${ICON}
        <div>
          <p id="verdict" aria-live="polite"></p>
          <p id="summary"></p>
        </div>
      </div>
      ${GAUGE}
      ${TIMELINE}
      <div class="block">
        <div class="caption" id="checks-label"></div>
        <ul id="checks" aria-labelledby="checks-label"></ul>
        <p id="no-checks">None has run.</p>
      </div>
    </section>
  </div>`;

export class Panel {
  #root;
  #drawnChecks = "";

  constructor(root) {
    this.#root = root;
    root.adoptedStyleSheets = [styles];
    root.innerHTML = MARKUP;
  }

  /** `shown` comes from Reading.at(); `link` says how the element's connections stand. */
  draw(shown, link) {
    const frame = this.#get("frame");
    frame.classList.toggle("with-video", link.hasVideo);
    frame.classList.toggle("with-panel", shown.verdict !== null);
    this.#drawNotice(shown, link);
    this.#get("panel").hidden = shown.verdict === null;
    if (shown.verdict === null) return;
    const { title, summary } = VERDICTS[shown.verdict] ?? VERDICTS.inconclusive;
    const expired = shown.stale && shown.verdict === "inconclusive";
    setIcon(this.#get("headline"), shown.verdict);
    setText(this.#get("verdict"), title);
    setText(this.#get("summary"), expired ? "The last score has expired." : summary);
    drawGauge(this.#root, shown);
    drawTimeline(this.#root, shown);
    this.#drawChecks(shown);
  }

  #drawNotice(shown, link) {
    const error = shown.state === "completed" ? null : link.error;
    const hint = error ? null : shown.hint;
    let [tone, status] = connectionStatus(shown, link);
    if (error) tone = "error";
    else if (hint) tone = hint.code === "listening" ? "live" : "hint";
    const notice = this.#get("notice");
    notice.dataset.tone = tone;
    setIcon(notice, tone);
    setText(this.#get("error"), error?.message ?? "");
    setText(this.#get("hint"), hint?.message ?? "");
    // Kept in the tree behind a hint, so that it is not announced again after each one.
    setText(this.#get("status"), error ? "" : status);
    this.#get("status").classList.toggle("unseen", hint !== null);
  }

  #drawChecks({ checks, stale }) {
    setText(this.#get("checks-label"), stale ? "Checks, expired" : "Checks");
    const key = JSON.stringify(checks);
    if (key === this.#drawnChecks) return;
    this.#drawnChecks = key;
    const rows = Object.entries(checks).map(([name, result]) => checkRow(name, result));
    this.#get("checks").replaceChildren(...rows);
    this.#get("no-checks").hidden = rows.length > 0;
  }

  #get(id) {
    return this.#root.getElementById(id);
  }
}

function connectionStatus({ state, verdict, silent }, { connected, publishing, sending }) {
  if (state === "completed") {
    return ["ended", verdict ? "Call ended. This verdict is final." : "Call ended."];
  }
  if (state === "live" && !connected) return ["waiting", "Reconnecting…"];
  if (!connected || (publishing && !sending)) return ["waiting", "Connecting…"];
  if (state === "created" && !publishing) return ["waiting", "Waiting for the caller to join."];
  // A caller's token gets no scores, so silence means nothing there.
  if (silent && verdict && !publishing) return ["waiting", "Nothing is arriving from the caller."];
  return ["live", "Connected."];
}

function checkRow(name, result) {
  const row = document.createElement("li");
  row.innerHTML = `<span></span><span class="result">${ICON}<span></span></span>`;
  Object.assign(row.dataset, { check: name, result });
  setIcon(row, result);
  row.firstChild.textContent = checkName(name);
  row.lastChild.lastChild.textContent = RESULTS[result] ?? RESULTS.not_run;
  return row;
}
