import av
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from streaming.alignment import TrackAligner
from streaming.clock import AudioClock, VideoClock


def tone(samples, rate=16_000):
    frame = av.AudioFrame.from_ndarray(np.full((1, samples), 0.5, np.float32), "flt", "mono")
    frame.sample_rate = rate
    return frame


@given(st.lists(st.floats(-5, 60), max_size=200))
def test_slots_only_advance_and_stay_near_their_frames(times):
    clock = VideoClock()
    placed = [(slot, time) for time in times if (slot := clock.place(time)) is not None]
    slots = [slot for slot, _ in placed]
    assert slots == sorted(set(slots))
    assert all(slot >= 0 and abs(slot / 25 - time) <= 0.0301 for slot, time in placed)


@given(fps=st.sampled_from([25, 30_000 / 1001, 30, 50, 60]), phase=st.floats(0, 0.02))
def test_a_fast_enough_camera_fills_every_slot_for_ten_minutes(fps, phase):
    times = phase + np.arange(int(600 * fps)) / fps
    times += np.random.default_rng(0).uniform(-0.004, 0.004, len(times))
    clock = VideoClock()
    slots = [slot for time in times if (slot := clock.place(time)) is not None]
    assert slots == list(range(len(slots)))
    assert len(slots) == pytest.approx(600 * 25, abs=2)


@given(lost=st.sets(st.integers(0, 49)))
def test_lost_packets_leave_holes_and_move_nothing(lost):
    clock = AudioClock()
    for packet in range(100):
        if packet not in lost:
            clock.place(packet * 0.02, tone(320))
    samples, heard = clock.take(0)
    assert set(np.flatnonzero(samples.reshape(50, 320).max(1) == 0)) == lost
    assert set(np.flatnonzero(~heard)) == {packet // 2 for packet in lost}
    assert clock.take(1)[1].all()


@pytest.mark.parametrize("rate", [8000, 44_100, 48_000])
def test_timestamps_rounded_to_milliseconds_leave_no_clicks(rate):
    clock = AudioClock()
    for start in range(0, 3 * rate, 1024):
        clock.place(round(start / rate, 3), tone(1024, rate))
    assert clock.take(1)[0] == pytest.approx(0.5, abs=0.01)


def test_a_jump_of_hours_allocates_no_hours():
    clock = AudioClock()
    clock.place(13 * 3600, tone(320))
    assert not clock.take(0)[1].any()


def test_sender_reports_undo_a_late_start_and_a_slow_path():
    aligner = TrackAligner()
    # The camera starts 0.5 s after the microphone, and its frames take 0.1 s longer to arrive.
    aligner.place("audio", 0.0, arrival=0.0, sender_start=None)
    aligner.place("video", 0.0, arrival=0.6, sender_start=None)
    video = aligner.place("video", 2.5, arrival=3.1, sender_start=1000.5)
    assert aligner.place("audio", 3.0, arrival=3.0, sender_start=1000.0) == pytest.approx(video)


@given(
    st.lists(
        st.tuples(
            st.sampled_from(["audio", "video"]),
            st.floats(-1e5, 1e5),
            st.none() | st.floats(0, 4e9),
        )
    )
)
def test_no_timestamp_or_report_moves_a_frame_far_from_its_arrival(frames):
    aligner = TrackAligner()
    for number, (kind, track_time, sender_start) in enumerate(frames):
        assert (
            abs(aligner.place(kind, track_time, number * 0.02, sender_start) - number * 0.02) < 3.1
        )
