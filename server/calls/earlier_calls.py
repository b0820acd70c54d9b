"""Watches a first contact for a video that another session has shown."""

from collections import deque
from concurrent.futures import Future, ThreadPoolExecutor

import numpy as np

from detector.checks.face_match import encoded_faces
from detector.checks.replay import EarlierFootage, Replay
from detector.examiner import Examiner
from detector.features import Features
from detector.measures.face_print import FacePrint
from detector.units import FPS, WINDOW_FRAMES, Array
from profiles.duplicates import Duplicate
from server.sessions.duplicates import EarlierRecords
from streaming.pipeline import Second

SPEECH_FOR_A_PRINT = 3.0  # seconds


class EarlierCalls:
    """For the call's own thread. The search runs in another, as it may have to load every print."""

    def __init__(self, records: EarlierRecords, session_id: str, examiner: Examiner) -> None:
        self._records = records
        self._session_id = session_id
        self._front_end = examiner.checkpoint.front_end
        self._finds_replays = Replay.name not in examiner.checks_off
        self._recent: deque[Second] = deque(maxlen=WINDOW_FRAMES // FPS)
        self._speech = 0.0
        self._searcher = ThreadPoolExecutor(1)
        self._search: Future[dict[str, list[Array]]] | None = None
        self._footage: EarlierFootage | None = None
        self._is_found = False

    def shows_a_replay(self, second: Second) -> bool:
        """Takes each second. Once one repeats another session's, it stays true."""
        self._recent.append(second)
        new_speech = getattr(second.event, "new_speech", 0)
        self._speech += new_speech
        if not self._search and new_speech and self._speech >= SPEECH_FOR_A_PRINT:
            self._search = self._searcher.submit(
                self._records.compare, self._session_id, self._face_print()
            )
        if self._footage:
            self._footage.add(second.fingerprint)
        elif self._search and self._search.done():
            self._footage = EarlierFootage(self._search.result() if self._finds_replays else {})
            for earlier in self._recent:
                self._footage.add(earlier.fingerprint)
        # Without speech a match is too unsure to accuse.
        if self._footage and new_speech and not self._is_found:
            found = [Duplicate(kind="same_video", id=x) for x in self._footage.repeated()]
            self._records.flag(self._session_id, found)
            self._is_found = bool(found)
        return self._is_found

    def close(self) -> None:
        self._searcher.shutdown()

    def _face_print(self) -> FacePrint:
        seen = Features.join([second.features for second in self._recent])
        faces = encoded_faces([seen])
        shape = self._front_end.basis.shape(seen.landmarks[seen.visible])
        return FacePrint(shape, np.mean(faces, 0) if len(faces) else None)
