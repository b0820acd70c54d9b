"""Opens one graph on one provider, and nowhere else."""

from pathlib import Path
from typing import Any, TypeAlias

from detector.runners.devices import Unavailable
from detector.runners.gpu import Inputs, Slot
from detector.runners.installation import import_onnxruntime
from detector.units import Array

Providers: TypeAlias = list[tuple[str, dict[str, str]]]  # names and options, the wanted one first

CPU: Providers = [("CPUExecutionProvider", {})]


def open_session(graph: Path, providers: Providers, rows: int | None = None) -> Any:
    """With `rows` it takes only batches of that size, and all its shapes become constants."""
    onnxruntime = import_onnxruntime()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # calls share the cores, each on one at a time
    options.log_severity_level = 3
    if rows:
        options.add_free_dimension_override_by_name("batch", rows)
    session = onnxruntime.InferenceSession(graph, options, providers, enable_fallback=0)
    # Even without a fallback, a provider whose libraries are missing leaves the work to the CPU.
    if (wanted := providers[0][0]) != session.get_providers()[0]:
        raise Unavailable(f"onnxruntime could not load its {wanted}, and has printed why")
    return session


def bind(session: Any, blank: Inputs, memory: str = "cuda") -> Slot:
    """Gives the session tensors that keep their place. `memory` is onnxruntime's name for it."""
    binding, place = session.io_binding(), import_onnxruntime().OrtValue.ortvalue_from_numpy
    placed = {name: place(x.copy(), memory, 0) for name, x in blank.items()}
    for name, value in placed.items():
        binding.bind_ortvalue_input(name, value)
    for output in session.get_outputs():
        binding.bind_output(output.name, memory, 0)

    def run(inputs: Inputs) -> list[Array]:
        for name, value in placed.items():
            value.update_inplace(inputs[name])
        binding.synchronize_inputs()
        session.run_with_iobinding(binding)
        return [output.copy() for output in binding.copy_outputs_to_cpu()]

    return run
