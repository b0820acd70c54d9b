"""The LiveKit example, with real remote tracks and a real server. The room is a stand-in."""

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.client.fixtures.camera import film, launch, new_page
from tests.docs.pages import ROOT
from tests.support import PATIENCE_SECONDS

JOIN = """async (session) => {
  await import("/static/mien-overlay.js");
  const { checkParticipant } = await import("/livekit.js");
  document.body.innerHTML = "<mien-overlay><video autoplay muted></video></mien-overlay>";

  const [sender, receiver] = [new RTCPeerConnection(), new RTCPeerConnection()];
  sender.onicecandidate = ({ candidate }) => receiver.addIceCandidate(candidate);
  receiver.onicecandidate = ({ candidate }) => sender.addIceCandidate(candidate);
  const camera = await navigator.mediaDevices.getUserMedia({ audio: true, video: true });
  sender.addTrack(camera.getAudioTracks()[0], camera);
  sender.addTrack(camera.getVideoTracks()[0], camera);
  await sender.setLocalDescription();
  await receiver.setRemoteDescription(sender.localDescription);
  await receiver.setLocalDescription();
  await sender.setRemoteDescription(receiver.localDescription);
  const [voice, face] = receiver.getReceivers().map(({ track }) => track);
  const blank = () => document.createElement("canvas").captureStream().getTracks()[0];

  const published = (source, mediaStreamTrack) => ({ source, track: { mediaStreamTrack } });
  const before = [published("screen_share", blank()), published("microphone", voice), {}];
  const caller = { identity: "caller", trackPublications: new Map(before.entries()) };
  const listeners = new Map();
  const room = {
    remoteParticipants: new Map([["caller", caller]]),
    on: (name, listener) => listeners.set(name, listener),
    off: (name) => listeners.delete(name),
  };
  const emit = (name, publication, who) => listeners.get(name)(publication.track, publication, who);

  checkParticipant(room, "caller", document.querySelector("mien-overlay"), session);
  emit("trackSubscribed", published("camera", blank()), { identity: "someone else" });
  const firstCamera = published("camera", blank());
  emit("trackSubscribed", firstCamera, caller);
  emit("trackUnsubscribed", firstCamera, caller);
  emit("trackSubscribed", published("camera", face), caller);
  return document.querySelector("video").srcObject.getTracks().length;
}"""


@pytest.mark.slow
def test_only_the_callers_camera_and_microphone_are_scored(server, chromium_path, clip):
    session = server.new_session(consent_attested=True)
    with (
        sync_playwright() as playwright,
        new_page(launch(playwright.chromium, chromium_path)) as page,
    ):
        film(page, clip(seconds=20, seed=3))
        example = ROOT / "docs/example/livekit.js"
        page.route("**/livekit.js", lambda route: route.fulfill(path=example))
        page.goto(f"{server.url}/healthz")
        page.mouse.click(1, 1)  # or no sound may play
        assert page.evaluate(JOIN, session) == 2
        expect(page.locator("mien-overlay")).to_have_attribute(
            "verdict", "genuine", timeout=1000 * PATIENCE_SECONDS
        )
