// Small DOM helpers. Text always goes in as text, never as markup.

export const byId = (id) => document.getElementById(id);

export const fromTemplate = (id) => byId(id).content.firstElementChild.cloneNode(true);

/** Leaves equal text alone, so that a live region announces changes only. */
export function setText(node, text) {
  if (node.textContent !== text) node.textContent = text;
}

/** Shows a message in a node, or hides the node when there is none. */
export function showMessage(node, message) {
  node.hidden = !message;
  setText(node, message ?? "");
}

/** Shows one of a page's `[data-view]` sections, and tells screen readers by moving focus. */
export function showView(name) {
  for (const view of document.querySelectorAll("[data-view]")) {
    view.hidden = view.dataset.view !== name;
    if (!view.hidden) view.querySelector("h1")?.focus({ preventScroll: true });
  }
}

/** Asks the page's confirmation dialog; resolves to whether its action was chosen. */
export function confirmed(dialog) {
  dialog.returnValue = "";
  for (const button of dialog.querySelectorAll("button")) {
    button.onclick = () => dialog.close(button.value);
  }
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.onclose = () => resolve(dialog.returnValue === "yes");
  });
}

/** The session and token of a link. They travel in the fragment, which no server logs. */
export function readLink() {
  // Pasting another link over this one changes only the fragment, which loads nothing.
  addEventListener("hashchange", () => location.reload());
  const params = new URLSearchParams(location.hash.slice(1));
  return { session: params.get("session") ?? "", token: params.get("token") ?? "" };
}

export function createOverlay(attributes, video) {
  const overlay = document.createElement("mien-overlay");
  for (const [name, value] of Object.entries(attributes)) overlay.setAttribute(name, value);
  if (video) overlay.append(video);
  return overlay;
}

/** A silent inline video. A camera's picture is mirrored on screen only, not in the stream. */
export function createPreview(stream) {
  const video = document.createElement("video");
  video.muted = video.playsInline = true;
  video.setAttribute("aria-label", stream ? "Your camera" : "The video file");
  if (stream) {
    video.srcObject = stream;
    video.autoplay = true;
    video.className = "mirrored";
  }
  return video;
}
