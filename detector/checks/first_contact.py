"""Runs the checks that need no enrolment. They can doubt a caller, and never vouch for one."""

from dataclasses import dataclass, replace
from typing import TypeAlias

from detector.checks import face_match, face_shape, lip_sync
from detector.checks.clarity import clarity
from detector.checks.examiner import Examiner
from detector.checks.fusion import Calibration, Judgement
from detector.checks.readings import Readings
from detector.face.closeups import detail
from detector.features import Features
from detector.measures.cues import cues_of
from detector.measures.traits import describe
from detector.runtime import Runner
from detector.units import Array
from detector.weights.checkpoint import Checkpoint

# These stand in for an enrolment's. Each is on the low side, as the camera is unknown.
USUAL_SYNC = 0.35
USUAL_SHARPNESS = -2.6


@dataclass(frozen=True)
class FirstContact:
    runner: Runner
    checkpoint: Checkpoint
    calibration: Calibration
    portrait: Array | None  # from `embed_portrait`
    checks_off: frozenset[str] = frozenset()
    first_shape: Array | None = None  # of the face with which the call began

    def having_seen(self, features: Features) -> "FirstContact":
        if self.first_shape is not None or not features.visible.all():
            return self
        return replace(self, first_shape=self.checkpoint.front_end.basis.shape(features.landmarks))

    def read(self, window: Features, speech: Array) -> Readings:
        front_end = self.checkpoint.front_end
        traits = describe(window, speech, front_end)
        seen = detail(window.landmarks[speech], window.placement[speech, 2])
        return Readings(
            speech_seconds=traits.speech_seconds,
            cues=cues_of(window, traits, front_end),
            detail=seen,
            lost_sync=lip_sync.lost_sync(traits.sync, USUAL_SYNC),
            clarity=clarity(window.sharpness, USUAL_SHARPNESS, seen),
            comparison=None,
            face_distance=face_match.distance(window.faces, self.portrait),
        )

    def judge(self, readings: Readings) -> Judgement:
        return self.calibration.judge(readings, self.checks_off)

    def recognises(self, features: Features) -> bool:
        """Whether a face that is not talking could still be the first one."""
        basis = self.checkpoint.front_end.basis
        return self.first_shape is not None and face_shape.shows(features, self.first_shape, basis)


AnyExaminer: TypeAlias = Examiner | FirstContact
