"""Frames of many packets: those within the limit are shown, and the others get the true hint."""

import asyncio
import random
from fractions import Fraction

import av
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from cli.playback import Tracks
from server.calls.worker import CallWorker
from server.inference.scheduler import Scheduler
from server.sources.webrtc import limits
from server.sources.webrtc.buffers import PictureBuffer
from server.sources.webrtc.connection import new_connection
from server.sources.webrtc.decoding import Decoder, RtpFrame
from server.sources.webrtc.ice import MediaPorts
from server.sources.webrtc.limits import MAX_PICTURE_PACKETS, Meter
from server.sources.webrtc.source import PictureWatch, WebRtcSource
from tests.server.fixtures.calling import connect_directly, receiving
from tests.server.fixtures.frames import OPUS, encoded_pictures, opus_packets
from tests.server.fixtures.packets import SEQUENCE_STARTS, packet
from tests.support import wait_for


def packets_of(sizes, first=0):
    """Of frames that have so many. Each holds its own number."""
    places = [(frame, part == size - 1) for frame, size in enumerate(sizes) for part in range(size)]
    return [
        packet(first + number, frame, number.to_bytes(2), marker=is_last)
        for number, (frame, is_last) in enumerate(places)
    ]


def released(buffer, packets):
    return [frame for sent in packets for frame in buffer.add(sent, retransmitted=True)[1]]


@settings(max_examples=20)
@given(
    sizes=st.lists(st.integers(1, 3500), min_size=1, max_size=3),
    first=SEQUENCE_STARTS,
    lateness=st.sampled_from([0, 5, 400]),
)
@example(sizes=[511, 512, 513, 1024, 1], first=0, lateness=0)
def test_frames_of_any_size_leave_whole_and_in_order(sizes, first, lateness):
    sent = packets_of(sizes, first)
    delay = random.Random(0).uniform
    order = sorted(range(1, len(sent)), key=lambda number: number + delay(0, lateness))
    buffer = PictureBuffer(lambda _: False)
    frames = released(buffer, [sent[number] for number in (0, *order)])
    assert [len(frame.data) // 2 for frame in frames] == sizes
    assert b"".join(frame.data for frame in frames) == b"".join(x.payload for x in sent)
    assert [frame.number for frame in frames] == [*range(1, len(sizes) + 1)]
    assert not buffer.overflows


def test_an_endless_frame_takes_no_more_room_and_the_next_is_shown():
    buffer = PictureBuffer(lambda _: False)
    frames = released(buffer, packets_of([3 * MAX_PICTURE_PACKETS + 9, 700]))
    assert (buffer.capacity, buffer.overflows) == (MAX_PICTURE_PACKETS, 3)
    assert len(frames[-1].data) == 2 * 700


def test_an_outage_is_no_excess_and_nobody_waits_for_what_it_lost():
    buffer = PictureBuffer(lambda _: False)
    sent = packets_of([1] * 700)
    assert len(released(buffer, sent[:10] + sent[690:])) == 20
    assert not buffer.overflows


def test_a_step_in_sequence_numbers_with_a_straggler_is_no_excess():
    buffer = PictureBuffer(lambda _: False)
    for number in range(20):
        buffer.add(packet(number + 20_000 * (number % 2), number, b"frame", marker=1))
    assert (buffer.capacity, buffer.overflows) == (512, 0)


def test_a_missing_picture_is_blamed_on_what_caused_it():
    now = 0.0
    buffer = PictureBuffer(lambda _: False, lambda: now)
    watch = PictureWatch(buffer, Meter())
    endless = iter(packets_of([2 * MAX_PICTURE_PACKETS]))

    def two_seconds_on(packets, kind="audio"):
        nonlocal now
        now += 2
        released(buffer, [next(endless) for _ in range(packets)])
        return watch.note_frame(kind, now)

    assert two_seconds_on(0) == (False, False)  # the camera is off
    assert two_seconds_on(9) == (False, True)
    assert two_seconds_on(MAX_PICTURE_PACKETS) == (True, True)
    assert two_seconds_on(9) == (True, True)  # until a key frame comes
    assert two_seconds_on(0) == (False, False)
    assert two_seconds_on(9, "video") == (False, False)
    assert two_seconds_on(9) == (False, True)


@pytest.mark.parametrize(
    ("was_refused", "lacks_pictures", "hint"),
    [(False, False, "no_video"), (False, True, "poor_connection"), (True, True, "too_much_video")],
)
def test_the_caller_is_told_of_the_camera_only_if_it_sends_nothing(
    services, new_session, runner, examiner, was_refused, lacks_pictures, hint
):
    session_id = new_session()
    scheduler = Scheduler(runner, lanes=1, max_lag=120)
    source = WebRtcSource(MediaPorts(), session_id)
    worker = CallWorker(
        session_id,
        source,
        services.lifecycle,
        scheduler,
        lambda: examiner,
        pytest.fail,
        services.evidence,
        services.earlier_records,
    )
    for number, data in enumerate(opus_packets(250)):
        faults = was_refused and not number, lacks_pictures
        sound = RtpFrame(number * 0.02, "audio", data, OPUS, number, pytest.fail, *faults)
        worker.deliver(sound)
    assert worker.finish()
    scheduler.close()
    hints = [event["code"] for event in services.sessions.events(session_id, 0) if "code" in event]
    assert hints[1:] == [hint] * 4


def test_a_key_frame_of_a_megabyte_crosses_a_real_connection(monkeypatch):
    monkeypatch.setattr(limits, "PACKET_CORES", 100)  # the sender shares this thread
    key_frame = encoded_pictures("VP8", (1920, 1080), 1)[0] + bytes(10**6)
    arrived = []

    async def run():
        sender = new_connection()
        tracks = Tracks(sender, 1)
        transport = sender.getSenders()[0].transport.transport
        send = transport._send

        async def paced(data):
            await asyncio.sleep(0.001)
            await send(data)

        transport._send = paced
        frame = av.Packet(key_frame)
        frame.pts = 0
        frame.time_base = Fraction(1, 30)
        async with receiving(arrived.append) as source:
            await connect_directly(sender, source)
            await tracks.until_connected()
            tracks.send("video", frame)
            await asyncio.to_thread(wait_for, lambda: arrived)
        await sender.close()

    asyncio.run(run())
    [picture] = Decoder().decode(arrived[0])
    assert (picture.frame.width, arrived[0].follows_excess) == (1920, False)
