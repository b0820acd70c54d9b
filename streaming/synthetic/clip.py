"""Encodes a synthetic call as an MP4 file."""

from pathlib import Path

import av
import numpy as np

from detector.units import SAMPLE_RATE
from streaming.synthetic.persona import Persona
from streaming.synthetic.scene import video_frames
from streaming.synthetic.voice import voice_samples

H264_OPTIONS = {"preset": "ultrafast", "crf": "18", "threads": "1"}
# The sound is encoded first; the muxer must hold all of it back to interleave it with the video.
MP4_OPTIONS = {"max_interleave_delta": "0"}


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
        video.width, video.height = size
        video.pix_fmt = "yuv420p"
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
