"""Reading files, and refusing them. test_file_variants.py follows them through to a verdict."""

import shutil
import subprocess
import sys
from contextlib import suppress
from dataclasses import replace
from fractions import Fraction

import av
import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from common.errors import MienError
from detector.units import FPS, SAMPLE_RATE
from streaming.media import file_limits
from streaming.media.clock import AudioClock, VideoClock
from streaming.media.file_source import MediaFile
from streaming.media.frames import PictureConverter
from streaming.synthetic import OWNER
from tests.fixtures.recordings import HLG, PQ, Recorder, Take, high_dynamic_range, resized
from tests.fixtures.unusable import TS, UNUSABLE, growing, reference_movie
from tests.fixtures.variants import BROWSER, CLEAN, NTSC, VARIANTS, Variant, displayed

UNDER_A_CAP = """
import resource, sys
from pathlib import Path
from common.errors import MienError
from streaming.media.file_source import MediaFile
from streaming.media.frames import PictureConverter

resource.setrlimit(resource.RLIMIT_DATA, (2**30, 2**30))
resource.setrlimit(resource.RLIMIT_CPU, (20, 20))
for path in sys.argv[1:]:
    try:
        frames = (media.frame for media in MediaFile(Path(path)))
        print(max(PictureConverter().convert(x, 1).shape[1] for x in frames if hasattr(x, "width")))
    except MienError as error:
        print(error.code)
"""


@pytest.fixture(scope="module")
def moment():
    return Take.synthetic(OWNER, 0.6)


def pictures_of(path):
    maker = PictureConverter()
    videos = (x for x in MediaFile(path) if hasattr(x.frame, "width"))
    return {round(x.time, 3): maker.convert(x.frame, x.pixel_aspect) for x in videos}


def difference(picture, other):
    return np.abs(picture.astype(int) - other).mean()


def refusal(read, path):
    with pytest.raises(MienError) as caught:
        read(path)
    assert path.name in caught.value.message
    return caught.value


@pytest.mark.parametrize("degrees", [0, 90, 180, -90])
@pytest.mark.parametrize("mirror", [False, True])
def test_a_picture_is_turned_and_flipped_as_a_player_would(moment, tmp_path, degrees, mirror):
    shown = pictures_of(displayed(degrees, mirror).write(moment.keeping([0, 1]), tmp_path))[0]
    assert difference(shown, moment.pictures[0]) < 2 < difference(shown[:, ::-1], shown)


@pytest.mark.parametrize(
    "variant",
    [VARIANTS["full range"], VARIANTS["wide pixels"], VARIANTS["cover art as a track"]]
    + [Variant(high_dynamic_range(curve)) for curve in (HLG, PQ)],
)
def test_tones_and_shapes_are_those_of_the_scene(moment, tmp_path, variant):
    shown = next(iter(pictures_of(variant.write(moment.keeping([0, 1]), tmp_path)).values()))
    face = np.s_[70:150, 130:190]
    assert difference(shown[face], moment.pictures[0][face]) < 6


@pytest.mark.parametrize("side", [250, 160, 100, 80])
@pytest.mark.parametrize("variant", [CLEAN, VARIANTS["full range"], VARIANTS["pq"]])
def test_a_large_picture_is_shrunk_with_its_colours(moment, tmp_path, side, variant):
    path = variant.write(moment.keeping([0, 1]), tmp_path)
    frame = next(x.frame for x in MediaFile(path) if isinstance(x.frame, av.VideoFrame))
    whole = PictureConverter().convert(frame, 1)
    shrunk = PictureConverter(side).convert(frame, 1)
    expected = cv2.resize(whole, (side, round(side * 3 / 4)), interpolation=cv2.INTER_AREA)
    assert difference(shrunk, expected) < 2.5


def test_reordered_frames_in_an_avi_keep_their_times(moment, tmp_path):
    times = [*pictures_of(VARIANTS["avi with reordered frames"].write(moment, tmp_path))]
    assert len(times) >= 13 and times == pytest.approx(moment.times[: len(times)])


@pytest.mark.parametrize(("starts", "lead"), [((0.4, 0), 0.4), ((0, 0.4), -0.4)])
def test_a_track_that_starts_late_stays_late(moment, tmp_path, starts, lead):
    path = Recorder("late.mkv", audio="flac", starts=starts).write(moment, tmp_path)
    first = {type(media.frame): media.time for media in reversed([*MediaFile(path)])}
    assert first[av.VideoFrame] - first[av.AudioFrame] == pytest.approx(lead, abs=0.002)


def test_a_browser_recording_is_measured(moment, tmp_path):
    with av.open(path := BROWSER.write(moment, tmp_path)) as file:
        assert file.duration is None
    assert MediaFile(path).seconds == pytest.approx(0.6, abs=0.05)


@pytest.mark.parametrize("codec", ["aac", "pcm_s16le", "flac"])
def test_channels_in_opposite_phase_do_not_cancel(moment, tmp_path, codec):
    def power(sign):
        take = moment.sounding(np.outer([1, sign], moment.sound))
        clock = AudioClock()
        for media in MediaFile(Recorder("a.mkv", audio=codec).write(take, tmp_path)):
            if isinstance(media.frame, av.AudioFrame):
                clock.place(media.time, media.frame)
        return clock.take(0)[0].var()

    assert power(-1) == pytest.approx(power(1), rel=0.1)


def test_the_name_of_a_file_does_not_matter(moment, tmp_path):
    path = CLEAN.write(moment, tmp_path)
    copy = shutil.copy(path, tmp_path / "http: Zoë %d.M3U8")
    assert len(list(MediaFile(copy))) == len(list(MediaFile(path)))
    assert refusal(MediaFile, tmp_path / "absent.mp4").code == "file_not_found"


