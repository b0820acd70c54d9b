"""compose.yaml's services in network namespaces, with a caller at home.

caller - home NAT - cloud (1:1 NAT) - host (published ports) - bridge - mien, proxy, turn
"""

import os
import shutil
import subprocess
from contextlib import ExitStack, contextmanager

import pytest

from tests.deploy import recipes
from tests.support import wait_for

PUBLIC_IP = "203.0.113.10"
HOST_IP = "10.0.0.5"
VARIABLES = {
    "DOMAIN": PUBLIC_IP,  # for which the proxy makes a certificate by itself
    "PUBLIC_IP": PUBLIC_IP,
    **{
        name: f"a {name} for tests, and long enough".replace(" ", "-")
        for name in ("MIEN_TURN_SECRET", "MIEN_API_KEY", "MIEN_SECRET_KEY", "POSTGRES_PASSWORD")
    },
}
COMPOSE = recipes.compose(**VARIABLES)
SERVICES = COMPOSE["services"]
ADDRESSES = {
    name: SERVICES[name]["networks"]["front"]["ipv4_address"] for name in ("mien", "proxy", "turn")
}
GATEWAY = ADDRESSES["mien"].rpartition(".")[0] + ".1"


class Internet:
    def __init__(self, network, folder):
        for program in ("caddy", "nft", "turnserver"):
            if not shutil.which(program):
                pytest.skip(f"needs {program} on PATH")
        self._network = network
        self._folder = folder
        self.caller, self.home, self.cloud, self.host = map(
            network.host, ("caller", "home", "cloud", "host")
        )
        self._device = self._join(self.caller, "192.168.1.2", self.home)
        self._join(self.home, "198.51.100.7", self.cloud)
        self._join(self.host, HOST_IP, self.cloud)
        _translate(self.home, [], ["ip saddr 192.168.0.0/16 masquerade"])
        _translate(
            self.cloud,
            [f"ip daddr {PUBLIC_IP} dnat to {HOST_IP}"],
            [f"ip saddr {HOST_IP} snat to {PUBLIC_IP}"],
        )
        self.host.ip("link add front type bridge")
        self.host.bring_up("front", f"{GATEWAY}/24")
        self.containers = {name: self._container(name) for name in ADDRESSES}
        outward = f"ip saddr {GATEWAY}/24 oifname != front masquerade"
        _translate(self.host, list(_published_ports()), [outward])
        self.certificate = folder / "caddy/pki/authorities/local/root.crt"

    @contextmanager
    def proxy(self):
        folders = dict.fromkeys(("XDG_DATA_HOME", "XDG_CONFIG_HOME"), str(self._folder))
        command = ["caddy", "run", "--config", recipes.ROOT / "deploy/Caddyfile"]
        with self._running("proxy", command, 443, SERVICES["proxy"]["environment"] | folders):
            wait_for(lambda: any(self._folder.glob("caddy/certificates/**/*.crt")))
            yield

    def turn(self, edit=str):
        file = self._folder / "turn.conf"
        file.write_text(edit(COMPOSE["configs"]["turn"]["content"]))
        command = ["turnserver", "-c", file, "--db", f"{file}.db", "--pidfile", f"{file}.pid"]
        return self._running("turn", command, 3478, {})

    def settings(self):
        """mien's, but for the database and the secret, since the test's data folder has its own."""
        own = ("MIEN_DATABASE_URL", "MIEN_SECRET_KEY", "MIEN_API_KEY")
        given = {k: v for k, v in SERVICES["mien"]["environment"].items() if k not in own}
        return {**given, "SSL_CERT_FILE": str(self.certificate)}

    @contextmanager
    def blocking(self, packets, at=None):
        """Drops what an nftables expression matches, by default at the caller's router."""
        router = at or self.home
        rules = f"chain pass {{ type filter hook forward priority 0; {packets} drop; }}"
        router.run("nft", "-f", "-", input=f"table ip wall {{ {rules}; }}")
        try:
            yield
        finally:
            router.run("nft", "delete table ip wall")

    def move_the_caller(self, old="192.168.1.2", new="192.168.1.3"):
        self.caller.ip(f"address delete {old}/24 dev {self._device}")
        self.caller.ip(f"address add {new}/24 dev {self._device}")
        self.caller.ip("route replace default via 192.168.1.1")

    def _join(self, host, address, router):
        gateway = address.rpartition(".")[0] + ".1"
        device = self._network.cable(host, f"{address}/24", router, f"{gateway}/24")
        host.ip(f"route add default via {gateway}")
        return device

    def _container(self, name):
        container = self._network.host(name)
        self.host.ip(f"link add to-{name} type veth peer name eth0 netns {container.name}")
        self.host.ip(f"link set to-{name} master front up")
        container.bring_up("eth0", f"{ADDRESSES[name]}/24")
        container.ip(f"route add default via {GATEWAY}")
        return container

    @contextmanager
    def _running(self, name, command, port, variables):
        container = self.containers[name]
        log = self._folder / f"{name}.log"
        with ExitStack() as stack:
            file = stack.enter_context(log.open("w"))
            process = subprocess.Popen(
                [*container.prefix, *command], env=os.environ | variables, stdout=file, stderr=file
            )
            stack.enter_context(process)
            stack.callback(process.kill)

            def listens():
                assert process.poll() is None, log.read_text()
                return container.run("ss", "-Hltn", f"sport = {port}")

            wait_for(listens)
            yield


def _published_ports():
    for name, address in ADDRESSES.items():
        for mapping in SERVICES[name]["ports"]:
            ports, _, protocol = mapping.partition("/")
            outer, inner = ports.split(":")
            assert outer == inner
            yield f"ip daddr {HOST_IP} {protocol or 'tcp'} dport {outer} dnat to {address}"


def _translate(router, inward, outward):
    router.run("sh", "-c", "echo 1 > /proc/sys/net/ipv4/ip_forward")
    chains = [
        f"chain {hook} {{\ntype nat hook {hook} priority 0\n" + "\n".join(rules) + "\n}\n"
        for hook, rules in (("prerouting", inward), ("postrouting", outward))
    ]
    router.run("nft", "-f", "-", input="table ip nat {\n" + "".join(chains) + "}")
