"""Records one connection in a thread of its own, so that a slow disk or bucket delays no call."""

import logging
import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from queue import Empty, SimpleQueue
from typing import Literal

from common.errors import MienError
from server.evidence.muxer import Muxer, picture_size
from server.evidence.service import Draft, EvidenceService
from server.sources.base import EncodedFrame
from server.sources.pictures import MAX_HELD_BYTES, has_picture, is_key_frame
from server.telemetry.faults import log_fault

MAX_WAITING_BYTES = 32 * 2**20
SAVE_EVERY_SECONDS = 2.0
WAIT_FOR_PICTURE_SECONDS = 3.0  # one that comes later, or in another codec, begins a new file
MAX_HELD_FRAMES = 300

Side = Literal["caller_recording", "agent_recording"]

log = logging.getLogger(__name__)


class Recorder:
    """Takes frames from the start, and records them if its session turns out to want that."""

    def __init__(self, evidence: EvidenceService, session_id: str, side: Side) -> None:
        self.is_taking = True
        self._evidence = evidence
        self._session_id = session_id
        self._side: Side = side
        self._waiting: SimpleQueue[EncodedFrame | None] = SimpleQueue()
        self._bytes_put = 0  # each of the two has one thread that writes it
        self._bytes_taken = 0
        self._is_whole = True
        self._thread: threading.Thread | None = None
        self._draft: Draft | None = None
        self._muxer: Muxer | None = None

    def put(self, frame: EncodedFrame) -> None:
        """It never blocks. If too much waits, the recording ends here."""
        if self.is_taking and frame.data:
            self._bytes_put += len(frame.data)
            self._is_whole &= self._bytes_put - self._bytes_taken <= MAX_WAITING_BYTES
            self.is_taking &= self._is_whole
            self._waiting.put(frame if self._is_whole else None)

    def start(self, seconds: float | None = None) -> None:
        """`seconds` places the frames' time zero in the call."""
        self._thread = threading.Thread(target=self._run, args=[seconds], daemon=True)
        self._thread.start()

    def close(self) -> None:
        """Blocks until all is stored."""
        self.is_taking = False
        self._waiting.put(None)
        if self._thread:
            self._thread.join()

    def _run(self, seconds: float | None) -> None:
        try:
            if self._evidence.is_recorded(self._session_id):
                self._record(seconds)
        except Exception as error:
            log_fault(log, f"A recording of session {self._session_id} was cut short", error)
            self._is_whole = False
        self.is_taking = False
        with suppress(Exception):  # without the database, it is finished later as abandoned
            self._end_file()
            if not self._is_whole:
                self._evidence.note_loss(self._session_id)
        self._waiting = SimpleQueue()

    def _record(self, seconds: float | None) -> None:
        held: list[EncodedFrame] = []  # until it is known whether the file has a picture
        for frame in _decodable(self._frames()):
            is_picture = frame.kind == "video"
            if not is_picture and frame.codec != frame.sound_codec:
                raise MienError("bad_media", "Its sound is not Opus.")
            if self._muxer and not (is_picture and frame.codec != self._muxer.video_codec):
                self._muxer.write(frame)
            elif not is_picture or picture_size(frame):
                if self._muxer:
                    self._end_file()
                if not (self._draft or self._begin_file(seconds, frame)):
                    return
                held.append(frame)
                is_late = frame.time - held[0].time > WAIT_FOR_PICTURE_SECONDS
                if is_picture or is_late or len(held) > MAX_HELD_FRAMES:
                    self._write_first(held)
        if held:
            self._write_first(held)

    def _frames(self) -> Iterator[EncodedFrame]:
        """Until the connection ends, or its session takes no more. It also saves the file."""
        save_at = 0.0
        while True:
            with suppress(Empty):
                if not (frame := self._waiting.get(timeout=SAVE_EVERY_SECONDS)):
                    return
                self._bytes_taken += len(frame.data)
                yield frame
            if self._draft and time.monotonic() >= save_at:
                save_at = time.monotonic() + SAVE_EVERY_SECONDS
                if not self._evidence.save(self._draft):
                    self._is_whole = False
                    return

    def _begin_file(self, seconds: float | None, frame: EncodedFrame) -> bool:
        at = None if seconds is None else round(seconds + frame.time, 2)
        self._draft = self._evidence.begin(self._session_id, self._side, "video/webm", at)
        return self._draft is not None

    def _write_first(self, held: list[EncodedFrame]) -> None:
        assert self._draft
        self._muxer = Muxer(
            self._draft.file, held[0], held[-1] if held[-1].kind == "video" else None
        )
        self._evidence.save(self._draft, media_type=self._muxer.media_type)
        for frame in held:
            self._muxer.write(frame)
        held.clear()

    def _end_file(self) -> None:
        draft = self._draft
        muxer = self._muxer
        self._draft = self._muxer = None
        is_closed = False
        try:
            if muxer:
                muxer.close()
            is_closed = True
        finally:
            if draft:
                self._evidence.finish(draft, self._is_whole and is_closed)


def _decodable(frames: Iterator[EncodedFrame]) -> Iterator[EncodedFrame]:
    """Without the pictures that build on a lost one. A browser would stop playing at the first."""
    expected = None
    is_broken = True
    parameters = b""  # of H.264, which may come in a message of their own
    for frame in frames:
        if frame.kind == "video":
            is_broken |= frame.number != expected
            expected = frame.number + 1
            if not has_picture(frame.codec, frame.data):
                parameters = (parameters + frame.data)[-MAX_HELD_BYTES:]
                continue
            frame = replace(frame, data=parameters + frame.data)
            parameters = b""
            is_broken &= not is_key_frame(frame.codec, frame.data)
            if is_broken:
                continue
        yield frame
