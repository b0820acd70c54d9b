"""Runs the checks against one person."""

from dataclasses import dataclass

import numpy as np

from detector.checks import face_match, face_shape, lip_sync, mouth_texture, talking_identity
from detector.checks.clarity import clarity
from detector.checks.fusion import Calibration, Judgement
from detector.checks.readings import Comparison, Readings
from detector.face.closeups import detail
from detector.features import Features
from detector.measures.cues import cues_of
from detector.measures.traits import describe
from detector.reference import Reference
from detector.runtime import Runner
from detector.units import Array
from detector.weights.checkpoint import Checkpoint


@dataclass(frozen=True)
class Examiner:
    runner: Runner
    checkpoint: Checkpoint
    calibration: Calibration
    reference: Reference
    checks_off: frozenset[str] = frozenset()

    def read(self, window: Features, speech: Array) -> Readings:
        reference = self.reference
        front_end = self.checkpoint.front_end.holding(reference.flame_shape)
        traits = describe(window, speech, front_end)
        denoising = None
        if "talking_identity" not in self.checks_off:
            denoising = talking_identity.denoise(self.runner, traits.talk, reference)
        # Only the newest speech, so that a change of person shows at once.
        newest = np.flatnonzero(speech)[-face_shape.FRAMES :]
        shape = front_end.basis.shape(window.landmarks[newest])
        seen = detail(window.landmarks[speech], window.placement[speech, 2])
        comparison = Comparison(
            denoising=denoising,
            odd_motion=talking_identity.odd_motion(traits, reference, front_end.whiten_motion),
            shape_distance=face_shape.distance(shape, reference.shape),
            mouth_change=mouth_texture.change(traits.mouths, reference.mouth),
            enrolled_cues=reference.cues,
        )
        return Readings(
            speech_seconds=traits.speech_seconds,
            cues=cues_of(window, traits, front_end),
            detail=seen,
            lost_sync=lip_sync.lost_sync(traits.sync, reference.sync),
            clarity=clarity(window.sharpness, reference.sharpness, seen),
            comparison=comparison,
            face_distance=face_match.distance(window.faces, reference.face),
        )

    def judge(self, readings: Readings) -> Judgement:
        return self.calibration.judge(readings, self.checks_off)

    def recognises(self, features: Features) -> bool:
        """Whether a face that is not talking could still be the enrolled one."""
        if "face_shape" in self.checks_off:
            return bool(features.visible.any())
        return face_shape.shows(features, self.reference.shape, self.checkpoint.front_end.basis)
