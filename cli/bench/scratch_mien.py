"""A throw-away installation, driven by its command line."""

import re
import resource
import secrets
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import httpx

from cli.installation import scratch_environment, scratch_settings
from common.errors import MienError
from detector.runners.devices import DeviceChoice

PERSON = "bench"

_MIEN = (sys.executable, "-P", "-m", "cli")


@dataclass(frozen=True)
class Cost:
    seconds: float
    cpu_seconds: float


class ScratchMien:
    """Runs `mien` commands on a data folder of their own."""

    def __init__(self, home: Path, device: DeviceChoice) -> None:
        self.key = secrets.token_urlsafe()
        self.settings = scratch_settings(home, self.key)
        self.settings.prepare_home()
        self._environment = scratch_environment(home, self.key) | {
            "MIEN_CHECKS_OFF": "replay",  # the calls repeat the enrolment
            "MIEN_REQUESTS_PER_MINUTE": "1000000",
            "MIEN_DEVICE": device,
        }

    def client(self, url: str) -> httpx.Client:
        headers = {"Authorization": f"Bearer {self.key}"}
        return httpx.Client(base_url=url, headers=headers, trust_env=False, timeout=60)

    def run(self, *arguments: str | Path) -> Cost:
        start = time.perf_counter()
        cpu_before = _children_cpu()
        command = [*_MIEN, *arguments]
        done = subprocess.run(command, env=self._environment, capture_output=True, text=True)
        if done.returncode == 2 or done.returncode < 0:  # the others are verdicts
            raise _failed(str(arguments[0]), done.stderr)
        return Cost(time.perf_counter() - start, _children_cpu() - cpu_before)

    @contextmanager
    def serve(self, max_calls: int) -> Iterator[tuple[int, str]]:
        """Runs a server, and gives its process id and URL."""
        command = [*_MIEN, "serve", "--host", "127.0.0.1", "--port", "0"]
        variables = self._environment | {"MIEN_MAX_CALLS": str(max_calls), "PYTHONUNBUFFERED": "1"}
        log = self.settings.home / "server.log"  # its entries would run through the figures
        with (
            log.open("w") as stderr,
            subprocess.Popen(
                command, env=variables, stdout=subprocess.PIPE, stderr=stderr, text=True
            ) as server,
        ):
            try:
                links = (re.search(r"(http://\S+)/#key", line) for line in server.stdout or ())
                if not (link := next(filter(None, links), None)):
                    raise _failed("serve", log.read_text())
                yield server.pid, link[1]
            finally:
                server.terminate()


def _children_cpu() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def _failed(command: str, cause: str) -> MienError:
    return MienError(
        "bench_failed", f"`mien {command}` failed. {cause.strip().removeprefix('Error: ')}"
    )
