"""voice_match with the real encoder: real people's voices, under the drawn owner's face."""

from dataclasses import replace
from functools import cache
from itertools import takewhile
from types import SimpleNamespace

import av
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from detector.calibration.fusion import CEILING_AFTER_A_FAIL, Judgement, probability
from detector.checks.base import Window
from detector.checks.voice_match import VoiceMatch, Voices, encode_voices
from detector.features import Features
from detector.measures.speech import speech_frames
from detector.units import FPS, SAMPLE_RATE
from streaming.features.sound import VoiceGate
from streaming.media.file_source import MediaFile
from streaming.pipeline import RECORDING, Pipeline
from streaming.verdict.tally import DOUBTED_FROM
from training.footage.conversation import samples_of, with_sound_extracted
from training.footage.degradation import Degradation

CHECK = VoiceMatch()
PEOPLE = ("d01", "d02", "d03")
OTHER_DAY = "genuine/other-session-1"
MICROPHONES = {
    "as recorded": Degradation(),
    "headset": Degradation(telephone=True, opus_kbps=16),
    "bare room": Degradation(reverberation=0.7),
    "hiss": Degradation(hiss_db=-45, opus_kbps=16),
}


@pytest.fixture(scope="module")
def drawn(features_of, owner_call):
    return features_of(owner_call)


@pytest.fixture(scope="module")
def sound_of(corpus):
    @cache
    def read(person, name, microphone="as recorded"):
        recording = takewhile(lambda x: x.time < 14, MediaFile(corpus / f"dev/{person}/{name}.mp4"))
        sound = (media for media in recording if isinstance(media.frame, av.AudioFrame))
        return samples_of(MICROPHONES[microphone].apply(sound))

    return read


@pytest.fixture(scope="module")
def talking(drawn, runner):
    """The drawn call with another voice. Only this check hears the change."""

    def make(sound, repeats=1):
        call = Features.join([drawn] * repeats)
        gate = VoiceGate()
        seconds = np.resize(sound, (len(call) // FPS, SAMPLE_RATE))
        voice = np.concatenate([gate.mark(second) for second in seconds])
        heard = with_sound_extracted(replace(call, voice=voice), seconds.ravel(), runner)
        return replace(heard, voice=call.voice)

    return make


@pytest.fixture(scope="module")
def window_of(examiner):
    front_end = examiner.checkpoint.front_end
    return lambda clip: Window(clip, speech_frames(clip), front_end, examiner.runner)


@pytest.fixture(scope="module")
def enrolled(sound_of, talking, window_of):
    clips = {person: talking(sound_of(person, "enrol/1"), 2) for person in PEOPLE}
    return {x: CHECK.enrol(SimpleNamespace(whole=[window_of(clips[x])])) for x in PEOPLE}


def evidence(window, enrolled):
    return CHECK.veto(CHECK.read(window, enrolled), None)


def result_of(examiner, enrolled, call):
    by_check = {**examiner.reference.by_check, CHECK.key: enrolled}
    reference = replace(examiner.reference, by_check=by_check)
    pipeline = Pipeline(RECORDING, replace(examiner, reference=reference))
    pipeline.run_features(call)
    return pipeline.result()


@pytest.mark.parametrize("microphone", MICROPHONES)
def test_a_voice_on_another_day_matches_its_owner_and_seldom_another(
    sound_of, talking, window_of, enrolled, microphone
):
    windows = [window_of(talking(sound_of(x, OTHER_DAY, microphone))) for x in PEOPLE]
    passes = np.array([[evidence(call, enrolled[x]) >= 0 for x in PEOPLE] for call in windows])
    assert passes.diagonal().all()
    assert passes.sum() - len(PEOPLE) <= 1  # of six tries by another voice: d01 and d03 are close


def test_another_voice_holds_a_call_back_and_the_right_one_adds_nothing(
    examiner, sound_of, talking, enrolled
):
    call = talking(sound_of("d02", OTHER_DAY))
    without = result_of(examiner, None, call)
    assert (without.verdict, without.checks["voice_match"]) == ("genuine", "not_run")

    same = result_of(examiner, enrolled["d02"], call)
    assert (same.verdict, same.checks["voice_match"]) == ("genuine", "pass")
    assert same.score == without.score

    other = result_of(examiner, enrolled["d03"], call)
    assert (other.verdict, other.checks["voice_match"]) == ("inconclusive", "fail")
    assert (other.reason.code, other.next_step) == ("other_voice", "review")

    turned_off = replace(examiner, checks_off=frozenset({"voice_match"}))
    assert result_of(turned_off, enrolled["d03"], call) == without


def test_the_drawn_owner_is_enrolled_with_their_voice(examiner, drawn, window_of):
    assert evidence(window_of(drawn), CHECK.enrolled(examiner.reference)) > 0


def test_footage_that_was_stored_without_voices_enrols_none(drawn, window_of):
    kept = {key: rows for key, rows in drawn.extracted.items() if key != Voices.key()}
    old = window_of(replace(drawn, extracted=kept))
    assert CHECK.enrol(SimpleNamespace(whole=[old])) is None
    mixed = CHECK.enrol(SimpleNamespace(whole=[old, window_of(drawn)]))
    assert CHECK.read(window_of(drawn), mixed).cosine == pytest.approx(1)


def test_a_long_added_clip_is_matched_on_its_own(sound_of, talking, window_of):
    first, added = (window_of(talking(sound_of(x, "enrol/1"), 2)) for x in ("d02", "d03"))
    both = CHECK.enrol(SimpleNamespace(whole=[first] * 5 + [added]))
    assert CHECK.read(added, both).cosine == pytest.approx(1)


def test_seconds_that_are_mostly_not_the_callers_speech_do_not_count(
    sound_of, talking, window_of, enrolled
):
    own = sound_of("d02", OTHER_DAY)[: 4 * SAMPLE_RATE]
    window = window_of(talking(np.concatenate([own, sound_of("d03", OTHER_DAY)]), 2))
    frames = np.arange(len(window.speech))
    # The agent talks from the fifth second on, and the lips seem to move now and then.
    gated = replace(window, speech=window.speech & ((frames < 4 * FPS) | (frames % FPS < 8)))
    assert evidence(window, enrolled["d02"]) < 0 < evidence(gated, enrolled["d02"])


def test_loudness_and_what_is_not_voiced_change_nothing(sound_of, runner):
    second = sound_of("d02", OTHER_DAY)[SAMPLE_RATE : 2 * SAMPLE_RATE]
    voice = np.arange(FPS) < 15
    knocked = np.where(np.repeat(voice, SAMPLE_RATE // FPS), second, 1)
    seconds = np.array([second, second / 50, knocked, 0 * second, second])
    marks = np.array([voice] * 4 + [np.arange(FPS) < 5])
    usual, faint, with_a_knock, silent, short = encode_voices(runner, seconds, marks)
    np.testing.assert_allclose([faint, with_a_knock], [usual, usual], atol=1e-3)
    assert np.isfinite(silent).all() and usual.any() and not short.any()


@given(st.floats(-10, 10), st.floats(-30, 30))
def test_it_never_helps_and_deepens_only_a_doubt_that_others_have_raised(before, found):
    after = Judgement({}, before).with_veto("voice_match", found).log_odds
    assert after <= before
    assert after == before if found >= 0 else after < 0 or found > -0.001
    if before >= CEILING_AFTER_A_FAIL:
        assert after == before or probability(after) > DOUBTED_FROM
    elif found < -2:
        assert after == pytest.approx(before - 1)
