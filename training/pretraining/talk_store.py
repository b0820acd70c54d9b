"""The network's inputs for all the footage, in flat files that are mapped and never loaded."""

import json
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from common.files import write_whole
from detector.measures.talk import Talk
from detector.measures.traits import describe
from detector.units import EXPRESSION_VALUES
from detector.weights.checkpoint import FrontEnd
from training.footage.cache import CachedClip


class TalkStore:
    def __init__(self, folder: Path) -> None:
        self._values, self._speech = folder / "talks.float16", folder / "speech.bool"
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
        """By person."""
        speech = np.asarray(np.memmap(self._speech, bool, "r"))
        values = np.asarray(np.memmap(self._values, np.float16, "r")).reshape(len(speech), -1)
        everything = Talk(values[:, :EXPRESSION_VALUES], values[:, EXPRESSION_VALUES:], speech)
        return {
            person: [everything[start:stop] for start, stop in spans]
            for person, spans in json.loads(self._index.read_bytes()).items()
        }
