"""A benchmark as one self-contained HTML page."""

import base64
import io
import json
from collections.abc import Iterable, Sequence
from html import escape

from frl_cli.bench.run import HEADINGS, Benchmark, describe_level
from frl_cli.bench.scoring import Example
from frl_cli.imaging.arrays import Array
from frl_cli.imaging.display import Display

_COLOURS = ("#0b62c4", "#d9730d", "#6b7280", "#1a8a4a", "#9333ea", "#c0262d")
_STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; max-width: 62rem; margin: 2rem auto; padding: 0 1rem }
table { border-collapse: collapse; font-variant-numeric: tabular-nums }
th, td { padding: .15rem .7rem; text-align: right }
th:first-child, td:first-child { text-align: left }
tbody { border-top: 1px solid #bbb }
pre, .wide { overflow-x: auto }
svg { max-width: 46rem; font-size: 13px }
figure { display: inline-block; margin: 0 1rem 1rem 0; max-width: 100%; --cut: 50% }
figure div { display: grid; width: fit-content }
figure img { grid-area: 1 / 1; max-width: 100% }
figure img + img { clip-path: inset(0 0 0 var(--cut)) }
figure input { width: 100%; margin: 0 }
"""


def render_report(benchmark: Benchmark, metric: bool) -> str:
    title = escape(f"frl bench: {benchmark.protocol['dataset']}")
    rows = benchmark.rows
    columns = ["image", *(f"{row.method}, σ {describe_level(row.sigma)}" for row in rows)]
    images = [
        [scores[0].name, *(f"{score.psnr:.2f} / {score.ssim:.4f}" for score in scores)]
        for scores in zip(*(row.scores for row in rows), strict=True)
    ]
    parts = [
        '<!doctype html><html lang="en"><meta charset="utf-8">',
        f'<meta name="viewport" content="width=device-width"><title>{title}</title>',
        f"<style>{_STYLE}</style><h1>{title}</h1>",
        _table(HEADINGS, benchmark.table()),
        *(f"<p>{escape(notice)}</p>" for notice in benchmark.notices),
        _plot(benchmark) if rows[0].sigma else "",
        "<h2>Before and after</h2><p>Noisy on the left of the slider, denoised on the right.</p>",
        *(_slider(example, metric) for example in benchmark.examples),
        "<h2>PSNR / SSIM of each image</h2>",
        _table(columns, [images]),
        f"<h2>Protocol</h2><pre>{escape(json.dumps(benchmark.protocol, indent=2))}</pre></html>",
    ]
    return "\n".join(parts)


def _table(headings: Sequence[str], sections: Iterable[Iterable[Sequence[str]]]) -> str:
    def line(cells: Sequence[str], tag: str) -> str:
        return "<tr>" + "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in cells) + "</tr>"

    bodies = "".join(
        f"<tbody>{''.join(line(row, 'td') for row in rows)}</tbody>" for rows in sections
    )
    return f'<div class="wide"><table><thead>{line(headings, "th")}</thead>{bodies}</table></div>'


def _plot(benchmark: Benchmark) -> str:
    series: dict[str, list[tuple[float, float]]] = {}
    for row in benchmark.rows:
        series.setdefault(row.method, []).append((row.sigma or 0, row.psnr))
    sigmas, psnrs = zip(*(point for points in series.values() for point in points), strict=True)
    low, high = int(min(psnrs) // 5 * 5), int(max(psnrs) // 5 * 5 + 5)

    def x(sigma: float) -> float:
        return round(80 + 400 * (sigma - min(sigmas)) / (max(sigmas) - min(sigmas) or 1), 1)

    def y(psnr: float) -> float:
        return round(290 - 270 * (psnr - low) / (high - low), 1)

    shapes = [
        f'<path d="M60 {y(tick)}H500" stroke="#ddd"/>'
        f'<text x="54" y="{y(tick) + 4}" text-anchor="end">{tick} dB</text>'
        for tick in range(low, high + 1, 5)
    ]
    shapes += [
        f'<text x="{x(s)}" y="312" text-anchor="middle">σ {s:g}</text>' for s in sorted(set(sigmas))
    ]
    for index, (method, points) in enumerate(series.items()):
        colour = _COLOURS[index % len(_COLOURS)]
        path = " ".join(f"{x(sigma)},{y(psnr)}" for sigma, psnr in sorted(points))
        shapes.append(f'<polyline points="{path}" fill="none" stroke="{colour}" stroke-width="2"/>')
        shapes += [f'<circle cx="{x(s)}" cy="{y(p)}" r="4" fill="{colour}"/>' for s, p in points]
        shapes.append(
            f'<text x="515" y="{30 + 22 * index}" fill="{colour}">● {escape(method)}</text>'
        )
    drawing = (
        f'<svg viewBox="0 0 740 325" role="img" aria-label="PSNR against σ">{"".join(shapes)}</svg>'
    )
    return f"<h2>PSNR against σ</h2>{drawing}"


def _slider(example: Example, metric: bool) -> str:
    display = Display.fitting(example.result, metric) if metric else Display(0, 1)

    def image(pixels: Array, label: str) -> str:
        file = io.BytesIO()
        # Depth is scaled to start at zero here, which the colour map would draw as a hole.
        display.render(pixels + 1e-6).save(file, "PNG")
        data = base64.b64encode(file.getvalue()).decode()
        return f'<img alt="{label}" src="data:image/png;base64,{data}">'

    return (
        f"<figure><div>{image(example.noisy, 'noisy')}{image(example.result, 'denoised')}</div>"
        '<input type="range" aria-label="Position of the divide" '
        "oninput=\"this.parentNode.style.setProperty('--cut', this.value + '%')\">"
        f"<figcaption>{escape(example.name)}, σ {describe_level(example.sigma)}"
        "</figcaption></figure>"
    )
