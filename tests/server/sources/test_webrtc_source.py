"""From packets to pictures and sound, through aiortc's real receiver."""

import asyncio

import numpy as np
import pytest
from aiortc.codecs.vpx import VpxPayloadDescriptor
from hypothesis import example, given
from hypothesis import strategies as st

from cli.playback import Playback
from server.sources.webrtc.buffers import PictureBuffer, SoundBuffer
from server.sources.webrtc.connection import new_connection
from server.sources.webrtc.decoding import Decoder, RtpFrame
from streaming.media.clock import AudioClock
from streaming.media.file_source import MediaFile
from tests.server.fixtures.calling import connect_directly, receiving
from tests.server.fixtures.frames import OPUS, VIDEO_CODECS, encoded_pictures, opus_packets
from tests.server.fixtures.packets import SEQUENCE_STARTS, packet


def through_sound_buffer(arrivals, first=0):
    """`arrivals` has the time and number of each packet. Gives the same of each that leaves."""
    now, left = 0.0, []
    buffer = SoundBuffer(lambda: now)
    for now, number in sorted(arrivals):
        frames = buffer.add(packet(first + number, number, b"sound"))[1]
        left += [(now, frame.timestamp) for frame in frames]
    return left


@given(
    first=SEQUENCE_STARTS,
    lost=st.sets(st.integers(1, 59)),
    delays=st.lists(st.floats(0, 0.19), min_size=99, max_size=99),
)
def test_lost_sound_costs_only_itself_and_overtaken_sound_nothing(first, lost, delays):
    sent = [(n * 0.02 + delay, n) for n, delay in enumerate(delays, 1) if n not in lost]
    left = through_sound_buffer([(0, 0), *sent, *sent[::7]], first)  # some come twice
    assert [number for _, number in left] == [n for n in range(100) if n not in lost]


def test_sparse_sound_is_not_held_back():
    arrivals = [(number * 0.4, number) for number in range(20)]
    assert through_sound_buffer(arrivals) == arrivals
    del arrivals[5]
    assert max(at - number * 0.4 for at, number in through_sound_buffer(arrivals)) < 0.5


@pytest.mark.parametrize("step", [250, 30_000, -500])
def test_sound_goes_on_after_a_step_in_its_sequence_numbers(step):
    arrivals = [(n * 0.02, 1000 + n + step * (n >= 10)) for n in range(20)]
    assert through_sound_buffer(arrivals) == arrivals


@pytest.mark.parametrize("was_sent", [False, True])
def test_silence_that_opus_leaves_out_is_heard_and_sound_that_is_lost_is_not(was_sent):
    decoder, clock = Decoder(), AudioClock()
    kept = [(n, data) for n, data in enumerate(opus_packets(60)) if not 10 <= n < 30]
    for count, (n, data) in enumerate(kept):
        encoded = RtpFrame(n * 0.02, "audio", data, OPUS, n if was_sent else count, pytest.fail)
        for media in decoder.decode(encoded):
            clock.place(media.time, media.frame)
    samples, heard = clock.take(0)
    assert not samples[3300:9500].any()
    assert list(np.flatnonzero(~heard)) == (list(range(5, 15)) if was_sent else [])


def pictures_shown(codec, lost=(), first=0, outage=0):
    """Sends each frame in three packets. Gives those decoded, and the requests for a key frame."""
    buffer, decoder, shown, requests = PictureBuffer(lambda _: False), Decoder(), {}, []
    for number, data in enumerate(encoded_pictures(codec.name, (64, 48), 90, key_every=10)):
        at = number / 30 + outage * (number >= 30)
        for part, piece in enumerate(np.array_split(np.frombuffer(data, np.uint8), 3)):
            if (sequence := 3 * number + part) in lost:
                continue
            sent = packet(first + sequence, round(at * 90_000), piece.tobytes(), marker=part == 2)
            for frame in buffer.add(sent)[1]:
                time = frame.timestamp / 90_000
                encoded = RtpFrame(
                    time, "video", frame.data, codec, frame.number, lambda: requests.append(1)
                )
                for media in decoder.decode(encoded):
                    taken = round(30 * (media.time - outage * (media.time >= 1)))
                    shown[taken] = media.frame.to_ndarray().tobytes()
    return shown, len(requests)


@pytest.mark.parametrize("codec", VIDEO_CODECS, ids=lambda codec: codec.name)
@given(first=SEQUENCE_STARTS, lost=st.sets(st.integers(0, 149)), outage=st.sampled_from([0, 5]))
@example(first=0, lost={25, 37}, outage=5)  # a key frame between two losses, given up together
def test_a_picture_is_whole_or_absent_and_a_key_frame_ends_the_absence(codec, first, lost, outage):
    whole, requests = pictures_shown(codec)
    assert (len(whole), requests) == (90, 0)
    shown, _ = pictures_shown(codec, lost, first, outage)
    assert [number for number in shown if shown[number] != whole[number]] == []
    assert set(shown) >= set(range(60, 90))


@pytest.mark.parametrize("codec", VIDEO_CODECS, ids=lambda codec: codec.name)
def test_a_lost_picture_asks_for_one_key_frame(codec):
    shown, requests = pictures_shown(codec, lost={37})
    assert (set(range(90)) - set(shown), requests) == (set(range(12, 20)), 1)


def test_a_gap_in_vp8s_count_is_a_loss_though_no_packet_is_missing():
    buffer, numbers = PictureBuffer(lambda _: True), []
    for sequence, picture_id in enumerate([2**15 - 1, 0, 1, 9, 10]):
        head = bytes(VpxPayloadDescriptor(1, 0, picture_id))
        numbers += [x.number for x in buffer.add(packet(sequence, sequence, head, marker=1))[1]]
    assert list(np.diff(numbers)) == [1, 1, 2, 1]


def test_a_picture_that_waits_for_a_repair_keeps_the_time_of_its_arrival():
    now, left = 0.0, []
    buffer = PictureBuffer(lambda _: False, lambda: now)
    for now, sequence in (0.0, 0), (0.04, 2), (0.05, 3), (0.7, 1):  # noqa: B007
        left += buffer.add(packet(sequence, sequence // 2, b"half", marker=sequence % 2))[1]
    assert [frame.arrived for frame in left] == [0.0, 0.04]


def test_sender_reports_align_tracks_that_arrive_apart(clip):
    """Each picture takes 0.4 s longer to arrive than its sound."""
    placed = {"audio": [], "video": []}

    async def run():
        sender = new_connection()
        playback = Playback(MediaFile(clip()), sender)
        waiting = set()
        async with receiving(lambda frame: placed[frame.kind].append(frame.time)) as source:
            await connect_directly(sender, source)
            receiver = source._peer.getReceivers()[1]
            handle = receiver._handle_rtp_packet

            async def later(*packet, **arrival):
                await asyncio.sleep(0.4)
                await handle(*packet, **arrival)

            async def delay(*packet, **arrival):
                waiting.add(asyncio.create_task(later(*packet, **arrival)))

            receiver._handle_rtp_packet = delay
            await playback.until_connected()
            await playback.play()
            await asyncio.gather(*waiting)
        await sender.close()

    asyncio.run(run())
    audio, video = placed.values()
    assert video[0] - audio[0] > 0.3
    assert abs(video[-1] - audio[-1]) < 0.15
