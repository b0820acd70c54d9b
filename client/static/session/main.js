// The page of an agent's link or a read-only link: one session, live and afterwards, with no key.

import { Api, sessionPath } from "../lib/api.js";
import { MienError } from "../lib/errors.js";
import { readLink, refusalAsDeadLink, show } from "../lib/page.js";
import { sessionView } from "./view.js";

const CALLERS_LINK =
  "This link is the caller's and shows no verdict. Ask for the agent's link, or a read-only one.";

const { id, token } = readLink("session");
const api = new Api(token);

function reload() {
  show(async (signal) => {
    const session = await api.json("GET", sessionPath(id)).catch(refusalAsDeadLink);
    if (!("first_contact" in session)) throw new MienError("dead_link", CALLERS_LINK);
    return sessionView({ api, session, reload }, signal);
  });
}

reload();
