"""From videos of a person to what their calls are compared with."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from detector.checkpoint import Checkpoint
from detector.features import Features
from detector.reference import Reference
from detector.runtime import Runner
from detector.talk import describe
from detector.units import Progress
from profiles import calibration
from profiles.footage import check_one_person, speech_seconds, track_footage
from streaming.file_source import MediaFile
from streaming.gate import speech_frames

TRACKING_SHARE = 0.45  # of the time, for the progress bar
FITTING_SHARE = 0.9  # of what is left


@dataclass(frozen=True)
class Enrolment:
    clips: Sequence[Features]
    reference: Reference
    speech_seconds: float
    checkpoint: str
    basis: str


def enrol(
    files: Sequence[MediaFile], runner: Runner, checkpoint: Checkpoint, progress: Progress
) -> Enrolment:
    clips = track_footage(files, runner, lambda done: progress(done * TRACKING_SHARE))
    check_one_person(files, clips, checkpoint.front_end.basis)
    rest = 1 - TRACKING_SHARE
    return fit_profile(clips, runner, checkpoint, lambda done: progress(1 - rest * (1 - done)))


def fit_profile(
    clips: Sequence[Features], runner: Runner, checkpoint: Checkpoint, progress: Progress
) -> Enrolment:
    """Needs only what a profile stores, so new weights need no new video."""
    from detector.networks.adapter import fit_adapters  # torch: the server must not import it

    talks, shapes = zip(
        *(describe(clip, speech_frames(clip), checkpoint.front_end) for clip in clips), strict=True
    )
    halves = calibration.split_in_halves(talks)
    adapters = fit_adapters(
        checkpoint, [talks, *halves], lambda done: progress(done * FITTING_SHARE)
    )
    strangers = calibration.stranger_gain(runner, talks, adapters[0])
    owner = calibration.owner_gain(runner, halves, adapters[1:], strangers)
    shape = np.average(shapes, 0, [talk.speech.sum() for talk in talks]).astype(np.float32)
    reference = Reference(adapters[0], owner, strangers, shape)
    return Enrolment(clips, reference, speech_seconds(clips), checkpoint.id, checkpoint.basis_id)
