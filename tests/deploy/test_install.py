"""What `make` asks pip to install. The pip here reads the real configuration, but only logs."""

import os
import shutil
import subprocess
import sys

import pytest

from deploy.install_torch import CPU_INDEX
from tests.deploy.recipes import ROOT

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux")

PIP = f"""
if [ "$1" = config ]; then exec "{sys.executable}" -m pip "$@"; fi
echo "$@" >> installs
case "$*" in *--index-url*) exit ${{INDEX_STATUS:-0}};; esac
"""


def write_program(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)


@pytest.fixture
def make(tmp_path):
    """Gives pip's installs and the errors printed. There is no nvidia-smi until a test adds one."""
    for name in ("Makefile", "pyproject.toml"):
        shutil.copy(ROOT / name, tmp_path)
    shutil.copytree(ROOT / "deploy", tmp_path / "deploy")
    write_program(tmp_path / ".venv/bin/pip", PIP)
    write_program(tmp_path / ".venv/bin/python", f'exec "{sys.executable}" "$@"')
    for name in ("make", "touch"):
        (tmp_path / ".venv/bin" / name).symlink_to(shutil.which(name))

    def run(target=".venv/.installed", **variables):
        variables = {"PATH": f"{tmp_path}/.venv/bin", "PIP_CONFIG_FILE": os.devnull, **variables}
        done = subprocess.run(
            ["make", target], cwd=tmp_path, env=variables, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr
        return (tmp_path / "installs").read_text().splitlines(), done.stderr

    return run


@pytest.mark.parametrize("target", [".venv/.installed", ".venv/.installed-dev"])
def test_without_a_card_only_pytorch_comes_from_its_cpu_index(make, target):
    (torch, mien), errors = make(target, PIP_INDEX_URL="")
    assert f"--index-url {CPU_INDEX} torch==" in torch and "--no-deps" in torch
    assert mien.startswith("install --editable .[cpu") and not errors


@pytest.mark.parametrize(("status", "installs"), [(0, 1), (9, 2)])
def test_a_card_counts_if_its_driver_answers(make, tmp_path, status, installs):
    write_program(tmp_path / ".venv/bin/nvidia-smi", f"exit {status}")
    assert len(make()[0]) == installs


def test_the_gpu_runtime_never_takes_the_cpu_build(make):
    assert make(RUNTIME="gpu")[0] == ["install --editable .[gpu]"]


@pytest.mark.parametrize("name", ["PIP_INDEX_URL", "PIP_EXTRA_INDEX_URL", "PIP_FIND_LINKS"])
def test_an_index_in_the_environment_is_left_to_pip(make, name):
    assert make(**{name: "file:///mirror"})[0] == ["install --editable .[cpu]"]


def test_an_index_in_pips_configuration_is_left_to_pip(make, tmp_path):
    (tmp_path / "pip.conf").write_text("[install]\nindex_url = file:///mirror\n")
    assert make(PIP_CONFIG_FILE=tmp_path / "pip.conf")[0] == ["install --editable .[cpu]"]


def test_if_the_cpu_index_fails_the_user_is_told_and_mien_is_still_installed(make):
    installs, errors = make(INDEX_STATUS="1")
    assert CPU_INDEX in errors and installs[1] == "install --editable .[cpu]"
