"""Is this the voice of the enrolment? Most live face swaps come with the forger's own.

A voice can be cloned, so a match vouches for nothing. A cold can change one, so a mismatch alone
accuses nobody.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from detector.checks.base import Footage, Readings, VetoCheck, Window, Wording
from detector.features import Extractor, RawSecond
from detector.measures.speech import share_around
from detector.reference import Enrolled
from detector.runtime import Runner
from detector.units import FPS, VOICE_SAMPLES, VOICE_VALUES, Array
from detector.weights.voice_space import shipped_space

MIN_VOICED_FRAMES = 10  # of a second: fewer are one syllable
MIN_OWN_SHARE = 0.6  # of the second around a still. The rest may be the agent's voice
MIN_SECONDS = 3  # of those, in a window and in an enrolment
MIN_SECONDS_OF_A_CLIP = 8  # for its voice to count on its own
# The likeness that about 97% of owners reach on another day and microphone, by seconds of speech.
# In fewer seconds, what is said blurs who says it.
SAME_VOICE_FROM = {3: 0.40, 7: 0.48}
LOG_ODDS_A_UNIT = 20.0  # of likeness


class Voices(Extractor):
    """The voice encoder's output for the voiced part of each second."""

    name = "voices"
    shape = (VOICE_VALUES,)
    reads_sound = True

    def extract(self, second: RawSecond) -> Iterator[Array]:
        for _ in second.stills:
            yield encode_voices(self._runner, second.samples[None], second.voice[None])[0]


class Likeness(NamedTuple):
    cosine: float
    seconds: int  # of the window's speech that it rests on


class VoiceMatch(VetoCheck[Likeness]):
    name = "voice_match"
    extractors = (Voices,)
    accuses_alone = False
    wording = Wording(
        title="Voice match",
        passed="The voice was like the enrolled one. That proves nothing: voices can be cloned.",
        failed="The voice was unlike the enrolled one, in all of the call or in a part.",
        not_run="It needs a profile that holds the voice, and a few seconds of speech.",
    )

    def enrol(self, footage: Footage) -> Enrolled | None:
        """The mean voice, and that of each long clip, which may be from another microphone."""
        clips = [own_voices(clip) for clip in footage.whole]
        if len(whole := np.concatenate(clips)) < MIN_SECONDS:
            return None
        long = [own for own in clips if MIN_SECONDS_OF_A_CLIP <= len(own) < len(whole)]
        return {"voices": np.array([own.mean(0) for own in (whole, *long)])}

    def read(self, window: Window, enrolled: Enrolled | None) -> Likeness | None:
        if not enrolled or len(voices := own_voices(window)) < MIN_SECONDS:
            return None
        cosines = shipped_space().likeness(enrolled["voices"], voices.mean(0))
        return Likeness(float(cosines.max()), len(voices))

    def veto(self, reading: Likeness, readings: Readings) -> float:
        bar = np.interp(reading.seconds, list(SAME_VOICE_FROM), list(SAME_VOICE_FROM.values()))
        return LOG_ODDS_A_UNIT * (reading.cosine - float(bar))


def encode_voices(runner: Runner, seconds: Array, voice: Array) -> Array:
    """Samples [N,16000] and their marks [N,25] to [N,256], or to zeros if too little is voiced."""
    voices = np.zeros((len(seconds), VOICE_VALUES), np.float32)
    if len(spoken := np.flatnonzero(voice.sum(1) >= MIN_VOICED_FRAMES)):
        # Each is repeated to the length that the encoder learned on.
        samples = [np.resize(seconds[x].reshape(FPS, -1)[voice[x]], VOICE_SAMPLES) for x in spoken]
        voices[spoken] = runner.run("voice_encoder", samples=np.array(samples))[0]
    return voices


def own_voices(window: Window) -> Array:
    """The encoded seconds that are mostly the speech of the person in view."""
    voices = Voices.rows(window.features)
    shares = share_around(window.speech)[window.features.has_mouth]
    own: Array = voices[voices.any(1) & (shares >= MIN_OWN_SHARE)].astype(np.float32)
    return own
