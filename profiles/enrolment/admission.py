"""Lets footage into a profile only if it holds up against the rest as a call would.

Whoever gets into a profile passes as its owner from then on.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from common.errors import MienError
from detector.calibration.fusion import probability
from detector.checks import face_match
from detector.checks.generated_face import Flow, GeneratedFace
from detector.checks.mouth_texture import Mouths, MouthTexture
from detector.examiner import Examiner
from detector.face.basis import Basis
from detector.features import Features
from detector.measures.speech import (
    near_speech,
    speech_frames,
    speech_seconds,
    spoken_stretches,
    without_pauses,
)
from detector.units import FPS, WINDOW_FRAMES, WINDOW_SECONDS, Array
from profiles.enrolment.footage import judged_together
from profiles.enrolment.odd_parts import MOMENT_FRAMES, Part, split_off_odd_parts, unit_layers
from streaming.pipeline import RECORDING, Pipeline
from streaming.verdict.tally import MIN_SPEECH_TO_ACCUSE, SUSPECT_AT_THE_END_FROM

# The log-odds for the owner that footage must reach against each threat. Being the same person
# must be shown, at 20 to 1. A forgery must only not be likely, as another camera looks like one.
NEEDED_LOG_ODDS = {"impostor": 3.0, "forgery": -1.0}
MAX_LEFT_OUT_SHARE = 0.25  # of the new speech
SCREENED_FRAMES = 6 * FPS  # of speech at a time: about what a call's window holds
MIN_MEASURED_SHARE = 0.5  # of a clip's speech, by optical flow. Steady video gives over 0.8


class Sure(NamedTuple):
    """The distances within which the recogniser, or the mouth's texture, settles who it is.

    A laugh or a bowed head can change a face's shape more than a stranger's differs.
    """

    face: float
    mouth: float


SURE_OF_AN_ADDITION = Sure(face=0.33, mouth=0.19)
SURE_OF_AN_ODD_PART = Sure(face=0.38, mouth=0.25)  # which was chosen for being far from the rest

_REFUSALS = {
    "other_person": (
        "different_people",
        "There seem to be different people in this footage: a face in {names} does not match the "
        "rest. Enrol one person at a time, facing the camera.",
    ),
    "forgery": (
        "suspect_footage",
        "A face in {names} does not move or look as in the rest of the footage, and a call like "
        "it would be suspect. Use a video as the camera recorded it, with no filter.",
    ),
    "generated": (
        "generated_footage",
        "The face in {names} changes in the way that generated video does. A few real videos do "
        "too: record a new one with another camera or in other light, with no filter.",
    ),
    "unmeasured": (
        "low_frame_rate",
        "The face in {names} is lost in too many frames to tell whether it is generated. Use a "
        "video that shows it steadily, in good light.",
    ),
    "unclear": (
        "different_people",
        "There may be different people in this footage: a face in {names} does not clearly match "
        "the rest. Record one person, facing the camera in good light, for ten seconds or more.",
    ),
}


def check_not_generated(
    names: Sequence[str], clips: Sequence[Features], screen: Examiner
) -> list[Features]:
    """Refuses a clip that fails `generated_face`. Gives the clips with only the speech it judged.

    A few seconds fail by chance too often. So short clips are judged together, and a few seconds
    alone are refused only if they would be a suspect first contact.
    """
    if GeneratedFace.name in screen.checks_off:
        return list(clips)
    if broken := [name for name, clip in zip(names, clips, strict=True) if _lacks_flow(clip)]:
        raise _refusal("unmeasured", broken)
    found = [_screened(clip, screen) for clip in clips]
    for group in judged_together(clips, WINDOW_SECONDS):
        if sum(found[number].evidence for number in group) < 0:
            failed = [names[number] for number in group if found[number].evidence < 0]
            raise _refusal("generated", failed)
    if suspect := [name for name, x in zip(names, found, strict=True) if x.is_suspect]:
        raise _refusal("generated", suspect)
    kept = [clip.without_speech(x.unjudged) for clip, x in zip(clips, found, strict=True)]
    if _loses_too_much(clips, kept):
        patchy = [name for name, x in zip(names, found, strict=True) if x.unjudged.any()]
        raise _refusal("unmeasured", patchy)
    return kept


def _loses_too_much(clips: Sequence[Features], kept: Sequence[Features]) -> bool:
    return speech_seconds(kept) < (1 - MAX_LEFT_OUT_SHARE) * speech_seconds(clips)


def _lacks_flow(clip: Features) -> bool:
    """Flow needs three good frames in a row, so a forger could spoil every third to go unjudged."""
    if Flow.key() not in clip.extracted:  # a call that an older mien stored
        return False
    return bool(Flow.rows(clip)[speech_frames(clip)].any(1).mean() < MIN_MEASURED_SHARE)


class _Screened(NamedTuple):
    evidence: float  # of `generated_face`, summed over the frames of speech
    is_suspect: bool
    unjudged: Array  # marks the speech in which the check could not run


def _screened(clip: Features, screen: Examiner) -> _Screened:
    """Judges equal amounts of speech, so that no pattern of pauses keeps any from being judged."""
    total = 0.0
    worst = 0.0
    spoken = speech_frames(clip)
    measured = np.asarray(Flow.rows(clip).any(1))
    left = np.flatnonzero(spoken)
    for stretch, speech in spoken_stretches(clip, SCREENED_FRAMES):
        frames, left = np.split(left, [speech.sum()])
        judgement = screen.judge(screen.read(stretch, speech))
        if GeneratedFace.name in judgement.evidence:
            total += len(frames) * judgement.evidence[GeneratedFace.name]
        else:
            measured[frames] = False
        if len(frames) >= MIN_SPEECH_TO_ACCUSE * FPS:
            worst = min(worst, judgement.log_odds)
    # A call that an older mien stored has no flow at all.
    unjudged = spoken & ~near_speech(measured) & (Flow.key() in clip.extracted)
    return _Screened(total, probability(worst) <= SUSPECT_AT_THE_END_FROM, unjudged)


def admit(
    names: Sequence[str],
    clips: Sequence[Features],
    enrolled: Sequence[Features],
    basis: Basis,
    examiner_of: Callable[[Sequence[Features]], Examiner],
) -> list[Features]:
    """Gives the new clips as they may join the `enrolled` ones, or refuses them all.

    They are tried against the enrolled clips. If there are none, their odd parts are tried against
    their main part. What a call would find suspect is refused. What is only unclear is refused too,
    unless it is so little that the clips can do without that speech.
    """
    main, odd = split_off_odd_parts(clips, basis)
    if not enrolled and not odd:
        return list(clips)
    examiner = examiner_of(enrolled or _cut(clips, main))
    trial = _Trial(examiner, SURE_OF_AN_ADDITION if enrolled else SURE_OF_AN_ODD_PART)
    for part in odd:
        pieces = _cut(clips, part)
        # An odd part may be just the moments in which the person laughs or looks down.
        excuses = {"other_person"} if trial.is_surely_the_same(pieces) else set()
        if trial.suspicion(pieces) not in {None, *excuses}:
            raise _refusal(trial.cause(pieces), [names[number] for number in part])
    if enrolled:
        for name, clip in zip(names, clips, strict=True):
            if trial.suspicion([clip]):
                raise _refusal(trial.cause([clip]), [name])
        parts = odd + [{number: frames} for number, frames in main.items()]
        unclear = [part for part in parts if not trial.holds_up(_cut(clips, part))]
    else:
        # The main part may be a forgery itself, so it is no measure of what looks real.
        unclear = [part for part in odd if not trial.is_the_person(_cut(clips, part))]

    kept = list(clips)
    for part in unclear:
        for number, frames in part.items():
            kept[number] = kept[number].without_speech(_mask(clips[number], frames))
    if _loses_too_much(clips, kept):
        raise _refusal("unclear", [names[number] for part in unclear for number in part])
    return kept


@dataclass(frozen=True)
class _Trial:
    """The questions that are put to some footage."""

    examiner: Examiner
    sure: Sure

    def suspicion(self, clips: Sequence[Features]) -> str | None:
        """The code of the reason why a call of these clips would be suspect, if it would be."""
        pipeline = Pipeline(RECORDING, self.examiner)
        for clip in clips:
            pipeline.run_features(clip)
        result = pipeline.result()
        return result.reason.code if result.verdict == "suspect" and result.reason else None

    def cause(self, suspect: Sequence[Features]) -> str:
        return "forgery" if self.is_the_person(suspect) else "other_person"

    def holds_up(self, clips: Sequence[Features]) -> bool:
        return self.is_the_person(clips) and self._answers(clips, "forgery")

    def is_the_person(self, clips: Sequence[Features]) -> bool:
        if self._face_distance(clips) > face_match.ENROLMENT_WITHIN:
            return False
        return self.is_surely_the_same(clips) or self._answers(clips, "impostor")

    def _answers(self, clips: Sequence[Features], threat: str) -> bool:
        """Whether the clips reach the odds that are needed against a threat.

        Unlike a call's verdict, this judges a second of speech too, and excuses no poor picture.
        """
        if not (windows := [window for clip in clips for window in _windows(clip)]):
            return False
        readings = [self.examiner.read(*window) for window in windows]
        weights = [speech.sum() for _, speech in windows]
        fitted = self.examiner.calibration
        answers = []
        # The reference may mix two people, and the learned metric finds their mean too like each.
        for calibration in (fitted, replace(fitted, shape_metric=None)):
            found = [calibration.judge(x, self.examiner.checks_off).evidence for x in readings]
            answers += [
                np.average([known.log_odds(evidence) for evidence in found], weights=weights)
                for name, known in fitted.weights.threats.items()
                if (name == "impostor") == (threat == "impostor")
            ]
        return bool(min(answers) >= NEEDED_LOG_ODDS[threat])

    def is_surely_the_same(self, clips: Sequence[Features]) -> bool:
        if self._face_distance(clips) <= self.sure.face:
            return True
        enrolled = MouthTexture().enrolled(self.examiner.reference)
        mouths = np.concatenate([Mouths.rows(clip) for clip in clips])
        if not enrolled or not len(mouths):
            return False
        apart = unit_layers(mouths.mean(0, np.float32)) - unit_layers(enrolled["mouth"])
        return bool(np.linalg.norm(apart, axis=1).mean() <= self.sure.mouth)

    def _face_distance(self, clips: Sequence[Features]) -> float:
        """That of the median face, so that a few faces of the right person excuse nothing.

        NaN, which is neither near nor far, if the recogniser did not see both sides.
        """
        enrolled = face_match.FaceMatch().enrolled(self.examiner.reference)
        if not enrolled or not len(faces := face_match.encoded_faces(clips)):
            return math.nan
        return float(np.linalg.norm(np.median(faces, 0) - enrolled["face"]))


def _windows(clip: Features) -> Iterator[tuple[Features, Array]]:
    """Equal stretches that fit a call's buffer and hold speech, each with its mask."""
    if not len(clip := without_pauses(clip)):
        return
    speech = clip.voice
    for frames in np.array_split(np.arange(len(clip)), -(-len(clip) // WINDOW_FRAMES)):
        if speech[frames].sum() >= MOMENT_FRAMES:
            yield clip[frames[0] : frames[-1] + 1], speech[frames]


def _cut(clips: Sequence[Features], part: Part) -> list[Features]:
    """Each clip that the part is in, from its first frame to its last, with no other speech."""
    return [
        clips[number].without_speech(~_mask(clips[number], frames))[frames[0] : frames[-1] + 1]
        for number, frames in part.items()
    ]


def _mask(clip: Features, frames: Array) -> Array:
    return np.isin(np.arange(len(clip)), frames)


def _refusal(cause: str, names: Sequence[str]) -> MienError:
    code, message = _REFUSALS[cause]
    return MienError(code, message.format(names=" and ".join(sorted(set(names)))))
