"""Growing a model, the recipes, and the paper's ablations."""

import copy
from pathlib import Path

import numpy as np
import pytest
import torch

from frl_cli import Denoiser
from frl_cli.networks.model import Model, preset
from frl_cli.networks.profile import Profile
from frl_cli.options import Ablation, ModelName
from frl_cli.synthetic.dice import Dice
from frl_cli.tasks import TASKS
from frl_cli.training import trainer
from frl_cli.training.batches import Batch
from frl_cli.training.growth import inherit
from frl_cli.training.muon import Muon
from frl_cli.training.optimisers import Optimisers, PaperOptimisers
from frl_cli.training.pool import Pool, Sample
from frl_cli.training.recipes import RECIPES
from frl_cli.training.team import Team
from frl_cli.weights.checkpoint import load_checkpoint
from frl_cli.weights.locate import locate
from tests.helpers import photo_pair, untrained, write_pairs

FLASH = "train --data pairs --scenes 2 --device cpu --threads 1 --task flash -o w"
SMALL = f"{FLASH} --crop 48 --batch 4 --steps 3"


@pytest.mark.parametrize("task", [TASKS["flash"], TASKS["depth"]], ids=lambda task: task.name)
def test_a_grown_network_computes_the_same_and_all_of_it_can_learn(task):
    torch.manual_seed(0)
    small = load_checkpoint(locate(task, "fast")).model
    large = inherit(small, task, preset(ModelName.BEST, task))
    images = [torch.rand(2, channels, 66, 66) for channels in (task.channels, 3)]
    noise = Profile.white(torch.tensor([0.1, 0.2]), torch.zeros(2)).pack()
    arguments = *images, torch.ones(2, 1, 66, 66), noise, torch.float32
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
    assert seen == {"n": 40_000, "shape": (24, 1, 128, 128), "sigmas": {25, 50}}


@pytest.mark.parametrize(("recipe", "batches"), [("paper", 3), ("white", 1)])
def test_batch_norm_settles_early_except_in_the_papers_recipe(frl, recipe, batches):
    write_pairs(Path("pairs"), 2, 50, 50)
    assert frl(SMALL, "--model", "paper", "--recipe", recipe).code == 0
    checkpoint = load_checkpoint(Path("w"))
    assert checkpoint.training["recipe"]["recipe"] == recipe
    assert checkpoint.model.network.body[0][2].num_batches_tracked == batches


@pytest.mark.parametrize("recipe", ["default", "paper"])
def test_fine_tuning_keeps_batch_norms_statistics(frl, recipe):
    write_pairs(Path("pairs"), 2, 50, 50)
    start = locate(TASKS["rgbnir"], "paper")
    assert frl(SMALL, "--from", start, "--recipe", recipe).code == 0
    before, after = (load_checkpoint(path).model.network for path in (start, Path("w")))
    torch.testing.assert_close(dict(after.named_buffers()), dict(before.named_buffers()))


@pytest.mark.parametrize("task", [TASKS["flash"], TASKS["depth"]], ids=lambda task: task.name)
def test_the_white_recipe_has_white_noise_of_the_level_it_names(task):
    grey = np.full((64, 64, 3), 0.5, np.float32)
    pool = Pool([Sample((grey[..., : task.channels], grey))], torch.device("cpu"))
    batch = RECIPES["white"].mixes[task.metric](pool, pool, Dice.seeded(0, 60), 64)
    profile = Profile.unpack(batch.noise)
    whole = (profile.clipped[:, 0] == 0) & batch.valid.flatten(1).all(1)
    noise = ((batch.noisy - batch.clean) / profile.curve[:, :1, None, None].exp())[whole]
    assert len(batch.clean) == 60
    assert len(noise) > 25
    assert (noise.std((1, 2, 3)) - 1).abs().max() < 0.05
    assert (noise[..., 1:] * noise[..., :-1]).mean((1, 2, 3)).abs().max() < 0.06


