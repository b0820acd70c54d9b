"""Learns the linear maps that come before the network and the checks."""

from collections.abc import Iterable
from itertools import groupby

import numpy as np

from detector.face.basis import Basis
from detector.face.flame.model import Flame
from detector.measures.filters import band, delay
from detector.measures.speech import spoken_stretches
from detector.measures.traits import LIP_COLUMNS, UNIT_SECONDS, motion_of, synchronise
from detector.units import FPS, Array
from detector.weights.checkpoint import FrontEnd, Sizes
from training.footage.cache import CachedClip
from training.pretraining.face_basis import learn_basis, scatter, whitening

SYNC_ROUNDS = 3
SOUND_RIDGE = 0.1
EXPRESSION_RIDGE = 0.05
MOTION_RIDGE = 0.3


def learn_front_end(clips: Iterable[CachedClip], sizes: Sizes, flame: Flame | None) -> FrontEnd:
    """Learns all the maps. `clips` is read several times, and comes grouped by person."""
    basis = learn_basis(clips, flame)
    to_sound, to_lips = _pair_sound_with_lips(clips, basis)
    maps = to_sound[:, : sizes.audio], to_lips, _motion_whitening(clips, basis)
    return FrontEnd(basis, *(array.astype(np.float32) for array in maps))


def _pair_sound_with_lips(clips: Iterable[CachedClip], basis: Basis) -> tuple[Array, Array]:
    """Canonical correlation. Footage is seldom in step, so each round realigns it by the last.

    The sound's principal components would not do: three quarters of the encoder's variance only
    tells where in its chunk a frame lies.
    """
    maps: tuple[Array, Array] | None = None
    for _ in range(SYNC_ROUNDS):
        joint = np.zeros(())
        frames = 0
        for clip in clips:
            sound = clip.features.audio.astype(np.float32)
            speech = clip.speech
            expression = basis.fit(clip.features.landmarks, speech).expression
            if maps:
                sound = delay(
                    sound, synchronise(sound @ maps[0], expression, speech, maps[1]).offset
                )
            lips = band(expression, speech)[speech]
            joint = joint + scatter(np.hstack([band(sound, speech)[speech], lips / lips.std()]))
            frames += len(lips)
        joint = joint / frames
        split = sound.shape[1]
        heard = whitening(joint[:split, :split], SOUND_RIDGE)
        seen = whitening(joint[split:, split:], EXPRESSION_RIDGE)
        left, _, right = np.linalg.svd(heard.T @ joint[:split, split:] @ seen, full_matrices=False)
        maps = heard @ left, seen @ right[:LIP_COLUMNS].T
    assert maps
    return maps


def _motion_whitening(clips: Iterable[CachedClip], basis: Basis) -> Array:
    within_person = np.zeros(())
    freedom = 0
    for _, own in groupby(clips, key=lambda clip: clip.person):
        motions = []
        for clip in own:
            fitter = basis.holding(basis.flame_shape(clip.features.landmarks[clip.speech]))
            motions += [
                motion_of(fitter.fit(part.landmarks, speech), speech)
                for part, speech in spoken_stretches(clip.features, UNIT_SECONDS * FPS)
            ]
        within_person = within_person + scatter(np.array(motions))
        freedom += len(motions) - 1
    return whitening(within_person / max(1, freedom), MOTION_RIDGE)
