"""Tells the caller's voice from any other that the microphone picks up, such as the agent's.

A mouth that talks makes a voice the caller's, however faint it is and whether or not it is in step.
So dubbed sound is scored. The sound decides only where the lips move too little to tell.
"""

from dataclasses import replace

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from detector.face.geometry import mouth_opening
from detector.features import Features
from detector.measures.filters import JITTER_WIDTH, SYLLABLE_WIDTH, band, smooth
from detector.measures.speech import Loudness, speech_frames
from detector.measures.traits import describe
from detector.units import FPS, WINDOW_FRAMES, Array
from detector.weights.checkpoint import FrontEnd
from streaming.gates import MIN_RECENT_SPEECH_FRAMES, RECENT_FRAMES, sound_changes, without_noise
from streaming.hints import HintCode

CONTEXT_FRAMES = 4 * FPS
QUICK_WIDTH = 1.2  # in frames. Consonants are this quick. A smile, a nod or a breath is slower
# Of `lip_motion`. Speech is near 0.005, and a listener near 0.0004.
EVEN_MOTION = 0.0008  # speaks neither for the caller nor against
TALKING_MOTION = 0.002  # kept up for half a second
CLEAR_MOTION = 0.003  # likewise. The caller's level is learned only from such speech
# Some generators make no quick movements. Their syllables give them away, if they go on for long.
SLOW_TALKING_MOTION = 0.017
SLOW_TALKING_FRAMES = 3 * FPS

# Each frame gives evidence that the voice is the caller's. These are its bounds.
BY_LIPS = (-1.0, 2.75)
BY_LEVEL = {-9.0: -0.85, -1.0: 0.3}  # by decibels over the caller's level
BY_ARTICULATION = {0.6: -1.0, 0.72: 0.0}  # typing and music are near 0.6, and speech near 0.8
WHILE_TALKING = 0.6  # at least
WITHOUT_A_VOICE = 0.25  # or without a face. It leaves the ends of the caller's words alone
TURN_COST = 13.0  # the evidence that a change of speaker needs
# Lips part before an answer and close after it. A sound that is so faint there is not yet theirs.
EDGE_FRAMES = 8
EDGE_DB = 8.0  # under the caller's level

SYLLABLE_FRAMES = 9
LEVEL_QUANTILE = 0.75
LEVEL_FRAMES = (20, 4 * FPS)  # the least and the most. Few, so that it follows a change of gain
FAINT_DB = 3.0  # under the caller's level
MIN_ECHO_FRAMES = 2 * FPS

SYNC_FRAMES = (3 * FPS, 6 * FPS)  # the least and the most
IN_STEP = 0.25  # of `Sync.agreement`. Chance gives under 0.22, and real speech over 0.3


class OwnVoiceGate:
    """Takes each second of a call in turn. The next second may change what it found in the last.

    `others` marks the frames in which someone or something else has the word, and `echo` those of
    them that are not known to be as loud as the caller. Both end with the newest frame, and reach
    back over a window and a second.
    """

    def __init__(self, front_end: FrontEnd) -> None:
        self.others = np.zeros(0, bool)
        self.echo = np.zeros(0, bool)
        self.level: float | None = None  # of the caller's voice, once they have talked
        self._front_end = front_end
        self._even_motion = EVEN_MOTION
        self._recent: Features | None = None
        self._unsettled = 0  # the frames of the last second
        self._levels = np.zeros(0)
        self._doubted: Features | None = None
        self._other_frames = 0
        self._echo_frames = 0

    @property
    def has_other_voice(self) -> bool:
        """Whether a voice that is not the caller's has been heard for a while, at any level."""
        return self._other_frames >= MIN_ECHO_FRAMES

    @property
    def has_echo(self) -> bool:
        """Whether a fainter voice than the caller's has kept leaking into this call."""
        return self._echo_frames >= MIN_ECHO_FRAMES

    def add(self, second: Features) -> None:
        recent = self._recent = _extended(self._recent, second, CONTEXT_FRAMES)
        frames = np.arange(len(recent))
        is_open = frames >= len(recent) - len(second) - self._unsettled
        settles = is_open & (frames < len(recent) - len(second))
        voiced = recent.voice & recent.visible
        motion = lip_motion(recent, QUICK_WIDTH)
        levels = _levels(recent)

        is_clear = voiced & (kept_up(motion, FPS) > CLEAR_MOTION)
        least, most = LEVEL_FRAMES
        if len(known := np.append(self._levels, levels[is_clear & is_open])[-most:]) >= least:
            self.level = float(np.quantile(known, LEVEL_QUANTILE))
        self._levels = np.append(self._levels, levels[is_clear & settles])[-most:]

        evidence = self._evidence(recent, motion, levels)
        others = ~_is_callers_turn(np.where(voiced, evidence, WITHOUT_A_VOICE))
        if self.level is not None:
            others |= _edges(others & voiced, voiced & (levels < self.level - EDGE_DB))
        if self._follows_the_voice(recent, others & settles):
            others[:] = False
        is_echo = not is_as_loud(replace(recent, voice=voiced & others), self.level)
        leaked = int(np.sum(voiced & others & settles))
        self._other_frames += leaked
        if is_echo and self.level is not None:
            self._echo_frames += leaked
        self.others = self._revised(self.others, others[is_open])
        self.echo = self._revised(self.echo, others[is_open] & is_echo)
        self._unsettled = len(second)

    def hint(self, voice: Array) -> HintCode | None:
        """Names the other voice, if there is one just now. `voice` ends with the newest frame."""
        heard = voice[-RECENT_FRAMES:]
        if np.sum(heard & self.others[-len(heard) :]) < MIN_RECENT_SPEECH_FRAMES:
            return None
        return HintCode.ECHO if self.has_echo else HintCode.MOUTH_STILL

    def _evidence(self, recent: Features, motion: Array, levels: Array) -> Array:
        evidence: Array = np.log(motion / self._even_motion + 1e-6).clip(*BY_LIPS)
        if self.level is not None:
            evidence += self._by_level(levels - self.level)
            # The faint ends of words have little articulation too, so only loud sound is asked.
            is_loud = recent.voice & (levels > max(0, self.level - EDGE_DB))
            changes = sound_changes(recent, self._front_end)[:, None]
            articulation = np.sqrt(smooth(changes, is_loud, SYLLABLE_WIDTH)[:, 0])
            evidence += is_loud * _along(BY_ARTICULATION, articulation)

        slow = lip_motion(recent, SYLLABLE_WIDTH)
        syllables = np.minimum(kept_up(slow, FPS), kept_up(slow, SLOW_TALKING_FRAMES))
        is_talking = (kept_up(motion, FPS) > TALKING_MOTION) | (syllables > SLOW_TALKING_MOTION)
        return np.where(is_talking, evidence.clip(WHILE_TALKING), evidence)

    def _by_level(self, decibels_over: Array) -> Array:
        return _along(BY_LEVEL, decibels_over)

    def _follows_the_voice(self, recent: Features, others: Array) -> bool:
        """Whether the lips have kept time with what was taken for another's voice.

        Then it is the caller who mumbles, or a forgery whose lips were damped to go unscored.
        """
        least, most = SYNC_FRAMES
        if not others.any():
            return False
        if (doubted := others & speech_frames(recent)).any():
            self._doubted = _extended(self._doubted, recent[doubted], most)
        if self._doubted is None or len(self._doubted) < least:
            return False
        return describe(self._doubted, self._doubted.voice, self._front_end).sync >= IN_STEP

    def _revised(self, marks: Array, newest: Array) -> Array:
        settled = marks[: len(marks) - self._unsettled]
        return np.append(settled, newest)[-WINDOW_FRAMES - FPS :]


