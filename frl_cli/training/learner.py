"""One step of training: from a batch to changed weights."""

from collections import defaultdict

import torch
from torch import Tensor

from frl_cli.networks.model import Model
from frl_cli.networks.paper import PaperNet
from frl_cli.training.batches import Batch
from frl_cli.training.losses import gauge_loss
from frl_cli.training.plan import Plan
from frl_cli.training.recipes import RECIPES
from frl_cli.training.replay import Replay, Step
from frl_cli.training.team import Team


class Learner:
    def __init__(self, model: Model, plan: Plan, team: Team, dtype: torch.dtype) -> None:
        self.model, self.team, self.dtype = model, team, dtype
        self.recipe, self.fresh = RECIPES[plan.recipe], not plan.start
        rate = plan.rate or self.recipe.rates[not self.fresh]
        self.optimisers = self.recipe.optimisers(model, rate, dtype)
        replayed = team.device.type == "cuda" and team.size == 1
        self._steps: dict[bool, Step] = defaultdict(
            lambda: Replay(self._step, team.device) if replayed else self._step
        )

    def learn(self, batch: Batch, step: int, progress: float) -> Tensor:
        """Change the weights, and return the loss that they had."""
        network = self.model.network
        # Trained weights depend on the statistics that their batch norm settled on.
        settles = self.fresh and isinstance(network, PaperNet)
        network.train(settles and progress < self.optimisers.settling)
        self.optimisers.schedule(step, progress)
        return self._steps[network.training](batch)

    def _step(self, batch: Batch) -> Tensor:
        network, losses = self.model.network, [gauge_loss(self.model.gauge, batch)]
        if self.recipe.loss:
            # Three channels of one crop would cost as much as three crops, and teach less.
            shown = batch.one_channel() if isinstance(network, PaperNet) else batch
            output = network(shown.noisy, shown.guide, shown.valid, shown.told, self.dtype)
            losses.append(self.recipe.loss(output, shown, network.margin))
        torch.autograd.backward(losses)
        self.team.average(self.model)
        self.optimisers.step()
        return losses[-1].detach()
