"""No decoder can take the server down, or outlive it."""

import asyncio
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from detector.runners.base import CpuRunner
from profiles.enrolment import process
from profiles.enrolment.process import ChildDied, ChildOverLimit, run_child
from tests.support import is_running, wait_for

DECODER = "tests.profiles.bad_decoder"
PARENT = f"""
import asyncio
from profiles.enrolment.process import run_child
asyncio.run(run_child({DECODER!r}, [b"spin"], None, lambda pid: print(int(pid), flush=True)))
"""


@pytest.fixture(autouse=True)
def importable(monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parents[2]))


@pytest.fixture
def decode(monkeypatch):
    monkeypatch.setattr(process, "MAX_MEMORY_BYTES", 2 * 10**8)

    def run(how):
        # A child's imports count as time without progress, and take long on a slow machine.
        if limit := {b"spin": 1, b"block": 1, b"plod": 3}.get(how):
            monkeypatch.setattr(process, "STUCK_SECONDS", limit)
        return asyncio.run(run_child(DECODER, [how], CpuRunner({})))

    return run


@pytest.mark.parametrize(
    ("how", "fault", "cause"),
    [
        (b"crash", ChildDied, "status -11"),
        (b"spin", ChildOverLimit, "no progress"),
        (b"block", ChildOverLimit, "no progress"),
        (b"eat", ChildOverLimit, "0.2 GB of memory"),
    ],
)
def test_a_decoder_that_goes_wrong_is_ended(decode, how, fault, cause):
    before = set(psutil.Process().children())
    with pytest.raises(fault, match=cause):
        decode(how)
    assert set(psutil.Process().children()) <= before


def test_a_slow_child_finishes_and_knows_no_secret(decode, monkeypatch):
    secrets = {"MIEN_SECRET_KEY", "MIEN_DATABASE_URL", "PGPASSWORD", "AWS_SECRET_ACCESS_KEY"}
    for name in secrets:
        monkeypatch.setenv(name, "secret")
    variables = {name.decode() for name in decode(b"plod")}
    assert "PATH" in variables and not variables & secrets


def test_a_child_learns_whether_an_optional_network_is_there(all_models):
    for runner, answer in ((all_models.open("cpu").runner, b"True"), (CpuRunner({}), b"False")):
        assert asyncio.run(run_child(DECODER, [b"ask"], runner)) == [answer]


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux signals a parent's death")
def test_a_child_that_hangs_dies_with_its_parent():
    with subprocess.Popen([sys.executable, "-c", PARENT], stdout=subprocess.PIPE) as parent:
        child = psutil.Process(int(parent.stdout.readline()))
        parent.kill()
    try:
        wait_for(lambda: not is_running(child))
    finally:
        if is_running(child):
            child.kill()
