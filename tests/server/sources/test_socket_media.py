"""From the media socket's messages to pictures and sound, and on to viewers."""

import re
from contextlib import suppress
from itertools import count

import av
import cv2
import numpy as np
import psutil
import pytest
from hypothesis import given
from hypothesis import strategies as st

from common.errors import MienError
from server.sources.limits import DECODING_CORES
from server.sources.relay import Subscriber
from server.sources.websocket.decoding import MAX_PARTS, Decoder, SocketFrame
from server.sources.websocket.preview import MAX_SIDE, Preview
from server.sources.websocket.wire import MAX_SECONDS_APART, Format, Timeline, unpack
from streaming.media.alignment import MAX_SECONDS_BEHIND
from streaming.media.frames import Media, PictureConverter
from tests.server.fixtures.bot import as_h264, jpeg, message
from tests.server.fixtures.frames import encoded_pictures
from tests.support import refused_with

ORANGE = np.full((48, 64, 3), (20, 120, 230), np.uint8)  # as OpenCV orders colours
JPEG = jpeg(ORANGE)


def decoded(video, pictures, missed=(), ask=pytest.fail):
    decoder = Decoder(Format(video=video), ask)
    frames = (SocketFrame(n / 25, "video", data, n) for n, data in enumerate(pictures))
    return [decoder.decode(frame) for frame in frames if frame.number not in missed]


def shown(results):
    return [round(media.time * 25) for result in results for media in result.media]


def h264(frames=20):
    return encoded_pictures("H264", (64, 48), frames, key_every=10)


@pytest.mark.parametrize(
    ("video", "sent"),
    [
        ("jpeg", b""),
        ("jpeg", message(b"v", 0, b"")),
        ("jpeg", message(b"x", 0, JPEG)),
        ("jpeg", message(b"v", 0, b"\x89PNG\r\n")),
        ("jpeg", message(b"v", 0, jpeg(ORANGE, 35))),
        ("h264", message(b"v", 0, JPEG)),
        ("h264", message(b"v", 0, b"\0\0\0\x09\x65 as in MP4")),
        ("h264", message(b"a", 0, bytes(641))),
        ("h264", message(b"a", 0, bytes(32_002))),
    ],
    ids=count(),
)
def test_a_message_in_another_form_is_refused(video, sent):
    with refused_with("bad_media"):
        unpack(sent, Format(video=video))


def test_jpeg_of_the_lowest_stated_quality_is_taken():
    picture = jpeg(ORANGE, 40)
    assert unpack(message(b"v", 0, picture), Format(video="jpeg"))[2] == picture


@pytest.mark.parametrize("second", [40, -40, float("nan"), float("inf")])
def test_milliseconds_a_second_clock_and_nonsense_are_refused_at_once(second):
    timeline = Timeline()
    timeline.place(0, now=7)
    with refused_with("bad_timestamp"):
        timeline.place(second, now=7.04)


def test_a_fast_clock_is_never_squeezed_and_then_is_refused():
    timeline = Timeline()
    times = np.arange(0, 5.9, 0.04)
    assert [timeline.place(100 + at, now=at / 2) for at in times] == pytest.approx(times)
    with refused_with("bad_timestamp"):
        timeline.place(106.2, now=3.1)


