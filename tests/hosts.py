"""Hosts in network namespaces that a test makes. None reaches this machine's network."""

import ctypes
import os
import secrets
import shutil
import subprocess
import sys
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest

CLONE_NEWNET = 0x40000000


class Host:
    def __init__(self, name):
        self.name = name
        self.prefix = ["ip", "netns", "exec", name]  # put before a command to run it here

    def run(self, *command, **options):
        """Gives the output of a command that must succeed."""
        command = [*self.prefix, *map(str, command)]
        done = subprocess.run(command, capture_output=True, text=True, **options)
        assert done.returncode == 0, f"{command}\n{done.stdout}{done.stderr}"
        return done.stdout

    def python(self, module, *arguments, **options):
        root = Path(__file__).parents[1]
        return self.run(sys.executable, "-m", module, *arguments, cwd=root, **options)

    def ip(self, words):
        return self.run("ip", *words.split())

    def bring_up(self, device, address):
        self.ip(f"address add {address} dev {device}")
        self.ip(f"link set {device} up")

    @contextmanager
    def entered(self):
        """Moves this thread here. Sockets, threads and processes that it makes stay here."""
        with Path("/proc/thread-self/ns/net").open() as before:
            with Path("/run/netns", self.name).open() as here:
                _enter(here)
            try:
                yield self
            finally:
                _enter(before)


class Network(ExitStack):
    """Its hosts and their links go when it closes."""

    def host(self, role):
        """One with only a loopback device."""
        if sys.platform != "linux" or os.geteuid() != 0 or not shutil.which("ip"):
            pytest.skip("needs network namespaces: Linux, root and iproute2")
        host = Host(f"mien-{role}-{secrets.token_hex(4)}")
        made = subprocess.run(["ip", "netns", "add", host.name], capture_output=True, text=True)
        if made.returncode:
            pytest.skip(f"needs network namespaces: {made.stderr.strip()}")
        self.callback(subprocess.run, ["ip", "netns", "delete", host.name], check=True)
        host.ip("link set lo up")
        return host

    def cable(self, one, one_address, other, other_address):
        """Joins two hosts, given addresses like 10.0.0.1/24. Gives the device's name on both."""
        device = f"veth{secrets.token_hex(3)}"
        one.ip(f"link add {device} type veth peer name {device} netns {other.name}")
        one.bring_up(device, one_address)
        other.bring_up(device, other_address)
        return device


def _enter(namespace):
    if ctypes.CDLL(None, use_errno=True).setns(namespace.fileno(), CLONE_NEWNET):
        raise OSError(ctypes.get_errno(), f"cannot enter {namespace.name}")
