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
from detector.runtime import Runner
from detector.units import FPS
from streaming.events import Hint
from streaming.features.stream import seconds_of
from streaming.gates import RECENT_FRAMES
from streaming.hints import NOT_TALKING, HintCode
from streaming.media.frames import Media
from streaming.pipeline import RECORDING, Pipeline
from streaming.wording import HINTS, SETUP_ECHO

MIN_SECONDS = 3
SECONDS_TO_FALL_SILENT = 1
LASTING_SHARE = 0.25  # of the seconds. A glance away needs no advice

Echo = Literal["heard", "not_heard", "not_checked"]

_OTHER_SOUND = (HintCode.ECHO, HintCode.MOUTH_STILL)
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
        description="`not_checked` without `quiet_from`, if the person went on talking, or if the "
        "picture was too poor to see that they did not."
    )


def track_setup(recording: Iterable[Media], runner: Runner) -> Features:
    return Features.join(list(seconds_of(recording, runner, GATE_EXTRACTORS)))


def judge_setup(clip: Features, examiner: Examiner, quiet_from: float | None) -> Setup:
    """`quiet_from` is the second at which the person was asked to stop talking, if they were."""
    gates_only = replace(examiner, reference=None, checks_off=frozenset(CHECK_NAMES))
    whole_seconds = clip[: len(clip) // FPS * FPS]
    events = [x.event for x in Pipeline(RECORDING, gates_only).run_features(whole_seconds)]
    codes = [event.code if isinstance(event, Hint) else None for event in events]
    talking = codes
    quiet: list[HintCode | None] = []
    if quiet_from is not None:
        talking = codes[: round(quiet_from)]
        # The gates look back, so earlier seconds still hear the person.
        quiet = codes[round(quiet_from) + SECONDS_TO_FALL_SILENT + RECENT_FRAMES // FPS - 1 :]

    # The first second's code is the same for any recording.
    found = _of_the_picture(codes[1:], clip) + _of_the_voice(talking[1:])
    hints = [SetupHint(code=code, message=HINTS[code].live) for code in found]
    if (echo := _echo(quiet)) == "heard":
        hints = [hint for hint in hints if hint.code != "echo"]
        hints.append(SetupHint(code="echo", message=SETUP_ECHO))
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


def _echo(codes: Sequence[HintCode | None]) -> Echo:
    if any(code in _OTHER_SOUND for code in codes):
        return "heard"
    return "not_heard" if codes and codes[-1] == HintCode.NO_SPEECH else "not_checked"
