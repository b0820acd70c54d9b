"""That each stage runs and reports. How fast it is, no test asks."""

import json
import subprocess
import sys

from streaming.synthetic import OWNER

WITHOUT_MEDIA = """
import sys
sys.modules.update(av=None, aiortc=None, sqlalchemy=None, alembic=None, huggingface_hub=None)
from cli import main
main()
"""


def by_name(report):
    return {figure["name"]: figure for figure in report["figures"]}


def test_the_networks_are_timed_without_media_libraries_or_the_large_downloads(
    models, tmp_path, mien
):
    for network in ("face_detector", "face_mesh"):
        for path in (models.weights(network), models.graphs()[network]):
            (tmp_path / path.name).symlink_to(path)
    command = [sys.executable, "-c", WITHOUT_MEDIA, "bench", "--device", "cpu", "--calls", "2"]
    variables = mien.environment | {"MIEN_MODELS": str(tmp_path)}
    done = subprocess.run([*command, "--json"], env=variables, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    figures = by_name(json.loads(done.stdout))
    assert figures["calls, files, lists"]["note"] == "need av, aiortc, sqlalchemy"
    assert "untrained weights: audio_encoder, mouth_encoder" in figures["Size small"]["note"]
    for size in ("small", "paper"):
        assert "plain torch" in figures[f"Scoring a window, {size}, onnxruntime on the CPU"]["note"]
    assert not list(tmp_path.glob("*.safetensors"))


def test_calls_are_held_at_once(mien, clip):
    video = clip(OWNER, 14, seed=8)
    figures = by_name(mien.json("bench", "--only", "calls", "--calls", 2, "--video", video))
    assert figures["WebRTC calls, 2 at once: CPU a call"]["note"].startswith("2 genuine")
    assert [profile["name"] for profile in mien.json("profiles")["data"]] == ["owner"]


def test_a_named_gpu_that_is_not_there_is_an_error(mien, owner_call):
    for arguments in (("verify", "owner", owner_call), ("bench", "--only", "inference")):
        found = mien.json(*arguments, expect=2, MIEN_DEVICE="cuda", CUDA_VISIBLE_DEVICES="")
        assert found["error"]["code"] == "device_unavailable"
