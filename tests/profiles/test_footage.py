"""Videos that decode well, and that a profile must still not be made from."""

import numpy as np
import pytest

from detector.errors import MienError
from detector.features import Features
from detector.units import FPS
from profiles.footage import check_one_person, check_own_voice, check_usable, track_footage
from streaming.file_source import MediaFile
from streaming.synthetic import OWNER, STRANGER
from tests.recordings import Recorder, Take, music
from tests.unusable import timed


def refusal(check, *arguments):
    with pytest.raises(MienError) as caught:
        check(*arguments)
    return caught.value


def in_turns(one, other, seconds):
    starts = range(0, min(len(one), len(other)), seconds * FPS)
    return Features.join([x[at : at + seconds * FPS] for at in starts for x in (one, other)])


def test_two_people_taking_turns_are_refused(features_of, owner_call, stranger_call, checkpoint):
    owner, stranger = features_of(owner_call), features_of(stranger_call)
    basis = checkpoint.front_end.basis
    for seconds in (1, 2, 4):
        check_one_person(["a"], [in_turns(owner, owner, seconds)], basis)
        both = in_turns(owner, stranger, seconds)
        assert refusal(check_one_person, ["a"], [both], basis).code == "different_people"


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
    assert refusal(track_footage, files, None, None).code == "too_long"


@pytest.mark.slow
def test_real_people_pass_alone_and_seldom_in_turns(corpus, features_of, checkpoint, tmp_path):
    videos = sorted(corpus.glob("dev/d0*/enrol/1.mp4"))
    clips = [features_of(Recorder().write(Take.read(path, 10), tmp_path)) for path in videos]
    front_end, refused = checkpoint.front_end, 0
    for clip, other in zip(clips, np.roll(np.arange(len(clips)), 1), strict=True):
        check_one_person(["a"], [clip], front_end.basis)
        check_own_voice(["a"], [clip], front_end)
        try:
            check_one_person(["a"], [in_turns(clip, clips[other], 3)], front_end.basis)
        except MienError:
            refused += 1
    assert refused > len(clips) / 2
