"""The folder of downloaded weights and of the ONNX graphs made from them."""

import os
import subprocess
import sys
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from filelock import BaseFileLock, FileLock

from common.errors import MienError
from detector.runners.choice import Chosen
from detector.runners.cpu import is_exported
from detector.runners.devices import DeviceChoice
from detector.runners.installation import installed_runtime
from detector.runners.opening import open_device
from detector.runtime import OPTIONAL, Network
from detector.weights import downloads
from detector.weights.checkpoint import Checkpoint

EXPORT_VERSION = 3  # raise it whenever an exported graph changes
FAILED_FETCH = "face_encoder-not-fetched.txt"  # while this file is there, no start tries again
WITHOUT_THE_RECOGNISER = (
    "mien runs without the face recogniser: face_match is not_run, ID portraits are refused, and "
    "an enrolment tells people apart less well. `mien models fetch` tries to get it, and "
    f"`mien models fetch --from FILE` takes a copy of {downloads.DLIB_RESNET.file}."
)

PRETRAINED: dict[Network, downloads.Download] = {
    "face_detector": downloads.FACE_DETECTOR,
    "face_mesh": downloads.FACE_MESH,
    "audio_encoder": downloads.WHISPER_TINY,
    "mouth_encoder": downloads.DINOV2_SMALL,
    "face_encoder": downloads.DLIB_RESNET,
    "speech_encoder": downloads.WHISPER_TINY,
    "speech_decoder": downloads.WHISPER_TINY,
}


@dataclass(frozen=True)
class ModelStore:
    folder: Path
    checkpoint: Checkpoint

    def graphs(self) -> dict[Network, Path]:
        """Where each graph is or will be. Names follow the weights, so none can go stale.

        An optional network is listed once its weights or its graph are in the folder.
        """
        digests = {network: download.sha256 for network, download in PRETRAINED.items()}
        digests["scorer"] = self.checkpoint.id
        paths = {
            network: self.folder / f"{network}-{digest[:12]}-v{EXPORT_VERSION}.onnx"
            for network, digest in digests.items()
        }
        return {
            network: path
            for network, path in paths.items()
            if network not in OPTIONAL or path.is_file() or self.weights(network).is_file()
        }

    def missing(self) -> dict[Network, Path]:
        return {
            network: path
            for network, path in self.graphs().items()
            if not is_exported(network, path)
        }

    @property
    def has_recogniser(self) -> bool:
        return "face_encoder" in self.graphs()

    def fetch(self, again: bool = False) -> None:
        """Downloads and converts whatever is missing.

        mien can run without the face recogniser. So that is tried only once, unless `again`.
        """
        if not self.missing() and not self._should_try_recogniser(again):
            return
        installed_runtime()  # say so before a long download, not after it
        with self._lock():
            for leftover in self.folder.glob("*.onnx.*.part"):  # of a conversion that was killed
                leftover.unlink(missing_ok=True)
            for network in self.missing():
                self._obtain(network)
            # It comes last, so that a first run with no network at all does not use up the try.
            if self._should_try_recogniser(again):
                self._try_recogniser(again)
            jobs: list[str] = []
            for network, graph in self.missing().items():
                jobs += [network, str(self.weights(network)), str(graph)]
            # A child process converts them, which keeps torch out of this one.
            command = [sys.executable, "-P", "-m", "detector.networks.export", *jobs]
            if jobs and subprocess.run(command, stdout=2).returncode:
                raise MienError(
                    "export_failed",
                    "Could not convert the models to ONNX; the cause is printed above. "
                    "`mien doctor` checks the installation.",
                )
            if self.has_recogniser:
                (self.folder / FAILED_FETCH).unlink(missing_ok=True)

    def install(self, network: Network, source: Path | None = None) -> None:
        """Adds an optional network, from its maker or from a file, or raises why it cannot."""
        if source:
            downloads.take_from(source, PRETRAINED[network], self.folder)
        with self._lock():
            self._obtain(network)
        self.fetch()

    def open(self, choice: DeviceChoice, calls: int = 1) -> Chosen:
        """`calls` is how many may share the device at once."""
        installed_runtime()
        self.fetch()
        return open_device(choice, self.graphs(), self.checkpoint.sizes, calls)

    def weights(self, network: Network) -> Path:
        """Where they are or will be."""
        if network == "scorer":
            return self.checkpoint.path
        return self.folder / PRETRAINED[network].file

    def _lock(self) -> BaseFileLock:
        self.folder.mkdir(parents=True, exist_ok=True)
        return FileLock(self.folder / ".lock")

    def _obtain(self, network: Network) -> None:
        if network in PRETRAINED:
            downloads.obtain(PRETRAINED[network], self.folder)

    def _should_try_recogniser(self, again: bool) -> bool:
        return (
            not self.has_recogniser
            and (again or not (self.folder / FAILED_FETCH).exists())
            and bool(downloads.dlib_models_url())
            and os.access(self.folder, os.W_OK)
        )

    def _try_recogniser(self, again: bool) -> None:
        download = downloads.DLIB_RESNET if again else downloads.DLIB_RESNET_AT_FIRST_RUN
        try:
            downloads.obtain(download, self.folder)
        except MienError as error:
            notice = f"{error.message}\n{WITHOUT_THE_RECOGNISER}"
            print(notice, file=sys.stderr)
            with suppress(OSError):  # a full disk
                (self.folder / FAILED_FETCH).write_text(f"{notice}\n")