def test_bursts_and_a_slower_track_keep_their_spacing():
    arrivals = [(0.5 * (at // 0.5 + 1), at) for at in np.arange(0, 9, 0.04)]
    arrivals += [(at + 1.3, at) for at in np.arange(0, 9, 0.02)]
    timeline = Timeline()
    for now, at in sorted(arrivals):
        assert timeline.place(at, now) == pytest.approx(at)


@given(st.lists(st.tuples(st.floats(0, 2), st.floats(-2, 2)), max_size=100))
def test_no_timestamps_take_the_call_far_from_real_time(steps):
    """A slow clock would lengthen the time to answer the digits."""
    timeline, now, timestamp = Timeline(), 0, 0
    timeline.place(0, 0)
    with suppress(MienError):
        for wait, step in steps:
            now, timestamp = now + wait, timestamp + step
            ahead = timeline.place(timestamp, now) - now
            assert -MAX_SECONDS_BEHIND - 1e-6 <= ahead <= MAX_SECONDS_APART + 0.07


@pytest.mark.parametrize(
    "options",
    [
        (),
        (cv2.IMWRITE_JPEG_PROGRESSIVE, 1),
        (cv2.IMWRITE_JPEG_SAMPLING_FACTOR, cv2.IMWRITE_JPEG_SAMPLING_FACTOR_444),
    ],
)
def test_each_kind_of_jpeg_keeps_its_colours(options):
    [result] = decoded("jpeg", [jpeg(ORANGE, 95, *options)])
    picture = PictureConverter().convert(result.media[0].frame, 1)
    assert np.abs(picture[..., ::-1] - ORANGE.astype(int)).max() <= 3


def test_a_small_jpeg_that_claims_a_vast_picture_is_refused_and_given_no_memory():
    size = JPEG.index(b"\xff\xc0") + 5
    vast = JPEG[:size] + (8000).to_bytes(2) * 2 + JPEG[size + 4 :] + bytes(10**6)
    decoder, before = Decoder(Format(video="jpeg"), pytest.fail), psutil.Process().memory_info().vms
    assert decoder.decode(SocketFrame(0, "video", vast, 0)).refused
    assert psutil.Process().memory_info().vms - before < 50e6  # the picture would take 96e6
    assert decoder.decode(SocketFrame(0, "video", JPEG, 1)).media


def test_a_message_with_the_work_of_many_pictures_is_refused():
    progressive = jpeg(ORANGE, 90, cv2.IMWRITE_JPEG_PROGRESSIVE, 1)
    scan = progressive[progressive.rindex(b"\xff\xda") : -2]
    for video, good, part in ("jpeg", progressive[:-2], scan), ("h264", *h264()[:2]):
        results = decoded(video, [good + part * MAX_PARTS, good])
        assert [(x.refused, len(x.media)) for x in results] == [(True, 0), (False, 1)]


def test_decoding_stops_when_it_has_had_its_share(monkeypatch):
    monkeypatch.setitem(DECODING_CORES, "video", 1e-9)
    assert [x.refused for x in decoded("jpeg", [JPEG] * 3)] == [False, True, True]


@pytest.mark.parametrize("video", ["jpeg", "h264"])
@given(damage=st.lists(st.tuples(st.integers(4, 700), st.binary(min_size=1)), max_size=5))
def test_damaged_pictures_raise_nothing_and_the_next_key_frame_is_shown(video, damage):
    good = JPEG if video == "jpeg" else h264()[0]
    damaged = [good[:at] + junk + good[at + len(junk) :] for at, junk in damage]
    assert decoded(video, [*damaged, good, good], ask=lambda: None)[-1].media


@pytest.mark.parametrize(("missed", "lost"), [({0}, range(10)), ({13}, range(13, 20))])
def test_h264_without_its_start_waits_for_a_key_frame_and_asks_once(missed, lost):
    requests = []
    results = decoded("h264", h264(30), missed, lambda: requests.append(1))
    assert (shown(results), requests) == ([n for n in range(30) if n not in lost], [1])
    assert sum(x.lacks_pictures for x in results) == len(lost) - 1


def test_h264_may_come_one_nal_unit_at_a_time():
    units = [unit for data in h264() for unit in re.split(b"(?=\0\0\0\1)", data) if unit]
    assert len(units) > 20 == len(shown(decoded("h264", units)))


@pytest.mark.parametrize(("interlaced", "quantiser"), [(0, 40), (1, None)])
def test_h264_tells_its_quantiser_unless_it_is_interlaced(interlaced, quantiser):
    options = {"x264-params": f"qp=40:ipratio=1:interlaced={interlaced}"}
    stills = [Media(n / 25, av.VideoFrame.from_ndarray(ORANGE + n, "bgr24")) for n in range(3)]
    results = decoded("h264", [data for *_, data in as_h264(stills, **options)])
    assert results[-1].media[0].quantiser == quantiser


def test_b_frames_are_shown_in_order_at_their_own_times():
    stills = [Media(n / 25, av.VideoFrame.from_ndarray(ORANGE + n, "bgr24")) for n in range(20)]
    packets = as_h264(stills, b_frames=2)
    assert packets != sorted(packets, key=lambda packet: packet[1])
    decoder = Decoder(Format(video="h264"), pytest.fail)
    frames = (SocketFrame(at, "video", data, n) for n, (_, at, data) in enumerate(packets))
    assert shown(map(decoder.decode, frames))[:18] == [*range(18)]


def test_viewers_get_a_small_copy_from_when_they_come_and_across_a_change_of_size():
    sent = []
    preview = Preview(lambda forward, *arguments: sent.append(forward(*arguments)))
    relay, times = preview.relays[1], count(step=0.04)

    def show(width, height):
        for _ in range(2):
            picture = av.VideoFrame.from_ndarray(np.zeros((height, width), np.uint8), "gray")
            preview.show(Media(next(times), picture))

    def widths(viewer):
        player = av.CodecContext.create("vp8", "r")
        packets = (viewer.packets.get_nowait() for _ in range(viewer.packets.qsize()))
        return [frame.width for packet in packets for frame in player.decode(packet)]

    show(64, 48)
    assert not sent
    relay.subscribers.add(first := Subscriber())
    show(64, 48)
    relay.subscribers.add(second := Subscriber())
    for size in (64, 48), (1280, 720), (33, 1):
        show(*size)
    assert widths(first) == [64] * 4 + [MAX_SIDE] * 2 + [33] * 2
    assert widths(second) == [64] + [MAX_SIDE] * 2 + [33] * 2
