"""What a step must keep to, so that CUDA can replay it."""

from pathlib import Path

import pytest
import torch

from frl_cli.networks.model import Model, preset
from frl_cli.tasks import TASKS
from frl_cli.training.batches import Batch
from frl_cli.training.learner import Learner
from frl_cli.training.plan import Plan
from frl_cli.training.team import Team


@pytest.mark.parametrize("task", [TASKS["flash"], TASKS["depth"]])
def test_a_step_reads_no_value_back_from_the_device(task):
    device = torch.device("meta")  # Its tensors have no values, so reading one raises.
    model = Model(task, preset("fast", task)).to(device)
    plan = Plan(task, Path(), Path(), steps=1)
    learner = Learner(model, plan, Team(0, 1, device), torch.bfloat16)
    muon, _ = learner.optimisers.all
    learner.optimisers.all = [muon]  # torch's Adam does without reading only on a real device.
    images = (torch.zeros(4, c, 66, 66, device=device) for c in (*[task.channels] * 2, 3, 1))
    loss = learner.learn(Batch(*images, *torch.zeros(2, 4, 10, device=device)), 0, 0.0)
    assert loss.is_meta
    assert len(muon.state) == len(muon.param_groups[0]["params"])
