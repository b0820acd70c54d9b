import numpy as np
import pytest

from common.errors import MienError
from detector.units import VOICE_VALUES
from training.calibration import voice_space


def test_the_space_keeps_what_differs_between_people_and_drops_what_varies_within_one():
    random = np.random.default_rng(0)
    who = random.normal(size=(30, VOICE_VALUES))
    microphones = 6 * random.normal(size=(5, VOICE_VALUES))
    people = random.normal(size=(120, 1, 30)) @ who + random.normal(size=(120, 6, 5)) @ microphones
    space = voice_space.fit_space(people[:100])
    enrolled, calls = people[100:, 0], people[100:, 1]
    assert [space.likeness(enrolled, call).argmax() for call in calls] == [*range(20)]
    assert ((calls @ enrolled.T).argmax(1) == np.arange(20)).mean() < 0.5


def test_too_few_people_are_refused(tmp_path, owner_call, runner):
    (tmp_path / "owner").mkdir()
    (tmp_path / "owner/1.mp4").symlink_to(owner_call)
    with pytest.raises(MienError, match="speech of 1 people"):
        voice_space.fit_to_footage(tmp_path, runner, lambda _: None)
