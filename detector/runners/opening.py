"""From a set of graphs to a runner that is known to work."""

from collections.abc import Callable
from functools import partial

from detector.runners import nvidia, self_check
from detector.runners.base import DeviceRunner
from detector.runners.choice import Chosen, choose
from detector.runners.cpu import CpuRunner, for_cpu
from detector.runners.devices import DeviceChoice
from detector.runners.nvidia import Blanks, Graphs
from detector.runtime import blank_inputs
from detector.weights.checkpoint import Sizes


def open_device(choice: DeviceChoice, graphs: Graphs, sizes: Sizes, calls: int = 1) -> Chosen:
    """`calls` is how many will use it at once."""

    def checked(open_gpu: Callable[[Graphs, Blanks, int], DeviceRunner]) -> DeviceRunner:
        blanks = blank_inputs(sizes, batch=1)
        runner = open_gpu(graphs, {network: blanks[network] for network in graphs}, calls)
        self_check.check(runner, CpuRunner(graphs), sizes)
        return runner

    return choose(
        choice,
        {
            "tensorrt": partial(checked, nvidia.open_tensorrt),
            "cuda": partial(checked, nvidia.open_cuda),
            "cpu": lambda: CpuRunner({name: for_cpu(name, x) for name, x in graphs.items()}),
        },
    )