def own_speech(clip: Features, front_end: FrontEnd) -> Features:
    """A whole clip without the noise and the other voices that a call's gates would leave out."""
    gate = OwnVoiceGate(front_end)
    others = np.zeros_like(clip.voice)
    voice = clip.voice.copy()
    for start in range(0, len(clip), FPS):
        second = clip[start : start + FPS]
        end = start + len(second)
        gate.add(second)
        others[end - len(gate.others) : end] = gate.others
        voice[start:end] = without_noise(second, front_end).voice
    return replace(clip, voice=voice).without_speech(others)


def is_as_loud(features: Features, level: float | None) -> bool:
    """Whether there is a voice that is known to be about as loud as a caller at this level."""
    if level is None or not features.voice.any():
        return False
    return bool(np.quantile(_levels(features)[features.voice], LEVEL_QUANTILE) > level - FAINT_DB)


def _along(line: dict[float, float], values: Array) -> Array:
    found: Array = np.interp(values, [*line], [*line.values()])
    return found


def _is_callers_turn(evidence: Array) -> Array:
    """The turns that fit the evidence best, as Viterbi's algorithm finds them for two states."""

    def carried(values: Array) -> Array:
        """What the frames before each one say of it."""
        sums = [0.0]
        for value in values[:-1].tolist():
            sums.append(min(max(sums[-1] + value, -TURN_COST), TURN_COST))
        return np.array(sums)

    is_callers: Array = carried(evidence) + evidence + carried(evidence[::-1])[::-1] >= 0
    return is_callers


def _edges(turns: Array, is_faint: Array) -> Array:
    """Widens the turns by a few frames, as long as those are faint."""
    for _ in range(EDGE_FRAMES):
        padded = np.pad(turns, 1)
        turns = turns | (is_faint & (padded[:-2] | padded[2:]))
    return turns


def lip_motion(features: Features, width: float) -> Array:
    """For each frame, the size of the changes in `mouth_opening` that are quicker than `width`."""
    visible = features.visible
    changes = band(mouth_opening(features.landmarks)[:, None], visible, JITTER_WIDTH, width)
    return smooth(np.abs(changes), visible, 1.0)[:, 0]


def kept_up(motion: Array, frames: int) -> Array:
    """The median around each frame. Unlike a mean, it does not carry speech into a pause."""
    around = sliding_window_view(np.pad(motion, frames // 2, "reflect"), frames)
    median: Array = np.median(around, 1)
    return median


def _levels(features: Features) -> Array:
    """The loudness, with the dips between syllables filled in."""
    loudness = Loudness.rows(features).astype(np.float32)[:, None]
    return cv2.morphologyEx(loudness, cv2.MORPH_CLOSE, np.ones((SYLLABLE_FRAMES, 1)))[:, 0]


def _extended(features: Features | None, more: Features, frames: int) -> Features:
    return (more if features is None else Features.join([features, more]))[-frames:]
