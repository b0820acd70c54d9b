// The top of a session's page, before and after its end.

import { el, userText } from "../lib/dom.js";
import { badge, titleBar } from "../lib/widgets.js";
import { callerName } from "../lib/wording.js";

export function sessionTitle(session, ...actions) {
  const reference = session.reference && userText(session.reference);
  const bar = titleBar(userText(callerName(session)), reference, actions);
  if (!session.can_act) bar.firstChild.after(el("span.on-screen", badge("Read-only")));
  return bar;
}
