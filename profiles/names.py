"""What a profile may be called, and finding a profile by its name or id."""

import unicodedata
from collections.abc import Iterable
from typing import Protocol, TypeVar

from common.errors import MienError
from common.text import first_hidden

MAX_LENGTH = 200


class Named(Protocol):
    @property
    def id(self) -> str: ...
    @property
    def name(self) -> str: ...
    @property
    def status(self) -> str: ...


AnyProfile = TypeVar("AnyProfile", bound=Named)


def checked_name(name: str) -> str:
    name = tidy(name)
    wanted = f"Give a name of 1 to {MAX_LENGTH} printable characters."
    is_visible = any(unicodedata.category(letter)[0] in "LNPS" for letter in name)
    if not is_visible or len(name) > MAX_LENGTH:
        raise MienError("invalid_name", wanted)
    if hidden := first_hidden(name):
        raise MienError(
            "invalid_name",
            f"{wanted} This one holds an invisible or control character, U+{ord(hidden):04X}. "
            "If you pasted the name, type it instead.",
        )
    return name


def matching(name_or_id: str, profiles: Iterable[AnyProfile]) -> list[AnyProfile]:
    """The profiles with this id or name. A failed or suspended one is found by its id alone."""
    wanted = tidy(name_or_id)
    return [
        profile
        for profile in profiles
        if profile.id == wanted
        or (profile.name == wanted and profile.status not in ("failed", "suspended"))
    ]


def only_match(name_or_id: str, profiles: Iterable[AnyProfile]) -> AnyProfile:
    """The one match. Two people may share a name, and mien never guesses which is meant."""
    found = matching(name_or_id, profiles)
    if not found:
        raise unknown_profile(name_or_id)
    if len(found) > 1:
        ids = ", ".join(profile.id for profile in found)
        raise MienError(
            "ambiguous_name", f"{len(found)} profiles are named {name_or_id!r}. Use an id: {ids}."
        )
    return found[0]


def unknown_profile(name_or_id: str) -> MienError:
    return MienError(
        "profile_not_found",
        f"There is no profile {name_or_id!r}. Enrol the person first; `mien profiles` and "
        "GET /v1/profiles list who is enrolled.",
    )


def tidy(name: str) -> str:
    """One spelling for an accent, however the keyboard composed it."""
    return unicodedata.normalize("NFC", name).strip()
