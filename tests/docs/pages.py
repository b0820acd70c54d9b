"""Reads the manual's Markdown, and finds the source files that it describes."""

import re
import tomllib
from functools import cache
from pathlib import Path

from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())
PACKAGES = PROJECT["tool"]["hatch"]["build"]["targets"]["wheel"]["packages"]


def sources(pattern):
    return [path for package in PACKAGES for path in (ROOT / package).rglob(pattern)]


@cache
def parsed(page):
    return SyntaxTreeNode(MarkdownIt("commonmark").enable("table").parse(page.read_text()))


def find(node, *types):
    return [part for part in node.walk() if part.type in types]


def text_of(node):
    return "".join(part.content for part in find(node, "text", "code_inline"))


def anchors(page):
    """As GitHub makes them from headings."""
    titles = (text_of(heading).lower() for heading in find(parsed(page), "heading"))
    return {re.sub(r"[^\w -]", "", title).replace(" ", "-") for title in titles}


def rows(name, section=None):
    """The cells' text in each row of a page's tables, or of the tables under one heading."""
    found = []
    heading = None
    for block in parsed(ROOT / "docs" / name).children:
        if block.type == "heading":
            heading = text_of(block)
        elif block.type == "table" and section in (None, heading):
            _, body = block.children
            found += [[text_of(cell) for cell in row.children] for row in body.children]
    return found


def names(name, section):
    """The comma-separated names in the first column of the tables under one heading."""
    return {word for row in rows(name, section) for word in row[0].split(", ")}
