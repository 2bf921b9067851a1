"""Training on CUDA, where steps are replayed."""

from pathlib import Path

import pytest
import torch

from frl_cli.training import learner
from frl_cli.weights.checkpoint import load_checkpoint
from tests.helpers import needs_cuda, untrained, write_pairs

pytestmark = needs_cuda
TRAIN = "train --data pairs --task flash --crop 48 --batch 4 --scenes 2 --precision fp32 --steps 24"


def weights(model):
    return torch.cat([each.flatten() for each in model.parameters()])


@pytest.mark.parametrize("model", ["fast", "paper"])
def test_replayed_steps_learn_what_plain_ones_do(frl, monkeypatch, model):
    write_pairs(Path("pairs"))
    monkeypatch.setattr(torch.backends.cudnn, "deterministic", True)
    assert frl(TRAIN, "--model", model, "--device", "cuda", "-o", "replayed").code == 0
    monkeypatch.setattr(learner, "Replay", lambda step, _: step)
    assert frl(TRAIN, "--model", model, "--device", "cuda", "-o", "plain").code == 0
    replayed, plain = (weights(load_checkpoint(Path(name)).model) for name in ("replayed", "plain"))
    assert (replayed - plain).norm() < 0.1 * (plain - weights(untrained("flash", model))).norm()


@pytest.mark.parametrize(("first", "second"), [("cpu", "cuda"), ("cuda", "cpu")])
def test_a_run_resumes_on_another_device(frl, interrupt, first, second):
    write_pairs(Path("pairs"))
    interrupt(TRAIN, "--device", first, "-o", "w")
    outcome = frl(TRAIN, "--device", second, "-o", "w")
    assert (outcome.code, outcome.err[:8]) == (0, "step 16,")
