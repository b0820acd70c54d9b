"""Videos that decode well, and that a profile must still not be made from."""

import pytest

from common.errors import MienError
from detector.units import FPS
from profiles.enrolment.footage import check_own_voice, check_usable, track_footage
from streaming.media.file_source import MediaFile
from streaming.synthetic import OWNER, STRANGER
from tests.fixtures.recordings import Recorder, Take, music
from tests.fixtures.unusable import timed


def refusal(check, *arguments):
    with pytest.raises(MienError) as caught:
        check(*arguments)
    return caught.value


def test_music_is_named_whether_or_not_the_lips_move(features_of, checkpoint, tmp_path):
    def to_music(seconds, **options):
        take = Take.synthetic(OWNER, seconds, **options).sounding(music(seconds))
        return features_of(Recorder().write(take, tmp_path))

    assert "music" in refusal(check_usable, to_music(3, moving_mouth=False), "a").message
    miming = to_music(10)
    for clips in ([miming], [miming[: 5 * FPS], miming[5 * FPS :]]):
        error = refusal(check_own_voice, "ab", clips, checkpoint.front_end)
        assert error.code == "not_their_voice" and "music" in error.message


def test_too_much_footage_is_refused_before_any_is_tracked(tmp_path):
    twenty_minutes = timed(lambda times: times * 30_000)(Take.synthetic(STRANGER, 0.08))
    files = 2 * [MediaFile(Recorder("a.mkv").write(twenty_minutes, tmp_path))]
    assert refusal(track_footage, files, None, None, None).code == "too_long"
