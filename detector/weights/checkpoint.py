"""What `mien train` learns, in one safetensors file."""

import hashlib
from dataclasses import dataclass, fields, replace
from pathlib import Path

from pydantic import BaseModel, Field, ValidationError
from safetensors import SafetensorError, safe_open
from safetensors import numpy as safetensors

from common.errors import MienError
from common.files import write_whole
from detector.face.basis import Basis
from detector.face.flame.file import read_flame
from detector.face.flame.fit import FlameBasis
from detector.face.flame.model import Flame
from detector.units import Array

SHIPPED = Path(__file__).with_name("small.safetensors")
INPUTS_VERSION = 1  # raise it whenever the same features would give the network other inputs


class Sizes(BaseModel, frozen=True):
    width: int = 128
    hidden: int = 256
    heads: int = 4
    layers: int = 4
    audio: int = 32
    adapter_tokens: int = 8

    @property
    def condition(self) -> int:
        """The width in which sound and timestep reach each layer."""
        return self.width // 2

    @property
    def adapter_shape(self) -> tuple[int, int, int, int]:
        """For each layer, its extra keys and then its extra values."""
        return self.layers, 2, self.adapter_tokens, self.width


SIZES = {"small": Sizes(), "paper": Sizes(width=512, hidden=1024, heads=8, layers=8, audio=48)}


class Scoring(BaseModel, frozen=True):
    """How a window is noised and denoised. docs/measurements.md has what each choice gives."""

    timesteps: tuple[int, int] = (201, 800)
    samples: int = Field(default=4, ge=2, multiple_of=2)
    with_sound: bool = True
    audio_guidance: float = 0.5
    identity_guidance: float = 0.25


class _Header(BaseModel):
    inputs_version: int
    sizes: Sizes
    scoring: Scoring
    flame_id: str | None = None  # FLAME's own arrays stay out: their licence is the operator's


@dataclass(frozen=True)
class FrontEnd:
    """The linear maps from features to what the network and the checks take."""

    basis: Basis
    to_sound: Array  # [384,sizes.audio]: the parts of a voice that lips follow, the closest first
    to_lips: Array  # [53,10]: the parts of an expression that follow the first of those
    whiten_motion: Array  # square: evens out how one person's motion varies

    def holding(self, flame_shape: Array | None) -> "FrontEnd":
        """The front end for one person."""
        return replace(self, basis=self.basis.holding(flame_shape))

    def on_flame(self, flame: Flame | None) -> "FrontEnd":
        """Gives back to a loaded front end the model that `save` left out."""
        return replace(self, basis=FlameBasis(**vars(self.basis), flame=flame)) if flame else self


@dataclass(frozen=True, repr=False)
class Checkpoint:
    path: Path
    id: str
    basis_id: str
    sizes: Sizes
    scoring: Scoring
    front_end: FrontEnd
    network: dict[str, Array]
    flame_id: str | None = None  # of the FLAME model that it was trained on, if any

    @classmethod
    def load(cls, path: Path = SHIPPED) -> "Checkpoint":
        """Reads the file. To fit expressions with it, call `with_basis` next."""
        try:
            with safe_open(path, "np") as file:
                header = _Header.model_validate_json(file.metadata()["checkpoint"])
            content = path.read_bytes()
            arrays = safetensors.load(content)
            basis = _part(arrays, "basis.")
            front_end = FrontEnd(Basis(**basis), **_part(arrays, "maps."))
        except (OSError, SafetensorError, ValidationError, KeyError, TypeError) as error:
            raise MienError(
                "bad_checkpoint",
                f"{path} is missing or is not a mien checkpoint. Point MIEN_CHECKPOINT at a file "
                "from `mien train`, or unset it to use the shipped one.",
            ) from error
        if header.inputs_version != INPUTS_VERSION:
            raise MienError(
                "bad_checkpoint",
                f"{path} was trained by a version of mien that prepares its inputs differently. "
                "Run `mien train` again, or unset MIEN_CHECKPOINT to use the shipped one.",
            )
        ids = _digest(content), _digest(safetensors.save(basis))
        network = _part(arrays, "network.")
        return cls(path, *ids, header.sizes, header.scoring, front_end, network, header.flame_id)

    def with_basis(self, flame_path: Path | None) -> "Checkpoint":
        """Ready to fit faces, given MIEN_FLAME. Refuses a basis that it was not trained on."""
        flame = read_flame(flame_path) if flame_path else None
        if self.flame_id == (flame.id if flame else None):
            return replace(self, front_end=self.front_end.on_flame(flame))
        train = "run `mien train` with MIEN_FLAME set, and point MIEN_CHECKPOINT at the result"
        if not flame:
            fault = (
                f"FLAME {self.flame_id}, but MIEN_FLAME is not set. Point it at the files that "
                "training used, or unset MIEN_CHECKPOINT to use the shipped checkpoint"
            )
        elif self.flame_id:
            fault = (
                f"FLAME {self.flame_id}, but MIEN_FLAME ({flame_path}) is another model or "
                f"embedding, {flame.id}. Point it at the files that training used, or {train}"
            )
        else:
            fault = f"mien's learned basis, but MIEN_FLAME is set. Unset it, or {train}"
        raise MienError("wrong_basis", f"{self.path} was trained on {fault}.")


def save(path: Path, sizes: Sizes, front_end: FrontEnd, network: dict[str, Array]) -> None:
    basis = front_end.basis
    arrays = {
        **{f"maps.{name}": x for name, x in vars(front_end).items() if name != "basis"},
        **{f"basis.{field.name}": getattr(basis, field.name) for field in fields(Basis)},
        **{f"network.{name}": array for name, array in network.items()},
    }
    in_row_order = {name: array.copy("C") for name, array in arrays.items()}
    flame = basis.flame.id if isinstance(basis, FlameBasis) else None
    header = _Header(inputs_version=INPUTS_VERSION, sizes=sizes, scoring=Scoring(), flame_id=flame)
    metadata = {"checkpoint": header.model_dump_json(exclude_none=True)}
    write_whole(path, safetensors.save(in_row_order, metadata))


def _part(arrays: dict[str, Array], prefix: str) -> dict[str, Array]:
    return {k.removeprefix(prefix): array for k, array in arrays.items() if k.startswith(prefix)}


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]
