"""From videos of a person to what their calls are compared with."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from detector.checks.examiner import Examiner
from detector.checks.face_match import mean_face
from detector.checks.first_contact import FirstContact
from detector.checks.fusion import Calibration
from detector.checks.talking_identity import USUAL_LEAD, USUAL_LEAD_SEGMENTS
from detector.features import Features
from detector.measures.cues import cues_of, mean_cues
from detector.measures.fingerprint import fingerprint
from detector.measures.traits import describe
from detector.reference import Reference
from detector.runners.devices import DeviceChoice
from detector.runtime import Runner
from detector.units import Progress
from detector.weights.calibration_file import CalibrationFile
from detector.weights.checkpoint import Checkpoint
from profiles.enrolment import scale
from profiles.enrolment.admission import admit, check_not_generated
from profiles.enrolment.footage import check_own_voice, speech_seconds, track_footage
from streaming.gates.obstacles import speech_frames, spoken_stretches
from streaming.media.file_source import MediaFile

CALL_NAME = "the call"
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
    calibration: Calibration | None = None,
    checks_off: frozenset[str] = frozenset(),
) -> Enrolment:
    """Tracks the files, admits what holds up against the rest, and fits a profile to it.

    `known` are clips that are tracked already: a profile's if there are files to add, and else a
    first contact's. They come first in the result. `calibration` defaults to the shipped one.
    """
    known = [clip for clip in known if speech_seconds([clip]) >= 1]  # a connection may hold none
    clips = track_footage(files, runner, lambda done: progress(done * TRACKING_SHARE), known)
    names = [file.name for file in files]
    check_own_voice(names, clips[len(known) :], checkpoint.front_end)

    calibration = calibration or CalibrationFile.load().calibration
    examiner_of = partial(trial_examiner, runner, checkpoint, calibration, checks_off, device)
    enrolled = known if files else []
    new = clips[len(enrolled) :]
    names = names or [CALL_NAME] * len(new)
    screen = FirstContact(runner, checkpoint, calibration, None, checks_off)
    check_not_generated(names, new, screen)
    clips = [*enrolled, *admit(names, new, enrolled, checkpoint.front_end.basis, examiner_of)]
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
    reference = _fit_reference(clips, runner, checkpoint, device, progress, cross_fit=True)
    return Enrolment(clips, reference, speech_seconds(clips), checkpoint.id, checkpoint.basis_id)


def trial_examiner(
    runner: Runner,
    checkpoint: Checkpoint,
    calibration: Calibration,
    checks_off: frozenset[str],
    device: DeviceChoice,
    clips: Sequence[Features],
) -> Examiner:
    """Tries other footage against these clips. Its fit takes a third of a profile's time."""
    reference = _fit_reference(clips, runner, checkpoint, device, lambda _: None, cross_fit=False)
    # Who is admitted never depends on a setting. What looks generated may be overruled.
    return Examiner(runner, checkpoint, calibration, reference, checks_off & {"generated_face"})


def _fit_reference(
    footage: Sequence[Features],
    runner: Runner,
    checkpoint: Checkpoint,
    device: DeviceChoice,
    progress: Progress,
    cross_fit: bool,
) -> Reference:
    """Without `cross_fit`, the person's lead over strangers is taken to be the usual one."""
    from detector.networks.adapter import fit_adapters  # torch: the server must not import it

    clips = [clip for clip in footage if speech_frames(clip).any()]  # `admit` may leave none
    spoken = np.concatenate([clip.landmarks[speech_frames(clip)] for clip in clips])
    flame_shape = checkpoint.front_end.basis.flame_shape(spoken)
    front_end = checkpoint.front_end.holding(flame_shape)
    whole = [describe(clip, speech_frames(clip), front_end) for clip in clips]
    talks = [traits.talk for traits in whole]
    halves = scale.split_in_halves(talks) if cross_fit else ()
    adapters = fit_adapters(
        checkpoint, [talks, *halves], device, lambda done: progress(done * FITTING_SHARE)
    )
    stranger_gain = scale.stranger_gain(runner, talks, adapters[0])
    if cross_fit:
        held_out_gains = scale.held_out_gains(runner, halves, adapters[1:])
    else:
        held_out_gains = np.full(USUAL_LEAD_SEGMENTS, stranger_gain + USUAL_LEAD)
    # Motion, sync and cues are measured window by window, as on a call.
    stretches = [part for clip in clips for part in spoken_stretches(clip)]
    windows = [describe(*part, front_end) for part in stretches]
    cues = [
        cues_of(x, traits, front_end) for (x, _), traits in zip(stretches, windows, strict=True)
    ]
    seconds = [window.speech_seconds for window in windows]
    return Reference(
        adapter=adapters[0],
        held_out_gains=held_out_gains,
        stranger_gain=stranger_gain,
        shape=np.average([window.shape for window in windows], 0, seconds),
        motion=np.average([window.motion for window in windows], 0, seconds),
        motion_spread=scale.motion_spread(clips, front_end),
        sync=float(np.average([window.sync for window in windows], 0, seconds)),
        mouth=np.concatenate([traits.mouths for traits in whole]).mean(0),
        sharpness=float(np.concatenate([clip.sharpness for clip in clips]).mean()),
        flame_shape=flame_shape,
        face=mean_face(np.concatenate([clip.faces for clip in clips])),
        fingerprint=np.concatenate([fingerprint(clip) for clip in footage]),
        cues=mean_cues(np.array(cues), np.array(seconds)),
    )
