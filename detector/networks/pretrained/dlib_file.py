"""Reads the layers' parameters from a network that dlib serialised, with no dlib."""

import io
import math
import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from detector.units import Array

# A layer starts with its name. The file's checksum is pinned, so nothing else need be understood.
_LAYER = re.compile(rb"\x01\x05con_\d|\x01\x07affine_|\x01\x04fc_\d")


def read_parameters(path: Path) -> Iterator[Array]:
    """One flat array for each convolution, affine and dense layer, from the input on."""
    content = path.read_bytes()
    file = io.BytesIO(content)
    while layer := _LAYER.search(content, file.tell()):
        file.seek(layer.end())
        if b"fc_" in layer.group():
            _outputs, _inputs = _integer(file), _integer(file)
        _version, *shape = (_integer(file) for _ in range(5))
        yield np.frombuffer(file.read(4 * math.prod(shape)), "<f4").copy()


def _integer(file: io.BytesIO) -> int:
    """A byte that gives the length, and then that many."""
    return int.from_bytes(file.read(file.read(1)[0]), "little")
