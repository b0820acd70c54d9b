"""A real scoring pool on a local Ray, started as an operator starts it."""

import re
import subprocess
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

import psutil
import pytest

from tests.support import Mien, wait_for


@dataclass
class Pool:
    url: str
    ray_address: str
    process: psutil.Popen
    log: Path

    def processes(self, title=""):
        """Those of this pool whose command line holds the title."""
        found = []
        for process in (self.process, *self.process.children(recursive=True)):
            with suppress(psutil.NoSuchProcess):
                found += [process] * (title in " ".join(process.cmdline()))
        return found

    def workers(self):
        return self.processes("ServeReplica")


@contextmanager
def running_pool(folder, *options, prefix=(), **variables):
    """Give it the servers' MIEN_SECRET_KEY. It has one worker, unless the options say otherwise."""
    if not find_spec("ray"):
        pytest.skip("needs the ray extra")
    folder.mkdir(exist_ok=True)
    mien, log = Mien(folder, MIEN_DEVICE="cpu", **variables), folder / "pool.log"
    command = [*prefix, mien.program, "pool", "--port", "0", "--max-workers", "1", *options]
    with log.open("w") as file:
        process = psutil.Popen(
            list(map(str, command)),
            env=mien.environment,
            cwd=folder,
            stdout=file,
            stderr=subprocess.STDOUT,
        )

    def announcement():
        assert process.poll() is None, log.read_text()
        return re.search(r"on Ray at (\S+),.*MIEN_POOL_URL=(\S+)\n", log.read_text(), re.DOTALL)

    try:
        ray_address, url = wait_for(announcement).groups()
        yield Pool(url, ray_address, process, log)
    finally:
        if process.poll() is None:
            process.terminate()
            process.wait(60)
