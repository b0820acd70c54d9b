"""The reading of `generated_face`, on made-up cues."""

from types import SimpleNamespace

import numpy as np
import pytest

from detector.measures.cues import CUES, GROUPS
from detector.measures.probe import UNSURE
from training.calibration.probe import fit_probes

FLOW = GROUPS["flow"]


def cues(random, shift):
    found = np.zeros(CUES, np.float32)
    found[FLOW] = 0.05 * random.standard_normal(FLOW.stop) + shift * np.sin(np.arange(FLOW.stop))
    return found


@pytest.fixture(scope="module")
def probe():
    """One generator's flow is too lively and another's too still, which no line can part."""
    random = np.random.default_rng(0)
    trials = [
        SimpleNamespace(
            label="fake" if shift else "genuine",
            method=str(shift or ""),
            speaker=SimpleNamespace(name=str(number)),
            cues=cues(random, shift),
        )
        for number, shift in enumerate([0, 0, 1, -1] * 30)
    ]
    examples = np.array([trial.cues[FLOW] for trial in trials], np.float16)
    return fit_probes(trials, np.ones(len(trials), bool), examples)[1]


def test_it_finds_generators_on_both_sides_of_real_video(probe):
    random = np.random.default_rng(1)
    real, lively, still = (probe.read(cues(random, shift)) for shift in (0, 1, -1))
    assert real < UNSURE < min(lively, still) - 0.1


def test_a_flow_unlike_all_examples_is_not_taken_for_real(probe):
    odd = np.zeros(CUES, np.float32)
    odd[FLOW] = 9 * np.cos(2.3 * np.arange(FLOW.stop))
    assert probe.read(odd) == pytest.approx(UNSURE, abs=0.1)
