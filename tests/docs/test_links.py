"""What the manual points to exists: pages, headings, source files, settings and commands."""

import re
from urllib.parse import urlsplit

import pytest
from typer.main import get_command

from cli import app
from server.settings import PREFIX, Settings
from tests.docs.pages import PACKAGES, PAGES, ROOT, anchors, find, parsed

FOLDERS = "|".join([*PACKAGES, "deploy", "docs", "tests", r"\.ci"])
CURRENT_PAGES = [page for page in PAGES if page.name != "CHANGELOG.md"]  # that names what is gone


def each(pages):
    return pytest.mark.parametrize("page", pages, ids=lambda page: str(page.relative_to(ROOT)))


def links(page):
    nodes = find(parsed(page), "link", "image")
    urls = (urlsplit(node.attrs.get("href") or node.attrs["src"]) for node in nodes)
    return [((page.parent / x.path) if x.path else page, x.fragment) for x in urls if not x.scheme]


def code_in(page):
    return "\n".join(node.content for node in find(parsed(page), "code_inline", "fence"))


@each(PAGES)
def test_links_lead_to_a_file_and_a_heading(page):
    for target, anchor in links(page):
        assert target.exists()
        assert not anchor or anchor in anchors(target), f"{target.name} has no #{anchor}"


@pytest.mark.parametrize("index", ["README.md", "docs/README.md"])
def test_each_index_links_to_every_page(index):
    linked = {target.resolve() for target, _ in links(ROOT / index)}
    assert {page for page in PAGES if page.name != "README.md"} <= linked


@each(CURRENT_PAGES)
def test_source_paths_exist(page):
    paths = re.findall(rf"(?<![\w/.-])(?:{FOLDERS})/[\w./-]*", code_in(page))
    assert [path for path in paths if not (ROOT / path).exists()] == []


@each(CURRENT_PAGES)
def test_settings_exist(page):
    settings = {PREFIX + name.upper() for name in Settings.model_fields}
    of_other_programs = {"MIEN_CORPUS", "MIEN_URL"}
    assert set(re.findall(r"\bMIEN_[A-Z_]+", page.read_text())) <= settings | of_other_programs


@each(CURRENT_PAGES)
def test_commands_and_their_options_exist(page):
    root = get_command(app)
    lines = re.findall(r"^[$ ]*(?:[A-Z_]+=\S+ )*mien ([a-z][^#\n]*)", code_in(page), re.MULTILINE)
    for line in lines:
        words = line.split()
        if words[0] == "is":  # the server's greeting
            continue
        command = root
        while words and not words[0].startswith("-") and hasattr(command, "commands"):
            command = command.commands[words.pop(0)]
        options = {"--help", *(name for option in command.params for name in option.opts)}
        assert {word for word in words if word.startswith("--")} <= options, line
