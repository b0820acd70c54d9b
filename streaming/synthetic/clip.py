"""Places the callers in a room, and gives the frames or writes them with sound as an MP4 file."""

from collections.abc import Iterator
from pathlib import Path

import av
import cv2
import numpy as np

from detector.units import SAMPLE_RATE
from streaming.synthetic.canvas import Canvas, Image, mirrored, oval, shade
from streaming.synthetic.face import draw_head
from streaming.synthetic.persona import OWNER, STRANGER, Persona
from streaming.synthetic.speech import poses, voice_samples

CAPTION = "SYNTHETIC CALLER"

H264_OPTIONS = {"preset": "ultrafast", "crf": "18", "threads": "1"}
# The sound is encoded first; the muxer must hold all of it back to interleave it with the video.
MP4_OPTIONS = {"max_interleave_delta": "0"}


def video_frames(
    persona: Persona,
    seconds: float,
    *,
    seed: int = 0,
    size: tuple[int, int] = (640, 480),
    fps: int = 25,
    faces: int = 1,
    moving_mouth: bool = True,
) -> Iterator[Image]:
    """RGB frames of `size` (width, height). A second face is another persona, who only listens."""
    if faces not in (0, 1, 2):
        raise ValueError(f"faces must be 0, 1 or 2, not {faces}")
    width, height = size
    scale = min(height / 480, width / (320 * max(faces, 1)))
    eye_line = 0.44 * height
    times = np.arange(round(seconds * fps), dtype=np.float64) / fps
    room = _room(width, height)
    callers = []
    for seat, caller in enumerate([persona, OWNER if persona == STRANGER else STRANGER][:faces]):
        x = width * (seat + 0.5) / faces
        _torso(caller).overlay(room, x, eye_line, scale)
        speaking = moving_mouth and seat == 0
        callers.append((caller, x, poses(caller, times, seed + seat, speaking=speaking)))
    corner = (width // 50, height // 18)
    font = cv2.FONT_HERSHEY_SIMPLEX
    cv2.putText(room, CAPTION, corner, font, max(0.55 * scale, 0.35), (50, 60, 72), 1, cv2.LINE_AA)
    for _ in times:
        frame = room.copy()
        for caller, x, motion in callers:
            pose = next(motion)
            position = x + scale * pose.x, eye_line + scale * pose.y
            draw_head(caller, pose).overlay(frame, *position, scale, pose.roll_degrees)
        yield frame


def _room(width: int, height: int) -> Image:
    wall = np.linspace((214, 224, 230), (166, 182, 196), height).astype(np.uint8)
    return np.repeat(wall[:, np.newaxis], width, axis=1)


def _torso(persona: Persona) -> Canvas:
    torso = Canvas(np.zeros((560, 400, 4), np.uint8), (200, 0))
    collar = persona.chin_y + 36
    shoulders = [(50, collar - 12), (176, collar + 26), (190, 400), (190, 700)]
    torso.paint(mirrored(shoulders), persona.shirt, 1)
    neck = [(48, 40), (44, collar - 30), (56, collar + 4), (24, collar + 36)]
    torso.paint(mirrored(neck), shade(persona.skin, 0.84), 1)
    torso.paint(oval(0, persona.chin_y - 6, 38, 26), shade(persona.skin, 0.5), 6, 0.7)
    return torso


def write_clip(
    path: Path,
    persona: Persona,
    seconds: float,
    *,
    seed: int = 0,
    size: tuple[int, int] = (640, 480),
    fps: int = 25,
    faces: int = 1,
    voice: bool = True,
    audio_track: bool = True,
    moving_mouth: bool = True,
) -> Path:
    """Write H.264 and AAC to `path` and return it. The same arguments give the same bytes.

    `seed` picks what is said and how the head sways. Without `voice` the track is silent and the
    mouth rests; without `moving_mouth` the voice plays over a closed mouth.
    """
    talking = voice and moving_mouth
    frames = video_frames(
        persona, seconds, seed=seed, size=size, fps=fps, faces=faces, moving_mouth=talking
    )
    with av.open(str(path), "w", format="mp4", container_options=MP4_OPTIONS) as container:
        video = container.add_stream("libx264", rate=fps, options=H264_OPTIONS)
        video.cctx.width, video.cctx.height = size
        video.cctx.pix_fmt = "yuv420p"
        if audio_track:
            audio = container.add_stream("aac", rate=SAMPLE_RATE, layout="mono")
            samples = voice_samples(persona, seconds, seed=seed)
            if not voice:
                samples.fill(0)
            sound = av.AudioFrame.from_ndarray(samples[np.newaxis], format="fltp", layout="mono")
            sound.sample_rate = SAMPLE_RATE
            sound.pts = 0
            container.mux(audio.encode(sound) + audio.encode(None))
        for index, pixels in enumerate(frames):
            picture = av.VideoFrame.from_ndarray(pixels, format="rgb24")
            picture.pts = index
            container.mux(video.encode(picture))
        container.mux(video.encode(None))
    return path
