"""Installs PyTorch's CPU build where PyPI's would bring several GB of CUDA libraries for nothing.

The Makefile and the Dockerfile run it before they install mien, with the path of their pip.
"""

import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

CPU_INDEX = "https://download.pytorch.org/whl/cpu"
INDEX_OPTIONS = ("index-url", "extra-index-url", "find-links", "no-index")


def has_nvidia_card() -> bool:
    program = shutil.which("nvidia-smi")
    return bool(program and not subprocess.run([program, "-L"], capture_output=True).returncode)


def has_own_index(pip: str) -> bool:
    """Whether pip's environment variables or configuration files say where packages come from."""
    lines = subprocess.check_output([pip, "config", "list"], text=True).splitlines()
    settings = (line.partition("=") for line in lines)  # such as global.index-url='...'
    return any(name.endswith(INDEX_OPTIONS) and value != "''" for name, _, value in settings)


def main(pip: str) -> None:
    if sys.platform != "linux" or has_nvidia_card() or has_own_index(pip):
        return
    project = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())["project"]
    [torch] = (name for name in project["dependencies"] if name.startswith("torch=="))
    print(f"There is no NVIDIA card, so PyTorch comes from {CPU_INDEX}.", flush=True)
    # Its dependencies come from PyPI with mien's own.
    command = [pip, "install", "--no-deps", "--retries", "2", "--index-url", CPU_INDEX, torch]
    if subprocess.run(command).returncode:
        print(
            f"Could not install PyTorch from {CPU_INDEX}. Going on with PyPI's build, which works "
            "the same but is several GB larger. To avoid that, press Ctrl-C and try again later.",
            file=sys.stderr,
        )


if __name__ == "__main__":
    main(sys.argv[1])
