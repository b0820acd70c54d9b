"""Altered copies of footage, which teach training what says nothing about a person."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from fractions import Fraction

import av

from detector.units import FPS
from streaming.media import Media, PictureMaker

Variant = Callable[[Iterable[Media]], Iterable[Media]]

WEAK_LINK_SCALE = 0.75
WEAK_LINK_CRF = "30"


def mirrored(recording: Iterable[Media]) -> Iterator[Media]:
    """As many phones save a selfie."""
    pictures = PictureMaker()
    for media in recording:
        if isinstance(media.frame, av.VideoFrame):
            picture = pictures.convert(media.frame, media.pixel_aspect)[:, ::-1].copy()
            media = Media(media.time, av.VideoFrame.from_ndarray(picture, "rgb24"))
        yield media


def compressed(recording: Iterable[Media]) -> Iterator[Media]:
    """Smaller and coarser, as over a weak link."""
    pictures = PictureMaker()
    encoder = av.CodecContext.create("libx264", "w")
    decoder = av.CodecContext.create("h264", "r")
    encoder.options = {"preset": "veryfast", "tune": "zerolatency", "crf": WEAK_LINK_CRF}
    encoder.pix_fmt, encoder.time_base = "yuv420p", Fraction(1, FPS)
    encoder.thread_count = decoder.thread_count = 1
    for media in recording:
        if isinstance(media.frame, av.AudioFrame):
            yield media
            continue
        picture = pictures.convert(media.frame, media.pixel_aspect)
        if not encoder.is_open:
            encoder.height, encoder.width = (
                2 * round(side * WEAK_LINK_SCALE / 2) for side in picture.shape[:2]
            )
        for packet in encoder.encode(av.VideoFrame.from_ndarray(picture, "rgb24")):
            for frame in decoder.decode(packet):
                yield replace(media, frame=frame, pixel_aspect=1.0)


VARIANTS: dict[str, Variant] = {"original": iter, "mirrored": mirrored, "compressed": compressed}
