// One session as an agent sees it, alike in the console and behind a viewer's link.

import { hasEnded } from "../lib/api.js";
import { liveView } from "./live.js";
import { reviewView } from "./review.js";

/**
 * `context` holds the `api`, the `session`, and `reload()`, which shows it afresh. The console
 * adds `extras` for what only a key may do: a `node`, and `update(session)`.
 */
export function sessionView(context, signal) {
  return hasEnded(context.session.state) ? reviewView(context) : liveView(context, signal);
}
