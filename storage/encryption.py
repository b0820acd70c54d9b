"""Column types that are encrypted in the database, and plain in the program."""

import json
from typing import Any

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESSIV
from sqlalchemy import Dialect, Engine, LargeBinary, TypeDecorator

from common.errors import MienError

KEY_BYTES = 64


def give_key(engine: Engine, key: bytes) -> None:
    """Stores the cipher on the dialect, which is all that a column type sees of its engine."""
    vars(engine.dialect)["cipher"] = AESSIV(key)


class Sealed(TypeDecorator[Any]):
    """Encrypted bytes. AES-SIV keeps equal values equal, so a query can find a whole name."""

    impl = LargeBinary
    cache_ok = True

    def process_bind_param(self, value: Any, dialect: Dialect) -> bytes | None:
        return None if value is None else cipher_of(dialect).encrypt(value, None)

    def process_result_value(self, value: bytes | None, dialect: Dialect) -> Any:
        try:
            return None if value is None else cipher_of(dialect).decrypt(value, None)
        except InvalidTag as error:
            raise MienError(
                "wrong_secret",
                "The database was encrypted with another secret. Put back the secret.key that was "
                "in MIEN_HOME, or set MIEN_SECRET_KEY to its content.",
            ) from error


class SealedText(Sealed):
    cache_ok = True

    def process_bind_param(self, value: str | None, dialect: Dialect) -> bytes | None:
        return super().process_bind_param(None if value is None else value.encode(), dialect)

    def process_result_value(self, value: bytes | None, dialect: Dialect) -> str | None:
        return None if value is None else super().process_result_value(value, dialect).decode()


class SealedJson(Sealed):
    cache_ok = True

    def process_bind_param(self, value: object, dialect: Dialect) -> bytes | None:
        return super().process_bind_param(json.dumps(value).encode(), dialect)

    def process_result_value(self, value: bytes | None, dialect: Dialect) -> Any:
        return json.loads(super().process_result_value(value, dialect) or "null")


def cipher_of(dialect: Dialect) -> AESSIV:
    cipher: AESSIV = vars(dialect)["cipher"]
    return cipher
