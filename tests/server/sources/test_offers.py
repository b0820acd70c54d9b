"""Offers that other programs make, and callers who never come or never say goodbye."""

import asyncio
import json
import re
import select
import socket
from collections import Counter

import pytest
from aiortc import RTCSessionDescription
from aiortc.sdp import SessionDescription
from playwright.sync_api import sync_playwright

from cli.playback import Playback
from common.errors import MienError
from server.sources.webrtc.connection import new_connection
from server.sources.webrtc.ice import MediaPorts
from server.sources.webrtc.sdp import accept_offer, accept_side_offer
from server.sources.webrtc.source import WebRtcSource
from streaming.media.file_source import MediaFile
from tests.client.fixtures.camera import launch
from tests.fixtures.hosts import Network
from tests.server.fixtures.calling import (
    get_answer,
    make_offer,
    negotiate,
    post_offer,
    receiving,
    vanish,
)
from tests.support import code_of, wait_for

LINE_ENDS = "\r\n", *"\n\r\v\f\x1c\x1d\x1e\x85\u2028\u2029"
ETHERNET_IPV4 = 0x0800

# In Safari's order: High profile first, formats that mien lacks, and a turned picture by a flag.
SAFARI_VIDEO = """\
a=extmap:14 urn:3gpp:video-orientation
a=extmap:13 http://www.ietf.org/id/draft-holmer-rmcat-transport-wide-cc-extensions-01
a=rtcp-rsize
a=rtpmap:110 H264/90000
a=fmtp:110 level-asymmetry-allowed=1;packetization-mode=1;profile-level-id=640c1f
a=rtpmap:111 H264/90000
a=rtcp-fb:111 transport-cc
a=rtcp-fb:111 nack
a=rtcp-fb:111 nack pli
a=fmtp:111 level-asymmetry-allowed=1;packetization-mode=1;profile-level-id=42e01f
a=rtpmap:112 rtx/90000
a=fmtp:112 apt=111
a=rtpmap:113 H264/90000
a=fmtp:113 level-asymmetry-allowed=1;packetization-mode=0;profile-level-id=42e01f
a=rtpmap:114 H265/90000
a=rtpmap:115 VP8/90000
a=rtpmap:116 VP9/90000
a=rtpmap:117 red/90000
a=rtpmap:118 ulpfec/90000
"""
SIMULCAST = """async () => {
  const stream = await navigator.mediaDevices.getUserMedia({ audio: true, video: true });
  const [[sound], [picture]] = [stream.getAudioTracks(), stream.getVideoTracks()];
  window.peer = new RTCPeerConnection();
  peer.createDataChannel("chat");
  const sendEncodings = [1, 2, 4].map((by) => ({ rid: `r${by}`, scaleResolutionDownBy: by }));
  peer.addTransceiver(picture, { sendEncodings });
  for (const track of [sound, picture.clone(), sound.clone()]) peer.addTransceiver(track);
  await peer.setLocalDescription();
  return peer.localDescription.sdp;
}"""
STREAMS_SENT = """async () => [...(await peer.getStats()).values()]
  .filter((x) => x.type === "outbound-rtp" && x.bytesSent).map((x) => x.kind).sort()"""


def like_safari(offer):
    sound, picture = offer.split("m=video")
    picture = re.sub(r"(?m)^a=(rtpmap|fmtp|rtcp-fb):.*\n", "", picture)
    picture = re.sub(r"SAVPF .*\d", f"SAVPF {' '.join(map(str, range(110, 119)))}", picture)
    sound = sound.replace("a=msid-semantic", "a=extmap-allow-mixed\r\na=msid-semantic")
    return f"{sound}m=video{picture}{SAFARI_VIDEO}"


def naming(offer, address, line_end="\r\n"):
    """Each way in which an offer can tell where to send."""
    lines = [
        f"a=candidate:1 1 udp 2130706431 {address} 5000 typ host",
        f"a=candidate:2 1 UDP 1694498815 {address} 5001 typ srflx raddr {address} rport 5002",
        f"a=candidate:3 1 tcp 1518280447 {address} 5003 typ host tcptype passive",
        "a=candidate:4 1 udp 2130706431 bystander.local 5004 typ host",
        f"a=remote-candidates:1 {address} 5005",
        f"a=rtcp:5006 IN IP4 {address}",
        f"c=IN IP4 {address}",
    ]
    offer = re.sub("a=(end-of-)?candidate.*\n", "", offer)
    return offer.replace("a=ice-ufrag", line_end.join(["a=rtcp-mux", *lines, "a=ice-ufrag"]))


