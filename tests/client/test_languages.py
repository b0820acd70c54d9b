"""The catalogues hold what callers and invitees are shown, and nothing else."""

import json
import re

import pytest

from profiles.consent import STATEMENT
from server.api.routes.pages import STATIC
from server.languages.catalogues import SHIPPED, Languages
from server.sessions.consent import SENTENCES
from streaming.hints import HintCode
from streaming.wording import CHALLENGES_TO_CALLER, HINTS, SETUP_ECHO
from tests.support import refused_with

CATALOGUES = {path.stem: json.loads(path.read_text()) for path in SHIPPED.glob("*.json")}
ONLY_FOR_CALLERS = ("call/*.js", "enrol/*.js", "media/setup-check.js", "lib/reading.js")
OF_MEETINGS = list(HintCode)[list(HintCode).index(HintCode.OTHER_SPEAKER) :]
CONSENTS = {STATEMENT, *SENTENCES.values()}
PAGE_NAMES = {"Identity check", "Enrolment"}


def sentences(texts):
    """As the pages look them up."""
    split = (x for text in texts for x in re.split(r"(?<=[.?!]) (?=[A-Z\d])", text))
    return {re.sub(r"\d+", "{}", x.strip(), count=1) for x in split}


def in_scripts(*patterns):
    texts = []
    for path in (path for pattern in patterns for path in STATIC.glob(pattern)):
        code = re.sub(r"(?s)/\*.*?\*/|(?<!:)// [^\n]*", "", path.read_text())
        code = re.sub(r'"\s*\+\s*"', "", code).replace("\\u00a0", "\u00a0")
        for quoted, template in re.findall(r'"([^"\n]*)"|`([^`]*)`', code):
            numbered = re.sub(r"\$\{(\w+_S|left|index \+ 1|Math[^}]*)\}", "1", template)
            texts += [quoted, *re.split(r"\$\{[^}]*\}", numbered)]
    return {x for x in sentences(texts) if re.match(r"([A-Z]|\{\}\s|mien )[a-z ]", x)}


def from_the_server():
    hints = [words.live for code, words in HINTS.items() if code not in OF_MEETINGS]
    outcomes = [text for table in CHALLENGES_TO_CALLER.values() for text in table.values()]
    return sentences([*hints, *outcomes, SETUP_ECHO]) | CONSENTS | PAGE_NAMES


@pytest.mark.parametrize("language", ["de", "es", "fr", "hi", "pt"])
def test_a_catalogue_is_whole_and_has_nothing_left_over(language):
    words = CATALOGUES[language]
    needed = in_scripts(*ONLY_FOR_CALLERS) - {"Content-Type", "Files"} | from_the_server()
    assert needed - words.keys() == set()
    assert words.keys() - needed - in_scripts("**/*.js") == set()
    assert words.keys() == CATALOGUES["de"].keys()
    assert [key for key, text in words.items() if not text or ("{}" in key) != ("{}" in text)] == []


def test_an_operator_adds_a_language_a_region_and_words_of_consent(tmp_path):
    addition = "The bank keeps this for ten years."
    own = {"it": {STATEMENT: "Sì."}, "de-CH": {addition: "Zehn Jahre."}, "en": {"Mute": "Hush"}}
    for tag, words in own.items():
        (tmp_path / f"{tag}.json").write_text(json.dumps(words), encoding="utf-8-sig")
    languages = Languages(tmp_path, addition)
    assert languages.choose("tlh", None, "IT-ch", "de") == "it"
    assert languages.choose("tlh", "../de") == "en"
    assert languages.consent([STATEMENT], "it") == f"Sì. {addition}"
    assert languages.consent([STATEMENT], "de-CH") == f"{CATALOGUES['de'][STATEMENT]} Zehn Jahre."
    assert languages.words("en") == {"Mute": "Hush"}
    (tmp_path / "it.json").write_text('["a list"]')
    with refused_with("invalid_setting"):
        Languages(tmp_path, None)
