"""Keeps a voice from cancelling itself when two channels are mixed into one."""

import av
import numpy as np

OPPOSED_BELOW = -0.5  # the correlation of the channels so far


class PhaseCorrector:
    """A microphone on a miswired adapter records one channel as the negative of the other."""

    def __init__(self) -> None:
        self._products = np.zeros((2, 2))

    def correct(self, frame: av.AudioFrame) -> av.AudioFrame:
        if frame.layout.nb_channels != 2:
            return frame
        stored = frame.to_ndarray()
        channels = stored if frame.format.is_planar else stored.reshape(-1, 2).T
        self._products += np.nan_to_num(channels.astype(float) @ channels.T, posinf=0, neginf=0)
        (left, both), (_, right) = self._products
        if both >= OPPOSED_BELOW * np.sqrt(left * right):
            return frame
        channels[1] = channels[0]
        corrected = av.AudioFrame.from_ndarray(stored, frame.format.name, frame.layout.name)
        corrected.sample_rate = frame.sample_rate
        corrected.pts = frame.pts
        corrected.time_base = frame.time_base
        return corrected
