"""Conversations that are staged from a speech."""

from dataclasses import replace

import numpy as np
import pytest

from detector.checks.catalogue import EXTRACTORS
from detector.features import Features
from detector.measures.speech import speech_frames
from detector.units import FPS
from streaming.gates import picture_obstacle
from streaming.media.file_source import MediaFile
from streaming.synthetic import STRANGER
from streaming.synthetic.speech import voice_samples
from training.footage.conversation import (
    Leak,
    Script,
    conversation,
    quiet_conversation,
    samples_of,
    with_sound_extracted,
)


@pytest.fixture(scope="module")
def speech(features_of, owner_call):
    return features_of(owner_call)


@pytest.fixture(scope="module")
def samples(owner_call):
    return samples_of(MediaFile(owner_call))


@pytest.mark.parametrize("seed", range(4))
def test_all_the_speech_is_kept_and_the_face_stays_in_view(speech, seed):
    call, is_answer = quiet_conversation(speech, Script(seed, agent_first=bool(seed % 2)))
    assert is_answer[0] != seed % 2
    assert (~is_answer).sum() >= 5 * FPS
    assert not call.voice[~is_answer].any()
    assert call.voice.sum() == speech_frames(speech).sum()
    assert not any(picture_obstacle(call[x : x + FPS]) for x in range(0, len(call) - FPS, FPS))
    assert all(len(x.rows(call)) in (len(call), call.has_mouth.sum()) for x in EXTRACTORS)


def test_a_long_call_is_drawn_from_a_short_clip_and_its_seed_repeats_it(speech):
    first, again, other = (quiet_conversation(speech, Script(x, seconds=60)) for x in (1, 1, 2))
    assert 60 <= len(first.features) / FPS < 80
    assert np.array_equal(first.features.landmarks, again.features.landmarks)
    assert not np.array_equal(first.is_answer, other.is_answer)


def test_a_clip_without_speech_or_a_face_is_staged_as_it_is(speech):
    empty = replace(speech, sight=np.full_like(speech.sight, 3)).without_speech(speech.heard)
    assert isinstance(quiet_conversation(empty, Script()).features, Features)


def test_a_leak_passes_the_voice_detector_and_room_tone_does_not(speech, samples, runner):
    quiet, is_answer = conversation(speech, samples, runner, Script())
    leaking, _ = conversation(speech, samples, runner, Script(), Leak(voice_samples(STRANGER, 3)))
    assert quiet.voice[is_answer].mean() > 0.9
    assert quiet.voice[~is_answer].mean() < 0.15
    assert leaking.voice[~is_answer].mean() > 0.8


def test_the_samples_give_the_features_that_tracking_gave(speech, samples, runner):
    again = with_sound_extracted(speech, samples, runner)
    assert all(np.allclose(x.rows(again), x.rows(speech), atol=0.01) for x in EXTRACTORS)
