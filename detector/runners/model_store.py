"""The folder of downloaded weights and of the ONNX graphs made from them."""

import os
import subprocess
import sys
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from filelock import BaseFileLock, FileLock

from common.errors import MienError
from detector.networks.catalogue import BY_NAME, NETWORKS, Network
from detector.runners.base import is_exported
from detector.runners.choice import Chosen, open_device
from detector.runners.devices import DeviceChoice, installed_runtime
from detector.weights import downloads
from detector.weights.checkpoint import Checkpoint

EXPORT_VERSION = 3  # raise it whenever an exported graph changes


@dataclass(frozen=True)
class ModelStore:
    folder: Path
    checkpoint: Checkpoint

    def graphs(self) -> dict[str, Path]:
        """Where each network's graph is or will be. One that is not installed is left out."""
        return {x.name: self._graph(x) for x in NETWORKS if self._is_installed(x)}

    def missing(self) -> dict[str, Path]:
        return {name: path for name, path in self.graphs().items() if not is_exported(name, path)}

    def weights(self, name: str) -> Path:
        """Where a network's weights are or will be."""
        download = BY_NAME[name].weights
        return self.folder / download.file if download else self.checkpoint.path

    @property
    def has_recogniser(self) -> bool:
        return "face_encoder" in self.graphs()

    def open(self, choice: DeviceChoice, calls: int = 1) -> Chosen:
        """Fetches the networks and opens them on a device, which `calls` may share at once."""
        installed_runtime()
        self.fetch()
        return open_device(choice, self.graphs(), self.checkpoint.sizes, calls)

    def fetch(self, again: bool = False) -> None:
        """Downloads and converts what is missing. Optional ones are tried once, unless `again`."""
        if not self.missing() and not any(self._should_try(x, again) for x in NETWORKS):
            return
        installed_runtime()  # say so before a long download, not after it
        with self._lock():
            for leftover in self.folder.glob("*.onnx.*.part"):  # of a conversion that was killed
                leftover.unlink(missing_ok=True)
            for name in self.missing():
                self._obtain(BY_NAME[name])
            # These come last, so that a first run with no connection does not use up their try.
            for network in NETWORKS:
                if self._should_try(network, again):
                    self._try_optional(network, again)
            self._export_missing()
            for name in self.graphs():
                self._failure_note(name).unlink(missing_ok=True)

    def install(self, name: str, source: Path | None = None) -> None:
        """Adds an optional network, from its maker or from a file, or raises why it cannot."""
        network = BY_NAME[name]
        if source and network.weights:
            downloads.take_from(source, network.weights, self.folder)
        with self._lock():
            self._obtain(network)
        self.fetch()

    def _graph(self, network: Network) -> Path:
        """Its name follows the weights, so it cannot go stale."""
        digest = network.weights.sha256 if network.weights else self.checkpoint.id
        return self.folder / f"{network.name}-{digest[:12]}-v{EXPORT_VERSION}.onnx"

    def _failure_note(self, name: str) -> Path:
        """While this file is there, no start tries to fetch that network again."""
        return self.folder / f"{name}-not-fetched.txt"

    def _is_installed(self, network: Network) -> bool:
        files = self._graph(network), self.weights(network.name)
        return not network.is_optional or any(file.is_file() for file in files)

    def _lock(self) -> BaseFileLock:
        self.folder.mkdir(parents=True, exist_ok=True)
        return FileLock(self.folder / ".lock")

    def _obtain(self, network: Network, is_patient: bool = True) -> None:
        if network.weights:
            downloads.obtain(network.weights, self.folder, is_patient)

    def _should_try(self, network: Network, again: bool) -> bool:
        return (
            not self._is_installed(network)
            and (again or not self._failure_note(network.name).exists())
            and bool(network.weights and network.weights.is_allowed())
            and os.access(self.folder, os.W_OK)
        )

    def _try_optional(self, network: Network, is_patient: bool) -> None:
        try:
            self._obtain(network, is_patient)
        except MienError as error:
            notice = f"{error.message}\n{network.if_missing}"
            print(notice, file=sys.stderr)
            with suppress(OSError):  # a full disk
                self._failure_note(network.name).write_text(f"{notice}\n")

    def _export_missing(self) -> None:
        """Converts them in a child process, which keeps torch out of this one."""
        jobs: list[str] = []
        for name, graph in self.missing().items():
            jobs += [name, str(self.weights(name)), str(graph)]
        command = [sys.executable, "-P", "-m", "detector.runners.export", *jobs]
        if jobs and subprocess.run(command, stdout=2).returncode:
            raise MienError(
                "export_failed",
                "Could not convert the models to ONNX; the cause is printed above. "
                "`mien doctor` checks the installation.",
            )
