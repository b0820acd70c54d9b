from pathlib import Path

import av
import numpy as np
import pytest
import webrtcvad

from detector.units import SAMPLE_RATE
from streaming.synthetic import OWNER, STRANGER, Persona, video_frames, voice_samples, write_clip

SMALL = (320, 240)
each_persona = pytest.mark.parametrize("persona", [OWNER, STRANGER], ids=["owner", "stranger"])


def open_mouth_areas(persona: Persona, *, moving_mouth: bool) -> list[int]:
    """Per frame, the pixels as dark and red as only the inside of the mouth is."""
    frames = video_frames(persona, 2, moving_mouth=moving_mouth)
    lower_faces = (frame[260:350, 280:360].astype(int) for frame in frames)
    return [int((np.abs(face - (58, 22, 26)).max(axis=2) < 12).sum()) for face in lower_faces]


def test_the_seed_alone_decides_the_bytes(tmp_path: Path) -> None:
    first, again, other = (
        write_clip(tmp_path / f"{index}.mp4", OWNER, 0.6, seed=seed, size=SMALL).read_bytes()
        for index, seed in enumerate([1, 1, 2])
    )
    assert first == again != other


def test_a_clip_has_picture_and_sound_of_the_length_asked_for(tmp_path: Path) -> None:
    with av.open(str(write_clip(tmp_path / "call.mp4", OWNER, 1, size=SMALL, fps=30))) as clip:
        assert [stream.codec_context.name for stream in clip.streams] == ["h264", "aac"]
        assert clip.duration == pytest.approx(av.time_base, rel=0.07)
        assert [(frame.width, frame.height) for frame in clip.decode(video=0)] == [SMALL] * 30


def test_sound_can_be_silent_or_absent(tmp_path: Path) -> None:
    with av.open(str(write_clip(tmp_path / "silent.mp4", OWNER, 0.4, voice=False))) as clip:
        assert max(np.abs(frame.to_ndarray()).max() for frame in clip.decode(audio=0)) < 1e-4
    with av.open(str(write_clip(tmp_path / "absent.mp4", OWNER, 0.4, audio_track=False))) as clip:
        assert not clip.streams.audio


@each_persona
def test_the_voice_passes_for_speech(persona: Persona) -> None:
    chunks = (voice_samples(persona, 4) * 32767).astype("<i2").reshape(-1, SAMPLE_RATE // 50)
    detector = webrtcvad.Vad(2)
    assert np.mean([detector.is_speech(chunk.tobytes(), SAMPLE_RATE) for chunk in chunks]) > 0.8


@each_persona
def test_the_mouth_opens_with_the_voice_unless_held_still(persona: Persona) -> None:
    loudness = voice_samples(persona, 2).reshape(50, -1)[:, :160].std(axis=1)
    assert np.corrcoef(open_mouth_areas(persona, moving_mouth=True), loudness)[0, 1] > 0.6
    assert not any(open_mouth_areas(persona, moving_mouth=False))


@pytest.mark.parametrize("faces", [0, 1, 2])
def test_the_room_holds_the_faces_asked_for_under_a_caption(faces: int) -> None:
    frame = next(video_frames(OWNER, 1, size=SMALL, faces=faces))
    not_wall = (frame != frame[:, :1]).any(axis=2)
    assert np.count_nonzero(np.diff(not_wall[100])) == 2 * faces
    assert not_wall[:20].any()
