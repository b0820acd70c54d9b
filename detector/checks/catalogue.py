"""The list of all checks, in the order in which results name them."""

from typing import Any

from detector.checks.base import Check, VetoCheck, WeighedCheck
from detector.checks.challenge import RandomChallenge
from detector.checks.face_match import FaceMatch
from detector.checks.face_shape import FaceShape
from detector.checks.generated_face import GeneratedFace
from detector.checks.lip_sync import LipSync
from detector.checks.mouth_texture import MouthTexture
from detector.checks.replay import Replay
from detector.checks.talking_identity import TalkingIdentity
from detector.checks.voice_match import VoiceMatch
from detector.features import Extractor
from detector.measures.clarity import Sharpness
from detector.measures.speech import Loudness

CHECKS: tuple[Check[Any], ...] = (
    TalkingIdentity(),
    FaceShape(),
    MouthTexture(),
    LipSync(),
    GeneratedFace(),
    FaceMatch(),
    VoiceMatch(),
    RandomChallenge(),
    Replay(),
)

CHECK_NAMES = tuple(check.name for check in CHECKS)
WEIGHED_CHECKS = {check.name: check for check in CHECKS if isinstance(check, WeighedCheck)}
VETO_CHECKS = {check.name: check for check in CHECKS if isinstance(check, VetoCheck)}
# All that a set-up check extracts.
GATE_EXTRACTORS: tuple[type[Extractor], ...] = (Sharpness, Loudness)
# Checks may share one. A check that is turned off still extracts, so that profiles stay whole.
EXTRACTORS: tuple[type[Extractor], ...] = tuple(
    dict.fromkeys([*GATE_EXTRACTORS, *(x for check in CHECKS for x in check.extractors)])
)
