"""whisper-tiny's layers, and the front of its encoder: from samples to a vector a video frame."""

from pathlib import Path
from typing import Self

import torch
from safetensors import safe_open
from torch import Tensor, nn
from torch.nn import functional

from detector.networks.attention import attend
from detector.networks.pretrained.spectrum import fourier_kernels, mel_filters, mel_power
from detector.units import FPS, WHISPER_WIDTH

LAYERS = 4
FRONT_LAYERS = 2  # the early ones describe sounds, and mind a short context least
HEADS = 6
MEL_BANDS = 80
PEAK_LOG_MEL = 1.0  # ordinary speech peaks near this
MAX_LOG_GAIN = 4.0  # 40 dB, so that the hiss of a silent room is not raised to speech


class Attention(nn.Module):
    """Self-attention. Here and below, attribute names are those of the published weights."""

    def __init__(self) -> None:
        super().__init__()
        self.q_proj = nn.Linear(WHISPER_WIDTH, WHISPER_WIDTH)
        self.k_proj = nn.Linear(WHISPER_WIDTH, WHISPER_WIDTH, bias=False)
        self.v_proj = nn.Linear(WHISPER_WIDTH, WHISPER_WIDTH)
        self.out_proj = nn.Linear(WHISPER_WIDTH, WHISPER_WIDTH)

    def forward(self, x: Tensor, bias: Tensor | None = None) -> Tensor:
        mixed = attend(self.q_proj(x), self.k_proj(x), self.v_proj(x), HEADS, bias)
        output: Tensor = self.out_proj(mixed)
        return output


class Layer(nn.Module):
    """What the layers of the encoder and the decoder share."""

    def __init__(self) -> None:
        super().__init__()
        self.self_attn = Attention()
        self.self_attn_layer_norm = nn.LayerNorm(WHISPER_WIDTH)
        self.fc1 = nn.Linear(WHISPER_WIDTH, 4 * WHISPER_WIDTH)
        self.fc2 = nn.Linear(4 * WHISPER_WIDTH, WHISPER_WIDTH)
        self.final_layer_norm = nn.LayerNorm(WHISPER_WIDTH)

    def attend_to_self(self, x: Tensor, bias: Tensor | None = None) -> Tensor:
        output: Tensor = x + self.self_attn(self.self_attn_layer_norm(x), bias)
        return output

    def feed_forward(self, x: Tensor) -> Tensor:
        output: Tensor = x + self.fc2(functional.gelu(self.fc1(self.final_layer_norm(x))))
        return output


class EncoderLayer(Layer):
    def forward(self, x: Tensor) -> Tensor:
        return self.feed_forward(self.attend_to_self(x))


class Encoder(nn.Module):
    """The first `layers`, with the positions cut from whisper's 30 seconds to `seconds`."""

    def __init__(self, layers: int = FRONT_LAYERS, seconds: int = 2) -> None:
        super().__init__()
        self.conv1 = nn.Conv1d(MEL_BANDS, WHISPER_WIDTH, 3, padding=1)
        self.conv2 = nn.Conv1d(WHISPER_WIDTH, WHISPER_WIDTH, 3, stride=2, padding=1)
        self.layers = nn.ModuleList(EncoderLayer() for _ in range(layers))
        self.positions = nn.Buffer(torch.zeros(2 * FPS * seconds, WHISPER_WIDTH), persistent=False)
        self.fourier = nn.Buffer(fourier_kernels(), persistent=False)
        self.mel = nn.Buffer(mel_filters(MEL_BANDS), persistent=False)

    @classmethod
    def pretrained(cls, path: Path) -> Self:
        encoder = cls()
        with safe_open(path, "pt") as file:
            state = {x: file.get_tensor(f"model.encoder.{x}") for x in encoder.state_dict()}
            positions = file.get_tensor("model.encoder.embed_positions.weight")
        encoder.load_state_dict(state)
        encoder.positions.copy_(positions[: len(encoder.positions)])
        return encoder

    def encode(self, samples: Tensor) -> Tensor:
        """Two vectors a video frame."""
        log_mel = mel_power(samples, self.fourier, self.mel).clamp(min=1e-10).log10()
        # Levelling each chunk makes a quiet microphone look like a loud one.
        gain = (PEAK_LOG_MEL - log_mel.amax((1, 2), keepdim=True)).clamp(max=MAX_LOG_GAIN)
        x = ((log_mel + gain).clamp(min=PEAK_LOG_MEL - 8) + 4) / 4
        x = functional.gelu(self.conv2(functional.gelu(self.conv1(x))))
        x = x.transpose(1, 2) + self.positions
        for layer in self.layers:
            x = layer(x)
        return x


class AudioEncoder(Encoder):
    """Two seconds of sound [B,32000] to the features of the second one [B,25,384]."""

    def forward(self, samples: Tensor) -> Tensor:
        newest = (self.encode(samples) - self.positions)[:, 2 * FPS :]
        return functional.layer_norm(
            newest.reshape(-1, FPS, 2, WHISPER_WIDTH).mean(2), [WHISPER_WIDTH]
        )
