"""The media clock: puts frames on a 25 fps grid and sound on a 16 kHz one, by timestamp."""

import av
import numpy as np

from detector.units import FPS, SAMPLE_RATE, SAMPLES_PER_FRAME, Array

# Over half a frame, so that jitter around a slot's edge neither drops frames nor leaves holes.
SLOT_TOLERANCE = 0.75
# Under one Opus packet, and over the rounding of containers that count in milliseconds.
CONTIGUOUS_SAMPLES = SAMPLE_RATE * 15 // 1000


class VideoClock:
    def __init__(self) -> None:
        self.next_slot = 0

    def place(self, time: float) -> int | None:
        """The slot of a frame taken at `time` seconds, or None if the grid has no use for it."""
        position = time * FPS
        if position < self.next_slot - SLOT_TOLERANCE:
            return None
        slot = self.next_slot if position <= self.next_slot + SLOT_TOLERANCE else round(position)
        self.next_slot = slot + 1
        return slot

    def close_until(self, slot: int) -> None:
        self.next_slot = max(self.next_slot, slot)


class AudioClock:
    """Collects mono samples by the second. What never arrives stays marked as missing."""

    def __init__(self) -> None:
        self.end = 0  # the sample after the newest one placed
        self._first_open_second = 0
        self._seconds: dict[int, Array] = {}
        self._source: tuple[str, str, int] | None = None
        self._resampler = av.AudioResampler()

    def place(self, time: float, frame: av.AudioFrame) -> None:
        position = round(time * SAMPLE_RATE)
        if abs(position - self.end) <= CONTIGUOUS_SAMPLES:
            position = self.end
        samples = self._resample(frame)
        self.end = position + len(samples)
        first = max(position // SAMPLE_RATE, self._first_open_second)
        for second in range(first, (self.end - 1) // SAMPLE_RATE + 1):
            start = second * SAMPLE_RATE
            low = max(position, start)
            high = min(self.end, start + SAMPLE_RATE)
            if second not in self._seconds:
                self._seconds[second] = _missing_second()
            piece = samples[low - position : high - position]
            self._seconds[second][low - start : high - start] = piece

    def take(self, second: int) -> tuple[Array, Array]:
        """Closes a second. Gives its samples, and for each frame whether its sound arrived."""
        self._first_open_second = second + 1
        samples = self._seconds.pop(second, _missing_second())
        missing = np.isnan(samples).reshape(FPS, SAMPLES_PER_FRAME)
        return np.nan_to_num(samples).clip(-1, 1), missing.mean(1) < 0.25

    def _resample(self, frame: av.AudioFrame) -> Array:
        source = (frame.format.name, frame.layout.name, frame.sample_rate)
        if source != self._source:
            # Left alone it starts a thread for each core, and only the garbage collector ends them.
            self._resampler = av.AudioResampler("flt", "mono", SAMPLE_RATE, threads=1)
            self._source = source
        pieces = [piece.to_ndarray()[0] for piece in self._resampler.resample(frame)]
        return np.concatenate([np.zeros(0, np.float32), *pieces])


def _missing_second() -> Array:
    return np.full(SAMPLE_RATE, np.nan, np.float32)
