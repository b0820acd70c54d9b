"""Whisper and the lips are real throughout, but for the tables on what digits mean."""

from dataclasses import replace
from functools import partial

import av
import numpy as np
import pytest

from detector.features import Features, Sight
from detector.speech.digits import answers_in, numbers_meant
from detector.speech.transcriber import CORRECTIONS, NUMBERS, PUNCTUATION, Word
from detector.units import FPS, SAMPLE_RATE
from streaming.challenges.answer import ANSWER_SECONDS, MAX_GUESSES, Answer, lips_follow, new_digits
from streaming.challenges.transcript import Transcript
from streaming.events import Challenge
from streaming.features.sound import VoiceGate
from streaming.media.file_source import MediaFile
from streaming.own_voice import OwnVoiceGate
from streaming.pipeline import CALL, Faults, Pipeline
from tests.fixtures.spoken import say, soundtrack, under_the_sound_of, write_spoken_clip
from tests.streaming.scenes import Scene, hand_over_the_mouth

RIGHT = "4 8 2 1 7"
TOKENS = {str(value): tokens[0] for value, tokens in NUMBERS.items()}
TOKENS |= {",": PUNCTUATION[0], "no": CORRECTIONS[0], "for": 337, "to": 281, "um": 1105}


def silence(seconds):
    return np.zeros(round(seconds * SAMPLE_RATE), np.float32)


@pytest.fixture(scope="module")
def spoken_clip(tmp_path_factory):
    return write_spoken_clip(tmp_path_factory.mktemp("spoken") / "right.mp4", RIGHT, 4, 0.4)


@pytest.fixture(scope="module")
def filmed(spoken_clip, features_of):
    """The sound and the features of the owner saying the right digits."""
    return soundtrack(RIGHT, 4, 0.4), features_of(spoken_clip)[: 4 * FPS]


@pytest.fixture
def answer(runner, checkpoint, filmed):
    """Plays sound, then silence. Gives the status, and the seconds that it took."""

    def play(samples, features=None, digits="48217", recognises=lambda features: True, before=()):
        voices = OwnVoiceGate(checkpoint.front_end)
        for at in range(0, len(before), FPS):
            voices.add(before[at : at + FPS])
        listener = Answer(digits, runner, checkpoint, recognises, voices)
        gate = VoiceGate()
        padded = np.concatenate([samples, silence(ANSWER_SECONDS)])
        for at in range(ANSWER_SECONDS):
            heard = padded[at * SAMPLE_RATE :][:SAMPLE_RATE]
            second = replace(filmed[1][-FPS:], voice=gate.mark(heard))
            if features and at * FPS < len(features):
                second = features[at * FPS : (at + 1) * FPS]
            if features:  # else only the hearing is tested, and the face says nothing
                voices.add(second)
            else:
                voices.add(replace(second, voice=np.zeros(FPS, bool)))
            if status := listener.hear(heard, second, was_hindered=False):
                return status, at + 1
        pytest.fail("no status in time")

    return play


@pytest.fixture
def willing_lips(monkeypatch):
    """For the tests of hearing alone, which would else each need a film."""
    monkeypatch.setattr("streaming.challenges.answer.lips_follow", lambda *_: True)


def test_digits_are_spread_evenly_and_easy_to_hear():
    drawn = [new_digits() for _ in range(20_000)]
    assert len(set(drawn)) > 15_500  # 16,200 are expected of 46,060 numbers
    assert all(len(x) == 5 and len(set(x[at : at + 3])) == 3 for x in drawn for at in range(3))
    assert not any(x in "01234567890123" or x in "98765432109876" for x in drawn)
    assert MAX_GUESSES / 46_060 < 1.1e-4


@pytest.mark.parametrize(
    ("said", "meant"),
    [
        ("um 4 8 2 , 1 7", ["48217"]),
        ("4 8 um 2 um 1 7", ["48217"]),
        ("40 8 , 2 17", ["48217"]),
        ("40 , 8 2 1", ["40821"]),
        ("for 8 to 1 7 for um", ["48217"]),
        ("1 um 4 8 2 1 7 um 1", ["48217", "82171"]),
        ("4 8 3 no 2 1 7", ["48217"]),
        ("4 8 3 no 4 8 2 1 7", ["48217"]),
        ("4 8 2 1 9 no 7", ["48219", "48217"]),
        ("0 4 8 2 1 7 3", ["82173"]),
        ("4 8 2 1", []),
        ("4 8 um um um um 2 1 7", []),
    ],
)
def test_what_words_mean(said, meant):
    answers = answers_in([Word(TOKENS[word], 0) for word in said.split()])
    assert ["".join(str(x.value) for x in number) for number in numbers_meant(answers, 5)] == meant


