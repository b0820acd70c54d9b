"""A video encoded once as a browser would send it, so that many senders cost little."""

from dataclasses import dataclass
from fractions import Fraction
from itertools import takewhile
from typing import Any

import av
from aiortc import RTCPeerConnection

from cli.playback import VIDEO_RATE, Tracks, as_camera_gives
from server.sources.webrtc.sdp import START_KILOBITS
from streaming.media.alignment import Kind
from streaming.media.file_source import MediaFile

KEY_FRAME_EVERY = 90  # a browser sends one when it is asked, which a recording cannot


@dataclass(frozen=True)
class EncodedVideo:
    packets: list[tuple[float, Kind, "av.Packet[Any]"]]

    @classmethod
    def record(cls, video: MediaFile, seconds: float) -> "EncodedVideo":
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
