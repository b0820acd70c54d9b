"""Follows the Dockerfile's `cpu` target in a clean Debian root, with no Docker engine.

It needs root, debootstrap and the network, and takes minutes, so it runs only when named:
`pytest tests/deploy/check_image.py`. PIP_INDEX_URL and PIP_EXTRA_INDEX_URL reach the build.
"""

import json
import os
import re
import shlex
import shutil
import socket
import ssl
import subprocess
from dataclasses import dataclass, field, replace
from pathlib import Path
from string import Template

import pytest

from streaming.synthetic import OWNER
from tests.deploy import recipes

# What this machine needs to reach its package servers.
CA_VARIABLES = ("SSL_CERT_FILE", "PIP_CERT", "REQUESTS_CA_BUNDLE")
PASSED_ON = re.compile(r"HF_HUB_.*|HF_ENDPOINT|(https?|no)_proxy", re.IGNORECASE)


@dataclass
class Stage:
    root: Path
    environment: dict = field(default_factory=lambda: {"PATH": "/usr/sbin:/usr/bin"})
    arguments: dict = field(default_factory=dict)
    config: dict = field(default_factory=lambda: {"USER": "0:0", "WORKDIR": "/"})

    def command(self, *words, **variables):
        """Its mounts are in a namespace of its own, and go with it."""
        shared = ["/dev", "/sys"]
        shared += [x[7:] for x in self.arguments.values() if x.startswith("file://")]
        mounts = [f"mkdir -p .{x} && mount --rbind {x} .{x}" for x in ["/proc", *shared]]
        uid = self.config["USER"].partition(":")[0]
        users = [line.split(":") for line in (self.root / "etc/passwd").read_text().splitlines()]
        variables |= {"HOME": next(user[5] for user in users if user[2] == uid)}
        variables |= {name: value for name, value in os.environ.items() if PASSED_ON.match(name)}
        variables |= dict.fromkeys(CA_VARIABLES, "/etc/host-ca.crt")
        variables = {**self.arguments, **self.environment, **variables}
        inside = ["chroot", f"--userspec={self.config['USER']}", ".", "env", "-i"]
        inside += ["-C", self.config["WORKDIR"], *map("=".join, variables.items()), *words]
        script = [f"cd {self.root}", *mounts, f"exec {shlex.join(inside)}"]
        return ["unshare", "--mount", "sh", "-c", " && ".join(script)]

    def run(self, *words, expect=0, **variables):
        done = subprocess.run(self.command(*words, **variables), capture_output=True, text=True)
        assert done.returncode == expect, done.stdout + done.stderr
        return done.stdout


class Builder:
    def __init__(self, folder):
        self._folder = folder
        self._built = {}

    def build(self, name):
        if name not in self._built:
            parent, instructions = recipes.stages()[name]
            stage = self._from(parent, self._folder / name)
            for keyword, rest in instructions:
                self._follow(stage, keyword, rest)
            self._built[name] = stage
        return self._built[name]

    def _from(self, parent, root):
        if debian := re.fullmatch(r"debian:(\w+)-slim", parent):
            subprocess.run(["debootstrap", "--variant=minbase", debian[1], root], check=True)
            shutil.copy("/etc/hosts", root / "etc")
            shutil.copy(ssl.get_default_verify_paths().cafile, root / "etc/host-ca.crt")
            return Stage(root)
        before = self.build(parent)
        subprocess.run(["cp", "-a", before.root, root], check=True)
        return replace(before, root=root)

    def _follow(self, stage, keyword, rest):
        if keyword == "RUN":
            stage.run("sh", "-c", re.sub(r"^--mount=type=cache\S+", "", rest))
        elif keyword == "ARG":
            name, _, default = rest.partition("=")
            stage.arguments = {**stage.arguments, name: os.environ.get(name, default)}
        elif keyword == "ENV":
            pairs = shlex.split(Template(rest).substitute(stage.environment))
            stage.environment = stage.environment | dict(pair.split("=", 1) for pair in pairs)
        elif keyword == "COPY":
            self._copy(stage, *rest.split())
        else:
            stage.config = {**stage.config, keyword: rest}

    def _copy(self, stage, *words):
        target = stage.root / words[-1].lstrip("/")
        if other := re.fullmatch(r"--from=(.+)", words[0]):
            source = self.build(other[1]).root / words[1].lstrip("/")
            subprocess.run(["cp", "-r", "--preserve=mode", source, target], check=True)
        else:
            assert words[0] == "."
            target.mkdir()
            command = ["cp", "-r", "--parents", "--preserve=mode", *recipes.build_context(), target]
            subprocess.run(command, cwd=recipes.ROOT, check=True)


@pytest.fixture
def image(tmp_path):
    if os.geteuid() or not shutil.which("debootstrap"):
        pytest.fail(__doc__)
    yield Builder(tmp_path).build("cpu")
    shutil.rmtree(tmp_path)


def test_the_image_starts_becomes_healthy_scores_a_call_and_stops(image, clip):
    with socket.create_server(("127.0.0.1", 0)) as spare:
        here = {"MIEN_HOST": "127.0.0.1", "MIEN_PORT": str(spare.getsockname()[1])}
    entry = json.loads(image.config["ENTRYPOINT"])
    default = json.loads(image.config["CMD"])
    health = json.loads(image.config["HEALTHCHECK"].partition(" CMD ")[2])
    assert image.run("id", "-u") != "0\n"
    for volume in json.loads(image.config["VOLUME"]):
        image.run("test", "-w", volume)
    image.run("test", "-w", "/opt/mien/bin/mien", expect=1)
    image.run("python", "-c", "import psycopg")
    image.run(*health, expect=1, **here)

    videos = {"a": clip(OWNER, 10, seed=8), "b": clip(OWNER, 10, seed=9), "call": clip(OWNER, 9)}
    for name, video in videos.items():
        shutil.copyfile(video, image.root / f"tmp/{name}.mp4")
    command = image.command(*entry, *default, **here)
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            assert any("mien is running" in line for line in server.stdout)
            image.run(*health, **here)
            image.run("mien", "enroll", "owner", "/tmp/a.mp4", "/tmp/b.mp4", "--consent")
            printed = image.run("mien", "call", "owner", "/tmp/call.mp4", "--json", **here)
            assert any(json.loads(line)["type"] == "score" for line in printed.splitlines())
            image.run("mien", "doctor", **here)
        finally:
            server.terminate()
    assert server.returncode in (0, 143)
