"""Rates and sizes that every part shares."""

from collections.abc import Callable
from typing import Any, TypeAlias

from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Progress: TypeAlias = Callable[[float], None]  # receives the share done, from 0 to 1

FPS = 25
SAMPLE_RATE = 16_000
SAMPLES_PER_FRAME = SAMPLE_RATE // FPS
WINDOW_SECONDS = 8
WINDOW_FRAMES = WINDOW_SECONDS * FPS

LANDMARKS = 468
EXPRESSION_VALUES = 53
WHISPER_WIDTH = 384
FACE_PIXELS = 150
FACE_VALUES = 128
VOICE_SAMPLES = 25_600  # 1.6 s
VOICE_VALUES = 256
MOUTH_PIXELS = 112
MOUTH_LAYERS = (6, 8, 10)  # those of DINOv2 that are read
MOUTH_SHAPE = (len(MOUTH_LAYERS), 384)
