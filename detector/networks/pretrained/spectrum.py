"""The mel spectrum from which the networks for sound start."""

import math

import torch
from torch import Tensor
from torch.nn import functional

from detector.units import SAMPLE_RATE

FFT_SAMPLES = 400
HOP_SAMPLES = 160


def mel_power(samples: Tensor, fourier: Tensor, mel: Tensor) -> Tensor:
    """Samples [B,N] to the power in each band, every 10 ms: [B,bands,N/160]."""
    spectrum = functional.conv1d(
        samples[:, None], fourier, stride=HOP_SAMPLES, padding=FFT_SAMPLES // 2
    )
    return mel @ spectrum[..., :-1].square()


def fourier_kernels() -> Tensor:
    """A windowed Fourier transform as a convolution, which every ONNX provider runs."""
    bins = torch.arange(FFT_SAMPLES // 2 + 1)[:, None]
    phase = 2 * math.pi * bins * torch.arange(FFT_SAMPLES) / FFT_SAMPLES
    return (torch.cat([phase.cos(), phase.sin()]) * torch.hann_window(FFT_SAMPLES))[:, None]


def mel_filters(bands: int) -> Tensor:
    """Slaney's mel bands (linear to 1 kHz, then logarithmic), over cosine and sine terms."""
    log_step = math.log(6.4) / 27
    mels = torch.linspace(0, 15 + math.log(SAMPLE_RATE / 2000) / log_step, bands + 2)
    edges = torch.where(mels < 15, mels * 200 / 3, 1000 * ((mels - 15) * log_step).exp())[:, None]
    hertz = torch.linspace(0, SAMPLE_RATE / 2, FFT_SAMPLES // 2 + 1)
    low = edges[:-2]
    centre = edges[1:-1]
    high = edges[2:]
    triangles = torch.minimum((hertz - low) / (centre - low), (high - hertz) / (high - centre))
    return (triangles.clamp(min=0) * 2 / (high - low)).repeat(1, 2)
