"""Follows one face from frame to frame."""

from dataclasses import dataclass

import cv2
import numpy as np

from detector.face.company import Company
from detector.face.finder import find_faces, search_areas, tiles
from detector.face.geometry import OUTER_EYE_CORNERS
from detector.face.regions import Region
from detector.runtime import Runner
from detector.units import Array

CROP_PIXELS = 192
AVERAGED_FROM_PIXELS = 3 * CROP_PIXELS
# A second face counts when it is sure and near, and is no still picture.
SECOND_FACE_CONFIDENCE = 0.7
SECOND_FACE_SIZE = 0.5
NEARBY_CROPS = 5  # the side of a view in which a face of the tracked one's size is easily found
TILES_A_FRAME = 3
# In grey levels, over the face. A codec that refines a frozen picture mostly stays under it.
UNCHANGED_WITHIN = 0.15


@dataclass(frozen=True)
class Face:
    landmarks: Array  # [468,3], in picture pixels
    brightness: float  # of the middle of the face, from 0 to 255
    presence: float  # the mesh's log-odds that this is a face: about 25 for a clear, upright one
    region: Region


class FaceTracker:
    """Crops each frame where the last one's landmarks were, and searches only when they fail."""

    def __init__(self, runner: Runner, company: Company | None = None) -> None:
        self._runner = runner
        self.company = company or Company()
        self._region: Region | None = None
        self._picture: Array = np.zeros(0)
        self._face: Face | None = None
        self._failed_searches = 0
        self._is_still = False
        self._is_person = False  # for sure, and for as long as this face is tracked

    def track(self, picture: Array, may_search: bool = True) -> Face | None:
        """The face in the next frame. A picture that repeats the last gives the same object."""
        previous = self._picture
        self._picture = picture
        if picture.shape != previous.shape:
            self._region = None
        # Each crop follows the last landmarks, so a frozen face would seem to tremble for ever.
        if not (self._region and self._region.change(previous, picture) < UNCHANGED_WITHIN):
            self._face = self._follow(picture) or (self._search(picture) if may_search else None)
        return self._face

    def begin_with(self, picture: Array, rough: Region) -> Face | None:
        """Takes the first frame, in which the face to track is known to be here."""
        self._picture = picture
        self._face = self.settle_on(picture, rough)
        return self._face

    def settle_on(self, picture: Array, rough: Region) -> Face | None:
        """Starts to track a face. It looks twice, as a rough crop gives jumpy landmarks."""
        self._region = rough
        self._is_still = False
        self._is_person = False
        return self._follow(picture) and self._follow(picture)

    def sees_second_face(self, picture: Array) -> bool:
        """Looks for other people, and turns to one if the tracked face is not the caller's.

        Call it twice a second. A new face counts until the next look shows that it is still.
        """
        tracked = self._region
        if tracked is None:
            return False
        faces = self._other_faces(picture, tracked)
        if self._is_person and not faces:
            return False
        own, *others = self.company.look(picture, tracked, faces)
        self._is_still = own.is_still
        self._is_person |= own.is_surely_alive
        for other in others:
            is_far_nearer = tracked.side < SECOND_FACE_SIZE * other.region.side
            if other.has_moved and (own.is_still or is_far_nearer):
                self._face = self.settle_on(picture, other.region)
                return True  # so that the frames of two faces never touch
        smallest = SECOND_FACE_SIZE * tracked.side if own.has_moved else 0
        return any(not other.is_still and other.region.side >= smallest for other in others)

    def _other_faces(self, picture: Array, tracked: Region) -> list[Region]:
        """While the tracked face may be a portrait, any other may be the caller."""
        whole, *zoomed = search_areas(picture)
        nearby = Region(tracked.x, tracked.y, NEARBY_CROPS * tracked.side)
        areas = [whole, nearby] if nearby.side < whole.side else [whole]
        if self._is_still and not self._is_person:
            areas += zoomed
        smallest = SECOND_FACE_SIZE * tracked.side if self._is_person else 0
        found: list[Region] = []
        for area in areas:
            for face in find_faces(self._runner, picture, area, SECOND_FACE_CONFIDENCE):
                if face.side >= smallest and not any(map(face.overlaps, [tracked, *found])):
                    found.append(face)
        return sorted(found, key=lambda face: -face.side)

    def _search(self, picture: Array) -> Face | None:
        # A few parts a frame keep an empty room about as cheap as a face.
        whole, *zoomed = search_areas(picture)
        areas = [whole, zoomed[self._failed_searches % len(zoomed)]]
        if small := tiles(picture):
            first = self._failed_searches * TILES_A_FRAME
            areas += [small[(first + step) % len(small)] for step in range(TILES_A_FRAME)]
        for area in areas:
            found = find_faces(self._runner, picture, area)
            rough = next((x for x in found if not self.company.is_portrait(picture, x)), None)
            if rough and (face := self.settle_on(picture, rough)):
                return face
        self._failed_searches += 1
        return None

    def _follow(self, picture: Array) -> Face | None:
        region = self._region
        self._region = None
        if region is None:
            return None
        crop = _crop(picture, region)
        points, presence = self._runner.run("face_mesh", crop=crop[None])
        if presence[0] <= 0:
            return None

        to_picture = region.to_picture(CROP_PIXELS)
        # One row an axis, as numpy reduces along rows several times as fast.
        xy = to_picture[:, :2] @ points[0, :, :2].T + to_picture[:, 2:]
        depth = points[0, :, 2] * (region.side / CROP_PIXELS)
        left, right = OUTER_EYE_CORNERS
        self._region = Region.around(xy.min(1), xy.max(1), xy[:, right] - xy[:, left])
        brightness = sum(cv2.mean(crop[64:128, 64:128])) / 3
        return Face(np.vstack([xy, depth]).T, brightness, presence.item(), self._region)


def _crop(picture: Array, region: Region) -> Array:
    """The mesh's input. A large face is averaged down, as sampling would keep all its grain."""
    if region.side < AVERAGED_FROM_PIXELS:
        return region.crop(picture, CROP_PIXELS)
    large = region.crop(picture, 2 * CROP_PIXELS)
    return cv2.resize(large, (CROP_PIXELS, CROP_PIXELS), interpolation=cv2.INTER_AREA)
