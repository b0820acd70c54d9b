import av
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from streaming.features.stream import PATIENCE_SECONDS
from streaming.media.alignment import TrackAligner
from streaming.media.clock import AudioClock, VideoClock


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
        late = number * 0.02 - aligner.place(kind, track_time, number * 0.02, sender_start)
        assert -0.07 < late < 3.01 if kind == "video" else -1.59 < late < 4.53


@given(st.lists(st.tuples(st.floats(-2, 20), st.integers(1, 6000)) | st.none(), max_size=40))
def test_sound_in_any_order_is_whole_where_it_is_marked_as_heard(pieces):
    """None closes the next second, as may happen at any time."""
    clock = AudioClock()
    second = 0
    for piece in [*pieces, *[None] * 21]:
        if piece:
            clock.place(piece[0], tone(piece[1]))
            continue
        samples, heard = clock.take(second)
        second += 1
        assert set(samples) <= {0, 0.5}
        assert list(heard) == list((samples.reshape(25, -1) == 0).mean(1) < 0.25)
    assert not clock._seconds


def placed_call(seconds=12, delay=lambda kind, at: 0, stamp=lambda kind, at: at, late_video=0):
    """For each track, rows of when a frame was taken, arrived and was placed.

    `stamp` is the track's clock. A report tells of it each second, from the second second on.
    """
    sent = [(at, "audio") for at in np.arange(0, seconds, 0.02)]
    sent += [(at, "video") for at in np.arange(late_video, seconds, 0.04)]
    arrivals = []
    newest = {"audio": 0, "video": 0}
    for at, kind in sent:
        newest[kind] = max(newest[kind], at + delay(kind, at))  # a jitter buffer keeps the order
        arrivals.append((newest[kind], at, kind))
    aligner = TrackAligner()
    rows = {"audio": [], "video": []}
    for arrival, at, kind in sorted(arrivals):
        start = 1e9 + int(at) - stamp(kind, int(at)) if at >= 1 else None
        rows[kind].append((at, arrival, aligner.place(kind, stamp(kind, at), arrival, start)))
    return [np.array(track) for track in rows.values()]


def assert_ends_in_step(audio, video):
    """Lips match their sound, and both come before their second is closed."""
    shifts = [np.diff(track[-25:, [0, 2]]) for track in (audio, video)]
    assert np.ptp(shifts) <= 0.021
    assert -0.07 < video[-1, 1] - video[-1, 2] < PATIENCE_SECONDS


@given(
    kinds=st.sampled_from([{"audio"}, {"video"}, {"audio", "video"}]),
    step=st.floats(-4, 4) | st.sampled_from([-1e4, 2**32 / 90_000]),
    at=st.floats(0.1, 5),
)
def test_tracks_find_each_other_again_after_a_step_in_their_timestamps(kinds, step, at):
    call = placed_call(stamp=lambda kind, time: time + step * (kind in kinds and time >= at))
    assert_ends_in_step(*call)


@given(before=st.floats(0, 3), after=st.floats(0, 3), late_video=st.floats(0, 5))
def test_tracks_follow_a_path_that_gets_slower_or_faster(before, after, late_video):
    call = placed_call(14, lambda _, at: before if at < 6 else after, late_video=late_video)
    assert_ends_in_step(*call)


@given(seed=st.integers(0, 1000), stall=st.floats(0, 2.5))
def test_jitter_and_a_stall_that_passes_never_move_a_track_later(seed, stall):
    chance = np.random.default_rng(seed)

    def delay(kind, at):
        return chance.uniform(0, 0.15) + stall * (kind == "video" and 5 <= at < 5.1)

    for track in placed_call(delay=delay):
        moves = np.diff(track[:, 2] - track[:, 0])[track[1:, 0] > 1.5]
        assert moves.max() < 1e-6 and moves.sum() > -0.15


@pytest.mark.parametrize("drift", [-0.003, 0.003])
def test_a_clock_that_runs_wrong_never_leaves_a_track_behind(drift):
    """Ten minutes of this are two hours of a poor crystal."""
    assert_ends_in_step(*placed_call(600, stamp=lambda kind, at: at * (1 + drift)))
