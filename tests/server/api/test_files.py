"""People's own files, through the command and through upload."""

import json
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

from streaming.synthetic import OWNER, STRANGER
from tests.fixtures.recordings import Recorder, Take, music
from tests.fixtures.unusable import UNUSABLE
from tests.fixtures.variants import NTSC, VARIANTS

pytestmark = pytest.mark.slow

UPLOADS = 3
REFUSED = "jpeg", "wav", "no sound", "empty", "cut mkv", "hls", "reference movie", "too wide"
# From a small parent, as a child's peak memory starts at its parent's.
MEASURED = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:])
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss, file=sys.stderr)
"""


def written(names, folder):
    """Each with other words, as an enrolment takes no video twice."""
    for seed, name in enumerate(names, 20):
        (folder / name).mkdir()
        yield VARIANTS[name].of(OWNER, folder / name, seed)


def refusals(server, path):
    """The command's, and the server's."""
    printed = server.mien.run("enroll", "new", path, "--consent", expect=2).stderr
    profile = server.settled(server.upload("new", path).json()["id"])
    assert profile["status"] == "failed"
    return " ".join(printed.split()), profile["error"]


@pytest.mark.parametrize("part", range(UPLOADS))
def test_every_variant_enrols_by_upload(server, part, tmp_path, owner_call, stranger_call):
    paths = [*written([*VARIANTS][part::UPLOADS], tmp_path)]
    profile = server.settled(server.upload(f"part {part}", *paths).json()["id"])
    assert profile["status"] == "ready", profile["error"]
    assert profile["speech_seconds"] > 5.5 * len(paths)
    server.mien.run("verify", profile["id"], owner_call, expect=0)
    server.mien.run("verify", profile["id"], stranger_call, expect=1)


def test_variants_enrol_and_verify_by_command(mien, tmp_path):
    mien.run("enroll", "new", *written(["pq", "mpeg-ts", "quiet"], tmp_path), "--consent", expect=0)
    for name in ("browser", "misnamed", "turned and mirrored by metadata"):
        mien.run("verify", "new", VARIANTS[name].of(OWNER, tmp_path), expect=0)
        mien.run("verify", "new", VARIANTS[name].of(STRANGER, tmp_path), expect=1)


@pytest.mark.parametrize("name", REFUSED)
def test_an_unusable_file_gets_its_cause_everywhere(server, name, tmp_path):
    write, code, words = UNUSABLE[name]
    printed, error = refusals(server, path := write(tmp_path))
    assert error["code"] == code and words in error["message"] and words in printed
    assert server.mien.json("verify", "owner", path, expect=2)["error"] == error


def test_two_people_taking_turns_do_not_enrol(server, tmp_path):
    both = Take.synthetic(OWNER, 12).taking_turns_with(Take.synthetic(STRANGER, 12), seconds=2)
    printed, error = refusals(server, Recorder().write(both, tmp_path))
    assert error["code"] == "different_people" and "different people" in printed


@pytest.mark.parametrize("moving_mouth", [False, True])
def test_music_neither_enrols_nor_passes(server, tmp_path, moving_mouth):
    take = Take.synthetic(OWNER, 12, moving_mouth=moving_mouth).sounding(music(12))
    printed, error = refusals(server, path := Recorder().write(take, tmp_path))
    assert "music" in printed and "music" in error["message"]
    result = verify(server.mien, path)[0]
    assert result["verdict"] != "genuine" and "music" in result["reason"]["message"]


def verify(mien, path):
    """Gives the result and the peak memory."""
    command = [sys.executable, "-c", MEASURED, mien.program, "verify", "owner", path, "--json"]
    done = subprocess.run(command, env=mien.environment, capture_output=True, text=True)
    return json.loads(done.stdout), int(done.stderr.split()[-1])


def test_ten_minutes_take_no_more_memory_than_one(mien, tmp_path):
    loop = Take.synthetic(OWNER, 6.006, fps=float(NTSC))

    def run(loops):
        pictures = loop.pictures * loops
        times = np.arange(len(pictures)) / float(NTSC)
        sound = np.tile(loop.sound, loops)
        take = replace(loop, times=times, pictures=pictures, sound=sound)
        return verify(mien, Recorder(fps=NTSC, rate=44_100).write(take, tmp_path))

    short, short_memory = run(10)
    long, long_memory = run(100)
    assert short["verdict"] == long["verdict"] == "genuine"
    assert long["score"] == pytest.approx(short["score"], abs=0.01)
    assert long_memory < 1.1 * short_memory
