"""A whole benchmark: the measured rows, the published ones, and the notices that go with them."""

from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass
from typing import Any

from frl_cli.api.denoiser import Denoiser
from frl_cli.bench.catalogue import OFFICIAL, PUBLISHED_NOTE, Published, published
from frl_cli.bench.datasets import Dataset
from frl_cli.bench.protocol import Protocol
from frl_cli.bench.scoring import Example, Row, score_dataset
from frl_cli.tasks import NoiseKind
from frl_cli.weights.download import sha256_of

HEADINGS = ("method", "σ", "PSNR dB", "SSIM", "s/MP")


@dataclass(frozen=True)
class Benchmark:
    protocol: dict[str, Any]
    rows: list[Row]
    published: list[Published]
    notices: list[str]
    examples: list[Example]

    def as_json(self) -> dict[str, Any]:
        figures = ("method", "sigma", "psnr", "ssim", "seconds_per_megapixel")
        return {
            "protocol": self.protocol,
            "results": [{name: getattr(row, name) for name in figures} for row in self.rows],
            "published": [asdict(row) for row in self.published],
            "notices": self.notices,
        }

    def table(self) -> list[list[tuple[str, ...]]]:
        """Return the cells under HEADINGS, in a section for each noise level."""
        lines: list[tuple[Row | Published, str, float]]
        lines = [(row, row.method, row.seconds_per_megapixel) for row in self.rows]
        lines += [(row, f"{row.method} (published)", 0.0) for row in self.published]
        return [
            [
                (
                    name,
                    describe_level(sigma),
                    f"{row.psnr:.2f}",
                    f"{row.ssim:.4f}",
                    f"{speed:.3f}" if speed else "",
                )
                for row, name, speed in lines
                if row.sigma == sigma
            ]
            for sigma in dict.fromkeys(row.sigma for row in self.rows)
        ]


def describe_level(sigma: float | None) -> str:
    return "real" if sigma is None else f"{sigma:g}"


def run_benchmark(
    dataset: Dataset,
    models: Mapping[str, Denoiser],
    protocol: Protocol,
    advance: Callable[[], None],
) -> Benchmark:
    rows, examples = score_dataset(dataset, models, protocol, advance)
    white = protocol.noise == NoiseKind.WHITE
    quoted = [
        row
        for sigma in protocol.sigmas
        if white and sigma
        for row in published(protocol.task.name, sigma)
    ]
    notices = [PUBLISHED_NOTE] if quoted else []
    if dataset.official and OFFICIAL[protocol.dataset].trained_on:
        notices.append(
            "The shipped weights were trained on scenes of this set, which flatters them."
        )
    for name, model in models.items():
        if seen := dataset.fingerprints & set(model.training.get("seen", ())):
            notices.append(f"{name} was trained on {len(seen)} of these scenes, which flatters it.")
    engine = next(iter(models.values())).engine
    record = protocol.record() | {
        "images": len(rows[0].scores),
        "weights_sha256": {name: sha256_of(model.weights) for name, model in models.items()},
        "device": str(engine.device),
        "precision": engine.precision,
    }
    return Benchmark(record, rows, quoted, notices, examples)
