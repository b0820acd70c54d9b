"""Calls on a machine that cannot keep up, at either end."""

import asyncio
import threading
import time
from collections import Counter
from contextlib import closing
from dataclasses import replace
from itertools import takewhile

import pytest
from aiortc.codecs.vpx import Vp8Encoder

from cli.bench.calls import EncodedVideo
from cli.playback import Playback
from server.calls.worker import CallWorker
from server.capacity import MAX_LAG_SECONDS
from server.inference.scheduler import Scheduler
from server.settings import load_settings
from server.sources.webrtc.connection import new_connection
from server.sources.webrtc.decoding import RtpFrame
from server.sources.webrtc.ice import MediaPorts
from server.sources.webrtc.source import WebRtcSource
from streaming.media.alignment import TrackAligner
from streaming.media.file_source import MediaFile
from tests.server.fixtures.calling import connect_directly, receiving
from tests.server.fixtures.frames import OPUS, VIDEO_CODECS


def test_a_slow_encoder_does_not_move_the_sound_from_the_picture(clip, monkeypatch):
    starts = {}  # by the sender's reports, the time at which each track began
    encode = Vp8Encoder.encode

    def encode_slowly(*arguments, **options):
        time.sleep(0.06)  # a picture lasts 0.04 s, so that more and more of them wait
        return encode(*arguments, **options)

    def place(aligner, kind, track_time, arrival, sender_start):
        starts[kind] = sender_start
        return track_time

    async def run():
        sender = new_connection()
        playback = Playback(MediaFile(clip()), sender)
        async with receiving(lambda frame: None) as source:
            await connect_directly(sender, source)
            await playback.until_connected()
            await playback.play()
        await sender.close()

    monkeypatch.setattr(Vp8Encoder, "encode", encode_slowly)
    monkeypatch.setattr(TrackAligner, "place", place)
    asyncio.run(run())
    assert starts["video"]
    assert starts["audio"] == pytest.approx(starts["video"], abs=0.1)


@pytest.fixture(scope="module")
def encoded_video(owner_call):
    return EncodedVideo.record(MediaFile(owner_call), 7)


@pytest.fixture
def held_up(services, new_session, runner, examiner, encoded_video, monkeypatch):
    """Gives the events of a call whose worker starts only when its media is `late` seconds old."""
    # The synthetic voice, unlike a real one, does not survive Opus at a browser's bitrate.
    deaf_to_voices = replace(examiner, checks_off=frozenset({"voice_match"}))

    def call(seconds, late, max_lag=""):
        monkeypatch.setenv("MIEN_MAX_LAG_SECONDS", max_lag)
        limit = load_settings().max_lag_seconds
        session_id = new_session()
        may_start = threading.Event()
        numbers = Counter()
        with closing(Scheduler(runner, lanes=1, max_lag=limit)) as scheduler:
            worker = CallWorker(
                session_id,
                WebRtcSource(MediaPorts(), session_id),
                services.lifecycle,
                scheduler,
                lambda: may_start.wait() and deaf_to_voices,
                hang_up=pytest.fail,
                evidence=services.evidence,
                records=services.earlier_records,
            )
            for at, kind, packet in takewhile(
                lambda timed: timed[0] < seconds, encoded_video.packets
            ):
                numbers[kind] += 1
                codec = OPUS if kind == "audio" else VIDEO_CODECS[0]
                frame = RtpFrame(at, kind, bytes(packet), codec, numbers[kind], pytest.fail)
                worker.deliver(frame)
            threading.Timer(late, may_start.set).start()
            assert worker.finish()
        return services.sessions.events(session_id, 0)[1:]

    return call


def test_by_default_media_that_has_waited_too_long_is_not_scored(held_up):
    events = held_up(seconds=3.5, late=MAX_LAG_SECONDS + 0.1)
    assert {(x.get("code"), x["verdict"]) for x in events} == {("overloaded", "inconclusive")}


def test_by_default_a_flood_is_dropped_and_named(held_up):
    events = held_up(seconds=7, late=0)
    assert events[0]["code"] == "overloaded"
    assert events[-1]["window"]["end"] < 6


def test_with_a_longer_lag_allowed_the_same_call_is_scored_late_and_whole(held_up):
    events = held_up(seconds=7, late=MAX_LAG_SECONDS + 0.1, max_lag="120")
    assert [event["type"] for event in events] == ["hint"] * 2 + ["score"] * 5
    assert events[-1]["verdict"] == "genuine"
