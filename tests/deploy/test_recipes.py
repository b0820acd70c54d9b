"""The Dockerfile and the compose file agree with the code and with each other."""

import json
import re
import shlex
import tomllib

import pytest
from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet

from server.settings import Settings, load_settings
from tests.deploy import recipes
from tests.deploy.internet import ADDRESSES, COMPOSE, SERVICES, VARIABLES

PROJECT = tomllib.loads((recipes.ROOT / "pyproject.toml").read_text())


def instructions(stage, keyword):
    parent, own = recipes.stages().get(stage, (None, []))
    return [
        *(instructions(parent, keyword) if parent else []),
        *(x for k, x in own if k == keyword),
    ]


def settings_of(target, monkeypatch):
    pairs = (pair.split("=", 1) for x in instructions(target, "ENV") for pair in shlex.split(x))
    for name, value in (dict(pairs) | SERVICES["mien"]["environment"]).items():
        if name.startswith("MIEN_"):
            assert name.removeprefix("MIEN_").lower() in Settings.model_fields
            monkeypatch.setenv(name, value)
    return load_settings()


@pytest.mark.parametrize("target", ["cpu", "gpu"])
def test_what_mien_keeps_or_listens_on_is_a_volume_or_published(target, monkeypatch):
    settings = settings_of(target, monkeypatch)
    kept = {str(settings.home), str(settings.models), str(settings.models / "engines")}
    assert kept == set(json.loads(instructions(target, "VOLUME")[0]))
    assert kept == {volume.split(":")[1] for volume in SERVICES["mien"]["volumes"]}
    ports = f"{settings.media_ports[0]}-{settings.media_ports[-1]}"
    assert instructions(target, "EXPOSE") == [f"{settings.port} {ports}/udp"]
    assert SERVICES["mien"]["ports"] == [f"{ports}:{ports}/udp"]
    assert SERVICES["proxy"]["environment"]["UPSTREAM"] == f"{ADDRESSES['mien']}:{settings.port}"
    assert settings.trusted_proxies == (f"{ADDRESSES['proxy']}/32",)
    assert not instructions(target, "USER")[-1].startswith(("0", "root"))


@pytest.mark.parametrize("given", [{}, {"MIEN_DRAIN_SECONDS": "600"}])
def test_docker_waits_longer_than_mien_drains(given):
    grace = recipes.compose(**VARIABLES, **given)["services"]["mien"]["stop_grace_period"]
    minutes, seconds = map(int, re.fullmatch(r"(\d+)m(\d+)s", grace).groups())
    drain = load_settings(drain_seconds=given.get("MIEN_DRAIN_SECONDS")).drain_seconds
    assert 60 * minutes + seconds >= drain + 30


@pytest.mark.parametrize("name", VARIABLES)
def test_no_secret_or_address_has_a_default(name):
    text = (recipes.ROOT / "compose.yaml").read_text()
    assert f"${{{name}:?" in text and f"${{{name}:-" not in text


def test_the_relay_is_allowed_mien_alone():
    allowed = re.findall(r"allowed-peer-ip=(.*)", COMPOSE["configs"]["turn"]["content"])
    assert allowed == [ADDRESSES["mien"]]


def test_the_build_gets_what_the_wheel_needs_and_nothing_else():
    project = PROJECT["project"]
    packages = PROJECT["tool"]["hatch"]["build"]["targets"]["wheel"]["packages"]
    needed = {*packages, *project["license-files"], project["readme"], "pyproject.toml"}
    assert set(recipes.build_context()) == needed | {"deploy/install_torch.py"}


def test_the_gpu_pins_are_within_the_extra():
    pins = dict(re.findall(r"([\w-]+)==([\d.]+)", instructions("build-gpu", "RUN")[-1]))
    wanted = list(map(Requirement, PROJECT["project"]["optional-dependencies"]["gpu"]))
    assert pins.keys() == {x.name for x in wanted}
    assert all(pins[x.name] in x.specifier for x in wanted)


def test_the_relays_image_is_one_that_never_changes():
    assert re.fullmatch(r"coturn/coturn:\d+\.\d+\.\d+-r\d+", SERVICES["turn"]["image"])


@pytest.mark.parametrize(
    ("python", "machine", "wanted"),
    [
        ("3.11", "x86_64", {"onnxruntime-gpu", "tensorrt-cu13"}),
        ("3.14", "x86_64", {"onnxruntime-gpu"}),
        ("3.13", "aarch64", {"onnxruntime-gpu"}),
        ("3.15", "x86_64", None),
    ],
)
def test_pip_is_asked_only_for_what_exists(python, machine, wanted):
    project = PROJECT["project"]
    where = {"python_version": python, "platform_machine": machine}
    extra = map(Requirement, project["optional-dependencies"]["gpu"])
    asked = {x.name for x in extra if not x.marker or x.marker.evaluate(where)}
    assert (asked if python in SpecifierSet(project["requires-python"]) else None) == wanted
