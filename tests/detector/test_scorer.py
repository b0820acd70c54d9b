import numpy as np
import pytest
import torch

from detector.checkpoint import SHIPPED, Checkpoint
from detector.errors import MienError
from detector.networks.denoiser import Denoiser
from detector.networks.diffusion import Scorer, frame_errors
from detector.talk import batch, describe
from streaming.gate import speech_frames


@pytest.fixture(scope="module")
def inputs(checkpoint, features_of, owner_call, stranger_call, examiner):
    """Two windows of different lengths, the second without an adapter."""
    clips = features_of(owner_call), features_of(stranger_call)[:80]
    talks = [describe(clip, speech_frames(clip), checkpoint.front_end)[0] for clip in clips]
    adapter = examiner.reference.adapter
    return {**batch(talks), "adapter": np.array([adapter, 0 * adapter])}


def test_the_exported_graph_matches_a_plain_loop_in_torch(checkpoint, runner, inputs):
    network = Denoiser.frozen(checkpoint)
    samples = Scorer(network)
    first = {name: torch.from_numpy(array[:1]) for name, array in inputs.items()}
    adapter = first.pop("adapter")

    def mean_error(adapter):
        pairs = zip(samples.timesteps[:8, None], samples.noise[:8, None], strict=True)
        return np.mean([frame_errors(network, *pair, adapter, **first)[0] for pair in pairs], 0)

    expected = np.array([mean_error(adapter), mean_error(0 * adapter)])
    assert runner.run("scorer", **inputs)[0][0] == pytest.approx(expected, abs=1e-4)


def test_people_share_a_batch_without_touching_each_other(runner, inputs):
    with_adapter, without = runner.run("scorer", **inputs)[0].sum(2).T
    assert with_adapter[0] < without[0]
    assert with_adapter[1] == pytest.approx(without[1])


def test_frames_outside_the_mask_have_no_effect(runner, inputs):
    junk = 50 * (1 - inputs["valid"][..., None])
    spoiled = {**inputs, **{name: inputs[name] + junk for name in ("expression", "sound")}}
    clean = runner.run("scorer", **inputs)[0]
    assert runner.run("scorer", **spoiled)[0] == pytest.approx(clean, abs=1e-4)


def test_the_shipped_checkpoint_is_small():
    assert SHIPPED.stat().st_size < 10e6


def test_another_kind_of_file_is_no_checkpoint(owner_call):
    with pytest.raises(MienError, match="MIEN_CHECKPOINT"):
        Checkpoint.load(owner_call)
