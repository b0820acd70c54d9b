"""The list of networks, with one record for each. Importing it does not import torch.

To add a network, write its torch module in a file of its own, and add a record to `NETWORKS`.
Fetching, export, batching, the self-check and `mien models` then follow from the record.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from detector.speech.transcriber import MAX_TOKENS, SPEECH_SECONDS
from detector.units import (
    EXPRESSION_VALUES,
    FACE_PIXELS,
    FPS,
    MOUTH_PIXELS,
    SAMPLE_RATE,
    VOICE_SAMPLES,
    WHISPER_WIDTH,
    WINDOW_FRAMES,
    Array,
)
from detector.weights.checkpoint import Sizes
from detector.weights.downloads import (
    DLIB_RESNET,
    FACE_DETECTOR,
    FACE_MESH,
    VOICE_ENCODER,
    Download,
    on_hub,
)


@dataclass(frozen=True, kw_only=True)
class Network:
    """All that mien knows of one network."""

    name: str
    weights: Download | None  # None where they are the checkpoint's
    # As "module:name", what makes the torch module from the path of its weights.
    builder: str
    # Each input's shape without the batch axis, and its type, in the order of `forward`.
    inputs: Callable[[Sizes], dict[str, tuple[tuple[int, ...], type]]]

    cpu_builder: str | None = None  # of an equal module that a CPU runs faster
    int8_on_cpu: bool = False
    float16_on_gpu: bool = False
    stays_on_cpu: bool = False  # even where the others run on a GPU
    # The most rows that run at once. On a CPU only small networks gain from a batch, and an int8
    # one must keep to 1: it scales all rows alike, so one caller would be rounded by another.
    cpu_batch: int = 1
    gpu_batch: int = 16  # a power of two, over what 200 calls bring within `gather_seconds`

    gather_seconds: float = 0.02  # how long a call's request waits for others to share its batch
    may_skip: bool = False  # a request that has grown old raises `Skipped`
    is_pooled: bool = False  # calls run it in the scoring pool, where there is one
    is_rare: bool = False  # most commands never run it, so a CPU opens it at its first use
    if_missing: str | None = None  # makes it optional: what the operator is told without it

    @property
    def is_optional(self) -> bool:
        return self.if_missing is not None

    def blank_inputs(self, sizes: Sizes, rows: int = 1) -> dict[str, Array]:
        """Zeros with the name, shape and type of each input."""
        inputs = self.inputs(sizes).items()
        return {name: np.zeros((rows, *shape), dtype) for name, (shape, dtype) in inputs}


WHISPER_TINY = on_hub(
    "openai/whisper-tiny",
    revision="169d4a4341b33bc18d8881c4b69c2e104e1cc0af",
    sha256="7ebd0e69e78190ffe1438491fa05cc1f5c1aa3a4c4db3bc1723adbb551ea2395",
)

NETWORKS = (
    Network(
        name="face_detector",
        weights=FACE_DETECTOR,
        builder="detector.networks.pretrained.face:FaceDetector",
        inputs=lambda _: {"picture": ((128, 128, 3), np.uint8)},
        float16_on_gpu=True,
        cpu_batch=4,
        gather_seconds=0.01,
    ),
    # In float16 its rounding, up to an eighth of a pixel, would look like a tremor.
    Network(
        name="face_mesh",
        weights=FACE_MESH,
        builder="detector.networks.pretrained.face:FaceMesh",
        cpu_builder="detector.networks.pretrained.face:FaceMesh.for_cpu",
        inputs=lambda _: {"crop": ((192, 192, 3), np.uint8)},
        cpu_batch=4,
        gpu_batch=128,
        gather_seconds=0.01,  # a call tracks its frames in turn, and each lasts only 40 ms
    ),
    # A spectrum does not fit the range of float16.
    Network(
        name="audio_encoder",
        weights=WHISPER_TINY,
        builder="detector.networks.pretrained.whisper:AudioEncoder.pretrained",
        inputs=lambda _: {"samples": ((2 * SAMPLE_RATE,), np.float32)},
    ),
    Network(
        name="mouth_encoder",
        weights=on_hub(
            "facebook/dinov2-small",
            revision="ed25f3a31f01632728cabb09d1542f84ab7b0056",
            sha256="ae1e99fcefd534ed978cdeb8326f08030c96e28b7a81ffcbc98a857c84d14be1",
        ),
        builder="detector.networks.pretrained.dino:MouthEncoder.pretrained",
        inputs=lambda _: {"crop": ((MOUTH_PIXELS, MOUTH_PIXELS, 3), np.uint8)},
        int8_on_cpu=True,
        float16_on_gpu=True,
    ),
    Network(
        name="scorer",
        weights=None,
        builder="detector.networks.diffusion:Scorer.pretrained",
        inputs=lambda sizes: {
            "expression": ((WINDOW_FRAMES, EXPRESSION_VALUES), np.float32),
            "sound": ((WINDOW_FRAMES, sizes.audio), np.float32),
            "valid": ((WINDOW_FRAMES,), np.float32),
            "adapter": (sizes.adapter_shape, np.float32),
        },
        int8_on_cpu=True,
        float16_on_gpu=True,
        gather_seconds=0.05,
        may_skip=True,
        is_pooled=True,
    ),
    Network(
        name="face_encoder",
        weights=DLIB_RESNET,
        builder="detector.networks.pretrained.dlib_resnet:FaceEncoder",
        inputs=lambda _: {"chip": ((FACE_PIXELS, FACE_PIXELS, 3), np.uint8)},
        if_missing="mien runs without the face recogniser: face_match is not_run, ID portraits are "
        "refused, and an enrolment tells people apart less well. `mien models fetch` tries to get "
        f"it, and `mien models fetch --from FILE` takes a copy of {DLIB_RESNET.file}.",
    ),
    # An LSTM is untried in a CUDA graph, and one network that fails there loses the whole GPU.
    Network(
        name="voice_encoder",
        weights=VOICE_ENCODER,
        builder="detector.networks.pretrained.resemblyzer:VoiceEncoder",
        inputs=lambda _: {"samples": ((VOICE_SAMPLES,), np.float32)},
        stays_on_cpu=True,
        cpu_batch=4,
    ),
    # Only challenges run these two, and each word waits for the one before it.
    Network(
        name="speech_encoder",
        weights=WHISPER_TINY,
        builder="detector.networks.pretrained.whisper_speech:SpeechEncoder.pretrained",
        inputs=lambda _: {"samples": ((SPEECH_SECONDS * SAMPLE_RATE,), np.float32)},
        int8_on_cpu=True,
        gpu_batch=2,
        gather_seconds=0,
        is_rare=True,
    ),
    Network(
        name="speech_decoder",
        weights=WHISPER_TINY,
        builder="detector.networks.pretrained.whisper_speech:SpeechDecoder.pretrained",
        inputs=lambda _: {
            "speech": ((2 * FPS * SPEECH_SECONDS, WHISPER_WIDTH), np.float32),
            "tokens": ((MAX_TOKENS,), np.int64),
            "valid": ((MAX_TOKENS,), np.float32),
        },
        int8_on_cpu=True,
        gpu_batch=4,
        gather_seconds=0,
        is_rare=True,
    ),
)
BY_NAME = {network.name: network for network in NETWORKS}
