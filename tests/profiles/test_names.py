"""Which names are taken, and how any text is printed."""

import json
import sys
import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from common.text import printable, without_hidden
from profiles.names import checked_name
from tests.support import refused_with

REAL = {
    "Persian": "\u0639\u0644\u06cc\u200c\u0631\u0636\u0627",
    "Hindi": "\u0932\u0915\u094d\u200d\u0937\u094d\u092e\u0940",
    "Malayalam": "\u0d30\u0d3e\u0d2e\u0d28\u0d4d\u200d",
    "Japanese": "\u845b\U000e0100\u57ce\u3000\u82b1",
    "emoji": "Ana \U0001f469\U0001f3fd\u200d\U0001f4bb \U0001f3f3\ufe0f\u200d\U0001f308",
}
HIDING = ["a\u202eb", "a\u2067b", "a\u200db", "a\u200f", "a\ufe0f", "\u3164", "a\u2028b", "a\x9b"]


@pytest.mark.parametrize("script", REAL)
def test_a_joiner_that_belongs_to_the_spelling_stays(script):
    assert checked_name(REAL[script]) == printable(REAL[script]) == REAL[script]


@pytest.mark.parametrize("name", ["", "  ", "\u200b", "a\x1b[2J", "two\nlines", "x" * 201, *HIDING])
def test_a_name_must_be_printable(name):
    with refused_with("invalid_name"):
        checked_name(name)


def test_no_control_or_format_character_hides_in_a_latin_name():
    everything = map(chr, range(sys.maxunicode + 1))
    suspects = [x for x in everything if unicodedata.category(x) in ("Cc", "Cf", "Cs", "Zl", "Zp")]
    passed = [x for x in suspects if printable(f"a{x}b") == f"a{x}b"]
    # These signs of Arabic, Syriac and Kaithi are drawn.
    assert {unicodedata.name(x).split()[0] for x in passed} == {"ARABIC", "SYRIAC", "KAITHI"}


@given(st.lists(st.sampled_from([*REAL.values(), *HIDING]) | st.text(max_size=3)).map("".join))
def test_printed_text_hides_nothing_and_json_keeps_its_meaning(text):
    assert without_hidden(printable(text)) == printable(text)
    assert json.loads(printable(json.dumps(text, ensure_ascii=False))) == text
