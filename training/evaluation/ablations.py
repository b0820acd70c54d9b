"""The paper's ablations: the diffusion score alone, under other ways of scoring."""

from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import Executor
from itertools import islice
from pathlib import Path

import numpy as np
import torch

from detector.checks.talking_identity import TalkingIdentity, gain
from detector.measures.speech import speech_frames
from detector.measures.traits import Talk, batch, describe
from detector.networks.denoiser import Denoiser
from detector.networks.diffusion import Scorer
from detector.units import FPS, WINDOW_FRAMES, Array
from detector.weights.checkpoint import Scoring
from training.evaluation.corpus import Person, is_other_day
from training.evaluation.metrics import Contest, Scored
from training.evaluation.summary import Cell, Table
from training.evaluation.trial_runner import TrialRunner

WINDOWS_A_CLIP = 2
PROFILES_AN_IMPOSTOR = 3

CHANGES: dict[str, dict[str, object]] = {
    "As in the checkpoint": {},
    **{f"Timesteps {a}–{1001 - a}": {"timesteps": (a, 1001 - a)} for a in (1, 101, 301)},
    "Without sound": {"with_sound": False},
    **{
        f"Guidance: audio {audio}, identity {identity}": {
            "audio_guidance": audio,
            "identity_guidance": identity,
        }
        for audio, identity in ((0.5, 0.25), (1, 0.25), (0.5, 1), (1, 1), (2, 2))
    },
    **{f"{samples} samples": {"samples": samples} for samples in (2, 8, 16)},
}


def ablate(trial_runner: TrialRunner, corpus: Path, pool: Executor) -> Table:
    cases = [
        case
        for speaker in trial_runner.people
        if speaker.corpus == corpus and speaker.enrol
        for case in _cases(trial_runner, speaker)
    ]
    network = Denoiser.frozen(trial_runner.checkpoint)

    def row(name: str) -> Sequence[Cell]:
        scorer = Scorer(
            network, Scoring(**{**dict(trial_runner.checkpoint.scoring), **CHANGES[name]})
        )
        found: dict[str, list[Scored]] = defaultdict(list)
        for person, kinds, talks in cases:
            enrolled = (
                TalkingIdentity().enrolled(trial_runner.enrolled[person].examiner.reference) or {}
            )
            score = float(np.mean([_gain(scorer, talk, enrolled["adapter"]) for talk in talks]))
            for kind in kinds:
                found[kind].append((person.name, score))
        pairs = ("genuine", "impostor"), ("genuine", "fake"), ("other day", "fake")
        return name, *(Contest(found[a], found[b]).auc() if found[b] else None for a, b in pairs)

    return Table(
        "Ablations",
        f"AUC of the adapter’s gain on the first {WINDOWS_A_CLIP} windows of each clip, with each "
        f"impostor tried against {PROFILES_AN_IMPOSTOR} profiles. The checkpoint has "
        f"{trial_runner.checkpoint.scoring}.",
        ("Scoring", "Impostors", "Fakes", "Fakes; owners on another day"),
        list(pool.map(row, CHANGES)),
    )


def _cases(
    trial_runner: TrialRunner, speaker: Person
) -> list[tuple[Person, list[str], list[Talk]]]:
    """A profile, the kinds of trial that the clip is for it, and the clip's windows."""
    cases = []
    for video in speaker.genuine + speaker.fakes:
        clip = trial_runner.clip(speaker, video, trial_runner.degradation)
        if not clip or (speech := speech_frames(clip)).sum() < FPS:
            continue
        talk = describe(clip, speech, trial_runner.checkpoint.front_end).talk
        windows = (talk[at : at + WINDOW_FRAMES] for at in range(0, len(talk), WINDOW_FRAMES))
        talks = list(islice((x for x in windows if x.speech.sum() >= FPS), WINDOWS_A_CLIP))
        if video in speaker.fakes:
            cases.append((speaker, ["fake"], talks))
        else:
            cases.append((speaker, ["genuine"] + ["other day"] * is_other_day(video.name), talks))
            others = trial_runner.others(speaker)[:PROFILES_AN_IMPOSTOR]
            cases += [(other, ["impostor"], talks) for other in others]
    return [case for case in cases if case[0] in trial_runner.enrolled and case[2]]


@torch.no_grad()
def _gain(scorer: Scorer, talk: Talk, adapter: Array) -> float:
    inputs = {**batch([talk], len(talk)), "adapter": adapter[None]}
    return gain(scorer(**{name: torch.tensor(x) for name, x in inputs.items()})[0].numpy())
