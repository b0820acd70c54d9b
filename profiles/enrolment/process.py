"""Child processes decode what strangers send, so that no file can take the server down."""

import asyncio
import logging
import os
import subprocess
import sys
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from multiprocessing import Pipe
from multiprocessing.connection import Connection

import numpy as np
import psutil

from common.errors import MienError
from detector.runtime import Network, Runner
from detector.units import Array, Progress
from profiles.enrolment.remote_runner import lend

MAX_MEMORY_BYTES = 6 * 10**9
STUCK_SECONDS = 60
LOOK_SECONDS = 0.1

# Variables that begin so are passed on. Any other may be a secret.
_INHERITED = ("PATH", "HOME", "USER", "LOGNAME", "LANG", "LC_", "TMPDIR", "PYTHON", "LD_", "DYLD_")
_INHERITED_BY_LIBRARIES = ("OMP_", "OPENBLAS_", "MKL_", "CUDA_", "NVIDIA_", "PYTORCH_", "TORCH")

log = logging.getLogger(__name__)


class Died(Exception):
    """The child ended with no answer, which need not be its input's fault."""


class Overran(Exception):
    """The child was ended for going past a limit. The text completes "reading it …"."""


async def run_child(
    module: str,
    inputs: Sequence[bytes],
    runner: Runner,
    progress: Progress = lambda _: None,
    niceness: int = 0,
) -> list[bytes]:
    """The result of the module's `work`, done with our networks. Cancelling ends the child."""
    ours, theirs = Pipe()
    with ours, ThreadPoolExecutor(1, "child") as thread:  # the loop's own few are for short work
        with theirs:
            process = _spawn(module, niceness, theirs, len(inputs))
        watch = _Watch(process.pid, runner, progress)

        def converse() -> list[bytes]:
            with suppress(ConnectionError):
                for content in inputs:
                    ours.send_bytes(content)
            result = lend(watch, ours, watch.report)
            if process.wait():
                raise Died(f"{module} ended with status {process.returncode}")
            return result

        answer = asyncio.wrap_future(thread.submit(converse))
        try:
            while not (await asyncio.wait([answer], timeout=LOOK_SECONDS))[0]:
                watch.look()
            return answer.result()
        finally:
            process.kill()
            await asyncio.gather(answer, asyncio.to_thread(process.wait), return_exceptions=True)


async def read_portrait(content: bytes, runner: Runner) -> Array:
    try:
        [embedding] = await run_child("profiles.enrolment.portrait_worker", [content], runner)
    except (Died, Overran) as fault:
        log.warning("A portrait could not be read: %s", fault)
        raise MienError(
            "bad_portrait", "The portrait could not be read. Try another picture."
        ) from fault
    return np.frombuffer(embedding, np.float32)


def _spawn(module: str, niceness: int, pipe: Connection, inputs: int) -> subprocess.Popen[bytes]:
    numbers = map(str, (os.getpid(), niceness, pipe.fileno(), inputs))
    inherited = (*_INHERITED, *_INHERITED_BY_LIBRARIES)
    # Ctrl-C reaches its group only by way of the server. The event loop's own call offers only
    # a new session, in which Linux would let it compete with the calls however nice it is.
    return subprocess.Popen(
        (sys.executable, "-P", "-m", "profiles.enrolment.child", module, *numbers),
        env={name: value for name, value in os.environ.items() if name.startswith(inherited)},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        pass_fds=[pipe.fileno()],
        process_group=0,
    )


class _Watch:
    """Stands between a child and the networks, to see whether it is getting on.

    A nice child on a busy machine is slow, and not stuck: that is to burn time with no word to us,
    or to use none at all.
    """

    def __init__(self, pid: int, runner: Runner, progress: Progress) -> None:
        self._process, self._runner, self._progress = psutil.Process(pid), runner, progress
        self._cpu = self._cpu_when_heard = 0.0
        self._last_ran = time.monotonic()

    def run(self, network: Network, **inputs: Array) -> list[Array]:
        self._cpu_when_heard = self._cpu
        return self._runner.run(network, **inputs)

    def report(self, done: float) -> None:
        self._cpu_when_heard = self._cpu
        self._progress(done)

    def look(self) -> None:
        try:
            cpu, memory = sum(self._process.cpu_times()[:2]), self._process.memory_info().rss
        except psutil.NoSuchProcess:
            return
        if memory > MAX_MEMORY_BYTES:
            raise Overran(f"took over {MAX_MEMORY_BYTES / 1e9:g} GB of memory")
        if cpu > self._cpu:
            self._cpu, self._last_ran = cpu, time.monotonic()
        if max(cpu - self._cpu_when_heard, time.monotonic() - self._last_ran) > STUCK_SECONDS:
            raise Overran(f"made no progress for {STUCK_SECONDS} s")
