"""A scripted server for the real pages. It answers inside the browser, so nothing listens."""

import json
import time
from datetime import UTC, datetime, timedelta
from urllib.parse import urlsplit

from server.routes import pages

PAGE_PATIENCE_MS = 30_000
NAME = "<b>Zoë</b>, =1+1"
VIDEO = {"name": "me.mp4", "mimeType": "video/mp4", "buffer": b"video"}
ORIGIN = "http://localhost"
SESSION = "/v1/sessions/ses_1"
OVERLAY_PAGE = """<!doctype html><script type="module" src="/static/mien-overlay.js"></script>
<mien-overlay session="ses_1" token="secret"></mien-overlay>"""
PAGES = {route.path: route.endpoint().body for route in pages.router.routes}

RECORD = """
window.seen = [];
for (const type of ["mien-verdict", "mien-hint", "mien-challenge", "mien-error"]) {
  addEventListener(type, ({ detail }) => seen.push({ type, detail }));
}
window.peers = [];
window.farEnds = {};
window.RTCPeerConnection = class extends RTCPeerConnection {
  constructor(...options) { super(...options); peers.push(this); }
};
window.opened = [];
const open = navigator.mediaDevices?.getUserMedia.bind(navigator.mediaDevices);
if (open) navigator.mediaDevices.getUserMedia = async (wanted) => {
  if (window.refusal) throw new DOMException("", window.refusal);
  const stream = await open(wanted);
  opened.push(...stream.getTracks());
  return stream;
};
"""
ANSWER_OFFER = """async ([path, sdp]) => {
  const peer = (farEnds[path] = new RTCPeerConnection());
  peers.pop();
  await peer.setRemoteDescription({ type: "offer", sdp });
  const reachable = new Promise((resolve) => {
    peer.onicecandidate = ({ candidate }) => candidate || resolve();
  });
  await peer.setLocalDescription();
  await reachable;
  return peer.localDescription.sdp;
}"""


def refusal(status, code, message="No.", **headers):
    error = {"error": {"code": code, "message": message}}
    return lambda route: route.fulfill(status=status, json=error, headers=headers)


class Script:
    """Its clock is an hour behind the browser's, which must not matter."""

    def __init__(self, page):
        self.page = page
        self.overlay = page.locator("mien-overlay")
        self.title = page.locator("h1")
        self.session = {"id": "ses_1", "state": "live", "verdict": "inconclusive"}
        # "METHOD path" to a JSON answer, or to a function that answers the route.
        self.answers = {
            f"GET {SESSION}": lambda route: route.fulfill(
                json={**self.session, "server_time": self.time()}
            ),
            f"POST {SESSION}/whip": self.answer_offer,
            f"POST {SESSION}/talkback/whep": self.answer_offer,
        }
        self.skew = timedelta(hours=-1)
        self.requests, self.sockets, self.greetings = [], [], []
        self.seq = 0
        page.add_init_script(RECORD)
        page.route("**/*", self._answer)
        page.route_web_socket("**/events*", self._accept)

    def visit(self, address, origin=ORIGIN):
        self.page.goto(origin + address)

    def open_overlay(self):
        self.visit("/overlay")
        self.wait_until(lambda: self.greetings)

    def press(self, label):
        self.page.get_by_role("button", name=label, exact=True).press("Enter")

    def send(self, kind, age=0, **fields):
        self.seq += 1
        event = {"seq": self.seq, "type": kind, "at": self.time(age), **fields}
        self.sockets[-1].send(json.dumps(event))
        return event

    def score(self, verdict, age=0, **fields):
        value = 0.93 if verdict == "genuine" else 0.07
        fields = {"score": value, "rolling": value, "checks": {"face_shape": "pass"}, **fields}
        return self.send("score", age, verdict=verdict, **fields)

    def challenge(self, status, digits="48217", attempt=1, age=0):
        fields = {"id": f"chal_{attempt}", "digits": digits, "seconds": 20, "attempt": attempt}
        return self.send("challenge", age, status=status, **fields)

    def end(self, state):
        self.session["state"] = state
        self.send("state", state=state)

    def seen(self, kind):
        return [event["detail"] for event in self.page.evaluate("seen") if event["type"] == kind]

    def sent(self, name):
        return [request for key, request in self.requests if key == name]

    def camera_is_on(self):
        return self.page.evaluate("opened.some((track) => track.readyState === 'live')")

    def wait_until(self, condition):
        deadline = time.monotonic() + PAGE_PATIENCE_MS / 1000
        while not condition():
            assert time.monotonic() < deadline, "timed out"
            self.page.wait_for_timeout(20)

    def time(self, age=0):
        moment = datetime.now(UTC) + self.skew - timedelta(seconds=age)
        return moment.isoformat(timespec="milliseconds")

    def answer_offer(self, route, edit=str):
        """The far end is a second connection in the same page."""
        path = urlsplit(route.request.url).path
        sdp = self.page.evaluate(ANSWER_OFFER, [path, route.request.post_data])
        route.fulfill(status=201, body=edit(sdp), headers={"Location": f"{path}/1"})

    def _answer(self, route):
        path = urlsplit(route.request.url).path
        key = f"{route.request.method} {path}"
        if path.startswith("/static/"):
            route.fulfill(path=pages.STATIC / path.removeprefix("/static/"))
        elif path.startswith("/v1/"):
            self.requests.append((key, route.request))
            answer = self.answers.get(key, refusal(404, "not_found"))
            answer(route) if callable(answer) else route.fulfill(json=answer)
        else:
            page = PAGES.get(path, OVERLAY_PAGE)
            route.fulfill(body=page, content_type="text/html", headers=pages.HEADERS)

    def _accept(self, socket):
        self.sockets.append(socket)
        socket.on_message(lambda message: self.greetings.append(json.loads(message)))
