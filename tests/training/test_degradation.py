import av
import numpy as np
import pytest

from streaming.media.clock import AudioClock
from streaming.media.file_source import MediaFile
from streaming.media.frames import Media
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


def test_a_telephone_passes_only_its_band(video):
    clean = np.abs(np.fft.rfft(sound(video))) ** 2
    changed = np.abs(np.fft.rfft(sound(Degradation(telephone=True).apply(video)))) ** 2
    hertz = np.linspace(0, 8000, len(clean))
    inside = (hertz > 500) & (hertz < 3200)
    outside = (hertz < 130) | (hertz > 3700)
    assert changed[inside].sum() == pytest.approx(clean[inside].sum(), rel=0.1)
    assert changed[outside].sum() < 0.02 * clean[outside].sum()


def test_a_room_rings_for_as_long_as_it_is_told():
    click = np.zeros((50, 1, 960), np.float32)
    click[0, 0, 100] = 1
    frames = [av.AudioFrame.from_ndarray(samples, "flt", "mono") for samples in click]
    for frame in frames:
        frame.sample_rate = 48_000
    recording = [Media(number / 50, frame) for number, frame in enumerate(frames)]
    levels = [x.frame.to_ndarray().std() for x in Degradation(reverberation=0.6).apply(recording)]
    assert 20 * np.log10(levels[5] / levels[20]) == pytest.approx(30, abs=3)
