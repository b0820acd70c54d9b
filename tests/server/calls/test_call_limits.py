"""What one caller can cost."""

import asyncio
from contextlib import suppress
from dataclasses import replace

import av
import psutil
import pytest
from hypothesis import given
from hypothesis import strategies as st

from server.sources.limits import BURST_SECONDS, DECODING_CORES, Allowance, TooMuch
from server.sources.webrtc import limits
from server.sources.webrtc.decoding import Decoder, RtpFrame
from server.sources.webrtc.limits import Meter
from streaming.gates import BitrateGate
from streaming.pipeline import RECORDING, Pipeline
from tests.server.fixtures.calling import complete, connected
from tests.server.fixtures.frames import OPUS, VIDEO_CODECS, encoded_pictures

VP8, H264 = VIDEO_CODECS
each_codec = pytest.mark.parametrize("codec", VIDEO_CODECS, ids=lambda codec: codec.name)


def widths(codec, frames):
    """Of each frame's picture, or None where it is refused."""
    decoder, found = Decoder(), []
    for number, data in enumerate(frames):
        try:
            [media] = decoder.decode(RtpFrame(0, "video", data, codec, number, pytest.fail))
            found.append(media.frame.width)
        except TooMuch:
            found.append(None)
    return found


@each_codec
def test_a_picture_that_is_too_large_is_refused_until_it_shrinks(codec):
    sizes = (2560, 1440), (3840, 2160), (1440, 2560)
    frames = [data for size in sizes for data in encoded_pictures(codec.name, size, 2)]
    assert widths(codec, frames) == [2560, 2560, None, None, 1440, 1440]


def test_a_small_frame_that_claims_a_vast_picture_is_given_no_memory():
    vast = bytearray(encoded_pictures("VP8", (64, 48), 1)[0])
    vast[6:10] = (16_000).to_bytes(2, "little") * 2
    decoder, before = Decoder(), psutil.Process().memory_info().vms
    with pytest.raises(TooMuch):
        decoder.decode(RtpFrame(0, "video", bytes(vast), VP8, 0, pytest.fail))
    assert psutil.Process().memory_info().vms - before < 50e6  # the picture would take 384e6


def test_h264_of_a_heavier_profile_is_refused():
    assert widths(H264, encoded_pictures("H264", (64, 48), 2, pixels="yuv444p")) == [None, None]


def test_decoding_stops_when_it_has_had_its_share(monkeypatch):
    monkeypatch.setitem(DECODING_CORES, "video", 1e-9)
    assert widths(VP8, encoded_pictures("VP8", (64, 48), 3)) == [64, None, None]


@each_codec
@given(frames=st.lists(st.tuples(st.integers(0, 2), st.integers(0, 80), st.binary(min_size=1))))
def test_damaged_frames_raise_nothing_and_the_next_key_frame_is_shown(codec, frames):
    good, decoder = encoded_pictures(codec.name, (64, 48), 3), Decoder()
    for number, (which, cut, junk) in enumerate(frames):
        data = good[which][:cut] + junk
        for encoded in (
            RtpFrame(0, "video", data, codec, number, lambda: None),
            RtpFrame(0, "audio", data, OPUS, number, pytest.fail),
        ):
            with suppress(TooMuch):
                decoder.decode(encoded)
    again = (RtpFrame(9, "video", x, codec, n, pytest.fail) for n, x in enumerate(good, 1000))
    assert [media.time for x in again for media in decoder.decode(x)][-1] == 9


@given(st.lists(st.tuples(st.floats(0, 1), st.floats(0, 500)), max_size=100))
def test_an_allowance_gives_its_rate_and_one_burst_and_no_more(tries):
    now = spent = 0
    allowance = Allowance(100, lambda: now)
    for pause, amount in tries:
        now += pause
        if allowance.is_spent():
            assert spent >= 100 * BURST_SECONDS - 1e-6
        else:
            assert spent <= 100 * (now + BURST_SECONDS) + 1e-6
            allowance.spend(amount)
            spent += amount


def admitted(packets, handle=lambda: None):
    source, count = iter(packets), 0

    async def receive():
        if (packet := next(source, None)) is None:
            raise ConnectionError
        return packet

    async def run():
        nonlocal count
        metered = Meter().around(receive)
        with suppress(ConnectionError):
            while await metered():
                count += 1
                handle()

    asyncio.run(run())
    return count


def rtp(source, size=1000):
    return b"\x80\x60" + bytes(6) + source.to_bytes(4) + bytes(size - 12)


def test_packets_are_dropped_for_their_bits_their_sources_and_their_work(monkeypatch):
    assert admitted([b"", *[rtp(1)] * 1000]) == 1000
    assert admitted([*map(rtp, range(1000)), rtp(0)]) == limits.MAX_SOURCES + 1
    monkeypatch.setattr(limits, "MAX_BITS_A_SECOND", 8)
    assert admitted([rtp(1)] * 100) == 1
    monkeypatch.undo()
    monkeypatch.setattr(limits, "PACKET_CORES", 1e-9)
    assert admitted([rtp(1)] * 100, handle=lambda: sum(range(100_000))) == 1


@pytest.mark.parametrize(
    ("kilobits", "quantiser", "talks", "last"),
    [
        (60, None, True, "poor_connection"),
        (60, 38, True, "poor_connection"),
        (60, 32, True, "score"),
        (200, 38, True, "score"),
        (10, None, False, "no_speech"),
    ],
)
def test_speech_is_not_scored_while_its_picture_is_starved(
    examiner, seconds, kilobits, quantiser, talks, last
):
    gate = BitrateGate()
    pipeline = Pipeline(RECORDING, examiner)
    for number, second in enumerate(seconds["owner"][:6]):
        gate.note_picture(number + 0.5, kilobits * 125, quantiser)
        screened = gate.screen(replace(second, voice=second.voice & talks))
        step = pipeline.run_features(screened)[0].event
    assert getattr(step, "code", step.type) == last


@pytest.mark.slow
@pytest.mark.parametrize("excess", ["pixels", "bits"])
def test_a_caller_over_a_limit_is_told_and_recovers(server, clip, excess):
    server.forget_calls()  # or the second case would be a replay of the first
    session = server.new_session()
    process = psutil.Process(server.process.pid)
    frames = encoded_pictures("VP8", (3840, 2160), 5)

    async def run():
        async with connected(server, session, clip(seconds=14)) as playback:
            send = playback.send
            transport = playback.connection.getSenders()[0].transport.transport
            padding = []

            def send_too_much_at_first(kind, frame):
                if kind == "video" and frame.time < 5 and excess == "pixels":
                    packet = av.Packet(frames[round(frame.time * 30) % len(frames)])
                    packet.pts = frame.pts
                    packet.time_base = frame.time_base
                    frame = packet
                elif kind == "video" and frame.time < 5:
                    # 40 Mbit/s. A slow machine could not send as much in encrypted RTP packets.
                    padding.append(asyncio.gather(*map(transport._send, [b"\xff" * 8000] * 25)))
                send(kind, frame)

            playback.send = send_too_much_at_first
            await playback.play()

    before = process.memory_info().rss
    asyncio.run(run())
    complete(server, session)
    told = server.events(session["id"], session["caller_token"])
    assert "too_much_video" in [event.get("code") for event in told]
    verdicts = [event["verdict"] for event in server.events(session["id"], server.key)]
    assert "genuine" in verdicts and "suspect" not in verdicts
    assert process.memory_info().rss - before < 200e6
