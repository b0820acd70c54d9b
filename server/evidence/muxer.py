"""Puts encoded frames into a WebM or Matroska file, without encoding them again."""

from fractions import Fraction
from typing import Any

import av

from server.sources.base import EncodedFrame
from server.sources.limits import MAX_PIXELS
from server.sources.pictures import is_key_frame
from storage.evidence import EncryptedFile

MILLISECONDS = 1000
REORDERED_MS = 500  # H.264 may send a picture before those that are shown before it
LATE_SOUND_MS = 3000  # behind the picture, and its time is taken for silence

_OPUS_SILENCE = b"\xf8\xff\xfe"
_SILENCE_MS = 20
# RFC 6716, table 2: the length of a frame, by the first five bits of its packet.
_OPUS_FRAME_MS = (10, 20, 40, 60) * 3 + (10, 20) * 2 + (2.5, 5, 10, 20) * 4


class Muxer:
    """Its file begins with the frame `first`. With a `picture` it has that one's video track."""

    def __init__(
        self, file: EncryptedFile, first: EncodedFrame, picture: EncodedFrame | None
    ) -> None:
        self.video_codec = picture.codec if picture else None
        self._start = first.time
        self._is_opus = first.sound_codec == "opus"
        self._bytes_a_ms = 2 * first.sample_rate / MILLISECONDS  # of PCM
        is_webm = self._is_opus and self.video_codec in (None, "vp8")
        self.media_type = "video/webm" if is_webm else "video/x-matroska"
        # Short clusters reach the file soon, so that a crash loses little.
        options = {"cluster_time_limit": "1000", "flush_packets": "1"}
        output: Any = file
        self._container = av.open(
            output, "w", "webm" if is_webm else "matroska", container_options=options
        )
        name, layout = ("libopus", "stereo") if self._is_opus else (first.sound_codec, "mono")
        # This encoder only writes the track's header.
        self._sound = self._container.add_stream(name, first.sample_rate, layout=layout)
        if picture and (size := picture_size(picture)):
            sides: dict[str, Any] = dict(zip(("width", "height"), size, strict=True))
            self._video = self._container.add_mux_stream(picture.codec, **sides)
        self._sound_end = 0.0
        self._decoded = 0

    def write(self, frame: EncodedFrame) -> None:
        at = round((frame.time - self._start) * MILLISECONDS)
        if frame.kind == "audio":
            self._fill_with_silence(at)
            length = _opus_ms(frame.data) if self._is_opus else len(frame.data) / self._bytes_a_ms
            return self._append_sound(frame.data, length)
        self._fill_with_silence(at - LATE_SOUND_MS)
        self._decoded = max(self._decoded, at - REORDERED_MS * (frame.codec == "h264"))
        is_key = is_key_frame(frame.codec, frame.data)
        self._mux(self._video, frame.data, max(at, self._decoded), self._decoded, is_key)

    def close(self) -> None:
        self._fill_with_silence(self._decoded)
        self._container.close()

    def _fill_with_silence(self, until: int) -> None:
        """Browsers play sound without its gaps, which would take it away from the lips."""
        silence = _OPUS_SILENCE if self._is_opus else bytes(round(self._bytes_a_ms * _SILENCE_MS))
        while until - self._sound_end > 2 * _SILENCE_MS:
            self._append_sound(silence, _SILENCE_MS)

    def _append_sound(self, data: bytes, length: float) -> None:
        self._mux(self._sound, data, round(self._sound_end), round(self._sound_end), is_key=True)
        self._sound_end += length

    def _mux(self, stream: Any, data: bytes, shown: int, decoded: int, is_key: bool) -> None:
        packet = av.Packet(data)
        packet.stream = stream
        packet.time_base = Fraction(1, MILLISECONDS)
        packet.pts = shown
        packet.dts = decoded
        packet.is_keyframe = is_key
        self._container.mux(packet)


def picture_size(frame: EncodedFrame) -> tuple[int, int] | None:
    """None unless a track can begin with this frame."""
    if not is_key_frame(frame.codec, frame.data):
        return None
    decoder: Any = av.CodecContext.create(frame.codec, "r")
    decoder.options = {"max_pixels": str(MAX_PIXELS)}
    decoder.thread_count = 1
    try:
        pictures = decoder.decode(av.Packet(frame.data)) + decoder.decode(None)
    except av.FFmpegError:
        return None
    return (pictures[0].width, pictures[0].height) if pictures else None


def _opus_ms(packet: bytes) -> float:
    frames = (1, 2, 2, int.from_bytes(packet[1:2]) & 63)[packet[0] & 3]
    return _OPUS_FRAME_MS[packet[0] >> 3] * frames
