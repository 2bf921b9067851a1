"""Registering the guide to the target, and deciding whether that is worth it."""

import math
from dataclasses import dataclass
from enum import StrEnum

from frl_cli.imaging.arrays import Array
from frl_cli.inference.align.local import estimate_fields
from frl_cli.inference.align.matching import PATCH
from frl_cli.inference.align.motion import MATCH, estimate_motion
from frl_cli.inference.align.review import review
from frl_cli.inference.align.warp import warp
from frl_cli.options import Align

_WORTH_PIXELS, _WORTH_GAIN, _WORTH_COARSE_GAIN = 0.2, 0.7, 2.0
"""Resampling blurs the guide, so it has to move this far, and match this much better."""
_WORTH_REVIEW = 1.0
"""A depth guide that gains this much at half size is matched again at full size."""
_LOCAL_EVIDENCE = 20.0
"""Below this, single patches match too weakly to have offsets of their own."""


class Outcome(StrEnum):
    NO_GUIDE = "no-guide"
    OFF = "off"
    UNCHANGED = "unchanged"
    WARPED = "warped"
    NO_MATCH = "no-match"


@dataclass(frozen=True)
class Alignment:
    """What was done, and where the guide was found relative to the target, about their centre."""

    status: Outcome
    shift_x: float = 0.0
    shift_y: float = 0.0
    degrees: float = 0.0
    """Clockwise."""
    scale: float = 1.0
    local: bool = False
    """The warp also follows small local offsets."""


def align_guide(
    target: Array, guide: Array | None, mode: str, coarse: bool = False
) -> tuple[Array | None, Alignment]:
    """Return the guide, warped if that improves the match, or None if it matches nowhere.

    `coarse` is for depth, whose edges are too sparse and inexact for local offsets.
    """
    if guide is None:
        return None, Alignment(Outcome.NO_GUIDE)
    if mode == Align.OFF:
        return guide, Alignment(Outcome.OFF)
    if min(target.shape[:2]) < 2 * PATCH:
        return guide, Alignment(Outcome.UNCHANGED)
    found = estimate_motion(target, guide, finest=2 if coarse else 1)
    if found.evidence < MATCH:
        # A small image has too few patches to prove a match. The network still judges locally.
        small = target.shape[0] * target.shape[1] < (6 * PATCH) ** 2
        return (
            (guide, Alignment(Outcome.UNCHANGED)) if small else (None, Alignment(Outcome.NO_MATCH))
        )
    if coarse and found.gain >= _WORTH_REVIEW:
        found = review(target, guide, found)
    motion = found.motion
    local = not coarse and found.evidence >= _LOCAL_EVIDENCE
    fields = estimate_fields(target, guide, motion) if local else []
    worth = _WORTH_COARSE_GAIN if coarse else _WORTH_GAIN
    reach = motion[:2].norm() + motion[2:].norm() * math.hypot(*target.shape[:2]) / 2
    if not fields and (reach < _WORTH_PIXELS or found.gain < worth):
        return guide, Alignment(Outcome.UNCHANGED)
    x, y, zoom, turn = motion.tolist()
    degrees, scale = math.degrees(math.atan2(turn, 1 + zoom)), math.hypot(turn, 1 + zoom)
    figures = round(x, 2), round(y, 2), round(degrees, 3), round(scale, 4)
    return warp(guide, motion, fields), Alignment(Outcome.WARPED, *figures, bool(fields))
