"""The networks to time, at one size. Nothing is downloaded, and no output is ever shown."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import torch
from torch import nn

from common.errors import MienError
from detector.networks.catalogue import BY_NAME
from detector.networks.denoiser import Denoiser
from detector.networks.diffusion import Scorer
from detector.networks.pretrained.dino import MouthEncoder
from detector.networks.pretrained.whisper import AudioEncoder
from detector.networks.pretrained.whisper_speech import SpeechDecoder, SpeechEncoder
from detector.runners.base import is_exported
from detector.runners.export import build, export
from detector.runners.model_store import EXPORT_VERSION, ModelStore
from detector.weights.checkpoint import SIZES, Scoring, Sizes


@dataclass(frozen=True)
class Networks:
    sizes: Sizes
    modules: dict[str, nn.Module]
    graphs: dict[str, Path]
    untrained: list[str]  # of the right shape, which is all that speed depends on


def prepare(store: ModelStore, size: str) -> Networks:
    """Builds and exports the networks. One that has no weights and needs them is left out."""
    if not all(store.weights(name).is_file() for name in ("face_detector", "face_mesh")):
        raise MienError(
            "no_models",
            "The weights of face_detector or face_mesh are missing. Run `mien models fetch`, or "
            "copy the two .tflite files from another machine's MIEN_MODELS.",
        )
    prepared = Networks(SIZES[size], {}, {}, [])
    for name, graph in store.graphs().items():
        network = BY_NAME[name]
        weights = store.weights(name)
        if weights.is_file() and (network.weights or store.checkpoint.sizes == SIZES[size]):
            module = build(network.builder, weights)
        elif name in UNTRAINED:
            torch.manual_seed(0)
            module = UNTRAINED[name](SIZES[size]).eval()
            stem = name if network.weights else f"{name}-{size}"
            graph = store.folder / "untrained" / f"{stem}-v{EXPORT_VERSION}.onnx"
            prepared.untrained.append(name)
        else:
            continue
        if not is_exported(name, graph):
            export(network, module, weights, graph)
        prepared.modules[name] = module
        prepared.graphs[name] = graph
    return prepared


def _untrained_scorer(sizes: Sizes) -> Scorer:
    denoiser = Denoiser(sizes)
    for layer in denoiser.modules():
        if isinstance(layer, nn.Linear):
            layer.reset_parameters()  # some start at zero, which would hide a wrong graph
    return Scorer(denoiser, Scoring())


UNTRAINED: dict[str, Callable[[Sizes], nn.Module]] = {
    "audio_encoder": lambda _: AudioEncoder(),
    "mouth_encoder": lambda _: MouthEncoder(),
    "speech_encoder": lambda _: SpeechEncoder(),
    "speech_decoder": lambda _: SpeechDecoder(),
    "scorer": _untrained_scorer,
}
