"""This machine's uploads, each in a folder of its own until its job ends."""

import fcntl
import secrets
import shutil
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO, TypeAlias

from common.errors import MienError
from common.files import sync

MAX_WAITING = 1000
MAX_WAITING_BYTES = 20 * 10**9
SPARE_BYTES = 250 * 10**6  # left for the database, so that uploads never stop the calls

Uploads: TypeAlias = Sequence[tuple[str, BinaryIO]]  # each with the name that its sender gave it


class UploadFolder:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def names(self) -> set[str]:
        return {folder.name for folder in self.folder.glob("*")}

    def require_room(self, size: int) -> None:
        """Refuses an upload for which there is no room. It lies on the disk twice for a moment."""
        self.require_disk(2 * size)
        for path in self.folder.glob("*/*"):
            with suppress(FileNotFoundError):
                size += path.stat().st_size
        if len(self.names()) >= MAX_WAITING or size > MAX_WAITING_BYTES:
            raise MienError(
                "enrolments_full", "Too many uploads are waiting. Try again in a minute."
            )

    def require_disk(self, size: int) -> None:
        if shutil.disk_usage(self.folder.parent).free < size + SPARE_BYTES:
            raise MienError(
                "disk_full",
                "The server's disk has no room for this upload. Send shorter videos, or try again "
                "once its operator has made room.",
            )

    @contextmanager
    def adding(self, files: Uploads) -> Iterator[Callable[[str], None]]:
        """Copies them to the disk. They stay if they are named, by the function that this gives."""
        folder = self.folder / secrets.token_hex()

        def keep_as(name: str) -> None:
            folder.rename(self.folder / name)
            sync(self.folder)

        with self._lock(fcntl.LOCK_SH):
            try:
                folder.mkdir(mode=0o700, parents=True)
                for number, (_, content) in enumerate(files):
                    with (folder / str(number)).open("wb") as file:
                        shutil.copyfileobj(content, file)
                for path in (*folder.iterdir(), folder, self.folder.parent):
                    sync(path)
                yield keep_as
            finally:
                self.discard(folder.name)

    def paths(self, name: str, count: int) -> list[Path]:
        """The files of an upload. They are numbered: a name from a user never becomes a path."""
        return [self.folder / name / str(number) for number in range(count)]

    def discard(self, name: str) -> None:
        shutil.rmtree(self.folder / name, ignore_errors=True)

    def discard_all_of(self, job_id: str) -> None:
        """For a row that will have no further job."""
        for name in self.names():
            if name.startswith(f"{job_id}-"):
                self.discard(name)

    def sweep(self, wanted: Callable[[], Collection[str]]) -> None:
        """Discards the rest, unless some process is adding one, which is not wanted yet."""
        with suppress(BlockingIOError), self._lock(fcntl.LOCK_EX | fcntl.LOCK_NB):
            for name in self.names().difference(wanted()):
                self.discard(name)

    @contextmanager
    def _lock(self, kind: int) -> Iterator[None]:
        with self.folder.with_suffix(".lock").open("a+") as file:
            fcntl.flock(file, kind)
            yield
