// Why a request got no answer. To a script, every cause looks like a server that is down.

import { abortAfter } from "../lib/api.js";
import { MienError } from "../lib/errors.js";

const ASK_MS = 3000;

const blockedOrigins = new Set();
document.addEventListener("securitypolicyviolation", (violation) => {
  const { effectiveDirective, disposition, blockedURI } = violation;
  if (effectiveDirective === "connect-src" && disposition !== "report") {
    blockedOrigins.add(originOf(blockedURI));
  }
});

/** Resolves to the fault in how the page or the server is set up, or to null if none shows. */
export async function faultInSetup(server) {
  const origin = originOf(server);
  const answer = await fetch(`${server}/origin-check`, { signal: abortAfter(ASK_MS) })
    .then((response) => response.json())
    .catch(() => null);
  if (answer?.allowed === false) {
    const message =
      `This page may not use the mien server. Add ${location.origin} to MIEN_ALLOWED_ORIGINS ` +
      "and restart the server.";
    return new MienError("origin_not_allowed", message);
  }
  const socketOrigin = origin?.replace("http", "ws");
  if (origin && (blockedOrigins.has(origin) || blockedOrigins.has(socketOrigin))) {
    const message =
      `This page's Content Security Policy blocks the mien server. Add ${origin} and ` +
      `${socketOrigin} to its connect-src.`;
    return new MienError("blocked_by_policy", message);
  }
  return null;
}

function originOf(address) {
  try {
    return new URL(address, location.href).origin;
  } catch {
    return null;
  }
}
