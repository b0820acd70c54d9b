"""The drawn callers of `mien demo`, which the probes are fitted to let through.

A drawing is far from all footage, so a probe that never met one would read it at random.
"""

from collections.abc import Iterator
from itertools import product
from pathlib import Path

from streaming.synthetic import OWNER, STRANGER, write_clip
from training.evaluation.corpus import Person
from training.evaluation.trial import Trial
from training.evaluation.trial_runner import COPY_SECONDS, TrialRunner
from training.footage.degradation import Degradation, any_degradation

SIZES = ((320, 240), (640, 480))


def drawn_trials(trial_runner: TrialRunner, scratch: Path) -> Iterator[Trial]:
    """First contacts that count as real in the probes' fit, and in no figure."""
    for seed, (persona, size) in enumerate(product((OWNER, STRANGER), SIZES)):
        path = scratch / f"drawn-{seed}.mp4"
        video = write_clip(path, persona, COPY_SECONDS, size=size, seed=seed)
        person = Person(path.stem, scratch, (), (video,), ())
        for degradation in (Degradation(), Degradation(vp8_kbps=500), any_degradation(seed)):
            clip = trial_runner.clip(person, video, degradation)
            if (
                trial := trial_runner.screen(Trial(person, person, path.name, "genuine"), clip)
            ).readings:
                yield trial
