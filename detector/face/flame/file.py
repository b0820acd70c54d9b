"""Finds and checks the operator's FLAME model and landmark embedding."""

import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import NoReturn

import numpy as np

from common.errors import MienError
from detector.face.flame.model import EXPRESSION_DIRECTIONS, SHAPE_DIRECTIONS, Flame
from detector.face.flame.safe_pickle import ForbiddenClass, read_arrays
from detector.units import LANDMARKS, Array

EMBEDDING = "mediapipe_landmark_embedding.npz"
SITE = "flame.is.tue.mpg.de"
PARENTS = [0, 1, 1, 1]  # of the neck, the jaw and the eyes, after the global joint
JAW = 2
FIRST_EXPRESSION = 300
MIN_LANDMARKS = 30  # fewer have fewer coordinates than a frame has parameters

# A word is a size that is free, but the same wherever it appears.
_Layout = dict[str, tuple[int | str, ...]]
_MODEL: _Layout = {
    "v_template": ("vertices", 3),
    "shapedirs": ("vertices", 3, 400),
    "posedirs": ("vertices", 3, 36),
    "J_regressor": (5, "vertices"),
    "weights": ("vertices", 5),
    "kintree_table": (2, 5),
    "f": ("triangles", 3),
}
_EMBEDDING: _Layout = {
    "landmark_indices": ("landmarks",),
    "lmk_face_idx": ("landmarks",),
    "lmk_b_coords": ("landmarks", 3),
}


def read_flame(path: Path) -> Flame:
    """Reads the model from its pickle or a folder that holds it, and the embedding beside it."""
    model_path, embedding_path = _find(path)
    model = _read(model_path, "a FLAME model", read_arrays, _MODEL)
    embedding = _read(embedding_path, "FLAME's MediaPipe embedding", _read_npz, _EMBEDDING)
    vertices = model["v_template"]
    landmarks = embedding["landmark_indices"]
    if model["kintree_table"][0, 1:].tolist() != PARENTS or not _are_indices(
        model["f"], len(vertices)
    ):
        _refuse(f"{model_path} does not have FLAME's joints and triangles.")
    if not (
        _are_indices(landmarks, LANDMARKS)
        and _are_indices(embedding["lmk_face_idx"], len(model["f"]))
        and len(np.unique(landmarks)) >= MIN_LANDMARKS
        and np.allclose(embedding["lmk_b_coords"].sum(1), 1, atol=0.01)
    ):
        _refuse(f"{embedding_path} does not place MediaPipe's landmarks on {model_path}.")
    flame = _at_landmarks(model, embedding)
    if not flame.size:
        _refuse(f"{embedding_path} puts every landmark on one point of {model_path}.")
    return flame


def _at_landmarks(model: dict[str, Array], embedding: dict[str, Array]) -> Flame:
    """Cuts the model down to the landmarks, each of which is a blend of three vertices."""
    expressions = slice(FIRST_EXPRESSION, FIRST_EXPRESSION + EXPRESSION_DIRECTIONS)
    directions = model["shapedirs"][..., :SHAPE_DIRECTIONS], model["shapedirs"][..., expressions]
    shaped = np.dstack([model["v_template"], *directions])
    correctives = model["posedirs"][..., 9 * (JAW - 1) : 9 * JAW]
    # The joint follows shape and expression, and not the correctives.
    joint = np.pad(np.tensordot(model["J_regressor"][JAW], shaped, 1), ((0, 0), (0, 9)))

    corners = model["f"].astype(int)[embedding["lmk_face_idx"].astype(int)]
    tables = np.concatenate([shaped[corners], correctives[corners]], -1)
    shares = embedding["lmk_b_coords"]
    following = model["weights"][corners, JAW]
    rest = np.einsum("lc,lcxd->dxl", shares, tables)
    lever = np.einsum("lc,lcxd->dxl", shares * following, tables - joint)
    centred = np.stack([x - x.mean(2, keepdims=True) for x in (rest, lever)], 1)

    digest = hashlib.sha256()
    for array in (*model.values(), *embedding.values()):
        digest.update(np.ascontiguousarray(array, "<f4").data)
    landmarks = embedding["landmark_indices"].astype(int)
    return Flame(digest.hexdigest()[:16], landmarks, np.ascontiguousarray(centred, np.float32))


