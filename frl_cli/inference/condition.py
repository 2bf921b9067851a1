"""Making a target fit for a network: stand-ins for holes and spikes, and its scale."""

import numpy as np
import torch

from frl_cli.imaging.arrays import Array
from frl_cli.imaging.values import Scale, depth_scale, find_holes, find_markers, photo_scale
from frl_cli.inference.holes import fill_holes, remove_spikes


def condition(
    bands: Array, missing: Array | None, metric: bool
) -> tuple[Array, Array | None, Scale]:
    """Return the filled (H, W, C), its holes (H, W, 1) if it has any, and its scale."""
    holes = find_holes(bands, metric)
    for more in (missing, find_markers(bands, holes) if metric else None):
        if more is not None and more.any():
            holes = more if holes is None else holes | more
    if holes is None and not metric:
        return bands, None, photo_scale(bands)
    planes = torch.from_numpy(bands.astype(np.float32)).permute(2, 0, 1)[None]
    if holes is not None:
        holes = holes.max(axis=2, keepdims=True)
        planes = fill_holes(planes, torch.from_numpy(~holes[None, None, ..., 0]))
    filled = planes[0].permute(1, 2, 0).numpy()
    if not metric:
        return filled, holes, photo_scale(filled)
    scale = depth_scale(filled)
    return remove_spikes(planes, scale.span)[0].permute(1, 2, 0).numpy(), holes, scale
