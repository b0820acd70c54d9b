"""A decoded frame with its time, and its picture as the networks know pictures: plain RGB."""

from dataclasses import dataclass

import av
import cv2
import numpy as np
from av.video.reformatter import ColorPrimaries, ColorTrc, VideoReformatter

from detector.units import Array

# Shrinking costs more than it saves up to here, and a face far from the camera needs its pixels.
MAX_PICTURE_SIDE = 1920
SAMPLE_TYPES = {"yuv420p": "u1", "yuvj420p": "u1", "yuv420p10le": "<u2"}  # what cameras write
# By their numbers in ITU-T H.273. FFmpeg refuses the rest, such as YCgCo.
UNSPECIFIED_MATRIX = 2
CONVERTIBLE_MATRICES = (0, 1, 2, 4, 5, 6, 7, 9)

WHITE_NITS = 203  # where ITU-R BT.2408 puts a white card
DISPLAY_GAMMA = 2.4
HLG_GAMMA = 1.2
KNEE = 0.9  # of the output's range. What is brighter is squeezed into the rest, and not cut off
BT2020_BRIGHTNESS = np.array([0.2627, 0.678, 0.0593])
# It is meant for linear light, but is near enough on encoded values for colours as pale as skin.
BT2020_TO_BT709 = np.array(
    [[1.6605, -0.5876, -0.0728], [-0.1246, 1.1329, -0.0083], [-0.0182, -0.1006, 1.1187]]
)


@dataclass(frozen=True)
class Media:
    """A frame, as files and calls both deliver it."""

    time: float  # seconds since the first media, on one clock for sound and picture
    frame: av.VideoFrame | av.AudioFrame
    pixel_aspect: float = 1.0
    encoded_bytes: int | None = None  # of a picture that came over a link, which may be too narrow
    quantiser: int | None = None  # H.264's, in the coarsest block of such a picture, if known


class PictureConverter:
    """Turns video frames into RGB with square pixels, as a player would show them."""

    def __init__(self, max_side: int = MAX_PICTURE_SIDE) -> None:
        self._max_side = max_side
        # Each is costly to set up, so they are kept.
        self._shrinker = VideoReformatter()
        self._to_rgb = VideoReformatter()

    def convert(self, frame: av.VideoFrame, pixel_aspect: float) -> Array:
        width = frame.width * pixel_aspect
        height = frame.height
        scale = min(1.0, self._max_side / max(width, height))
        size = max(1, round(width * scale)), max(1, round(height * scale))
        if frame.colorspace not in CONVERTIBLE_MATRICES:  # hues may shift, and brightness holds
            frame.colorspace = UNSPECIFIED_MATRIX
        small = frame
        while _can_halve(small, *size):
            small = _halved(small)
        if scale < 1:  # FFmpeg is twice as fast in two steps as in one
            small = self._shrinker.reformat(small, *size, interpolation="AREA", threads=1)
        rgb = self._to_rgb.reformat(small, *size, "rgb24", interpolation="AREA", threads=1)
        picture = to_ordinary(rgb.to_ndarray(), frame.color_trc, frame.color_primaries)
        return np.ascontiguousarray(_as_displayed(picture, frame))


def _can_halve(frame: av.VideoFrame, width: int, height: int) -> bool:
    is_plain = frame.format.name in SAMPLE_TYPES
    sides = (frame.width, width), (frame.height, height)
    return is_plain and all(side >= 2 * wanted and side % 4 == 0 for side, wanted in sides)


def _halved(frame: av.VideoFrame) -> av.VideoFrame:
    """For 4K and 8K: OpenCV does this eight times as fast as FFmpeg."""
    half = av.VideoFrame(frame.width // 2, frame.height // 2, frame.format.name)
    half.colorspace = frame.colorspace
    half.color_range = frame.color_range
    sample = SAMPLE_TYPES[frame.format.name]
    for planes in zip(frame.planes, half.planes, strict=True):
        source, target = (
            np.frombuffer(memoryview(x), sample).reshape(x.height, -1)[:, : x.width] for x in planes
        )
        cv2.resize(source, target.shape[::-1], target, interpolation=cv2.INTER_AREA)
    return half


def _as_displayed(picture: Array, frame: av.VideoFrame) -> Array:
    """`frame.rotation` will not do: it takes a mirror for half a turn."""
    if (matrix := frame.side_data.get("DISPLAYMATRIX")) is None:
        return picture
    # A stored point (x, y) is shown at (a·x + c·y, b·x + d·y).
    a, b, _, c, d = np.frombuffer(bytes(matrix), np.int32)[:5].tolist()
    if abs(b) > abs(a):
        picture = cv2.transpose(picture)
        a = c
        d = b
    else:
        picture = picture.copy()  # it may be the frame's own memory
    for axis, sign in enumerate((d, a)):
        if sign < 0:
            cv2.flip(picture, axis, picture)  # in place, as fresh memory costs more than the turn
    return picture


def to_ordinary(picture: Array, curve: int, primaries: int) -> Array:
    """Brings an HDR picture to the tones and colours of ordinary video.

    It uses tables on 8-bit RGB: FFmpeg's exact conversion costs as much as all the rest of mien.
    """
    if curve in _TONES:
        picture = cv2.LUT(picture, _TONES[curve])
    if primaries == ColorPrimaries.BT2020:
        # HLG's gamma is for brightness alone. In a table it deepens each colour too.
        saturation = 1 / HLG_GAMMA if curve == ColorTrc.ARIB_STD_B67 else 1
        paler = saturation * np.eye(3) + (1 - saturation) * BT2020_BRIGHTNESS
        picture = cv2.transform(picture, BT2020_TO_BT709 @ paler)
    return picture


def _pq_nits(signal: Array) -> Array:
    """ITU-R BT.2100, table 4."""
    root = signal ** (1 / 78.84375)
    ratio = (root - 0.8359375).clip(0) / (18.8515625 - 18.6875 * root)
    nits: Array = 10_000 * ratio ** (1 / 0.1593017578125)
    return nits


def _hlg_nits(signal: Array) -> Array:
    """ITU-R BT.2100, table 5, for greys on a display of 1000 nits."""
    bright = (np.exp((signal - 0.55991073) / 0.17883277) + 0.28466892) / 12
    nits: Array = 1000 * np.where(signal <= 0.5, signal**2 / 3, bright) ** HLG_GAMMA
    return nits


def _tones(nits: Array) -> Array:
    level = (nits / WHITE_NITS) ** (1 / DISPLAY_GAMMA)
    squeezed = KNEE + (1 - KNEE) * np.tanh((level - KNEE) / (1 - KNEE))
    return (255 * np.where(level < KNEE, level, squeezed)).round().astype(np.uint8)


_SIGNALS = np.linspace(0, 1, 256)
_TONES: dict[int, Array] = {
    ColorTrc.SMPTE2084: _tones(_pq_nits(_SIGNALS)),
    ColorTrc.ARIB_STD_B67: _tones(_hlg_nits(_SIGNALS)),
}
