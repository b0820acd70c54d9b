// A small window that stays on top of the meeting, with the verdict, the hints and the digits.

import { el } from "../../lib/dom.js";

const SIZE = { width: 380, height: 400 };
const OVERLAY = new URL("../../mien-overlay.js", import.meta.url);

export const canFloat = () => "documentPictureInPicture" in window;

/** Resolves to the empty window, or to null. It needs a click or a key just before. */
export async function openFloatingWindow() {
  if (!canFloat()) return null;
  const floating = await documentPictureInPicture.requestWindow(SIZE).catch(() => null);
  if (!floating) return null;
  const sheets = [...document.querySelectorAll("link[rel=stylesheet]")];
  floating.document.documentElement.lang = document.documentElement.lang;
  floating.document.head.append(
    el("title", "mien"),
    ...sheets.map(({ href, media }) => el("link", { rel: "stylesheet", href, media })),
    el("script", { type: "module", src: OVERLAY }),
  );
  return floating;
}

/**
 * An overlay that runs in that window, with its own timers. This page's are slowed while it is
 * hidden, and a verdict must expire on time.
 */
export function floatingOverlay(floating, pageOverlay) {
  const overlay = floating.document.createElement("mien-overlay");
  overlay.toggleAttribute("compact", true);
  for (const name of ["session", "token"]) {
    overlay.setAttribute(name, pageOverlay.getAttribute(name));
  }
  return overlay;
}
