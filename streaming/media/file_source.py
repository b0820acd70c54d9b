"""Reads a video file as timed media."""

import heapq
import math
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import av
import numpy as np

from common.errors import MienError
from detector.runners.devices import cores
from streaming.media.file_limits import MAX_PIXELS, Limits
from streaming.media.file_opening import cut_off, opened
from streaming.media.file_survey import pixel_aspect_of, survey
from streaming.media.frames import Media

MAX_MINUTES = 30
ONE_THREAD_UP_TO_PIXELS = 1280 * 720  # beyond, decoding takes longer than all that follows
MAX_THREADS = 4  # each holds a frame or two

OPPOSED_BELOW = -0.5  # the correlation of two channels of sound, so far


class MediaFile:
    """Iterates over a file's sound and picture in order of time, from zero.

    A file that must never reach the disk is given as its `content`.
    """

    def __init__(
        self,
        path: Path,
        name: str | None = None,
        max_minutes: float = MAX_MINUTES,
        content: bytes | None = None,
    ) -> None:
        self.path = path
        self._source = path if content is None else content
        self.name = name or path.name
        self._limits = Limits(self.name, max_minutes)
        if content is None and not path.is_file():
            raise MienError("file_not_found", f"There is no file at {path}. Check the path.")
        with opened(self._source, self.name) as container:
            self._contents = survey(container, self._limits)
        self.seconds = self._contents.seconds

    def __iter__(self) -> Iterator[Media]:
        # A reader for each track keeps memory flat however the file interleaves them.
        tracks = self._or_refused(self._pictures()), self._or_refused(self._sounds())
        start = None
        latest = -math.inf
        for media in heapq.merge(*tracks, key=lambda media: media.time):
            start = media.time if start is None else start
            latest = max(latest, media.time)
            self._limits.check_length(media.time - start)
            self._limits.check_order(media.time, latest)
            yield replace(media, time=media.time - start)

    def _or_refused(self, track: Iterator[Media]) -> Iterator[Media]:
        media = None
        for media in track:
            yield media
        if media is None:
            raise cut_off(self.name)

    def _pictures(self) -> Iterator[Media]:
        with opened(self._source, self.name) as container:
            stream = container.streams[self._contents.video]
            assert isinstance(stream, av.VideoStream)
            decoder = stream.codec_context
            aspect = pixel_aspect_of(stream)
            pixels = 0
            _set_up(decoder)
            is_in_decoding_order = container.format.name == "avi"
            for packet in container.demux(stream):
                for frame in self._decode_picture(decoder, packet):
                    pixels += frame.width * frame.height
                    self._limits.check_picture(frame.width, frame.height, aspect)
                    self._limits.check_work(pixels)
                    if is_in_decoding_order:  # AVI does not say when a frame is shown
                        frame.pts = None if frame.dts is None else frame.dts - decoder.reorder_depth
                    if frame.time is not None:
                        yield Media(frame.time, frame, aspect)

    def _decode_picture(
        self, decoder: av.VideoCodecContext, packet: "av.Packet[av.VideoStream]"
    ) -> list[av.VideoFrame]:
        try:
            return decoder.decode(packet)
        except av.FFmpegError as error:
            if _has_met_max_pixels(decoder, error):
                raise self._limits.picture_too_large() from error
            if isinstance(error, av.InvalidDataError):
                return []  # a damaged packet is a gap, as on a call
            raise

    def _sounds(self) -> Iterator[Media]:
        with opened(self._source, self.name) as container:
            stream = container.streams[self._contents.audio]
            phases = PhaseCorrector()
            assert isinstance(stream, av.AudioStream)
            for packet in container.demux(stream):
                try:
                    frames = packet.decode()
                except av.FFmpegError:
                    continue  # decoders of sound have many codes for a damaged packet
                for frame in frames:
                    self._limits.check_sound(frame.sample_rate, frame.layout.nb_channels)
                    if frame.time is not None:
                        yield Media(frame.time, phases.correct(frame))


def _set_up(decoder: av.VideoCodecContext) -> None:
    decoder.options = {"max_pixels": str(MAX_PIXELS)}
    is_large = decoder.width * decoder.height > ONE_THREAD_UP_TO_PIXELS
    decoder.thread_count = min(MAX_THREADS, cores()) if is_large else 1
    decoder.thread_type = "AUTO"


def _has_met_max_pixels(decoder: av.VideoCodecContext, error: av.FFmpegError) -> bool:
    """H.264 and HEVC keep the size that they refused, AV1 has a code, and the rest forget it."""
    return (
        decoder.width * decoder.height > MAX_PIXELS
        or isinstance(error, av.error.OverflowError)
        or (isinstance(error, av.error.ArgumentError) and not decoder.width)
    )


class PhaseCorrector:
    """Keeps a voice from cancelling itself when two channels are mixed into one.

    A microphone on a miswired adapter records one channel as the negative of the other.
    """

    def __init__(self) -> None:
        self._products = np.zeros((2, 2))

    def correct(self, frame: av.AudioFrame) -> av.AudioFrame:
        if frame.layout.nb_channels != 2:
            return frame
        stored = frame.to_ndarray()
        channels = stored if frame.format.is_planar else stored.reshape(-1, 2).T
        self._products += np.nan_to_num(channels.astype(float) @ channels.T, posinf=0, neginf=0)
        (left, both), (_, right) = self._products
        if both >= OPPOSED_BELOW * np.sqrt(left * right):
            return frame
        channels[1] = channels[0]
        corrected = av.AudioFrame.from_ndarray(stored, frame.format.name, frame.layout.name)
        corrected.sample_rate = frame.sample_rate
        corrected.pts = frame.pts
        corrected.time_base = frame.time_base
        return corrected
