"""The whole path, from timed media to scores and hints."""

from dataclasses import replace
from itertools import takewhile

import av
import numpy as np
import pytest

from detector.runtime import Skipped
from streaming.media.file_source import MediaFile
from streaming.media.frames import Media
from streaming.pipeline import CALL, RECORDING, Pipeline
from streaming.synthetic import OWNER, STRANGER
from training.footage.degradation import Degradation


@pytest.fixture
def verify(examiner):
    def run(recording):
        pipeline = Pipeline(RECORDING, examiner)
        return [second.event for second in pipeline.run(recording)], pipeline.result()

    return run


def is_video(media):
    return isinstance(media.frame, av.VideoFrame)


def repaint(recording, paint):
    for media in recording:
        if is_video(media):
            picture = np.ascontiguousarray(paint(media.frame.to_ndarray(format="rgb24")))
            media = Media(media.time, av.VideoFrame.from_ndarray(picture, "rgb24"))
        yield media


def freeze(recording):
    first = next(filter(is_video, recording)).frame
    return (replace(media, frame=first) if is_video(media) else media for media in recording)


def play_a_chord(recording):
    time = np.arange(4 * 16_000) / 16_000
    chord = sum(0.15 * np.sin(2 * np.pi * pitch * time) for pitch in (200, 250, 300))
    for media in filter(is_video, recording):
        start = round(media.time * 16_000)
        samples = chord[None, start : start + 640].astype(np.float32)
        sound = av.AudioFrame.from_ndarray(samples, "flt", "mono")
        sound.sample_rate = 16_000
        yield from (media, Media(media.time, sound))


def test_windows_start_at_three_seconds_grow_to_eight_and_slide(verify, clip):
    steps, result = verify(MediaFile(clip(OWNER, 10)))
    assert [step.code for step in steps[:2]] == ["listening"] * 2
    spans = [(step.window.start, step.window.end) for step in steps[2:] if step.type == "score"]
    assert spans == [(max(0, end - 8), end) for end in range(3, 11)]
    assert result.verdict == "genuine"
    assert 8 < result.speech_seconds <= 10


def test_a_stranger_fails_by_motion_and_by_shape(verify, stranger_call):
    result = verify(MediaFile(stranger_call))[1]
    assert result.verdict == "suspect"
    assert result.checks["talking_identity"] == result.checks["face_shape"] == "fail"


@pytest.mark.parametrize("late_ms", [-200, 200])
def test_a_constant_offset_of_the_sound_is_allowed(verify, owner_call, late_ms):
    result = verify(Degradation(sound_delay_ms=late_ms).apply(MediaFile(owner_call)))[1]
    assert (result.verdict, result.checks["lip_sync"]) == ("genuine", "pass")


def test_other_words_under_the_owners_face_fail_lip_sync(verify, owner_call, clip):
    other_words = (m for m in MediaFile(clip(OWNER, 7, seed=2)) if not is_video(m))
    dubbed = sorted([*filter(is_video, MediaFile(owner_call)), *other_words], key=lambda m: m.time)
    steps, result = verify(dubbed)
    assert (result.verdict, steps[-1].checks["lip_sync"]) == ("inconclusive", "fail")


@pytest.mark.parametrize("options", [{"fps": 10}, {"fps": 30}, {"fps": 60}, {"size": (1280, 720)}])
def test_another_camera_gives_the_same_verdict(verify, clip, options):
    assert verify(MediaFile(clip(OWNER, 6, **options)))[1].verdict == "genuine"


