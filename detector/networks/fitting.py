"""What pre-training and the fit of an adapter share: random windows of speech, and a device."""

from collections.abc import Sequence

import numpy as np
import torch

from common.errors import MienError
from detector.measures.talk import Talk

MAX_SOUND_SHIFT_FRAMES = 1  # sound is brought into step only to the nearest frame
SOUND_NOISE = 0.5  # clean sound would name the very frame, which would then be learned by heart


class CropSampler:
    """Draws crops from one person's clips, each second of speech being as likely as any other."""

    def __init__(self, talks: Sequence[Talk]) -> None:
        self._talks = talks
        counts = np.array([talk.speech.sum() for talk in talks])
        self.speech_frames = int(counts.sum())
        self._shares = counts / self.speech_frames

    def draw(self, frames: int, random: np.random.Generator) -> Talk:
        talk = self._talks[random.choice(len(self._talks), p=self._shares)]
        centre = random.choice(np.flatnonzero(talk.speech))
        start = max(0, min(centre - frames // 2, len(talk) - frames))
        crop = talk[start : start + frames]
        shift = random.integers(-MAX_SOUND_SHIFT_FRAMES, MAX_SOUND_SHIFT_FRAMES + 1)
        shifted = (np.arange(start, start + len(crop)) + shift).clip(0, len(talk) - 1)
        noise = SOUND_NOISE * random.standard_normal(crop.sound.shape, np.float32)
        return Talk(crop.expression.astype(np.float32), talk.sound[shifted] + noise, crop.speech)


def torch_device(choice: str) -> torch.device:
    """The device that torch uses for a value of MIEN_DEVICE."""
    if choice == "cpu" or (choice == "auto" and not torch.cuda.is_available()):
        return torch.device("cpu")
    if not torch.cuda.is_available():
        cause = "finds no GPU" if torch.version.cuda else "is a build without CUDA"
        raise MienError(
            "device_unavailable",
            f"The device is set to {choice}, but PyTorch {torch.__version__} {cause}. "
            "Put that right, or set MIEN_DEVICE=auto.",
        )
    return torch.device("cuda")
