"""Multi-head attention over sequences shaped [batch, time, width]."""

from torch import Tensor
from torch.nn import functional


def attend(
    query: Tensor, key: Tensor, value: Tensor, heads: int, bias: Tensor | None = None
) -> Tensor:
    query, key, value = (
        part.reshape(part.shape[0], part.shape[1], heads, -1).transpose(1, 2)
        for part in (query, key, value)
    )
    mixed = functional.scaled_dot_product_attention(query, key, value, attn_mask=bias)
    return mixed.transpose(1, 2).flatten(2)
