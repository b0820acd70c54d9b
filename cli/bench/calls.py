"""Real WebRTC calls into a real server, several at once."""

import asyncio
import time
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from functools import partial
from itertools import takewhile
from typing import Any

import av
import numpy as np
import psutil
from aiortc import RTCPeerConnection, RTCSessionDescription
from aiortc.contrib.media import MediaBlackhole

from cli.bench.figures import Figure, p95_milliseconds
from cli.bench.scratch_mien import PERSON, ScratchMien
from cli.caller import Caller
from cli.playback import VIDEO_RATE, Tracks, as_camera_gives
from common.errors import MienError
from detector.units import Array
from server.capacity import usual_max_calls
from server.sources.webrtc.connection import new_connection
from server.sources.webrtc.sdp import START_KILOBITS
from streaming.hints import SILENT
from streaming.media.alignment import Kind
from streaming.media.file_source import MediaFile
from streaming.media.frames import Media

SECONDS = 30
SETTLE_SECONDS = 5  # until every call has connected and is being scored
WATCH_FROM_SECONDS = 2
SUBSCRIBERS = 200
KEY_FRAME_EVERY = 90  # a browser sends one when it is asked, which a recording cannot


@dataclass(frozen=True)
class EncodedVideo:
    """A video encoded once as a browser would send it, so that many senders cost little."""

    packets: list[tuple[float, Kind, "av.Packet[Any]"]]

    @classmethod
    def record(cls, video: Iterable[Media], seconds: float) -> "EncodedVideo":
        opus = av.CodecContext.create("libopus", "w")
        vp8 = av.CodecContext.create("libvpx", "w")
        assert isinstance(opus, av.AudioCodecContext) and isinstance(vp8, av.VideoCodecContext)
        opus.sample_rate = 48_000
        opus.layout = "stereo"
        opus.format = "s16"
        opus.bit_rate = 32_000
        vp8.pix_fmt = "yuv420p"
        vp8.time_base = Fraction(1, VIDEO_RATE)
        vp8.gop_size = KEY_FRAME_EVERY
        vp8.bit_rate = 1000 * START_KILOBITS
        vp8.framerate = Fraction(30)
        rates = dict.fromkeys(("minrate", "maxrate"), f"{START_KILOBITS}k")
        vp8.options = {"deadline": "realtime", "lag-in-frames": "0", **rates}

        packets: list[tuple[float, Kind, av.Packet[Any]]] = []
        for at, frame in takewhile(lambda timed: timed[0] < seconds, as_camera_gives(video)):
            if isinstance(frame, av.AudioFrame):
                packets += [(at, "audio", packet) for packet in opus.encode(frame)]
                continue
            if not vp8.is_open:
                vp8.width = frame.width
                vp8.height = frame.height
            packets += [(at, "video", packet) for packet in vp8.encode(frame)]
        return cls(packets)


class EncodedTrack(Tracks):
    def __init__(self, video: EncodedVideo, connection: RTCPeerConnection) -> None:
        super().__init__(connection, waiting_frames=len(video.packets))  # a dropped one breaks VP8
        self._packets = video.packets

    async def play(self) -> None:
        await self.send_in_time(self._packets)


@dataclass
class Outcome:
    delays: list[float] = field(default_factory=list)  # from a window's end to a subscriber
    hints: Counter[str] = field(default_factory=Counter)
    verdicts: Counter[str] = field(default_factory=Counter)
    arrivals: dict[int, list[float]] = field(default_factory=lambda: defaultdict(list))  # by seq
    cores: float = 0
    loop_cores: float = 0
    sender_cores: float = 0
    megabytes: float = 0


def measure(mien: ScratchMien, video: MediaFile, counts: Sequence[int]) -> Iterator[Figure]:
    encoded = EncodedVideo.record(video, SECONDS)
    counts = counts or (1, usual_max_calls())
    start = time.perf_counter()
    with mien.serve(max(counts)) as (pid, url):
        yield Figure("mien serve, until it listens", time.perf_counter() - start, "s")
        server = psutil.Process(pid)
        idle = _megabytes(server)
        yield Figure("Server's memory, idle", idle, "MB")
        for count in counts:
            held = partial(hold, mien, server, url, encoded, count)
            found = asyncio.run(held())
            yield from _figures(found, count, idle)
            if count == 1:
                watched = asyncio.run(held(is_watched=True))
                relaying = watched.loop_cores - found.loop_cores  # the other threads only add noise
                yield Figure("… an agent who watches it", relaying, "cores")
                yield from _subscribers(asyncio.run(held(subscribers=SUBSCRIBERS)), found)


