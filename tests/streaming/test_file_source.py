import shutil

import av
import numpy as np
import pytest

from detector.errors import MienError
from streaming.file_source import MediaFile


def remux(source, target, kinds=("video", "audio"), delay=0.0):
    """Copies the tracks one after the other, which is the worst way to interleave them."""
    with av.open(source) as reader, av.open(target, "w") as writer:
        copies = {
            stream: writer.add_stream_from_template(stream)
            for stream in reader.streams
            if stream.type in kinds
        }
        packets = [packet for packet in reader.demux(*copies) if packet.dts is not None]
        for packet in sorted(packets, key=lambda packet: packet.stream.index):
            if packet.stream.type == "video":
                packet.pts += round(delay / packet.time_base)
                packet.dts += round(delay / packet.time_base)
            packet.stream = copies[packet.stream]
            writer.mux(packet)
    return target


def refusal(path):
    with pytest.raises(MienError) as caught:
        list(MediaFile(path))
    assert path.name in caught.value.message
    return caught.value.code


@pytest.mark.parametrize("suffix", ["mkv", "mov", "ts"])
def test_other_containers_give_the_same_features(features_of, clip, tmp_path, suffix):
    original, copy = features_of(clip()), features_of(remux(clip(), tmp_path / f"a.{suffix}"))
    assert abs(len(copy) - len(original)) <= 3
    assert abs(copy.visible.sum() - original.visible.sum()) <= 3  # AAC's lead-in shifts it
    assert abs(int(copy.voice.sum()) - int(original.voice.sum())) <= 5


def test_video_that_starts_late_stays_late(features_of, clip, tmp_path):
    features = features_of(remux(clip(), tmp_path / "late.mkv", delay=1.0))
    assert np.flatnonzero(features.visible)[0] == pytest.approx(25, abs=2)


def test_a_phone_held_upright_is_turned_upright(features_of, clip, tmp_path):
    with av.open(clip()) as reader, av.open(tmp_path / "turned.mp4", "w") as writer:
        video = writer.add_stream("libx264", 25, width=240, height=320)
        video.set_display_rotation(-90)
        audio = writer.add_stream("aac", 16_000, layout="mono")
        for frame in reader.decode():
            if isinstance(frame, av.VideoFrame):
                sideways = np.rot90(frame.to_ndarray(format="rgb24")).copy()
                writer.mux(video.encode(av.VideoFrame.from_ndarray(sideways, "rgb24")))
            else:
                writer.mux(audio.encode(frame))
        writer.mux(video.encode() + audio.encode())
    turned, original = features_of(tmp_path / "turned.mp4"), features_of(clip())
    assert turned.placement.mean(0) == pytest.approx(original.placement.mean(0), abs=2)


def test_the_name_of_a_file_does_not_matter(clip, tmp_path):
    copy = shutil.copy(clip(), tmp_path / "http: Zoë %d.M3U8")
    assert len(list(MediaFile(copy))) == len(list(MediaFile(clip())))


def test_what_is_no_talking_video_is_refused_with_its_cause(clip, tmp_path):
    assert refusal(tmp_path / "absent.mp4") == "file_not_found"
    assert refusal(clip(audio_track=False)) == "no_audio_track"
    assert refusal(remux(clip(), tmp_path / "voice.m4a", ["audio"])) == "no_video_track"
    for content in (b"", b"Dear bank,", clip().read_bytes()[:20_000]):
        (tmp_path / "broken.mp4").write_bytes(content)
        assert refusal(tmp_path / "broken.mp4") == "unreadable_file"


@pytest.mark.parametrize(
    "playlist",
    [
        "ffconcat version 1.0\nfile real.ts\n",
        "#EXTM3U\n#EXT-X-TARGETDURATION:4\n#EXTINF:4,\nreal.ts\n#EXT-X-ENDLIST\n",
    ],
)
def test_a_playlist_is_never_followed(clip, tmp_path, monkeypatch, playlist):
    monkeypatch.chdir(tmp_path)
    remux(clip(), tmp_path / "real.ts")
    (tmp_path / "list.m3u8").write_text(playlist)
    assert refusal(tmp_path / "list.m3u8") == "unreadable_file"


def test_a_file_past_the_limit_is_refused(clip, tmp_path):
    assert refusal(remux(clip(), tmp_path / "long.mkv", delay=3600)) == "too_long"


def test_recordings_glued_together_are_not_half_read(clip, tmp_path):
    (tmp_path / "both.ts").write_bytes(remux(clip(), tmp_path / "one.ts").read_bytes() * 2)
    assert refusal(tmp_path / "both.ts") == "timestamps_restart"
