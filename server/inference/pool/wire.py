"""What passes between a replica and a worker: safetensors, sealed with a key that both hold.

Features are biometric and scores decide verdicts, so nothing in between may read or make either.
"""

from collections.abc import Mapping

import safetensors.numpy as safetensors
from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESSIV

from common.errors import MienError
from detector.runners.model_store import ModelStore
from detector.units import Array

PATH = "/mien/score"
SCORER_HEADER = "Mien-Scorer"

_TAG_BYTES = 16


def scorer_name(models: ModelStore) -> str:
    """It follows both the checkpoint and the way that it is exported."""
    return models.graphs()["scorer"].stem


def seal(key: bytes, arrays: Mapping[str, Array], context: bytes) -> bytes:
    """AES-SIV needs no nonce, of which a large fleet would run out within a day."""
    content = safetensors.save({name: array.copy("C") for name, array in arrays.items()})
    return AESSIV(key).encrypt(content, [context])


def unseal(key: bytes, sealed: bytes, context: bytes) -> dict[str, Array]:
    try:
        return safetensors.load(AESSIV(key).decrypt(sealed, [context]))
    except InvalidTag as error:
        raise other_secret() from error


def other_secret() -> MienError:
    return MienError(
        "pool_secret", "The pool has another secret. Start it with the same MIEN_SECRET_KEY."
    )


def answering(request: bytes) -> bytes:
    """The context of an answer, which ties it to its request. A request's is the scorer's name."""
    return b"answer " + request[:_TAG_BYTES]


def other_scorer() -> MienError:
    return MienError(
        "pool_checkpoint",
        "The pool has another scorer. Give its workers this version of mien and the same "
        "MIEN_CHECKPOINT.",
    )
