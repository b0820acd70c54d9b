"""Standard WHIP clients, with the commands and files that the manual gives."""

import asyncio
import re
import shutil
import socket
import subprocess
import time
from contextlib import contextmanager, suppress
from itertools import takewhile
from string import Template

import av
import pytest
import yaml
from aiortc import RTCCertificate, RTCSessionDescription
from aiortc.rtcdtlstransport import MAX_DATAGRAM_LENGTH, SRTP_PROFILES
from OpenSSL import SSL
from playwright.sync_api import sync_playwright

from cli.playback import Tracks
from server.sources.webrtc.adapter import Timestamps
from server.sources.webrtc.connection import new_connection
from streaming.synthetic import OWNER, STRANGER
from tests.client.fixtures.camera import launch, new_page
from tests.client.test_real_calls import wait_for_moving_video
from tests.docs.pages import ROOT
from tests.server.fixtures import bot, senders
from tests.server.fixtures.calling import complete, make_offer, receiving
from tests.support import PATIENCE_SECONDS, Mien, refused_with, wait_for

[ADDRESSES] = [text.split() for text in senders.FENCES if text.startswith("rtmp:")]
RECIPE = (ROOT / "docs/example/mediamtx.yml").read_text()


def answer_to(profile):
    sound, picture = make_offer("audio", "video").split("m=video")
    lines = [x for x in picture.splitlines()[1:] if not x.startswith(("a=rtp", "a=fmtp"))]
    lines += (
        "a=rtpmap:120 H264/90000",
        f"a=fmtp:120 packetization-mode=1;profile-level-id={profile}",
    )

    async def answer():
        async with receiving(pytest.fail) as source:
            return await source.answer(
                "\r\n".join([f"{sound}m=video 9 UDP/TLS/RTP/SAVPF 120", *lines])
            )

    return asyncio.run(answer())


@pytest.mark.parametrize("profile", ["4d401f", "640028", "640c33"])
def test_main_and_high_profile_are_answered_in_kind(profile):
    assert f"profile-level-id={profile[:2]}" in answer_to(profile)


def test_a_profile_with_more_colour_is_refused():
    with refused_with("bad_offer"):
        answer_to("f4001f")


def test_the_client_hello_is_one_fragment_as_obs_needs():
    client = SSL.Connection(RTCCertificate.generateCertificate()._create_ssl_context(SRTP_PROFILES))
    client.set_ciphertext_mtu(MAX_DATAGRAM_LENGTH)
    client.set_connect_state()
    with suppress(SSL.WantReadError):
        client.do_handshake()
    hello = client.bio_read(65_536)[13:]  # after the record's header
    whole, fragment = (int.from_bytes(hello[at : at + 3]) for at in (1, 9))
    assert whole == fragment


def test_the_log_tells_of_a_certificate_that_is_refused(caplog):
    async def call():
        sender = new_connection()
        Tracks(sender, 1)
        await sender.setLocalDescription(await sender.createOffer())
        offer = re.sub("(a=fingerprint:.*):..", r"\1", sender.localDescription.sdp)
        async with receiving(pytest.fail) as source:
            answer = await source.answer(offer)
            await sender.setRemoteDescription(RTCSessionDescription(answer, "answer"))
            await source.until_gone()
        await sender.close()

    asyncio.run(call())
    assert "P-256" in caplog.text


@pytest.mark.parametrize("first", [0, 2**32 - 4000])
def test_a_b_frames_step_back_is_no_wrap(first):
    ticks, timestamps = [0, 9000, 3000, 6000, 18_000, 2**31, 2**32 - 9, 2**32 + 9], Timestamps()
    assert [timestamps.map((first + at) % 2**32) for at in ticks] == ticks


@pytest.fixture(scope="module")
def server(enrolled_home, tmp_path_factory):
    """It names two TURN servers, at a port of the test's that never answers."""
    home = shutil.copytree(enrolled_home, tmp_path_factory.mktemp("server") / "home")
    with socket.socket(type=socket.SOCK_DGRAM) as relay:
        relay.bind(("127.0.0.1", 0))
        url = f"turn:127.0.0.1:{relay.getsockname()[1]}"
        turn = {"MIEN_TURN_URLS": f"{url},{url}?transport=udp", "MIEN_TURN_SECRET": "s" * 16}
        with Mien(home, MIEN_CHECKS_OFF="replay", **turn).serve() as running:
            yield running


def free_port(kind):
    with socket.socket(type=kind) as probe:
        probe.bind(("127.0.0.1", 0))
        return str(probe.getsockname()[1])


