"""From footage to a checkpoint, and from there to a refitted profile."""

import shutil

from detector.checkpoint import Checkpoint
from server.settings import load_settings
from streaming.synthetic import OWNER, STRANGER


def test_track_train_and_refit(mien, clip, owner_call, tmp_path):
    footage, cache, weights = tmp_path / "footage", tmp_path / "cache", tmp_path / "new.safetensors"
    for name, persona in (("first", OWNER), ("second", STRANGER)):
        (footage / name).mkdir(parents=True)
        shutil.copy(clip(persona), footage / name / "1.MP4")
    (footage / "first" / "2.mp4").write_text("not a video")

    tracked = mien.run("track", footage, "--out", cache, expect=0)
    assert "2 of 3" in tracked.stdout
    assert "2.mp4" in tracked.stderr
    written = {path: path.stat().st_mtime_ns for path in cache.glob("*/*")}
    assert len(written) == 6
    mien.run("track", footage, "--out", cache, expect=0)
    assert written == {path: path.stat().st_mtime_ns for path in cache.glob("*/*")}

    mien.run("train", cache, "--out", weights, "--steps", 10, expect=0)
    trained = Checkpoint.load(weights)
    assert trained.network["to_expression.weight"].any()  # it starts as zeros

    models = tmp_path / "models"
    shutil.copytree(load_settings().models, models, ignore=shutil.ignore_patterns("*.safetensors"))
    new = {"MIEN_CHECKPOINT": str(weights), "MIEN_MODELS": str(models)}
    refused = mien.json("verify", "owner", owner_call, expect=2, **new)
    assert refused["error"]["code"] == "profile_outdated"
    mien.run("profiles", "refit", expect=0, **new)
    assert mien.json("profiles")["data"][0]["checkpoint"] == trained.id


def test_an_empty_folder_names_the_remedy(mien, tmp_path):
    assert "<person>/<video>" in mien.run("track", tmp_path, "--out", "x", expect=2).stderr
    assert "mien track" in mien.run("train", tmp_path, "--out", "x", expect=2).stderr
