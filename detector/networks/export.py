"""Converts networks to ONNX. As a program it takes triples: network, weights, graph to write."""

import io
import sys
import warnings
from pathlib import Path

import torch
from rich.console import Console
from rich.progress import track
from torch import Tensor, nn

from detector.files import write_whole
from detector.networks.face import FaceDetector, FaceMesh
from detector.networks.whisper import AudioEncoder
from detector.units import SAMPLE_RATE

OPSET = 17


def export(network: str, weights: Path, graph: Path) -> None:
    module, inputs = _build(network, weights)
    content = io.BytesIO()
    with warnings.catch_warnings(), torch.no_grad():
        warnings.simplefilter("ignore")  # the tracer remarks on every constant
        torch.onnx.export(
            module.eval(),
            tuple(inputs.values()),
            content,  # type: ignore[arg-type]
            input_names=list(inputs),
            dynamic_axes={name: {0: "batch"} for name in inputs},
            opset_version=OPSET,
            dynamo=False,
        )
    write_whole(graph, content.getvalue())


def _build(network: str, weights: Path) -> tuple[nn.Module, dict[str, Tensor]]:
    match network:
        case "face_detector":
            return FaceDetector(weights), {"picture": torch.zeros(2, 128, 128, 3).byte()}
        case "face_mesh":
            return FaceMesh(weights), {"crop": torch.zeros(2, 192, 192, 3).byte()}
        case "audio_encoder":
            return AudioEncoder(weights), {"samples": torch.zeros(2, 2 * SAMPLE_RATE)}
    raise ValueError(f"Unknown network {network}")


if __name__ == "__main__":
    jobs = list(zip(sys.argv[1::3], sys.argv[2::3], sys.argv[3::3], strict=True))
    for name, source, target in track(jobs, "Converting to ONNX", console=Console(stderr=True)):
        export(name, Path(source), Path(target))
