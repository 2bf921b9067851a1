import re
from pathlib import Path

PAGE = (Path(__file__).parents[2] / "docs" / "python.md").read_text()


def test_the_python_example_runs(capsys):
    exec(re.search(r"```python\n(.*?)```", PAGE, re.S)[1], {})
    assert "no-guide" in capsys.readouterr().out


def test_the_documented_halos_are_the_models(denoiser):
    photo, depth = (denoiser(task).engine.network for task in ("flash", "depth"))
    text = " ".join(PAGE.split())
    assert f"{photo.multiple} and {photo.halo} for the `fast` photo models" in text
    assert f"{depth.multiple} and {depth.halo} for depth" in text
