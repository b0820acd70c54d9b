"""Puts the two tracks of a call, each with a clock of its own, on one timeline."""

from dataclasses import dataclass
from typing import Literal

Kind = Literal["audio", "video"]

# Nothing arrives before it is sent: the track's first frame was slow, or its timestamps jumped.
MAX_SECONDS_AHEAD = 0.06
# A second waits only so long for its media. A stall passes, but a slower path has to be followed.
LATE_SECONDS = 0.9
LATE_FOR_SECONDS = 2.0
MAX_SECONDS_BEHIND = 3.0
MAX_REPORTED_SHIFT = 1.5
MIN_SHIFT = 0.02  # each shift is a click in the sound, so small ones are left alone


@dataclass
class _Track:
    """Where its arrival puts a track."""

    offset: float
    sender_start: float | None = None
    _late_since: float | None = None
    _least_late: float = 0.0

    def follow(self, track_time: float, arrival: float) -> None:
        late = arrival - track_time - self.offset
        if not -MAX_SECONDS_AHEAD <= late <= MAX_SECONDS_BEHIND:
            self.offset = arrival - track_time
            self._late_since = None
        elif late <= LATE_SECONDS:
            self._late_since = None
        elif self._late_since is None:
            self._late_since = arrival
            self._least_late = late
        else:
            self._least_late = min(self._least_late, late)
            if arrival - self._late_since >= LATE_FOR_SECONDS:
                self.offset = self.offset + self._least_late
                self._late_since = None


class TrackAligner:
    """Keeps each track near its arrival, then moves the sound to match sender reports."""

    def __init__(self) -> None:
        self._tracks: dict[Kind, _Track] = {}
        self._sound_offset: float | None = None  # as the reports have it

    def place(
        self, kind: Kind, track_time: float, arrival: float, sender_start: float | None
    ) -> float:
        """A frame's time on the call's timeline, which is that of `arrival`.

        `sender_start` is the sender's wall clock at this track's time zero, once it is reported.
        """
        track = self._tracks.setdefault(kind, _Track(arrival - track_time))
        track.follow(track_time, arrival)
        if sender_start is not None:
            track.sender_start = sender_start
        return track_time + (self._offset_of_sound(track) if kind == "audio" else track.offset)

    def _offset_of_sound(self, sound: _Track) -> float:
        picture = self._tracks.get("video")
        if picture is None or picture.sender_start is None or sound.sender_start is None:
            return sound.offset
        reported = picture.offset + (sound.sender_start - picture.sender_start)
        if abs(reported - sound.offset) > MAX_REPORTED_SHIFT:
            return sound.offset
        if self._sound_offset is None or abs(reported - self._sound_offset) >= MIN_SHIFT:
            self._sound_offset = reported
        return self._sound_offset
