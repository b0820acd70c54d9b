import av
import numpy as np
import pytest

from streaming.media.clock import AudioClock
from streaming.media.file_source import MediaFile
from training.footage.degradation import Degradation


def pictures(recording):
    frames = (media.frame for media in recording if isinstance(media.frame, av.VideoFrame))
    return np.array([frame.to_ndarray(format="gray") for frame in frames], np.float32)


def sound(recording):
    """The second and third seconds, as the media clock places them."""
    clock = AudioClock()
    for media in recording:
        if isinstance(media.frame, av.AudioFrame):
            clock.place(media.time, media.frame)
    return np.concatenate([clock.take(second)[0] for second in (1, 2)])


@pytest.fixture
def video(clip):
    return MediaFile(clip())


def test_each_option_changes_the_picture_as_it_says(video):
    def after(**options):
        return pictures(Degradation(**options).apply(video))

    clean = after()
    assert after(scale=0.5).shape == (100, 120, 160)
    assert len(after(fps=15)) == 60
    assert np.abs(after(mirror=True)[..., ::-1] - clean).mean() < 2
    assert (after(noise=10) - clean).std() == pytest.approx(10, rel=0.2)
    assert np.diff(after(blur=2)).std() < 0.7 * np.diff(clean).std()
    assert np.abs(after(crf=45) - clean).mean() > 1.5 * np.abs(after(crf=18) - clean).mean()


@pytest.mark.parametrize(
    ("options", "late_ms"),
    [({"opus_kbps": 16}, 0), ({"hiss_db": -40}, 0), ({"sound_delay_ms": 120}, 120)],
)
def test_sound_is_changed_and_moves_only_when_asked(video, options, late_ms):
    clean = sound(video)
    changed = sound(Degradation(**options).apply(video))
    assert (changed - clean).std() > 0.005
    lag = np.correlate(changed, clean[4000:-4000]).argmax() - 4000
    assert lag / 16 == pytest.approx(late_ms, abs=10)
