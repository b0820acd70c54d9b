"""The networks' names and inputs, and what it takes to run them."""

from collections.abc import Mapping
from typing import Literal, Protocol

import numpy as np

from detector.speech.vocabulary import MAX_TOKENS, SPEECH_SECONDS
from detector.units import (
    EXPRESSION_VALUES,
    FACE_PIXELS,
    FPS,
    MOUTH_PIXELS,
    SAMPLE_RATE,
    WHISPER_WIDTH,
    WINDOW_FRAMES,
    Array,
)
from detector.weights.checkpoint import Sizes

Network = Literal[
    "face_detector",
    "face_mesh",
    "audio_encoder",
    "mouth_encoder",
    "scorer",
    "speech_encoder",
    "speech_decoder",
    "face_encoder",
]
OPTIONAL: frozenset[Network] = frozenset({"face_encoder"})


class Skipped(Exception):
    """A runner that is short of time gave up on a window."""


class Runner(Protocol):
    """Whatever runs the networks. Every input and output starts with a batch axis.

    An optional network that is not installed gives no outputs.
    """

    def run(self, network: Network, **inputs: Array) -> list[Array]: ...


def rows_of(inputs: Mapping[str, Array]) -> int:
    return len(next(iter(inputs.values())))


def blank_inputs(sizes: Sizes, batch: int) -> dict[Network, dict[str, Array]]:
    """Zeros with the name, shape and type of each network's inputs."""
    return {
        "face_detector": {"picture": np.zeros((batch, 128, 128, 3), np.uint8)},
        "face_mesh": {"crop": np.zeros((batch, 192, 192, 3), np.uint8)},
        "audio_encoder": {"samples": np.zeros((batch, 2 * SAMPLE_RATE), np.float32)},
        "mouth_encoder": {"crop": np.zeros((batch, MOUTH_PIXELS, MOUTH_PIXELS, 3), np.uint8)},
        "scorer": {
            "expression": np.zeros((batch, WINDOW_FRAMES, EXPRESSION_VALUES), np.float32),
            "sound": np.zeros((batch, WINDOW_FRAMES, sizes.audio), np.float32),
            "valid": np.zeros((batch, WINDOW_FRAMES), np.float32),
            "adapter": np.zeros((batch, *sizes.adapter_shape), np.float32),
        },
        "face_encoder": {"chip": np.zeros((batch, FACE_PIXELS, FACE_PIXELS, 3), np.uint8)},
        "speech_encoder": {"samples": np.zeros((batch, SPEECH_SECONDS * SAMPLE_RATE), np.float32)},
        "speech_decoder": {
            "speech": np.zeros((batch, 2 * FPS * SPEECH_SECONDS, WHISPER_WIDTH), np.float32),
            "tokens": np.zeros((batch, MAX_TOKENS), np.int64),
            "valid": np.zeros((batch, MAX_TOKENS), np.float32),
        },
    }
