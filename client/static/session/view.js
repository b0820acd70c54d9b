// One session as an agent sees it, alike in the console and behind a viewer's link.

import { hasEnded } from "../lib/api.js";
import { el, userText } from "../lib/dom.js";
import { badge, titleBar } from "../lib/widgets.js";
import { callerName } from "../lib/wording.js";
import { liveView } from "./live.js";
import { recordingView } from "./recording.js";
import { reviewView } from "./review.js";

/**
 * `context` holds the `api`, the `session`, and `reload()`, which shows it afresh. The console
 * adds `extras` for what only a key may do: a `node`, and `update(session)`.
 */
export function sessionView(context, signal) {
  const { state, recording } = context.session;
  const openView = recording ? recordingView : liveView;
  const view = hasEnded(state) ? reviewView : openView;
  return view({ ...context, title: sessionTitle(context.session) }, signal);
}

function sessionTitle(session) {
  const reference = session.reference && userText(session.reference);
  const bar = titleBar(userText(callerName(session)), reference);
  if (!session.can_act) bar.firstChild.after(el("span.on-screen", badge("Read-only")));
  return bar;
}
