"""Meetings of four real people at 1280×720, with and without the face recogniser."""

from functools import cache

import pytest

from detector.calibration.file import CalibrationFile
from detector.examiner import Examiner
from detector.features import Features
from profiles.enrolment.fit import fit_profile
from streaming.features.stream import seconds_of
from streaming.media.file_source import MediaFile
from streaming.meeting.choice import Meeting
from tests.fixtures.meetings import Participant, Turn, gallery, held, point_at, speaker_view

pytestmark = pytest.mark.slow

SECONDS = 10
CLIPS = {
    "owner": "d06/genuine/same-session-1",
    "forgery": "d06/fake/dfrf-2",
    "impostor": "d05/genuine/same-session-1",
    "host": "d01/genuine/other-session-1",
    "guest": "d09/genuine/same-session-1",
    "colleague": "d10/genuine/same-session-1",
}


@pytest.fixture(scope="module", params=["models", "all_models"])
def examiner(request, corpus, checkpoint):
    runner = request.getfixturevalue(request.param).open("cpu").runner
    clip = Features.join(list(seconds_of(MediaFile(corpus / "dev/d06/enrol/1.mp4"), runner)))
    reference = fit_profile([clip], runner, checkpoint, "cpu", lambda _: None).reference
    return Examiner(runner, checkpoint, CalibrationFile.load().calibration, reference)


@pytest.fixture(scope="module")
def person(corpus, features_of):
    @cache
    def filmed(role):
        path = corpus / "dev" / f"{CLIPS[role]}.mp4"
        return Participant.filmed(path, features_of(path), SECONDS)

    return filmed


@pytest.fixture
def meeting_with(person):
    """All talk in turn, in a gallery, a speaker view, a shared screen and another gallery."""

    def turns(seat):
        host, guest, colleague = map(person, ("host", "guest", "colleague"))
        first = gallery([host, seat, guest, colleague])
        last = gallery([seat, guest, colleague, host])
        return [
            Turn(3, host, first),
            Turn(4, seat, first),
            Turn(3, guest, speaker_view(guest, [host, seat, colleague])),
            Turn(3, seat, speaker_view(seat, [host, guest, colleague])),
            Turn(2, colleague, []),
            Turn(2, colleague, last),
            Turn(3, seat, last),
        ]

    return turns


def test_the_owner_is_genuine_through_every_layout(examiner, person, meeting_with):
    call = held(examiner, meeting_with(person("owner")))
    assert set(call.followed) == {person("owner"), None}
    assert call.result.verdict == "genuine"
    assert call.result.speech_seconds <= SECONDS


def test_an_impostor_is_accused_only_after_a_click(examiner, person, meeting_with):
    turns = meeting_with(person("impostor"))
    assert held(examiner, turns).result.reason.code == "nobody_matches"
    call = held(examiner, turns, Meeting(point_at(person("impostor"), turns[0])))
    assert set(call.followed) == {person("impostor"), None}
    assert call.result.verdict == "suspect"


def test_a_forgery_is_not_genuine(examiner, person, meeting_with):
    result = held(examiner, meeting_with(person("forgery"))).result
    assert result.speech_seconds and result.verdict != "genuine"


@pytest.mark.parametrize(("clicked", "beside"), [("owner", "forgery"), ("forgery", "owner")])
def test_the_owner_and_a_forgery_are_never_taken_for_each_other(examiner, person, clicked, beside):
    clicked, beside, host = map(person, (clicked, beside, "host"))
    turns = [
        Turn(6, clicked, gallery([host, clicked, beside])),
        Turn(3, beside, gallery([host, beside, clicked])),
        Turn(3, beside, gallery([beside])),
    ]
    call = held(examiner, turns, Meeting(point_at(clicked, turns[0])))
    assert set(call.followed) == {clicked, None}


@pytest.mark.parametrize("fade", [0, 1])
def test_a_swap_in_the_same_seat_is_not_followed(examiner, person, fade):
    owner, impostor, host = map(person, ("owner", "impostor", "host"))
    fading = owner.fading_to(impostor, seconds=1)
    turns = [Turn(*turn, gallery([host, turn[1]])) for turn in ((8, owner), (fade, fading))]
    call = held(examiner, [*turns, Turn(7, impostor, gallery([host, impostor]))])
    assert call.steps[7].verdict == "genuine"
    assert impostor not in call.followed
    assert (call.result.verdict, call.result.reason.code) == ("inconclusive", "person_hidden")
