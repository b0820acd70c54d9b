// The console: signs in, then connects its three parts.

import "../mien-overlay.js";
import { Api } from "../lib/api.js";
import { byId, showMessage, showView } from "../lib/dom.js";
import { Enrolment } from "./enrolment.js";
import { People } from "./people.js";
import { TrialCall } from "./trial-call.js";

const KEY = "mien.key";
const KEY_REFUSED = "That key is not valid. Use the link that “mien serve” printed.";

let signedIn = false;

/** Takes the key out of the address, so that it stays out of bookmarks and screen shares. */
function takeKeyFromLink() {
  const key = keyIn(location.hash);
  if (key === null) return false;
  sessionStorage.setItem(KEY, key);
  history.replaceState(null, "", location.pathname + location.search);
  return true;
}

function keyIn(link) {
  return new URLSearchParams(link.split("#")[1]).get("key");
}

async function signIn() {
  // Reloading is the one sure way to drop the camera, the call and the old key's data.
  if (signedIn) return location.reload();
  const key = sessionStorage.getItem(KEY);
  if (!key) return showView("sign-in");
  const api = new Api(key);
  try {
    const { data } = await api.json("GET", "/v1/profiles");
    if (!signedIn) openConsole(api, data);
  } catch (error) {
    const refused = error.status === 401 || error.status === 403;
    if (refused) sessionStorage.removeItem(KEY);
    showView("sign-in");
    showMessage(byId("sign-in-error"), refused ? KEY_REFUSED : error.message);
  }
}

function openConsole(api, profiles) {
  signedIn = true;
  byId("sign-in-form").reset();
  byId("sign-out").hidden = false;
  const call = new TrialCall(api);
  const enrolment = new Enrolment(api, (profile) => people.add(profile));
  const people = new People(api, {
    changed: (all) => {
      call.offer(all.filter(({ status }) => status === "ready"));
      enrolment.follow(all);
    },
    refused: () => location.reload(),
  });
  people.show(profiles);
  showView("console");
}

byId("sign-in-form").addEventListener("submit", (event) => {
  event.preventDefault();
  const typed = byId("key").value.trim();
  sessionStorage.setItem(KEY, keyIn(typed) ?? typed);
  signIn();
});
byId("sign-out").addEventListener("click", () => {
  sessionStorage.removeItem(KEY);
  location.reload();
});
addEventListener("hashchange", () => takeKeyFromLink() && signIn());

takeKeyFromLink();
signIn();
