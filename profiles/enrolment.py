"""From videos of a person to what their calls are compared with."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from detector.checkpoint import Checkpoint
from detector.checks.face_match import mean_face
from detector.devices import DeviceChoice
from detector.features import Features
from detector.fingerprint import fingerprint
from detector.reference import Reference
from detector.runtime import Runner
from detector.traits import describe
from detector.units import Progress
from profiles import scale
from profiles.footage import (
    check_additions,
    check_one_person,
    check_own_voice,
    speech_seconds,
    track_footage,
)
from streaming.file_source import MediaFile
from streaming.gate import speech_frames, spoken_stretches

KNOWN_NAME = "the earlier footage"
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
    files: Sequence[MediaFile],
    runner: Runner,
    checkpoint: Checkpoint,
    device: DeviceChoice,
    progress: Progress,
    known: Sequence[Features] = (),
) -> Enrolment:
    """`known` are clips that are tracked already. They come first in the result."""
    known = [clip for clip in known if speech_seconds([clip]) >= 1]  # a connection may hold none
    clips = track_footage(files, runner, lambda done: progress(done * TRACKING_SHARE), known)
    names = [KNOWN_NAME] * len(known) + [file.name for file in files]
    check_one_person(names, clips, checkpoint.front_end.basis)
    check_additions(names, clips, len(known), checkpoint.front_end.basis)
    check_own_voice(names[len(known) :], clips[len(known) :], checkpoint.front_end)
    rest = 1 - TRACKING_SHARE
    return fit_profile(
        clips, runner, checkpoint, device, lambda done: progress(1 - rest * (1 - done))
    )


def fit_profile(
    clips: Sequence[Features],
    runner: Runner,
    checkpoint: Checkpoint,
    device: DeviceChoice,
    progress: Progress,
) -> Enrolment:
    """Needs only what a profile stores, so new weights need no new video."""
    from detector.networks.adapter import fit_adapters  # torch: the server must not import it

    spoken = np.concatenate([clip.landmarks[speech_frames(clip)] for clip in clips])
    flame_shape = checkpoint.front_end.basis.flame_shape(spoken)
    front_end = checkpoint.front_end.holding(flame_shape)
    whole = [describe(clip, speech_frames(clip), front_end) for clip in clips]
    talks = [traits.talk for traits in whole]
    halves = scale.split_in_halves(talks)
    adapters = fit_adapters(
        checkpoint, [talks, *halves], device, lambda done: progress(done * FITTING_SHARE)
    )
    # Motion and sync are measured window by window, as on a call.
    windows = [describe(*part, front_end) for clip in clips for part in spoken_stretches(clip)]
    seconds = [window.speech_seconds for window in windows]
    reference = Reference(
        adapter=adapters[0],
        held_out_gains=scale.held_out_gains(runner, halves, adapters[1:]),
        stranger_gain=scale.stranger_gain(runner, talks, adapters[0]),
        shape=np.average([window.shape for window in windows], 0, seconds),
        motion=np.average([window.motion for window in windows], 0, seconds),
        motion_spread=scale.motion_spread(clips, front_end),
        sync=float(np.average([window.sync for window in windows], 0, seconds)),
        mouth=np.concatenate([traits.mouths for traits in whole]).mean(0),
        sharpness=float(np.concatenate([clip.sharpness for clip in clips]).mean()),
        flame_shape=flame_shape,
        face=mean_face(np.concatenate([clip.faces for clip in clips])),
        fingerprint=np.concatenate([fingerprint(clip) for clip in clips]),
    )
    return Enrolment(clips, reference, speech_seconds(clips), checkpoint.id, checkpoint.basis_id)
