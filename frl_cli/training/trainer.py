"""The training loop: seeded, bounded, and resumable from its last saved state."""

import time
from collections.abc import Callable
from dataclasses import dataclass, replace

import torch

from frl_cli.atomic import remove_leftovers
from frl_cli.errors import UsageError, WeightsError
from frl_cli.imaging.pairs import PairFiles, fingerprint
from frl_cli.inference.device import pick_device, pick_dtype, use_threads
from frl_cli.networks.layers import round_up
from frl_cli.networks.model import Model, preset
from frl_cli.options import RecipeName
from frl_cli.training.calibration import calibrate
from frl_cli.training.data import CHUNK, Stream, split_pairs
from frl_cli.training.growth import inherit
from frl_cli.training.learner import Learner
from frl_cli.training.plan import Plan
from frl_cli.training.recipes import RECIPES
from frl_cli.training.team import Team, join_team
from frl_cli.training.validation import Validation
from frl_cli.weights.checkpoint import Checkpoint, load_checkpoint, save_checkpoint
from frl_cli.weights.locate import locate_start

_SAVE_SECONDS = 30
_LATER_OPTIONS = {"recipe": RecipeName.DEFAULT, "ablation": None, "grow": False}
"""What a state of format 1 was trained with, though it does not say so."""


@dataclass(frozen=True)
class Status:
    step: int
    seconds: float
    progress: float
    loss: float | None
    validation: dict[str, float] | None = None
    """PSNR for each kind of noise, at the steps where it was measured."""


def train(plan: Plan, report: Callable[[Status], None]) -> bool:
    """Train and write the checkpoint. Return whether this process is the one that wrote it."""
    threads = plan.compute.threads or torch.get_num_threads()
    torch.backends.cudnn.benchmark = True
    with use_threads(threads), join_team(pick_device(plan.compute.device)) as team:
        _run(plan, team, report)
        return team.rank == 0


def _run(plan: Plan, team: Team, report: Callable[[Status], None]) -> None:
    task, recipe, leads = plan.task, RECIPES[plan.recipe], team.rank == 0
    pairs, held_out = split_pairs(plan.data)
    state = team.share(_first_state(plan, pairs) if leads else None)
    assert state is not None
    model = state.model.to(team.device).train()
    network = model.network
    dtype = pick_dtype(plan.compute.precision, team.device, training=True)
    learner = Learner(model, plan, team, dtype)
    learner.optimisers.restore(state.extra)
    crop = plan.crop or recipe.crop or task.crop
    if recipe.loss:
        crop = round_up(crop - network.margin, network.multiple) + network.margin
    stream = Stream(task, pairs, plan.emphasis, crop, plan.scene_count, team.device, recipe.tile)
    size, mix = plan.batch or recipe.batch or task.batch, recipe.mixes[task.metric]
    validation = Validation(task, held_out if leads else [], plan.compute)

    step, seconds = state.training["steps"], state.training["seconds"]
    began, saved = time.monotonic() - seconds, -_SAVE_SECONDS
    loss, scores = None, None
    while True:
        if leads:
            progress = plan.progress(step, seconds)
            state = replace(state, training=state.training | {"steps": step, "seconds": seconds})
            if seconds - saved >= _SAVE_SECONDS and progress < 1:
                saved = seconds
                resumable = replace(state, extra=learner.optimisers.tensors())
                save_checkpoint(resumable, plan.state_path, torch.float32)
            if progress >= 1 and recipe.loss:
                calibrate(network, stream, dtype)
            scores = validation.score_if_due(model, progress)
            report(
                Status(
                    step, seconds, min(progress, 1), None if loss is None else loss.item(), scores
                )
            )
        if plan.progress(step, seconds) >= 1:
            break
        for batch in stream.chunk([plan.seed, team.rank, step // CHUNK], size, mix):
            if plan.progress(step, seconds) >= 1:
                break
            loss = learner.learn(batch, step, plan.progress(step, seconds))
            step += 1
        seconds = team.share(time.monotonic() - began)
    if leads:
        save_checkpoint(Checkpoint(model, state.training | {"validation": scores}), plan.output)
        plan.state_path.unlink(missing_ok=True)
        remove_leftovers([plan.output, plan.state_path])


def _first_state(plan: Plan, pairs: list[PairFiles]) -> Checkpoint:
    """Return the saved state of this run if there is one, or else the weights to start from."""
    names = ("model", "start", "seed", "rate", "batch", "crop", "scenes", "emphasis")
    recipe = {name: getattr(plan, name) for name in (*names, *_LATER_OPTIONS)}
    recipe |= {"task": plan.task.name, "data": plan.data.resolve().name}
    if plan.state_path.exists():
        state = load_checkpoint(plan.state_path)
        if _LATER_OPTIONS | state.training.get("recipe", {}) != recipe:
            raise UsageError(
                f"{plan.state_path} is from a run with other options; repeat that command to "
                "resume, or delete the file to start again"
            )
        return state
    torch.manual_seed(plan.seed)
    seen = {fingerprint(pair) for pair in pairs}
    named = replace(preset(plan.model, plan.task), ablation=plan.ablation)
    if plan.start is None:
        model = Model(plan.task, named)
    else:
        earlier = load_checkpoint(locate_start(plan.task, plan.start))
        start = earlier.model
        seen.update(earlier.training.get("seen", ()))
        if start.task.channels != plan.task.channels:
            raise WeightsError(
                f"{plan.start} is for {start.task.name} and cannot learn {plan.task.name}"
            )
        model = inherit(start, plan.task, named if plan.grow else start.architecture)
        if not RECIPES[plan.recipe].loss:  # The ranges for int8 still hold.
            model.network = start.network
    return Checkpoint(model, {"recipe": recipe, "steps": 0, "seconds": 0.0, "seen": sorted(seen)})
