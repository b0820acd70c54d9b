"""What holds for the sliding buffer, whichever good and bad seconds follow each other."""

import pickle
from functools import partial, reduce

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from detector.units import FPS, WINDOW_FRAMES
from streaming.features.stream import FeatureStream, seconds_of
from streaming.media.file_source import MediaFile
from streaming.pipeline import RECORDING, Faults, Pipeline
from streaming.verdict.tally import Tally
from tests.streaming import scenes
from tests.streaming.scenes import Scene

FAULTS = {
    "no_video": Scene(scenes.zeros),
    "no_speech": Scene(sound=scenes.road()),
    "no_audio": Scene(sound=scenes.nothing),
    "too_dark": Scene(scenes.dim(light=0.5, grain=12)),
    "mouth_covered": Scene(partial(scenes.hand_over_the_mouth, top=140)),
    "low_frame_rate": Scene(scenes.at_fps(7)),
}
BAD = [*FAULTS, "no_media", "overloaded"]
few = settings(max_examples=12)  # each scores real windows


def runs_of(*kinds):
    runs = st.lists(st.tuples(st.sampled_from(kinds), st.integers(1, 5)), min_size=1, max_size=5)
    return runs.map(lambda found: [kind for kind, seconds in found for _ in range(seconds)])


@pytest.fixture(scope="module")
def call(runner, examiner, owner_call, stranger_call, clip):
    """Gives the pipeline and the steps of a call with a second of each of these kinds."""
    owner = list(seconds_of(MediaFile(owner_call), runner))[:7]
    pool = {
        "owner": owner,
        "overloaded": owner,
        "stranger": list(seconds_of(MediaFile(stranger_call), runner))[:7],
        "no_media": [second for second, _ in FeatureStream(runner).finished_seconds(now=2)],
        **{
            code: list(seconds_of(scene.staged(MediaFile(clip())), runner))[1:3]
            for code, scene in FAULTS.items()
        },
    }

    def run(kinds):
        pipeline = Pipeline(RECORDING, examiner)
        seconds = []
        for number, kind in enumerate(kinds):
            pipeline.note(Faults(dropped_until=number if kind == "overloaded" else -1))
            seconds += pipeline.run_features(pool[kind][number % len(pool[kind])])
        return pipeline, [second.event for second in seconds]

    return run


@pytest.mark.parametrize("code", BAD)
def test_each_kind_of_bad_second_gives_its_own_hint(call, code):
    assert call([code] * 4)[0].result().reason.code == code


@few
@given(runs_of("owner", "owner", "stranger", *BAD))
def test_each_second_is_judged_once_on_the_last_eight_or_more(call, kinds):
    pipeline, steps = call(kinds)
    assert [step.window.end for step in steps] == list(range(1, len(kinds) + 1))
    assert all(0 <= x.window.start <= max(0, x.window.end - WINDOW_FRAMES / FPS) for x in steps)
    assert pipeline.result().speech_seconds <= len(kinds)
    folded = reduce(Tally.after, steps, Tally()).result(RECORDING.min_speech)
    assert pipeline.result().model_dump(exclude={"reason"}) == folded.model_dump(exclude={"reason"})


@few
@given(runs_of("owner", "owner", *BAD))
@example(["owner"] * 5 + ["no_speech"] * 5)
def test_genuine_needs_the_owners_speech_in_the_last_two_seconds(call, kinds):
    for end, step in enumerate(call(kinds)[1], 1):
        if step.verdict == "genuine":
            assert step.type == "score"
            assert {"owner", "overloaded"} & set(kinds[max(0, end - 2) : end])


@few
@given(runs_of("stranger", "stranger", *FAULTS, "no_media"))
def test_nothing_is_genuine_in_a_call_where_the_owner_is_never_seen_speaking(call, kinds):
    pipeline, steps = call(kinds)
    assert "genuine" not in [pipeline.result().verdict, *(step.verdict for step in steps)]


@few
@given(runs_of("owner", *BAD))
def test_the_owner_recovers_from_any_bad_seconds(call, kinds):
    assert call([*kinds, *["owner"] * 6])[1][-1].verdict == "genuine"


def test_answers_too_short_to_score_add_up_across_pauses_longer_than_the_buffer(call):
    pipeline, steps = call((["owner"] + ["no_speech"] * 9) * 5 + ["owner"])
    assert pipeline.result().verdict == "genuine"
    assert steps[-1].window.start < 30


def test_speech_from_before_an_absence_does_not_speak_for_whoever_comes_back(call):
    steps = call(["owner"] * 7 + ["no_video"] * 9 + ["owner"] * 3)[1]
    assert (steps[-1].type, steps[-1].window.start) == ("score", 11)


def test_a_long_call_takes_no_more_memory_than_a_short_one(call):
    def size(rounds):
        pipeline, _ = call(BAD * rounds)
        return len(pickle.dumps([pipeline._tally, {**vars(pipeline._buffer), "_examiner": None}]))

    assert size(40) < 1.01 * size(2)
