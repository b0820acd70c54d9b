"""The processes that train together: one, or those that `torchrun` started."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta

import torch
from torch import distributed, nn
from torch.nn.parallel import DistributedDataParallel

from detector.networks.adapter import torch_device
from detector.runners.devices import DeviceChoice

TIMEOUT = timedelta(hours=12)  # the others wait while the leader prepares all the footage


@dataclass(frozen=True)
class ProcessGroup:
    rank: int
    size: int
    device: torch.device

    @property
    def is_leader(self) -> bool:
        return self.rank == 0

    @property
    def has_bfloat16(self) -> bool:
        """Whether the hardware has it: emulated, it is far slower than float32."""
        if self.device.type == "cuda":
            return bool(torch.cuda.is_bf16_supported(including_emulation=False))
        return any(has for name, has in torch.cpu.get_capabilities().items() if "bf16" in name)

    def wait_for_all(self) -> None:
        if self.size > 1:
            distributed.barrier()

    def share_gradients(self, network: nn.Module) -> nn.Module:
        return DistributedDataParallel(network) if self.size > 1 else network


@contextmanager
def join_process_group(choice: DeviceChoice) -> Iterator[ProcessGroup]:
    device = torch_device(choice)
    if device.type == "cuda":
        device = torch.device("cuda", int(os.environ.get("LOCAL_RANK", 0)))
        torch.cuda.set_device(device)
    if not distributed.is_torchelastic_launched():
        yield ProcessGroup(0, 1, device)
        return
    distributed.init_process_group(timeout=TIMEOUT)
    try:
        yield ProcessGroup(distributed.get_rank(), distributed.get_world_size(), device)
    finally:
        distributed.destroy_process_group()
