"""Growing a model, the paper's recipe, and its ablations."""

from pathlib import Path

import pytest
import torch

from frl_cli import Denoiser
from frl_cli.networks.model import Model, preset
from frl_cli.networks.profile import Profile
from frl_cli.options import Ablation, ModelName
from frl_cli.tasks import TASKS
from frl_cli.training import trainer
from frl_cli.training.growth import inherit
from frl_cli.training.optimisers import PaperOptimisers
from frl_cli.weights.checkpoint import load_checkpoint
from frl_cli.weights.locate import locate
from tests.helpers import photo_pair, untrained, write_pairs

FLASH = "train --data pairs --scenes 2 --device cpu --threads 1 --task flash -o w"
SMALL = f"{FLASH} --crop 48 --batch 4 --steps 3"


@pytest.mark.parametrize("task", [TASKS["flash"], TASKS["depth"]], ids=lambda task: task.name)
def test_a_grown_network_computes_the_same_and_all_of_it_can_learn(task):
    small = load_checkpoint(locate(task, "fast")).model
    large = inherit(small, task, preset(ModelName.BEST, task))
    images = [torch.rand(2, channels, 34, 34) for channels in (task.channels, 3)]
    noise = Profile.white(torch.tensor([0.1, 0.2]), torch.zeros(2)).pack()
    arguments = *images, torch.ones(2, 1, 34, 34), noise, torch.float32
    torch.testing.assert_close(large.network(*arguments), small.network(*arguments))
    optimiser = torch.optim.SGD(large.network.parameters(), 1e-2)
    for _ in range(3):
        optimiser.zero_grad()
        large.network(*arguments).square().mean().backward()
        optimiser.step()
    for name, weight in large.network.body.named_parameters():
        assert (weight.grad != 0).float().mean() > 0.3, name


def test_grow_needs_a_smaller_start(frl):
    write_pairs(Path("pairs"))
    frl(SMALL, "--grow").fails(2, "--grow needs --from")
    frl(SMALL, "--grow", "--from", "fast", "--model", "paper").fails(1, "same kind")
    assert frl(SMALL, "--grow", "--from", "fast", "--model", "best").code == 0
    assert load_checkpoint(Path("w")).model.architecture == preset("best", TASKS["flash"])
    frl(SMALL, "--grow", "--from", "./w", "--overwrite").fails(1, "no smaller")


@pytest.mark.parametrize("model", ["fast", "paper"])
@pytest.mark.parametrize("ablation", [None, *Ablation])
def test_an_ablation_changes_what_is_learned(frl, model, ablation):
    write_pairs(Path("pairs"), 2, 50, 50)
    assert frl(SMALL, "--model", model, *["--ablation", ablation] * bool(ablation)).code == 0
    trained = load_checkpoint(Path("w")).model
    torch.manual_seed(0)
    first = Model(trained.task, trained.architecture).network.half().state_dict()
    learned = {n for n, t in trained.network.state_dict().items() if not t.half().equal(first[n])}
    assert trained.architecture.ablation == ablation
    assert any(n.startswith("reconstruction") for n in learned) == (ablation != "fixed-idct")
    assert bool(learned & {"basis", "mix.weight"}) == (ablation == "no-dct")
    _, target, guide = photo_pair(0, 48, 48)
    assert Denoiser("flash", weights="w")(target, guide).shape == target.shape


def test_an_ablation_excludes_a_start(frl):
    frl(SMALL, "--ablation", "no-dct", "--from", "fast").fails(2, "excludes --from")


def test_the_papers_recipe_has_its_length_crops_and_noise(frl, monkeypatch):
    write_pairs(Path("pairs"), 2, 130, 130)
    seen = {}

    def stop(network, noisy, guide, valid, told, dtype):
        seen.update(shape=noisy.shape, sigmas=set((told[:, 0].exp() * 255).round().tolist()))
        raise KeyboardInterrupt

    monkeypatch.setattr(trainer.Validation, "score", lambda *_: {})
    monkeypatch.setattr(
        trainer.Plan, "scene_count", property(lambda p: seen.update(n=p.steps) or 1)
    )
    monkeypatch.setattr("frl_cli.networks.paper.PaperNet.forward", stop)
    assert frl(FLASH, "--model", "paper", "--recipe", "paper").code == 130
    assert seen == {"n": 40_000, "shape": (24, 3, 128, 128), "sigmas": {25, 50}}


def test_the_papers_recipe_trains(frl):
    write_pairs(Path("pairs"), 2, 50, 50)
    assert frl(SMALL, "--model", "paper", "--recipe", "paper").code == 0
    assert load_checkpoint(Path("w")).training["recipe"]["recipe"] == "paper"


def test_the_papers_optimiser_is_adam_halved_midway():
    optimisers = PaperOptimisers(untrained("depth", "paper"), 1e-4, torch.float32)
    ((group, _),) = optimisers.groups
    assert (group["betas"], group["eps"]) == ((0.9, 0.99), 1e-4)
    for progress, rate in ((0, 1e-4), (0.49, 1e-4), (0.5, 5e-5), (0.99, 5e-5)):
        optimisers.step(0, progress)
        assert group["lr"] == rate
