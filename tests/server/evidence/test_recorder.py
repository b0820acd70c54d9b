"""From encoded frames to an encrypted file that plays."""

import hashlib
import io
import os
from dataclasses import replace

import av
import pytest
from hypothesis import given
from hypothesis import strategies as st

from server.evidence import recorder
from server.evidence.recorder import Recorder
from server.evidence.views import rows_of
from server.sources.base import EncodedFrame
from storage.evidence import EncryptedFile, Parts
from streaming.media.file_source import MediaFile
from tests.server.fixtures.bot import as_h264, jpeg
from tests.server.fixtures.frames import encoded_pictures, opus_packets
from tests.support import refused_with

SIZE = (64, 48)


def pictures(codec="vp8", start=0.0, **sound):
    """Two seconds, with a key frame at every tenth."""
    packets = encoded_pictures(codec.upper(), SIZE, 50, key_every=10)
    return [
        EncodedFrame(start + n / 25, "video", x, codec, n, **sound) for n, x in enumerate(packets)
    ]


def sound(start=0.0, count=100):
    packets = enumerate(opus_packets(count))
    return [EncodedFrame(start + n / 50, "audio", x, "opus", n) for n, x in packets]


@pytest.fixture
def record(services, new_session):
    """Gives the session, and each file's row and bytes."""

    def run(*tracks, evidence="recording", in_order=False):
        session_id = new_session(None, evidence=evidence)
        taker = Recorder(services.evidence, session_id, "caller_recording")
        frames = [frame for track in tracks for frame in track]
        for frame in frames if in_order else sorted(frames, key=lambda frame: frame.time):
            taker.put(frame)
        taker.start(10)
        taker.close()
        with services.database() as db:
            rows = rows_of(db, session_id)
        files = [(x, x.sha256 and b"".join(services.evidence.content(x))) for x in rows]
        return services.sessions.get(session_id), files

    return run


def played(content):
    """The numbers of its pictures at 25 a second, and its seconds of sound."""
    with av.open(io.BytesIO(content)) as file:
        frames = [frame for packet in file.demux() for frame in packet.decode()]
    shown = [round(x.time * 25) for x in frames if isinstance(x, av.VideoFrame)]
    return shown, sum(x.samples / x.sample_rate for x in frames if isinstance(x, av.AudioFrame))


@pytest.mark.parametrize("codec", ["vp8", "h264"])
def test_a_recording_has_every_frame_that_can_be_shown(record, codec):
    video = pictures(codec)
    session, [(row, content)] = record(video[:23] + video[24:], sound()[:20] + sound()[60:])
    assert (row.status, row.seconds, session.has_lost_evidence) == ("kept", 10, False)
    assert row.sha256 == hashlib.sha256(content).hexdigest()
    shown, heard = played(content)
    assert shown == [*range(23), *range(30, 50)]
    assert heard == pytest.approx(2, abs=0.07)
    assert video[7].data[-12:] in content
    with av.open(io.BytesIO(content)) as file:
        assert file.duration == pytest.approx(2e6, abs=1e5)
        file.seek(1_700_000)
        assert round(next(file.decode(video=0)).time * 25) == 40


def test_what_a_bot_sends_is_recorded_too(record, owner_call):
    media = [x for x in MediaFile(owner_call) if x.time < 1 and isinstance(x.frame, av.VideoFrame)]
    pcm = {"sound_codec": "pcm_s16le", "sample_rate": 16_000}
    voice = [EncodedFrame(0, "audio", bytes(32_000), "pcm_s16le", 0, **pcm)]
    reordered = [(shown, data) for _, shown, data in as_h264(media, b_frames=2)]
    parameters, _, first = reordered[0][1].partition(b"\0\0\1\x65")
    reordered[:1] = (0, parameters), (0, b"\0\0\1\x65" + first)
    stills = [(x.time, jpeg(x.frame.to_ndarray(format="bgr24"))) for x in media]
    for codec, sent in (("h264", reordered), ("mjpeg", stills)):
        video = [EncodedFrame(at, "video", x, codec, n, **pcm) for n, (at, x) in enumerate(sent)]
        _, [(row, content)] = record(voice, video, in_order=True)
        assert row.media_type == "video/x-matroska"
        assert played(content) == ([round(x.time * 25) for x in media], pytest.approx(1))


def test_a_camera_or_a_microphone_that_is_turned_on_later_is_recorded(record):
    _, [(_, voice), (row, both)] = record(sound(count=300), pictures(start=4))
    assert played(voice) == ([], pytest.approx(4, abs=0.05))
    assert (row.seconds, played(both)) == (14, ([*range(50)], pytest.approx(2, abs=0.05)))
    _, [(_, both)] = record(pictures(), sound(start=5, count=50))
    assert played(both) == ([*range(50)], pytest.approx(6, abs=0.07))


def test_nothing_is_recorded_unless_the_session_asks(record, services):
    for evidence in ("none", "stills"):
        assert record(pictures(), sound(), evidence=evidence)[1] == []
    assert not list(services.settings.home.glob("evidence/*/*"))


def test_a_session_says_when_its_recording_is_not_whole(record, monkeypatch):
    session, [(row, _)] = record(pictures(), [replace(x, codec="pcmu") for x in sound(1)])
    assert (session.has_lost_evidence, row.status) == (True, "cut_short")

    with monkeypatch.context() as patch:
        patch.setattr(recorder, "MAX_WAITING_BYTES", sum(len(x.data) for x in pictures()[:20]))
        session, [(row, content)] = record(pictures())
    assert (session.has_lost_evidence, row.status) == (True, "cut_short")
    assert played(content)[0] == [*range(20)]

    real = Parts.put
    lose = lambda self, name, content: real(self, name if "probe" in name else "", content)  # noqa: E731
    monkeypatch.setattr(Parts, "put", lose)
    session, [(row, content)] = record(pictures())
    assert (session.has_lost_evidence, row.status, content) == (True, "lost", None)


def test_what_a_dead_server_had_stored_is_kept(services, new_session, travel):
    session_id = new_session(None, evidence="recording")
    draft = services.evidence.begin(session_id, "caller_recording", "video/webm", 0)
    draft.file.write(b"stored")
    services.evidence.save(draft)
    draft.file.write(b", and only in memory")
    for seconds, status in ((10, "writing"), (50, "cut_short")):
        travel(seconds=seconds)
        services.evidence.finish_the_abandoned()
        with services.database() as db:
            [row] = rows_of(db, session_id)
        assert row.status == status
    assert b"".join(services.evidence.content(row)) == b"stored"
    assert services.sessions.get(session_id).has_lost_evidence

    [part] = services.settings.home.glob("evidence/*/*")
    part.write_bytes(part.read_bytes()[:-1] + b"?")
    with refused_with("evidence_lost"):
        services.evidence.open(session_id, row.id, "a test")


class InMemory(dict):
    put = dict.__setitem__


@given(st.lists(st.tuples(st.floats(0, 1), st.binary(max_size=40)), max_size=12))
def test_an_encrypted_file_holds_what_a_plain_one_would(writes):
    plain = io.BytesIO()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("storage.evidence.PART_BYTES", 16)
        file = EncryptedFile(InMemory(), "evd_1", os.urandom(32))
        for place, content in writes:
            position = round(place * file.size)
            for target in (plain, file):
                target.seek(position)
                target.write(content)
        file.save()
        assert b"".join(file.stored()) == plain.getvalue()
