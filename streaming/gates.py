"""Decides which frames and windows may be scored, and names the obstacle when one may not.

That includes what only passes for speech. Scored, it would count against an honest caller.
"""

from collections import Counter, defaultdict
from dataclasses import replace

import numpy as np

from detector.checks.mouth_texture import Mouths, MouthTexture
from detector.features import Features, Sight
from detector.measures.filters import band
from detector.measures.speech import MIN_FRAME_RATE, speech_frames
from detector.reference import Reference
from detector.units import FPS, Array
from detector.weights.checkpoint import FrontEnd
from streaming.hints import HintCode

MIN_MEDIA_SECONDS = 2.5
MIN_SPEECH_SECONDS = 1.6
RECENT_FRAMES = 2 * FPS  # a pause for breath is shorter
MIN_RECENT_SPEECH_FRAMES = 5
MIN_VISIBLE_SHARE = 0.6
MAX_LOST_VOICE_SHARE = 0.25
MIN_FACE_MOTION = 0.0003  # mean step of the landmarks, in face radii
FROZEN_SHARE = 0.75  # of the frames: a key frame changes even a frozen picture

_SIGHT_HINTS = {
    Sight.NO_PICTURE: HintCode.POOR_CONNECTION,
    Sight.NO_FACE: HintCode.NO_FACE,
    Sight.SECOND_FACE: HintCode.MULTIPLE_FACES,
    Sight.TOO_SMALL: HintCode.FACE_TOO_SMALL,
    Sight.TOO_DARK: HintCode.TOO_DARK,
    Sight.TOO_BRIGHT: HintCode.TOO_BRIGHT,
    Sight.TURNED_AWAY: HintCode.FACE_TURNED,
}

# In the front end's unit, which is a training voice's. Speech is near 0.75, and traffic 0.35.
MIN_ARTICULATION = 0.42
# A cosine. The person's own mouth is near 0.97, a stranger's 0.94 and a hand under 0.6.
MIN_MOUTH_LIKENESS = 0.8

MIN_BITS_A_SECOND = 150_000  # owners lose score under 100,000, and a sender wavers
MAX_FINE_QUANTISER = 34  # x264's default quality gives up to 32, and owners lose score from 38


def obstacle(window: Features, speech: Array, spoken_frames: int) -> HintCode | None:
    """Looks at the newest media above all: old speech must not vouch for what is there now.

    `spoken_frames` counts all the speech that would be scored, which may begin before the window.
    """
    if len(window) <= FPS:
        return HintCode.LISTENING  # the tracks of a call seldom start together
    found = picture_obstacle(window[-FPS:]) or sound_obstacle(
        window[-RECENT_FRAMES:], speech[-RECENT_FRAMES:]
    )
    if found:
        return found
    if len(window) < MIN_MEDIA_SECONDS * FPS or spoken_frames < MIN_SPEECH_SECONDS * FPS:
        return HintCode.LISTENING
    return None


def picture_obstacle(features: Features) -> HintCode | None:
    sight = features.sight
    visible = features.visible
    if (sight == Sight.NO_PICTURE).all():
        return HintCode.NO_VIDEO if features.heard.any() else HintCode.NO_MEDIA
    if (sight == Sight.SECOND_FACE).any():
        return HintCode.MULTIPLE_FACES
    if visible.mean() < MIN_VISIBLE_SHARE:
        return _SIGHT_HINTS[Sight(int(np.bincount(sight[~visible]).argmax()))]
    steps = np.diff(features.landmarks[visible].astype(np.float32), axis=0)
    if np.quantile(np.abs(steps).mean((1, 2)), FROZEN_SHARE) < MIN_FACE_MOTION:
        return HintCode.FROZEN_VIDEO
    if (sight[visible] == Sight.TRACKED).mean() * FPS < MIN_FRAME_RATE:
        return HintCode.LOW_FRAME_RATE
    return None


