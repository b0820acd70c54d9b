"""The device on which torch trains, and fits adapters."""

import torch

from common.errors import MienError
from detector.runners.devices import DeviceChoice


def torch_device(choice: DeviceChoice) -> torch.device:
    if choice == "cpu" or (choice == "auto" and not torch.cuda.is_available()):
        return torch.device("cpu")
    if not torch.cuda.is_available():
        cause = "finds no GPU" if torch.version.cuda else "is a build without CUDA"
        raise MienError(
            "device_unavailable",
            f"The device is set to {choice}, but PyTorch {torch.__version__} {cause}. "
            "Put that right, or set MIEN_DEVICE=auto.",
        )
    return torch.device("cuda")
