"""Builds each network from its weights."""

from collections.abc import Callable
from pathlib import Path

from torch import nn

from detector.networks.denoiser import Denoiser
from detector.networks.diffusion import Scorer
from detector.networks.pretrained.dino import MouthEncoder
from detector.networks.pretrained.dlib_resnet import FaceEncoder
from detector.networks.pretrained.face import FaceDetector, FaceMesh
from detector.networks.pretrained.whisper import AudioEncoder
from detector.networks.pretrained.whisper_speech import SpeechDecoder, SpeechEncoder
from detector.runtime import Network
from detector.weights.checkpoint import Checkpoint, Sizes

_PRETRAINED: dict[Network, Callable[[Path], nn.Module]] = {
    "face_detector": FaceDetector,
    "face_mesh": FaceMesh,
    "audio_encoder": AudioEncoder.pretrained,
    "mouth_encoder": MouthEncoder.pretrained,
    "face_encoder": FaceEncoder,
    "speech_encoder": SpeechEncoder.pretrained,
    "speech_decoder": SpeechDecoder.pretrained,
}


def build(network: Network, weights: Path) -> nn.Module:
    if network in _PRETRAINED:
        return _PRETRAINED[network](weights).eval()
    checkpoint = Checkpoint.load(weights)
    return Scorer(Denoiser.frozen(checkpoint), checkpoint.scoring).eval()


def sizes_of(module: nn.Module) -> Sizes:
    """Only the scorer's inputs depend on them."""
    return module.network.sizes if isinstance(module, Scorer) else Sizes()
