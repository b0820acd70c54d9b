// The TURN servers that a WHIP or WHEP answer names, and what they say of a failure.

import { MienError, SPECIAL_MESSAGES } from "../lib/errors.js";

const RELAY = /<([^>]+)>; rel="ice-server"; username="(.*?)"; credential="(.*?)"/g;
const LOOPBACK = ["localhost", "127.0.0.1", "[::1]"];
// Codes from 700 up are the browser's own, for a relay that it could not reach.
const FIRST_LOCAL_ERROR = 700;

/** Call it before the offer is set. Returns a function that explains a failure to connect. */
export function useRelays(peer, response) {
  const links = [...(response.headers.get("Link") ?? "").matchAll(RELAY)];
  const iceServers = links.map(([, urls, username, credential]) => {
    return { urls, username, credential };
  });
  if (iceServers.length) peer.setConfiguration({ ...peer.getConfiguration(), iceServers });
  const mayBeTunnel = !iceServers.length && LOOPBACK.includes(new URL(response.url).hostname);
  let message = mayBeTunnel ? SPECIAL_MESSAGES.tunnel : undefined;
  peer.onicecandidateerror = ({ url, errorCode }) => {
    if (url.startsWith("turn") && errorCode < FIRST_LOCAL_ERROR) {
      message = SPECIAL_MESSAGES.relay_refused;
    }
  };
  return () => new MienError("ice_failed", message);
}
