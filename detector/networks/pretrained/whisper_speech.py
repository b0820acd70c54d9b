"""The whole of whisper-tiny, for a few seconds of speech and a small part of its vocabulary."""

from pathlib import Path

import torch
from safetensors import safe_open
from torch import Tensor, nn
from torch.nn import functional

from detector.networks.pretrained.whisper import HEADS, LAYERS, Attention, Encoder, Layer
from detector.speech.transcriber import MAX_TOKENS, SPEECH_SECONDS, TOKENS
from detector.units import FPS, SAMPLE_RATE, WHISPER_WIDTH

HEAD_WIDTH = WHISPER_WIDTH // HEADS
# Whisper learned on 30 seconds. With much less it misses the end of the speech, and repeats itself.
SILENCE_SECONDS = 10


class SpeechEncoder(Encoder):
    """Sound [B,samples] to what the decoder listens to [B,2·frames,384]."""

    def __init__(self) -> None:
        super().__init__(LAYERS, SPEECH_SECONDS + SILENCE_SECONDS)
        self.layer_norm = nn.LayerNorm(WHISPER_WIDTH)

    def forward(self, samples: Tensor) -> Tensor:
        encoded = self.encode(functional.pad(samples, (0, SILENCE_SECONDS * SAMPLE_RATE)))
        speech: Tensor = self.layer_norm(encoded[:, : 2 * FPS * SPEECH_SECONDS])
        return speech


class DecoderLayer(Layer):
    def __init__(self) -> None:
        super().__init__()
        self.encoder_attn = Attention()
        self.encoder_attn_layer_norm = nn.LayerNorm(WHISPER_WIDTH)

    def forward(self, x: Tensor, speech: Tensor, causal: Tensor) -> tuple[Tensor, Tensor]:
        """Also gives where in the speech each token listened [B,tokens,2·frames]."""
        x = self.attend_to_self(x, causal)
        cross = self.encoder_attn
        query = _by_head(cross.q_proj(self.encoder_attn_layer_norm(x))) * HEAD_WIDTH**-0.5
        weights = (query @ _by_head(cross.k_proj(speech)).transpose(2, 3)).softmax(3)
        mixed = (weights @ _by_head(cross.v_proj(speech))).transpose(1, 2).flatten(2)
        return self.feed_forward(x + cross.out_proj(mixed)), weights.mean(1)


class SpeechDecoder(nn.Module):
    """The logits of the token after the last valid one [B,vocabulary], and its place [B,frames].

    Tokens are indices into `TOKENS`. It keeps no cache, so any step can share any batch.
    """

    def __init__(self) -> None:
        super().__init__()
        self.embed_tokens = nn.Embedding(len(TOKENS), WHISPER_WIDTH)
        self.embed_positions = nn.Embedding(MAX_TOKENS, WHISPER_WIDTH)
        self.layers = nn.ModuleList(DecoderLayer() for _ in range(LAYERS))
        self.layer_norm = nn.LayerNorm(WHISPER_WIDTH)
        self.causal = nn.Buffer(torch.full((MAX_TOKENS,) * 2, -1e4).triu(1), persistent=False)

    @classmethod
    def pretrained(cls, path: Path) -> "SpeechDecoder":
        decoder = cls()
        with safe_open(path, "pt") as file:
            state = {x: file.get_tensor(f"model.decoder.{x}") for x in decoder.state_dict()}
        state["embed_tokens.weight"] = state["embed_tokens.weight"][list(TOKENS)]
        state["embed_positions.weight"] = state["embed_positions.weight"][:MAX_TOKENS]
        decoder.load_state_dict(state)
        return decoder

    def forward(self, speech: Tensor, tokens: Tensor, valid: Tensor) -> tuple[Tensor, Tensor]:
        x = self.embed_tokens(tokens) + self.embed_positions.weight
        for layer in self.layers:
            x, listened = layer(x, speech, self.causal)
        last = (valid - torch.cat([valid[:, 1:], 0 * valid[:, :1]], 1))[..., None]
        logits = self.layer_norm((last * x).sum(1)) @ self.embed_tokens.weight.T
        # The heads of the last layer follow the word that is being written.
        return logits, (last * listened).sum(1).reshape(-1, SPEECH_SECONDS * FPS, 2).sum(2)


def _by_head(x: Tensor) -> Tensor:
    return x.reshape(-1, int(x.shape[1]), HEADS, HEAD_WIDTH).transpose(1, 2)
