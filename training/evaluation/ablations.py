"""The paper's ablations: the diffusion score alone, under other ways of scoring."""

from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import Executor
from itertools import islice
from pathlib import Path

import numpy as np
import torch

from detector.checks.talking_identity import gain
from detector.measures.talk import Talk, batch
from detector.measures.traits import describe
from detector.networks.denoiser import Denoiser
from detector.networks.diffusion import Scorer
from detector.units import FPS, WINDOW_FRAMES, Array
from detector.weights.checkpoint import Scoring
from streaming.gates.obstacles import speech_frames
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


def ablate(prover: TrialRunner, corpus: Path, pool: Executor) -> Table:
    cases = [
        case
        for speaker in prover.people
        if speaker.corpus == corpus and speaker.enrol
        for case in _cases(prover, speaker)
    ]
    network = Denoiser.frozen(prover.checkpoint)

    def row(name: str) -> Sequence[Cell]:
        scorer = Scorer(network, Scoring(**{**dict(prover.checkpoint.scoring), **CHANGES[name]}))
        found: dict[str, list[Scored]] = defaultdict(list)
        for person, kinds, talks in cases:
            adapter = prover.enrolled[person].examiner.reference.adapter
            score = float(np.mean([_gain(scorer, talk, adapter) for talk in talks]))
            for kind in kinds:
                found[kind].append((person.name, score))
        pairs = ("genuine", "impostor"), ("genuine", "fake"), ("other day", "fake")
        return name, *(Contest(found[a], found[b]).auc() if found[b] else None for a, b in pairs)

    return Table(
        "Ablations",
        f"AUC of the adapter’s gain on the first {WINDOWS_A_CLIP} windows of each clip, with each "
        f"impostor tried against {PROFILES_AN_IMPOSTOR} profiles. The checkpoint has "
        f"{prover.checkpoint.scoring}.",
        ("Scoring", "Impostors", "Fakes", "Fakes; owners on another day"),
        list(pool.map(row, CHANGES)),
    )


def _cases(prover: TrialRunner, speaker: Person) -> list[tuple[Person, list[str], list[Talk]]]:
    """A profile, the kinds of trial that the clip is for it, and the clip's windows."""
    cases = []
    for video in speaker.genuine + speaker.fakes:
        clip = prover.clip(speaker, video, prover.degradation)
        if not clip or (speech := speech_frames(clip)).sum() < FPS:
            continue
        talk = describe(clip, speech, prover.checkpoint.front_end).talk
        windows = (talk[at : at + WINDOW_FRAMES] for at in range(0, len(talk), WINDOW_FRAMES))
        talks = list(islice((x for x in windows if x.speech.sum() >= FPS), WINDOWS_A_CLIP))
        if video in speaker.fakes:
            cases.append((speaker, ["fake"], talks))
        else:
            cases.append((speaker, ["genuine"] + ["other day"] * is_other_day(video.name), talks))
            others = prover.others(speaker)[:PROFILES_AN_IMPOSTOR]
            cases += [(other, ["impostor"], talks) for other in others]
    return [case for case in cases if case[0] in prover.enrolled and case[2]]


@torch.no_grad()
def _gain(scorer: Scorer, talk: Talk, adapter: Array) -> float:
    inputs = {**batch([talk], len(talk)), "adapter": adapter[None]}
    return gain(scorer(**{name: torch.tensor(x) for name, x in inputs.items()})[0].numpy())
