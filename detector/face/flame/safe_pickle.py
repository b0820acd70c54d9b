"""Reads the arrays of a pickle, with neither scipy nor chumpy, and without running its code."""

import pickle
from pathlib import Path
from typing import Any

import numpy as np

from detector.units import Array


class ForbiddenClass(pickle.UnpicklingError):
    """Its text is the name that the pickle asked for."""


class _Inert:
    """Stands in for a chumpy or scipy object, and only keeps its attributes."""


class _Rows(_Inert):
    """A sparse matrix, compressed row by row."""


class _Columns(_Inert):
    """A sparse matrix, compressed column by column."""


_SPARSE = {"csr_matrix": _Rows, "csr_array": _Rows, "csc_matrix": _Columns, "csc_array": _Columns}
_OLD_MODULES = {
    "__builtin__": "builtins",
    "copy_reg": "copyreg",
    "numpy.core.multiarray": "numpy._core.multiarray",
    "numpy.core.numeric": "numpy._core.numeric",
}
_REAL = {
    "builtins.object",
    "builtins.set",
    "collections.OrderedDict",
    "copyreg._reconstructor",
    "numpy.dtype",
    "numpy._core.multiarray.scalar",
    "numpy._core.numeric._frombuffer",
}
# The real ones would let a file lay an array over any memory, or call any codec.
_REPLACED = {
    "numpy.ndarray": _Inert,
    "numpy._core.multiarray._reconstruct": lambda *_: np.empty(0),
    "_codecs.encode": lambda text, _: text.encode("latin1"),
    "builtins.bytes": lambda: b"",
}


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        module = _OLD_MODULES.get(module, module)
        full_name = f"{module}.{name}"
        if full_name.startswith("chumpy."):
            return _Inert
        if full_name.startswith("scipy.sparse.") and name in _SPARSE:
            return _SPARSE[name]
        if full_name in _REPLACED:
            return _REPLACED[full_name]
        if full_name in _REAL:
            return super().find_class(module, name)
        raise ForbiddenClass(full_name)


def read_arrays(path: Path, keys: list[str]) -> dict[str, Array]:
    """Those of `keys` that the pickled dictionary has. Damage can raise almost anything."""
    with path.open("rb") as file:
        content = _Unpickler(file, encoding="latin1").load()  # the older models are Python 2's
    return {key: _dense(content[key]) for key in keys if key in content}


def _dense(value: Any) -> Array:
    if not isinstance(value, _Inert):
        return np.asarray(value)
    state = vars(value)
    if not isinstance(value, _Rows | _Columns):
        return np.asarray(state["x"])
    dense = np.zeros(state.get("_shape") or state["shape"])
    lines = np.repeat(np.arange(len(state["indptr"]) - 1), np.diff(state["indptr"]))
    compressed = dense if isinstance(value, _Rows) else dense.T
    np.add.at(compressed, (lines, state["indices"]), state["data"])
    return dense
