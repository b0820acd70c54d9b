"""Tracks enrolment videos, and refuses those that a profile must not be made from."""

from collections.abc import Sequence

import numpy as np

from common.errors import MienError
from detector.checks.face_shape import distance
from detector.face.basis import Basis
from detector.features import Features
from detector.measures.speech import speech_frames, speech_seconds, spoken_stretches
from detector.measures.traits import describe
from detector.runtime import Runner
from detector.units import FPS, Array, Progress
from detector.weights.checkpoint import FrontEnd
from streaming.features.stream import seconds_of
from streaming.gates import RECENT_FRAMES, obstacle
from streaming.hints import SILENT, commonest
from streaming.media.file_source import MAX_MINUTES, MediaFile
from streaming.own_voice import own_speech
from streaming.wording import OTHER_SOUND, reason_message

MIN_SPEECH_SECONDS = 10
MAX_SHAPE_DISTANCE = 0.8  # between two stretches of one person; most strangers are further apart
# Real voices agree with their lips by 0.24 or more over this long, and other sound by 0.12 at most.
MIN_SYNC = 0.15
SYNC_SECONDS = 8


def track_footage(
    files: Sequence[MediaFile],
    runner: Runner,
    front_end: FrontEnd,
    progress: Progress,
    known: Sequence[Features] = (),
) -> list[Features]:
    """Gives the `known` clips, then one for each file, with only the person's own speech."""
    expected = sum(file.seconds for file in files)
    if expected + sum(map(len, known)) / FPS > MAX_MINUTES * 60:
        raise MienError("too_long", f"The videos run over {MAX_MINUTES} minutes in all. Use fewer.")
    clips = list(known)
    done = 0
    for file in files:
        seconds = []
        for second in seconds_of(file, runner):
            seconds.append(second)
            done += 1
            progress(done / max(done, expected))
        if not seconds:
            raise MienError("too_little_speech", f"{file.name} is empty. Leave it out.")
        clip = Features.join(seconds)
        check_usable(clip, file.name)  # before the gate, to name a voice-over for what it is
        clip = own_speech(clip, front_end)
        check_usable(clip, file.name)
        # Calibration needs speech that the fit has not seen.
        if any(np.array_equal(clip.landmarks, earlier.landmarks) for earlier in clips):
            raise MienError("duplicate_file", f"{file.name} repeats another video. Leave it out.")
        clips.append(clip)

    check_enough_speech(clips)
    return clips


def check_enough_speech(clips: Sequence[Features]) -> None:
    if (speech := speech_seconds(clips)) < MIN_SPEECH_SECONDS:
        raise MienError(
            "too_little_speech",
            f"Found {speech:.1f} s of speech with the face in view; at least "
            f"{MIN_SPEECH_SECONDS} s is needed, and 60 s is advised. Add or record more.",
        )


def check_own_voice(names: Sequence[str], clips: Sequence[Features], front_end: FrontEnd) -> None:
    """Music passes the voice detector. Clips too short to tell by are judged together."""
    seconds = np.array([speech_seconds([clip]) for clip in clips])
    syncs = np.array([describe(clip, speech_frames(clip), front_end).sync for clip in clips])
    for group in judged_together(clips, SYNC_SECONDS):
        weights = seconds[group]
        if weights.sum() >= SYNC_SECONDS and np.average(syncs[group], 0, weights) < MIN_SYNC:
            raise MienError(
                "not_their_voice",
                f"{names[group[syncs[group].argmin()]]} cannot be used. {OTHER_SOUND} Use a video "
                "with the person's own voice, as it was recorded.",
            )


def judged_together(clips: Sequence[Features], enough: float) -> list[list[int]]:
    """The clips' numbers: each with enough seconds of speech alone, and then all the rest."""
    long = [number for number, clip in enumerate(clips) if speech_seconds([clip]) >= enough]
    return [*([number] for number in long), sorted(set(range(len(clips))) - set(long))]


def stretch_shapes(clip: Features, basis: Basis, frames: int) -> list[Array]:
    return [basis.shape(part.landmarks[speech]) for part, speech in spoken_stretches(clip, frames)]


def clips_with_a_stranger(shapes: Sequence[Sequence[Array]]) -> list[int]:
    """Given each clip's `stretch_shapes`, the clips with a face unlike the most typical one."""
    every = [shape for own in shapes for shape in own]
    median = np.median(every, 0)
    typical = min(every, key=lambda shape: distance(shape, median))
    return [
        number
        for number, own in enumerate(shapes)
        if any(distance(shape, typical) > MAX_SHAPE_DISTANCE for shape in own)
    ]


def check_usable(clip: Features, name: str) -> None:
    speech = speech_frames(clip)
    if speech.sum() >= FPS:
        return
    spans = (slice(start, start + RECENT_FRAMES) for start in range(0, len(clip), FPS))
    cause = commonest(obstacle(clip[span], speech[span], 0) for span in spans)
    if cause in SILENT:
        raise MienError(
            "too_little_speech",
            f"No speech was found in {name}. Use a video of the person talking, with sound.",
        )
    raise MienError(cause.value, f"{name} cannot be used. {reason_message(cause, 'file')}")
