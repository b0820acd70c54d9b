"""Plays a file into a peer connection, in real time, as a camera and a microphone would."""

import asyncio
import time
import warnings
from collections.abc import Iterable, Iterator
from fractions import Fraction
from typing import Any, TypeAlias

import av
from aiortc import MediaStreamTrack, RTCPeerConnection
from aiortc.codecs import vpx
from aiortc.mediastreams import MediaStreamError

from server.sources.webrtc.adapter import set_capture_time
from server.sources.webrtc.sdp import START_KILOBITS
from streaming.media.alignment import Kind
from streaming.media.file_source import MediaFile
from streaming.media.frames import Media, PictureConverter

# aiortc sets an option that libvpx does not have.
warnings.filterwarnings("ignore", ".*partitions", av.error.UnusedOptionWarning)

VIDEO_RATE = 90_000
WAITING_FRAMES = 10
SOUND_FRAMES_A_PICTURE = 5  # that may wait: a lost picture is bridged, and lost sound is not
CAMERA_SIDE = 1280  # more would be slow to encode

Sendable: TypeAlias = "av.AudioFrame | av.VideoFrame | av.Packet[Any]"

vpx.DEFAULT_BITRATE = START_KILOBITS * 1000  # as a browser does on mien's answer


class _Track(MediaStreamTrack):
    def __init__(self, kind: Kind, waiting_frames: int) -> None:
        super().__init__()
        self.kind = kind
        self.wanted = asyncio.Event()
        self.frames: asyncio.Queue[Sendable] = asyncio.Queue(waiting_frames)
        self.sender: Any = None
        self.zero: float | None = None  # the monotonic time of a frame whose timestamp is zero
        self._sent: float | None = None  # the timestamp of the last frame, in seconds

    async def recv(self) -> Sendable:
        if self.readyState != "live":
            raise MediaStreamError
        self.wanted.set()
        if self.zero is not None and self._sent is not None:
            # aiortc's sender reports date a frame by when it left the encoder. On a busy machine
            # that would move the sound away from the picture, so they get the time it was taken.
            set_capture_time(self.sender, self.zero + self._sent)
        frame = await self.frames.get()
        self._sent = _seconds_of(frame)
        return frame


class Tracks:
    """One of sound and one of picture, added to a connection."""

    def __init__(self, connection: RTCPeerConnection, waiting_frames: int) -> None:
        self.connection = connection
        self.began = 0.0
        self._tracks: dict[Kind, _Track] = {
            "audio": _Track("audio", waiting_frames * SOUND_FRAMES_A_PICTURE),
            "video": _Track("video", waiting_frames),
        }
        for track in self._tracks.values():
            track.sender = connection.addTransceiver(track, "sendonly").sender

    async def until_connected(self) -> None:
        for track in self._tracks.values():
            await track.wanted.wait()

    def send(self, kind: Kind, frame: Sendable) -> None:
        if not self._tracks[kind].frames.full():  # like a camera, it never waits for an encoder
            self._tracks[kind].frames.put_nowait(frame)

    async def send_in_time(self, frames: Iterable[tuple[float, Kind, Sendable]]) -> None:
        """Sends each at its time. The clock starts with the first, as a file is slow to open."""
        for at, kind, frame in frames:
            self.began = self.began or time.monotonic() - at
            track = self._tracks[kind]
            track.zero = track.zero or self.began + at - _seconds_of(frame)
            await asyncio.sleep(self.began + at - time.monotonic())
            self.send(kind, frame)


class Playback(Tracks):
    def __init__(self, file: MediaFile, connection: RTCPeerConnection) -> None:
        super().__init__(connection, WAITING_FRAMES)
        self._file = file

    async def play(self) -> None:
        await self.send_in_time(
            (at, "video" if isinstance(frame, av.VideoFrame) else "audio", frame)
            for at, frame in as_camera_gives(self._file)
        )


def _seconds_of(frame: Sendable) -> float:
    return float((frame.pts or 0) * (frame.time_base or 0))


def as_camera_gives(file: Iterable[Media]) -> Iterator[tuple[float, av.AudioFrame | av.VideoFrame]]:
    """Upright pictures, and sound in Opus's frames, each with its time."""
    pictures = PictureConverter(CAMERA_SIDE)
    resampler = av.AudioResampler("s16", "stereo", 48_000, frame_size=960, threads=1)
    for media in file:
        if isinstance(media.frame, av.VideoFrame):
            picture = pictures.convert(media.frame, media.pixel_aspect)
            upright = av.VideoFrame.from_ndarray(picture, "rgb24")
            upright.pts = round(media.time * VIDEO_RATE)
            upright.time_base = Fraction(1, VIDEO_RATE)
            yield media.time, upright
        else:
            yield from ((media.time, frame) for frame in resampler.resample(media.frame))
