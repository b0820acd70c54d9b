"""The forms in which FLAME comes, and what is said of anything else."""

import io
import os
import pickle
import shutil
import struct
from typing import ClassVar

import numpy as np
import pytest

from common.errors import MienError
from detector.face.flame.file import read_flame
from detector.weights import checkpoint as checkpoints
from detector.weights.checkpoint import Checkpoint
from tests.fixtures.flame_model import EMBEDDING, MODEL, make_model, write_model


@pytest.fixture(scope="module")
def made():
    return make_model()


@pytest.fixture
def folder(made, tmp_path):
    return write_model(tmp_path / "flame", *made)


class Foreign:
    """Pickles as an object of a library that is not installed."""

    def __init__(self, module, name, **state):
        self.module = module
        self.name = name
        self.state = state


class Pickler(pickle._Pickler):
    def save(self, thing, save_persistent_id=True):
        if not isinstance(thing, Foreign):
            return super().save(thing)
        self.write(pickle.GLOBAL + f"{thing.module}\n{thing.name}\n".encode())
        self.write(pickle.EMPTY_TUPLE + pickle.NEWOBJ)
        self.save(thing.state)
        return self.write(pickle.BUILD)


class Python2Pickler(Pickler):
    """Writes bytes as that Python's strings."""

    dispatch: ClassVar = {
        **Pickler.dispatch,
        bytes: lambda self, x: self.write(pickle.BINSTRING + struct.pack("<i", len(x)) + x),
    }


def sparse(matrix, module, name):
    lines = matrix.T if name.startswith("csc") else matrix
    places = np.nonzero(lines)
    starts = np.searchsorted(places[0], np.arange(len(lines) + 1))
    parts = {"data": lines[places], "indices": places[1], "indptr": starts}
    return Foreign(module, name, _shape=matrix.shape, **parts)


def refusal(path):
    with pytest.raises(MienError) as caught:
        read_flame(path)
    assert caught.value.code == "bad_flame"
    return caught.value.message


@pytest.mark.parametrize(
    ("pickler", "protocol", "numpy_core", "module", "name"),
    [
        (Pickler, 5, b"numpy._core", "scipy.sparse._csc", "csc_matrix"),
        (Pickler, 4, b"numpy._core", "scipy.sparse._csr", "csr_array"),
        (Pickler, 2, b"numpy.core", "scipy.sparse.csr", "csr_matrix"),
        (Python2Pickler, 2, b"numpy.core", "scipy.sparse.csc", "csc_matrix"),
    ],
)
def test_every_kind_of_pickle_is_the_same_model(
    made, folder, pickler, protocol, numpy_core, module, name
):
    plain = read_flame(folder)
    (model, _) = made
    content = io.BytesIO()
    wrapped = {
        "J_regressor": sparse(model["J_regressor"], module, name),
        "shapedirs": Foreign("chumpy.ch", "Ch", x=model["shapedirs"], _dirty_vars=set()),
        "posedirs": np.asfortranarray(model["posedirs"]),
    }
    pickler(content, protocol).dump(model | wrapped)
    (folder / MODEL).write_bytes(content.getvalue().replace(b"numpy._core", numpy_core))
    other = read_flame(folder)
    assert other.id == plain.id
    assert other.tables == pytest.approx(plain.tables, abs=1e-7)


def test_the_model_is_found_as_it_unpacks_or_by_its_name(folder):
    expected = read_flame(folder / MODEL).id
    (folder / "FLAME2023Open").mkdir()
    shutil.move(folder / MODEL, folder / "FLAME2023Open")
    for other in ("FLAME_masks.pkl", "flame_static_embedding.pkl", "._x.pkl", "FLAME2023Open.zip"):
        (folder / other).touch()
    assert read_flame(folder).id == expected


def test_what_is_missing_or_ambiguous_is_named(folder):
    assert "does not exist" in refusal(folder / "elsewhere")
    shutil.copy(folder / MODEL, folder / "generic_model.pkl")
    assert f"several models: {MODEL}, generic_model.pkl" in refusal(folder)
    (folder / EMBEDDING).unlink()
    assert f"holds no {EMBEDDING}" in refusal(folder / MODEL)
    for path in folder.iterdir():
        path.unlink()
    assert "holds no FLAME model" in refusal(folder)
    (folder / "FLAME2023Open.zip").touch()
    assert "Unpack FLAME2023Open.zip" in refusal(folder)
    assert "Unpack FLAME2023Open.zip" in refusal(folder / "FLAME2023Open.zip")


@pytest.mark.parametrize("name", [MODEL, EMBEDDING])
@pytest.mark.parametrize("length", [0, 1000])
def test_a_download_that_was_cut_short_is_refused(folder, name, length):
    os.truncate(folder / name, length)
    assert f"{name} is cut short" in refusal(folder)


def test_a_pickle_runs_no_code(folder):
    class Command:
        def __reduce__(self):
            return os.mkdir, (str(folder / "ran"),)

    (folder / MODEL).write_bytes(pickle.dumps({"v_template": Command()}))
    assert "mkdir, which mien will not run" in refusal(folder)
    assert not (folder / "ran").exists()


@pytest.mark.parametrize(
    ("key", "change", "said"),
    [
        ("posedirs", None, "has no `posedirs`"),
        ("lmk_b_coords", None, "has no `lmk_b_coords`"),
        ("shapedirs", lambda x: x[..., :300], "(400, 3, 300), and should be (400, 3, 400)"),
        ("weights", lambda x: x[1:], "(399, 5), and should be (400, 5)"),
        ("v_template", lambda x: x * np.nan, "other than numbers"),
        ("weights", lambda x: x.astype(str), "other than numbers"),
        ("v_template", np.zeros_like, "on one point"),
        ("kintree_table", lambda x: x[::-1], "FLAME's joints"),
        ("f", lambda x: x + 400, "FLAME's joints and triangles"),
        ("lmk_face_idx", lambda x: x + 9000, "does not place"),
        ("landmark_indices", lambda x: -x, "does not place"),
        ("lmk_b_coords", lambda x: 2 * x, "does not place"),
    ],
)
def test_another_kind_of_model_is_refused(made, tmp_path, key, change, said):
    model, embedding = map(dict, made)
    part = model if key in model else embedding
    array = part.pop(key)
    if change:
        part[key] = change(array)
    assert said in refusal(write_model(tmp_path, model, embedding))


def test_a_checkpoint_takes_only_the_basis_it_was_trained_on(made, folder, checkpoint, tmp_path):
    flame = read_flame(folder)
    path = tmp_path / "on-flame"
    checkpoints.save(path, checkpoint.sizes, checkpoint.front_end.on_flame(flame), {})
    trained = Checkpoint.load(path)
    assert trained.with_basis(folder).front_end.basis.flame.id == trained.flame_id == flame.id
    assert flame.tables[0].tobytes() not in path.read_bytes()

    model, embedding = made
    moved = embedding | {"lmk_b_coords": embedding["lmk_b_coords"][::-1]}
    for weights, flame_path, remedy in (
        (checkpoint, folder, "Unset it, or run `mien train`"),
        (trained, None, "MIEN_FLAME is not set. Point it at"),
        (trained, write_model(tmp_path / "model", make_model(1)[0], embedding), "another model"),
        (trained, write_model(tmp_path / "embedding", model, moved), "another model"),
    ):
        with pytest.raises(MienError, match=remedy):
            weights.with_basis(flame_path)
