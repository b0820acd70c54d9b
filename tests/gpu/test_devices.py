"""What must hold on a GPU. Each test also runs on the CPU, so that the tests themselves are tested.

They need no network, PyAV, aiortc or database, and no fixture from outside this file.
"""

from concurrent.futures import ThreadPoolExecutor
from importlib.util import find_spec

import numpy as np
import pytest
import torch

from cli.bench.networks import prepare
from detector.checks.talking_identity import gain
from detector.measures.traits import Talk, batch
from detector.networks.adapter import fit_adapters
from detector.networks.catalogue import BY_NAME
from detector.runners import self_check
from detector.runners.base import CPU, CpuRunner, open_session
from detector.runners.choice import open_device
from detector.runners.devices import GPU_BUILD, installed_runtime
from detector.runners.gpu import GpuRunner, max_batch_for
from detector.runners.model_store import ModelStore
from detector.runners.nvidia import bind
from detector.runners.pytorch import open_torch
from detector.weights.checkpoint import Checkpoint
from server.inference.scheduler import Scheduler
from server.settings import load_settings
from training.pretraining.distributed import join_process_group
from training.pretraining.identities import Identities
from training.pretraining.learner import Learner

HAS_GPU = torch.cuda.is_available()
HAS_PROVIDERS = HAS_GPU and installed_runtime().startswith(GPU_BUILD)


def where(condition, value, needs):
    return pytest.param(value, marks=pytest.mark.skipif(not condition, reason=f"needs {needs}"))


TORCH_DEVICES = ["cpu", where(HAS_GPU, "cuda", "a GPU")]
ENGINES = [
    "bound on cpu",
    "torch on cpu",
    where(HAS_GPU, "torch on cuda", "a GPU"),
    where(HAS_PROVIDERS, "cuda", "a GPU and the gpu extra"),
    where(HAS_PROVIDERS and find_spec("tensorrt"), "tensorrt", "a GPU and the gpu extra"),
]


@pytest.fixture(scope="module")
def weights():
    return Checkpoint.load()


@pytest.fixture(scope="module")
def networks(weights):
    store = ModelStore(load_settings().models, weights)
    if not store.weights("face_mesh").is_file():
        store.fetch()
    return prepare(store, "small")


@pytest.fixture(scope="module")
def cpu(networks):
    return CpuRunner(networks.graphs)


@pytest.fixture(scope="module", params=ENGINES)
def engine(request, networks):
    few = dict.fromkeys(networks.graphs, 2)
    match request.param.split(" on "):
        case ["bound", memory]:
            sessions = {name: open_session(path, CPU) for name, path in networks.graphs.items()}
            blanks = {name: BY_NAME[name].blank_inputs(networks.sizes) for name in sessions}
            return GpuRunner(lambda name, x: bind(sessions[name], x, memory), blanks, few)
        case ["torch", device]:
            most = few if device == "cpu" else max_batch_for(50)
            return open_torch(networks.modules, networks.sizes, torch.device(device), most)
    return open_device(request.param, networks.graphs, networks.sizes, calls=50).runner


def made_up_talk(sizes, frames=400):
    """Four slow movements drive every value, in a way that is this person's own."""
    random = np.random.default_rng(0)
    moves = np.sin(np.arange(frames)[:, None] * random.uniform(0.2, 0.7, 4))
    expression = moves @ random.standard_normal((4, 53))
    sound = random.standard_normal((frames, sizes.audio))
    return Talk(expression.astype(np.float32), sound.astype(np.float32), np.ones(frames, bool))


def test_every_network_matches_the_cpu(engine, cpu, networks):
    inputs = self_check.fixed_inputs(networks.sizes)
    for name in networks.graphs:
        assert self_check.deviation(engine, cpu, name, inputs[name]) < self_check.TOLERANCE, name


def test_any_batch_size_gives_each_row_its_own_answer(engine, cpu, networks):
    most = engine.max_batch["face_detector"]
    pictures = self_check.fixed_inputs(networks.sizes, most + 3)["face_detector"]["picture"]
    for rows in (most + 3, 2, most, 3):
        inputs = {"picture": pictures[-rows:]}
        assert self_check.deviation(engine, cpu, "face_detector", inputs) < self_check.TOLERANCE


def test_calls_of_different_people_get_their_own_scores(engine, cpu, networks):
    windows = self_check.fixed_inputs(networks.sizes, 6)["scorer"]
    scheduler = Scheduler(engine, 2)

    def call(row):
        with scheduler.call() as client:
            return client.run("scorer", **{name: x[[row]] for name, x in windows.items()})[0][0]

    with ThreadPoolExecutor(6) as pool:
        found = [gain(errors) for errors in pool.map(call, range(6))]
    scheduler.close()
    expected = [gain(errors) for errors in cpu.run("scorer", **windows)[0]]
    assert found == pytest.approx(expected, abs=0.05)
    assert np.ptp(expected) > 1


@pytest.mark.parametrize("device", TORCH_DEVICES)
def test_an_adapter_is_fitted(weights, cpu, device):
    talk = made_up_talk(weights.sizes)
    adapters = fit_adapters(weights, [[talk]], device, lambda done: None)
    assert gain(cpu.run("scorer", **batch([talk[:200]]), adapter=adapters)[0][0]) > 2


@pytest.mark.parametrize("device", TORCH_DEVICES)
def test_training_learns(weights, device):
    identities = Identities([[made_up_talk(weights.sizes)]], 1, seed=0)
    with join_process_group(device) as group:
        torch.manual_seed(0)
        learner = Learner(weights.sizes, identities, group, group.has_bfloat16)
        before = learner.validate(identities, with_sound=True)
        for step in range(30):
            learner.step(400, 5e-3, 1, np.random.default_rng(step))
        assert learner.validate(identities, with_sound=True) < 0.9 * before
        assert next(learner.network.parameters()).device.type == device