@pytest.mark.parametrize(
    ("options", "spoil", "code"),
    [
        ({"voice": False}, iter, "no_speech"),
        ({"moving_mouth": False}, iter, "mouth_still"),
        ({"faces": 0}, iter, "no_face"),
        ({"faces": 2, "size": (640, 480)}, iter, "multiple_faces"),
        ({"fps": 7}, iter, "low_frame_rate"),
        ({"fps": 4}, iter, "poor_connection"),
        ({"size": (120, 90)}, iter, "face_too_small"),
        ({}, lambda file: repaint(file, lambda picture: picture // 9), "too_dark"),
        ({}, freeze, "frozen_video"),
        ({}, play_a_chord, "no_speech"),
        ({}, lambda file: filter(is_video, file), "no_audio"),
        ({}, lambda file: (media for media in file if not is_video(media)), "no_video"),
        (
            {},
            lambda file: (m for m in file if is_video(m) or m.time % 0.25 < 0.13),
            "poor_connection",
        ),
    ],
)
def test_bad_conditions_give_their_hint_and_no_score(verify, clip, options, spoil, code):
    steps, result = verify(spoil(MediaFile(clip(**options))))
    assert [step.type for step in steps] == ["hint"] * 4
    assert (result.verdict, result.reason.code) == ("inconclusive", code)


def test_blur_gives_a_hint_and_never_a_suspicion(verify, owner_call):
    results = [verify(Degradation(blur=x).apply(MediaFile(owner_call)))[1] for x in (2, 3, 5)]
    assert "suspect" not in [result.verdict for result in results]
    assert (results[-1].verdict, results[-1].reason.code) == ("inconclusive", "too_blurred")


def test_old_speech_does_not_vouch_for_an_empty_chair(verify, owner_call, clip):
    empty = (replace(media, time=media.time + 7) for media in MediaFile(clip(faces=0)))
    steps = verify([*MediaFile(owner_call), *empty])[0]
    assert steps[6].verdict == "genuine"
    assert {(step.code, step.verdict) for step in steps[7:]} == {("no_face", "inconclusive")}


def test_time_passes_when_no_media_does(examiner):
    steps = [second.event for second in Pipeline(CALL, examiner).advance(now=4.0)]
    assert [step.code for step in steps] == ["listening", "no_media", "no_media"]


@pytest.mark.parametrize(("listener", "verdict"), [(OWNER, "genuine"), (STRANGER, "inconclusive")])
def test_only_the_owner_keeps_trust_by_listening(verify, owner_call, clip, listener, verdict):
    silence = MediaFile(clip(listener, 8, voice=False))
    later = (replace(media, time=media.time + 7) for media in silence)
    speech = (media for media in MediaFile(owner_call) if media.time < 7)
    assert verify([*speech, *later])[1].verdict == verdict


def test_a_refused_second_is_not_scored_later(verify, clip):
    jerky = MediaFile(clip(seconds=7, fps=7))
    smooth = (replace(media, time=media.time + 7) for media in MediaFile(clip(seconds=1)))
    assert verify([*jerky, *smooth])[1].score is None


def test_a_skipped_window_is_a_hint_and_the_next_is_scored(runner, examiner, owner_call):
    class Busy:
        windows = 0

        def run(self, network, **inputs):
            self.windows += network == "scorer"
            if network == "scorer" and self.windows == 2:
                raise Skipped
            return runner.run(network, **inputs)

    pipeline = Pipeline(RECORDING, replace(examiner, runner=Busy()))
    steps = [second.event for second in pipeline.run(MediaFile(owner_call))]
    at = [getattr(step, "code", None) for step in steps].index("overloaded")
    assert [step.verdict for step in steps[at : at + 2]] == ["inconclusive", "genuine"]


@pytest.mark.parametrize("person", ["d01", "d02", "d04"])
def test_a_real_face_that_freezes_is_not_taken_for_listening(verify, corpus, person):
    """Real faces make the tracker tremble where a drawn one does not, and so does a codec."""
    recording = takewhile(lambda x: x.time < 4, MediaFile(corpus / f"dev/{person}/enrol/1.mp4"))
    steps, _ = verify(Degradation(crf=26).apply(freeze(list(recording))))
    assert [step.code for step in steps[1:]] == ["frozen_video"] * 3
