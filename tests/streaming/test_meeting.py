"""Meetings of drawn people: who is followed, and whose speech is scored."""

from dataclasses import replace

import pytest

from streaming.events import Point
from streaming.meeting.choice import Meeting
from streaming.synthetic import OWNER, STRANGER
from streaming.synthetic.gallery import Place
from tests.fixtures.meetings import Participant, Turn, gallery, held, point_at

SIZE = (640, 240)
LARGE = Place(240, 0, 480, 360)


@pytest.fixture
def owner():
    return Participant.drawn(OWNER, 7)


@pytest.fixture
def other():
    return Participant.drawn(STRANGER, 5)


def side_by_side(seconds, speaker, *people):
    return Turn(seconds, speaker, gallery(people, SIZE), SIZE)


def test_the_owner_is_found_and_held_while_another_talks_and_the_tiles_move(examiner, owner, other):
    large = (480, 360)
    turns = [
        side_by_side(3, other, other, owner),
        side_by_side(4, owner, owner, other),
        Turn(1, other, [], SIZE),
        Turn(3, owner, gallery([owner], large), large),
    ]
    call = held(examiner, turns)
    assert call.followed == [owner] * 7 + [None] + [owner] * 3
    assert (call.codes[2], call.codes[7]) == ("other_speaker", "person_hidden")
    assert call.result.verdict == "genuine"
    assert call.result.speech_seconds < 7.5  # of the 11 s in which someone spoke


def test_whoever_takes_the_owners_seat_gets_neither_scores_nor_trust(examiner, owner, other):
    call = held(
        examiner, [side_by_side(5, owner, owner, None), side_by_side(6, other, other, None)]
    )
    assert call.steps[4].verdict == "genuine"
    assert call.followed[5:] == [None] * 6
    assert (call.result.verdict, call.result.reason.code) == ("inconclusive", "person_hidden")


def test_a_click_on_another_face_ends_the_trust_for_good(examiner, owner, other):
    turns = [side_by_side(5, owner, owner, other), side_by_side(2, None, owner, other)]
    turns.append(side_by_side(3, owner, owner, other))
    clicks = {5: point_at(other, turns[0]), 6: point_at(owner, turns[0])}
    call = held(examiner, turns, clicks=clicks)
    assert call.followed[4:7] == [owner, other, owner]
    assert (call.result.verdict, call.result.reason.code) == ("inconclusive", "face_changed")


def test_a_bystander_who_is_shown_alone_is_not_scored(examiner, other):
    call = held(examiner, [side_by_side(4, other, other, None)])
    assert (call.result.score, call.result.reason.code) == (None, "nobody_matches")


def test_a_clicked_impostor_is_not_left_for_the_owner(examiner, owner, other):
    turns = [side_by_side(1, None, other, owner), side_by_side(2, owner, None, owner)]
    call = held(examiner, turns, Meeting(point_at(other, turns[0])))
    assert call.followed == [other, None, None]


def test_a_click_that_was_meant_for_another_picture_picks_nobody(examiner, owner):
    meeting = Meeting(Point(x=0.25, y=0.5, aspect=4 / 3))
    assert held(examiner, [side_by_side(2, None, owner, None)], meeting).followed == [None, None]


@pytest.mark.parametrize(("was_trusted", "is_found"), [(True, True), (False, False)])
def test_after_a_reconnection_only_a_trusted_face_is_found_again(
    examiner, owner, was_trusted, is_found
):
    meeting = Meeting.resumed(was_clicked=True, was_trusted=was_trusted)
    call = held(examiner, [side_by_side(2, None, owner, None)], meeting)
    assert (call.followed[-1] is owner) == is_found


def test_without_an_enrolment_the_agent_must_choose(examiner, owner, other):
    turn = side_by_side(3, None, owner, other)
    call = held(replace(examiner, reference=None), [turn], clicks={2: point_at(other, turn)})
    assert call.codes[1] == "choose_face"
    assert call.followed == [None, None, other]


def test_a_small_tile_is_called_so_once_the_person_talks(examiner, owner, other):
    tiles = [(owner, Place(0, 0, 180, 135))]
    turns = [side_by_side(1, None, owner, None), Turn(2, other, tiles, SIZE)]
    call = held(examiner, [*turns, Turn(2, owner, tiles, SIZE)])
    assert (call.codes[2], call.codes[4]) == ("other_speaker", "tile_too_small")
    assert call.result.score is None


def test_a_double_is_never_taken_for_the_owner(examiner, owner):
    double = Participant.drawn(OWNER, 5, seed=2)
    turns = [side_by_side(3, double, owner, double), side_by_side(2, double, double, owner)]
    turns.append(side_by_side(1, double, None, double))
    call = held(examiner, turns, Meeting(point_at(owner, turns[0])))
    assert call.followed[:3] == [owner] * 3 and double not in call.followed
    assert (call.codes[-1], call.result.score) == ("choose_face", None)
    assert held(examiner, turns[:1]).codes[-1] == "choose_face"


def test_the_larger_of_two_tiles_with_the_owners_video_is_followed(examiner, owner):
    small = (owner, Place(0, 0, 240, 180))
    size = (720, 360)
    turns = [Turn(2, owner, [small], size), Turn(4, owner, [small, (owner, LARGE)], size)]
    call = held(examiner, turns)
    assert call.steps[-1].faces.followed.x > 1 / 3
    assert call.result.verdict == "genuine"