def test_the_right_digits_pass_as_soon_as_they_are_said(answer, filmed):
    assert answer(*filmed) in (("passed", 3), ("passed", 4))


@pytest.mark.parametrize(
    ("share", "shown", "status"),
    [(0.4, "48217", "interrupted"), (1, "48217", "passed"), (1, "48317", "misheard")],
)
def test_a_hang_up_takes_back_no_whole_answer(runner, checkpoint, filmed, share, shown, status):
    samples, features = filmed
    said = features[: round(share * np.flatnonzero(features.voice)[-1])]
    voices = OwnVoiceGate(checkpoint.front_end)
    listener = Answer(shown, runner, checkpoint, lambda features: True, voices)
    for at, sound in zip(range(0, len(said), FPS), samples.reshape(-1, SAMPLE_RATE), strict=False):
        voices.add(said[at : at + FPS])
        assert listener.hear(sound, said[at : at + FPS], False) is None
    assert listener.cut_short() == status


@pytest.mark.parametrize("shown", ["48317", "48271"])
def test_other_digits_are_misheard_after_time_for_a_correction(answer, filmed, shown):
    status, seconds = answer(*filmed, digits=shown)
    assert status == "misheard" and 6 <= seconds <= 8


@pytest.mark.parametrize(
    "parts",
    [
        ["okay, um, 4 8 2, 1 7"],
        ["4", "8", "2", "1", "7"],
        ["forty-eight, twenty-one, seven"],
        ["4 8 2 1 6", "sorry, 4 8 2 1 7"],
        ["Can you hear me? Shall I just read these out?", RIGHT],
    ],
    ids=lambda parts: " … ".join(parts),
)
def test_people_answer_in_their_own_way(answer, willing_lips, parts):
    samples = np.concatenate([x for part in parts for x in (silence(0.8), say(part))])
    assert answer(samples)[0] == "passed"


@pytest.mark.parametrize(
    "before",
    [["0 1 2 3 4 5 6 7 8 9"] * 2, ["9 3 1 6 4", "2 7 5 1 3", "6 1 9 4 2"], ["3 6 1 9 4", *"7263"]],
    ids=["counting", "many numbers", "a digit at a time"],
)
def test_a_recital_ends_before_it_comes_to_the_right_digits(answer, willing_lips, before):
    parts = [x for part in before for x in (say(part), silence(1.3))]
    status, seconds = answer(np.concatenate([*parts, say(RIGHT)]))
    assert status == "misheard" and seconds < ANSWER_SECONDS


def test_silence_and_other_talk_are_no_answer(answer):
    for samples in (silence(1), say("I cannot see anything on my screen.")):
        assert answer(samples) == ("unanswered", ANSWER_SECONDS)


def test_whisper_waits_for_the_end_of_an_utterance(runner):
    asked = []

    class Counting:
        def run(self, network, **inputs):
            asked.append(network)
            return runner.run(network, **inputs)

    transcript = Transcript(Counting())
    gate = VoiceGate()
    passes = []
    for second in soundtrack(RIGHT, 7, 1.2).reshape(7, -1):
        transcript.add(second, gate.mark(second), is_last=False)
        passes.append(asked.count("speech_encoder"))
    assert passes[:3] == [0, 0, 0] and passes[-2:] == [2, 2]
    assert all(FPS < word.frame < 4 * FPS for word in transcript.words[:5])


def test_a_still_mouth_fails_but_only_in_a_good_picture(answer, filmed, clip, features_of):
    samples, right = filmed
    still = features_of(clip(moving_mouth=False))[: len(right)]
    dubbed = under_the_sound_of(right, still)
    assert answer(samples, dubbed, before=right)[0] == "lips_still"

    stalled = dubbed.sight.copy()
    stalled[FPS : FPS + 15] = Sight.NO_PICTURE
    for poor in (
        replace(
            dubbed, extracted={**dubbed.extracted, "sharpness": dubbed.extracted["sharpness"] - 3}
        ),
        replace(dubbed, sight=stalled),
        replace(right, sight=np.full_like(right.sight, Sight.NO_FACE)),
        replace(right, landmarks=right.landmarks[[0] * len(right)]),
    ):
        assert answer(samples, poor, before=right)[0] == "misheard"


