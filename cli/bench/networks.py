"""The networks to time, at one size. Nothing is downloaded, and no output is ever shown."""

from dataclasses import dataclass
from pathlib import Path

import torch
from torch import nn

from common.errors import MienError
from detector.networks.catalogue import build
from detector.networks.denoiser import Denoiser
from detector.networks.diffusion import Scorer
from detector.networks.export import export
from detector.networks.pretrained.dino import MouthEncoder
from detector.networks.pretrained.whisper import AudioEncoder
from detector.networks.pretrained.whisper_speech import SpeechDecoder, SpeechEncoder
from detector.runners.cpu import is_exported
from detector.runtime import Network
from detector.weights.checkpoint import SIZES, Scoring, Sizes
from detector.weights.model_store import EXPORT_VERSION, ModelStore


@dataclass(frozen=True)
class Networks:
    sizes: Sizes
    modules: dict[Network, nn.Module]
    graphs: dict[Network, Path]
    untrained: list[Network]  # of the right shape, which is all that speed depends on


def prepare(store: ModelStore, size: str) -> Networks:
    prepared = Networks(SIZES[size], {}, store.graphs(), [])
    for network, graph in store.graphs().items():
        fits = network != "scorer" or store.checkpoint.sizes == SIZES[size]
        if fits and store.weights(network).is_file():
            module = build(network, store.weights(network))
        else:
            module = _untrained(network, SIZES[size])
            name = f"{network}-{size}" if network == "scorer" else network
            graph = store.folder / "untrained" / f"{name}-v{EXPORT_VERSION}.onnx"
            prepared.untrained.append(network)
        if not is_exported(network, graph):
            export(network, module, graph)
        prepared.modules[network], prepared.graphs[network] = module, graph
    return prepared


def _untrained(network: Network, sizes: Sizes) -> nn.Module:
    torch.manual_seed(0)
    match network:
        case "audio_encoder":
            return AudioEncoder().eval()
        case "mouth_encoder":
            return MouthEncoder().eval()
        case "speech_encoder":
            return SpeechEncoder().eval()
        case "speech_decoder":
            return SpeechDecoder().eval()
        case "scorer":
            denoiser = Denoiser(sizes)
            for layer in denoiser.modules():
                if isinstance(layer, nn.Linear):
                    layer.reset_parameters()  # some start at zero, which would hide a wrong graph
            return Scorer(denoiser, Scoring()).eval()
    raise MienError(
        "no_models",
        f"The weights of {network} are missing. Run `mien models fetch`, or copy the two .tflite "
        "files from another machine's MIEN_MODELS.",
    )
