"""Everything that mien has trained, in one safetensors file."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

from pydantic import BaseModel, ValidationError
from safetensors import SafetensorError, safe_open
from safetensors import numpy as safetensors

from detector.errors import MienError
from detector.face.basis import Basis
from detector.files import write_whole
from detector.units import Array

SHIPPED = Path(__file__).parent / "weights" / "small.safetensors"


class Sizes(BaseModel, frozen=True):
    width: int = 128
    hidden: int = 256
    heads: int = 4
    layers: int = 4
    audio: int = 32
    adapter_tokens: int = 8

    @property
    def adapter_shape(self) -> tuple[int, int, int, int]:
        """For each layer, its extra keys and then its extra values."""
        return self.layers, 2, self.adapter_tokens, self.width


@dataclass(frozen=True)
class FrontEnd:
    """The linear maps from features to the network's inputs."""

    basis: Basis
    to_sound: Array  # [384, sizes.audio]


@dataclass(frozen=True, repr=False)
class Checkpoint:
    path: Path
    id: str
    basis_id: str
    sizes: Sizes
    front_end: FrontEnd
    network: dict[str, Array]

    @classmethod
    def load(cls, path: Path = SHIPPED) -> "Checkpoint":
        try:
            with safe_open(path, "np") as file:
                sizes = Sizes.model_validate_json(file.metadata()["sizes"])
            content = path.read_bytes()
            arrays = safetensors.load(content)
            basis = _part(arrays, "basis.")
            front_end = FrontEnd(Basis(**basis), arrays["to_sound"])
        except (OSError, SafetensorError, ValidationError, KeyError, TypeError) as error:
            raise MienError(
                "bad_checkpoint",
                f"{path} is missing or is not a mien checkpoint. Point MIEN_CHECKPOINT at a file "
                "from `mien train`, or unset it to use the shipped one.",
            ) from error
        basis_id = _digest(safetensors.save(basis))
        return cls(path, _digest(content), basis_id, sizes, front_end, _part(arrays, "network."))


def save(path: Path, sizes: Sizes, front_end: FrontEnd, network: dict[str, Array]) -> None:
    arrays = {
        "to_sound": front_end.to_sound,
        **{f"basis.{name}": array for name, array in vars(front_end.basis).items()},
        **{f"network.{name}": array for name, array in network.items()},
    }
    in_row_order = {name: array.copy("C") for name, array in arrays.items()}
    write_whole(path, safetensors.save(in_row_order, {"sizes": sizes.model_dump_json()}))


def _part(arrays: dict[str, Array], prefix: str) -> dict[str, Array]:
    return {k.removeprefix(prefix): array for k, array in arrays.items() if k.startswith(prefix)}


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]
