"""The folder of a training run that has not finished: its prepared inputs and its last state."""

import hashlib
import io
import json
import shutil
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import torch

from common.errors import MienError
from common.files import write_whole
from detector.face.flame.model import Flame
from detector.measures.traits import Talk, describe
from detector.units import EXPRESSION_VALUES
from detector.weights import checkpoint
from detector.weights.checkpoint import Checkpoint, FrontEnd, Sizes
from training.footage.cache import CachedClip, FeatureCache
from training.pretraining.distributed import ProcessGroup
from training.pretraining.front_end import learn_front_end

# The linear maps gain nothing from more footage than this.
FRONT_END_PEOPLE = 300
FRONT_END_FILES = 12


class RunFolder:
    def __init__(self, out: Path, group: ProcessGroup) -> None:
        self._folder = out.with_name(f"{out.name}.training")
        self._group = group

    def claim(self, recipe: object) -> None:
        """Refuses to continue a run that was begun with other footage, options or basis."""
        path = self._folder / "recipe"
        digest = hashlib.sha256(repr(recipe).encode()).hexdigest()
        if path.is_file() and path.read_text() != digest:
            raise MienError(
                "other_training",
                f"{self._folder} holds an unfinished run with other footage, options, MIEN_FLAME "
                "or number of processes. Repeat that command to finish it, or delete the folder.",
            )
        write_whole(path, digest.encode())

    def prepare(
        self, cache: FeatureCache, trained_on: list[str], sizes: Sizes, flame: Flame | None
    ) -> tuple[FrontEnd, dict[str, list[Talk]]]:
        store = TalkStore(self._folder)
        maps = self._folder / "front_end.safetensors"
        if self._group.is_leader and not store.is_whole():
            sample = trained_on[:: -(-len(trained_on) // FRONT_END_PEOPLE)]
            front_end = learn_front_end(cache.of(sample, FRONT_END_FILES), sizes, flame)
            checkpoint.save(maps, sizes, front_end, network={})
            store.write(cache, front_end)
        self._group.wait_for_all()
        return Checkpoint.load(maps).front_end.on_flame(flame), store.read()

    def save(self, step: int, state: dict[str, Any]) -> None:
        """Writes this process's state. Older ones go only once every process has a newer."""
        content = io.BytesIO()
        torch.save(state, content)
        write_whole(self._state(step, self._group.rank), content.getvalue())
        self._group.wait_for_all()
        for path in self._folder.glob(f"state-*-{self._group.rank}.pt"):
            if path != self._state(step, self._group.rank):
                path.unlink()

    def latest(self) -> tuple[int, dict[str, Any]] | None:
        steps = {int(path.name.split("-")[1]) for path in self._folder.glob("state-*.pt")}
        for step in sorted(steps, reverse=True):
            if all(self._state(step, rank).is_file() for rank in range(self._group.size)):
                path = self._state(step, self._group.rank)
                return step, torch.load(path, self._group.device, weights_only=True)
        return None

    def clear(self) -> None:
        shutil.rmtree(self._folder)

    def _state(self, step: int, rank: int) -> Path:
        return self._folder / f"state-{step}-{rank}.pt"


class TalkStore:
    """The network's inputs for all footage, in flat files that are mapped, never loaded."""

    def __init__(self, folder: Path) -> None:
        self._values = folder / "talks.float16"
        self._speech = folder / "speech.bool"
        self._index = folder / "index.json"  # written last

    def is_whole(self) -> bool:
        return self._index.is_file()

    def write(self, clips: Iterable[CachedClip], front_end: FrontEnd) -> None:
        spans: dict[str, list[tuple[int, int]]] = defaultdict(list)
        with self._values.open("wb") as values, self._speech.open("wb") as speech:
            for clip in clips:
                talk = describe(clip.features, clip.speech, front_end).talk
                spans[clip.person].append((speech.tell(), speech.tell() + len(talk)))
                values.write(np.hstack([talk.expression, talk.sound], dtype=np.float16).tobytes())
                speech.write(talk.speech.tobytes())
        write_whole(self._index, json.dumps(spans).encode())

    def read(self) -> dict[str, list[Talk]]:
        """Each person's clips."""
        speech = np.asarray(np.memmap(self._speech, bool, "r"))
        values = np.asarray(np.memmap(self._values, np.float16, "r")).reshape(len(speech), -1)
        everything = Talk(values[:, :EXPRESSION_VALUES], values[:, EXPRESSION_VALUES:], speech)
        return {
            person: [everything[start:stop] for start, stop in spans]
            for person, spans in json.loads(self._index.read_bytes()).items()
        }
