"""The folder of a training run that has not finished: its prepared inputs and its last state."""

import hashlib
import io
import shutil
from pathlib import Path
from typing import Any

import torch

from common.errors import MienError
from common.files import write_whole
from detector.face.flame.model import Flame
from detector.measures.talk import Talk
from detector.weights import checkpoint
from detector.weights.checkpoint import Checkpoint, FrontEnd, Sizes
from training.footage.cache import FeatureCache
from training.pretraining.distributed import ProcessGroup
from training.pretraining.front_end import learn_front_end
from training.pretraining.talk_store import TalkStore

# The linear maps gain nothing from more footage than this.
FRONT_END_PEOPLE, FRONT_END_FILES = 300, 12


class RunFolder:
    def __init__(self, out: Path, team: ProcessGroup) -> None:
        self._folder = out.with_name(f"{out.name}.training")
        self._team = team

    def claim(self, recipe: object) -> None:
        """Refuses to continue a run that was begun with other footage, options or basis."""
        path, digest = self._folder / "recipe", hashlib.sha256(repr(recipe).encode()).hexdigest()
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
        store, maps = TalkStore(self._folder), self._folder / "front_end.safetensors"
        if self._team.leads and not store.is_whole():
            sample = trained_on[:: -(-len(trained_on) // FRONT_END_PEOPLE)]
            front_end = learn_front_end(cache.of(sample, FRONT_END_FILES), sizes, flame)
            checkpoint.save(maps, sizes, front_end, network={})
            store.write(cache, front_end)
        self._team.wait_for_all()
        return Checkpoint.load(maps).front_end.on_flame(flame), store.read()

    def save(self, step: int, state: dict[str, Any]) -> None:
        """Each process has a file. The older ones go only once every process has a newer."""
        content = io.BytesIO()
        torch.save(state, content)
        write_whole(self._state(step, self._team.rank), content.getvalue())
        self._team.wait_for_all()
        for path in self._folder.glob(f"state-*-{self._team.rank}.pt"):
            if path != self._state(step, self._team.rank):
                path.unlink()

    def latest(self) -> tuple[int, dict[str, Any]] | None:
        steps = {int(path.name.split("-")[1]) for path in self._folder.glob("state-*.pt")}
        for step in sorted(steps, reverse=True):
            if all(self._state(step, rank).is_file() for rank in range(self._team.size)):
                path = self._state(step, self._team.rank)
                return step, torch.load(path, self._team.device, weights_only=True)
        return None

    def clear(self) -> None:
        shutil.rmtree(self._folder)

    def _state(self, step: int, rank: int) -> Path:
        return self._folder / f"state-{step}-{rank}.pt"
