"""Reads the Dockerfile and the compose file, so that tests run what is committed."""

import re
from pathlib import Path

import yaml

ROOT = Path(__file__).parents[2]


def compose(**variables):
    def fill(found):
        name, sign, otherwise = found.groups()
        return variables.get(name, otherwise) if sign == ":-" else variables[name]

    text = (ROOT / "compose.yaml").read_text()
    return yaml.safe_load(re.sub(r"\$\{(\w+)(:[-?])?([^}]*)\}", fill, text))


def stages():
    """Each stage's parent, and its instructions as pairs of a keyword and the rest."""
    text = re.sub(r"(?m)^#.*\n", "", (ROOT / "Dockerfile").read_text()).replace("\\\n", " ")
    found = {}
    for keyword, rest in re.findall(r"(?m)^([A-Z]+) +(.*)$", text):
        if keyword == "FROM":
            parent, name = rest.split(" AS ")
            found[name] = parent, (instructions := [])
        else:
            instructions.append((keyword, rest))
    return found


def build_context():
    """What .dockerignore lets in."""
    return re.findall(r"(?m)^!(.+)$", (ROOT / ".dockerignore").read_text())
