"""Brings HDR pictures to the tones and colours of ordinary video, which the networks know."""

import cv2
import numpy as np
from av.video.reformatter import ColorPrimaries, ColorTrc

from detector.units import Array

WHITE_NITS = 203  # where ITU-R BT.2408 puts a white card
DISPLAY_GAMMA = 2.4
HLG_GAMMA = 1.2
KNEE = 0.9  # of the output's range. What is brighter is squeezed into the rest, and not cut off
BT2020_BRIGHTNESS = np.array([0.2627, 0.678, 0.0593])
# It is meant for linear light, but is near enough on encoded values for colours as pale as skin.
BT2020_TO_BT709 = np.array(
    [[1.6605, -0.5876, -0.0728], [-0.1246, 1.1329, -0.0083], [-0.0182, -0.1006, 1.1187]]
)


def to_ordinary(picture: Array, curve: int, primaries: int) -> Array:
    """Tables on 8-bit RGB: FFmpeg's exact conversion costs as much as all the rest of mien."""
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
