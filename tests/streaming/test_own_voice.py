"""Whose voice it is, on real faces in staged conversations."""

from dataclasses import replace

import numpy as np
import pytest

from detector.face.geometry import mouth_opening
from detector.features import Features
from detector.measures.speech import Loudness, speech_frames
from detector.units import FPS, SAMPLE_RATE
from profiles.enrolment.footage import track_footage
from streaming.media.file_source import MediaFile
from streaming.own_voice import OwnVoiceGate, own_speech
from streaming.pipeline import CALL, History, Pipeline
from streaming.verdict.tally import Tally
from tests.fixtures.spoken import under_the_sound_of
from training.footage.conversation import Leak, Script, conversation, samples_of

SECONDS = 10


@pytest.fixture(scope="module")
def video(corpus):
    return corpus / "dev/d03/genuine/other-session-1.mp4"


@pytest.fixture(scope="module")
def speech(features_of, video):
    return features_of(video)[: SECONDS * FPS]


@pytest.fixture(scope="module")
def agent(corpus):
    return samples_of(MediaFile(corpus / "dev/d15/enrol/1.mp4"))


@pytest.fixture(scope="module")
def stage(speech, video, runner):
    samples = samples_of(MediaFile(video))
    return lambda leak, **script: conversation(
        speech, samples, runner, Script(long_pause_share=0, **script), leak
    )


@pytest.fixture(scope="module")
def echoing(stage, agent):
    return stage(Leak(agent), manners=["resting"])


@pytest.fixture
def counted(checkpoint):
    return lambda call: speech_frames(own_speech(call, checkpoint.front_end))


def disturbance(kind):
    random = np.random.default_rng(0)
    times = np.arange(5 * SAMPLE_RATE) / SAMPLE_RATE
    hiss = random.normal(size=len(times))
    if kind == "wind":
        gusts = np.interp(times, np.linspace(0, 5, 20), random.random(20) ** 2)
        return np.convolve(hiss, np.hanning(40), "same") * gusts
    if kind == "typing":
        return hiss * np.exp(-60 * ((times + 0.04 * np.sin(9 * times)) % 0.17))
    pitch = random.choice([220, 262, 330, 392], 20)[(times * 4).astype(int)]
    return sum(np.sin(2 * np.pi * n * pitch * times) / n for n in (1, 2, 3)) / 40 ** (times % 0.25)


@pytest.mark.parametrize(
    ("manner", "down_db", "agent_first"),
    [("nodding", 6, False), ("smiling", 12, True), ("moving_lips", 20, False)],
)
def test_the_agents_voice_is_left_out(stage, agent, counted, manner, down_db, agent_first):
    call, is_answer = stage(Leak(agent, down_db), manners=[manner], agent_first=agent_first)
    leak = call.voice & ~is_answer
    assert speech_frames(call)[leak].mean() > 0.15
    assert counted(call)[leak].mean() < 0.1
    assert counted(call)[speech_frames(call) & is_answer].mean() > 0.9


@pytest.mark.parametrize(
    ("kind", "down_db", "most"), [("wind", 12, 0.1), ("music", 12, 0.1), ("typing", 0, 0.16)]
)
def test_other_sounds_are_left_out(stage, counted, kind, down_db, most):
    call, is_answer = stage(Leak(disturbance(kind), down_db), manners=["moving_lips"])
    assert counted(call)[~is_answer].mean() < most < speech_frames(call)[~is_answer].mean() / 2


def test_a_cut_to_a_slowly_moving_face_brings_in_none_of_the_leak(speech, counted):
    pause = speech[2 * FPS : 7 * FPS]
    shut, ajar = speech.landmarks[mouth_opening(speech.landmarks).argsort()[[0, len(speech) // 4]]]
    sway = np.abs(np.arange(len(pause)) / FPS % 2 - 1)[:, None, None]
    listener = replace(pause, landmarks=(shut + sway * (ajar - shut)).astype(np.float16))
    call = Features.join([speech[: 3 * FPS], under_the_sound_of(pause, listener, 12), speech])
    leak = slice(3 * FPS, 8 * FPS)
    assert speech_frames(call)[leak].mean() > 0.5
    assert counted(call)[leak].mean() < 0.05


def test_features_without_loudness_are_gated_by_the_lips(echoing, counted):
    call, is_answer = echoing
    rest = {key: rows for key, rows in call.extracted.items() if key != Loudness.key()}
    own = counted(replace(call, extracted=rest))
    assert own[~is_answer].mean() < 0.15 < speech_frames(call)[~is_answer].mean()
    assert own[speech_frames(call) & is_answer].mean() > 0.9


@pytest.mark.parametrize("down_db", [-12, 0, 12, 30])
@pytest.mark.parametrize("shift", [0, 3 * FPS])
def test_a_talking_mouth_counts_at_any_level_and_out_of_step(speech, counted, down_db, shift):
    sound = Features.join([speech[shift:], speech[:shift]]) if shift else speech
    call = Features.join([speech, under_the_sound_of(sound, speech, down_db)])
    assert counted(call)[speech_frames(call)].mean() > 0.97


def test_faint_speech_cannot_go_on_hiding_behind_damped_lips(speech, counted):
    mean = speech.landmarks.mean(0, np.float32)
    damped = replace(speech, landmarks=(mean + 0.25 * (speech.landmarks - mean)).astype(np.float16))
    call = Features.join([speech, *[under_the_sound_of(speech, damped, 12)] * 2])
    last = slice(-len(speech), None)
    assert counted(call)[last].sum() > 0.95 * speech_frames(call)[last].sum() > 3 * FPS


def test_a_frame_is_settled_by_the_next_second(echoing, checkpoint):
    gate = OwnVoiceGate(checkpoint.front_end)
    call = echoing.features
    for start in range(0, len(call) - FPS, FPS):
        settled = gate.others[-3 * FPS : -FPS]
        gate.add(call[start : start + FPS])
        assert np.array_equal(gate.others[-4 * FPS : -2 * FPS], settled)


def test_an_echo_gives_a_hint_and_hinders_neither_scores_nor_digits(
    echoing, loaded_models, monkeypatch
):
    call, is_answer = echoing
    monkeypatch.setattr("detector.checks.face_shape.SAME_FACE_WITHIN", 9)  # nobody is enrolled
    policy = replace(CALL, finds_replays=False)  # a staged pause is a loop
    pipeline = Pipeline(policy, loaded_models.examiner(), History(Tally(needs_challenge=True)))
    seconds = pipeline.run_features(call)
    hints = [x.event for x in seconds if x.event.type == "hint" and x.event.code != "listening"]
    assert sum(hint.code == "echo" for hint in hints) > len(hints) / 2
    assert all(hint.owner_in_view for hint in hints)
    said = speech_frames(call)[is_answer].sum() / FPS
    assert pipeline.result().speech_seconds == pytest.approx(said, rel=0.12)
    first_due = next(at for at, second in enumerate(seconds) if second.attempt_due)
    assert first_due <= is_answer.argmin() / FPS + 2


def test_an_enrolment_keeps_only_the_persons_speech(
    echoing, speech, video, checkpoint, monkeypatch
):
    call, is_answer = echoing
    monkeypatch.setattr("profiles.enrolment.footage.seconds_of", lambda *_: [call])
    _, clip = track_footage(
        [MediaFile(video)], None, checkpoint.front_end, lambda _: None, [speech]
    )
    assert call.voice[~is_answer].mean() > 0.7
    assert clip.voice[~is_answer].mean() < 0.1
