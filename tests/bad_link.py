"""A link between two test hosts that loses, delays and reorders packets, as netem would."""

import asyncio
import fcntl
import os
import random
import struct
import threading
from dataclasses import dataclass

TUNSETIFF, IFF_TUN, IFF_NO_PI = 0x400454CA, 0x0001, 0x1000
DEVICE = "bad0"
QUEUE_SECONDS = 0.3  # what a narrow link holds before it drops


@dataclass(frozen=True)
class Faults:
    """In each direction. Times are in seconds."""

    loss: float = 0.0
    delay: float = 0.0
    jitter: float = 0.0  # the most that is added to the delay
    reorders: bool = False  # whether jitter lets one packet overtake another
    kilobits: float = float("inf")


class BadLink:
    """Set `faults` at any time. `lost` and `overtaken` count what they did."""

    def __init__(self, network, one, one_address, other, other_address):
        self.faults = Faults()
        self.lost = self.overtaken = 0
        self._loop = asyncio.new_event_loop()
        network.callback(self._loop.close)
        ends = _tun(network, one, one_address), _tun(network, other, other_address)
        for seed, (source, sink) in enumerate((ends, ends[::-1])):
            self._carry(source, sink, random.Random(seed))
        thread = threading.Thread(target=self._loop.run_forever)
        thread.start()
        network.callback(thread.join)
        network.callback(self._loop.call_soon_threadsafe, self._loop.stop)

    def _carry(self, source, sink, chance):
        busy_until = last_due = 0.0

        def forward():
            nonlocal busy_until, last_due
            packet, faults, now = os.read(source, 2048), self.faults, self._loop.time()
            if chance.random() < faults.loss or busy_until - now > QUEUE_SECONDS:
                self.lost += 1
                return
            busy_until = max(busy_until, now) + 8 * len(packet) / (1000 * faults.kilobits)
            due = busy_until + faults.delay + chance.uniform(0, faults.jitter)
            if not faults.reorders:
                due = max(due, last_due + 1e-6)
            self.overtaken += due < last_due
            last_due = max(due, last_due)
            self._loop.call_at(due, os.write, sink, packet)

        self._loop.add_reader(source, forward)


def _tun(network, host, address):
    with host.entered():
        device = os.open("/dev/net/tun", os.O_RDWR)
    network.callback(os.close, device)
    fcntl.ioctl(device, TUNSETIFF, struct.pack("16sH22x", DEVICE.encode(), IFF_TUN | IFF_NO_PI))
    host.ip(f"link set {DEVICE} addrgenmode none txqueuelen 5000")
    host.bring_up(DEVICE, address)
    return device
