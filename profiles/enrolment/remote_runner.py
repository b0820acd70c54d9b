"""The pipe to a child process, which borrows the server's networks and so its scheduler.

Nothing travels as a pickle, because that process decodes strangers' files.
"""

import json
from collections.abc import Sequence
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import cast

import numpy as np
from safetensors import numpy as safetensors

from common.errors import MienError
from detector.runtime import Network, Runner
from detector.units import Array, Progress

MAX_MESSAGE_BYTES = 2**24
MAX_RESULT_BYTES = 2**29  # the features of the longest enrolment take a third of this


class RemoteRunner:
    """The child's end. Each message follows its kind."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def run(self, network: Network, **inputs: Array) -> list[Array]:
        self._send(network, _packed(inputs))
        outputs = safetensors.load(self._connection.recv_bytes())
        return [output for _, output in sorted(outputs.items())]

    def report(self, done: float) -> None:
        self._send("progress", json.dumps(float(done)).encode())

    def give(self, result: Sequence[bytes]) -> None:
        for part in result:
            self._send("result", part)

    def refuse(self, error: MienError) -> None:
        self._send("error", json.dumps([error.code, error.message]).encode())

    def _send(self, kind: str, message: bytes) -> None:
        self._connection.send_bytes(kind.encode())
        self._connection.send_bytes(message)


def lend(
    runner: Runner, connection: Connection, progress: Progress = lambda _: None
) -> list[bytes]:
    """Answers a `RemoteRunner` until its process ends. Gives its result, or raises its refusal."""
    result: list[bytes] = []
    with suppress(EOFError, ConnectionError):
        while True:
            match kind := connection.recv_bytes(MAX_MESSAGE_BYTES).decode():
                case "result":
                    result.append(connection.recv_bytes(MAX_RESULT_BYTES - sum(map(len, result))))
                case "progress":
                    progress(float(connection.recv_bytes(MAX_MESSAGE_BYTES)))
                case "error":
                    raise MienError(*json.loads(connection.recv_bytes(MAX_MESSAGE_BYTES)))
                case _:
                    inputs = safetensors.load(connection.recv_bytes(MAX_MESSAGE_BYTES))
                    outputs = runner.run(cast(Network, kind), **inputs)
                    connection.send_bytes(_packed({str(n): x for n, x in enumerate(outputs)}))
    return result


def _packed(arrays: dict[str, Array]) -> bytes:
    return safetensors.save({name: np.ascontiguousarray(x) for name, x in arrays.items()})
