"""Meetings of drawn people: who is followed, and whose speech is scored."""

from dataclasses import replace

from streaming.meeting.choice import Meeting
from streaming.pipeline import RECORDING, Pipeline
from streaming.synthetic import OWNER, STRANGER
from tests.fixtures.meetings import Participant, Turn, composed, gallery, shown_at, turn_at

SIZE = (640, 240)


def test_the_owner_is_found_and_held_while_another_talks_and_the_tiles_move(examiner):
    owner = Participant.drawn(OWNER, 7)
    other = Participant.drawn(STRANGER, 3)
    turns = [
        Turn(3, other, gallery([other, owner], SIZE), SIZE),
        Turn(4, owner, gallery([other, owner], SIZE), SIZE),
        Turn(3, owner, gallery([owner, other], SIZE), SIZE),
    ]
    pipeline = Pipeline(replace(RECORDING, meeting=Meeting()), examiner)
    steps = [second.event for second in pipeline.run(composed(turns))]
    for step in steps:
        assert shown_at(step.faces.followed, turn_at(step.window.end - 0.01, turns)) is owner
    assert steps[2].code == "other_speaker"
    assert pipeline.result().verdict == "genuine"
    assert pipeline.result().speech_seconds < 7.5  # of the 10 s in which someone spoke
