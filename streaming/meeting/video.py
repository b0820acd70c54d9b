"""The video half of a meeting's features."""

import numpy as np

from detector.face.geometry import mouth_opening
from detector.features import Sight, Still
from detector.measures.speech import MIN_MOUTH_MOTION
from detector.units import Array
from streaming.features.video import FrameObservation, VideoFeatures
from streaming.meeting.follower import Follower


class MeetingVideo(VideoFeatures):
    """Holds only the frames that the follower has confirmed."""

    def __init__(self, follower: Follower) -> None:
        super().__init__(follower)
        self._follower = follower
        self._lips_moved = False  # in the second that was taken last

    def take(self, second: int) -> list[FrameObservation]:
        for slots in self._follower.confirm():
            self._frames |= {x: FrameObservation(Sight.NO_FACE) for x in self._frames if x in slots}
            self._widest_mouths = {
                k: x for k, x in self._widest_mouths.items() if x.slot not in slots
            }
        frames = super().take(second)
        seen = np.array([frame.landmarks for frame in frames if frame.sight <= Sight.BRIDGED])
        self._lips_moved = len(seen) > 0 and mouth_opening(seen).std() > MIN_MOUTH_MOTION
        return frames

    def take_still(self, second: int) -> dict[int, Still]:
        """None while the lips rest. Without a still, no print is taken of the voice."""
        still = super().take_still(second)
        return still if self._lips_moved else {}

    def _faceless(self, thumbnail: Array) -> FrameObservation:
        return FrameObservation(Sight.NO_FACE)  # a dark layout says nothing of the person's light
