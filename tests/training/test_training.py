"""From footage to a checkpoint, and from there to a refitted profile."""

import json
import shutil
import subprocess
from dataclasses import replace

import av
import pytest

from common.errors import MienError
from detector.face.flame.file import read_flame
from detector.measures.speech import speech_frames
from detector.weights.checkpoint import SIZES, Checkpoint
from server.services import Services
from server.settings import load_settings
from streaming.synthetic import OWNER, STRANGER
from tests.fixtures.calibrations import write_calibration_for
from tests.fixtures.flame_model import make_model, write_model
from tests.support import Mien
from training.footage.cache import FeatureCache
from training.pretraining.distributed import join_process_group
from training.pretraining.pretrain import Recipe, pretrain

QUICK = ("--steps", 6, "--batch-frames", 400, "--save-every", 3)


def splice(out, *videos):
    """One after the other, as an editor cuts between two speakers."""
    with av.open(out, "w") as target:
        streams = {}
        start = 0
        for video in videos:
            with av.open(video) as source:
                for stream in source.streams if not streams else ():
                    streams[stream.type] = target.add_stream_from_template(stream)
                for packet in source.demux():
                    if packet.size and (packet.pts >= 0 or not start):
                        shift = round(start / packet.time_base)
                        packet.pts = packet.pts + shift
                        packet.dts = packet.dts + shift
                        packet.stream = streams[packet.stream.type]
                        target.mux(packet)
                start += source.duration / av.time_base + 0.1


@pytest.fixture(scope="module")
def tracked(tmp_path_factory, clip, runner):
    """The folder with `footage` and `cache`, and what `mien track` printed."""
    folder = tmp_path_factory.mktemp("training")
    footage = folder / "footage"
    for name, persona in (("first", OWNER), ("second", STRANGER)):
        (footage / name).mkdir(parents=True)
        shutil.copy(clip(persona), footage / name / "1.MP4")
    shutil.copy(clip(OWNER, 4, size=(640, 480)), footage / "someone.mp4")
    (footage / "first" / "2.mp4").write_text("not a video")
    splice(footage / "first" / "interview.mkv", clip(OWNER), clip(STRANGER))
    return folder, Mien(folder).run("track", "footage", "--out", "cache", expect=0)


@pytest.fixture(scope="module")
def flame(tmp_path_factory):
    return write_model(tmp_path_factory.mktemp("flame"), *make_model())


def own_models(folder):
    """A copy, so that the graphs of a test's checkpoints do not pile up in the developer's."""
    ignore = shutil.ignore_patterns("*.safetensors")
    return str(shutil.copytree(load_settings().models, folder / "models", ignore=ignore))


def test_tracking_leaves_out_bad_files_and_changing_faces(tracked):
    folder, done = tracked
    assert "3 of 5" in done.stdout
    assert "2.mp4 is not a video" in done.stderr
    assert "interview.mkv: the face changes identity" in done.stderr
    assert [len(own) for own in FeatureCache.open(folder / "cache").files.values()] == [3, 3, 3]


def test_tracking_again_does_only_what_is_unfinished_whatever_the_basis(tracked, flame):
    folder, _ = tracked
    (folder / "cache/second/1.MP4.json").unlink()
    written = {path: path.stat().st_mtime_ns for path in folder.glob("cache/*/*")}
    Mien(folder).run("track", "footage", "--out", "cache", expect=0, MIEN_FLAME=str(flame))
    again = {path.parent.name for path, time in written.items() if path.stat().st_mtime_ns > time}
    assert again == {"second"}


def test_a_run_that_was_interrupted_ends_with_the_same_weights(tracked, mien, flame, tmp_path):
    cache = tracked[0] / "cache"
    recipe = Recipe("small", 6, 400, 0)
    with join_process_group("cpu") as group:

        def run(name, flame=None):
            clips = FeatureCache.open(cache)
            return pretrain(clips, tmp_path / name, recipe, group, 3, False, flame)

        whole = list(run("whole"))
        assert next(run("broken")).step == 3
        refused = mien.run("train", cache, "--out", tmp_path / "broken", expect=2)
        assert "unfinished run" in refused.stderr
        with pytest.raises(MienError, match="MIEN_FLAME"):
            next(run("broken", read_flame(flame)))
        assert list(run("broken")) == whole[1:]
    assert whole[1].validation < whole[0].validation
    assert (tmp_path / "whole").read_bytes() == (tmp_path / "broken").read_bytes()
    assert not list(tmp_path.glob("*.training"))


