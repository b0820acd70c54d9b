"""The window that is scored: a call's last 8 s of speech, however long the pauses within it."""

from dataclasses import replace

import numpy as np

from detector.features import Features
from detector.measures.speech import near_speech
from detector.units import FPS, WINDOW_FRAMES, Array

UNSETTLED_FRAMES = 3 * FPS  # the gates look ahead, so they may still change their minds on these
MIN_CUT_FRAMES = FPS  # cut from a pause that ends an answer


class RecentSpeech:
    """Keeps speech with half a second around it, as `without_pauses` does for a whole clip."""

    def __init__(self) -> None:
        self.features: Features | None = None  # its `voice` marks the speech
        self.numbers = np.zeros(0, int)  # of its frames, counted from the connection's first

    def update(self, buffer: Features, speech: Array, end: int) -> Features:
        """Takes the gated buffer, whose frames are numbered up to `end`, and gives the window."""
        numbers = np.arange(end - len(buffer), end)
        is_new = near_speech(speech) & (numbers >= end - UNSETTLED_FRAMES)
        parts = [replace(buffer, voice=speech)[is_new]]
        is_settled = self.numbers < end - UNSETTLED_FRAMES
        if self.features is not None:
            parts.insert(0, self.features[is_settled])
        self.features = Features.join(parts)[-WINDOW_FRAMES:]
        self.numbers = np.concatenate([self.numbers[is_settled], numbers[is_new]])[-WINDOW_FRAMES:]
        return self.features

    def last_answer(self) -> Features | None:
        """What was said since the last pause, if the window reaches back beyond that."""
        cuts = np.flatnonzero(np.diff(self.numbers) > MIN_CUT_FRAMES)
        return self.features[cuts[-1] + 1 :] if self.features and len(cuts) else None

    def forget(self, until: int) -> None:
        """Drops the frames before this one."""
        if self.features is not None:
            self.features = self.features[self.numbers >= until]
            self.numbers = self.numbers[self.numbers >= until]