def sound_obstacle(features: Features, speech: Array) -> HintCode | None:
    if not features.heard.any():
        return HintCode.NO_AUDIO
    if features.voice.sum() < MIN_RECENT_SPEECH_FRAMES:
        return HintCode.NO_SPEECH
    # Gaps count only within a voice: Opus may send nothing during a silence.
    if (features.voice & ~features.heard).mean() > MAX_LOST_VOICE_SHARE:
        return HintCode.POOR_CONNECTION
    if speech.sum() < MIN_RECENT_SPEECH_FRAMES:
        return HintCode.MOUTH_STILL
    return None


def without_noise(second: Features, front_end: FrontEnd) -> Features:
    """Unmarks a voice that has none of the changes in sound that lips make, such as traffic."""
    if not second.voice.any():
        return second
    changes = sound_changes(second, front_end)[second.voice]
    is_speech = np.sqrt(changes.mean()) >= MIN_ARTICULATION
    return replace(second, voice=second.voice & is_speech)


def sound_changes(features: Features, front_end: FrontEnd) -> Array:
    """For each frame, the power of the changes that lips make. Its root is the articulation."""
    sound = features.audio.astype(np.float32) @ front_end.to_sound
    power: Array = np.square(band(sound, np.ones_like(features.voice))).mean(1)
    return power


def covered_frames(window: Features, reference: Reference | None) -> Array:
    """Marks the frames in which the mouth is unlike the enrolled one, as when a hand covers it.

    The face mesh invents lips on a hand or a cup, so it takes the mouth's texture to tell. That is
    seen once a second. All that is said between the clear views either side is in doubt.
    """
    mouths = Mouths.rows(window)
    if not (enrolled := MouthTexture().enrolled(reference)) or not len(mouths):
        return np.zeros_like(window.voice)
    # The deepest layer knows a mouth best, and minds the light and the skin least.
    seen = mouths[:, -1].astype(np.float32)
    known = enrolled["mouth"][-1]
    likeness = seen @ known / (np.linalg.norm(seen, axis=1) * np.linalg.norm(known))
    views = np.flatnonzero(window.has_mouth)
    doubt = np.interp(np.arange(len(window)), views, likeness < MIN_MOUTH_LIKENESS)
    covered: Array = (doubt > 0) & (window.voice | window.has_mouth)
    return covered


class BitrateGate:
    """Keeps speech from being scored while a narrow link gives its picture too few bits.

    The codec then blurs the lips' motion, and an owner scores like a forgery. A small or calm
    picture needs few bits, so one that is finely quantised passes however few it has.
    """

    def __init__(self) -> None:
        self._bits: Counter[int] = Counter()
        self._quantisers: defaultdict[int, list[int]] = defaultdict(list)
        self._second = 0
        self._knows_sizes = False

    def note_picture(self, time: float, size: int, quantiser: int | None = None) -> None:
        self._knows_sizes = True
        if time >= self._second:
            self._bits[int(time)] += 8 * size
            if quantiser is not None:
                self._quantisers[int(time)].append(quantiser)

    def screen(self, second: Features) -> Features:
        """Takes each second of the call in turn. A face at rest needs few bits, and passes."""
        bits = self._bits.pop(self._second, 0)
        quantisers = self._quantisers.pop(self._second, None)
        self._second += 1
        shown = np.count_nonzero(second.sight != Sight.NO_PICTURE) / FPS
        is_enough = not self._knows_sizes or bits >= MIN_BITS_A_SECOND * shown
        is_fine = quantisers and np.mean(quantisers) <= MAX_FINE_QUANTISER
        if is_enough or is_fine or not speech_frames(second).any():
            return second
        sight = np.where(second.visible, Sight.NO_PICTURE, second.sight).astype(np.uint8)
        sight[0] = second.sight[0]  # so that the hint blames the link, and not the camera
        return replace(second, sight=sight)
