"""Decodes a track, in its call's own thread, so that what waits there is still small."""

from collections.abc import Callable
from dataclasses import dataclass

import av
from aiortc import RTCRtpCodecParameters
from aiortc.codecs import get_decoder, is_keyframe
from aiortc.jitterbuffer import JitterFrame

from server.sources.base import Frame
from server.sources.limits import DECODING_CORES, Allowance, charged_to
from server.sources.pictures import PictureDecoder
from streaming.media.alignment import Kind
from streaming.media.frames import Media

MAX_UNSENT_SILENCE = 0.5  # seconds: Opus sends a packet every 0.4 s of it


@dataclass(frozen=True)
class RtpFrame(Frame):
    codec: RTCRtpCodecParameters
    number: int  # one more than that of the frame before, unless some were lost
    ask_for_key_frame: Callable[[], None]
    follows_excess: bool = False  # packets were dropped for being too many
    lacks_pictures: bool = False  # their packets arrive, but for a while none has been whole


class Decoder:
    """Decodes both tracks of one caller, within its share of the CPU."""

    def __init__(self) -> None:
        self._tracks: dict[Kind, tuple[str, _Sound | _Pictures]] = {}
        self._cpu = {kind: Allowance(cores) for kind, cores in DECODING_CORES.items()}

    def decode(self, encoded: RtpFrame) -> list[Media]:
        """Gives nothing for a frame that is damaged, or builds on one that is missing."""
        with charged_to(self._cpu[encoded.kind]):
            return self._track(encoded).decode(encoded)

    def _track(self, encoded: RtpFrame) -> "_Sound | _Pictures":
        kind = encoded.kind
        codec = encoded.codec
        if kind not in self._tracks or self._tracks[kind][0] != codec.name:
            self._tracks[kind] = codec.name, (_Sound if kind == "audio" else _Pictures)(codec)
        return self._tracks[kind][1]


class _Sound:
    def __init__(self, codec: RTCRtpCodecParameters) -> None:
        self._decoder = get_decoder(codec)
        self._expected: int | None = None
        self._end = 0.0

    def decode(self, encoded: RtpFrame) -> list[Media]:
        try:
            frames = self._decoder.decode(JitterFrame(encoded.data, 0))
        except av.FFmpegError:
            return []
        media = []
        at = encoded.time
        for frame in frames:
            assert isinstance(frame, av.AudioFrame)
            unsent = round((at - self._end) * frame.sample_rate)
            is_silence = 0 < unsent <= MAX_UNSENT_SILENCE * frame.sample_rate
            if is_silence and encoded.number == self._expected:  # so nothing was lost
                media.append(Media(self._end, _silence(unsent, like=frame)))
            media.append(Media(at, frame))
            at += frame.samples / frame.sample_rate
            self._end = at
        self._expected = encoded.number + 1
        return media


class _Pictures:
    def __init__(self, codec: RTCRtpCodecParameters) -> None:
        self._decoder = PictureDecoder(codec.name.lower())

    def decode(self, encoded: RtpFrame) -> list[Media]:
        is_key = is_keyframe(encoded.codec, encoded.data)
        return self._decoder.decode(encoded, encoded.number, is_key, encoded.ask_for_key_frame)


def _silence(samples: int, like: av.AudioFrame) -> av.AudioFrame:
    frame = av.AudioFrame(like.format.name, like.layout.name, samples)
    frame.sample_rate = like.sample_rate
    for plane in frame.planes:
        plane.update(bytes(plane.buffer_size))
    return frame
