"""Tries a camera and a microphone on a few seconds, with a call's own gates and none of its checks.

The person first talks, and then stays quiet while their page plays a voice. No check's features
are extracted, so neither the face nor the voice is encoded for recognition.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Literal

from pydantic import BaseModel, Field

from detector.checks.catalogue import CHECK_NAMES, GATE_EXTRACTORS
from detector.examiner import Examiner
from detector.face.closeups import detail
from detector.features import Features
from detector.measures.clarity import is_small
from detector.measures.speech import speech_frames
from detector.runtime import Runner
from detector.units import FPS
from streaming.events import Hint
from streaming.features.stream import seconds_of
from streaming.gates import RECENT_FRAMES, without_noise
from streaming.hints import NOT_TALKING, HintCode
from streaming.media.frames import Media
from streaming.own_voice import own_speech
from streaming.pipeline import RECORDING, Pipeline
from streaming.wording import HINTS, SETUP_ECHO

MIN_SECONDS = 3
SECONDS_TO_FALL_SILENT = 1
MIN_ECHO_SECONDS = 1  # a cough is shorter
LASTING_SHARE = 0.25  # of the seconds. A glance away needs no advice

Echo = Literal["heard", "not_heard", "not_checked"]

# A recording has crossed no network, so its gaps are the camera's.
_OF_THE_CAMERA = {
    HintCode.POOR_CONNECTION: HintCode.LOW_FRAME_RATE,
    HintCode.NO_MEDIA: HintCode.NO_VIDEO,
}


class SetupHint(BaseModel):
    """One thing to change."""

    code: str = Field(description="A hint's code, as in a call. More may be added.")
    message: str = Field(description="For the person at the camera.")


class Setup(BaseModel):
    """What a few seconds showed of a camera and a microphone. It says nothing of who was there."""

    hints: list[SetupHint] = Field(description="Empty if nothing is in the way.")
    echo: Echo = Field(
        description="Whether a voice was heard while the person was to be quiet. `not_checked` "
        "without `quiet_from`, with under 3 s of sound after it, or if the person went on talking."
    )


def track_setup(recording: Iterable[Media], runner: Runner) -> Features:
    return Features.join(list(seconds_of(recording, runner, GATE_EXTRACTORS)))


def judge_setup(clip: Features, examiner: Examiner, quiet_from: float | None) -> Setup:
    """`quiet_from` is the second at which the person was asked to stop talking, if they were."""
    gates_only = replace(examiner, reference=None, checks_off=frozenset(CHECK_NAMES))
    whole_seconds = clip[: len(clip) // FPS * FPS]
    events = [x.event for x in Pipeline(RECORDING, gates_only).run_features(whole_seconds)]
    codes = [event.code if isinstance(event, Hint) else None for event in events]
    talking = codes if quiet_from is None else codes[: round(quiet_from)]
    # The first second's code is the same for any recording.
    found = _of_the_picture(codes[1:], clip) + _of_the_voice(talking[1:])
    hints = [SetupHint(code=code, message=HINTS[code].live) for code in found]
    echo = "not_checked" if quiet_from is None else _echo(clip, quiet_from, examiner)
    if echo == "heard":
        hints = [hint for hint in hints if hint.code != HintCode.ECHO]
        hints.append(SetupHint(code=HintCode.ECHO, message=SETUP_ECHO))
    return Setup(hints=hints, echo=echo)


def _of_the_picture(codes: Sequence[HintCode | None], clip: Features) -> list[HintCode]:
    counts = Counter(_OF_THE_CAMERA.get(x, x) for x in codes if x and x not in NOT_TALKING)
    found = []
    if counts.total() >= LASTING_SHARE * len(codes):
        ranked = counts.most_common()
        found = [x for x, count in ranked if count >= min(ranked[0][1], LASTING_SHARE * len(codes))]
    # A call would score a face of this size, but trust it less.
    seen = clip.visible
    if seen.mean() > 1 / 2 and is_small(detail(clip.landmarks[seen], clip.placement[seen, 2])):
        others = [x for x in found if x not in (HintCode.FACE_TOO_SMALL, HintCode.TOO_BLURRED)]
        return [HintCode.FACE_TOO_SMALL, *others]
    return found


def _of_the_voice(codes: Sequence[HintCode | None]) -> list[HintCode]:
    """A fault only if no second had the person's speech, and none hid it behind the picture."""
    faults = [x for x in codes if x in NOT_TALKING and x != HintCode.LISTENING]
    return [Counter(faults).most_common(1)[0][0]] if codes and len(faults) == len(codes) else []


def _echo(clip: Features, quiet_from: float, examiner: Examiner) -> Echo:
    """Any voice counts that the person is not seen to speak, so that poor light hides no echo."""
    front_end = examiner.checkpoint.front_end
    quiet = slice(round((quiet_from + SECONDS_TO_FALL_SILENT) * FPS), None)
    if clip.heard[quiet].sum() < RECENT_FRAMES:
        return "not_checked"
    voice = without_noise(clip[quiet], front_end).voice
    own = speech_frames(own_speech(clip, front_end))[quiet]
    if (voice & ~own).sum() >= MIN_ECHO_SECONDS * FPS:
        return "heard"
    return "not_checked" if own.sum() >= MIN_ECHO_SECONDS * FPS else "not_heard"
