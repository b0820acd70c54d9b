// Keeps the screen on while someone talks without touching it. A sleeping phone films nothing.

/** Until the signal aborts. Safari grants the first lock only just after a tap. */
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
