"""Resemblyzer's speaker encoder: three LSTM layers over a mel spectrum, trained with GE2E."""

from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn import functional

from detector.networks.pretrained.spectrum import fourier_kernels, mel_filters, mel_power
from detector.units import VOICE_VALUES

MEL_BANDS = 40
LAYERS = 3
USUAL_POWER = 1e-3  # 30 dB under full scale. The spectrum is not logarithmic, so the level matters
SILENCE = 1e-12
LAST_STEPS = 40  # of 10 ms. Their mean depends less on the last syllable than the final step does


class VoiceEncoder(nn.Module):
    def __init__(self, path: Path) -> None:
        super().__init__()
        self.lstm = nn.LSTM(MEL_BANDS, VOICE_VALUES, LAYERS, batch_first=True)
        self.linear = nn.Linear(VOICE_VALUES, VOICE_VALUES)
        self.fourier = nn.Buffer(fourier_kernels(), persistent=False)
        self.mel = nn.Buffer(mel_filters(MEL_BANDS), persistent=False)
        # The file is a pickle. Its checksum is pinned, and only tensors are let out of it.
        state = torch.load(path, "cpu", weights_only=True)["model_state"]
        self.load_state_dict({name: state[name] for name in self.state_dict()})

    def forward(self, samples: Tensor) -> Tensor:
        """Speech [B,25600] to [B,256], in which one person's voice lies close together."""
        gain = USUAL_POWER / (samples.square().mean(1) + SILENCE)
        bands = mel_power(samples, self.fourier, self.mel) * gain[:, None, None]
        steps, _ = self.lstm(bands.transpose(1, 2))
        return functional.normalize(self.linear(steps[:, -LAST_STEPS:]).relu(), dim=2).mean(1)