def test_one_channel_takes_each_colour_with_its_own_noise():
    clean, other = torch.rand(4, 3, 2, 2), torch.rand(4, 1, 2, 2)
    single = Batch(clean, clean + 1, other, other, other, other).one_channel()
    expected = torch.stack([clean[0, :1], clean[1, 1:2], clean[2, 2:], clean[3, :1]])
    assert single.clean.equal(expected)
    assert single.noisy.equal(expected + 1)


def test_muons_gains_act_as_if_the_inputs_were_scaled():
    torch.manual_seed(0)
    images, gains = torch.randn(2, 3, 6, 6), torch.tensor([0.3, 1.0, 6.0])
    scale = gains[:, None, None]
    plain = torch.randn(4, 3, 3, 3).requires_grad_()
    folded = (plain.detach() * scale).requires_grad_()
    optimiser = Muon([plain, folded], 0.1, torch.float32, {folded: gains})
    for weight in (plain, folded):  # Rounding would tell the two apart.
        optimiser.state[weight]["momentum"] = torch.zeros_like(weight)
    for _ in range(3):
        optimiser.zero_grad()
        for inputs, weight in ((images * scale, plain), (images, folded)):
            torch.conv2d(inputs, weight).square().mean().backward()
        optimiser.step()
    torch.testing.assert_close(folded, plain * scale, atol=1e-4, rtol=1e-4)


def test_a_team_averages_gradients_and_batch_norms_statistics(monkeypatch):
    model = torch.nn.Sequential(torch.nn.BatchNorm2d(2))
    model[0].bias.grad = torch.full((2,), 4.0)
    monkeypatch.setattr("torch.distributed.all_reduce", lambda share: share.add_(10))
    Team(0, 2, torch.device("cpu")).average(model)
    averaged = model[0].bias.grad, model[0].running_mean, model[0].running_var
    assert [tensor[0] for tensor in averaged] == [12, 10, 10.5]


def test_a_state_with_adams_moments_for_the_encoders_resumes():
    """That is how 0.2.0 trained the paper's network."""
    model = copy.deepcopy(untrained("depth", "paper"))
    weight = model.network.guide_encoder[1][0].weight
    before = weight.detach().clone()
    moments = {"step": torch.tensor(16.0), "exp_avg": before, "exp_avg_sq": before.square()}
    optimisers = Optimisers(model, 0.008, torch.float32)
    optimisers.restore({f"network.guide_encoder.1.0.weight:{k}": t for k, t in moments.items()})
    for each in model.parameters():
        each.grad = torch.randn_like(each)
    optimisers.schedule(16, 0.1)
    optimisers.step()
    assert 0 < (weight - before).abs().max() < 0.01


@pytest.mark.parametrize("fault", [torch.nan, torch.inf])
@pytest.mark.parametrize("kind", [Optimisers, PaperOptimisers])
def test_a_gradient_that_is_not_finite_does_no_harm(kind, fault):
    model = copy.deepcopy(untrained("depth", "fast"))
    optimisers = kind(model, 0.008, torch.float32)
    for each in model.parameters():
        each.grad = torch.randn_like(each)
    model.network.head.bias.grad[0] = fault
    optimisers.step()
    before = untrained("depth", "fast").network.state_dict()
    torch.testing.assert_close(model.network.state_dict(), before, atol=0, rtol=1e-3)
    assert all(tensor.isfinite().all() for tensor in optimisers.tensors().values())


def test_the_papers_optimiser_is_adam_halved_midway():
    optimisers = PaperOptimisers(untrained("depth", "paper"), 1e-4, torch.float32)
    ((group, _),) = optimisers.groups
    assert (group["betas"], group["eps"]) == ((0.9, 0.99), 1e-4)
    for progress, rate in ((0, 1e-4), (0.49, 1e-4), (0.5, 5e-5), (0.99, 5e-5)):
        optimisers.schedule(0, progress)
        assert float(group["lr"]) == pytest.approx(rate)
