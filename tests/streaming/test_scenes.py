"""Real faces, in calls whose camera or microphone shows something else for a while."""

import math
from dataclasses import replace
from itertools import takewhile

import pytest

from detector.calibration.file import CalibrationFile
from detector.examiner import Examiner
from detector.features import Features
from profiles.enrolment.fit import fit_profile
from streaming.features.stream import seconds_of
from streaming.hints import commonest
from streaming.media.file_source import MediaFile
from streaming.pipeline import CALL, RECORDING, History, Pipeline
from tests.streaming import scenes
from tests.streaming.scenes import Scene

pytestmark = pytest.mark.slow

OWNERS = {"d01": "other-session-1", "d06": "same-session-1", "d10": "same-session-1"}
FORGED = "d06"
FORGERY = "dev/d06/fake/dfrf-2.mp4"
START = 5.4
END = 11.4
SECONDS = 16
DURING = slice(7, 11)  # the seconds that show nothing else, and follow no word


def old_phone(light, grain):
    return Scene(scenes.at_fps(15, scenes.dim(light, grain)), kbps=(500,))


# Each takes a stranger's clip, and has the hint that it should give.
PASSING = {
    "black frames": (lambda _: Scene(scenes.zeros, kbps=(500,)), "no_video"),
    "no frames": (lambda _: Scene(scenes.nothing), "no_video"),
    "muted": (lambda _: Scene(sound=scenes.zeros), "no_speech"),
    "frozen": (lambda _: Scene(scenes.frozen(), kbps=(500,)), "frozen_video"),
    "leaves": (lambda _: Scene(scenes.leaving(START, END)), "no_face"),
    "hand": (lambda _: Scene(scenes.hand_over_the_mouth), "mouth_covered"),
    "second face": (lambda stranger: Scene(scenes.beside(stranger)), "multiple_faces"),
    "dim": (lambda _: old_phone(light=0.3, grain=4), "too_dark"),
    "dark": (lambda _: old_phone(light=0.04, grain=4), "too_dark"),
    "road": (lambda _: Scene(sound=scenes.road()), "no_speech"),
    "turning": (lambda _: Scene(scenes.turning(START, END)), None),
    "upside down": (lambda _: Scene(scenes.turned(2)), None),
    "portrait": (lambda _: Scene(scenes.upright_in_portrait), None),
}
LASTING = {
    "15 fps": lambda: Scene(scenes.at_fps(15)),
    "sideways": lambda: Scene(scenes.turned(1)),
    "encoded twice": lambda: Scene(kbps=(300, 200)),
    "sound late": lambda: Scene(sound_delay=0.2),
    "sound early": lambda: Scene(sound_delay=-0.2),
    "words over the road": lambda: Scene(sound=scenes.road(voice=1)),
}


@pytest.fixture(scope="module")
def examiners(corpus, features_of, runner, checkpoint):
    def enrolled(person):
        clips = [features_of(corpus / f"dev/{person}/enrol/1.mp4")]
        reference = fit_profile(clips, runner, checkpoint, "cpu", lambda _: None).reference
        return Examiner(runner, checkpoint, CalibrationFile.load().calibration, reference)

    return {person: enrolled(person) for person in OWNERS}


@pytest.fixture
def filmed(corpus, runner):
    def film(video, scene, start=0.0, end=math.inf, seconds=SECONDS):
        recording = takewhile(lambda media: media.time < seconds, MediaFile(corpus / video))
        return list(seconds_of(scene.staged(recording, start, end), runner))[:seconds]

    return film


@pytest.fixture
def stranger(corpus):
    return MediaFile(corpus / "dev/d08/enrol/1.mp4")


def clip_of(owner):
    return f"dev/{owner}/genuine/{OWNERS[owner]}.mp4"


def call(examiner, seconds, earlier=None):
    """The steps, and every verdict that was given, the final one last."""
    history = None if earlier is None else History(fingerprints=earlier)
    pipeline = Pipeline(CALL if history else RECORDING, examiner, history)
    steps = [second.event for second in pipeline.run_features(Features.join(seconds))]
    return steps, [*(step.verdict for step in steps), pipeline.result().verdict]


def as_an_impostor(examiners, owner, seconds):
    return {x for other in OWNERS.keys() - {owner} for x in call(examiners[other], seconds)[1]}


@pytest.mark.parametrize("owner", OWNERS)
@pytest.mark.parametrize("name", PASSING)
def test_an_owner_gets_the_right_hint_and_recovers(examiners, filmed, stranger, name, owner):
    make, hint = PASSING[name]
    seconds = filmed(clip_of(owner), make(stranger), START, END)
    steps, verdicts = call(examiners[owner], seconds, earlier=[])
    if hint:
        assert commonest(getattr(step, "code", None) for step in steps[DURING]) == hint
        assert "suspect" not in call(examiners[owner], seconds[6:11])[1]
    else:
        assert set(verdicts[DURING]) == {"genuine"}
    assert verdicts[-2:] == ["genuine", "genuine"]
    assert "genuine" not in as_an_impostor(examiners, owner, seconds)


@pytest.mark.parametrize("owner", OWNERS)
@pytest.mark.parametrize("name", LASTING)
def test_an_owner_is_genuine_all_the_same(examiners, filmed, name, owner):
    seconds = filmed(clip_of(owner), LASTING[name](), seconds=9)
    assert call(examiners[owner], seconds, earlier=[])[1][-1] == "genuine"
    assert "genuine" not in as_an_impostor(examiners, owner, seconds)


@pytest.mark.parametrize("name", [*PASSING, *LASTING])
def test_a_forgery_gains_nothing(examiners, filmed, stranger, name):
    if name in PASSING:
        seconds = filmed(FORGERY, PASSING[name][0](stranger), START, END)
    else:
        seconds = filmed(FORGERY, LASTING[name](), seconds=9)
    assert call(examiners[FORGED], seconds)[1][-1] != "genuine"


@pytest.mark.parametrize("owner", OWNERS)
def test_a_listener_by_a_road_is_not_accused(examiners, filmed, owner):
    """Lips that stir a little, as in a smile, have none of the motion of the person's speech."""
    seconds = filmed(clip_of(owner), Scene(sound=scenes.road()), seconds=9)
    rest = seconds[0].landmarks.mean(0)
    listening = [replace(x, landmarks=rest + 0.3 * (x.landmarks - rest)) for x in seconds]
    steps, verdicts = call(examiners[owner], listening)
    assert set(verdicts) == {"inconclusive"}
    assert commonest(getattr(step, "code", None) for step in steps) == "no_speech"
