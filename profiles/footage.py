"""Tracks enrolment videos, and refuses those that a profile must not be made from."""

from collections.abc import Sequence

import numpy as np

from detector.checkpoint import FrontEnd
from detector.checks import face_match
from detector.checks.face_shape import distance
from detector.errors import MienError
from detector.face.basis import Basis
from detector.features import Features
from detector.runtime import Runner
from detector.traits import describe
from detector.units import FPS, Array, Progress
from streaming.feature_stream import seconds_of
from streaming.file_source import MAX_MINUTES, MediaFile
from streaming.file_wording import OTHER_SOUND, message_of
from streaming.gate import RECENT_FRAMES, obstacle, speech_frames, spoken_stretches
from streaming.hints import SILENT, commonest

MIN_SPEECH_SECONDS = 10
STRETCH_FRAMES = 4 * FPS
MAX_SHAPE_DISTANCE = 0.8  # between two stretches of one person; most strangers are further apart
MOMENT_FRAMES = FPS // 2  # short enough to fall within one person's turn
# Real voices agree with their lips by 0.24 or more over this long, and other sound by 0.12 at most.
MIN_SYNC, SYNC_SECONDS = 0.15, 8


def track_footage(
    files: Sequence[MediaFile], runner: Runner, progress: Progress, known: Sequence[Features] = ()
) -> list[Features]:
    """Gives the `known` clips, then one for each file."""
    expected = sum(file.seconds for file in files)
    if expected + sum(map(len, known)) / FPS > MAX_MINUTES * 60:
        raise MienError("too_long", f"The videos run over {MAX_MINUTES} minutes in all. Use fewer.")
    clips, done = list(known), 0
    for file in files:
        seconds = []
        for second in seconds_of(file, runner):
            seconds.append(second)
            done += 1
            progress(done / max(done, expected))
        if not seconds:
            raise MienError("too_little_speech", f"{file.name} is empty. Leave it out.")
        clip = Features.join(seconds)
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


def check_one_person(names: Sequence[str], clips: Sequence[Features], basis: Basis) -> None:
    """Compares stretches, not whole files, as two people may take turns in one."""
    shapes = [stretch_shapes(clip, basis) for clip in clips]
    if strangers := clips_with_a_stranger(shapes):
        raise _different_people(names[_typical(shapes)[0]], names[strangers[0]])
    for name, clip in zip(names, clips, strict=True):
        if _rift(stretch_shapes(clip, basis, MOMENT_FRAMES)) > MAX_SHAPE_DISTANCE:
            raise _different_people(name)
    # Faces tell apart most of the pairs that shapes do not.
    for number, clip in enumerate(clips[1:], 1):
        before = face_match.mean_face(np.concatenate([other.faces for other in clips[:number]]))
        if (face_match.distance(clip.faces, before) or 0) > face_match.ENROLMENT_WITHIN:
            raise _different_people(names[0], names[number])


def check_own_voice(names: Sequence[str], clips: Sequence[Features], front_end: FrontEnd) -> None:
    """Music passes the voice detector. Clips too short to tell by are judged together."""
    seconds = np.array([speech_seconds([clip]) for clip in clips])
    syncs = np.array([describe(clip, speech_frames(clip), front_end).sync for clip in clips])
    is_long = seconds >= SYNC_SECONDS
    for group in (*np.flatnonzero(is_long)[:, None], np.flatnonzero(~is_long)):
        weights = seconds[group]
        if weights.sum() >= SYNC_SECONDS and np.average(syncs[group], 0, weights) < MIN_SYNC:
            raise MienError(
                "not_their_voice",
                f"{names[group[syncs[group].argmin()]]} cannot be used. {OTHER_SOUND} Use a video "
                "with the person's own voice, as it was recorded.",
            )


def _different_people(*names: str) -> MienError:
    return MienError(
        "different_people",
        f"There seem to be different people in {' and '.join(sorted(set(names)))}. Enrol one "
        "person at a time, facing the camera.",
    )


def stretch_shapes(clip: Features, basis: Basis, frames: int = STRETCH_FRAMES) -> list[Array]:
    return [basis.shape(part.landmarks[speech]) for part, speech in spoken_stretches(clip, frames)]


def clips_with_a_stranger(shapes: Sequence[Sequence[Array]]) -> list[int]:
    """Given each clip's `stretch_shapes`, the clips with a face unlike the most typical one."""
    typical = _typical(shapes)[1]
    return [
        number
        for number, own in enumerate(shapes)
        if any(distance(shape, typical) > MAX_SHAPE_DISTANCE for shape in own)
    ]


def _typical(shapes: Sequence[Sequence[Array]]) -> tuple[int, Array]:
    """The shape nearest to the median of all, and the clip that it is from."""
    numbered = [(number, shape) for number, own in enumerate(shapes) for shape in own]
    median = np.median([shape for _, shape in numbered], 0)
    return min(numbered, key=lambda pair: distance(pair[1], median))


def _rift(moments: Sequence[Array]) -> float:
    """How far apart are the two groups into which shapes best fall, each a stretch or longer.

    Where turns are equal or short, every stretch is close to a typical one that blends both faces.
    """
    count, fewest = len(moments), STRETCH_FRAMES // MOMENT_FRAMES
    if count < 2 * fewest:
        return 0.0
    centred = np.array(moments) - np.mean(moments, 0)
    along = centred @ np.linalg.svd(centred, full_matrices=False)[2][0]
    order, cuts = np.argsort(along), np.arange(fewest, count - fewest + 1)
    between_groups = np.cumsum(along[order])[cuts - 1] ** 2 / (cuts * (count - cuts))
    one, other = np.split(centred[order], [cuts[between_groups.argmax()]])
    return distance(np.median(one, 0), np.median(other, 0))


def speech_seconds(clips: Sequence[Features]) -> float:
    return float(sum(speech_frames(clip).sum() for clip in clips) / FPS)


def check_usable(clip: Features, name: str) -> None:
    speech = speech_frames(clip)
    if speech.sum() >= FPS:
        return
    spans = (slice(start, start + RECENT_FRAMES) for start in range(0, len(clip), FPS))
    cause = commonest(obstacle(clip[span], speech[span]) for span in spans)
    if cause in SILENT:
        raise MienError(
            "too_little_speech",
            f"No speech was found in {name}. Use a video of the person talking, with sound.",
        )
    raise MienError(cause.value, f"{name} cannot be used. {message_of(cause)}")
