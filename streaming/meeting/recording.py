"""What a whole recording of a meeting shows before it is judged."""

from collections.abc import Iterable, Iterator

import av

from detector.examiner import Examiner
from detector.face.finder import find_faces, gallery_areas
from detector.runtime import Runner
from detector.units import Array
from streaming.events import Point
from streaming.media.frames import Media, PictureConverter
from streaming.meeting.appearance import Appearance, Matcher
from streaming.meeting.choice import Meeting
from streaming.meeting.follower import LOOKS_AT_ANOTHER, MIN_CONFIDENCE
from streaming.meeting.track import Track

LOOK_EVERY_SECONDS = 1.0


def meeting_in(recording: Iterable[Media], examiner: Examiner, point: Point | None) -> Meeting:
    """Looks ahead, as a speaker view shows a bystander alone for as long as they talk."""
    if point:
        return Meeting(point)
    return Meeting(by_being_alone=not _shows_several_people(recording, examiner))


def _shows_several_people(recording: Iterable[Media], examiner: Examiner) -> bool:
    matcher = Matcher(examiner)
    first: Appearance | None = None
    at_another = 0
    for picture in _pictures(recording):
        if len(tracks := _up_to_two_faces(examiner.runner, picture)) > 1:
            return True
        if not (tracks and (seen := tracks[0].measure(matcher))):
            continue
        if first and matcher.is_another(seen, first):
            at_another += 1
        else:
            at_another = 0
            first = Appearance.mean([first, seen]) if first else seen
        if at_another >= LOOKS_AT_ANOTHER:
            return True
    return False


def _pictures(recording: Iterable[Media]) -> Iterator[Array]:
    converter = PictureConverter()
    due = 0.0
    for media in recording:
        if isinstance(media.frame, av.VideoFrame) and media.time >= due:
            due = media.time + LOOK_EVERY_SECONDS
            yield converter.convert(media.frame, media.pixel_aspect)


def _up_to_two_faces(runner: Runner, picture: Array) -> list[Track]:
    tracks: list[Track] = []
    for area in gallery_areas(picture):
        for face in find_faces(runner, picture, area, MIN_CONFIDENCE):
            if tracks and face.overlaps(tracks[0].face.region):
                continue
            track = Track.begin(runner, picture, face)
            if track and not any(track.face.region.overlaps(x.face.region) for x in tracks):
                tracks.append(track)
            if len(tracks) > 1:
                return tracks
    return tracks
