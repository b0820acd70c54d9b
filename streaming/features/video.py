"""The video half of the features: tracks each frame once, as it arrives."""

from dataclasses import dataclass, field, replace
from typing import NamedTuple, Protocol

import cv2
import numpy as np

from detector.face.flow import contrast_of, crop_face, white_share
from detector.face.geometry import degrees_from_frontal, mouth_opening, radius_of
from detector.face.grain import GrainMeter
from detector.face.tracker import Face
from detector.features import Sight, Still
from detector.units import FPS, LANDMARKS, Array
from streaming.features.exposure import Exposure

MAX_BRIDGED_FRAMES = 3
MIN_RADIUS_PIXELS = 22  # a face about 65 pixels wide
MIN_BRIGHTNESS = 22
MIN_CONTRAST = 5  # in grey levels. Under it, a gain raises only the codec's rounding
MAX_WHITE_SHARE = 0.5
MAX_GRAIN = 0.115  # a lit face is near 0.04. Owners begin to look forged from about here
MAX_BLACK = 4  # browsers send black for a camera that is off, and a codec rounds it
THUMBNAIL_STEP = 16  # in pixels, for a look at the whole picture
MAX_DEGREES_FROM_FRONTAL = 45
SECOND_FACE_EVERY_FRAMES = FPS // 2


@dataclass(frozen=True)
class FrameObservation:
    sight: Sight
    landmarks: Array = field(default_factory=lambda: np.zeros((LANDMARKS, 3), np.float32))
    placement: Array = field(default_factory=lambda: np.zeros(3, np.float32))
    crop: Array | None = None  # of a face that can be used


class _OpenMouth(NamedTuple):
    opening: float
    slot: int
    still: Still


class Tracker(Protocol):
    def track(self, slot: int, picture: Array) -> tuple[Array, Face | None]:
        """The picture as it was turned, and the face in it."""

    def sees_second_face(self, picture: Array) -> bool: ...


class VideoFeatures:
    def __init__(self, tracker: Tracker) -> None:
        self._tracker = tracker
        self._exposure = Exposure()
        self._grain_meter = GrainMeter()
        self._grain = 0.0
        self._frames: dict[int, FrameObservation] = {}
        self._widest_mouths: dict[int, _OpenMouth] = {}  # by second
        self._last_slot = -1
        self._last_face: Face | None = None
        self._next_count_slot = 0
        self._sees_second_face = False

    def see(self, slot: int, uncorrected: Array) -> None:
        thumbnail = uncorrected[::THUMBNAIL_STEP, ::THUMBNAIL_STEP]
        if thumbnail.max() <= MAX_BLACK:
            return
        picture, face = self._tracker.track(slot, self._exposure.correct(uncorrected))
        if face and face is not self._last_face:
            self._grain = self._grain_meter.measure(picture, face.region)
        if face and slot >= self._next_count_slot:
            # The gain that suits a dim caller would turn a lit face beside them white.
            self._sees_second_face = self._tracker.sees_second_face(uncorrected)
            self._next_count_slot = slot + SECOND_FACE_EVERY_FRAMES
        frame = self._judge(picture, face) if face else self._faceless(thumbnail)
        self._frames[slot] = frame
        if frame.sight in (Sight.NO_FACE, Sight.TOO_BRIGHT):
            self._exposure = Exposure()  # the light may have come on
        if face and face is self._last_face:  # no new picture: the next one bridges it, if soon
            self._frames[slot] = replace(frame, sight=max(Sight.BRIDGED, frame.sight))
            return
        if face and frame.sight == Sight.TRACKED:
            opening = float(mouth_opening(face.landmarks))
            mouth = _OpenMouth(opening, slot, Still(picture, face.landmarks))
            if opening >= self._widest_mouths.get(slot // FPS, mouth).opening:
                self._widest_mouths[slot // FPS] = mouth
        self._bridge(self._last_slot, slot)
        self._last_slot = slot
        self._last_face = face

    def take(self, second: int) -> list[FrameObservation]:
        slots = range(second * FPS, (second + 1) * FPS)
        taken = [self._frames.get(slot) or FrameObservation(Sight.NO_PICTURE) for slot in slots]
        # The last few stay, as the near end of a bridge into the next second.
        keep_from = slots.stop - MAX_BRIDGED_FRAMES - 1
        self._frames = {slot: kept for slot, kept in self._frames.items() if slot >= keep_from}
        return taken

    def take_still(self, second: int) -> dict[int, Still]:
        """That second's still if it has one, by its frame within the second."""
        widest = self._widest_mouths.pop(second, None)
        return {widest.slot % FPS: widest.still} if widest else {}

    def _judge(self, picture: Array, face: Face) -> FrameObservation:
        centre = face.landmarks.mean(0)
        centred = face.landmarks - centre
        radius = radius_of(centred)
        crop = crop_face(picture, face.landmarks)
        brightness, contrast = self._exposure.follow(face.brightness, contrast_of(crop))
        is_dim = brightness < MIN_BRIGHTNESS or contrast < MIN_CONTRAST
        if self._sees_second_face:
            sight = Sight.SECOND_FACE
        elif radius < MIN_RADIUS_PIXELS:
            sight = Sight.TOO_SMALL
        elif white_share(crop) > MAX_WHITE_SHARE:
            sight = Sight.TOO_BRIGHT
        elif is_dim or self._grain > MAX_GRAIN:
            sight = Sight.TOO_DARK
        elif degrees_from_frontal(centred) > MAX_DEGREES_FROM_FRONTAL:
            sight = Sight.TURNED_AWAY
        else:
            sight = Sight.TRACKED
        placement = np.array([*centre[:2], radius], np.float32)
        return FrameObservation(
            sight, centred / radius, placement, crop if sight == Sight.TRACKED else None
        )

    def _faceless(self, thumbnail: Array) -> FrameObservation:
        is_dark = thumbnail.mean() < MIN_BRIGHTNESS
        return FrameObservation(Sight.TOO_DARK if is_dark else Sight.NO_FACE)

    def _bridge(self, start: int, end: int) -> None:
        """Fills the few slots that a slow camera leaves between two frames."""
        before = self._frames.get(start)
        after = self._frames[end]
        if before is None or end - start - 1 > MAX_BRIDGED_FRAMES:
            return
        for slot in range(start + 1, end):
            share = (slot - start) / (end - start)
            crop = None
            if before.crop is not None and after.crop is not None:
                crop = cv2.addWeighted(before.crop, 1 - share, after.crop, share, 0)
            self._frames[slot] = FrameObservation(
                max(Sight.BRIDGED, before.sight, after.sight),  # a fault at either end wins
                before.landmarks + share * (after.landmarks - before.landmarks),
                before.placement + share * (after.placement - before.placement),
                crop,
            )