@pytest.mark.slow
def test_two_processes_train_a_checkpoint_that_profiles_refit_to(
    tracked, mien, owner_call, tmp_path
):
    weights = tmp_path / "new.safetensors"
    launcher = [mien.program.with_name("torchrun"), "--standalone", "--local-addr=127.0.0.1"]
    training = [mien.program, "train", tracked[0] / "cache", "--out", weights, *QUICK]
    command = map(str, [*launcher, "--nproc-per-node=2", "--no-python", *training])
    done = subprocess.run(list(command), capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert (done.stderr.count("on unseen people"), done.stdout.count("Wrote")) == (2, 1)
    trained = Checkpoint.load(weights)
    assert trained.network["to_expression.weight"].any()  # it starts as zeros

    new = {"MIEN_CHECKPOINT": str(weights), "MIEN_MODELS": own_models(tmp_path)}
    assert mien.json("profiles")["data"][0]["checkpoint"] != trained.id
    mien.run("profiles", "refit", expect=0, **new)
    assert mien.json("profiles")["data"][0]["checkpoint"] == trained.id
    assert "--refit" in mien.run("doctor", expect=2, **new).stdout


@pytest.mark.slow
def test_flame_goes_from_training_to_a_verdict(
    tracked, flame, clip, owner_call, features_of, tmp_path
):
    mien = Mien(tmp_path, MIEN_FLAME=str(flame), MIEN_MODELS=own_models(tmp_path))
    enroll = "enroll", "owner", clip(OWNER, 14, seed=8), "--consent"
    for command in (enroll, ("serve", "--port", 0)):
        assert "Unset it, or run `mien train`" in mien.run(*command, expect=2).stderr

    weights = tmp_path / "flame.safetensors"
    mien.run("train", tracked[0] / "cache", "--out", weights, *QUICK, expect=0)
    assert Checkpoint.load(weights).flame_id == read_flame(flame).id
    mien.environment["MIEN_CHECKPOINT"] = str(weights)
    calibration = write_calibration_for(weights, tmp_path / "calibration.safetensors")
    mien.environment["MIEN_CALIBRATION"] = str(calibration)
    mien.run(*enroll, expect=0)
    models = mien.environment["MIEN_MODELS"]
    settings = load_settings(
        home=tmp_path, models=models, checkpoint=weights, flame=flame, calibration=calibration
    )
    services = Services(settings)
    examiner = services.profiles.examiner(services.profiles.find("owner").id)
    shapeless = replace(examiner, reference=replace(examiner.reference, flame_shape=None))
    call = features_of(owner_call)
    # Calls hold the enrolled shape.
    held, free = (each.read(call, speech_frames(call)) for each in (examiner, shapeless))
    assert (
        held.by_check["talking_identity"].odd_motion != free.by_check["talking_identity"].odd_motion
    )

    # Six steps on three faces leave the verdict to chance, but not the scoring.
    done = subprocess.run(
        [mien.program, "verify", "owner", owner_call, "--json"],
        env=mien.environment,
        capture_output=True,
    )
    checks = json.loads(done.stdout)["checks"]
    assert (checks["talking_identity"] != "not_run", checks["face_shape"]) == (True, "pass")
    refused = mien.json("verify", "owner", owner_call, expect=2, MIEN_FLAME="")
    assert refused["error"]["code"] == "wrong_basis"


@pytest.mark.slow
def test_the_papers_size_trains(tracked, mien):
    options = ("--size", "paper", "--steps", 1, "--batch-frames", 100)
    mien.run("train", tracked[0] / "cache", "--out", "paper", *options, expect=0)
    assert Checkpoint.load(mien.home / "paper").sizes == SIZES["paper"]


def test_an_empty_folder_names_the_remedy(mien, tmp_path):
    assert "<person>/<video>" in mien.run("track", tmp_path, "--out", "x", expect=2).stderr
    assert "mien track" in mien.run("train", tmp_path, "--out", "x", expect=2).stderr
