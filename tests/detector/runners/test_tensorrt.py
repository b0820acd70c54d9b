"""What can be known of TensorRT and CUDA without a GPU: their documented rules, and rounding."""

import re
import sys
from pathlib import Path
from types import SimpleNamespace

import onnx
import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode

from detector.networks.catalogue import BY_NAME
from detector.runners import nvidia, self_check
from detector.runners.base import CpuRunner
from detector.runners.devices import import_onnxruntime
from detector.runners.export import build
from detector.runners.nvidia import engine_folder
from detector.runners.pytorch import outputs_of
from detector.runtime import rows_of

# From docs/operators.md of onnx-tensorrt, for TensorRT 10.15. Look an operator up before adding it.
ON_FLOATS = """AveragePool Clip Conv Cos Erf Gemm GridSample LayerNormalization Log MatMul MaxPool
    PRelu Sigmoid Sin Softmax Sqrt"""
ON_NUMBERS = "Add Div Equal Mul Neg Pad Pow ReduceMax ReduceMean ReduceMin ReduceSum Relu Sub"
ON_ANY = "Concat Expand Flatten Gather Reshape Shape Slice Split Squeeze Transpose Unsqueeze Where"
SUPPORTED = {
    **dict.fromkeys(ON_FLOATS.split(), ("FLOAT",)),
    **dict.fromkeys(ON_NUMBERS.split(), ("FLOAT", "INT64")),
    **dict.fromkeys(ON_ANY.split(), ("FLOAT", "INT64", "BOOL")),
    "ConstantOfShape": ("INT64",),
    "Cast": ("FLOAT", "INT64", "BOOL", "UINT8"),
}
CONSTANT_INPUT = {"Conv": 1, "Squeeze": 1, "Unsqueeze": 1, "ReduceSum": 1}
MAX_RANK = 8

# From onnxruntime's pages on the two providers.
OPTIONS = {
    "TensorrtExecutionProvider": {
        "trt_fp16_enable": "True|False",
        "trt_engine_cache_enable": "True|False",
        "trt_engine_cache_path": ".+",
        **{f"trt_profile_{end}_shapes": r"(,?\w+:\d+(x\d+)*)+" for end in ("min", "opt", "max")},
    },
    "CUDAExecutionProvider": {
        "cudnn_conv_algo_search": "EXHAUSTIVE|HEURISTIC|DEFAULT",
        "arena_extend_strategy": "kNextPowerOfTwo|kSameAsRequested",
    },
}
ON_A_GPU = [name for name, network in BY_NAME.items() if not network.stays_on_cpu]


def as_a_provider_gets_it(graph, folder):
    """onnxruntime makes its basic rewrites before it hands a graph to any provider."""
    onnxruntime = import_onnxruntime()
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
    options.optimized_model_filepath = str(folder / "basic.onnx")
    onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"])
    return onnx.shape_inference.infer_shapes(onnx.load(folder / "basic.onnx")).graph


@pytest.mark.parametrize("network", ON_A_GPU)
def test_tensorrt_supports_every_operator(all_models, network, tmp_path):
    graph = as_a_provider_gets_it(all_models.graphs()[network], tmp_path)
    tensors = {x.name: x.type.tensor_type for x in (*graph.input, *graph.value_info, *graph.output)}
    constants = {x.name: x.data_type for x in graph.initializer}
    types = {name: tensor.elem_type for name, tensor in tensors.items()} | constants
    for node in graph.node:
        assert not node.domain and node.op_type in SUPPORTED, node
        used = {onnx.TensorProto.DataType.Name(types[name]) for name in node.input if name}
        assert used <= set(SUPPORTED[node.op_type]), node
        if at := CONSTANT_INPUT.get(node.op_type):
            assert set(node.input[at : at + 1]) <= set(constants), node
        if node.op_type == "Cast":  # bytes may only enter a network
            assert types[node.output[0]] != onnx.TensorProto.UINT8
    assert max(len(tensor.shape.dim) for tensor in tensors.values()) <= MAX_RANK


@pytest.mark.parametrize("network", ON_A_GPU)
def test_the_options_are_documented_and_the_profile_holds_every_batch(
    all_models, network, tmp_path
):
    blank = BY_NAME[network].blank_inputs(all_models.checkpoint.sizes)
    max_rows = BY_NAME[network].gpu_batch
    chosen = nvidia.tensorrt_providers(network, blank, max_rows, tmp_path)
    assert [name for name, _ in chosen] == list(OPTIONS)
    for name, options in chosen:
        assert all(re.fullmatch(OPTIONS[name][key], value) for key, value in options.items())

    inputs = onnx.load(all_models.graphs()[network]).graph.input
    free = {x.name: [axis.dim_value for axis in x.type.tensor_type.shape.dim] for x in inputs}
    for end, rows in (("min", 1), ("max", max_rows)):
        entries = (
            entry.split(":") for entry in chosen[0][1][f"trt_profile_{end}_shapes"].split(",")
        )
        profile = {name: [int(size) for size in shape.split("x")] for name, shape in entries}
        assert profile == {name: [size or rows for size in shape] for name, shape in free.items()}
    assert max_rows.bit_count() == 1  # or padding would go past the profile


