import numpy as np
import pytest
import torch
from safetensors import numpy as safetensors
from safetensors import safe_open

from common.errors import MienError
from detector.calibration.file import CalibrationFile
from detector.checks.base import Window
from detector.checks.talking_identity import TalkingIdentity, frame_errors, gain
from detector.measures.speech import speech_frames
from detector.measures.traits import batch, describe
from detector.networks.denoiser import Denoiser
from detector.networks.diffusion import Scorer
from detector.weights.checkpoint import SHIPPED, SIZES, Checkpoint, Scoring

SIGNAL_POWER = np.cumprod(1 - np.linspace(1e-4, 0.02, 1000))


@pytest.fixture(scope="module")
def talks(checkpoint, features_of, owner_call, stranger_call):
    clips = features_of(owner_call), features_of(stranger_call)[:80]
    return [describe(clip, speech_frames(clip), checkpoint.front_end).talk for clip in clips]


@pytest.fixture(scope="module")
def inputs(talks, examiner):
    """Two windows of different lengths, the second without an adapter."""
    adapter = TalkingIdentity().enrolled(examiner.reference)["adapter"]
    return {**batch(talks), "adapter": np.array([adapter, 0 * adapter])}


def tensors(inputs):
    return {name: torch.from_numpy(array[:1]) for name, array in inputs.items()}


def plain_errors(network, scoring, expression, sound, valid, adapter):
    """The paper's equations 8 to 11 as it states them: on the noise, one pass at a time."""
    samples = Scorer(network, scoring)
    errors = []
    silence = network.null_sound.expand_as(sound)
    sound = sound if scoring.with_sound else silence
    for timestep, noise in zip(
        samples.timesteps.repeat(2), samples.noise.flatten(0, 1), strict=True
    ):
        power = SIGNAL_POWER[timestep - 1]
        signal = power**0.5
        spread = (1 - power) ** 0.5
        noisy = signal * expression + spread * noise
        unconditional, with_audio, with_both = (
            spread * noisy - signal * network(noisy, timestep[None], heard, identity, valid)
            for heard, identity in ((silence, 0 * adapter), (sound, 0 * adapter), (sound, adapter))
        )
        generic = unconditional + scoring.audio_guidance * (with_audio - unconditional)
        personal = generic + scoring.identity_guidance * (with_both - with_audio)
        # mien weighs each timestep as an error in the clean signal.
        errors.append(
            [
                ((guess - noise) * spread / signal).square().mean(2)[0]
                for guess in (personal, generic)
            ]
        )
    return np.mean(errors, 0) * valid.numpy()


def test_the_exported_graph_follows_the_equations(checkpoint, exact, inputs):
    expected = plain_errors(Denoiser.frozen(checkpoint), checkpoint.scoring, **tensors(inputs))
    assert exact.run("scorer", **inputs)[0][0] == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize(
    "scoring",
    [
        Scoring(audio_guidance=0.5, identity_guidance=0.25, timesteps=(301, 700)),
        Scoring(audio_guidance=1, identity_guidance=1, samples=6),
        Scoring(audio_guidance=0, identity_guidance=2, timesteps=(1, 1000)),
        Scoring(with_sound=False),
    ],
)
def test_every_way_of_scoring_follows_the_equations(checkpoint, inputs, scoring):
    network = Denoiser.frozen(checkpoint)
    scorer = Scorer(network, scoring)
    (first, last) = scoring.timesteps
    assert 2 * len(scorer.timesteps) == scoring.samples
    assert all(first <= timestep <= last for timestep in scorer.timesteps)
    expected = plain_errors(network, scoring, **tensors(inputs))
    assert scorer(**tensors(inputs))[0].numpy() == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize("with_sound", [True, False])
def test_sound_matters_only_when_scoring_with_it(checkpoint, inputs, with_sound):
    scorer = Scorer(Denoiser.frozen(checkpoint), Scoring(with_sound=with_sound))
    other = {**inputs, "sound": -inputs["sound"]}
    assert torch.equal(scorer(**tensors(inputs)), scorer(**tensors(other))) != with_sound


def test_the_papers_size_has_the_papers_shape():
    network = Denoiser(SIZES["paper"])
    assert len(network.blocks) == network.blocks[0].heads == 8
    assert network.blocks[0].mlp[0].weight.shape == (1024, 512)
    assert network.null_adapter.shape[-2:] == (8, 512)


def test_people_share_a_batch_without_touching_each_other(exact, inputs):
    with_adapter, without = exact.run("scorer", **inputs)[0].sum(2).T
    assert with_adapter[0] < without[0]
    assert with_adapter[1] == pytest.approx(without[1])


def test_int8_barely_moves_the_gain(runner, exact, inputs):
    rounded, true = (gain(one.run("scorer", **inputs)[0][0]) for one in (runner, exact))
    assert rounded != true
    assert rounded == pytest.approx(true, abs=0.05)  # the owner leads strangers by about 4


def test_frames_outside_the_mask_have_no_effect(runner, inputs):
    junk = 50 * (1 - inputs["valid"][..., None])
    spoiled = {**inputs, **{name: inputs[name] + junk for name in ("expression", "sound")}}
    clean = runner.run("scorer", **inputs)[0]
    assert runner.run("scorer", **spoiled)[0] == pytest.approx(clean, abs=1e-4)


def test_silent_frames_have_no_gain_and_deviations_follow_the_enrolment(
    runner, checkpoint, examiner, features_of, stranger_call
):
    clip = features_of(stranger_call)[:80]
    window = Window(clip, speech_frames(clip) & (np.arange(80) >= 20), checkpoint.front_end, runner)
    talk = window.traits.talk
    enrolled = TalkingIdentity().enrolled(examiner.reference)
    found = TalkingIdentity().read(window, enrolled)
    assert (np.isnan(found.frame_gains) == ~talk.speech).all()

    own = -enrolled["held_out_gains"]  # the paper's score rises with the error
    threshold = own.mean() + found.deviations * own.std(ddof=1)
    assert -gain(frame_errors(runner, talk, enrolled["adapter"])) == pytest.approx(threshold)
    assert found.deviations > 2


def test_the_shipped_files_are_small_and_belong_together(checkpoint):
    assert sum(path.stat().st_size for path in SHIPPED.parent.iterdir()) < 10e6
    assert CalibrationFile.load().checkpoint == checkpoint.id


def test_another_kind_of_file_is_refused(owner_call):
    with pytest.raises(MienError, match="MIEN_CHECKPOINT"):
        Checkpoint.load(owner_call)
    with pytest.raises(MienError, match="MIEN_CALIBRATION"):
        CalibrationFile.load(SHIPPED)


def test_a_checkpoint_trained_on_other_inputs_is_refused(tmp_path):
    with safe_open(SHIPPED, "np") as file:
        header = file.metadata()["checkpoint"].replace('"inputs_version":', '"inputs_version":9')
    safetensors.save_file(safetensors.load_file(SHIPPED), tmp_path / "x", {"checkpoint": header})
    with pytest.raises(MienError, match="mien train"):
        Checkpoint.load(tmp_path / "x")