@contextmanager
def running(command, **options):
    with subprocess.Popen(command, stdin=subprocess.DEVNULL, **options) as process:
        try:
            yield process
        finally:
            process.terminate()


def listens(port):
    with suppress(ConnectionError), socket.create_connection(("127.0.0.1", port)):
        return True


@pytest.mark.slow
@pytest.mark.parametrize(("persona", "verdict"), [(OWNER, "genuine"), (STRANGER, "suspect")])
def test_ffmpeg_is_scored(server, clip, persona, verdict):
    session = server.new_session()
    senders.send_by_ffmpeg(server, session, clip(persona, 7))
    assert complete(server, session)["verdict"] == verdict


@pytest.mark.slow
def test_an_agent_sees_ffmpegs_high_profile(server, clip, chromium_path, tmp_path):
    session = server.new_session()
    (tmp_path / "call.mp4").symlink_to(clip(OWNER, 7))
    variables = senders.variables_for(server, session)
    command = "exec " + senders.COMMAND.replace("-re", "-re -stream_loop -1", 1)
    with (
        sync_playwright() as playwright,
        new_page(launch(playwright.chromium, chromium_path)) as agent,
        running(command, shell=True, cwd=tmp_path, env=variables),
    ):
        agent.goto(session["agent_url"])
        wait_for_moving_video(agent)


@pytest.mark.slow
def test_ffmpeg_with_gnutls_is_scored(server, owner_call):
    """PyAV's wheels hold such a build."""
    session = server.new_session()
    url = f"{server.url}/v1/sessions/{session['id']}/whip"
    options = {"authorization": session["caller_token"]}
    with av.open(url, "w", "whip", options=options) as output:
        picture = output.add_stream("libx264", 25, {"tune": "zerolatency"}, width=320, height=240)
        sound = output.add_stream("libopus", 48_000, layout="stereo")
        output.start_encoding()
        began = time.monotonic()
        for frame in av.open(owner_call).decode():
            time.sleep(max(0, began + frame.time - time.monotonic()))
            output.mux((picture if isinstance(frame, av.VideoFrame) else sound).encode(frame))
    assert complete(server, session)["verdict"] == "genuine"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("address", "muxer"), [*zip(ADDRESSES, ["flv", "mpegts"], strict=True)], ids=["rtmp", "srt"]
)
def test_a_stream_through_mediamtx_is_scored(server, clip, tmp_path, address, muxer):
    sender = senders.ffmpeg_with("-protocols", address.partition(":")[0])
    rtmp, srt = free_port(socket.SOCK_STREAM), free_port(socket.SOCK_DGRAM)

    def on_our_ports(text):
        return text.replace(":1935", f":{rtmp}").replace(":8890", f":{srt}")

    (recipe := tmp_path / "mediamtx.yml").write_text(on_our_ports(RECIPE))
    session = server.new_session()
    variables = senders.variables_for(server, session)
    url = Template(on_our_ports(address)).substitute(variables)
    encoding = "-c:v", "libx264", "-profile:v", "main", "-tune", "zerolatency", "-g", "50"
    sending = [sender, "-re", "-i", clip(OWNER, 20, seed=3), "-t", "15", *encoding]
    with running([senders.program("mediamtx"), recipe], env=variables, cwd=tmp_path):
        wait_for(lambda: listens(int(rtmp)))
        subprocess.run(
            [*sending, "-c:a", "aac", "-f", muxer, url], check=True, timeout=PATIENCE_SECONDS
        )
        assert complete(server, session)["verdict"] == "genuine"


@pytest.mark.slow
def test_mediamtxs_own_client_takes_our_links_and_answer(server, clip, tmp_path):
    """It watches by WHEP, with the code by which later versions also publish by WHIP."""
    session = server.new_session()
    source = f"{server.url.replace('http', 'whep')}/v1/sessions/{session['id']}/whep"
    settings = dict.fromkeys(("rtsp", "rtmp", "hls", "webrtc", "srt"), False)
    settings["paths"] = {"call": {"source": source, "whepBearerToken": session["viewer_token"]}}
    (tmp_path / "mediamtx.yml").write_text(yaml.dump(settings))
    command, log = [senders.program("mediamtx"), "mediamtx.yml"], tmp_path / "log"
    messages = bot.recorded(clip(OWNER, 20, seed=3))
    with (
        bot.ready(server, session) as caller,
        log.open("w") as file,
        running(command, cwd=tmp_path, stdout=file),
    ):
        bot.send_in_time(caller, takewhile(lambda _: "2 tracks" not in log.read_text(), messages))
    assert "2 tracks" in log.read_text(), log.read_text()
