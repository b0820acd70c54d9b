"""Encoded frames with no face in them, as a sender's codecs write them."""

import re
from fractions import Fraction
from functools import cache

import av
import numpy as np
from aiortc.codecs import CODECS

OPUS = CODECS["audio"][0]
VIDEO_CODECS = [
    next(codec for codec in CODECS["video"] if codec.name == name) for name in ("VP8", "H264")
]
_ENCODERS = {
    "VP8": ("libvpx", {"deadline": "realtime", "cpu-used": "16", "lag-in-frames": "0"}),
    "H264": ("libx264", {"preset": "ultrafast", "tune": "zerolatency"}),
}


@cache
def encoded_pictures(codec_name, size, count, key_every=1000, pixels="yuv420p"):
    """Stripes that move."""
    name, options = _ENCODERS[codec_name]
    encoder = av.CodecContext.create(name, "w")
    encoder.width, encoder.height = size
    encoder.pix_fmt, encoder.time_base, encoder.gop_size = pixels, Fraction(1, 30), key_every
    encoder.options = {**options, "keyint_min": str(key_every)}
    packets = []
    for number in range(count):
        row = ((np.arange(size[0]) + 3 * number) * 4).astype(np.uint8)
        frame = av.VideoFrame.from_ndarray(np.tile(row, (size[1], 1)), "gray")
        frame.pts = number
        packets += map(bytes, encoder.encode(frame.reformat(format=pixels)))
    # RTP carries no start codes, and aiortc puts long ones back.
    return [re.sub(b"\0?\0\0\1", b"\0\0\0\1", x) if name == "libx264" else x for x in packets]


@cache
def opus_packets(count):
    """20 ms each, of noise."""
    encoder = av.CodecContext.create("libopus", "w")
    encoder.sample_rate, encoder.layout, encoder.format = 48_000, "mono", "s16"
    noise = np.random.default_rng(0).integers(-5000, 5000, (1, 960 * count), np.int16)
    frame = av.AudioFrame.from_ndarray(noise, "s16", "mono")
    frame.sample_rate = 48_000
    return [bytes(packet) for packet in encoder.encode(frame)]
