"""Tells a voice that has changed from one odd moment, over the windows of a call."""

from dataclasses import dataclass

from detector.checks.voice_match import VoiceMatch
from streaming.events import Score

# A doubt is evidence against the voice, times seconds of speech.
MAX_EVIDENCE = 3.0  # counted of one window, either way
# An odd moment stays in the window for 8 s, so alone it cannot reach this.
MAX_DOUBT = 40.0
MAX_DOUBT_AT_THE_END = 8.0  # when no more is coming that could clear it


@dataclass(frozen=True)
class VoiceHistory:
    """A cumulative sum that never falls below zero, so that a good start excuses nothing."""

    doubt: float = 0.0
    most_doubt: float = 0.0
    lowest: float = 0.0  # the evidence of the worst window

    @property
    def has_changed(self) -> bool:
        return self.most_doubt >= MAX_DOUBT or self.doubt >= MAX_DOUBT_AT_THE_END

    def after(self, score: Score) -> "VoiceHistory":
        evidence = score.evidence.get(VoiceMatch.name, 0.0)
        counted = max(-MAX_EVIDENCE, min(evidence, MAX_EVIDENCE))
        doubt = max(0.0, self.doubt - counted * score.new_speech)
        return VoiceHistory(doubt, max(self.most_doubt, doubt), min(self.lowest, evidence))
