"""Chooses the frames of a connection that a reviewer needs, and keeps them as JPEG."""

import logging
from collections import deque
from concurrent.futures import ThreadPoolExecutor

import av
import cv2
import numpy as np

from detector.face.geometry import EYELIDS, OUTER_EYE_CORNERS
from detector.features import Features
from detector.units import FPS
from server.evidence.service import EvidenceService
from server.telemetry.faults import log_fault
from storage.evidence import Kind
from streaming.events import Score, concern_of
from streaming.media.frames import Media, PictureConverter
from streaming.pipeline import Second

FRAMES_A_SECOND = 4  # to choose from
HELD_SECONDS = 2
MAX_SIDE = 1280
JPEG_QUALITY = 90
FLAGGED_AT = (2, 5, 10, 20, 60)  # the seconds of a stretch. A report flags none shorter than 2
MAX_FLAGGED = 100
FRAMES_OF_AN_ANSWER = 3

log = logging.getLogger(__name__)


class Stills:
    """For the call's own thread. `start` places the connection's time zero in the call."""

    def __init__(self, evidence: EvidenceService, session_id: str, start: float) -> None:
        self._evidence = evidence
        self._session_id = session_id
        self._start = start
        self._recent: deque[Media] = deque(maxlen=FRAMES_A_SECOND * HELD_SECONDS)
        self._writer = ThreadPoolExecutor(1)
        self._converter = PictureConverter(MAX_SIDE)
        self._has_face = False
        self._concern = "fine"
        self._concern_seconds = 0
        self._flagged = 0
        self._of_this_answer = 0

    def see(self, media: Media) -> None:
        is_due = not self._recent or media.time - self._recent[-1].time >= 1 / FRAMES_A_SECOND
        if is_due and isinstance(media.frame, av.VideoFrame):
            self._recent.append(media)

    def note(self, second: Second, is_challenged: bool) -> None:
        event = second.event
        if isinstance(event, Score) and not self._has_face:
            self._has_face = self._keep("face", second)

        concern = concern_of(event)
        self._concern_seconds = 1 + self._concern_seconds * (concern == self._concern)
        self._concern = concern
        accuses = self._concern_seconds == 1 and concern == "failed" and event.verdict == "suspect"
        is_due = concern != "fine" and (accuses or self._concern_seconds in FLAGGED_AT)
        if is_due and self._flagged < MAX_FLAGGED:
            self._flagged += self._keep("flagged", second)

        is_answering = is_challenged and second.features.voice.any()
        is_unseen = second.answered and not self._of_this_answer
        if is_unseen or (is_answering and self._of_this_answer < FRAMES_OF_AN_ANSWER):
            self._of_this_answer += self._keep("challenge", second)
        if second.answered:
            self._of_this_answer = 0

    def close(self) -> None:
        """Blocks until all are stored. A caller who was never scored has a `face` too."""
        if self._recent and not self._has_face:
            self._writer.submit(self._store, "face", self._recent[-1])
        self._writer.shutdown()

    def _keep(self, kind: Kind, second: Second) -> bool:
        """Takes the second's best frame. False if it had none."""
        features = second.features
        begin = second.event.window.end - self._start - len(features) / FPS
        rows = [(round((media.time - begin) * FPS), media) for media in self._recent]
        if not (inside := [pair for pair in rows if 0 <= pair[0] < len(features)]):
            return False
        best = max(inside, key=lambda pair: _fitness(features, pair[0]))[1]
        self._writer.submit(self._store, kind, best)
        return True

    def _store(self, kind: Kind, media: Media) -> None:
        assert isinstance(media.frame, av.VideoFrame)
        try:
            picture = self._converter.convert(media.frame, media.pixel_aspect)[..., ::-1]
            jpeg = cv2.imencode(".jpg", picture, [cv2.IMWRITE_JPEG_QUALITY, JPEG_QUALITY])[1]
            seconds = round(self._start + media.time, 2)
            self._evidence.keep(self._session_id, kind, "image/jpeg", jpeg.tobytes(), seconds)
        except Exception as error:
            log_fault(log, f"A frame of session {self._session_id} was not kept", error)
            self._evidence.note_loss(self._session_id)


def _fitness(features: Features, row: int) -> float:
    """Open eyes, in a face that is turned to the camera."""
    if not features.visible[row]:
        return -np.inf
    points = features.landmarks[row].astype(np.float32)
    eyes = min(np.linalg.norm(points[upper] - points[lower]) for upper, lower in EYELIDS)
    left, right = points[list(OUTER_EYE_CORNERS)]
    return float(eyes - 0.1 * abs(left[2] - right[2]))
