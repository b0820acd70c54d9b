"""Ed25519 over canonical JSON (RFC 8785). Verifying needs no installation and no network."""

import json
from base64 import b64decode, b64encode
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Literal

import rfc8785
from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey
from pydantic import BaseModel, Field

from common.errors import MienError


class SigningKey(BaseModel, json_schema_serialization_defaults_required=True):
    """A public key with which reports are verified."""

    algorithm: Literal["Ed25519"] = "Ed25519"
    public_key: str = Field(description="In base64.")

    @classmethod
    def of(cls, key: Ed25519PrivateKey) -> "SigningKey":
        return cls(public_key=b64encode(key.public_key().public_bytes_raw()).decode())


class Signature(SigningKey, extra="forbid"):
    """Verify it with the key that the operator gave you. Anyone can replace the one in here."""

    value: str = Field(description="In base64. It covers `report` in canonical JSON (RFC 8785).")


class Signed(BaseModel, extra="forbid"):
    """A report of any version, as plain JSON, with its signature."""

    report: dict[str, Any]
    signature: Signature


def sign(report: dict[str, Any], key: Ed25519PrivateKey) -> Signed:
    value = b64encode(key.sign(rfc8785.dumps(report))).decode()
    return Signed(report=report, signature=Signature(**dict(SigningKey.of(key)), value=value))


def verify(content: bytes, public_key: str) -> dict[str, Any]:
    """Gives the report in a file's content, if it was signed with that key and not changed."""
    try:
        trusted = Ed25519PublicKey.from_public_bytes(b64decode(public_key, validate=True))
    except ValueError as error:
        raise MienError(
            "invalid_option", "That is no public key. Use what `mien report key` prints."
        ) from error
    signed = read_signed(content)
    try:
        with _as_a_report():
            trusted.verify(b64decode(signed.signature.value), rfc8785.dumps(signed.report))
    except InvalidSignature as error:
        is_ours = signed.signature.public_key == public_key
        cause = "was changed after it was signed" if is_ours else "was not signed with this key"
        raise MienError("bad_signature", f"Do not trust this report: it {cause}.") from error
    return signed.report


def read_signed(content: bytes) -> Signed:
    """Verifies nothing."""
    with _as_a_report():
        return Signed.model_validate(json.loads(content, object_pairs_hook=_without_repeats))


@contextmanager
def _as_a_report() -> Iterator[None]:
    try:
        yield
    except (ValueError, RecursionError) as error:
        raise MienError("bad_report", "This file is not a signed mien report.") from error


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """Refuses a repeated name: a reader might see the first verdict, and the last is signed."""
    if len(members := dict(pairs)) < len(pairs):
        raise ValueError("A name is repeated")
    return members
