"""A catalogue for each language, which maps English sentences to its own."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated

from pydantic import Field, TypeAdapter, ValidationError

import client
from common.errors import MienError

SHIPPED = Path(client.__file__).parent / "languages"
ENGLISH = "en"
TAG = r"^[A-Za-z]{2,3}(-[A-Za-z0-9]{1,8}){0,5}$"

LanguageTag = Annotated[
    str | None, Field(pattern=TAG, description="A BCP 47 tag, such as `de` or `pt-BR`.")
]

_CATALOGUE = TypeAdapter(dict[str, str])


class Languages:
    """The shipped catalogues, with the operator's laid over them. What one lacks stays English."""

    def __init__(self, own_folder: Path | None, consent_addition: str | None) -> None:
        self._addition = [consent_addition] if consent_addition else []
        self._catalogues: dict[str, dict[str, str]] = {ENGLISH: {}}
        for folder in filter(None, (SHIPPED, own_folder)):
            for path in folder.glob("*.json"):
                self._catalogues.setdefault(path.stem.lower(), {}).update(_read(path))

    def choose(self, *wishes: str | None) -> str:
        """The first that has a catalogue, by itself or without its region."""
        tags = (tag for wish in wishes if wish for tag in _with_shorter_forms(wish))
        return next((tag for tag in tags if tag in self._catalogues), ENGLISH)

    def words(self, language: str) -> dict[str, str]:
        forms = reversed(_with_shorter_forms(language))
        return {key: x for tag in forms for key, x in self._catalogues.get(tag, {}).items()}

    def consent(self, sentences: Iterable[str], language: str | None) -> str:
        """What a person is shown and agrees to, with the operator's addition."""
        words = self.words(self.choose(language))
        return " ".join(words.get(x) or x for x in (*sentences, *self._addition))


def _with_shorter_forms(tag: str) -> list[str]:
    parts = tag.lower().split("-")
    return ["-".join(parts[:length]) for length in range(len(parts), 0, -1)]


def _read(path: Path) -> dict[str, str]:
    wanted = "must be named by a language tag, and hold one JSON object of texts"
    try:
        if re.fullmatch(TAG, path.stem):
            return _CATALOGUE.validate_json(path.read_text(encoding="utf-8-sig"))
    except (ValidationError, UnicodeError) as error:
        raise MienError("invalid_setting", f"MIEN_LANGUAGES: {path} {wanted}.") from error
    raise MienError("invalid_setting", f"MIEN_LANGUAGES: {path} {wanted}.")
