"""The gauge: a small network that reads the noise level and spectrum off an image's patches."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from frl_cli.networks.dct import PATCH, patch_basis
from frl_cli.networks.profile import BANDS, colour_transform, halve

SIDE = 32
"""Side of the patches that the gauge reads."""
_OCTAVES = 3
_FLOOR = 2e-5


@dataclass(frozen=True)
class Reading:
    mean: Tensor
    """(B, N, 1 + BANDS): log σ at the patch's mean value, then the spectrum."""
    log_spread: Tensor
    """The same shape: the log of how far off each may be. Large where texture hides the noise."""


class Consensus(nn.Module):
    """Corrects each patch's reading by the others', since they share noise more than texture.

    Until it is trained, it corrects nothing.
    """

    def __init__(self, inputs: int, outputs: int, width: int) -> None:
        super().__init__()
        self.head, self.tail = nn.Linear(inputs, width), nn.Linear(width, outputs)
        self.layers = nn.Sequential(
            *(
                nn.TransformerEncoderLayer(
                    width, 4, 2 * width, 0, batch_first=True, norm_first=True
                )
                for _ in range(3)
            )
        )
        for weight in self.tail.parameters():
            nn.init.zeros_(weight)

    def forward(self, x: Tensor) -> Tensor:
        correction: Tensor = self.tail(self.layers(self.head(x)))
        return correction


class Gauge(nn.Module):
    basis: Tensor
    rings: Tensor

    def __init__(self, channels: int, width: int = 192) -> None:
        super().__init__()
        frequency = torch.arange(PATCH)
        ring = (frequency[:, None] + frequency).flatten()[1:].clamp(max=5) - 1
        rings = nn.functional.one_hot(ring).float()
        self.register_buffer("basis", patch_basis(1).flatten(1)[1:].T.clone(), persistent=False)
        self.register_buffer("rings", rings / rings.sum(0), persistent=False)
        inputs = channels * (_OCTAVES * rings.shape[1] * 3 + 3) + 3
        self.layers = nn.Sequential(
            nn.Linear(inputs, width),
            nn.SiLU(),
            nn.Linear(width, width),
            nn.SiLU(),
            nn.Linear(width, width),
            nn.SiLU(),
            nn.Linear(width, 2 * (1 + BANDS)),
        )
        self.consensus = Consensus(inputs + width, 2 * (1 + BANDS), 64 if channels > 1 else 32)

    def forward(self, patches: Tensor, valid: Tensor, clipped: Tensor) -> Reading:
        """Read N patches of each of B images, (B, N, C, SIDE, SIDE).

        `valid` (B, N) is each patch's share of valid pixels, and `clipped` is (B, 1).
        """
        with torch.no_grad():
            logs = self._log_magnitudes(patches.flatten(0, 1)).unflatten(0, valid.shape)
            anchor = logs[:, :, 0, 0, :, 1:].mean((2, 3))[..., None]
            pixels = patches.flatten(3)
            parts = [
                logs.flatten(2) - anchor,
                anchor / 2 + 2,
                pixels.mean(3) * 4 - 2,
                (pixels == 0).float().mean(3) * 4,
                (pixels == 1).float().mean(3) * 4,
                (1 - valid[..., None]) * 4,
                clipped[:, None].expand_as(anchor),
            ]
            features = torch.cat(parts, dim=2)
        hidden = self.layers[:-1](features)
        output = self.layers[-1](hidden) + self.consensus(torch.cat([features, hidden], dim=2))
        mean, log_spread = output.chunk(2, dim=2)
        mean = torch.cat([mean[..., :1] + anchor, mean[..., 1:]], dim=2)
        return Reading(mean, log_spread.clamp(-4.5, 2))

    def _log_magnitudes(self, patches: Tensor) -> Tensor:
        """Return (N, C, octave, statistic, ring): sizes of the DCT terms, from robust to not."""
        planes = colour_transform(patches - patches.mean((2, 3), keepdim=True))
        octaves = []
        for _ in range(_OCTAVES):
            blocks = planes.unfold(2, PATCH, PATCH).unfold(3, PATCH, PATCH).flatten(4).flatten(2, 3)
            size = (blocks @ self.basis).abs() @ self.rings + _FLOOR
            statistics = [-size.rsqrt().mean(2).log() * 2, size.log().mean(2), size.mean(2).log()]
            octaves.append(torch.stack(statistics, dim=2))
            planes = halve(planes)
        return torch.stack(octaves, dim=2)
