"""Plays a file into a peer connection, in real time, as a camera and a microphone would."""

import asyncio
import time
from fractions import Fraction

import av
from aiortc import MediaStreamTrack, RTCPeerConnection
from aiortc.codecs import vpx
from aiortc.mediastreams import MediaStreamError

from server.webrtc.sdp import START_KILOBITS
from streaming.alignment import Kind
from streaming.file_source import MediaFile
from streaming.media import Media, PictureMaker

VIDEO_RATE = 90_000
WAITING_FRAMES = 10

vpx.DEFAULT_BITRATE = START_KILOBITS * 1000  # as a browser does on mien's answer


class _Track(MediaStreamTrack):
    def __init__(self, kind: Kind) -> None:
        super().__init__()
        self.kind = kind
        self.wanted = asyncio.Event()
        self.frames: asyncio.Queue[av.AudioFrame | av.VideoFrame] = asyncio.Queue(WAITING_FRAMES)

    async def recv(self) -> av.AudioFrame | av.VideoFrame:
        if self.readyState != "live":
            raise MediaStreamError
        self.wanted.set()
        return await self.frames.get()


class Playback:
    def __init__(self, file: MediaFile, connection: RTCPeerConnection) -> None:
        self._file = file
        self._audio, self._video = _Track("audio"), _Track("video")
        self._pictures = PictureMaker()
        self._resampler = av.AudioResampler("s16", "stereo", 48_000, frame_size=960)
        for track in (self._audio, self._video):
            connection.addTransceiver(track, "sendonly")

    async def until_connected(self) -> None:
        await self._audio.wanted.wait()
        await self._video.wanted.wait()

    async def play(self) -> None:
        began = time.monotonic()
        for media in self._file:
            await asyncio.sleep(began + media.time - time.monotonic())
            if isinstance(media.frame, av.VideoFrame):
                self._send(self._video, self._upright(media, media.frame))
            else:
                for frame in self._resampler.resample(media.frame):
                    self._send(self._audio, frame)

    def _upright(self, media: Media, frame: av.VideoFrame) -> av.VideoFrame:
        picture = self._pictures.convert(frame, media.pixel_aspect)
        upright = av.VideoFrame.from_ndarray(picture, "rgb24")
        upright.pts, upright.time_base = round(media.time * VIDEO_RATE), Fraction(1, VIDEO_RATE)
        return upright

    @staticmethod
    def _send(track: _Track, frame: av.AudioFrame | av.VideoFrame) -> None:
        if not track.frames.full():  # like a camera, it never waits for a slow encoder
            track.frames.put_nowait(frame)