@pytest.mark.parametrize(("down_db", "has_spoken"), [(6, True), (20, True), (0, False)])
def test_digits_that_the_agent_reads_aloud_are_no_answer(
    answer, filmed, clip, features_of, down_db, has_spoken
):
    samples, right = filmed
    still = features_of(clip(moving_mouth=False))[: len(right)]
    echo = under_the_sound_of(right, still, down_db)
    before = right if has_spoken else ()
    assert answer(samples, echo, before=before)[0] == "unanswered"
    if down_db == 6:
        then_the_caller = Features.join([echo, right])
        assert answer(np.tile(samples, 2), then_the_caller, before=before)[0] == "passed"


def test_loud_digits_are_not_held_against_a_caller_whose_speaker_was_heard_before(
    answer, filmed, clip, features_of
):
    samples, right = filmed
    loud = under_the_sound_of(right, features_of(clip(moving_mouth=False))[: len(right)])
    assert answer(samples, loud, before=Features.join([loud, loud, right]))[0] == "misheard"


def test_a_caller_whose_lips_move_while_the_agent_reads_may_try_again(answer, filmed, monkeypatch):
    monkeypatch.setattr("streaming.challenges.answer.lips_follow", lambda *_: False)
    samples, right = filmed
    for down_db, status in ((0, "lips_still"), (12, "misheard")):
        assert answer(samples, under_the_sound_of(right, right, down_db), before=right)[0] == status


def spoil_bitrate(pipeline, media):
    return replace(media, encoded_bytes=100)


def spoil_mouth(pipeline, media):
    return next(iter(Scene(partial(hand_over_the_mouth, top=140)).staged([media])))


def noting(**faults):
    return lambda pipeline, media: pipeline.note(Faults(**faults)) or media


@pytest.mark.parametrize(
    ("spoil", "status"),
    [
        (noting(), "passed"),
        (spoil_bitrate, "misheard"),
        (spoil_mouth, "misheard"),
        (noting(dropped_until=1), "misheard"),
        (noting(refused=True), "misheard"),
    ],
    ids=["clear", "few bits", "covered", "overloaded", "refused"],
)
def test_an_answer_that_could_not_be_scored_does_not_pass(spoken_clip, examiner, spoil, status):
    pipeline = Pipeline(CALL, examiner)
    pipeline.listen_for(Challenge(id="chal_1", digits="48217", seconds=ANSWER_SECONDS, attempt=1))
    seconds = []
    for media in MediaFile(spoken_clip):
        if isinstance(media.frame, av.VideoFrame):
            media = replace(media, encoded_bytes=10_000)
            media = spoil(pipeline, media) if 1 <= media.time < 2 else media
        pipeline.push(media)
        seconds += pipeline.advance()
    seconds += pipeline.advance(now=ANSWER_SECONDS)
    assert [second.answered.status for second in seconds if second.answered] == [status]


def test_talking_first_does_not_vouch_for_dubbed_digits(checkpoint, filmed, clip, features_of):
    right = filmed[1]
    still = features_of(clip(moving_mouth=False))[: len(right)]
    call = Features.join([right, replace(still, audio=right.audio, voice=right.voice)])
    assert lips_follow(call, [15, 60], checkpoint.front_end) is True
    assert lips_follow(call, [115, 160], checkpoint.front_end) is False


def test_real_lips_follow_their_own_words_and_seldom_others(corpus, features_of, checkpoint):
    videos = sorted(corpus.glob("train/grid*/1.mp4"))[:2]
    videos += sorted(corpus.glob("dev/*/genuine/*-1.mp4"))[:2]
    clips = [features_of(video)[: 3 * FPS - 3] for video in videos]

    def follows(face, sound):
        dubbed = replace(face, audio=sound.audio, voice=sound.voice)
        return lips_follow(dubbed, [12, 60], checkpoint.front_end) is True

    assert all(follows(own, own) for own in clips)
    assert sum(follows(a, b) for a in clips for b in clips if a is not b) <= 4  # of 12


def test_the_right_digits_from_another_face_do_not_pass(answer, willing_lips):
    assert answer(say("4 8 2 1 7"))[0] == "passed"
    assert answer(say("4 8 2 1 7"), recognises=lambda features: False)[0] == "misheard"