def test_no_kind_of_line_end_hides_a_candidate():
    plain = make_offer("audio", "video")
    for offer in (naming(plain, "192.0.2.1", end) for end in LINE_ENDS):
        assert SessionDescription.parse(offer).media[0].ice_candidates
        for kept in (
            accept_offer(offer),
            accept_side_offer(offer, ["audio", "video"], "sendonly")[0],
        ):
            assert not any(part.ice_candidates for part in SessionDescription.parse(kept).media)


def test_a_host_that_an_offer_names_gets_no_packet():
    async def plain_aiortc(offer):
        connection = new_connection()
        await connection.setRemoteDescription(RTCSessionDescription(offer, "offer"))
        await connection.setLocalDescription(await connection.createAnswer())
        return connection

    async def mien(offer):
        source = WebRtcSource(MediaPorts(), "sess_test")
        await source.answer(offer)
        return source

    async def gets_a_packet(answer):
        links = [await answer(naming(offer, "10.9.1.2", end)) for end in ("\r\n", "\r")]
        await asyncio.sleep(0.5)
        await asyncio.gather(*(link.close() for link in links))
        return bool(select.select([listener], [], [], 0)[0])

    with Network() as network:
        server, bystander = network.host("server"), network.host("bystander")
        network.cable(server, "10.9.1.1/24", bystander, "10.9.1.2/24")
        server.ip("route add default via 10.9.1.2")
        with bystander.entered():
            listener = socket.socket(
                socket.AF_PACKET, type=socket.SOCK_DGRAM, proto=socket.htons(ETHERNET_IPV4)
            )
        with listener, server.entered():
            offer = make_offer("audio", "video")
            assert not asyncio.run(gets_a_packet(mien))
            assert asyncio.run(gets_a_packet(plain_aiortc))


def test_several_sizes_in_one_track_are_refused():
    with pytest.raises(MienError) as refusal:
        accept_offer(make_offer("audio", "video") + "a=ssrc-group:SIM 1 2 3\r\n")
    assert refusal.value.code == "bad_offer"


def test_a_safari_style_offer_with_extra_tracks_sends_only_what_is_scored(clip):
    codecs = Counter()

    async def run():
        sender = new_connection()
        playback, extra = (Playback(MediaFile(clip(seconds=1)), sender) for _ in range(2))
        channel = sender.createDataChannel("chat")
        await sender.setLocalDescription(await sender.createOffer())
        session, *sections = re.split("(?=m=)", sender.localDescription.sdp)
        offer = like_safari("".join([session, *sections[:2]])) + "".join(sections[2:])
        async with receiving(lambda frame: codecs.update([frame.codec.name])) as source:
            answer = await source.answer(offer)
            await sender.setRemoteDescription(RTCSessionDescription(answer, "answer"))
            await playback.until_connected()
            await asyncio.gather(playback.play(), extra.play())
            assert channel.readyState != "open"
        await sender.close()
        return answer

    answer = asyncio.run(run())
    directions = [part.direction for part in SessionDescription.parse(answer).media]
    assert directions == ["recvonly", "recvonly", "inactive", "inactive", None]
    assert SessionDescription.parse(answer).media[1].fmt[0] == 111  # and not High
    assert "video-orientation" not in answer  # so a phone turns the picture itself
    assert set(codecs) == {"opus", "H264"}
    assert codecs["opus"] <= 52


@pytest.mark.slow
def test_a_caller_who_never_connects_or_vanishes_leaves_the_place_free(server, clip):
    sessions, offer = [server.new_session(), server.new_session()], make_offer("audio", "video")

    async def run():
        connection = new_connection()
        playback = Playback(MediaFile(clip(seconds=1)), connection)
        await negotiate(server, sessions[0], connection)
        await playback.until_connected()
        await playback.play()
        await vanish(connection)
        await get_answer(server, sessions[1], offer)

    asyncio.run(run())
    assert [code_of(post_offer(server, x, offer)) for x in sessions] == ["already_publishing"] * 2
    for session in sessions:
        wait_for(lambda session=session: post_offer(server, session, offer).status_code == 201)


@pytest.mark.slow
def test_chromium_with_simulcast_and_extra_tracks_sends_one_of_each(server, chromium_path):
    session = server.new_session()
    with sync_playwright() as playwright, server.subscribe(session["id"], server.key) as events:
        page = launch(playwright.chromium, chromium_path).new_page()
        page.goto(f"{server.url}/healthz")
        answer = post_offer(server, session, page.evaluate(SIMULCAST))
        page.evaluate("(sdp) => peer.setRemoteDescription({ type: 'answer', sdp })", answer.text)
        assert "no_face" in (json.loads(events.recv(60)).get("code") for _ in range(30))
        assert page.evaluate(STREAMS_SENT) == ["audio", "video"]
