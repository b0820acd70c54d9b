"""The checks, one to a file. Each gives log-odds that a window shows the enrolled person."""

from collections.abc import Callable
from dataclasses import dataclass

from detector.checkpoint import Checkpoint
from detector.checks import face_shape, talking_identity
from detector.features import Features
from detector.reference import Reference
from detector.runtime import Runner
from detector.talk import describe
from detector.units import Array


@dataclass(frozen=True)
class Examiner:
    """Runs the checks against one person."""

    runner: Runner
    checkpoint: Checkpoint
    reference: Reference
    checks_off: frozenset[str] = frozenset()

    def examine(self, window: Features, speech: Array) -> dict[str, float]:
        talk, shape = describe(window, speech, self.checkpoint.front_end)
        checks: dict[str, Callable[[], float]] = {
            "talking_identity": lambda: talking_identity.evidence(
                self.runner, talk, self.reference
            ),
            "face_shape": lambda: face_shape.evidence(shape, self.reference.shape),
        }
        return {
            name: round(check(), 3) for name, check in checks.items() if name not in self.checks_off
        }

    def recognises(self, features: Features) -> bool:
        """Whether a face that is not talking could still be the enrolled one."""
        landmarks = features.landmarks[features.visible]
        if not len(landmarks):
            return False
        shape = self.checkpoint.front_end.basis.fit(landmarks).shape
        return (
            "face_shape" in self.checks_off or face_shape.evidence(shape, self.reference.shape) >= 0
        )
