"""Users' text: its invisible characters, and the forms in which it is printed and searched."""

import json
import re
import unicodedata

# Unicode's controls, line separators, surrogates and "default ignorable" characters, which include
# those that set the direction of writing, and a few others that are drawn as nothing.
_HIDDEN = (
    r"\x00-\x1f\x7f-\x9f\xad\u034f\u061c\u115f\u1160\u17b4\u17b5\u180b-\u180f\u200b-\u200f"
    r"\u2028-\u202e\u2060-\u206f\u2800\u3164\ud800-\udfff\ufe00-\ufe0f\ufeff\uffa0\ufff0-\ufffc"
    r"\U00013430-\U0001343f\U0001bca0-\U0001bca3\U0001d173-\U0001d17a\U000e0000-\U000e0fff"
)
_JOINED_SCRIPTS = r"\u0620-\u0fff\u1000-\u109f\u1780-\u17b3\u17b6-\u17ff\u1820-\u18aa"
_EMOJI = r"\xa9\xae\u203c\u2049\u2122-\u27bf\u2934\u2935\u2b05-\u2b55\U0001f000-\U0001faff"
_HAN = r"\u3400-\u9fff\uf900-\ufaff\U00020000-\U0003ffff"
# The places where one of them is part of the spelling.
_SPELLING = (
    rf"[{_JOINED_SCRIPTS}][\u200c\u200d]",  # Persian, Hindi, Sinhala and others
    r"[\u1820-\u18aa][\u180b-\u180f]",  # the form of a Mongolian letter
    rf"[{_HAN}][\ufe00-\ufe02\U000e0100-\U000e01ef]",  # the form of a character in a Japanese name
    r"\U0001f3f4\U000e0067\U000e0062[\U000e0061-\U000e007a]{3}\U000e007f",  # the flag of Wales
    rf"[{_EMOJI}][\ufe0e\ufe0f]?(?:\u200d(?=[{_EMOJI}]))?",
    r"[0-9#*]\ufe0f\u20e3",  # a keycap
)
_SPELLING_OR_HIDDEN = re.compile("|".join((*_SPELLING, f"(?P<hidden>[{_HIDDEN}])")))
_IGNORED_IN_A_SEARCH = re.compile(rf"[{_HIDDEN}\u0300-\u036f]")


def first_hidden(text: str) -> str | None:
    """The first invisible or control character that is no part of the spelling."""
    return next((x["hidden"] for x in _SPELLING_OR_HIDDEN.finditer(text) if x["hidden"]), None)


def printable(text: str) -> str:
    """The text with each invisible or control character written out as its JSON escape."""

    def shown(found: re.Match[str]) -> str:
        return json.dumps(found[0])[1:-1] if found["hidden"] else found[0]

    return _SPELLING_OR_HIDDEN.sub(shown, text)


def without_hidden(text: str) -> str:
    return _SPELLING_OR_HIDDEN.sub(lambda found: "" if found["hidden"] else found[0], text)


def folded(text: str) -> str:
    """The form in which a search compares texts: without case, accents or invisible characters."""
    if not text.isascii():
        # Turkish has a dotless i, whose capital is the plain I.
        text = unicodedata.normalize("NFKD", text).casefold().replace("\u0131", "i")
        text = unicodedata.normalize("NFC", _IGNORED_IN_A_SEARCH.sub("", text))
    return " ".join(text.lower().split())