def _find(path: Path) -> tuple[Path, Path]:
    if not path.exists():
        _refuse(f"MIEN_FLAME is {path}, which does not exist.", "Correct it, or unset it.")
    folder = path if path.is_dir() else path.parent
    pickles = [path] if path != folder else _within(folder, "*.pkl", ("mask", "embedding"))
    archives = [x for x in pickles if x.suffix == ".zip"] or _within(folder, "*.zip")
    embeddings = _within(folder, EMBEDDING)
    if archives and (path in archives or not pickles or not embeddings):
        names = " and ".join(archive.name for archive in archives[:3])
        _refuse(
            f"MIEN_FLAME needs a model's .pkl and {EMBEDDING}, not a zip.",
            f"Unpack {names} in {folder}, and point MIEN_FLAME at that folder.",
        )
    if not pickles:
        _refuse(f"{folder} holds no FLAME model (a .pkl).", f"Download one from {SITE}.")
    if len(pickles) > 1:
        names = ", ".join(str(each.relative_to(folder)) for each in pickles)
        _refuse(
            f"{folder} holds several models: {names}.",
            f"Point MIEN_FLAME at one of them, with {EMBEDDING} beside it.",
        )
    if not embeddings:
        _refuse(f"{folder} holds no {EMBEDDING}.", f"Download it from {SITE}, and put it there.")
    return pickles[0], embeddings[0]


def _within(folder: Path, pattern: str, unless: tuple[str, ...] = ()) -> list[Path]:
    """Matching files, also one level down, as some archives unpack into a folder of their own."""
    found = sorted(folder.glob(pattern)) + sorted(folder.glob(f"*/{pattern}"))
    return [x for x in found if x.name[0] != "." and not any(word in x.name for word in unless)]


def _read_npz(path: Path, keys: list[str]) -> dict[str, Array]:
    with path.open("rb") as file, np.load(file) as content:
        return {key: content[key] for key in keys if key in content}


def _read(
    path: Path, what: str, reader: Callable[[Path, list[str]], dict[str, Array]], layout: _Layout
) -> dict[str, Array]:
    try:
        arrays = reader(path, list(layout))
    except ForbiddenClass as error:
        _refuse(f"{path} is not {what}: it asks for {error}, which mien will not run.")
    except PermissionError:
        _refuse(f"{path} may not be read.", "Give mien's user access to it.")
    except Exception as error:  # pickle and zipfile promise no narrower kind
        _refuse(f"{path} is cut short, damaged or not {what} ({error}).")

    sizes: dict[str, int] = {}
    for key, wanted in layout.items():
        if key not in arrays:
            _refuse(f"{path} is not {what}: it has no `{key}`.")
        array = arrays[key]
        for name, size in zip(wanted, array.shape, strict=False):
            if isinstance(name, str):
                sizes.setdefault(name, size)
        shape = tuple(sizes.get(x, x) if isinstance(x, str) else x for x in wanted)
        if array.shape != shape:
            _refuse(f"{path} is not {what}: `{key}` is {array.shape}, and should be {shape}.")
        if array.dtype.kind not in "iuf" or not np.isfinite(array).all():
            _refuse(f"{path} is not {what}: `{key}` holds something other than numbers.")
    return arrays


def _are_indices(values: Array, size: int) -> bool:
    """Whether all of them are places in something of that size."""
    return bool(np.isin(values, np.arange(size)).all())


def _refuse(cause: str, remedy: str = f"Download it again from {SITE}.") -> NoReturn:
    raise MienError("bad_flame", f"{cause} {remedy}")
