"""A decoded frame with its time, as files and calls both deliver it."""

from dataclasses import dataclass

import av
import numpy as np
from av.video.reformatter import VideoReformatter

from detector.units import Array

MAX_PICTURE_SIDE = 1280  # the face mesh sees 192 pixels, so more would only cost time


@dataclass(frozen=True)
class Media:
    time: float  # seconds since the first media, on one clock for sound and picture
    frame: av.VideoFrame | av.AudioFrame
    pixel_aspect: float = 1.0


class PictureMaker:
    """Turns video frames into upright RGB with square pixels."""

    def __init__(self) -> None:
        self._reformatter = VideoReformatter()  # costly to set up, so it is kept

    def convert(self, frame: av.VideoFrame, pixel_aspect: float) -> Array:
        width, height = frame.width * pixel_aspect, frame.height
        scale = min(1.0, MAX_PICTURE_SIDE / max(width, height))
        size = max(1, round(width * scale)), max(1, round(height * scale))
        rgb = self._reformatter.reformat(frame, *size, "rgb24", interpolation="AREA", threads=1)
        return np.ascontiguousarray(np.rot90(rgb.to_ndarray(), round(frame.rotation / 90)))
