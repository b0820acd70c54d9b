"""Runs a module's `work` in a child process, so that no stranger's file can take the server down.

Both ends of the pipe are here. The child has no networks of its own, and asks the server to run
them. Nothing travels as a pickle, because the child cannot be trusted.
"""

import asyncio
import json
import logging
import os
import subprocess
import sys
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from importlib import import_module
from multiprocessing import Pipe
from multiprocessing.connection import Connection

import numpy as np
import psutil
from safetensors import numpy as safetensors

from common.errors import MienError
from detector.runtime import Runner
from detector.units import Array, Progress

MAX_MEMORY_BYTES = 6 * 10**9
STUCK_SECONDS = 60
CHECK_SECONDS = 0.1
MAX_MESSAGE_BYTES = 2**24
MAX_RESULT_BYTES = 2**29  # the features of the longest enrolment take a third of this
MAX_PICTURE_PIXELS = 60 * 10**6

# Variables that begin so are passed on. Any other may be a secret.
_INHERITED = ("PATH", "HOME", "USER", "LOGNAME", "LANG", "LC_", "TMPDIR", "PYTHON", "LD_", "DYLD_")
_INHERITED_BY_LIBRARIES = ("OMP_", "OPENBLAS_", "MKL_", "CUDA_", "NVIDIA_", "PYTORCH_", "TORCH")

log = logging.getLogger(__name__)


class ChildDied(Exception):
    """The child ended with no answer, which need not be its input's fault."""


class ChildOverLimit(Exception):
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
        log.debug("Process %d runs %s", process.pid, module)
        watchdog = _Watchdog(process.pid, runner, progress)

        def exchange() -> list[bytes]:
            with suppress(ConnectionError):
                for content in inputs:
                    ours.send_bytes(content)
            result = _serve_child(ours, watchdog)
            if process.wait():
                raise ChildDied(f"{module} ended with status {process.returncode}")
            return result

        answer = asyncio.wrap_future(thread.submit(exchange))
        try:
            while not (await asyncio.wait([answer], timeout=CHECK_SECONDS))[0]:
                watchdog.check()
            return answer.result()
        finally:
            process.kill()
            await asyncio.gather(answer, asyncio.to_thread(process.wait), return_exceptions=True)


def _spawn(module: str, niceness: int, pipe: Connection, inputs: int) -> subprocess.Popen[bytes]:
    numbers = map(str, (os.getpid(), niceness, pipe.fileno(), inputs))
    inherited = (*_INHERITED, *_INHERITED_BY_LIBRARIES)
    environment = {name: value for name, value in os.environ.items() if name.startswith(inherited)}
    # Ctrl-C reaches its group only by way of the server. The event loop's own call offers only
    # a new session, in which Linux would let it compete with the calls however nice it is.
    return subprocess.Popen(
        (sys.executable, "-P", "-m", "profiles.enrolment.child", module, *numbers),
        env={**environment, "OPENCV_IO_MAX_IMAGE_PIXELS": str(MAX_PICTURE_PIXELS)},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        pass_fds=[pipe.fileno()],
        process_group=0,
    )


def _serve_child(connection: Connection, watchdog: "_Watchdog") -> list[bytes]:
    """Answers the child until it ends. Gives its result, or raises its error."""
    result: list[bytes] = []
    with suppress(EOFError, ConnectionError):
        while True:
            match kind := connection.recv_bytes(MAX_MESSAGE_BYTES).decode():
                case "result":
                    result.append(connection.recv_bytes(MAX_RESULT_BYTES - sum(map(len, result))))
                case "progress":
                    watchdog.report(float(connection.recv_bytes(MAX_MESSAGE_BYTES)))
                case "error":
                    raise MienError(*json.loads(connection.recv_bytes(MAX_MESSAGE_BYTES)))
                case _:
                    inputs = safetensors.load(connection.recv_bytes(MAX_MESSAGE_BYTES))
                    outputs = watchdog.run(kind, **inputs)
                    connection.send_bytes(_packed({str(n): x for n, x in enumerate(outputs)}))
    return result


class _Watchdog:
    """Passes a child's requests on, and checks its memory and its progress.

    A nice child on a busy machine is slow, but not stuck. It is stuck if it uses the CPU for long
    without a message, or uses none at all.
    """

    def __init__(self, pid: int, runner: Runner, progress: Progress) -> None:
        self._process = psutil.Process(pid)
        self._runner = runner
        self._progress = progress
        self._cpu = self._cpu_when_heard = 0.0
        self._last_ran = time.monotonic()

    def run(self, network: str, **inputs: Array) -> list[Array]:
        self._cpu_when_heard = self._cpu
        return self._runner.run(network, **inputs)

    def report(self, done: float) -> None:
        self._cpu_when_heard = self._cpu
        self._progress(done)

    def check(self) -> None:
        try:
            cpu = sum(self._process.cpu_times()[:2])
            memory = self._process.memory_info().rss
        except psutil.NoSuchProcess:
            return
        if memory > MAX_MEMORY_BYTES:
            raise ChildOverLimit(f"took over {MAX_MEMORY_BYTES / 1e9:g} GB of memory")
        if cpu > self._cpu:
            self._cpu = cpu
            self._last_ran = time.monotonic()
        if max(cpu - self._cpu_when_heard, time.monotonic() - self._last_ran) > STUCK_SECONDS:
            raise ChildOverLimit(f"made no progress for {STUCK_SECONDS} s")


class RemoteRunner:
    """The child's end of the pipe. Each message follows its kind, or the name of its network."""

    def __init__(self, pipe: int) -> None:
        self._connection = Connection(pipe)

    def do_work(self, module: str, input_count: int) -> None:
        """Reads the inputs, runs the module's `work`, and sends its result or its error."""
        inputs = [self._connection.recv_bytes() for _ in range(input_count)]
        try:
            for part in import_module(module).work(inputs, self, self._report):
                self._send("result", part)
        except MienError as error:
            self._send("error", json.dumps([error.code, error.message]).encode())

    def run(self, network: str, **inputs: Array) -> list[Array]:
        self._send(network, _packed(inputs))
        outputs = safetensors.load(self._connection.recv_bytes())
        return [output for _, output in sorted(outputs.items())]

    def _report(self, done: float) -> None:
        self._send("progress", json.dumps(float(done)).encode())

    def _send(self, kind: str, message: bytes) -> None:
        self._connection.send_bytes(kind.encode())
        self._connection.send_bytes(message)


def _packed(arrays: dict[str, Array]) -> bytes:
    return safetensors.save({name: np.ascontiguousarray(x) for name, x in arrays.items()})