def test_each_graph_size_gpu_and_version_has_engines_of_its_own():
    graph = Path("m/scorer-1.onnx")
    known = 4, "NVIDIA H100 80GB/PCIe", "tensorrt 10.1", "ort 1.31"
    folders = {engine_folder(graph, *known), engine_folder(graph.with_stem("scorer-2"), *known)}
    folders |= {engine_folder(graph, *known[:at], "8", *known[at + 1 :]) for at in range(4)}
    assert len(folders) == 6
    assert {folder.parents[1] for folder in folders} == {Path("m/engines")}


@pytest.mark.parametrize(("calls", "rows"), [(1, 1), (12, 8), (200, 128)])
def test_an_engine_is_built_for_the_calls_that_the_process_takes(
    checkpoint, monkeypatch, tmp_path, calls, rows
):
    opened = []
    batches = []
    monkeypatch.setitem(sys.modules, "tensorrt", SimpleNamespace(__version__="10"))
    monkeypatch.setattr(nvidia, "_load_cuda", lambda: "a GPU")
    monkeypatch.setattr(nvidia, "open_session", lambda _, chosen: opened.append(chosen[0][1]))
    monkeypatch.setattr(nvidia, "bind", lambda *_: lambda x: batches.append(rows_of(x)))
    blanks = {"face_mesh": BY_NAME["face_mesh"].blank_inputs(checkpoint.sizes)}
    nvidia.open_tensorrt({"face_mesh": tmp_path / "mesh.onnx"}, blanks, calls)

    [options] = opened
    least, usual, most = (
        int(re.search(r":(\d+)", options[f"trt_profile_{end}_shapes"])[1])
        for end in ("min", "opt", "max")
    )
    assert 1 == least <= usual <= most == max(batches) == rows
    assert options["trt_engine_cache_path"].endswith(f"mesh-batch{rows}")


@pytest.mark.parametrize("opener", [nvidia.open_cuda, nvidia.open_tensorrt])
def test_a_network_that_stays_on_the_cpu_asks_nothing_of_the_gpu(
    models, exact, monkeypatch, opener
):
    monkeypatch.setitem(sys.modules, "tensorrt", SimpleNamespace(__version__="10"))
    monkeypatch.setattr(nvidia, "_load_cuda", lambda: "a GPU")
    name = "voice_encoder"
    sizes = models.checkpoint.sizes
    runner = opener({name: models.graphs()[name]}, {name: BY_NAME[name].blank_inputs(sizes)}, 12)
    assert self_check.deviation(runner, exact, name, self_check.fixed_inputs(sizes)[name]) < 1e-4


class HalfPrecision(TorchDispatchMode):
    """Rounds the result of every operator, which is coarser than fused kernels are."""

    def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
        result = operator(*args, **(kwargs or {}))
        is_float = isinstance(result, torch.Tensor) and result.is_floating_point()
        return result.half().float() if is_float and not operator.is_view else result


class TensorFloat(TorchDispatchMode):
    """A GPU's usual float32: factors keep ten bits of mantissa, and sums keep all."""

    def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
        if re.search("conv|linear|matmul|mm", str(operator)):
            factors = [((x.view(torch.int32) + 0x1000) & ~0x1FFF).view(x.dtype) for x in args[:2]]
            args = (*factors, *args[2:])
        return operator(*args, **(kwargs or {}))


def deviation_under(rounding, network, all_models):
    def run(_network, **inputs):
        tensors = {name: torch.as_tensor(x) for name, x in inputs.items()}
        return [output.numpy() for output in outputs_of(module, tensors)]

    module = build(BY_NAME[network].builder, all_models.weights(network))
    eager = SimpleNamespace(run=run)
    exact = CpuRunner({network: all_models.graphs()[network]})
    with rounding():
        inputs = self_check.fixed_inputs(all_models.checkpoint.sizes)[network]
        return self_check.deviation(eager, exact, network, inputs)


@pytest.mark.parametrize("network", ON_A_GPU)
def test_a_gpus_rounding_passes_the_self_check(all_models, network):
    rounding = HalfPrecision if BY_NAME[network].float16_on_gpu else TensorFloat
    share = deviation_under(rounding, network, all_models)
    assert 1e-5 < share < self_check.TOLERANCE / 2


def test_the_audio_encoder_would_fail_it_in_half_precision(all_models):
    assert deviation_under(HalfPrecision, "audio_encoder", all_models) > self_check.TOLERANCE
