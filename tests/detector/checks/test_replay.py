import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from detector.checks import replay
from detector.checks.replay import COLUMNS, SIDEWAYS, ReplayDetector, fingerprint
from detector.features import Features
from detector.units import FPS
from streaming.features.stream import seconds_of
from streaming.media.file_source import MediaFile
from training.footage.degradation import Degradation

seeds = st.integers(0, 10**6)


def moves(seconds, seed):
    return np.random.default_rng(seed).normal(0, 0.01, (seconds * FPS, COLUMNS)).astype(np.float16)


def caught_at(call, earlier=()):
    """The second, or None."""
    watch = ReplayDetector(earlier)
    for start in range(0, len(call), FPS):
        watch.add(call[start : start + FPS])
        if watch.evidence() < 0:
            return start // FPS + 1
    return None


@settings(max_examples=25)
@given(seeds, st.integers(0, 1000), st.booleans())
def test_a_noisy_or_mirrored_copy_is_caught_from_any_frame(seed, start, is_mirrored):
    recording = moves(60, seed)
    copy = recording[start : start + 4 * FPS] + 0.4 * moves(4, seed + 1)
    copy[:, SIDEWAYS:] *= -1 if is_mirrored else 1
    call = np.concatenate([moves(5, seed + 2), copy])
    assert caught_at(call, [moves(30, seed + 3), recording]) in (7, 8)


@settings(max_examples=15)
@given(seeds, st.integers(20, 300))
def test_a_loop_of_any_length_is_caught(seed, frames):
    call = np.tile(moves(12, seed)[:frames], (12, 1))
    assert frames / FPS < caught_at(call) <= frames / FPS + 6


def test_the_same_mouth_movements_are_no_replay_even_where_they_drag_the_face_along():
    first = moves(20, 1)
    again = moves(20, 2)
    again[:, :2] = first[:, :2]
    first, again = (take + 3 * take[:, :1] for take in (first, again))
    assert caught_at(again, [first]) is None


def test_stillness_absence_and_one_jolt_match_nothing():
    still = np.full_like(moves(9, 0), 1e-4)
    glimpsed = moves(9, 1)
    jolted = moves(9, 2)
    glimpsed[FPS:] = 0
    other = moves(9, 3)
    jolted[100] = other[100] = 1
    assert caught_at(still, [still]) is None
    assert caught_at(glimpsed, [glimpsed]) is None
    assert caught_at(jolted, [other]) is None


def test_two_hours_give_no_chance_match_and_hide_no_replay():
    earlier = moves(7200, 0)
    assert caught_at(np.concatenate([moves(60, 1), earlier[999:1099]]), [earlier]) in (62, 63)


def test_past_its_memory_the_check_does_not_run(monkeypatch):
    monkeypatch.setattr(replay, "MAX_CALL_FRAMES", 2 * FPS)
    watch = ReplayDetector([])
    found = []
    for second in np.split(moves(3, 0), 3):
        watch.add(second)
        found.append(watch.evidence())
    assert found == [0, 0, None]


@pytest.mark.parametrize("person", ["dev/d12", "sessions/faks0"])
def test_a_real_recording_is_caught_when_re_encoded_and_a_new_one_is_not(corpus, runner, person):
    def of(name, degradation):
        recording = degradation.apply(MediaFile(corpus / person / f"{name}.mp4"))
        return fingerprint(Features.join(list(seconds_of(recording, runner))))

    enrolled = [of("enrol/1", Degradation())]
    assert caught_at(of("enrol/1", Degradation(mirror=True, crf=20)), enrolled)
    assert not caught_at(of("genuine/other-session-1", Degradation()), enrolled)
