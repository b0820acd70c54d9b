// The agent's media: the very stream that is scored, and their own to the caller.

import { el } from "../lib/dom.js";
import { SPECIAL_MESSAGES, isOutage } from "../lib/errors.js";
import { onLeave } from "../lib/page.js";
import { button, clearError, showError } from "../lib/widgets.js";
import { MediaConnection } from "../media/connection.js";
import { talkback } from "./talkback.js";

// The overlay already says that the caller is gone, or that the session is over.
const EXPECTED = ["not_publishing", "media_lost", "session_ended"];
const RETRY_MS = 10_000;
const SLOW = "It did not connect in time. Trying again…";

/** Puts the caller's picture into the overlay, and returns the buttons that go with it. */
export function remoteCaller(live, signal) {
  return [live.canAct && talkback(live, signal), watch(live, signal)];
}

function watch({ api, path, overlay, problem }, signal) {
  const video = el("video", { playsinline: true, "aria-label": "The caller" });
  const sound = button("Turn sound on", () => (video.muted = false), "primary");
  sound.hidden = true;
  video.addEventListener("volumechange", () => (sound.hidden = !video.muted));
  // Until the caller comes, an empty picture would only push the links out of view.
  overlay.addEventListener("mien-state", ({ detail }) => {
    if (detail.state === "live") overlay.append(video);
  });
  let connection = null;
  let retryAt = 0;
  let hasConnected = false;
  let timeouts = 0;

  function connected(stream) {
    hasConnected = true;
    clearError(problem, ["no_picture"]);
    video.srcObject = stream;
    video.play().catch(({ name }) => {
      // A page that nobody has clicked on yet may play a picture, but no sound.
      if (name !== "NotAllowedError") return;
      video.muted = true;
      video.play().catch(() => {});
    });
  }

  function error(fault) {
    const { code, message, retryAfter } = fault;
    // A last frame left standing would look like a caller who is still there.
    connection = video.srcObject = null;
    retryAt = performance.now() + 1000 * retryAfter;
    if (EXPECTED.includes(code) || (isOutage(fault) && code !== "server_full")) {
      return clearError(problem, ["no_picture"]);
    }
    // A busy machine times out too. A tunnel does so every time.
    const isSlow = message === SPECIAL_MESSAGES.tunnel && (hasConnected || ++timeouts === 1);
    retryAt = performance.now() + (isSlow ? 0 : RETRY_MS);
    const complaint = `The caller's video cannot be shown. ${isSlow ? SLOW : message}`;
    showError(problem, { code: "no_picture", message: complaint });
  }

  // The stream ends with the caller's connection. A window in an event shows that there is one.
  overlay.addEventListener("mien-verdict", ({ detail }) => {
    if (!detail.window || performance.now() < retryAt) return;
    connection ??= new MediaConnection(
      api,
      `${path}/whep`,
      { receive: ["audio", "video"] },
      { connected, error },
    );
  });
  onLeave(signal, () => connection?.close());
  return sound;
}
