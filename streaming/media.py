"""A decoded frame with its time, as files and calls both deliver it."""

from dataclasses import dataclass

import av
import cv2
import numpy as np
from av.video.reformatter import VideoReformatter

from detector.units import Array
from streaming.hdr import to_ordinary

# Shrinking costs more than it saves up to here, and a face far from the camera needs its pixels.
MAX_PICTURE_SIDE = 1920


@dataclass(frozen=True)
class Media:
    time: float  # seconds since the first media, on one clock for sound and picture
    frame: av.VideoFrame | av.AudioFrame
    pixel_aspect: float = 1.0


class PictureMaker:
    """Turns video frames into RGB with square pixels, as a player would show them."""

    def __init__(self, max_side: int = MAX_PICTURE_SIDE) -> None:
        self._max_side = max_side
        # Each is costly to set up, so they are kept.
        self._shrinker, self._painter = VideoReformatter(), VideoReformatter()

    def convert(self, frame: av.VideoFrame, pixel_aspect: float) -> Array:
        width, height = frame.width * pixel_aspect, frame.height
        scale = min(1.0, self._max_side / max(width, height))
        size = max(1, round(width * scale)), max(1, round(height * scale))
        small = frame
        if scale < 1:  # FFmpeg is twice as fast in two steps as in one
            pixels = None if frame.format.is_rgb else "yuv420p"
            small = self._shrinker.reformat(frame, *size, pixels, interpolation="AREA", threads=1)
        rgb = self._painter.reformat(small, *size, "rgb24", interpolation="AREA", threads=1)
        picture = to_ordinary(rgb.to_ndarray(), frame.color_trc, frame.color_primaries)
        return np.ascontiguousarray(_as_displayed(picture, frame))


def _as_displayed(picture: Array, frame: av.VideoFrame) -> Array:
    """`frame.rotation` will not do: it takes a mirror for half a turn."""
    if (matrix := frame.side_data.get("DISPLAYMATRIX")) is None:
        return picture
    # A stored point (x, y) is shown at (a·x + c·y, b·x + d·y).
    a, b, _, c, d = np.frombuffer(bytes(matrix), np.int32)[:5].tolist()
    if abs(b) > abs(a):
        picture, a, d = cv2.transpose(picture), c, b
    if a < 0:
        picture = cv2.flip(picture, 1)
    return cv2.flip(picture, 0) if d < 0 else picture
