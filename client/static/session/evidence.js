// What a session kept to look at: its still pictures, and a player for its recording.

import { sessionPath } from "../lib/api.js";
import { download, el } from "../lib/dom.js";
import { MienError } from "../lib/errors.js";
import { onLeave } from "../lib/page.js";
import { button, card, errorLine, guarded, showError } from "../lib/widgets.js";
import { clockTime } from "../lib/wording.js";

const DOWNLOAD_MS = 3_600_000;
const APART_SECONDS = 0.5; // of the two sides, before the agent's is set right
const LOST = "Some of the evidence that this session promised was lost, or is cut short.";
const UNPLAYABLE = "This browser cannot play the recording. Download it, and open it in a player.";
const STILLS = { face: "The caller", flagged: "Flagged", challenge: "Challenge" };
const SIDES = { caller_recording: "The caller", agent_recording: "The agent" };
const STATUSES = { writing: "still being stored", cut_short: "cut short", lost: "lost" };

/** Resolves to a `card` and, if the call was recorded, a `player`. Either may be missing. */
export async function evidenceParts(api, session, signal) {
  if (!session.evidence || session.evidence === "none" || session.person_erased) return {};
  const listed = await api.json("GET", `${sessionPath(session.id)}/evidence`);
  const files = new Files(api, session.id, signal);
  const ofKind = (...kinds) => listed.data.filter(({ kind }) => kinds.includes(kind));
  const readable = (...kinds) => ofKind(...kinds).filter(({ sha256 }) => sha256);
  const problem = errorLine();
  const still = (item, label = `${STILLS[item.kind]}, ${clockTime(item.seconds)}`) => {
    const image = el("img", { alt: "" });
    files.address(item).then(
      (address) => (image.src = address),
      (error) => showError(problem, error),
    );
    return el("figure", image, el("figcaption.small.muted", label));
  };
  const faces = [
    ...readable("face").map((item) => still(item)),
    ...readable("portrait").map((item) => still(item, "The ID portrait")),
    listed.enrolled_face && still(listed.enrolled_face, "At enrolment"),
  ];
  const moments = readable("flagged", "challenge").map((item) => still(item));
  const recordings = ofKind(...Object.keys(SIDES)).map((item) => {
    const name = `mien-${item.id}.${item.media_type === "video/webm" ? "webm" : "mkv"}`;
    const save = guarded(problem, async () => download(await files.blob(item), name));
    const facts = [SIDES[item.kind], `from ${clockTime(Math.max(0, item.seconds))}`];
    const words = [...facts, `${(item.size / 1e6).toFixed(1)} MB`, STATUSES[item.status]];
    const label = el("span.small", words.filter(Boolean).join(", "));
    return el("div.spread", label, item.sha256 && button("Download", save, "plain on-screen"));
  });
  const parts = readable("caller_recording");
  return {
    player: parts.length ? player(files, parts, readable("agent_recording")) : null,
    card: card(
      "Evidence",
      session.evidence_lost && el("p.message.error", LOST),
      listed.data.length === 0 && el("p.muted", "There was nothing to keep."),
      problem,
      el("div.stills.faces", faces),
      moments.length > 0 && el("div.stills", moments),
      recordings,
    ),
  };
}

/** Fetches each file once. An element cannot send a key, so it gets the file from memory. */
class Files {
  #blobs = new Map();

  constructor(api, sessionId, signal) {
    Object.assign(this, { api, sessionId, signal });
  }

  blob({ id, session_id: sessionId = this.sessionId }) {
    if (!this.#blobs.has(id)) {
      const path = `${sessionPath(sessionId)}/evidence/${id}`;
      const loading = this.api
        .fetch("GET", path, { timeout: DOWNLOAD_MS })
        .then((response) => response.blob())
        .catch((error) => {
          this.#blobs.delete(id);
          throw error instanceof MienError ? error : new MienError("server_unreachable");
        });
      this.#blobs.set(id, loading);
    }
    return this.#blobs.get(id);
  }

  async address(item) {
    const address = URL.createObjectURL(await this.blob(item));
    onLeave(this.signal, () => URL.revokeObjectURL(address));
    return address;
  }
}

/** One side's recordings, of which the element has the one that covers a moment of the call. */
class Side {
  #loading;

  constructor(files, parts, attributes) {
    Object.assign(this, { files, parts, part: null });
    this.video = el("video", { playsinline: true, hidden: true, ...attributes });
  }

  get seconds() {
    return this.part.seconds + this.video.currentTime;
  }

  partAt(seconds) {
    return this.parts.filter((part) => part.seconds <= seconds).at(-1);
  }

  /** Resolves to whether the part is still the one that is wanted. */
  async load(part) {
    if (part !== this.part) {
      this.part = part;
      this.#loading = this.files.address(part).then(
        (address) => part === this.part && (this.video.src = address),
        (error) => {
          this.part = null;
          throw error;
        },
      );
    }
    await this.#loading;
    return part === this.part;
  }
}

/** The caller's side has the controls, and the agent's follows it. */
function player(files, callers, agents) {
  const problem = errorLine();
  const caller = new Side(files, callers, { controls: true, "aria-label": "The caller" });
  const agent = new Side(files, agents, { "aria-label": "The agent" });
  const start = button("Play the recording", () => playFrom(0), "primary");
  const fail = (error) => showError(problem, error);

  async function playFrom(seconds) {
    const part = caller.partAt(seconds) ?? callers[0];
    if (!(await caller.load(part).catch(fail))) return;
    start.hidden = true;
    caller.video.hidden = false;
    caller.video.currentTime = Math.max(0, seconds - part.seconds);
    caller.video.scrollIntoView({ block: "nearest" });
    caller.video.play().catch(() => {}); // Its controls are there.
  }

  async function follow() {
    const part = caller.part && agent.partAt(caller.seconds);
    if (part && !(await agent.load(part).catch(fail))) return;
    const wanted = part && caller.seconds - part.seconds;
    const { video } = agent;
    video.hidden = !part || wanted >= video.duration;
    if (video.hidden || caller.video.paused) video.pause();
    else video.play().catch(() => {});
    const isApart = Math.abs(video.currentTime - wanted) > APART_SECONDS;
    if (!video.hidden && isApart && !video.seeking) video.currentTime = wanted;
    const { muted, volume, playbackRate } = caller.video;
    Object.assign(video, { muted, volume, playbackRate });
  }

  for (const event of ["timeupdate", "pause", "volumechange"]) {
    caller.video.addEventListener(event, follow);
  }
  caller.video.addEventListener("ended", () => {
    const next = callers[callers.indexOf(caller.part) + 1];
    if (next) playFrom(next.seconds);
  });
  caller.video.addEventListener("error", () => fail({ message: UNPLAYABLE }));
  const videos = el("div.players", caller.video, agent.video);
  return { node: el("div.field.on-screen", el("div.actions", start), problem, videos), playFrom };
}
