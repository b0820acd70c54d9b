"""Puts the two tracks of a call, each with a clock of its own, on one timeline."""

from typing import Literal

Kind = Literal["audio", "video"]

# A timestamp this far from its arrival has jumped, or comes from a clock that runs wrong.
MAX_SECONDS_AHEAD = 2.0
MAX_SECONDS_BEHIND = 3.0
MAX_REPORTED_SHIFT = 1.5
MIN_SHIFT = 0.02  # each shift is a click in the sound, so small ones are left alone


class TrackAligner:
    """Starts each track where it first arrives, then moves the sound to match sender reports."""

    def __init__(self) -> None:
        self._offsets: dict[Kind, float] = {}
        self._sender_starts: dict[Kind, float] = {}

    def place(
        self, kind: Kind, track_time: float, arrival: float, sender_start: float | None
    ) -> float:
        """A frame's time on the call's timeline, which is that of `arrival`.

        `sender_start` is the sender's wall clock at this track's time zero, once it is reported.
        """
        offset = self._offsets.setdefault(kind, arrival - track_time)
        if not -MAX_SECONDS_BEHIND <= track_time + offset - arrival <= MAX_SECONDS_AHEAD:
            self._offsets[kind] = arrival - track_time
        if sender_start is not None:
            self._sender_starts[kind] = sender_start
        if kind == "audio" and len(self._sender_starts) == 2:
            lead = self._sender_starts["audio"] - self._sender_starts["video"]
            reported = self._offsets["video"] + lead
            is_plausible = abs(track_time + reported - arrival) <= MAX_REPORTED_SHIFT
            if is_plausible and abs(reported - self._offsets["audio"]) >= MIN_SHIFT:
                self._offsets["audio"] = reported
        return track_time + self._offsets[kind]
