import numpy as np
import pytest

from common.errors import MienError
from detector.runners import nvidia, self_check
from detector.runners.base import open_session
from detector.runners.choice import choose
from detector.runners.devices import DEVICES, Unavailable


def openers(*working):
    def opener(device):
        if device not in working:
            raise RuntimeError(f"{device} is\n broken.")
        return f"runner on {device}"

    return {device: lambda device=device: opener(device) for device in DEVICES}


@pytest.mark.parametrize("first", range(3))
def test_auto_takes_the_fastest_that_works_and_says_why(first):
    chosen = choose("auto", openers(*DEVICES[first:]))
    assert (chosen.device, chosen.runner) == (DEVICES[first], f"runner on {DEVICES[first]}")
    assert [device for device in DEVICES if f"{device} is broken." in chosen.why] == [
        *DEVICES[:first]
    ]


@pytest.mark.parametrize("named", DEVICES)
def test_a_named_device_is_used_or_is_an_error(named):
    assert choose(named, openers(*DEVICES)).device == named
    with pytest.raises(MienError, match=f"{named} is broken"):
        choose(named, openers(*set(DEVICES) - {named}))


@pytest.mark.filterwarnings("ignore:Specified provider")
def test_a_provider_that_leaves_the_work_to_the_cpu_is_noticed(models):
    with pytest.raises(Unavailable, match="Dnnl"):
        open_session(models.graphs()["face_detector"], [("DnnlExecutionProvider", {})])


class Faulty:
    def __init__(self, runner, network, fault):
        self.runner = runner
        self.network = network
        self.fault = fault

    def run(self, network, **inputs):
        def run(**changed):
            return self.runner.run(network, **inputs | changed)

        return self.fault(run, inputs) if network == self.network else run()


FAULTS = {
    "gives NaN": ("face_mesh", lambda run, inputs: [run()[0], np.nan * run()[1]]),
    "swaps red and blue": ("mouth_encoder", lambda run, x: run(crop=x["crop"][..., ::-1].copy())),
    "repeats a row": ("face_detector", lambda run, x: run(picture=x["picture"][[0, 0, 0]])),
    "loses the quiet parts": ("audio_encoder", lambda run, x: run(samples=x["samples"].round(2))),
    "ignores the adapter": ("scorer", lambda run, inputs: run(adapter=0 * inputs["adapter"])),
    "forgets the words": ("speech_decoder", lambda run, inputs: run(tokens=0 * inputs["tokens"])),
    "ignores the sound": ("scorer", lambda run, inputs: run(sound=0 * inputs["sound"])),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_the_self_check_finds_a_network_that(exact, checkpoint, fault):
    with pytest.raises(Unavailable, match=FAULTS[fault][0]):
        self_check.check(Faulty(exact, *FAULTS[fault]), exact, checkpoint.sizes)


def test_a_device_that_fails_its_self_check_is_passed_over(models, exact, monkeypatch):
    faulty = Faulty(exact, *FAULTS["ignores the adapter"])
    monkeypatch.setattr(nvidia, "open_tensorrt", lambda *_: faulty)
    monkeypatch.setattr(nvidia, "open_cuda", lambda *_: exact)
    chosen = models.open("auto")
    assert (chosen.device, chosen.runner) == ("cuda", exact)
    assert "Cannot use TensorRT: its scorer differs" in chosen.why