@pytest.mark.parametrize("name", UNUSABLE)
def test_an_unusable_file_is_refused_with_its_cause_before_decoding(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write, code, words = UNUSABLE[name]
    error = refusal(MediaFile, write(tmp_path))
    assert error.code == code and words in error.message


def test_the_reference_movie_could_be_followed(tmp_path):
    trusting = {"enable_drefs": "1", "use_absolute_path": "1"}
    with av.open(reference_movie(tmp_path), options=trusting) as file:
        assert len([*file.decode(video=0)]) == 75


def test_the_pixels_of_a_whole_file_are_limited(tmp_path, monkeypatch):
    monkeypatch.setattr(file_limits, "MAX_PIXELS_IN_ALL", 500_000)
    grows = MediaFile(growing(BROWSER, 640, 480)(tmp_path))
    assert "pixels in all" in refusal(lambda _: list(grows), grows.path).message
    monkeypatch.setattr(file_limits, "MAX_PIXELS_IN_ALL", 200_000)
    assert "pixels in all" in refusal(MediaFile, grows.path).message


@pytest.fixture(scope="module")
def whole_files(moment, tmp_path_factory):
    folder = tmp_path_factory.mktemp("whole")
    small = resized(64, 48)
    names = "browser", "fragmented", "mov", "mkv", "avi", "mpeg-ts", "opposite phase"
    variants = (VARIANTS[name] for name in names)
    shrunk = (replace(x, recorder=replace(x.recorder, lens=small)) for x in variants)
    return folder / "damaged", [variant.write(moment, folder).read_bytes() for variant in shrunk]


@given(st.randoms(use_true_random=True))
def test_a_damaged_file_is_read_or_refused(whole_files, random):
    path, contents = whole_files
    content = bytearray(random.choice(contents))
    for _ in range(random.choice([1, 10, 100])):
        content[random.randrange(len(content))] = random.randrange(256)
    path.write_bytes(content[: random.randrange(1, 4 * len(content))])
    pictures = PictureConverter()
    sound = AudioClock()
    with suppress(MienError):
        for media in MediaFile(path):
            assert -1 <= media.time <= 30 * 60
            if isinstance(media.frame, av.VideoFrame):
                assert pictures.convert(media.frame, media.pixel_aspect).shape[2] == 3
            else:
                sound.place(media.time, media.frame)


@pytest.mark.slow
def test_8k_is_read_and_anything_larger_refused_within_a_gigabyte(tmp_path):
    def huge(width, height):
        recorder = Recorder(lens=lambda *_: np.zeros((height, width, 3), np.uint8))
        return lambda folder: recorder.write(Take.synthetic(OWNER, 0.32), folder)

    recorders = TS, BROWSER, replace(TS, video="libx265"), replace(BROWSER, video="libvpx-vp9")
    cases = [
        (huge(7680, 4320), "1920"),
        (huge(8192, 5120), "beyond_limits"),
        *((growing(recorder, 8192, 5120), "beyond_limits") for recorder in recorders),
        (growing(TS, 16_000, 8000), "beyond_limits"),
        (growing(TS, 4000, 16), "beyond_limits"),
        *((write, code) for write, code, _ in UNUSABLE.values()),
    ]
    paths = []
    for number, (write, _) in enumerate(cases):
        (folder := tmp_path / str(number)).mkdir()
        paths.append(write(folder))
    printed = subprocess.check_output([sys.executable, "-c", UNDER_A_CAP, *paths], text=True)
    assert printed.split() == [expected for _, expected in cases]


@pytest.mark.slow
@pytest.mark.parametrize(
    "recorder",
    [Recorder(fps=NTSC, tick=Fraction(1, 30_000), rate=44_100), BROWSER],
    ids=["phone", "browser"],
)
def test_ten_minutes_of_flashes_and_clicks_stay_in_step(tmp_path, recorder):
    times = np.arange(round(600 * NTSC)) / float(NTSC)
    every = 300
    dark, flash = (np.full((32, 32, 3), level, np.uint8) for level in (0, 255))
    sound = np.zeros((1, 600 * SAMPLE_RATE), np.float32)
    for time in times[every::every]:
        sound[0, round(time * SAMPLE_RATE) :][:800] = 0.5 * np.sin(np.arange(800) / 2)
    pictures = [flash if i >= every and i % every < 5 else dark for i in range(len(times))]

    video = VideoClock()
    audio = AudioClock()
    lit = np.zeros(601 * FPS, bool)
    for media in MediaFile(recorder.write(Take(times, pictures, sound), tmp_path)):
        if isinstance(media.frame, av.AudioFrame):
            audio.place(media.time, media.frame)
        elif (slot := video.place(media.time)) is not None:
            lit[slot] = media.frame.to_ndarray(format="gray").mean() > 128
    loud = np.abs(np.concatenate([audio.take(second)[0] for second in range(600)])) > 0.2

    def onsets(marks, rate):
        marked = np.flatnonzero(marks) / rate
        return marked[np.diff(marked, prepend=0) > 1]

    assert onsets(loud, SAMPLE_RATE) == pytest.approx(times[every::every], abs=0.015)
    assert onsets(lit, FPS) == pytest.approx(times[every::every], abs=0.045)


@pytest.mark.parametrize("matrix", range(15))
def test_a_picture_with_any_colour_matrix_keeps_its_brightness(matrix):
    frame = av.VideoFrame.from_ndarray(np.full((24, 16), 128, np.uint8), "yuv420p")
    frame.colorspace = matrix
    assert PictureConverter().convert(frame, 1.0).mean() == pytest.approx(129, abs=3)
