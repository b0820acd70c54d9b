"""What a child process does to read one ID portrait."""

import os
from collections.abc import Sequence

os.environ["OPENCV_IO_MAX_IMAGE_PIXELS"] = str(60 * 10**6)  # read once, on import

import cv2
import numpy as np

from common.errors import MienError
from detector.face.portrait import embed_portrait
from detector.runtime import Runner
from detector.units import Progress

UNREADABLE = MienError(
    "bad_portrait", "The portrait cannot be read. Send a JPEG or PNG of up to 60 megapixels."
)


def work(inputs: Sequence[bytes], runner: Runner, _progress: Progress) -> list[bytes]:
    """Gives the face's embedding."""
    try:
        picture = cv2.imdecode(np.frombuffer(inputs[0], np.uint8), cv2.IMREAD_COLOR_RGB)
    except cv2.error as error:
        raise UNREADABLE from error
    if picture is None:
        raise UNREADABLE
    return [embed_portrait(runner, picture).astype(np.float32).tobytes()]