def _subscribers(many: Outcome, one: Outcome) -> Iterator[Figure]:
    each = (many.cores - one.cores) / (SUBSCRIBERS - 1)
    yield Figure("… one more subscriber to its events", each, "cores")
    spreads = [times[-1] - times[0] for times in many.arrivals.values()]
    name = f"… from the first subscriber to the {SUBSCRIBERS}th, p95"
    yield Figure(name, p95_milliseconds(spreads), "ms")


def _figures(found: Outcome, count: int, idle: float) -> Iterator[Figure]:
    senders = f"the senders took {found.sender_cores:.2f} cores"
    ended = ", ".join([*counts_of(found.verdicts), senders])
    yield Figure(f"WebRTC calls, {count} at once: CPU a call", found.cores / count, "cores", ended)
    yield Figure("… of which on the event loop", found.loop_cores / count, "cores")
    scored = ", ".join([f"{len(found.delays)} windows scored", *counts_of(found.hints)])
    delay = p95_milliseconds(found.delays)
    yield Figure("… from a window's end to a subscriber, p95", delay, "ms", scored)
    in_all = f"{found.megabytes:.0f} MB in all"
    yield Figure("… memory a call", (found.megabytes - idle) / count, "MB", in_all)


async def hold(
    mien: ScratchMien,
    server: psutil.Process,
    url: str,
    encoded: EncodedVideo,
    count: int,
    subscribers: int = 1,
    is_watched: bool = False,
    is_meeting: bool = False,
) -> Outcome:
    """Makes `count` calls at once, and measures the server while all of them run."""
    found = Outcome()

    def note_arrival(event: dict[str, Any]) -> None:
        if event["type"] == "score":
            found.arrivals[event["seq"]].append(time.monotonic())

    async def call(number: int) -> None:
        tracks: list[EncodedTrack] = []

        def add_tracks(connection: RTCPeerConnection) -> EncodedTrack:
            tracks.append(EncodedTrack(encoded, connection))
            return tracks[0]

        def note(event: dict[str, Any]) -> None:
            note_arrival(event)
            if event["type"] == "score":
                found.delays.append(time.monotonic() - tracks[0].began - event["window"]["end"])
            elif event["type"] == "hint" and event["code"] not in SILENT:
                found.hints[event["code"]] += 1

        await asyncio.sleep(number / count)  # callers' seconds end at different moments
        try:
            others = [note_arrival] * (subscribers - 1)
            session = await Caller(url, mien.key, is_meeting).call(
                PERSON, add_tracks, note, *others
            )
            found.verdicts[session["verdict"]] += 1
        except MienError as error:
            found.verdicts[error.code] += 1

    calls = asyncio.gather(*map(call, range(count)))
    await asyncio.sleep(WATCH_FROM_SECONDS)
    watching = asyncio.gather(*[_watch(mien, url, encoded.packets[-1][0])] if is_watched else ())
    await asyncio.sleep(SETTLE_SECONDS - WATCH_FROM_SECONDS)
    before = _clocks(server)
    await asyncio.sleep(encoded.packets[-1][0] - SETTLE_SECONDS)
    seconds, *used = _clocks(server) - before
    found.cores, found.loop_cores, found.sender_cores = np.divide(used, seconds)
    found.megabytes = _megabytes(server)
    await asyncio.gather(calls, watching)
    return found


async def _watch(mien: ScratchMien, url: str, seconds: float) -> None:
    """Watches the newest live call, as an agent does."""
    connection = new_connection()
    screen = MediaBlackhole()
    connection.on("track", screen.addTrack)
    for kind in ("video", "audio"):
        connection.addTransceiver(kind, "recvonly")
    await connection.setLocalDescription(await connection.createOffer())

    def ask() -> str:
        with mien.client(url) as http:
            session_id = http.get("/v1/sessions").json()["data"][0]["id"]
            offer = connection.localDescription.sdp
            sdp = {"Content-Type": "application/sdp"}
            answer = http.post(f"/v1/sessions/{session_id}/whep", content=offer, headers=sdp)
            return answer.raise_for_status().text

    answer = await asyncio.to_thread(ask)
    await connection.setRemoteDescription(RTCSessionDescription(answer, "answer"))
    await screen.start()
    await asyncio.sleep(seconds)
    await screen.stop()
    await connection.close()


def counts_of(counter: Counter[str]) -> list[str]:
    return [f"{count} {name}" for name, count in counter.most_common()]


def _clocks(server: psutil.Process) -> Array:
    """The time, then the CPU time of the server, of its event loop's thread, and of the senders."""
    whole = sum(server.cpu_times()[:2])
    loop = sum(server.threads()[0][1:])
    return np.array([time.monotonic(), whole, loop, time.process_time()])


def _megabytes(server: psutil.Process) -> float:
    return server.memory_info().rss / 1e6
