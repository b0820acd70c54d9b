"""What the checks know of an enrolled person."""

from dataclasses import dataclass

import numpy as np
from safetensors import numpy as safetensors

from detector.units import Array


@dataclass(frozen=True)
class Reference:
    adapter: Array
    owner_gain: float  # what the adapter gains on speech of the owner's that it never saw
    stranger_gain: float
    shape: Array

    def to_bytes(self) -> bytes:
        return safetensors.save({name: np.array(value) for name, value in vars(self).items()})

    @classmethod
    def from_bytes(cls, content: bytes) -> "Reference":
        arrays = safetensors.load(content)
        gains = float(arrays["owner_gain"]), float(arrays["stranger_gain"])
        return cls(arrays["adapter"], *gains, arrays["shape"])
