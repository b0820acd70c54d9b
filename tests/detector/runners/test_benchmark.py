"""That `mien bench` times the runners on a bare GPU host. How fast they are, no test asks."""

import json
import subprocess
import sys

WITHOUT_MEDIA = """
import sys
sys.modules.update(av=None, aiortc=None, sqlalchemy=None, alembic=None, huggingface_hub=None)
from cli import main
from cli.bench import figures, inference
from detector.weights.checkpoint import SIZES
# One brief timing of each will do, and one of the paper's layers.
figures.MIN_RUNS = 1
figures.MIN_SECONDS = 0
inference.CALL_SECONDS = 2
SIZES["paper"] = SIZES["paper"].model_copy(update={"layers": 1})
main()
"""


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
    figures = {figure["name"]: figure for figure in json.loads(done.stdout)["figures"]}
    assert figures["calls, files, lists, meeting"]["note"] == "need av, aiortc, sqlalchemy"
    assert "untrained weights: audio_encoder, mouth_encoder" in figures["Size small"]["note"]
    for size in ("small", "paper"):
        assert "plain torch" in figures[f"Scoring a window, {size}, onnxruntime on the CPU"]["note"]
    assert not list(tmp_path.glob("*.safetensors"))
