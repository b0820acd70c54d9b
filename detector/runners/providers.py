"""The options of onnxruntime's CUDA and TensorRT providers."""

from collections.abc import Mapping
from pathlib import Path

from detector.runners.session import Providers
from detector.runtime import Network
from detector.units import Array

# The others stay in float32. In half precision landmarks would be rounded to as much as an eighth
# of a pixel, which the motion check would take for tremor, and a spectrum would leave the range.
HALF_PRECISION: frozenset[Network] = frozenset({"face_detector", "mouth_encoder", "scorer"})

# The defaults try every algorithm for every convolution, and take memory in powers of two.
_THRIFTY = {"cudnn_conv_algo_search": "HEURISTIC", "arena_extend_strategy": "kSameAsRequested"}
# Launching these networks' many small kernels one by one takes longer than running them.
CUDA: Providers = [("CUDAExecutionProvider", {**_THRIFTY, "enable_cuda_graph": "1"})]


def tensorrt(
    network: Network, blank: Mapping[str, Array], max_rows: int, engines: Path
) -> Providers:
    """One engine for all batches up to `max_rows`, built once and kept in `engines`.

    TensorRT takes memory for the largest, whether it comes or not.
    """

    def shapes(rows: int) -> str:
        return ",".join(
            f"{name}:{'x'.join(map(str, (rows, *x.shape[1:])))}" for name, x in blank.items()
        )

    options = {
        "trt_fp16_enable": str(network in HALF_PRECISION),
        "trt_profile_min_shapes": shapes(1),
        "trt_profile_opt_shapes": shapes(max(1, max_rows // 2)),
        "trt_profile_max_shapes": shapes(max_rows),
        "trt_engine_cache_enable": "True",
        "trt_engine_cache_path": str(engines),
    }
    return [("TensorrtExecutionProvider", options), ("CUDAExecutionProvider", _THRIFTY)]
