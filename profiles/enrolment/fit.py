"""From videos of a person to what their calls are compared with."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

from detector.examiner import Examiner, make_reference
from detector.features import Features
from detector.measures.speech import speech_seconds
from detector.measures.traits import Talk
from detector.reference import Reference
from detector.runners.devices import DeviceChoice
from detector.runtime import Runner
from detector.units import Array, Progress
from detector.weights.checkpoint import Checkpoint
from profiles.enrolment.admission import admit, check_not_generated
from profiles.enrolment.footage import (
    MIN_SPEECH_SECONDS,
    check_enough_speech,
    check_own_voice,
    check_usable,
    track_footage,
)
from streaming.media.file_source import MediaFile
from streaming.own_voice import own_speech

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
    screen: Examiner,
    device: DeviceChoice,
    progress: Progress,
    known: Sequence[Features] = (),
    call: Features | None = None,
) -> Enrolment:
    """Tracks the files, admits what holds up against the rest, and fits a profile to it.

    `screen` is the examiner of a first contact. `known` are clips that are tracked already: a
    profile's if there are files to add, and else a first contact's. They come first in the result.
    A `call` is added to a profile as a file is.
    """
    runner = screen.runner
    checkpoint = screen.checkpoint
    front_end = checkpoint.front_end
    names = [CALL_NAME] if call else [file.name for file in files]
    # A call's features are stored as they were heard, with the agent's voice and the noise.
    if not names:
        known = [own_speech(clip, front_end) for clip in known]
    known = [clip for clip in known if speech_seconds([clip]) >= 1]  # a connection may hold none
    tracked = [*known, own_speech(call, front_end)] if call else known
    if call:
        check_usable(tracked[-1], CALL_NAME)
    clips = track_footage(
        files, runner, front_end, lambda done: progress(done * TRACKING_SHARE), tracked
    )
    check_own_voice(names, clips[len(known) :], front_end)

    enrolled = known if names else []
    new = clips[len(enrolled) :]
    names = names or [CALL_NAME] * len(new)
    new = check_not_generated(names, new, screen)
    check_enough_speech([*enrolled, *new])
    examiner_of = partial(trial_examiner, screen, device)
    clips = [*enrolled, *admit(names, new, enrolled, front_end.basis, examiner_of)]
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
    is_quick: bool = False,
) -> Enrolment:
    """Fits a reference to tracked clips. A profile stores those, so new weights need no video."""
    from detector.networks.adapter import fit_adapters  # torch: the server must not import it

    def fit(talks: Sequence[Sequence[Talk]]) -> Array:
        return fit_adapters(checkpoint, talks, device, lambda done: progress(done * FITTING_SHARE))

    # An earlier mien stored other voices too. A profile that it accepted must still be fitted.
    own = [own_speech(clip, checkpoint.front_end) for clip in clips]
    spoken = own if speech_seconds(own) >= MIN_SPEECH_SECONDS else clips
    reference = make_reference(spoken, runner, checkpoint.front_end, fit, is_quick)
    return Enrolment(clips, reference, speech_seconds(spoken), checkpoint.id, checkpoint.basis_id)


def trial_examiner(screen: Examiner, device: DeviceChoice, clips: Sequence[Features]) -> Examiner:
    """An examiner with which to try other footage against these clips."""
    quick = fit_profile(clips, screen.runner, screen.checkpoint, device, lambda _: None, True)
    # Who is admitted never depends on a setting. What looks generated may be overruled.
    # The voice has no say, as adding a video is how a profile learns another microphone.
    off = screen.checks_off & {"generated_face"} | {"voice_match"}
    return replace(screen, reference=quick.reference, checks_off=off)
