"""Random windows of speech, for pre-training and for fitting an adapter."""

from collections.abc import Sequence

import numpy as np

from detector.talk import Talk

MAX_SOUND_SHIFT_FRAMES = 2  # cameras and calls are seldom in perfect sync
SOUND_NOISE = 1.0  # clean sound would name the very frame, which would then be learned by heart


class CropSampler:
    """Draws from one person's clips, each second of speech being as likely as any other."""

    def __init__(self, talks: Sequence[Talk]) -> None:
        self._talks = talks
        self._spoken = [np.flatnonzero(talk.speech) for talk in talks]
        counts = np.array([len(frames) for frames in self._spoken])
        self.speech_frames = int(counts.sum())
        self._shares = counts / self.speech_frames

    def draw(self, frames: int, random: np.random.Generator) -> Talk:
        number = random.choice(len(self._talks), p=self._shares)
        talk = self._talks[number]
        centre = random.choice(self._spoken[number])
        start = max(0, min(centre - frames // 2, len(talk) - frames))
        crop = talk[start : start + frames]
        shift = random.integers(-MAX_SOUND_SHIFT_FRAMES, MAX_SOUND_SHIFT_FRAMES + 1)
        shifted = (np.arange(start, start + len(crop)) + shift).clip(0, len(talk) - 1)
        noise = SOUND_NOISE * random.standard_normal(crop.sound.shape, np.float32)
        return Talk(crop.expression, talk.sound[shifted] + noise, crop.speech)
